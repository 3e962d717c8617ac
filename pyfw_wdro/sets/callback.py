"""A set given by the user's own LMO."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from pyfw_wdro.arrays import Array, as_vector, check_callable, name_of
from pyfw_wdro.clock import check_time
from pyfw_wdro.errors import InputError
from pyfw_wdro.sets import audit
from pyfw_wdro.sets.base import FeasibleSet, as_shape
from pyfw_wdro.sets.protocols import MayBeHeuristic

_INTEGER_TOLERANCE = 1e-6  # that of the common integer solvers


class UserSet(FeasibleSet, MayBeHeuristic):
    """A set that is known only by a user's LMO, which may be a heuristic."""

    exact = True

    def suboptimality(self, direction: Array) -> float:
        return 0.0 if self.exact else math.inf

    def checked(self, point: Array) -> Array:
        return point


class Callback(UserSet):
    """The set on which `function(direction)` minimises `⟨direction, z⟩`.

    Parameters
    ----------
    function
        Takes a direction of shape `dimension`, with entries of both signs, and returns a solution of that shape.
    dimension
        A length or a shape.
    convex
        True if mixtures of solutions are solutions. Without it `solve` returns only what `function` returned.
    binary
        True if the solutions are 0/1 vectors. With an exact `function`, that allows branch and bound.
    exact
        False if `function` is a heuristic. Its decisions are then good, but come without a bound. The bound is
        also withheld once any solution that the solve meets beats one of the function's answers.

    Examples
    --------
    >>> cheapest = Callback(lambda costs: np.eye(3)[costs.argmin()], 3, binary=True)
    >>> cheapest.minimize([2.0, 1.0, 3.0])
    array([0., 1., 0.])
    """

    def __init__(
        self,
        function: Callable[[Array], ArrayLike],
        dimension: int | Sequence[int],
        *,
        convex: bool | None = None,
        binary: bool = False,
        exact: bool = True,
    ) -> None:
        check_callable("The LMO callback", function)
        self.function, self.shape, self.convex = function, as_shape(dimension), False if binary else convex
        self.binary, self.exact = binary, bool(exact)
        self._what = f"The return value of the LMO callback {name_of(function)}"

    def vertex(self, direction: Array) -> Array:
        check_time()
        answer = self._ask(direction)
        audit.record(self, direction, answer)
        return answer

    def _ask(self, direction: Array) -> Array:
        point = as_vector(self._what, self.function(direction.reshape(self.shape).copy()), self.shape)
        whole = np.rint(point) + 0.0  # adding zero clears the sign of −0
        near = np.abs(point - whole) <= _INTEGER_TOLERANCE
        if self.binary and not (near & (whole >= 0) & (whole <= 1)).all():
            raise InputError(f"{self._what} is not a 0/1 vector, as binary=True promises.")
        if self.convex is False:
            return np.where(near, whole, point)
        # The set may be round or tiny, so snap only what is plainly an integer point.
        return whole if near.all() and whole.any() else point
