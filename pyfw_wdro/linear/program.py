"""One HiGHS model, changed in place so that each solve starts from the last basis."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from pyfw_wdro.arrays import Array, Indices
from pyfw_wdro.clock import Stop
from pyfw_wdro.errors import EmptySetError, SolverError, UnboundedError
from pyfw_wdro.linear.description import Description, Rows
from pyfw_wdro.result import Status

TOLERANCE = 1e-9
_OPTIONS: dict[str, bool | float | str] = {
    "output_flag": False,
    "primal_feasibility_tolerance": TOLERANCE,
    "dual_feasibility_tolerance": TOLERANCE,
    "mip_feasibility_tolerance": TOLERANCE,
    "small_matrix_value": 1e-12,
    "mip_rel_gap": 0.0,
    "mip_abs_gap": TOLERANCE,
}
# A warm basis can go bad, and the dual simplex can fail to prove a program empty: dual, dual afresh, then primal.
_STRATEGIES = (1, 1, 4)


@dataclass(frozen=True)
class Solution:
    value: float
    point: Array
    reduced_costs: Array
    duals: Array


class Program:
    """Rows are scaled to a largest coefficient of 1 as they enter, so that tolerances ignore units."""

    def __init__(self, description: Description, integer: bool = False) -> None:
        import highspy

        self._highs = highspy.Highs()
        self._integer = integer and description.integer.any()
        for name, value in (_OPTIONS if self._integer else _OPTIONS | {"presolve": "off"}).items():
            self._highs.setOptionValue(name, value)
        self.work = 0.0  # roughly in microseconds
        self._slots = np.zeros(0, np.int32)  # where HiGHS keeps each column; −1 once it is retired
        self._idle = np.zeros(0)  # solves since each row last had a price; −∞ for a row that must stay
        self.add_columns(0.0, description.lower, description.upper)
        for rows in description.rows:
            self.add_rows(rows)
        if self._integer:
            columns = np.flatnonzero(description.integer).astype(np.int32)
            self._highs.changeColsIntegrality(len(columns), columns, np.ones(len(columns), np.uint8))

    def add_columns(self, cost: ArrayLike, lower: ArrayLike, upper: ArrayLike) -> Indices:
        cost, lower, upper = (
            np.array(each, float, ndmin=1) for each in np.broadcast_arrays(cost, lower, upper)
        )
        self._highs.addVars(len(cost), lower, upper)
        columns = self._register(len(cost))
        self.set_costs(columns, cost)
        return columns

    def add_column(self, rows: Indices, values: Array) -> None:
        """A non-negative column without cost, on rows that are never removed."""
        self._highs.addCol(0.0, 0.0, math.inf, len(rows), rows.astype(np.int32), values)
        self._register(1)

    def _register(self, count: int) -> Indices:
        end = self._highs.getNumCol()
        self._slots = np.concatenate([self._slots, np.arange(end - count, end, dtype=np.int32)])
        return np.arange(len(self._slots) - count, len(self._slots))

    def retire(self, columns: Indices) -> None:
        """Take out columns that are 0 from now on, once they are many, so that pivots need not price them."""
        slots = self._slots[columns]
        slots = np.sort(slots[slots >= 0])
        if 10 * len(slots) > self._highs.getNumCol():
            self._highs.deleteCols(len(slots), slots)
            self._slots[columns] = -1
            self._slots[self._slots >= 0] = np.arange(self._highs.getNumCol())
            model = self._highs.getLp()
            empty = (np.array(model.row_lower_) <= 0) & (np.array(model.row_upper_) >= 0)
            empty[self._highs.getColsEntries(model.num_col_, self._slots[self._slots >= 0])[2]] = False
            self._drop_rows(np.flatnonzero(empty))

    def add_rows(self, rows: Rows, removable: bool = False) -> None:
        count, sizes, order = len(rows.lower), rows.sizes(), np.argsort(rows.row, kind="stable")
        order = order[self._slots[rows.column[order]] >= 0]
        starts = np.searchsorted(rows.row[order], np.arange(count)).astype(np.int32)
        columns, values = self._slots[rows.column[order]], (rows.value / sizes[rows.row])[order]
        self._highs.addRows(
            count, rows.lower / sizes, rows.upper / sizes, len(values), starts, columns, values
        )
        self._idle = np.concatenate([self._idle, np.full(count, 0.0 if removable else -math.inf)])

    def forget_rows(self, idle: int) -> None:
        """Drop the removable rows that have had no price for `idle` solves, once they are many."""
        stale = np.flatnonzero(self._idle > idle)
        if len(stale) > 20:
            self._drop_rows(stale)

    def _drop_rows(self, rows: Indices) -> None:
        self._highs.deleteRows(len(rows), rows.astype(np.int32))
        self._idle = np.delete(self._idle, rows)

    def set_costs(self, columns: Indices, costs: ArrayLike) -> None:
        self._highs.changeColsCost(len(columns), self._slots[columns], np.asarray(costs, float))

    def set_bounds(self, columns: Indices, lower: ArrayLike, upper: ArrayLike) -> None:
        live = self._slots[columns] >= 0
        ends = np.asarray(lower, float)[live], np.asarray(upper, float)[live]
        self._highs.changeColsBounds(live.sum(), self._slots[columns][live], *ends)

    def set_row_bounds(self, lower: Array, upper: Array) -> None:
        """Of all rows, as they were scaled."""
        self._highs.changeRowsBounds(len(lower), np.arange(len(lower), dtype=np.int32), lower, upper)

    def solve(self, seconds: float = math.inf, ceiling: float = math.inf) -> Solution:
        """Raises `EmptySetError` where there is no point, and perhaps where none is below `ceiling`."""
        self._run(seconds, ceiling)
        found = self._highs.getSolution()
        duals = np.array(found.row_dual)
        if not self._integer:
            self._idle = np.where((duals != 0) & (self._idle >= 0), 0, self._idle + 1)
        point, reduced = (np.array([*each, 0.0])[self._slots] for each in (found.col_value, found.col_dual))
        return Solution(self._highs.getObjectiveValue(), point, reduced, duals)

    def solve_for_duals(self) -> tuple[float, Array]:
        """The value and the rows' prices alone; fetching the columns of a wide program takes as long as solving it."""
        self._run(math.inf, math.inf)
        return self._highs.getObjectiveValue(), np.array(self._highs.getSolution().row_dual)

    def _run(self, seconds: float, ceiling: float) -> None:
        highs = self._highs
        highs.setOptionValue("objective_bound", ceiling)
        highs.setOptionValue("time_limit", highs.getRunTime() + max(seconds, 0.0))
        for strategy in _STRATEGIES:
            highs.setOptionValue("simplex_strategy", strategy)
            highs.run()
            status = highs.getModelStatus().name
            if status in ("kOptimal", "kInfeasible", "kUnbounded", "kTimeLimit", "kObjectiveBound"):
                break
            highs.clearSolver()
        entries, pivots = highs.getNumNz(), highs.getInfoValue("simplex_iteration_count")[1]
        self.work += 400 + 3 * len(self._idle) + 0.05 * entries + pivots * (10 + 0.0015 * entries)
        if status == "kTimeLimit":
            raise Stop(Status.TIME_LIMIT)
        if status in ("kInfeasible", "kUnboundedOrInfeasible", "kObjectiveBound"):
            raise EmptySetError("The set is empty: no decision meets all of its constraints.")
        if status == "kUnbounded":
            raise UnboundedError("The set is unbounded. Give every variable a finite range.")
        if status != "kOptimal":
            raise SolverError(
                f"HiGHS could not solve a linear program ({status[1:]}). Is the data badly scaled?"
            )
