"""Columns of numbers that count or weigh the rows. Both the heading and the cells must say so."""

import re

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.scenarios.tabular import words
from pyfw_wdro.scenarios.tabular.findings import Certainty, Finding, Role
from pyfw_wdro.scenarios.tabular.layout import Expected
from pyfw_wdro.scenarios.tabular.sheet import Column

_FEWEST_COUNTED = 5  # rows; fewer numbers may well rise by chance
_IN_STEP = 0.7  # the least share of steps by one, in a count that starts again each week or year
_MOST_IN_CALENDAR = 53  # weeks of a year
_ROUNDING = 0.02  # by which probabilities that were typed may miss a sum of 1
_CALENDAR = re.compile(r"(18|19|20)\d\d((0[1-9]|1[0-2])([0-3]\d)?)?")


def as_weights(column: Column, expected: Expected) -> Finding | None:
    """The finding if `column` may hold the probabilities of the rows."""
    if not words.may_be_weight(column.heading) or (column.numbers < 0).any():
        return None
    is_named, total = words.is_probability(column.heading), column.numbers.sum()
    if is_named and not np.isfinite(total):  # the faulty cell is named once the weights are read
        return Finding(Role.WEIGHTS)
    if abs(total - 1) <= _ROUNDING or (is_named and abs(total / 100 - 1) <= _ROUNDING):
        # A weight may also be that of an edge or an item, unless the columns are known to be something else.
        is_sure = is_named or expected.assets or len(expected.names) > 0
        return Finding(Role.WEIGHTS, None if is_sure else Certainty.UNLIKELY)
    return Finding(Role.WEIGHTS, Certainty.DOUBTFUL) if is_named else None


def as_counter(column: Column, leads: bool, is_dated: bool, expected: Expected) -> Finding | None:
    """The finding if `column` may count the rows. It `leads` if it comes first, in a table that is not dated."""
    if not np.isfinite(column.numbers).all():
        return None
    if words.is_index(column.heading) and (column.heading != "" or leads):
        certainty = _under_its_heading(column, leads, is_dated, expected)
    else:
        certainty = _without_heading(column, expected) if leads else None
    return Finding(Role.COUNTER, certainty) if certainty else None


def is_calendar(column: Column) -> bool:
    """Whether the cells are all like 2024, 202401 or 20240131."""
    if not column.is_whole or not all(map(_CALENDAR.fullmatch, column.sample)):
        return False
    cells = column.coded[1]
    return len(set(map(len, cells))) == 1 and all(map(_CALENDAR.fullmatch, cells))


def direction_of(counts: Array) -> int:
    """1 or −1 if `counts` mostly go up or down by one, as days of the week do, and else 0."""
    steps = np.diff(counts)
    return next((way for way in (1, -1) if np.isin(steps, (0, way)).sum() >= _IN_STEP * len(steps)), 0)


def _under_its_heading(column: Column, leads: bool, is_dated: bool, expected: Expected) -> Certainty | None:
    """For a column with a heading such as 'day', which may also be a ticker."""
    numbers = column.numbers
    if len(expected.names):  # it is not among them, and so no part of a scenario
        return Certainty.SURE
    if numbers.min() < 0:
        return None
    if words.DATE.fullmatch(words.words_of(column.heading)) and not is_dated:
        return Certainty.SURE
    if not column.is_whole:
        is_time = leads and _is_steady(numbers) and len(column) >= _FEWEST_COUNTED
        return Certainty.SURE if is_time and not expected.prices else None
    if is_calendar(column) or (leads and _is_steady(numbers)):
        return Certainty.SURE
    if numbers.max() > _MOST_IN_CALENDAR:
        if expected.prices and numbers.min() > 1:
            return Certainty.DOUBTFUL
    elif words.words_of(column.heading) in words.UNITS and not expected.prices:
        return Certainty.SURE
    is_key = leads and len(np.unique(numbers)) == len(column)
    return Certainty.SURE if is_key or direction_of(numbers) else Certainty.DOUBTFUL


def _without_heading(column: Column, expected: Expected) -> Certainty | None:
    """For a first column that has any other heading, or none."""
    if expected.width_is_a_guess or len(column) < _FEWEST_COUNTED:
        return None
    if not column.is_whole or not _is_steady(column.numbers):
        return None
    is_year = len(column.cell(0)) == 4
    if is_calendar(column) and (expected.assets or not is_year):
        return Certainty.SURE
    if expected.prices and column.numbers.min() > 1:
        return Certainty.DOUBTFUL
    return Certainty.SURE if expected.assets else Certainty.UNLIKELY


def _is_steady(numbers: Array) -> bool:
    steps = np.diff(numbers)
    return bool((steps > 0).all() or (steps < 0).all())
