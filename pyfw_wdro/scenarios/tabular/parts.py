"""The rule for one part of sharded scenarios. It runs on the worker, and no cell leaves it, not even in a message."""

from typing import Any, NamedTuple

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.errors import InputError
from pyfw_wdro.scenarios.tabular import words
from pyfw_wdro.scenarios.tabular.findings import Certainty, Finding, Role
from pyfw_wdro.scenarios.tabular.frames import sheet_of
from pyfw_wdro.scenarios.tabular.layout import Expected, Layout
from pyfw_wdro.scenarios.tabular.long import long_form
from pyfw_wdro.scenarios.tabular.roles import findings_in


class PartColumns(NamedTuple):
    """The columns of numbers in a frame. Whether they count or weigh the rows is settled over all the parts."""

    places: list[int]
    findings: list[Finding]
    left_out: list[str]


def columns_of(frame: Any) -> PartColumns:
    sheet, expected = sheet_of(frame), Expected(width_is_a_guess=True)
    if not len(sheet):
        return PartColumns([], [], [])
    findings = findings_in(sheet, Layout(), expected)
    long = long_form(sheet, [finding.role for finding in findings], Layout(), expected)
    if long and all(words.is_item(sheet.columns[place].heading) for place in long.items):
        raise InputError(
            f"Sharded scenarios need one row a scenario, but these have one for each time and "
            f"{sheet.name(long.items[0])}. Turn them first, as with the frame's pivot_table."
        )
    start = len(sheet.columns) - frame.shape[1]  # of the columns after the index
    columns = PartColumns([], [], [])
    for place, (column, finding) in enumerate(zip(sheet.columns[start:], findings[start:], strict=True)):
        if finding.role is Role.DURATIONS:
            raise InputError(
                f"Column {column.heading!r} holds durations. Convert them, as with .dt.total_seconds()."
            )
        if finding.role in (Role.NUMBERS, Role.COUNTER, Role.WEIGHTS):
            # A part's share of the probabilities does not add up to 1, so that only the heading can tell.
            is_named = words.is_probability(column.heading)
            weighing = Finding(Role.WEIGHTS, Certainty.DOUBTFUL) if is_named else Finding(Role.NUMBERS)
            columns.places.append(place)
            columns.findings.append(finding if finding.role is Role.COUNTER else weighing)
        else:
            columns.left_out.append(f"{column.heading!r} ({finding.role})")
    return columns


def values_of(frame: Any) -> Array:
    """Columns of numbers as an array, with NaN for each cell that is missing or holds no number."""
    if all(dtype.kind in "fiub" for dtype in frame.dtypes):
        return frame.to_numpy(float, na_value=np.nan)
    # The parts cannot agree on a decimal mark, and Python's own is the point.
    return np.column_stack([column.with_point for column in sheet_of(frame).columns if not column.in_index])
