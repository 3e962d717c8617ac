"""The labels of a table's rows and their order in time, from its columns of dates, clock times and counters."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pyfw_wdro.arrays import Array, Indices
from pyfw_wdro.errors import InputError
from pyfw_wdro.scenarios.table import unsorted
from pyfw_wdro.scenarios.tabular import words
from pyfw_wdro.scenarios.tabular.counters import direction_of, is_calendar
from pyfw_wdro.scenarios.tabular.dates import DAY, Reading, looks_like_date, readings_of, seconds_of_day
from pyfw_wdro.scenarios.tabular.findings import Role
from pyfw_wdro.scenarios.tabular.sheet import Column, Sheet
from pyfw_wdro.scenarios.tabular.timeline import Timeline, sorted_by, timeline_of

# 'week 7', '2024-Q1', '2024W05' and 'Q1 2024'.
_COUNTED = re.compile(r"(?P<word>\D*)(?P<major>\d{1,9})(?:\W?[qwmh](?P<minor>\d\d?))?", re.IGNORECASE)
_YEAR_LAST = re.compile(r"(?P<word>[qwh])(?P<minor>\d\d?)\W(?P<major>\d{4})", re.IGNORECASE)


class When(NamedTuple):
    labels: list[str] | None = None
    places: tuple[int, ...] = ()  # of the columns that gave the labels
    order: Indices | None = None  # if the rows are not oldest first
    is_dated: bool = False  # whether the labels tell the order


def when_of(sheet: Sheet, roles: Sequence[Role], date_format: str | None, prices: bool) -> When:
    """Dates label the rows if there are any, and else the first column that is no part of a scenario.

    With `prices`, the order must be certain, and no time may come twice.
    """
    places, line = _dated(sheet, roles, date_format) or _counted(sheet, roles, prices)
    if not places:
        return When()
    columns = [sheet.columns[place].cells for place in places]
    labels = columns[0] if len(columns) == 1 else [" ".join(cells) for cells in zip(*columns, strict=True)]
    if line is None:
        if prices and roles[places[0]] is Role.TEXT:
            raise InputError(
                f"'{labels[0]}' is not a date, so the order of the prices is unknown. Write dates as 2024-01-31, or "
                f"put the oldest row first and pass --ignore {sheet.name(places[0])}."
            )
        return When(labels, places)
    if prices and line.repeated is not None:
        raise InputError(f"There is more than one row for '{labels[line.repeated]}'.")
    return When(labels, places, unsorted(line.order), is_dated=True)


def _dated(
    sheet: Sheet, roles: Sequence[Role], date_format: str | None
) -> tuple[tuple[int, ...], Timeline] | None:
    if Role.DATES not in roles:
        return None
    place = roles.index(Role.DATES)
    _check_one_date_a_row(sheet, roles)
    column = sheet.columns[place]
    codes, cells = column.coded
    # A frame's periods, such as 2024Q1 or a week's two ends, are in order as text.
    if column.declared == "times" and "" not in cells and not looks_like_date(cells[0]):
        return (place,), sorted_by(np.argsort(np.argsort(cells))[codes].astype(float))
    readings = readings_of(cells, None if column.declared else date_format)
    fitting = [reading for reading in readings if not np.isnan(reading.seconds).any()]
    if not fitting:
        misfits = min(
            (np.isnan(each.seconds) for each in readings), key=np.sum, default=np.ones(len(cells), bool)
        )
        row = int(misfits[codes].argmax())
        ignoring = f" If the rows are oldest first, --ignore {sheet.name(place)} will do."
        found = f"holds '{column.cell(row)}', which is not a date" if column.cell(row) else "has no date"
        raise InputError(
            f"{sheet.where(row, place)} {found} in the format of its column. Mend it, or give the format with "
            f"--date-format.{'' if column.in_index else ignoring}"
        )
    clock, seconds = _time_of_day(sheet, roles)
    by_row = [Reading(each.seconds[codes] + seconds, each.formats) for each in fitting]
    return (place, *clock), timeline_of(by_row, cells[0])


def _check_one_date_a_row(sheet: Sheet, roles: Sequence[Role]) -> None:
    """Refuse series that stand side by side, each with a column of dates, where those dates differ."""
    first, *others = (place for place, role in enumerate(roles) if role is Role.DATES)
    own = sheet.columns[first]
    for place in others:
        column = sheet.columns[place]
        # pandas tells equal headings apart as 'Date' and 'Date.1'.
        headings = {words.words_of(each.heading).rstrip(" 0123456789") for each in (own, column)}
        if len(headings) == 1 and Role.NUMBERS in roles[first:place] and column.cells != own.cells:
            row = next(at for at, cell in enumerate(column.cells) if cell != own.cells[at])
            raise InputError(
                f"{sheet.where(row, place)} holds '{column.cell(row)}', but the row starts with '{own.cell(row)}'. "
                "A row must be one time. Align the series, or stack them with the columns date, item and value."
            )


def _time_of_day(sheet: Sheet, roles: Sequence[Role]) -> tuple[tuple[int, ...], Array | float]:
    """The column beside the dates that holds clock times or hours, if any, and its seconds."""
    for place, (column, role) in enumerate(zip(sheet.columns, roles, strict=True)):
        if role is Role.CLOCK and not np.isnan(seconds := seconds_of_day(column.cells)).any():
            return (place,), seconds
        if role is Role.COUNTER and words.words_of(column.heading) == "hour" and column.is_whole:
            return (place,), 3600 * column.numbers
    return (), 0.0


def _counted(sheet: Sheet, roles: Sequence[Role], prices: bool) -> tuple[tuple[int, ...], Timeline | None]:
    """The columns that label rows without dates, and the order if they count periods."""
    labelling = [place for place, role in enumerate(roles) if role in (Role.COUNTER, Role.TEXT, Role.CLOCK)]
    units = {words.words_of(sheet.columns[at].heading): at for at in labelling if sheet.columns[at].is_whole}
    if "year" in units:
        places = tuple(units[unit] for unit in words.UNITS if unit in units)
        keys = np.column_stack([sheet.columns[place].numbers for place in places])
        return places, sorted_by(np.unique(keys, axis=0, return_inverse=True)[1].ravel().astype(float))
    for place in labelling:
        column = sheet.columns[place]
        if line := _clock_times(column) if roles[place] is Role.CLOCK else _periods(column, prices):
            return (place,), line
    return tuple(labelling[:1]), None


def _clock_times(column: Column) -> Timeline | None:
    """Times of day without dates, which may run on past midnight."""
    seconds = seconds_of_day(column.cells)
    return None if np.isnan(seconds).any() else _counting(np.unwrap(seconds, period=DAY), may_sort=False)


def _counting(times: Array, may_sort: bool) -> Timeline | None:
    """A count that mostly goes by ones may start again each week or year, and so its rows keep their places."""
    steps, rows = np.diff(times), np.arange(len(times))
    if (steps >= 0).all() or (steps <= 0).all():
        return sorted_by(times)
    if direction := direction_of(times):
        return Timeline(rows[::direction])
    return sorted_by(times) if may_sort and len(np.unique(times)) == len(times) else None


def _periods(column: Column, prices: bool) -> Timeline | None:
    """The order, if `column` counts periods. The number of a scenario says nothing of time."""
    heading = words.words_of(column.heading)
    counts_time = bool(words.TIME.fullmatch(heading)) or (prices and not words.is_index(column.heading))
    if np.isfinite(column.numbers).all():
        if is_calendar(column):
            return sorted_by(column.numbers)
        if column.is_whole and words.DATE.fullmatch(heading) and (line := _without_separators(column.cells)):
            return line
        if words.DATE.fullmatch(heading):  # such as Excel's days or Unix's seconds
            return sorted_by(column.numbers)
        times = column.numbers
    else:
        found = [_YEAR_LAST.fullmatch(cell) or _COUNTED.fullmatch(cell) for cell in column.cells]
        parts = [each for each in found if each]
        if len(parts) < len(found) or len({each["word"].lower() for each in parts}) > 1:
            return None
        times = np.array([100 * int(each["major"]) + int(each["minor"] or 0) for each in parts], float)
        if all(each["minor"] for each in parts):
            return sorted_by(times)
    return _counting(times, may_sort=True) if counts_time else None


def _without_separators(cells: Sequence[str]) -> Timeline | None:
    """Dates such as 31012024 or 240131. A spreadsheet drops a leading zero."""
    length = max(map(len, cells))
    if length not in (6, 8) or min(map(len, cells)) < length - 1:
        return None
    padded = [cell.zfill(length) for cell in cells]
    readings = readings_of([f"{cell[:2]}-{cell[2:4]}-{cell[4:]}" for cell in padded], None)
    fitting = [reading for reading in readings if not np.isnan(reading.seconds).any()]
    return timeline_of(fitting, cells[0]) if fitting else None
