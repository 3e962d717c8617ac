"""A set given by the user's own LMO."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from pyfw_wdro.arrays import Array, as_vector, check_callable, name_of
from pyfw_wdro.errors import InputError
from pyfw_wdro.sets.base import FeasibleSet, as_shape

_INTEGER_TOLERANCE = 1e-6  # that of the common integer solvers


class Callback(FeasibleSet):
    """The set on which `function(direction)` minimises `⟨direction, z⟩`.

    `dimension` is a length or a shape. Pass `convex=True` if mixtures of members are members:
    without it `solve` returns only points that `function` returned. Pass `binary=True` if members are 0/1
    vectors and `function` is exact for costs of any sign: that allows branch and bound.
    """

    def __init__(
        self,
        function: Callable[[Array], ArrayLike],
        dimension: int | Sequence[int],
        *,
        convex: bool | None = None,
        binary: bool = False,
    ) -> None:
        check_callable("The LMO callback", function)
        self.function, self.shape, self.convex = function, as_shape(dimension), False if binary else convex
        self.binary = binary
        self._what = f"The return value of the LMO callback {name_of(function)}"

    def vertex(self, direction: Array) -> Array:
        point = as_vector(self._what, self.function(direction.reshape(self.shape).copy()), self.shape)
        whole = np.rint(point) + 0.0  # adding zero clears the sign of −0
        near = np.abs(point - whole) <= _INTEGER_TOLERANCE
        if self.binary and not (near & (whole >= 0) & (whole <= 1)).all():
            raise InputError(f"{self._what} is not a 0/1 vector, as binary=True promises.")
        if self.convex is False:
            return np.where(near, whole, point)
        # The set may be round or tiny, so snap only what is plainly an integer point.
        return whole if near.all() and whole.any() else point
