"""Sets whose LMO is a linear or integer program."""

import copy
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyfw_wdro.arrays import Array, Indices, as_numbers
from pyfw_wdro.errors import EmptySetError, InputError, UnboundedError, UnsupportedError
from pyfw_wdro.highs.minimizer import Minimizer, projected
from pyfw_wdro.labels import (
    LabelledShape,
    NoLabelsError,
    entry_labels,
    first_labels,
    in_order,
    is_frame,
    is_series,
)
from pyfw_wdro.linear.certificate import UnboundedProgram
from pyfw_wdro.linear.coefficients import column_labels
from pyfw_wdro.linear.constraints import Constraint, CurvedConstraint, HasRows, Linear
from pyfw_wdro.linear.formulation import Formulation, Rows
from pyfw_wdro.sets.base import FeasibleSet, check_set, labelled_shape
from pyfw_wdro.sets.conflicts import conflict
from pyfw_wdro.sets.protocols import (
    HasFormulation,
    HasNeighbourhood,
    Reorderable,
    Restriction,
    SolverBacked,
    formulation_of,
    has_neighbourhood,
    lmo_uses_cuts,
    may_be_unbounded,
    rounded_without_mip,
)
from pyfw_wdro.sets.unbounded import UnboundedDirection, runaway


class FormulatedSet(FeasibleSet, HasFormulation, SolverBacked):
    """A set whose LMO solves its formulation with HiGHS."""

    lmo_uses_cuts = False

    def _classify(self, formulation: Formulation) -> None:
        """Read off whether the set is convex or 0/1."""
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

    def _checked_relaxation(self, formulation: Formulation) -> Minimizer:
        """The LMO of the LP relaxation. Raises `EmptySetError` if that is empty."""
        relaxation = Minimizer(formulation.relaxed())
        relaxation(np.zeros(self.dimension))
        return relaxation

    def vertex(self, direction: Array) -> Array:
        try:
            return self._minimizer(direction)
        except UnboundedProgram as unbounded:
            raise UnboundedDirection.along(self, direction, unbounded.ray) from None

    def nearest(self, point: Array) -> Array:
        formulation = self.formulation() if self.may_be_unbounded else None
        return super().nearest(point) if formulation is None else projected(formulation, point)

    def suboptimality(self, direction: Array) -> float:
        while (gap := self._minimizer.suboptimality(direction)) is None:
            self._minimizer(direction)
        return gap

    @cached_property
    def _minimizer(self) -> Minimizer:
        formulation = self.formulation()
        assert formulation
        return Minimizer(formulation)


class Polyhedron(FormulatedSet):
    """The points of a formulation that has no auxiliary variables and no lazy rows. It may be empty or unbounded.

    Nothing is solved until the LMO is called, which raises `UnboundedError` for a direction that has no minimum.
    """

    def __init__(self, formulation: Formulation, names: Sequence[Hashable] | None = None) -> None:
        whole, lower, upper = formulation.integer, formulation.lower, formulation.upper
        lower, upper = np.where(whole, np.ceil(lower), lower), np.where(whole, np.floor(upper), upper)
        self.shape, self._names = (len(lower),), names
        self._formulation = replace(formulation, lower=lower, upper=upper)
        self._classify(self._formulation)
        self.may_be_unbounded = not np.isfinite([lower, upper]).all()

    @property
    def labels(self) -> Sequence[Hashable] | None:
        return self._names

    def label(self, index: int) -> str:
        return f"variable {self._names[index]}" if self._names else super().label(index)

    def checked(self, point: Array) -> Array | None:
        return self._formulation.checked(point)

    def rounded(self, point: Array) -> Array | None:
        integer = self._formulation.integer
        rounded = (np.where(integer, rounding(point), point) for rounding in (np.rint, np.floor, np.ceil))
        return next((found for found in map(self.checked, rounded) if found is not None), None)

    def formulation(self) -> Formulation:
        return self._formulation


class Polytope(Polyhedron, Reorderable):
    """The decisions with `A_ub·z ≤ b_ub`, `A_eq·z = b_eq` and `lower ≤ z ≤ upper`, some of them perhaps whole numbers.

    Its LMO is a linear or integer program, which HiGHS solves. The set must be neither empty nor unbounded.

    Any argument may have labels, as for `constraints.Linear`. They are matched to each other, and a `Problem` matches
    those of the variables to its scenario columns.

    Parameters
    ----------
    A_ub, A_eq : array (rows, n), optional
        The coefficients of the inequalities and of the equalities. They may be sparse.
    b_ub, b_eq : array (rows,), optional
        Their right-hand sides.
    lower, upper : float or array (n,)
        The bounds of each variable, which may be infinite.
    integer : bool or array (n,)
        True for the variables that are whole numbers.

    Examples
    --------
    >>> fw.sets.Polytope([[2, 3]], [7], integer=True).minimize([-3, -4])
    array([2., 1.])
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
        rows = []
        if b_ub is not None:
            rows.append(Linear(A_ub, upper=b_ub))
        if b_eq is not None:
            rows.append(Linear(A_eq, b_eq, b_eq))
        given = {"lower": lower, "upper": upper, "integer": integer}
        matrices = [row.coefficients for row in rows]
        # A dict of coefficients may leave variables out, so it names them only if nothing else does.
        labels = first_labels(
            *(column_labels(each) for each in matrices if is_frame(each) or is_series(each)),
            *map(entry_labels, given.values()),
            tuple(dict.fromkeys(label for each in matrices for label in column_labels(each) or ())),
        )
        sizes = {len(labels)} if labels else set()
        unlabelled = [each for each in (*given.values(), *matrices) if column_labels(each) is None]
        sizes.update(np.shape(each)[-1] for each in unlabelled if np.ndim(each))
        shape = LabelledShape((max(sizes, default=0),), labels, "variables")
        columns = [as_numbers(name, in_order(name, each, shape)) for name, each in given.items()]
        if len(sizes) != 1 or any(column.ndim > 1 or np.isnan(column).any() for column in columns):
            raise InputError(
                f"The matrices and bounds must agree on one number of variables; found {sorted(sizes)}."
            )
        low, high, whole = (np.zeros(shape) + column for column in columns)
        super().__init__(Formulation(low, high, whole != 0, [row.rows(shape) for row in rows]), labels)
        try:
            self._check_bounded(self._checked_relaxation(self._formulation))
        except UnboundedProgram as unbounded:
            cause = runaway(self, -unbounded.ray, unbounded.ray)
            raise UnboundedError(
                f"The set is unbounded. Give every variable a finite range: {cause}."
            ) from None
        self.may_be_unbounded = False

    def reordered(self, order: Indices, decision: LabelledShape) -> "Polytope":
        old, other = self._formulation, copy.copy(self)
        rows = [old.matrix.on(np.argsort(order))]
        other._formulation = Formulation(old.lower[order], old.upper[order], old.integer[order], rows)
        other.shape, other._names = tuple(decision), decision.labels
        return other

    def _check_bounded(self, relaxation: Minimizer) -> None:
        """Each of these programs raises an error if it is unbounded.

        The first pushes every variable that has one bound away from it. A variable without bounds takes two programs.
        """
        low, high = self._formulation.lower, self._formulation.upper
        relaxation(np.isfinite(high).astype(float) - np.isfinite(low).astype(float))
        for free in np.flatnonzero(np.isinf(low) & np.isinf(high)):
            for sign in (1.0, -1.0):
                relaxation(sign * np.eye(1, self.dimension, int(free))[0])


class Knapsack(Polytope):
    """The 0/1 choices of items whose `weights` sum to at most `capacity`.

    Parameters
    ----------
    weights : array (n,) or (limits, n)
        The weight of each item. Several rows give several limits. A Series, a dict or the columns of a frame label
        the items.
    capacity : float or array (limits,)
        In the unit of the weights. A Series or a dict is matched to the index of a frame of weights.

    Examples
    --------
    >>> fw.sets.Knapsack([3, 2, 2], 4).minimize([-5, -3, -3])
    array([0., 1., 1.])
    """

    def __init__(self, weights: ArrayLike, capacity: ArrayLike) -> None:
        super().__init__(weights, capacity, upper=1, integer=True)


class Constrained(FormulatedSet, Restriction, HasNeighbourhood):
    """The feasible solutions of `base` that meet `constraints`. `Problem(constraints=…)` builds one.

    Its LMO is a linear or integer program, which HiGHS solves.

    Parameters
    ----------
    base : FeasibleSet
        A set that has a linear description, which one that is known only by its LMO has not.
    constraints : sequence of constraints
        From `pyfw_wdro.constraints`. Labelled ones are matched to the labels of `base`, or else to those of the
        `Problem` that takes this set.

    Examples
    --------
    >>> capped = fw.sets.Constrained(fw.sets.Simplex(2), [fw.constraints.Linear([1, 0], upper=0.25)])
    >>> capped.minimize([1, 2])
    array([0.25, 0.75])
    """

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
        self.shape, self.may_be_unbounded = labelled_shape(base), may_be_unbounded(base)
        self.lmo_uses_cuts = lmo_uses_cuts(base) or any(
            isinstance(each, CurvedConstraint) for each in constraints
        )
        unconstrained, self._unmatched = formulation_of(base), None
        assert unconstrained
        formulation = unconstrained
        for constraint in constraints:
            try:
                formulation = constraint.impose(formulation, self.shape)
            except NoLabelsError as error:  # a problem may yet bring the labels
                self._unmatched = str(error)
        if self._unmatched is None:
            self._first_formulation = formulation
        self._classify(formulation)
        try:
            self._checked_relaxation(formulation)
        except EmptySetError as error:
            if reason := conflict(unconstrained, constraints, self.shape):
                raise EmptySetError(f"{error} {reason}") from None
            raise

    def check_matched(self) -> None:
        """Raise an error if a constraint has labels, and the set has none to match them to."""
        if self._unmatched:
            raise NoLabelsError(self._unmatched)

    def formulation(self) -> Formulation:
        known = self._first_formulation
        if known.separators:  # they may remember what they were asked
            return self._imposed()
        return replace(
            known, lower=known.lower.copy(), upper=known.upper.copy(), integer=known.integer.copy()
        )

    @cached_property
    def _first_formulation(self) -> Formulation:
        return self._imposed()

    def _imposed(self) -> Formulation:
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
        return decision if decision is not None and self._admits(decision) else None

    def rounded(self, point: Array) -> Array | None:
        solution = rounded_without_mip(self.base, point) if self.base.binary else None
        return solution if solution is not None and self._admits(solution) else None

    def _admits(self, solution: Array) -> bool:
        """Whether a feasible solution of `base` meets the constraints."""
        return all(check(solution) for check in self._checks)

    @cached_property
    def _checks(self) -> list[Callable[[Array], bool]]:
        return [constraint.check_for(self.shape) for constraint in self.constraints]

    @cached_property
    def _linear_rows(self) -> list[Rows]:
        return [each.rows(self.shape) for each in self.constraints if isinstance(each, HasRows)]

    def can_exchange(self) -> bool:
        return has_neighbourhood(self.base) and all(isinstance(each, HasRows) for each in self.constraints)

    def exchanges(self, solution: Array) -> Indices:
        from pyfw_wdro.sets.row_kernels import allowed_moves

        assert isinstance(self.base, HasNeighbourhood)
        moves = self.base.exchanges(solution)
        for rows in self._linear_rows:
            order = np.argsort(rows.column, kind="stable")
            starts = np.searchsorted(rows.column[order], np.arange(self.dimension + 1))
            tolerance = rows.allowance(solution)
            limits = np.array([rows.lower - tolerance, rows.upper + tolerance]) - rows.activity(solution)
            moves = allowed_moves(moves, starts, rows.row[order], rows.value[order], limits)
        return moves
