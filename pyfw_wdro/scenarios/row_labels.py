"""Matches what is given for each scenario, such as its weight or its group, to the labels of the rows."""

from collections.abc import Iterator, Mapping
from datetime import date
from typing import Any

import numpy as np

from pyfw_wdro.labels import LabelledShape, is_frame, is_series, labels_of, places_of, values_of
from pyfw_wdro.scenarios.reading import as_scenarios
from pyfw_wdro.scenarios.table import Table

_ROWS = "scenarios"
_TRIED = 50  # labels, which are enough to tell whether the input goes by a frame's index or by its dates


def in_row_order(what: str, given: Any, scenarios: Any, count: int, table: Table | None = None) -> Any:
    """The entries of a Series or a dict in the order of the `count` rows. Any other input is returned as it is.

    `scenarios` are in the user's form, and `table` is what was read from them, if that is at hand.
    """
    if is_frame(given) and given.shape[1] == 1:
        given = given.iloc[:, 0]
    if not (is_series(given) or isinstance(given, Mapping)):
        return given
    values = values_of(given)
    has_index = (is_frame(scenarios) or is_series(scenarios)) and len(scenarios) == count
    if has_index and is_series(given) and have_one_index(given, scenarios):
        return values
    rows = LabelledShape((count,), scenarios.index.tolist() if has_index else None, _ROWS)
    some = (labels_of(given) or ())[:_TRIED]
    if not all(map(rows.knows, some)):
        are_dates = isinstance(some[0], date)
        others = [
            LabelledShape(rows, each, _ROWS) for each in _labels_read(scenarios, count, table, are_dates)
        ]
        # The first of equals is taken, so a message names the labels that the reader found.
        rows = max([*others, rows], key=lambda each: sum(map(each.knows, some)))
    places = places_of(what, given, rows)
    return values if places is None else np.asarray(values)[np.argsort(places)]


def have_one_index(first: Any, second: Any) -> bool:
    """A quick test of whether two pandas objects have their rows in the same order."""
    return bool(first.index.dtype == second.index.dtype and first.index.equals(second.index))


def _labels_read(scenarios: Any, count: int, table: Table | None, as_dates: bool) -> Iterator[Any]:
    """The labels that a reader finds for the rows, which are text; and on request the dates that they spell."""
    if table is None and (is_frame(scenarios) or isinstance(scenarios, Mapping | Table)):
        found = as_scenarios("scenarios", scenarios, None)
        table = found if isinstance(found, Table) else None
    if table is None or not table.labels or len(table) != count:
        return
    yield table.labels
    if as_dates and table.is_dated:
        yield from _dates_spelt(table)


def _dates_spelt(table: Table) -> Iterator[Any]:
    """The labels as dates, under each format that puts the rows in the order that the reader found."""
    from pyfw_wdro.scenarios.tabular.dates import readings_of

    order = slice(None) if table.order is None else table.order
    for reading in readings_of(list(table.labels or ()), None):
        if (np.diff(reading.seconds[order]) >= 0).all():  # also false where a label is no date
            yield reading.seconds.astype("datetime64[s]").tolist()
