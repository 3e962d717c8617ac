"""Sets whose LMO is a linear or integer program."""

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyfw_wdro.arrays import Array, Indices, as_numbers
from pyfw_wdro.errors import EmptySetError, InputError, UnsupportedError
from pyfw_wdro.highs.minimizer import Minimizer
from pyfw_wdro.linear.constraints import Constraint, Linear
from pyfw_wdro.linear.formulation import Formulation, Rows
from pyfw_wdro.sets.base import FeasibleSet, check_set
from pyfw_wdro.sets.protocols import (
    HasFormulation,
    HasNeighbourhood,
    Restriction,
    SolverBacked,
    formulation_of,
    has_neighbourhood,
    lmo_uses_cuts,
    rounded_without_mip,
)


class FormulatedSet(FeasibleSet, HasFormulation, SolverBacked):
    """A set whose LMO solves its formulation with HiGHS."""

    lmo_uses_cuts = False

    def _adopt(self, formulation: Formulation) -> Minimizer:
        """Declare what `formulation` shows, refuse a plainly empty one, and return the relaxation of its rows."""
        own = slice(self.dimension)
        self.lmo_is_mip = bool(formulation.integer.any())
        self.convex = not self.lmo_is_mip
        self.binary = bool(
            formulation.integer[own].all()
            and formulation.lower[own].min() >= 0
            and formulation.upper[own].max() <= 1
        )
        if (formulation.lower > formulation.upper).any():
            raise EmptySetError("The set is empty: a lower bound is above its upper bound.")
        relaxation = Minimizer(formulation.relaxed())
        relaxation(np.zeros(self.dimension))
        return relaxation

    def vertex(self, direction: Array) -> Array:
        return self._minimizer(direction)

    def suboptimality(self, direction: Array) -> float:
        while (gap := self._minimizer.suboptimality(direction)) is None:
            self._minimizer(direction)
        return gap

    @cached_property
    def _minimizer(self) -> Minimizer:
        formulation = self.formulation()
        assert formulation
        return Minimizer(formulation)


class Polytope(FormulatedSet):
    """`A_ub·z ≤ b_ub`, `A_eq·z = b_eq` and `lower ≤ z ≤ upper`, with `z` whole where `integer` is true.

    Matrices may be sparse. The set must be neither empty nor unbounded.
    """

    def __init__(
        self,
        A_ub: Any = None,
        b_ub: ArrayLike | None = None,
        A_eq: Any = None,
        b_eq: ArrayLike | None = None,
        *,
        lower: ArrayLike = 0.0,
        upper: ArrayLike = np.inf,
        integer: ArrayLike = False,
    ) -> None:
        if (A_ub is None) != (b_ub is None) or (A_eq is None) != (b_eq is None):
            raise InputError("Give A_ub with b_ub, and A_eq with b_eq.")
        rows = [] if b_ub is None else [Linear(A_ub, upper=b_ub)]
        rows += [] if b_eq is None else [Linear(A_eq, b_eq, b_eq)]
        columns = [as_numbers(*named) for named in (("lower", lower), ("upper", upper), ("integer", integer))]
        sizes = {
            np.shape(given)[-1] for given in (*columns, *(row.coefficients for row in rows)) if np.ndim(given)
        }
        if len(sizes) != 1 or any(column.ndim > 1 or np.isnan(column).any() for column in columns):
            raise InputError(
                f"The matrices and bounds must agree on one number of variables; found {sorted(sizes)}."
            )
        self.shape = (sizes.pop(),)
        low, high, whole = (np.zeros(self.shape) + column for column in columns)
        low, high = np.where(whole, np.ceil(low), low), np.where(whole, np.floor(high), high)
        self._formulation = Formulation(low, high, whole != 0, [row.rows(self.shape) for row in rows])
        relaxation = self._adopt(self._formulation)
        # Bounded once no variable can run away: one program for all with a bound, two for each without.
        relaxation(np.isfinite(high) - 1.0 * np.isfinite(low))
        for free in np.flatnonzero(np.isinf(low) & np.isinf(high)):
            for sign in (1.0, -1.0):
                relaxation(sign * (np.arange(self.dimension) == free))

    def checked(self, point: Array) -> Array | None:
        return self._formulation.checked(point)

    def rounded(self, point: Array) -> Array | None:
        integer = self._formulation.integer
        rounded = (np.where(integer, rounding(point), point) for rounding in (np.rint, np.floor, np.ceil))
        return next((found for found in map(self.checked, rounded) if found is not None), None)

    def formulation(self) -> Formulation:
        return self._formulation


class Knapsack(Polytope):
    """The 0/1 choices whose `weights` sum to at most `capacity`. Several rows give several limits."""

    def __init__(self, weights: ArrayLike, capacity: ArrayLike) -> None:
        super().__init__(weights, capacity, upper=1, integer=True)


class Constrained(FormulatedSet, Restriction, HasNeighbourhood):
    """The members of `base` that meet `constraints`. `Problem(constraints=…)` builds one."""

    def __init__(self, base: FeasibleSet, constraints: Sequence[Constraint]) -> None:
        check_set(base)
        constraints = [constraints] if isinstance(constraints, Constraint) else list(constraints)
        if stray := [each for each in constraints if not isinstance(each, Constraint)]:
            raise InputError(
                f"constraints must come from pyfw_wdro.constraints, not {type(stray[0]).__name__}."
            )
        if formulation_of(base) is None:
            raise UnsupportedError(
                "Constraints need a set with a linear description, and this one has only an LMO. "
                "Build them into the LMO, or use sets.Polytope."
            )
        self.base, self.constraints = base, constraints
        self.shape = base.shape
        self.lmo_uses_cuts = lmo_uses_cuts(base) or any(each.curved for each in constraints)
        self._adopt(self.formulation())

    def formulation(self) -> Formulation:
        formulation = formulation_of(self.base)
        assert formulation
        for constraint in self.constraints:
            formulation = constraint.impose(formulation, self.shape)
        return formulation

    @property
    def labels(self) -> Sequence[Hashable] | None:
        return self.base.labels

    def label(self, index: int) -> str:
        return self.base.label(index)

    def checked(self, point: Array) -> Array | None:
        decision = self.base.checked(point)
        return decision if decision is not None and self.admits(decision) else None

    def rounded(self, point: Array) -> Array | None:
        solution = rounded_without_mip(self.base, point) if self.base.binary else None
        return solution if solution is not None and self.admits(solution) else None

    def admits(self, solution: Array) -> bool:
        """Whether a feasible solution of `base` meets the constraints."""
        return all(check(solution) for check in self._checks)

    @cached_property
    def _checks(self) -> list[Callable[[Array], bool]]:
        return [constraint.check_for(self.shape) for constraint in self.constraints]

    @cached_property
    def _linear_rows(self) -> list[Rows]:
        return [each.rows(self.shape) for each in self.constraints if isinstance(each, Linear)]

    def can_exchange(self) -> bool:
        return has_neighbourhood(self.base) and all(isinstance(each, Linear) for each in self.constraints)

    def exchanges(self, solution: Array) -> Indices:
        from pyfw_wdro.sets.row_kernels import allowed_moves

        assert isinstance(self.base, HasNeighbourhood)
        moves = self.base.exchanges(solution)
        for rows in self._linear_rows:
            order, slack = np.argsort(rows.column, kind="stable"), rows.allowance(solution)
            starts = np.searchsorted(rows.column[order], np.arange(self.dimension + 1))
            rooms = np.array([rows.lower - slack, rows.upper + slack]) - rows.activity(solution)
            moves = allowed_moves(moves, starts, rows.row[order], rows.value[order], rooms)
        return moves
