"""What every set offers. `protocols.py` has the further abilities that one may declare."""

import math
from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from pyfw_wdro.arrays import Array, Shape, as_vector, check_count
from pyfw_wdro.errors import InputError


class FeasibleSet(ABC):
    """A compact set, known through its linear minimisation oracle (LMO).

    `convex` says whether every mixture of members is a member. None means that nobody has said.
    """

    shape: Shape
    convex: bool | None
    binary = False  # every member is a 0/1 vector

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
        return point

    def nearest(self, point: Array) -> Array:
        """A member that resembles `point`."""
        return self.vertex(1 - 2 * point if self.binary else -point)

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
