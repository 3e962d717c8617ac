"""One linear program, changed in place so that each solve starts from the last basis."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyfw_wdro.arrays import Array, Indices, Mask
from pyfw_wdro.errors import EmptySetError
from pyfw_wdro.highs import run as highs
from pyfw_wdro.highs.refinement import ACCURACY, refined
from pyfw_wdro.linear.certificate import LinearProgram, Solution, balanced_duals, certified, proves_empty
from pyfw_wdro.linear.formulation import EMPTY, Formulation, Rows

TRUSTED_ERROR = 1e-6  # a relative error beyond which HiGHS's own answer is not good enough
_TILTS = 4  # tries at a bound through tilted costs, before refinement takes over
_REFINING = 2  # a solve by iterative refinement takes about the work of this many cold solves


class HighsModel:
    """A linear program on HiGHS. The exact data stays here, and every bound is certified against it.

    HiGHS holds a copy whose rows have a largest coefficient of 1. Where that copy hides something within its
    tolerances, the solve falls back on iterative refinement. Once `badly_scaled` is set, every solve does.
    """

    def __init__(self, formulation: Formulation) -> None:
        self.work = 0.0  # a deterministic measure of the work so far, roughly in microseconds
        self.badly_scaled = False
        self._costs = np.zeros(len(formulation.lower))
        self._lower, self._upper = formulation.lower.copy(), formulation.upper.copy()
        self._retired = np.zeros(len(self._costs), bool)  # columns that are 0 for good, and have no entries
        self._blocks = [formulation.matrix]
        self._precise = False  # whether the latest solve was refined
        self._point = np.zeros(0)  # the latest solution
        self._cut_off = False  # whether a new row excludes it
        self._exhausted = False  # not even a refined solve has moved in response to the latest cuts
        self._load()

    def _load(self) -> None:
        """Give HiGHS its copy. `_slots` says where it keeps each column, and is −1 for a retired one."""
        live = np.flatnonzero(~self._retired)
        self._slots = np.full(len(self._retired), -1, np.int32)
        self._slots[live] = np.arange(len(live))
        self._sizes = self._rows.sizes()
        # For each row, the number of solves since its multiplier was last non-zero; −∞ if it is not removable.
        self._idle = np.full(len(self._sizes), -math.inf)
        self._highs: Any = highs.new_model(self._lower[live], self._upper[live])
        self._highs.changeColsCost(len(live), self._slots[live], self._costs[live])
        highs.add_rows(self._highs, self._rows.on(self._slots), self._sizes)
        self._stale = False

    @contextmanager
    def _copy(self) -> Iterator[Any]:
        """HiGHS's model, for the length of a change or a run.

        An exception inside may leave it out of step with the exact data, or still running. It is then loaded anew.
        """
        if self._stale:
            self._load()
        self._stale = True
        yield self._highs
        self._stale = False

    @property
    def _rows(self) -> Rows:
        if len(self._blocks) > 1:
            self._blocks = [Rows.stacked(self._blocks)]
        return self._blocks[0]

    @property
    def exact(self) -> LinearProgram:
        """The program as it stands. Later changes show in it."""
        return LinearProgram(self._costs, self._lower, self._upper, self._rows)

    def add_columns(self, cost: ArrayLike, lower: ArrayLike, upper: ArrayLike) -> Indices:
        cost, lower, upper = (
            np.array(each, float, ndmin=1) for each in np.broadcast_arrays(cost, lower, upper)
        )
        with self._copy() as model:
            model.addVars(len(cost), lower, upper)
            columns = self._register(lower, upper)
        self.set_costs(columns, cost)
        return columns

    def add_column(self, rows: Indices, values: Array) -> int:
        """A non-negative column without cost, on rows that are never removed. Returns its number."""
        with self._copy() as model:
            model.addCol(0.0, 0.0, math.inf, len(rows), rows.astype(np.int32), values / self._sizes[rows])
            column = self._register(np.zeros(1), np.full(1, math.inf))
            old = self._rows
            columns, values = np.append(old.column, column.repeat(len(rows))), np.append(old.value, values)
            self._blocks = [Rows(np.append(old.row, rows), columns, values, old.lower, old.upper)]
        return int(column[0])

    def _register(self, lower: Array, upper: Array) -> Indices:
        count, end = len(lower), self._highs.getNumCol()
        self._lower, self._upper = np.append(self._lower, lower), np.append(self._upper, upper)
        self._costs = np.append(self._costs, np.zeros(count))
        self._retired = np.append(self._retired, np.zeros(count, bool))
        self._slots = np.append(self._slots, np.arange(end - count, end, dtype=np.int32))
        return np.arange(len(self._slots) - count, len(self._slots))

    def retire(self, columns: Indices, share: float = 0.1) -> None:
        """Take out columns that are 0 from now on, if they are over `share` of all, so that pivots skip them."""
        columns = columns[self.live(columns)]
        if len(columns) <= share * np.count_nonzero(~self._retired):
            return
        with self._copy() as model:
            model.deleteCols(len(columns), np.sort(self._slots[columns]))
            self._retired[columns] = True
            self._slots[columns] = -1
            self._slots[~self._retired] = np.arange(model.getNumCol())
            self._lower[columns] = self._upper[columns] = self._costs[columns] = 0.0
            rows = self._rows.without(self._retired)
            self._blocks = [rows]
        empty = np.bincount(rows.row, minlength=len(rows.lower)) == 0
        self._drop_rows(np.flatnonzero(empty & (rows.lower <= 0) & (rows.upper >= 0)))

    def add_rows(self, rows: Rows, removable: bool = False) -> None:
        rows = rows.without(self._retired)
        sizes = rows.sizes()
        with self._copy() as model:
            highs.add_rows(model, rows.on(self._slots), sizes)
            highs.price_by_devex(model)
            self._blocks.append(rows)
            self._sizes = np.concatenate([self._sizes, sizes])
            self._idle = np.concatenate([self._idle, np.full(len(sizes), 0.0 if removable else -math.inf)])

    def forget_rows(self, idle: int) -> None:
        """Drop the removable rows whose multiplier has been 0 for over `idle` solves, once there are many such rows."""
        stale = np.flatnonzero(self._idle > idle)
        if len(stale) > 20:
            self._drop_rows(stale)

    def _drop_rows(self, rows: Indices) -> None:
        with self._copy() as model:
            model.deleteRows(len(rows), rows.astype(np.int32))
            kept = np.delete(np.arange(len(self._idle)), rows)
            self._blocks = [self._rows.subset(kept)]
            self._idle, self._sizes = self._idle[kept], self._sizes[kept]

    def set_costs(self, columns: Indices, costs: ArrayLike) -> None:
        live = self.live(columns)
        columns, costs = columns[live], np.asarray(costs, float)[live]
        with self._copy() as model:
            model.changeColsCost(len(columns), self._slots[columns], costs)
            self._costs[columns] = costs

    def set_bounds(self, columns: Indices, lower: ArrayLike, upper: ArrayLike) -> None:
        lower, upper = np.asarray(lower, float), np.asarray(upper, float)
        changed = self.live(columns) & ((lower != self._lower[columns]) | (upper != self._upper[columns]))
        columns, lower, upper = columns[changed], lower[changed], upper[changed]
        with self._copy() as model:
            model.changeColsBounds(len(columns), self._slots[columns], lower, upper)
            self._lower[columns], self._upper[columns] = lower, upper

    def set_row_bounds(self, lower: Array, upper: Array) -> None:
        """Replace the bounds of all rows."""
        each, rows = np.arange(len(lower), dtype=np.int32), self._rows
        with self._copy() as model:
            model.changeRowsBounds(len(each), each, lower / self._sizes, upper / self._sizes)
            self._blocks = [Rows(rows.row, rows.column, rows.value, lower, upper)]

    def live(self, columns: Indices) -> Mask:
        """Which of `columns` have not been retired."""
        return ~self._retired[columns]

    def violations(self, rows: Rows, point: Array) -> Array:
        """By how much the latest solution, `point`, violates each of `rows`, where that is `significant`."""
        excess = rows.excess(point)
        if excess.max(initial=0.0) <= 0:
            return np.zeros(len(excess))
        return self.significant(excess, rows.terms(point), rows.without(self._retired).sizes())

    def significant(self, excess: Array, terms: Array, sizes: Array) -> Array:
        """`excess`, with 0 for each violated row that would not change the latest solution if it were added.

        `terms` are the sums of the sizes of the rows' terms at that solution, and `sizes` their largest coefficients.
        """
        counted = (excess > 8 * ACCURACY * terms) & (not self._exhausted)
        if not self._precise:
            seen = excess > 2 * highs.TOLERANCE * sizes
            self.badly_scaled |= bool((~seen & (excess > TRUSTED_ERROR * terms + ACCURACY * sizes)).any())
            counted &= seen | self.badly_scaled
        self._cut_off |= bool(counted.any())
        return np.where(counted, excess, 0.0)

    def solve(self, cutoff: float = math.inf, precise: bool = False) -> Solution:
        """The solution and its certified bound. `precise` asks for iterative refinement.

        Raises `EmptySetError` if the program is infeasible, and may do so if its optimum is not below `cutoff`.
        """
        if self._stale:
            self._load()
        found = None if precise or self.badly_scaled else self._solve_copy(cutoff)
        if found and self._ignores_cuts(found):  # HiGHS has dropped their tiny coefficients
            found, self.badly_scaled = None, True
        self._precise = found is None
        if found is None:
            self._count_work(len(self._idle), _REFINING)
            found = refined(self.exact)
        self._exhausted = self._ignores_cuts(found)
        self._point = found.point
        self._cut_off = False
        self._idle = np.where((found.duals != 0) & (self._idle >= 0), 0, self._idle + 1)
        return found

    def _ignores_cuts(self, found: Solution) -> bool:
        """Whether `found` is the previous solution again, although a new row excludes that."""
        return self._cut_off and np.array_equal(found.point, self._point)

    def solve_for_duals(self) -> tuple[float, Array, float, float] | None:
        """HiGHS's value, its multipliers, and its largest primal and dual residuals; or None if it found no optimum.

        Fetching the columns of a wide program, as `solve` must, takes as long as solving it.
        """
        if self._run(math.inf) != "kOptimal":
            return None
        duals = np.array(self._highs.getSolution().row_dual) / self._sizes
        primal, dual = (
            self._highs.getInfoValue(f"max_{side}_infeasibility")[1] for side in ("primal", "dual")
        )
        return self._highs.getObjectiveValue(), duals, primal, dual

    def _solve_copy(self, cutoff: float) -> Solution | None:
        """Solve HiGHS's scaled copy. None if its answer fails the check against the exact data."""
        status = self._run(cutoff)
        if status == "kInfeasible":
            if proves_empty(self.exact, highs.dual_ray(self._highs) / self._sizes):
                raise EmptySetError(EMPTY)
            return None
        if status not in ("kOptimal", "kObjectiveBound"):
            return None
        answer = self._highs.getSolution()
        point = np.array([*answer.col_value, 0.0])[self._slots]
        found = certified(self.exact, point, np.array(answer.row_dual) / self._sizes)
        if found.bound == -math.inf and status == "kOptimal":
            found = self._repaired(found)
        if status == "kObjectiveBound":
            if found.bound >= cutoff:
                raise EmptySetError(EMPTY)
            return self._solve_copy(math.inf)
        error = found.value - found.bound
        return found if error <= TRUSTED_ERROR * (np.abs(self._costs) @ np.abs(point) or ACCURACY) else None

    def _repaired(self, found: Solution) -> Solution:
        """A bound where tiny errors in the duals have voided it, because they make an unbounded column pay.

        The cost of such a column is tilted by more than the error and the program solved again, so that its true
        reduced cost has the right sign (Jansson, 2004).
        """
        exact, tilts = self.exact, np.zeros(len(self._costs))
        live = np.flatnonzero(~self._retired)
        for attempt in range(_TILTS + 1):
            latest = certified(exact, found.point, balanced_duals(exact, found.duals))
            costs = latest.reduced_costs
            paying = np.isinf(np.where(costs > 0, exact.lower, exact.upper)) & (costs != 0)
            if not paying.any() or attempt == _TILTS:
                break
            tilts[paying] += np.sign(costs[paying]) * np.maximum(
                8 * np.abs(costs[paying]), 4 * highs.TOLERANCE
            )
            with self._copy() as model:
                model.changeColsCost(len(live), self._slots[live], (self._costs + tilts)[live])
                is_solved = highs.run_simplex(model)[0] == "kOptimal"
                duals = np.array(model.getSolution().row_dual) / self._sizes
                model.changeColsCost(len(live), self._slots[live], self._costs[live])
            if not is_solved:
                break
            found = certified(exact, found.point, duals)
        return latest

    def _run(self, cutoff: float) -> str:
        with self._copy() as model:
            model.setOptionValue("objective_bound", cutoff)
            status, pivots = highs.run_simplex(model)
        self._count_work(pivots)
        return status

    def _count_work(self, pivots: int, times: int = 1) -> None:
        entries = self._highs.getNumNz()
        self.work += times * (400 + 3 * len(self._idle) + 0.05 * entries + pivots * (10 + 0.0015 * entries))
