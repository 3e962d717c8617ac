"""Solves a badly scaled linear program to full precision, by iterative refinement.

HiGHS sees only what is above 1e-9 of the largest numbers. So each round shifts the program to the last answer,
magnifies the errors that are left, and solves for a correction (Gleixner, Steffy and Wolter, 2016).
"""

import math

import numpy as np

from pyfw_wdro.arrays import EPSILON, Array
from pyfw_wdro.errors import EmptySetError, SolverError
from pyfw_wdro.highs import run as highs
from pyfw_wdro.linear.certificate import LinearProgram, Solution, UnboundedProgram, certified, proves_empty
from pyfw_wdro.linear.formulation import EMPTY, FEASIBILITY, Rows
from pyfw_wdro.linear.scaling import equilibrated

ACCURACY = 16 * EPSILON  # a residual below this share of the terms that it sums is rounding
_ROUNDS = 24
_LARGEST = 1e9  # of a magnified cost or bound; anything larger is as good as infinite for one round
_FAILED = "HiGHS could not solve a linear program, even after rescaling it."
_TINY = 1e-150  # dividing by less could overflow
_CLOSED = 1e-11  # the relative duality gap at which the rounds end


def refined(program: LinearProgram) -> Solution:
    """The best feasible point and the best bound of all rounds, even if the rounds did not converge.

    Raises `EmptySetError` and `UnboundedProgram` only with a checked certificate, and else `SolverError`.
    """
    return _Refinement(program).run().best()


def refined_pair(program: LinearProgram) -> Solution:
    """An optimal point with its own multipliers, which are then a subgradient of the value. Raises as `refined`."""
    pair = _Refinement(program).run().optimal
    if pair is None:
        raise SolverError(_FAILED)
    return pair


class _Refinement:
    """The corrections solve `A·x − s = 0`. With a column `s` for each row, its multiplier can be shifted as a cost."""

    def __init__(self, program: LinearProgram) -> None:
        self._program, rows = program, program.rows
        width, count = len(program.costs), len(rows.lower)
        unfixed = rows.without(program.lower == program.upper)
        self._row_units, self._column_units = equilibrated(unfixed, np.ones(width, bool))
        each = np.arange(count)
        values = unfixed.value * self._column_units[unfixed.column] / self._row_units[unfixed.row]
        matrix = Rows.sparse(count, [(unfixed.row, unfixed.column, values), (each, width + each, -1)], 0, 0)
        self._highs = highs.new_model(np.zeros(width + count), np.zeros(width + count))
        highs.add_rows(self._highs, matrix, np.ones(count))
        self._point, self._duals = np.clip(0.0, program.lower, program.upper), np.zeros(count)
        self._best: Solution | None = None  # with the highest bound
        self._feasible: Solution | None = None  # with the lowest value among the feasible points
        # After a round that failed, the next one magnifies less, and may replace infinite bounds by `_LARGEST`.
        self._coarser = 1.0
        self._boxed = False
        self.optimal: Solution | None = None

    def run(self) -> "_Refinement":
        program = self._program
        if (program.lower > program.upper).any() or (program.rows.lower > program.rows.upper).any():
            raise EmptySetError(EMPTY)
        for _ in range(_ROUNDS):
            if not self._improve():
                break
        return self

    def best(self) -> Solution:
        if self._best is None or (self._feasible is None and self._best.bound == -math.inf):
            raise SolverError(_FAILED)
        point = self._feasible.point if self._feasible else self._point
        best = self._best
        return Solution(point, float(self._program.costs @ point), best.bound, best.duals, best.reduced_costs)

    def _improve(self) -> bool:
        """One round. False once there is nothing left to correct."""
        below, above, costs = self._shifted()
        violation = max(below.max(initial=0.0), -above.min(initial=0.0))
        distance = np.where(costs > 0, -below, above)  # to the bound in the direction that lowers the cost
        improvable = (costs != 0) & (distance > 0)
        latest = self._record(violation)
        scale = float(np.abs(self._program.costs) @ np.abs(self._point))
        if not violation and (not improvable.any() or latest.value - latest.bound <= _CLOSED * scale):
            self.optimal = latest
            return False
        # The scale of the correction is the first of these that is not 0.
        step_unit = (
            violation or _largest_finite(distance[improvable]) or _largest_finite(np.r_[below, above]) or 1.0
        )
        cost_unit = np.abs(costs[improvable]).max(initial=0.0) or _typical(costs)
        return self._correct(
            below, above, costs, max(step_unit * self._coarser, _TINY), max(cost_unit, _TINY)
        )

    def _shifted(self) -> tuple[Array, Array, Array]:
        """The bounds and costs of a correction to the columns and then the rows, in their scaled units."""
        program, rows, point = self._program, self._program.rows, self._point
        activity, noise = rows.activity(point), ACCURACY * rows.terms(point)
        ends = []
        for of_columns, of_rows in ((program.lower, rows.lower), (program.upper, rows.upper)):
            residual = of_rows - activity
            residual[np.abs(residual) <= noise] = 0.0
            ends.append(np.r_[(of_columns - point) / self._column_units, residual / self._row_units])
        reduced, terms = program.reduced_costs(self._duals)
        reduced[(np.abs(reduced) <= ACCURACY * terms) | (program.lower == program.upper)] = 0.0
        return ends[0], ends[1], np.r_[reduced * self._column_units, self._duals * self._row_units]

    def _record(self, violation: float) -> Solution:
        latest = certified(self._program, self._point, self._duals)
        if self._best is None or latest.bound >= self._best.bound:
            self._best = latest
        if not violation and (self._feasible is None or latest.value <= self._feasible.value):
            self._feasible = latest
        return latest

    def _correct(self, below: Array, above: Array, costs: Array, step_unit: float, cost_unit: float) -> bool:
        """Solve for a correction in which `step_unit` and `cost_unit` count as 1, and apply it."""
        lower, upper = (end / step_unit for end in (below, above))
        low, high = (
            np.where(np.isfinite(end) | self._boxed, end.clip(-_LARGEST, _LARGEST), end)
            for end in (lower, upper)
        )
        columns = np.arange(len(costs), dtype=np.int32)
        self._highs.changeColsBounds(len(columns), columns, low, high)
        self._highs.changeColsCost(len(columns), columns, (costs / cost_unit).clip(-_LARGEST, _LARGEST))
        status = highs.run_simplex(self._highs)[0]
        if status != "kOptimal":
            return self._recover(status)
        found, program, width = self._highs.getSolution(), self._program, len(self._point)
        step = np.array(found.col_value)[:width]
        point = _added(self._point, step * step_unit * self._column_units).clip(program.lower, program.upper)
        point = np.where(step == lower[:width], program.lower, point)
        self._point = np.where(step == upper[:width], program.upper, point)
        self._duals = _added(self._duals, np.array(found.row_dual) * cost_unit / self._row_units)
        self._coarser = 1.0
        return True

    def _recover(self, status: str) -> bool:
        """Raise if HiGHS's `status` is confirmed on the exact data. Otherwise prepare another try, or return False."""
        program, width = self._program, len(self._point)
        if status == "kInfeasible":
            if program.rows.hold_at(self._point):  # the rows contradict each other by rounding alone
                self._feasible = certified(program, self._point, self._duals)
                return False
            ray = highs.dual_ray(self._highs) / self._row_units
            if proves_empty(program, ray):
                raise EmptySetError(EMPTY)
        elif status == "kUnbounded":
            direction = _checked_ray(program, highs.primal_ray(self._highs)[:width] * self._column_units)
            if direction is not None:
                raise UnboundedProgram(direction)
            self._boxed = True
        self._coarser *= 1e3
        self._highs.clearSolver()
        return self._coarser <= 1e15


def _added(old: Array, change: Array) -> Array:
    """`old + change`, with what is left of a cancellation set to exactly 0."""
    total = old + change
    return np.where(np.abs(total) <= 1e-11 * np.abs(old), 0.0, total)


def _largest_finite(values: Array) -> float:
    return float(np.abs(values[np.isfinite(values)]).max(initial=0.0))


def _typical(costs: Array) -> float:
    sizes = np.abs(costs[costs != 0])
    return float(np.median(sizes)) if len(sizes) else 1.0


def _checked_ray(program: LinearProgram, direction: Array) -> Array | None:
    """`direction`, cleaned of rounding errors, if the objective falls without end along it."""
    rows = program.rows
    open_end = np.isinf(np.where(direction > 0, program.upper, program.lower))
    direction = np.where(open_end, direction, 0.0)
    ends = (np.where(np.isfinite(end), 0.0, end) for end in (rows.lower, rows.upper))
    cone = Rows(rows.row, rows.column, rows.value, *ends)
    within = (cone.excess(direction) <= FEASIBILITY * cone.terms(direction)).all()
    return direction if within and program.costs @ direction < 0 else None
