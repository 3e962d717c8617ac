"""Writes out a mixed-integer linear program piece by piece."""

import numpy as np
from numpy.typing import ArrayLike

from pyfw_wdro.arrays import Array, Indices
from pyfw_wdro.linear.formulation import Formulation, Rows


class ProgramBuilder:
    """Minimise `costs·x + constant` over `formulation`, which grows. The one that it began with is unchanged."""

    def __init__(self, formulation: Formulation) -> None:
        self.formulation, self.costs, self.constant = formulation, np.zeros(len(formulation.lower)), 0.0

    def add_columns(self, cost: ArrayLike, lower: ArrayLike, upper: ArrayLike) -> Indices:
        """Continuous columns, whose numbers it returns. The arguments broadcast together."""
        cost, lower, upper = (
            np.array(each, float, ndmin=1) for each in np.broadcast_arrays(cost, lower, upper)
        )
        return self._add(cost, lower, upper, integer=False)

    def add_binaries(self, count: int) -> Indices:
        """0/1 columns without cost, whose numbers it returns."""
        return self._add(np.zeros(count), np.zeros(count), np.ones(count), integer=True)

    def add_rows(self, rows: Rows) -> None:
        self.formulation = self.formulation.having([rows])

    def set_costs(self, columns: Indices, costs: ArrayLike) -> None:
        self.costs[columns] = costs

    def _add(self, costs: Array, lower: Array, upper: Array, integer: bool) -> Indices:
        first = len(self.costs)
        self.formulation = self.formulation.with_columns(lower, upper, integer)
        self.costs = np.append(self.costs, costs)
        return np.arange(first, len(self.costs))
