"""Many simplices side by side."""

from collections.abc import Sequence

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.errors import InputError
from pyfw_wdro.linear.formulation import Formulation, Rows
from pyfw_wdro.sets.base import FeasibleSet, as_shape
from pyfw_wdro.sets.protocols import HasBlocks, HasFormulation


class Splits(FeasibleSet, HasBlocks, HasFormulation):
    """Shares that sum to 1 within each group of coordinates: a `Product` of simplices, with one fast LMO for all.

    Parameters
    ----------
    sizes : sequence of int
        How many coordinates each group has, in order.

    Examples
    --------
    >>> fw.sets.Splits([2, 3]).minimize([5, 4, 1, 2, 3])
    array([0., 1., 1., 0., 0.])
    """

    convex = True

    def __init__(self, sizes: Sequence[int]) -> None:
        counts = as_shape(list(sizes))
        if not counts:
            raise InputError("Splits needs at least one size.")
        self.shape = (sum(counts),)
        self.owners = np.repeat(np.arange(len(counts)), counts)  # the group of each coordinate
        self.firsts = np.cumsum([0, *counts[:-1]])

    def vertex(self, direction: Array) -> Array:
        least = np.flatnonzero(direction == np.minimum.reduceat(direction, self.firsts)[self.owners])
        shares = np.zeros(self.shape)
        shares[least[np.searchsorted(least, self.firsts)]] = 1.0
        return shares

    def checked(self, point: Array) -> Array | None:
        return self.formulation().checked(point)

    def formulation(self) -> Formulation:
        sums = Rows.sparse(len(self.firsts), [(self.owners, np.arange(self.dimension), 1)], 1, 1)
        return Formulation(np.zeros(self.shape), np.ones(self.shape), np.zeros(self.shape, bool), [sums])
