"""Coordinates in which an unconstrained problem is well scaled."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pyfw_wdro.arrays import Array


@dataclass(frozen=True)
class Preconditioner:
    """Where to start, a linear map from the well-scaled coordinates to `z`, and the transpose of that map."""

    origin: Array
    forward: Callable[[Array], Array]
    backward: Callable[[Array], Array]
    # This many coordinates at the end get a run of their own, since a kink in the others may hold them back.
    intercepts: int = 0
    fitted: bool = True  # the curvature is about 1, so a small gradient means a small gap
    # Set where these coordinates suit most rows, and outliers make the function far steeper in some directions.
    # It is the size of the loss on those rows.
    bulk_loss: float | None = None

    @classmethod
    def unknown(cls, size: int) -> "Preconditioner":
        return cls(np.zeros(size), np.copy, np.copy, fitted=False)

    @classmethod
    def plain(cls, origin: Array, scales: Array, intercepts: int = 0) -> "Preconditioner":
        return cls(origin, scales.__mul__, scales.__mul__, intercepts)
