"""Decisions without a constraint."""

import numpy as np
from numpy.typing import ArrayLike

from pyfw_wdro.arrays import Array, as_numbers, check_count
from pyfw_wdro.errors import InputError, UnsupportedError
from pyfw_wdro.sets.base import FeasibleSet
from pyfw_wdro.sets.protocols import Unbounded


class Space(FeasibleSet, Unbounded):
    """All vectors of length `n`, or those from `lower` up.

    It is unbounded and so has no LMO. L-BFGS solves on it, and proves no bound.

    Parameters
    ----------
    n : int
        The number of coordinates.
    lower : float or array (n,)
        The least value of each coordinate, or `-numpy.inf` for none.

    Examples
    --------
    >>> rows = [[1, -2], [2, -4]]  # the best coefficient, −2, is out of reach
    >>> fw.solve(fw.Problem(fw.losses.Squared(), fw.sets.Space(1, lower=0), rows)).decision
    array([0.])
    """

    convex = True

    def __init__(self, n: int, lower: ArrayLike = -np.inf) -> None:
        check_count("n", n)
        ends = as_numbers("lower", lower)
        if ends.shape not in ((), (n,)) or not (ends < np.inf).all():
            raise InputError(f"lower must be one number or {n}, each finite or -numpy.inf.")
        self.shape = (int(n),)
        self.lower = np.broadcast_to(ends.astype(float), self.shape)

    def vertex(self, direction: Array) -> Array:
        raise UnsupportedError("Space is unbounded, so it has no LMO. Use it alone, or take a Box or a Ball.")

    def checked(self, point: Array) -> Array:
        return self.nearest(point)

    def nearest(self, point: Array) -> Array:
        return np.maximum(point, self.lower)
