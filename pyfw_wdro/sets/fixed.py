"""Variable fixing for any 0/1 set, through its own LMO."""

import numpy as np

from pyfw_wdro.arrays import ROUNDING, Array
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
        self._ones, self._weight = float(self._values.sum()), 0.0

    def vertex(self, direction: Array) -> Array:
        steered = direction.copy()
        steered[self._fixed] = 0.0
        total = 2 * float(np.abs(steered).sum())
        steered[self._fixed] = (1 - 2 * self._values) * (total or 1.0)
        found, self._weight = self._base.vertex(steered), total
        if (found[self._fixed] != self._values).any():
            raise EmptySetError("No member has these fixed values.")
        return found

    def suboptimality(self, direction: Array) -> float:
        """An LMO that adds up costs loses the last digits of the free ones beside the weights of the fixed ones."""
        return ROUNDING * self._ones * self._weight
