"""Variable fixing for any 0/1 set, through its own LMO."""

import numpy as np

from pyfw_wdro.arrays import ROUNDING, Array
from pyfw_wdro.errors import EmptySetError
from pyfw_wdro.sets.base import BinarySet, FeasibleSet


class Fixed(BinarySet):
    """The feasible solutions of `base` between `lower` and `upper`.

    This is the big-M method: each fixed coordinate gets a cost that outweighs all the free ones together.
    """

    def __init__(self, base: FeasibleSet, lower: Array, upper: Array) -> None:
        self._base, self.shape = base, (base.dimension,)
        self._fixed = np.flatnonzero(lower == upper)
        self._values = lower[self._fixed]
        self._ones = float(self._values.sum())
        self._latest_error = 0.0

    def vertex(self, direction: Array) -> Array:
        costs = direction.copy()
        costs[self._fixed] = 0.0
        big_m = 2 * float(np.abs(costs).sum())
        costs[self._fixed] = (1 - 2 * self._values) * (big_m or 1.0)
        found = self._base.vertex(costs)
        # An LMO that adds up costs loses the last digits of the free ones beside the large costs of the fixed ones.
        self._latest_error = ROUNDING * self._ones * big_m + self._base.suboptimality(costs)
        if (found[self._fixed] != self._values).any():
            raise EmptySetError("No feasible solution has these fixed values.")
        return found

    def suboptimality(self, direction: Array) -> float:
        """That of the latest call of `vertex`."""
        return self._latest_error
