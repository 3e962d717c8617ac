"""The formats that a column of dates may have. pandas does the parsing."""

import re
from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

import numpy as np
import pandas as pd

from pyfw_wdro.arrays import Array
from pyfw_wdro.errors import InputError
from pyfw_wdro.scenarios.tabular.months import month_of
from pyfw_wdro.scenarios.tabular.numbers import is_number

DAY = 86_400.0  # seconds
CENTURY, LEAP_YEAR = 36_525 * DAY, 366 * DAY

CLOCK = re.compile(
    r"\d\d?:\d\d(:\d\d([.,]\d+)?)?( ?[ap]\.?m\.?)?( ?(z|utc|gmt|[-+]\d\d(:?\d\d)?))?", re.IGNORECASE
)
_WITH_CLOCK = re.compile(rf"(?P<day>.*?)(?:[ t,_]+(?P<clock>{CLOCK.pattern}))?", re.IGNORECASE | re.DOTALL)
_ISO = re.compile(r"\d{4}-\d\d-\d\d")
_YEAR = re.compile(r"(18|19|20)\d\d")
# The day of the week, the ending of '3rd', and the 'de' of '3 de mayo'.
_FILLER = re.compile(
    r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|^[^\W\d]+\.?,(?= ?\d\d?\W)|(?<=\d)(st|nd|rd|th|er)\b| de(?= )",
    re.IGNORECASE,
)
_PART = re.compile(r"\d+|[^-\d\s/.,'_年月日]+")
_SHAPES = str.maketrans({"%": "", "-": "", "d": "n", "m": "n", "y": "n"})

# Each convention lists its formats, with the parts joined by '-' and the months' names cut to three letters.
_PLAIN = ("%Y-%m-%d", "%d-%b-%Y", "%b-%d-%Y", "%Y-%b-%d", "%b-%Y", "%Y-%b", "%Y-%m", "%m-%Y")
_YEAR_LAST = ("%d-%b-%y", "%b-%d-%y", "%b-%y", "%m-%y")
_CONVENTIONS = (
    (*_PLAIN, *_YEAR_LAST, "%d-%m-%Y", "%d-%m-%y"),
    (*_PLAIN, *_YEAR_LAST, "%m-%d-%Y", "%m-%d-%y"),
    (*_PLAIN, "%y-%m-%d", "%y-%b", "%y-%m"),
    ("%d-%m", "%d-%b", "%b-%d"),
    ("%m-%d", "%d-%b", "%b-%d"),
)
_KNOWN_SHAPES = {each.translate(_SHAPES) for convention in _CONVENTIONS for each in convention}


class Reading(NamedTuple):
    """The cells under one convention."""

    seconds: Array  # with NaN where a cell does not fit
    formats: tuple[str, ...]  # those that the cells have

    @property
    def period(self) -> float | None:
        """After how long the dates repeat, if they leave out the century or the year."""
        if all("%Y" in each for each in self.formats):
            return None
        return CENTURY if any("%y" in each for each in self.formats) else LEAP_YEAR


def are_years(cells: Sequence[str]) -> bool:
    """Whether `cells` are three or more years in a row, in either direction."""
    if len(cells) < 3 or not all(map(_YEAR.fullmatch, cells)):
        return False
    return set(np.diff([int(cell) for cell in cells]).tolist()) in ({1}, {-1})


def looks_like_date(cell: str) -> bool:
    """Whether `cell` has the parts of a date. '1-2' and '1.2' do not count, since they may be an edge or a number."""
    shape = _Parts.of(cell).shape
    return shape in _KNOWN_SHAPES and shape != "nn" and not is_number(cell)


def may_be_date(cell: str) -> bool:
    """Whether `cell` has the parts of a date, if a heading says that it is one."""
    return _Parts.of(cell).shape in _KNOWN_SHAPES


def readings_of(cells: Sequence[str], date_format: str | None) -> list[Reading]:
    """The times of `cells` under each convention, or under the user's format alone."""
    if date_format is not None:
        try:
            return [Reading(_seconds(cells, date_format), (date_format,))]
        except (ValueError, re.error) as error:
            raise InputError(f"{date_format!r} is no format for --date-format: {error}") from None
    if _ISO.match(cells[0]) and not np.isnan(seconds := _seconds(cells, "ISO8601")).any():
        return [Reading(seconds, ("%Y-%m-%d",))]
    parts = [_Parts.of(cell) for cell in cells]
    days, shapes = np.array([each.day for each in parts], object), np.array([each.shape for each in parts])
    clocks, present = seconds_of_day([each.clock for each in parts]), set(shapes.tolist())
    readings = {}
    for convention in _CONVENTIONS:
        formats = tuple(each for each in convention if each.translate(_SHAPES) in present)
        if formats and formats not in readings:
            seconds = np.full(len(cells), np.nan)
            for each in formats:
                rows = shapes == each.translate(_SHAPES)
                # A date without a year gets a leap year, so that 29 February exists.
                has_year = "%y" in each.lower()
                seconds[rows] = (
                    _seconds(days[rows], each) if has_year else _seconds(days[rows] + "-2000", f"{each}-%Y")
                )
            readings[formats] = Reading(seconds + clocks, formats)
    return list(readings.values())


def seconds_of_day(clocks: Sequence[str]) -> Array:
    """Times such as '14:30' or '2:30 PM'. An empty one is midnight, and '24:00' ends the day."""
    codes, distinct = pd.factorize(np.array(clocks, object))
    ends_day = np.array([clock.startswith("24:") for clock in distinct])
    texts = [f"{date(1970, 1, 1)} {re.sub('^24:', '00:', clock)}".strip() for clock in distinct]
    return (_seconds(texts, "mixed") + DAY * ends_day)[codes]


def _seconds(cells: Sequence[str] | Array, date_format: str) -> Array:
    times = pd.to_datetime(pd.Index(cells, dtype=object), format=date_format, errors="coerce", utc=True)
    return (times.tz_localize(None).to_numpy() - np.datetime64(0, "s")) / np.timedelta64(1, "s")


class _Parts(NamedTuple):
    day: str  # such as '3-Mar-2024'
    shape: str  # a letter for each part: Y for four digits, n for one or two, b for a month's name
    clock: str

    @classmethod
    def of(cls, cell: str) -> "_Parts":
        found = _WITH_CLOCK.fullmatch(cell)
        assert found
        parts = _PART.findall(_FILLER.sub("", found["day"]))
        day = "-".join(part if part.isdecimal() else month_of(part) or part for part in parts)
        return cls(day, "".join(map(_shape_of, parts)), found["clock"] or "")


def _shape_of(part: str) -> str:
    if part.isdecimal():
        if len(part) <= 2:
            return "n"
        return "Y" if len(part) == 4 and "1000" <= part < "3000" else "?"
    return "b" if month_of(part) else "?"
