"""What each column is for. A column of numbers is part of a scenario unless its heading and its cells both say no."""

import math
import re
from collections.abc import Callable, Sequence

import numpy as np

from pyfw_wdro.errors import InputError
from pyfw_wdro.scenarios.tabular import words
from pyfw_wdro.scenarios.tabular.dates import looks_like_date, may_be_date
from pyfw_wdro.scenarios.tabular.durations import is_clock, is_duration
from pyfw_wdro.scenarios.tabular.findings import Certainty, Finding, Role, by_width, keeping
from pyfw_wdro.scenarios.tabular.layout import Expected, Layout
from pyfw_wdro.scenarios.tabular.numbers import is_number
from pyfw_wdro.scenarios.tabular.sheet import Column, Sheet

_FEWEST_COUNTED = 5  # rows; fewer whole numbers may well rise by chance
_ROUNDING = 0.02  # by which probabilities that were typed may miss a sum of 1
_CALENDAR = re.compile(r"(18|19|20)\d\d((0[1-9]|1[0-2])([0-3]\d)?)?")
_MONTH_AND_YEAR = re.compile(r"(0?[1-9]|1[0-2])\.(19|20)\d\d")
_STARTS_AS_NUMBER = re.compile(r"\W*\d|[A-Z]{3} -?\d+[.,]\d")


def findings_in(sheet: Sheet, layout: Layout, expected: Expected) -> list[Finding]:
    """The role of each column, before the width of a scenario settles the doubts."""
    said = {sheet.place(name, "--keep"): Role.NUMBERS for name in layout.keep}
    said |= {sheet.place(name, "--ignore"): Role.IGNORED for name in layout.ignore}
    if layout.weights is not None:
        said[sheet.place(layout.weights, "--weights")] = Role.WEIGHTS
    roles: list[Role] = []
    first = None  # the first column that is not a margin
    for place, column in enumerate(sheet.columns):
        role = said.get(place) or _by_cells(column, first is None, expected, layout.date_format)
        roles.append(role)
        if first is None and role is not Role.MARGIN and not (column.in_index and column.heading is None):
            first = place
    _tell_clocks_from_durations(sheet, roles)
    findings = [Finding(role) for role in roles]
    is_dated = Role.DATES in roles
    for place, column in enumerate(sheet.columns):
        leads = place == first and not is_dated
        may_be_other = roles[place] is Role.NUMBERS and (leads or words.is_label(column.heading))
        if may_be_other and place not in said and not expected.knows(column.heading):
            weights = (
                None
                if Role.WEIGHTS in said.values() or roles.count(Role.NUMBERS) < 2
                else _weights(column, expected)
            )
            findings[place] = weights or _counter(column, leads, is_dated, expected) or findings[place]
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


def is_calendar(column: Column) -> bool:
    """Whether the cells are all like 2024, 202401 or 20240131."""
    if not column.is_whole or not all(map(_CALENDAR.fullmatch, column.sample)):
        return False
    return len(set(map(len, column.cells))) == 1 and all(map(_CALENDAR.fullmatch, column.cells))


def _by_cells(column: Column, is_first: bool, expected: Expected, date_format: str | None) -> Role:
    if column.text is None and column.stored is not None and not column.in_index and not column.declared:
        return _by_text(column, is_first, expected) if math.isnan(column.stored[0]) else Role.NUMBERS
    if column.declared:
        if column.declared == "times":
            return Role.DATES
        return Role.COUNTER if column.in_index else Role.DURATIONS
    if (
        column.text is not None
        and (is_first or column.plain is None)
        and _holds_dates(column, is_first, date_format)
    ):
        # Dates are no variable's numbers, if their heading says that they are dates.
        is_known = expected.knows(column.heading) and not words.is_index(column.heading)
        return Role.NUMBERS if is_known and not column.in_index else Role.DATES
    if column.in_index:
        return Role.COUNTER if np.isfinite(column.numbers).all() else Role.TEXT
    if column.plain is not None and np.isfinite(column.plain[0]):
        return Role.NUMBERS
    return _by_text(column, is_first, expected)


def _holds_dates(column: Column, is_first: bool, date_format: str | None) -> bool:
    heading = words.words_of(column.heading)
    is_named = bool(words.TIME.fullmatch(heading))
    if not (is_first or is_named) and is_number(column.text[0].as_py() or ""):
        return False
    sample = column.sample
    if words.is_item(column.heading) or not sample:
        return False
    if date_format is not None and (words.DATE.fullmatch(heading) or is_first):
        return True
    if all(map(_MONTH_AND_YEAR.fullmatch, sample)):
        return is_named or any(cell.startswith("0") for cell in sample)
    if column.plain is not None:
        return False
    # Under such a heading, or with a leading zero, '01/24' is a date. Elsewhere it may be a pair of nodes.
    is_padded = (
        is_first and any(cell.startswith("0") for cell in sample) and all(len(cell) == 5 for cell in sample)
    )
    is_date = may_be_date if (is_named or is_padded) and not any(map(is_number, sample)) else looks_like_date
    return _mostly(is_date, sample)


def _by_text(column: Column, is_first: bool, expected: Expected) -> Role:
    """The role of a column that is not all numbers. Any number in it is at stake, so that it is not simply left out."""
    heading = words.words_of(column.heading)
    count = int(np.isfinite(column.numbers).sum())
    is_label = words.is_item(column.heading) or bool(words.NAME.fullmatch(heading))
    if count and not (is_label or is_first or words.is_index(column.heading)):
        return Role.NUMBERS
    codes, cells = column.coded
    filled = [cell for cell in cells if not words.is_gap_mark(cell)]
    held = int(np.array([not words.is_gap_mark(cell) for cell in cells])[codes].sum())
    if not heading and not any(cells):
        return Role.MARGIN if column.heading is not None or is_first or expected.width else Role.NUMBERS
    if filled and all(map(is_duration, filled)):
        return Role.DURATIONS
    if expected.knows(column.heading) or not filled:
        return Role.TEXT if is_label and not expected.knows(column.heading) else Role.NUMBERS
    if is_label or words.is_index(column.heading):
        return Role.NUMBERS if count == held and not is_label else Role.TEXT
    # '12 min' is a number in a style that we cannot read. In a first column, '1st shift' is a label.
    is_damaged = not is_first and _mostly(_STARTS_AS_NUMBER.match, filled)
    return Role.NUMBERS if is_damaged or 2 * count >= held or _starts_late(column, count) else Role.TEXT


def _starts_late(column: Column, count: int) -> bool:
    """Whether all that stands beside the column's `count` numbers is one word, which then marks a gap."""
    return count > 0 and len(set(column.take(np.flatnonzero(np.isnan(column.numbers))).cells)) == 1


def _tell_clocks_from_durations(sheet: Sheet, roles: list[Role]) -> None:
    """'08:30' is a time of day under a heading such as 'time', or where it is the only such column and comes first."""
    places = [place for place, role in enumerate(roles) if role is Role.DURATIONS]
    for place in places:
        column = sheet.columns[place]
        leads = len(places) == 1 and Role.NUMBERS not in roles[:place] and Role.NUMBERS in roles
        is_named = words.is_index(column.heading) and len(places) + roles.count(Role.NUMBERS) > 1
        if (leads or is_named) and column.text is not None and all(map(is_clock, column.sample)):
            roles[place] = Role.CLOCK


def _weights(column: Column, expected: Expected) -> Finding | None:
    heading = words.words_of(column.heading)
    is_named = bool(words.PROBABILITY.fullmatch(heading))
    if not (is_named or words.WEIGHT.fullmatch(heading)) or (column.numbers < 0).any():
        return None
    total = column.numbers.sum()
    if abs(total - 1) <= _ROUNDING or (is_named and abs(total / 100 - 1) <= _ROUNDING):
        # A weight may also be that of an edge or an item, unless the columns are known to be something else.
        is_sure = is_named or expected.assets or len(expected.names) > 0
        return Finding(Role.WEIGHTS, None if is_sure else Certainty.UNLIKELY)
    return Finding(Role.WEIGHTS, Certainty.DOUBTFUL) if is_named else None


def _counter(column: Column, leads: bool, is_dated: bool, expected: Expected) -> Finding | None:
    """Whether a column of numbers counts the rows. It `leads` if it comes first, and no column holds dates."""
    is_named = words.is_index(column.heading) and (column.heading != "" or leads)
    if not (is_named or leads) or not np.isfinite(column.numbers).all():
        return None
    steps = np.diff(column.numbers)
    is_steady = bool((steps > 0).all() or (steps < 0).all())
    if not is_named:
        if expected.width_is_a_guess or not (
            column.is_whole and is_steady and len(column) >= _FEWEST_COUNTED
        ):
            return None
        if is_calendar(column) and (expected.assets or len(column.sample[0]) > 4):
            return Finding(Role.COUNTER, Certainty.SURE)
        if expected.prices and column.numbers.min() > 1:
            return Finding(Role.COUNTER, Certainty.DOUBTFUL)
        return Finding(Role.COUNTER, Certainty.SURE if expected.assets else Certainty.UNLIKELY)
    heading = words.words_of(column.heading)
    # Among known names, one that is not among them is no part of a scenario.
    if len(expected.names) or (
        words.DATE.fullmatch(heading) and not is_dated and (column.numbers >= 0).all()
    ):
        return Finding(Role.COUNTER, Certainty.SURE)
    if not column.is_whole:
        is_time = leads and is_steady and (column.numbers >= 0).all() and len(column) >= _FEWEST_COUNTED
        return Finding(Role.COUNTER, Certainty.SURE) if is_time and not expected.prices else None
    # Days of the week or months of the year start again now and then.
    in_step = max(np.isin(steps, (0, 1)).sum(), np.isin(steps, (0, -1)).sum()) >= 0.7 * len(steps)
    is_key = leads and len(np.unique(column.numbers)) == len(column) and not expected.prices
    is_sure = in_step or is_key or (leads and is_steady) or is_calendar(column)
    return Finding(Role.COUNTER, Certainty.SURE if is_sure else Certainty.DOUBTFUL)


def _mostly(test: Callable[[str], object], cells: Sequence[str]) -> bool:
    return 2 * sum(bool(test(cell)) for cell in cells) > len(cells)
