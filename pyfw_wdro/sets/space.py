"""Decisions without a constraint."""

import numpy as np
from numpy.typing import ArrayLike

from pyfw_wdro.arrays import Array, Indices, as_numbers, check_count
from pyfw_wdro.errors import InputError, UnsupportedError
from pyfw_wdro.labels import LabelledShape, Labels, entry_labels, in_order
from pyfw_wdro.sets.base import FeasibleSet
from pyfw_wdro.sets.protocols import Reorderable, Unbounded


class Space(FeasibleSet, Unbounded, Reorderable):
    """All vectors of length `n`, or those from `lower` up.

    It is unbounded and so has no LMO. L-BFGS solves on it, and proves no bound.

    Parameters
    ----------
    n : int
        The number of coordinates.
    lower : float or array (n,)
        The least value of each coordinate, or `-numpy.inf` for none. A Series or a dict labels the coordinates.

    Examples
    --------
    >>> rows = [[1, -2], [2, -4]]  # the best coefficient, −2, is out of reach
    >>> fw.solve(fw.Problem(fw.losses.Squared(), fw.sets.Space(1, lower=0), rows)).decision
    array([0.])
    """

    convex = True
    _labels: Labels | None = None

    def __init__(self, n: int, lower: ArrayLike = -np.inf) -> None:
        check_count("n", n)
        self._labels = entry_labels(lower)
        own = LabelledShape((len(self._labels) if self._labels else n,), self._labels)
        ends = as_numbers("lower", in_order("lower", lower, own))
        if ends.shape not in ((), (n,)) or not (ends < np.inf).all():
            raise InputError(f"lower must be one number or {n}, each finite or -numpy.inf.")
        self.shape = (int(n),)
        self.lower = np.broadcast_to(ends.astype(float), self.shape)

    @property
    def labels(self) -> Labels | None:
        return self._labels

    def reordered(self, order: Indices, decision: LabelledShape) -> "Space":
        other = Space(self.dimension, self.lower[order])
        other._labels = decision.labels
        return other

    def vertex(self, direction: Array) -> Array:
        raise UnsupportedError("Space is unbounded, so it has no LMO. Use it alone, or take a Box or a Ball.")

    def checked(self, point: Array) -> Array:
        return self.nearest(point)

    def nearest(self, point: Array) -> Array:
        return np.maximum(point, self.lower)
