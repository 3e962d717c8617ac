"""The kernel ambiguity set: all distributions within a maximum mean discrepancy (MMD) of the scenarios."""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from pyfw_wdro.ambiguity.ellipsoid import Ellipsoid
from pyfw_wdro.ambiguity.radius import Confidence, CrossValidation, Radius, check_radius
from pyfw_wdro.ambiguity.reweighting import Reweighting
from pyfw_wdro.arrays import Array, as_numbers, check_callable, check_count, check_number, check_share
from pyfw_wdro.clock import check_time
from pyfw_wdro.errors import InputError, UnsupportedError, check_choice
from pyfw_wdro.losses.protocols import class_count
from pyfw_wdro.oracles.worst_weights import NominalWeights, WorstWeights
from pyfw_wdro.scenarios.base import Scenarios

MOST_POINTS = 3000
_RULES, _RESAMPLES = ("bootstrap", "bound"), 1000


@dataclass(frozen=True, eq=False)
class MMD(Reweighting):
    """Weights on the scenarios and on further `points`: that many drawn from `support=(lower, upper)`, or your own.

    At `confidence`, the radius "bootstrap" covers the MMD of a resample, and "bound" is `√(C/N) + √(2C·log(1/δ)/N)`.
    The kernel is Gaussian on standardised scenarios; `bandwidth` is by default their median distance. `kernel(A, B)`
    is one of your own, on rows.
    """

    radius: Radius = "bootstrap"
    _: KW_ONLY
    support: tuple[ArrayLike, ArrayLike] | None = None
    points: Any = field(default=200, repr=False)
    bandwidth: float | None = None
    kernel: Callable[[Array, Array], ArrayLike] | None = None
    confidence: float = 0.95
    seed: int = 0
    default_radius: ClassVar[float] = 0.1

    def __post_init__(self) -> None:
        if isinstance(self.radius, str):
            check_choice("radius", self.radius, ("auto", *_RULES))
        else:
            check_radius(self.radius)
        check_share("confidence", self.confidence, "0.95")
        check_count("seed", self.seed, least=0)
        if not np.ndim(self.points):
            check_count("points", self.points)
        if self.bandwidth is not None:
            check_number("bandwidth", self.bandwidth)
        if self.kernel is not None:
            check_callable("kernel", self.kernel)

    @property
    def rule(self) -> CrossValidation | Confidence | None:
        return None if self.radius in _RULES else super().rule

    def weigher(self, data: Scenarios) -> WorstWeights:
        if not data.local:
            raise UnsupportedError("MMD compares the scenarios with each other, so they cannot be sharded.")
        further = len(self.points) if np.ndim(self.points) else self.points * (self.support is not None)
        if data.count + further > MOST_POINTS:
            raise InputError(
                f"MMD takes {MOST_POINTS:,} scenarios and points in all, not {data.count + further:,}."
            )
        check_time()
        generator = np.random.default_rng(self.seed)
        extra = self._extra(data, generator)
        gram = self._gram(data, np.vstack([data.all_points, extra.all_points]) if extra else data.all_points)
        check_time()
        count, radius = data.count, self.size
        if self.radius == "bound":
            radius = math.sqrt(gram.diagonal().max() / count) * (
                1 + math.sqrt(-2 * math.log(1 - self.confidence))
            )
        elif self.radius == "bootstrap":
            changes = (generator.multinomial(count, np.full(count, 1 / count), _RESAMPLES) - 1) / count
            squares = np.vecdot(changes @ gram[:count, :count], changes)
            radius = math.sqrt(max(0.0, float(np.quantile(squares, self.confidence))))
        return Ellipsoid(gram, count, radius, extra) if radius else NominalWeights(data.weights)

    def _extra(self, data: Scenarios, generator: np.random.Generator) -> Scenarios | None:
        if np.ndim(self.points):
            points = as_numbers("points", self.points)
            if points.shape[1:] != data.shape or not np.isfinite(points).all():
                raise InputError(
                    f"points must be finite scenarios of shape {data.shape}, one on each first index."
                )
            return Scenarios(points, data.loss)
        if self.support is None:
            return None
        try:
            lower, upper = (np.broadcast_to(np.asarray(side, float), data.shape) for side in self.support)
            points = generator.uniform(lower, upper, (self.points, *data.shape))
        except (ValueError, TypeError, OverflowError):
            raise InputError(
                f"support must be (lower, upper): finite numbers, or arrays of shape {data.shape}."
            ) from None
        if class_count(data.loss):
            points[:, -1] = generator.choice(data.all_points[:, -1], len(points))
        return Scenarios(points, data.loss)

    def _gram(self, data: Scenarios, points: Array) -> Array:
        from scipy.spatial.distance import pdist, squareform

        if self.kernel is not None:
            gram = as_numbers("The kernel's return value", self.kernel(points.copy(), points.copy())).astype(
                float
            )
            fits = gram.shape == (len(points),) * 2 and np.isfinite(gram).all() and np.allclose(gram, gram.T)
            if not fits or np.linalg.eigvalsh(gram)[0] < -1e-11 * gram.trace():
                raise InputError(
                    "kernel(A, B) must return a positive semidefinite matrix, with a row for each of A."
                )
            return gram
        spread = np.where(data.deviation > 0, data.deviation, points.std(axis=0))
        squares = squareform(pdist(points / np.where(spread > 0, spread, 1), "sqeuclidean"))
        check_time()
        own = squares[: data.count, : data.count]
        typical = self.bandwidth**2 if self.bandwidth else np.median(own[own > 0]) if own.any() else 1.0
        return np.exp(-squares / (2 * typical))
