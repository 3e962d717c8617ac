"""A table of asset returns, or of the prices that they come from."""

import re
from collections import Counter
from pathlib import Path

import numpy as np

from pyfw_wdro.errors import InputError
from pyfw_wdro.io.dates import dated, time_order
from pyfw_wdro.io.table import Layout, table_in
from pyfw_wdro.memory import check_memory
from pyfw_wdro.scenarios.table import Table
from pyfw_wdro.spelling import name_key

_CALENDAR = re.compile(r"(19|20)\d\d([01]\d([0-3]\d)?)?")
_MISSING = (-99.99, -999, -9999)  # how data vendors mark a gap


def read_returns(path: Path, layout: Layout, prices: bool | None) -> Table:
    """`prices=None` expects returns, and refuses a table that looks like prices."""
    table = table_in(path, layout)
    check_memory(f"Turning {path} into losses", 3 * table.values.size, "Use fewer periods or assets.")
    table = _without_counter(path, table, prices)
    values, names = table.values, table.names
    if names and (repeated := [name for name, count in Counter(map(name_key, names)).items() if count > 1]):
        raise InputError(f"{path} has more than one column called '{repeated[0]}'.")
    wrong = np.argwhere(values <= 0 if prices else np.isin(values, _MISSING))
    if len(wrong):
        row, column = wrong[0]
        place = f"row {table.labels[row] if table.labels else row + 1}"
        place += f", column {repr(names[column]) if names else column + 1}"
        reason = "is not a price; does the file hold returns?" if prices else "marks a missing return."
        raise InputError(f"{path}, {place}: {values[row, column]:g} {reason}")
    if not prices:
        if prices is None and values.min() > 0:
            raise InputError(
                f"Every number in {path} is positive, as prices are. Pass --prices or --returns."
            )
        return table
    if len(values) < 2:
        raise InputError(f"{path} has one row of prices, and a return takes two.")
    if table.labels:
        values = values[time_order(path, list(table.labels))]
    return Table(values[1:] / values[:-1] - 1, names)


def _without_counter(path: Path, table: Table, prices: bool | None) -> Table:
    """A first column of whole numbers that only rise, or only fall, counts periods whatever it is called."""
    first, steps = table.values[:, 0], np.diff(table.values[:, 0])
    steady = len(steps) >= 4 and (steps.min() > 0 or steps.max() < 0)
    if table.labels or table.values.shape[1] < 2 or not steady or (first % 1).any() or first.min() < 0:
        return table
    labels = [f"{each:.0f}" for each in first]
    if prices and first.min() > 1 and not all(map(_CALENDAR.fullmatch, labels)):
        raise InputError(
            f"{path}: the first column ({labels[0]}, {labels[1]}, …) could count periods or hold prices. "
            "Head it 'date', or move it behind another asset."
        )
    return dated(Table(table.values[:, 1:], table.names and table.names[1:], labels))
