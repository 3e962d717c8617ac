"""What a convex function may reveal about itself, for tighter models than its tangents give."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from pyfw_wdro.arrays import Array
from pyfw_wdro.linear.formulation import Formulation

Interval = tuple[float, float]


@dataclass(frozen=True)
class MeanRisk:
    """On 0/1 vectors the objective is `mean·φ + radius·sqrt(diagonal·φ + ‖factorᵀφ‖²)`."""

    mean: Array  # (width,)
    diagonal: Array  # (width,)
    factor: Array  # (width, r)
    radius: float
    pairwise: bool  # φ holds a term for each pair, and not just for each element


@dataclass(frozen=True)
class CVaRTerm:
    """`weight` times the sum of the `mass` largest entries of `points·z`; `mass` may be fractional.

    With `counts`, each entry stands for that many equal ones, which may be fractional too.
    """

    points: Array  # (N, n)
    mass: float
    weight: float
    counts: Array | None = None  # (N,), with a mean of 1: N times the probabilities


@dataclass(frozen=True)
class NormTerm:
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
class BendersSubproblems:
    """Convex functions of `z` and the first helpers. Each remaining helper must lie above one of them."""

    # Offsets and slopes that lie below them, and touch near a point.
    cuts: Callable[[Array], tuple[Array, Array]]
    # Rows of those first helpers, whose planes together keep the model bounded; the likeliest last.
    guesses: Array
    cost: float  # of one call, roughly in microseconds


@dataclass(frozen=True)
class Reformulation:
    """`linear·z`, plus either term that is given.

    With `lifted`, the terms also span its helper columns, and the function is their minimum over those.
    """

    linear: Array
    top: CVaRTerm | None
    norm: NormTerm | None
    lifted: Formulation | None = None
    benders: BendersSubproblems | None = None

    @property
    def root(self) -> NormTerm | None:
        """A 2-norm of `z` itself, which a 0/1 search can tighten."""
        return self.norm if self.norm and self.norm.order == 2 and not self.lifted else None
