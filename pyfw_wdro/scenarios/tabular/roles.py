"""What each column is for. A column of numbers is part of a scenario unless its heading and its cells both say no."""

import math
import re
from collections.abc import Callable, Sequence
from itertools import compress

import numpy as np

from pyfw_wdro.errors import InputError
from pyfw_wdro.scenarios.tabular import words
from pyfw_wdro.scenarios.tabular.counters import as_counter, as_weights
from pyfw_wdro.scenarios.tabular.dates import looks_like_date, may_be_date
from pyfw_wdro.scenarios.tabular.durations import is_clock, is_duration
from pyfw_wdro.scenarios.tabular.findings import Certainty, Finding, Role, by_width, keeping
from pyfw_wdro.scenarios.tabular.layout import Expected, Layout
from pyfw_wdro.scenarios.tabular.numbers import is_number
from pyfw_wdro.scenarios.tabular.sheet import Column, Sheet

_MONTH_AND_YEAR = re.compile(r"(0?[1-9]|1[0-2])\.(19|20)\d\d")
_TWO_PADDED = re.compile(r"\d\d\W\d\d")
# A number in a style that we cannot read. In a first column only one with a unit counts, since '1st shift' is a label.
_WITH_UNIT = re.compile(r"-?[\d.,]+ [^\W\d]{1,4}\.?$|(EUR|USD|GBP|CHF|JPY|CAD|AUD) ?-?\d")
_STARTS_AS_NUMBER = re.compile(rf"\W*\d|{_WITH_UNIT.pattern}")


def findings_in(sheet: Sheet, layout: Layout, expected: Expected) -> list[Finding]:
    """The role of each column, before the width of a scenario settles the doubts."""
    first = next((at for at, column in enumerate(sheet.columns) if _may_lead(column)), 0)
    said = _said(sheet, layout, first, expected.is_test)
    roles = [
        said.get(at) or _by_cells(column, at == first, expected) for at, column in enumerate(sheet.columns)
    ]
    _tell_clocks_from_durations(sheet, roles)
    findings = [Finding(role) for role in roles]
    is_dated = Role.DATES in roles
    may_be_weighted = Role.WEIGHTS not in roles and roles.count(Role.NUMBERS) > 1
    for place, column in enumerate(sheet.columns):
        leads = place == first and not is_dated
        if roles[place] is not Role.NUMBERS or not (leads or words.is_label(column.heading)):
            continue
        if place not in said and not expected.knows(column.heading):
            weights = as_weights(column, expected) if may_be_weighted else None
            findings[place] = weights or as_counter(column, leads, is_dated, expected) or findings[place]
    return findings


def settled(sheet: Sheet, findings: Sequence[Finding], expected: Expected) -> list[Role]:
    """The roles that leave a scenario its expected width. Where nothing settles a doubt, the user is asked."""
    if roles := by_width(findings, expected):
        return roles
    for place, (role, certainty) in enumerate(findings):
        if certainty is Certainty.DOUBTFUL:
            name, cells = sheet.name(place), ", ".join(sheet.columns[place].cells[:2])
            if role is Role.WEIGHTS:
                raise InputError(
                    f"Column {name} does not add up to 1. Pass --weights {name} if it weighs the rows all the same, "
                    f"or --keep {name} if it is part of a scenario."
                )
            other = "hold prices" if expected.prices else "be part of a scenario"
            raise InputError(
                f"Column {name} ({cells}, …) could count periods or {other}. Pass --ignore {name} or --keep {name}."
            )
    return keeping(findings, Certainty.UNLIKELY)


def _may_lead(column: Column) -> bool:
    """Whether `column` is more than an empty margin, or a frame's index without a name."""
    return column.heading not in (None, "") or (not column.in_index and bool(column.sample))


def _said(sheet: Sheet, layout: Layout, first: int, is_test: bool) -> dict[int, Role]:
    """The roles that the user's options give."""
    said = {}
    if layout.date_format is not None:
        named = [
            at
            for at, column in enumerate(sheet.columns)
            if words.DATE.fullmatch(words.words_of(column.heading))
        ]
        unnamed = 0 if sheet.columns[0].in_index else first
        said[named[0] if named else unnamed] = Role.DATES
    said |= {sheet.place(name, "--keep"): Role.NUMBERS for name in layout.keep}
    ignored = [name for name in layout.ignore if not is_test or sheet.find(name, "--ignore") is not None]
    said |= {sheet.place(name, "--ignore"): Role.IGNORED for name in ignored}
    if layout.weights is not None and (not is_test or sheet.find(layout.weights, "--weights") is not None):
        said[sheet.place(layout.weights, "--weights")] = Role.WEIGHTS
    return said


def _by_cells(column: Column, is_first: bool, expected: Expected) -> Role:
    if column.declared == "times":
        return Role.DATES
    if column.text is not None and _holds_dates(column, is_first or column.in_index):
        # Dates are no variable's numbers, if their heading says that they are dates.
        is_known = expected.knows(column.heading) and not words.is_index(column.heading)
        return Role.NUMBERS if is_known and not column.in_index else Role.DATES
    if column.in_index:
        return Role.COUNTER if np.isfinite(column.numbers).all() else Role.TEXT
    if column.declared == "durations":
        return Role.DURATIONS
    if column.plain is not None and not math.isnan(column.plain[0]):
        return Role.NUMBERS
    return _by_text(column, is_first, expected)


def _holds_dates(column: Column, is_first: bool) -> bool:
    is_named = bool(words.TIME.fullmatch(words.words_of(column.heading)))
    if not (is_first or is_named) and is_number(column.text[0].as_py() or ""):
        return False
    sample = column.sample
    if words.is_item(column.heading) or not sample:
        return False
    is_padded = any(cell.startswith("0") for cell in sample)
    if all(map(_MONTH_AND_YEAR.fullmatch, sample)):
        return is_named or is_padded
    # Under such a heading, or with leading zeros, '01/24' is a date. Elsewhere it may be a pair of nodes.
    may_be_short = is_named or (is_first and is_padded and all(map(_TWO_PADDED.fullmatch, sample)))
    return _mostly(
        may_be_date if may_be_short and not any(map(is_number, sample)) else looks_like_date, sample
    )


def _by_text(column: Column, is_first: bool, expected: Expected) -> Role:
    """The role of a column that is not all plain numbers. One that holds any number is not lightly left out."""
    count = int(np.isfinite(column.numbers).sum())
    is_label = (
        words.is_label(column.heading) and column.heading != "" and not words.may_be_weight(column.heading)
    )
    if count == len(column) or (count and not (is_label or is_first)):
        return Role.NUMBERS
    codes, cells = column.coded
    if not any(cells) and column.heading in (None, ""):
        return Role.MARGIN
    is_filled = np.array([not words.is_gap_mark(cell) for cell in cells])
    filled, held = list(compress(cells, is_filled)), int(is_filled[codes].sum())
    if filled and all(map(is_duration, filled)):
        return Role.DURATIONS
    if expected.knows(column.heading) or (count and count == held):
        return Role.NUMBERS
    if is_label:
        return Role.TEXT if filled or not words.is_index(column.heading) else Role.NUMBERS
    is_damaged = _mostly((_WITH_UNIT if is_first else _STARTS_AS_NUMBER).match, filled)
    return Role.NUMBERS if is_damaged or 2 * count >= held or _starts_late(column, count) else Role.TEXT


def _starts_late(column: Column, count: int) -> bool:
    """Whether all that stands beside the column's `count` numbers is one word, which then marks a gap."""
    return count > 0 and len(set(column.take(np.flatnonzero(np.isnan(column.numbers))).cells)) == 1


def _tell_clocks_from_durations(sheet: Sheet, roles: list[Role]) -> None:
    """'08:30' is a time of day under a heading such as 'time', or under none before the first numbers."""
    places = [place for place, role in enumerate(roles) if role is Role.DURATIONS]
    if not places:
        return
    others = [
        at
        for at, role in enumerate(roles)
        if role is Role.NUMBERS and not words.is_item(sheet.columns[at].heading)
    ]
    for place in places if len(places) + len(others) > 1 else ():
        column = sheet.columns[place]
        leads = column.heading is None and places == [place] and place < others[0]
        if (
            (leads or words.is_index(column.heading))
            and column.text is not None
            and all(map(is_clock, column.sample))
        ):
            roles[place] = Role.CLOCK


def _mostly(test: Callable[[str], object], cells: Sequence[str]) -> bool:
    return 2 * sum(bool(test(cell)) for cell in cells) > len(cells)
