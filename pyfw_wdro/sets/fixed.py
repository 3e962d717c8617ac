"""Variable fixing for any 0/1 set, through its own LMO."""

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.errors import EmptySetError
from pyfw_wdro.sets.base import FeasibleSet


class Fixed(FeasibleSet):
    """The members of `base` between `lower` and `upper`. A fixed coordinate outweighs all free ones together."""

    convex = False
    binary = True

    def __init__(self, base: FeasibleSet, lower: Array, upper: Array) -> None:
        self._base, self.shape = base, (base.dimension,)
        self._fixed = np.flatnonzero(lower == upper)
        self._values = lower[self._fixed]

    def vertex(self, direction: Array) -> Array:
        steered = direction.copy()
        steered[self._fixed] = (1 - 2 * self._values) * (2 * np.abs(direction).sum() or 1.0)
        found = self._base.vertex(steered)
        if (found[self._fixed] != self._values).any():
            raise EmptySetError("No member has these fixed values.")
        return found
