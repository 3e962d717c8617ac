"""Two-stage problems: the cost of a decision includes that of the best reaction to the scenario."""

import math
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from pyfw_wdro.arrays import EPSILON, ROUNDING, Array, Shape, as_numbers, as_vector, filled
from pyfw_wdro.errors import EmptySetError, InputError, UnboundedError
from pyfw_wdro.highs.model import HighsModel
from pyfw_wdro.highs.refinement import refined_pair
from pyfw_wdro.highs.run import ROW_SPAN
from pyfw_wdro.linear.certificate import Solution
from pyfw_wdro.linear.constraints import Linear
from pyfw_wdro.linear.formulation import FEASIBILITY, Formulation, Rows
from pyfw_wdro.losses.base import FlatLoss, Loss
from pyfw_wdro.losses.protocols import HasGradXi, SolvesPrograms

T = TypeVar("T")
_ACCURATE = 1e-8  # the relative error that an objective may have
_NEGLIGIBLE = 1e-10  # the relative error that a bound may have


@dataclass(frozen=True, eq=False, kw_only=True)
class Recourse(Loss):
    """The cost of a two-stage linear program: that of the decision, plus that of the best reaction `w` to the scenario.

    The loss is `first_stage·z + min cost·w`, over `w ≥ 0` with `matrix·w + decision·z ≥ scenario·ξ + constant`. Some
    `w` must exist for every decision and every scenario that the ambiguity set reaches, so give each shortfall a
    column with a price. There are m rows, `w` has k numbers, `z` has n and `ξ` has D. Matrices may be sparse.

    Parameters
    ----------
    cost : array (k,)
        The cost of one unit of each second-stage variable.
    matrix : array (m, k)
        The coefficients of those variables: the recourse matrix.
    decision : array (m, n)
        The coefficients of the decision: the technology matrix.
    scenario : array (m, D)
        How the scenario enters the right-hand side.
    constant : float or array (m,)
        The rest of the right-hand side.
    equal : bool or array (m,)
        True for the rows that hold with equality.
    first_stage : float or array (n,)
        The cost of one unit of each coordinate of the decision.

    Examples
    --------
    A machine costs 30 and makes 10 units. Any further demand is bought in at 5 a unit:

    >>> loss = fw.losses.Recourse(first_stage=[30], cost=[5], matrix=[[1]], decision=[[10]], scenario=[[1]])
    >>> fw.Problem(loss, fw.sets.Box([0], [5]), [[15], [24]]).losses([2])
    array([60., 80.])
    """

    cost: ArrayLike
    matrix: Any
    decision: Any
    scenario: Any
    constant: ArrayLike = 0.0
    equal: ArrayLike = False
    first_stage: ArrayLike = 0.0

    def flatten(self, decision: Shape, scenario: Shape) -> FlatLoss:
        return FlatRecourse(self, math.prod(decision), math.prod(scenario))


class FlatRecourse(HasGradXi, SolvesPrograms):
    """One HiGHS model is solved again for each scenario, from its last basis. The gradients come from its duals.

    A solve gives the value and both gradients together, so the results for the latest batch are remembered.
    """

    name = "The Recourse loss"
    convex = True

    def __init__(self, loss: Recourse, size: int, width: int) -> None:
        cost = as_vector("cost", loss.cost, (as_numbers("cost", loss.cost).size,))
        given = {"matrix": len(cost), "decision": size, "scenario": width}
        matrices = [_matrix(name, getattr(loss, name), columns) for name, columns in given.items()]
        count, sizes = len(matrices[0].lower), matrices[0].sizes()
        if any(len(each.lower) != count for each in matrices):
            raise InputError("matrix, decision and scenario must have the same number of rows.")
        self._matrix, self._decision, self._scenario = (
            replace(each, value=each.value / sizes[each.row]) for each in matrices
        )
        self._constant = filled("constant", loss.constant, count) / sizes
        self._row_ranges = np.where(filled("equal", loss.equal, count), 0, np.inf)
        self._first_stage = filled("first_stage", loss.first_stage, size)
        self.width = width
        self.program_cost = 150 + len(self._matrix.value) / 10
        # The price of a shortfall may be huge. HiGHS copes with large costs but treats small ones as 0, so the costs
        # are scaled by one of the smaller ones.
        magnitudes = np.abs(cost[cost != 0]) if cost.any() else np.ones(1)
        self._unit = float(max(np.quantile(magnitudes, 0.25, method="lower"), 1e-9 * magnitudes.max()))
        self._cost, self._largest_cost = cost / self._unit, float(magnitudes.max()) / self._unit
        self._well_scaled = bool((ROW_SPAN * np.abs(self._matrix.value) >= 1).all())
        self._latest: tuple[bytes, Array] = b"", np.zeros(0)

    def values(self, z: Array, points: Array) -> Array:
        return self._solved(z, points)[:, 0].copy()

    def grad_z(self, z: Array, points: Array) -> Array:
        return self._solved(z, points)[:, 1 : 1 + len(z)].copy()

    def grad_xi(self, z: Array, points: Array) -> Array:
        return self._solved(z, points)[:, 1 + len(z) :].copy()

    def _solved(self, z: Array, points: Array) -> Array:
        """One row for each point: the value, the gradient in `z`, and the gradient in the point."""
        key, latest = z.tobytes() + points.tobytes(), self._latest
        if key != latest[0]:
            rows = np.empty((len(points), 1 + len(z) + self.width))
            with self._warm[1]:
                # Similar scenarios follow each other, so that each basis is a good start for the next.
                for index in np.argsort(points.sum(axis=1)):
                    rows[index] = self._unit * self._react(z, points[index])
            rows[:, 0] += self._first_stage @ z
            rows[:, 1 : 1 + len(z)] += self._first_stage
            latest = self._latest = key, rows
        return latest[1]

    def reaction(self, z: Array, point: Array) -> Array:
        """The best `w` itself."""
        with self._warm[1]:
            solution, _, size = self._solve(self._certified, z, point)
            return solution.point * size

    def _posed(self, z: Array, point: Array, tolerant: bool = False) -> tuple[HighsModel, float]:
        """The scenario's program, and the unit in which its variables count.

        If `tolerant`, each row is relaxed by as much as the rounding errors in a feasible `z` can move it.
        """
        program = self._warm[0]
        right = self._constant + self._scenario.activity(point) - self._decision.activity(z)
        # The program is homogeneous, so scaling its right-hand side to 1 makes HiGHS's tolerances relative.
        size = float(np.abs(right).max()) or 1.0
        margin = FEASIBILITY * self._decision.terms(z) + ROUNDING * size if tolerant else 0.0
        program.set_row_bounds((right - margin) / size, (right + margin) / size + self._row_ranges)
        self._set_upper_bounds(program, z, point, size)
        return program, size

    def _solve(
        self, method: Callable[[HighsModel], T], z: Array, point: Array
    ) -> tuple[T, HighsModel, float]:
        """Apply `method` to the scenario's program. Returns its result, the program, and the unit of its variables."""
        for tolerant in (False, True):
            program, size = self._posed(z, point, tolerant)
            try:
                return method(program), program, size
            except EmptySetError:
                continue
            except UnboundedError:
                raise UnboundedError("The recourse program is unbounded below.") from None
        raise InputError(
            "The recourse program has no solution for some decision and scenario. Give each shortfall a "
            "column with a price, or keep the scenarios within a support."
        )

    def _react(self, z: Array, point: Array) -> Array:
        """One row of `_solved`, without the first stage and with the costs in their scaled unit."""
        (value, duals), program, size = self._solve(self._value_and_duals, z, point)
        self._inspect(program, z, point, size, duals)
        gradient, in_point = (
            -self._decision.transposed_times(duals, len(z)),
            self._scenario.transposed_times(duals, len(point)),
        )
        self._add_bound_gradients(duals, z, point, gradient, in_point)
        return np.concatenate([[value * size], gradient, in_point])

    def _value_and_duals(self, program: HighsModel) -> tuple[float, Array]:
        """HiGHS's own answer stands if its primal and dual residuals are negligible."""
        if self._well_scaled and (answer := program.solve_for_duals()):
            value, duals, primal_residual, dual_residual = answer
            # A primal residual only understates the value. A dual one could also make its cut false.
            accurate = (primal_residual + EPSILON) * self._largest_cost <= _ACCURATE * abs(value)
            if accurate and dual_residual <= _NEGLIGIBLE * abs(value):
                return value, duals
        solution = self._certified(program)
        return solution.value, solution.duals

    def _certified(self, program: HighsModel) -> Solution:
        """A solution that meets every row up to rounding, and whose value its multipliers prove to be optimal."""
        solution, exact = program.solve(), program.exact
        point = solution.point.clip(exact.lower, exact.upper)
        proved = solution.value - solution.bound <= _NEGLIGIBLE * abs(solution.value)
        if proved and (exact.rows.excess(point) <= exact.rows.rounding(point)).all():
            return replace(solution, point=point, value=float(exact.costs @ point))
        return refined_pair(exact)

    def _inspect(self, program: HighsModel, z: Array, point: Array, size: float, duals: Array) -> None:
        """A hook for subclasses, called while `program` holds the solution for `point` in units of `size`."""

    def _set_upper_bounds(self, program: HighsModel, z: Array, point: Array, size: float) -> None:
        """A hook for subclasses, to set upper bounds on `w` in units of `size`."""

    def _add_bound_gradients(
        self, duals: Array, z: Array, point: Array, gradient: Array, in_point: Array
    ) -> None:
        """A hook for subclasses, to add what those bounds contribute to the gradients in `z` and in the point."""

    @cached_property
    def _warm(self) -> tuple[HighsModel, threading.Lock]:
        """The HiGHS model that keeps its basis between solves, and the lock that guards it."""
        count = len(self._cost)
        program = HighsModel(
            Formulation(np.zeros(count), np.full(count, np.inf), np.zeros(count, bool), [self._matrix])
        )
        program.set_costs(np.arange(count), self._cost)
        return program, threading.Lock()

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_warm"}


def _matrix(name: str, given: Any, columns: int) -> Rows:
    try:
        return Linear(given).rows((columns,))
    except InputError as error:
        raise InputError(str(error).replace("coefficients", f"Recourse's {name}")) from None
