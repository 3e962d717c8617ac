"""A table of asset returns, or of the prices that they come from."""

from collections import Counter
from collections.abc import Collection, Hashable
from dataclasses import replace
from pathlib import Path

import numpy as np

from pyfw_wdro.errors import InputError
from pyfw_wdro.io.table import expected_table
from pyfw_wdro.scenarios.table import Table
from pyfw_wdro.scenarios.tabular.layout import Expected, Layout
from pyfw_wdro.spelling import name_key


def read_returns(path: Path, layout: Layout, prices: bool | None, known: Collection[Hashable] = ()) -> Table:
    """`prices=None` expects returns, and refuses a table that looks like prices. `known` are assets to expect."""

    def as_returns(table: Table) -> Table:
        names = Counter(map(name_key, table.names or ()))
        if repeated := [name for name, count in names.items() if count > 1]:
            raise InputError(f"There is more than one column called '{repeated[0]}'.")
        if prices is None and np.nanmin(table.values) > 0:
            raise InputError("Every number is positive, as prices are. Pass --prices or --returns.")
        return _between_prices(table) if prices else table

    return expected_table(path, layout, Expected(known, assets=True, prices=bool(prices)), as_returns)


def _between_prices(table: Table) -> Table:
    """The return from each row to the next in time, under the later row's label. Beside a gap, it is a gap too."""
    if len(wrong := np.argwhere(table.values <= 0)):
        row, column = wrong[0]
        name = repr(table.names[column]) if table.names else column + 1
        raise InputError(
            f"In row {table.labels[row] if table.labels else row + 1}, column {name}: {table.values[row, column]:g} "
            "is not a price; does the file hold returns?"
        )
    if len(table) < 2:
        raise InputError("There is one row of prices, and a return takes two.")
    if table.weights is not None:
        raise InputError(
            "Probabilities belong to returns, and not to prices. Leave their column out with --ignore."
        )
    prices = table.oldest_first
    later = table.rows((np.arange(len(table)) if table.order is None else table.order)[1:])
    order = "" if table.is_dated else ", taken to be oldest first"
    return replace(later, values=prices[1:] / prices[:-1] - 1).noting(
        f"returns from {len(table):,} rows of prices{order}"
    )
