"""A convex objective written as terms that a linear program can model, which is tighter than its subgradients."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pyfw_wdro.arrays import Array, Indices
from pyfw_wdro.linear.distance import WeightedDistance
from pyfw_wdro.linear.formulation import Formulation
from pyfw_wdro.smoothing import top_weights

Interval = tuple[float, float]


@dataclass(frozen=True)
class MeanRisk:
    """On 0/1 vectors the objective is `mean·φ + radius·sqrt(diagonal·φ + ‖factorᵀφ‖²)`."""

    mean: Array  # (width,)
    diagonal: Array  # (width,)
    factor: Array  # (width, r)
    radius: float
    pairwise: bool  # φ holds the product of each pair of elements; otherwise it is the decision itself


@dataclass(frozen=True)
class CVaRTerm:
    """`weight` times the sum of the `mass` largest entries of `points·z`; `mass` may be fractional.

    With `counts`, each entry stands for that many equal ones, which may be fractional too.
    """

    points: Array  # (N, n)
    mass: float
    weight: float
    counts: Array | None = None  # (N,), with a mean of 1: N times the probabilities

    def smoothed(self, z: Array, smoothing: float) -> tuple[Array, float]:
        """The gradient and the smoothing error. The smoothed value is `gradient·z` plus that error."""
        shares, error = top_weights(self.points @ z, self.mass, smoothing, self.counts)
        if self.counts is not None:
            shares = shares * self.counts
        used = shares.nonzero()[0]
        total = shares[used] @ self.points[used] if 3 * len(used) < len(shares) else shares @ self.points
        return self.weight * total, self.weight * error


@dataclass(frozen=True)
class NormTerm:
    """`weight·‖sqrt(diagonal)·z‖` in the norm `order`. At order 2, `‖factorᵀz‖²` joins the sum of squares."""

    weight: float
    order: float
    diagonal: Array  # (n,)
    factor: Array  # (n, r)

    def euclidean(self, z: Array) -> tuple[float, Array]:
        """The value and a subgradient of the term at order 2."""
        value, gradient = self.low_rank(z)
        root = math.sqrt(value + self.diagonal @ z**2)
        return self.weight * root, self.weight * (gradient / 2 + self.diagonal * z) / (root or 1.0)

    def low_rank(self, z: Array) -> tuple[float, Array]:
        """`‖factorᵀz‖²` and its gradient."""
        loading = z @ self.factor
        return float(loading @ loading), 2 * (self.factor @ loading)

    def squared(self, z: Array) -> tuple[float, Array]:
        """The sum of squares with `z` written for `z²`, and its gradient.

        That changes nothing on 0/1 vectors, and is far larger between them, which tightens the relaxation.
        """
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
    """Convex functions for multi-cut Benders decomposition.

    Each auxiliary variable stands for one of these functions of `z`, and must lie above it.
    """

    # From a point to one optimality cut for each function, as offsets and slopes.
    cuts: Callable[[Array], tuple[Array, Array]]
    cost: float  # of one call of `cuts`, roughly in microseconds


@dataclass(frozen=True)
class Selection:
    """Only the coordinates `columns` of the decision are uncertain. The objective also holds `certain·z + constant`."""

    columns: Indices
    certain: Array  # (n,)
    constant: float


@dataclass(frozen=True)
class Reformulation:
    """`linear·z`, plus each term that is given.

    With `lifted`, the terms also span its auxiliary variables, and the objective is their minimum over those.
    With `selection`, `z` stands throughout for the selected coordinates of the decision.
    """

    linear: Array
    cvar: CVaRTerm | None
    norm: NormTerm | None
    lifted: Formulation | None = None
    benders: BendersSubproblems | None = None
    selection: Selection | None = None
    distance: WeightedDistance | None = None  # of the whole decision, whatever is selected

    @property
    def is_linear(self) -> bool:
        return not (self.cvar or self.norm or self.lifted or self.distance)

    @property
    def constant(self) -> float:
        return self.selection.constant if self.selection else 0.0

    def columns(self, size: int) -> Indices:
        """The coordinates that the terms read, of a decision that has `size` in all."""
        return self.selection.columns if self.selection else np.arange(size)

    @property
    def euclidean_norm(self) -> NormTerm | None:
        """A 2-norm of the whole decision, which branch and bound can tighten on a 0/1 set."""
        of_the_decision = not self.lifted and not self.selection
        return self.norm if self.norm and self.norm.order == 2 and of_the_decision else None

    def without_norm(self, z: Array, smoothing: float) -> tuple[float, Array, float]:
        """The smoothed value of the terms other than `euclidean_norm`, its gradient, and the smoothing error."""
        gradient, error = self.linear, 0.0
        if self.cvar:
            tail, error = self.cvar.smoothed(z, smoothing)
            gradient = gradient + tail
        value = float(z @ gradient) + error
        if self.distance:
            cost, slopes, cost_error = self.distance.smoothed(z, smoothing)
            return value + cost, gradient + slopes, error + cost_error
        return value, gradient, error
