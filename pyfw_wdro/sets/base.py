"""What every set offers, and the further abilities that one may declare."""

import math
from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from pyfw_wdro.arrays import Array, Indices, Shape, Sparse, as_vector, check_count
from pyfw_wdro.errors import InputError
from pyfw_wdro.linear.formulation import Formulation


class FeasibleSet(ABC):
    """A compact set, known through its linear minimisation oracle (LMO).

    `convex` says whether every mixture of members is a member. None means that nobody has said.
    """

    shape: Shape
    convex: bool | None
    binary = False  # every member is a 0/1 vector
    costly = False  # the LMO is an integer program
    curved = False  # the LMO is a long run of cuts
    overshoots = False  # `vertex` may answer from a larger set; `nearest` then finds a member
    rising = False  # the LMO takes no negative cost, so the function must rise from 0 in every coordinate
    spread_out = False  # a sum of so many small sets that each needs steps of its own; see `summands`
    firsts: Indices = np.zeros(1, np.int64)  # where each block of coordinates begins, if the set is a product
    open_from: Array | None = None  # for a set that is unbounded above and has no LMO: its lower bounds
    cardinality: int | None = None  # where every member is a 0/1 vector with this many ones

    @property
    def dimension(self) -> int:
        return math.prod(self.shape)

    def minimize(self, direction: ArrayLike) -> Array:
        """A member with the least inner product with `direction`, in the shape of `direction`."""
        return self.vertex(as_vector("The direction", direction, self.shape)).reshape(np.shape(direction))

    @abstractmethod
    def vertex(self, direction: Array) -> Array:
        """`minimize` for a flat, finite direction, which it must neither change nor keep."""

    def suboptimality(self, direction: Array) -> float:
        """By how much `vertex(direction)` may miss the minimum. Every bound from the LMO gives up this much."""
        return 0.0

    def checked(self, point: Array) -> Array | None:
        """`point` as a feasible solution, cleaned of rounding errors; or None if it is not one.

        A set that is known by its LMO alone cannot tell, and trusts what was built from the LMO's answers.
        """
        if self.binary:
            return point if np.array_equal(self.nearest(point), point) else None
        formulation = self.formulation()
        return point if formulation is None else formulation.checked(point)

    def nearest(self, point: Array) -> Array:
        """A member that resembles `point`."""
        return self.vertex(1 - 2 * point if self.binary else -point)

    def somewhere(self, direction: Array) -> Array:
        """A member for a random direction, on any set."""
        if self.open_from is not None:
            return self.nearest(direction)
        return self.vertex(np.abs(direction) if self.rising else direction)

    def summands(self, direction: Array, bars: Array | None) -> tuple[Array, Sparse]:
        """The least score in each block, and its vertex. That may be left empty unless the score is below its bar."""
        vertex = self.vertex(direction)
        pieces = self.pieces(vertex)
        assert pieces
        return np.add.reduceat(direction * vertex, self.firsts), pieces

    def pieces(self, point: Array) -> Sparse | None:
        """Each block's share of `point`; None where blocks overlap, so that their sum does not tell."""
        used = np.flatnonzero(point)
        return np.searchsorted(used, np.append(self.firsts, len(point))), used.astype(np.uint32), point[used]

    def guess(self, point: Array) -> Array | None:
        """Like `nearest`, but None where that would take an integer program."""
        return None if self.costly else self.nearest(point)

    def formulation(self) -> Formulation | None:
        """The linear description, if there is one."""
        return None

    @property
    def fixable(self) -> bool:
        """Whether variables can be fixed through the LMO, cheaply and exactly."""
        return self.binary and not self.costly and not self.overshoots

    def __getstate__(self) -> dict[str, object]:
        """Solver models and Julia handles are cached properties, rebuilt after unpickling."""
        cached = {name for name in vars(self) if isinstance(getattr(type(self), name, None), cached_property)}
        return {name: value for name, value in vars(self).items() if name not in cached}

    @property
    def labels(self) -> Sequence[Hashable] | None:
        """The user's own name for each coordinate, if the set has them."""
        return None

    def label(self, index: int) -> str:
        """What to call one coordinate in a message."""
        return f"coordinate {index}"


@runtime_checkable
class HasNeighbourhood(Protocol):
    """A 0/1 set whose members are joined by swapping one element for another."""

    def exchanges(self, solution: Array) -> Indices:
        """Shape (moves, 2): every (leaving, entering) pair that gives another member."""


@runtime_checkable
class HasConditionalMinima(Protocol):
    """A 0/1 set that can solve many LMOs, each with one element forced in, in one call."""

    def minima_with_each(
        self, costs: Array, forced: Indices, free: Indices, order: Indices
    ) -> tuple[Array, Array]:
        """For each free e, the least `costs[e]·z` and its `z`, both over `free`, among members with e and `forced`.

        `order` holds a permutation a row, which the set may use and update as a hint for sorting.
        """


@runtime_checkable
class HasProbes(Protocol):
    """A 0/1 set that can tell cheaply what each element commits a member to."""

    def least_with_each(self, direction: Array) -> Array:
        """For each element, at most the least `direction·z` among the members that hold it."""


@runtime_checkable
class HasRuns(Protocol):
    """A 0/1 set over T periods, whose LMO takes a cost for each whole run of ones."""

    def cheapest(self, runs: Array, starts: Array, forced: Array) -> tuple[float, Array]:
        """The least cost and its member, among those that are 1 where `forced` is 1, and 0 where it is −1.

        `runs[a, b]` is for the periods a to b, and row T for a run that began earlier. `starts[0, d]` is for a start
        after d periods off, and `starts[1, a]` for the very first one, at a.
        """


@runtime_checkable
class CartesianProduct(Protocol):
    """A Cartesian product: `parts[i]` owns the coordinates `spans[i]`."""

    parts: Sequence[FeasibleSet]
    spans: Sequence[slice]


def as_shape(dimension: int | Sequence[int]) -> Shape:
    sizes = tuple(dimension) if isinstance(dimension, Sequence) else (dimension,)
    for size in sizes:
        check_count("dimension", size)
    return tuple(int(size) for size in sizes)


def check_set(feasible: object) -> None:
    if not isinstance(feasible, FeasibleSet):
        raise InputError(
            f"Expected a set from pyfw_wdro.sets or pyfw_wdro.bridge, not {type(feasible).__name__}. "
            "Wrap an oracle of your own as sets.Callback(function, dimension)."
        )
