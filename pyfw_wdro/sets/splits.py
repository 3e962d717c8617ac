"""Many simplices side by side."""

from collections.abc import Sequence

import numpy as np

from pyfw_wdro.arrays import Array, Indices, Sparse
from pyfw_wdro.errors import InputError
from pyfw_wdro.linear.description import Description, Rows
from pyfw_wdro.sets.base import FeasibleSet, as_shape


class Splits(FeasibleSet):
    """Shares that sum to 1 within each run of `sizes[i]` coordinates: a `Product` of simplices, in one array."""

    convex = True

    def __init__(self, sizes: Sequence[int]) -> None:
        counts = as_shape(list(sizes))
        if not counts:
            raise InputError("Splits needs at least one size.")
        self.shape, self.owners = (sum(counts),), np.repeat(np.arange(len(counts)), counts)
        self.firsts = np.cumsum([0, *counts[:-1]])

    def vertex(self, direction: Array) -> Array:
        shares = np.zeros(self.shape)
        shares[self._cheapest(direction)] = 1.0
        return shares

    def summands(self, direction: Array, bars: Array | None) -> tuple[Array, Sparse]:
        least = self._cheapest(direction)
        return direction[least], (np.arange(len(least) + 1), least.astype(np.uint32), np.ones(len(least)))

    def describe(self) -> Description:
        whole = Rows.sparse(len(self.firsts), [(self.owners, np.arange(self.dimension), 1)], 1, 1)
        return Description(np.zeros(self.shape), np.ones(self.shape), np.zeros(self.shape, bool), [whole])

    def _cheapest(self, direction: Array) -> Indices:
        least = np.flatnonzero(direction == np.minimum.reduceat(direction, self.firsts)[self.owners])
        return least[np.searchsorted(least, self.firsts)]
