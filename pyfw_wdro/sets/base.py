"""What every set offers. `protocols.py` has the further abilities that one may declare."""

import inspect
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, wraps
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyfw_wdro.arrays import Array, Shape, check_count, is_ours
from pyfw_wdro.errors import InputError
from pyfw_wdro.labels import LabelledShape, as_decision, is_labelled
from pyfw_wdro.sets.audit import ask


class FeasibleSet(ABC):
    """A compact set, known through its linear minimisation oracle (LMO): the base class of all sets.

    A subclass calls this constructor and gives `vertex`. It may also inherit from `HasNeighbourhood` or
    `MayBeHeuristic`. Its LMO is treated as a `Callback`'s is: each answer is checked for its shape, and the bound is
    withheld once any solution that the solve meets beats one of them. `check_lmo` tests it beforehand.

    Parameters
    ----------
    dimension : int or tuple of int
        The length n of a decision, or its shape. It is kept as `shape`.
    convex : bool, optional
        True if mixtures of feasible solutions are feasible. Without it `solve` returns only what the LMO returned.
    binary : bool
        True if the feasible solutions are 0/1 vectors. That allows branch and bound, and so proofs.

    Examples
    --------
    >>> class AtLeastOne(fw.sets.FeasibleSet):
    ...     def vertex(self, direction):
    ...         chosen = direction < 0
    ...         chosen[direction.argmin()] = True
    ...         return chosen
    >>> AtLeastOne(3, binary=True).minimize([2, 1, 3])
    array([0., 1., 0.])
    """

    shape: Shape
    convex: bool | None = None
    binary = False

    def __init__(
        self, dimension: int | Sequence[int], *, convex: bool | None = None, binary: bool = False
    ) -> None:
        self.shape = as_shape(dimension)
        self.convex = False if binary else convex
        self.binary = binary

    def __init_subclass__(cls) -> None:
        """Audit an LMO that was written outside this package. The package's own are not wrapped, and pay nothing."""
        super().__init_subclass__()
        vertex = inspect.getattr_static(cls, "vertex")
        if not is_ours(vertex):
            cls.vertex = _audited(vertex)  # type: ignore[method-assign,assignment]

    @property
    def dimension(self) -> int:
        """The number of coordinates, n."""
        return math.prod(self.shape)

    def minimize(self, direction: ArrayLike) -> Array:
        """The feasible solution that has the least inner product with `direction`.

        Parameters
        ----------
        direction : array
            A finite cost for each coordinate, flat or in the shape of the set. A Series or a dict is matched to
            the set's `labels`.

        Returns
        -------
        array
            The solution, in the shape of `direction` and the order of the set.

        Examples
        --------
        >>> fw.sets.Simplex(3).minimize([2, 1, 3])
        array([0., 1., 0.])
        """
        vertex = self.vertex(self._as_vector("The direction", direction))
        return vertex.reshape(self.shape if is_labelled(direction) else np.shape(direction))

    def _as_vector(self, what: str, given: Any) -> Array:
        """A number for each coordinate, from an array, or from a Series or a dict that names them."""
        return as_decision(what, given, labelled_shape(self) if is_labelled(given) else self.shape)

    @abstractmethod
    def vertex(self, direction: Array) -> Array:
        """The LMO: a feasible solution (n,) that minimises `direction·z`.

        `direction` (n,) is flat and finite. Its entries have both signs, and may differ greatly in size.
        """

    def suboptimality(self, direction: Array) -> float:
        """By how much `vertex(direction)` may miss the minimum. Every bound from the LMO is lowered by this much."""
        return 0.0

    def checked(self, point: Array) -> Array | None:
        """`point` (n,) as a feasible solution, cleaned of rounding errors; or None if it is not one.

        A set that is known by its LMO alone cannot tell, and trusts what was built from the LMO's answers.
        """
        return point

    def nearest(self, point: Array) -> Array:
        """A feasible solution that resembles `point` (n,). On a 0/1 set it is the nearest one."""
        return self.vertex(1 - 2 * point if self.binary else -point)

    @property
    def labels(self) -> Sequence[Hashable] | None:
        """The user's own name for each coordinate, if the set has them."""
        return None

    def label(self, index: int) -> str:
        """What a message calls one coordinate."""
        return f"coordinate {index}"

    def __getstate__(self) -> dict[str, object]:
        """Solver models and Julia handles are cached properties, rebuilt after unpickling."""
        cached = {name for name in vars(self) if isinstance(getattr(type(self), name, None), cached_property)}
        return {name: value for name, value in vars(self).items() if name not in cached}


class BinarySet(FeasibleSet):
    """A 0/1 set whose LMO is known to be right, and so can tell whether a point is feasible."""

    convex = False
    binary = True

    def checked(self, point: Array) -> Array | None:
        return point if np.array_equal(self.nearest(point), point) else None


def _audited(method: Any) -> Callable[[FeasibleSet, Array], Array]:
    @wraps(method)
    def vertex(self: FeasibleSet, direction: Array) -> Array:
        lmo = method.__get__(self, type(self))
        if type(self).vertex is not vertex:  # a subclass calls this through `super()`, for a set of its own
            return lmo(direction)
        check_set(self)
        what = f"The return value of {type(self).__name__}.vertex"
        return ask(self, lmo, np.asarray(direction, float), what)

    return vertex


def labelled_shape(feasible: FeasibleSet) -> LabelledShape:
    """The shape of a set with its labels. An edge also goes by its nodes, in either order if it has no direction."""
    if isinstance(feasible.shape, LabelledShape) and feasible.shape.labels:
        return feasible.shape
    labels, edges = feasible.labels or None, getattr(feasible, "edges", None)
    if labels is None or not isinstance(edges, list) or len(edges) != feasible.dimension:
        return LabelledShape(feasible.shape, labels)
    aliases: list[Iterable[Hashable]] = [edges, _EdgeLabels(edges, swapped=False, keyed=False)]
    if not getattr(feasible, "directed", True):
        aliases += [_EdgeLabels(edges, swapped=True, keyed=keyed) for keyed in (True, False)]
    return LabelledShape(feasible.shape, labels, "edges", aliases)


@dataclass(frozen=True)
class _EdgeLabels:
    """Edges with their nodes swapped, or without their keys. They are built only if a label is looked up."""

    edges: Sequence[tuple[Hashable, ...]]
    swapped: bool
    keyed: bool

    def __iter__(self) -> Iterator[Hashable]:
        for tail, head, *key in self.edges:
            yield (*((head, tail) if self.swapped else (tail, head)), *(key if self.keyed else ()))


def as_shape(dimension: int | Sequence[int]) -> Shape:
    sizes = tuple(dimension) if isinstance(dimension, Sequence) else (dimension,)
    for size in sizes:
        check_count("dimension", size)
    return tuple(int(size) for size in sizes)


def check_set(feasible: object) -> None:
    """Refuse anything but a set, and a user's set whose declarations are missing or contradict each other."""
    name = type(feasible).__name__
    if not isinstance(feasible, FeasibleSet):
        raise InputError(
            f"Expected a set from pyfw_wdro.sets or pyfw_wdro.bridge, not {name}. "
            "Wrap an oracle of your own as sets.Callback(function, dimension)."
        )
    if not isinstance(getattr(feasible, "shape", None), tuple):
        raise InputError(
            f"{name} needs a shape, as a tuple. Call super().__init__(dimension) in its constructor."
        )
    if feasible.binary and feasible.convex:
        raise InputError(
            f"{name} is declared both binary and convex, but a mixture of 0/1 vectors is not one."
        )
    if not getattr(feasible, "exact", True) and type(feasible).suboptimality is FeasibleSet.suboptimality:
        raise InputError(
            f"{name} says exact=False, which takes effect only on a subclass of sets.MayBeHeuristic."
        )
