"""What a set may offer beyond its LMO. A set declares each ability by inheriting from its class.

The functions at the end answer for a whole set, so they look through products and constraints.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TypeGuard

import numpy as np

from pyfw_wdro.arrays import Array, Indices, Sparse
from pyfw_wdro.labels import LabelledShape
from pyfw_wdro.linear.constraints import Constraint
from pyfw_wdro.linear.formulation import Formulation
from pyfw_wdro.sets.base import FeasibleSet
from pyfw_wdro.sets.unbounded import UnboundedDirection


class HasFormulation(ABC):
    """A set that can be written as linear rows, bounds and integer variables.

    Points then come from linear programs too, so its `checked` must test them.
    """

    @abstractmethod
    def formulation(self) -> Formulation | None:
        """A fresh formulation whose first columns are the decision. A product has one only if each part does."""


class HasFaces(HasFormulation):
    """A polytope whose faces can be read off its formulation, as the decomposition-invariant method needs.

    The bounds and rows must describe the convex hull itself, without auxiliary variables or lazy rows. At each vertex,
    every coordinate is at one of its bounds, and every row's slack is a whole number.
    """

    @abstractmethod
    def formulation(self) -> Formulation:
        """A fresh formulation of the convex hull."""


class SolverBacked(ABC):
    """A set whose LMO is a call of HiGHS."""

    lmo_is_mip: bool
    lmo_uses_cuts: bool  # no finite number of rows describes the set, so each call separates cuts
    may_be_unbounded = False  # if so, the LMO raises `UnboundedDirection` for a direction that has no minimum

    @abstractmethod
    def rounded(self, point: Array) -> Array | None:
        """A feasible solution near `point`, found without solving a MIP; None if rounding finds none."""


class RelaxedLMO:
    """A set whose `vertex` may answer from a relaxation. `nearest` then turns that answer into a feasible solution."""


class NonnegativeCosts:
    """A set whose LMO takes no negative cost. An objective on it must increase from 0 in every coordinate."""


class MayBeHeuristic(FeasibleSet):
    """A `FeasibleSet` whose LMO may miss the minimum. Its decisions are good, but come without a bound.

    Parameters
    ----------
    dimension, convex, binary
        As for `FeasibleSet`.

    Attributes
    ----------
    exact : bool
        False by default. Set it to True on an instance whose LMO is exact after all.

    Examples
    --------
    >>> class FirstNegative(fw.sets.MayBeHeuristic):
    ...     def vertex(self, direction):
    ...         return np.eye(self.dimension)[np.argmax(direction < 0)]
    >>> problem = fw.Problem(fw.losses.Linear(), FirstNegative(3, binary=True), [[1, -2, -3]])
    >>> fw.solve(problem).lower_bound is None
    True
    """

    exact = False

    def suboptimality(self, direction: Array) -> float:
        return 0.0 if self.exact else math.inf


class Unbounded:
    """A set that has only the bounds `lower` (n,), and therefore no LMO."""

    lower: Array


class FixedCardinality:
    """A set of 0/1 vectors that all have `cardinality` ones."""

    cardinality: int


class HasBlocks:
    """A set whose coordinates fall into independent blocks. `firsts` has the first coordinate of each."""

    firsts: Indices


class CartesianProduct(HasBlocks):
    """A product of sets: `parts[i]` owns the coordinates `spans[i]`."""

    parts: Sequence[FeasibleSet]
    spans: Sequence[slice]


class Reorderable(ABC):
    """A set that is built from the user's labelled data, and can take its coordinates in another order."""

    @abstractmethod
    def reordered(self, order: Indices, decision: LabelledShape) -> FeasibleSet:
        """The same set with the coordinates at `order` (n,), under the labels of `decision`."""


class Restriction:
    """The feasible solutions of the set `base` that meet `constraints`."""

    base: FeasibleSet
    constraints: Sequence[Constraint]


class MinkowskiSum(ABC):
    """A sum of many small sets on the same coordinates, such as one path for each pair of zones."""

    @abstractmethod
    def summands(self, direction: Array, thresholds: Array | None) -> tuple[Array, Sparse]:
        """The LMO of each summand: its least cost, and the vertex that attains it.

        A vertex may be left empty unless its cost is below that summand's entry of `thresholds`.
        """


class HasNeighbourhood(ABC):
    """A 0/1 `FeasibleSet` in which exchanging one element for another leads from one feasible solution to the next.

    It gets a local search, which finds good decisions where branch and bound cannot finish. The exchanges are trusted
    to be feasible.

    Examples
    --------
    >>> class OneOf(fw.sets.FeasibleSet, fw.sets.HasNeighbourhood):
    ...     def vertex(self, direction):
    ...         return np.eye(self.dimension)[direction.argmin()]
    ...     def exchanges(self, solution):
    ...         return np.array([(solution.argmax(), other) for other in np.flatnonzero(solution == 0)])
    >>> OneOf(3, binary=True).exchanges(np.array([0, 1, 0])).tolist()
    [[1, 0], [1, 2]]
    """

    @abstractmethod
    def exchanges(self, solution: Array) -> Indices:
        """Every pair of coordinates (leaving, entering) that gives a feasible solution; integers (moves, 2)."""

    def can_exchange(self) -> bool:
        """False for a set that wraps another one, if that one has no exchanges."""
        return True


class HasConditionalMinima(ABC):
    """A 0/1 set that can solve many LMOs in one call, each with one element forced to 1."""

    @abstractmethod
    def minima_with_each(
        self, costs: Array, forced: Indices, free: Indices, order: Indices
    ) -> tuple[Array, Array]:
        """For each free element e, the least `costs[e]·z` among the solutions that hold e and `forced`; and that `z`.

        The rows and columns of `costs` and of the solutions follow `free`. Each row of `order` is a permutation, which
        the set may use and update as a hint for sorting.
        """


class HasProbes(ABC):
    """A 0/1 set that can bound cheaply what a solution costs once it holds a given element."""

    @abstractmethod
    def least_with_each(self, direction: Array) -> Array:
        """For each element, a lower bound on `direction·z` over the solutions that hold it; shape (n,)."""


class HasRuns(ABC):
    """A 0/1 set over T periods, whose LMO takes a cost for each whole run of ones."""

    @abstractmethod
    def cheapest(self, runs: Array, starts: Array, forced: Array) -> tuple[float, Array]:
        """The least cost and its solution, among those that are 1 where `forced` (T,) is 1, and 0 where it is −1.

        `runs[a, b]` is the cost of a run from period a to period b, and row T has the runs that began before the first
        period. `starts[0, d]` is the cost of a start after d periods off, and `starts[1, a]` that of the very first
        start, in period a.
        """


def factors_of(feasible: FeasibleSet) -> Sequence[FeasibleSet]:
    """The parts of a product, or else the set itself."""
    return feasible.parts if isinstance(feasible, CartesianProduct) else (feasible,)


def without_constraints(feasible: FeasibleSet) -> FeasibleSet:
    return feasible.base if isinstance(feasible, Restriction) else feasible


def constraints_of(feasible: FeasibleSet) -> Sequence[Constraint]:
    return feasible.constraints if isinstance(feasible, Restriction) else ()


def has_formulation(feasible: FeasibleSet) -> bool:
    return all(isinstance(part, HasFormulation) for part in factors_of(feasible))


def formulation_of(feasible: FeasibleSet) -> Formulation | None:
    return feasible.formulation() if isinstance(feasible, HasFormulation) else None


def cardinality_of(feasible: FeasibleSet) -> int | None:
    """How many ones every feasible solution has, if that is one number."""
    if isinstance(feasible, Restriction):
        return cardinality_of(feasible.base)
    return feasible.cardinality if isinstance(feasible, FixedCardinality) else None


def lmo_calls_solver(feasible: FeasibleSet) -> bool:
    return any(isinstance(part, SolverBacked) for part in factors_of(feasible))


def lmo_is_mip(feasible: FeasibleSet) -> bool:
    return any(isinstance(part, SolverBacked) and part.lmo_is_mip for part in factors_of(feasible))


def lmo_uses_cuts(feasible: FeasibleSet) -> bool:
    return any(isinstance(part, SolverBacked) and part.lmo_uses_cuts for part in factors_of(feasible))


def may_be_unbounded(feasible: FeasibleSet) -> bool:
    return any(isinstance(part, SolverBacked) and part.may_be_unbounded for part in factors_of(feasible))


def lmo_is_relaxed(feasible: FeasibleSet) -> bool:
    return any(isinstance(part, RelaxedLMO) for part in factors_of(feasible))


def needs_nonnegative_costs(feasible: FeasibleSet) -> bool:
    return any(isinstance(part, NonnegativeCosts) for part in factors_of(feasible))


def has_neighbourhood(feasible: FeasibleSet) -> TypeGuard[HasNeighbourhood]:
    return isinstance(feasible, HasNeighbourhood) and feasible.can_exchange()


def is_fixable(feasible: FeasibleSet) -> bool:
    """Whether variables can be fixed through the LMO, cheaply and exactly, by giving them very large costs."""
    heuristic = any(isinstance(part, MayBeHeuristic) and not part.exact for part in factors_of(feasible))
    return feasible.binary and not (heuristic or lmo_is_mip(feasible) or lmo_is_relaxed(feasible))


def is_nonnegative(feasible: FeasibleSet) -> bool:
    """Whether it is known that no feasible solution has a negative coordinate."""
    if feasible.binary:
        return True
    formulation = formulation_of(feasible)
    return formulation is not None and bool(formulation.lower[: feasible.dimension].min() >= 0)


def solution_towards(feasible: FeasibleSet, direction: Array) -> Array:
    """A feasible solution that depends on `direction`, on any set, even one whose LMO would refuse it."""
    if isinstance(feasible, Unbounded):
        return feasible.nearest(direction)
    return vertex_or_any(feasible, np.abs(direction) if needs_nonnegative_costs(feasible) else direction)


def vertex_or_any(feasible: FeasibleSet, direction: Array) -> Array:
    """The LMO's answer, or any feasible solution if the set is unbounded in that direction."""
    try:
        return feasible.vertex(direction)
    except UnboundedDirection:
        return feasible.vertex(np.zeros(len(direction)))


def rounded_without_mip(feasible: FeasibleSet, point: Array) -> Array | None:
    """A feasible solution near `point`, or None where finding one would take a MIP."""
    if isinstance(feasible, SolverBacked):
        return feasible.rounded(point)
    return None if lmo_is_mip(feasible) else feasible.nearest(point)
