"""A set given by the user's own LMO."""

from collections.abc import Callable, Sequence

from numpy.typing import ArrayLike

from pyfw_wdro.arrays import Array, check_callable, name_of
from pyfw_wdro.sets import audit
from pyfw_wdro.sets.protocols import MayBeHeuristic


class Callback(MayBeHeuristic):
    """The set on which `function(direction)` minimises `⟨direction, z⟩`.

    Parameters
    ----------
    function : callable
        Takes a direction of shape `dimension`, with entries of both signs, and returns a solution of that shape.
    dimension : int or tuple of int
        A length or a shape.
    convex : bool, optional
        True if mixtures of solutions are solutions. Without it `solve` returns only what `function` returned.
    binary : bool
        True if the solutions are 0/1 vectors. With an exact `function`, that allows branch and bound.
    exact : bool
        False if `function` is a heuristic. Its decisions are then good, but come without a bound. The bound is
        also withheld once any solution that the solve meets beats one of the function's answers.

    Examples
    --------
    >>> cheapest = fw.sets.Callback(lambda costs: np.eye(3)[costs.argmin()], 3, binary=True)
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
        super().__init__(dimension, convex=convex, binary=binary)
        self.function, self.exact = function, bool(exact)
        self._what = f"The return value of the LMO callback {name_of(function)}"

    def vertex(self, direction: Array) -> Array:
        return audit.ask(self, lambda flat: self.function(flat.reshape(self.shape)), direction, self._what)
