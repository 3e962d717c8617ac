"""What a convex function may reveal about itself, for tighter models than its tangents give."""

import math
from dataclasses import dataclass

from pyfw_wdro.arrays import Array
from pyfw_wdro.linear.description import Description

Interval = tuple[float, float]


@dataclass(frozen=True)
class TopSum:
    """`weight` times the sum of the `mass` largest entries of `points·z`; `mass` may be fractional."""

    points: Array  # (N, n)
    mass: float
    weight: float


@dataclass(frozen=True)
class Norm:
    """`weight·‖sqrt(diagonal)·z‖` in the norm `order`. At order 2, `‖factorᵀz‖²` joins the sum of squares."""

    weight: float
    order: float
    diagonal: Array  # (n,)
    factor: Array  # (n, r)

    def low_rank(self, z: Array) -> tuple[float, Array]:
        loading = z @ self.factor
        return float(loading @ loading), 2 * (self.factor @ loading)

    def squared(self, z: Array) -> tuple[float, Array]:
        """The sum of squares of a 0/1 vector, using `z² = z`. Between such vectors this is far larger."""
        value, gradient = self.low_rank(z)
        return value + float(self.diagonal @ z), gradient + self.diagonal

    def secant(self, interval: Interval) -> tuple[float, float]:
        """The slope and offset of a line in `squared` that is below the term while its root is in `interval`."""
        low, high = interval
        if high == math.inf or not high:
            return 0.0, self.weight * low
        return self.weight / (low + high), self.weight * low * high / (low + high)


@dataclass(frozen=True)
class Structure:
    """`linear·z`, plus either term that is given.

    With `lifted`, `linear` and `top` also span its helper columns, and the function is their minimum over those.
    """

    linear: Array
    top: TopSum | None
    norm: Norm | None
    lifted: Description | None = None
