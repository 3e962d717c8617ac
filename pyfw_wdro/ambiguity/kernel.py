"""The kernel ambiguity set: all distributions within a maximum mean discrepancy (MMD) of the scenarios."""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from pyfw_wdro.ambiguity.base import ColumnLabels
from pyfw_wdro.ambiguity.ellipsoid import Ellipsoid
from pyfw_wdro.ambiguity.radius import Radius, RadiusRule, check_radius
from pyfw_wdro.ambiguity.reweighting.base import SetOfWeights
from pyfw_wdro.arrays import Array, as_numbers, check_callable, check_count, check_number, check_share
from pyfw_wdro.clock import check_time
from pyfw_wdro.errors import InputError, UnsupportedError, check_choice
from pyfw_wdro.labels import is_frame
from pyfw_wdro.losses.protocols import class_count
from pyfw_wdro.oracles.worst_weights import NominalWeights, WorstWeights
from pyfw_wdro.scenarios.base import Scenarios
from pyfw_wdro.scenarios.reading import as_scenarios
from pyfw_wdro.scenarios.table import Table

_MOST_POINTS = 3000  # the kernel matrix is dense, and parts of it are factorised at each evaluation
_RULES = ("bootstrap", "bound")
_RESAMPLES = 1000


@dataclass(frozen=True, eq=False)
class MMD(SetOfWeights):
    """All weights on the scenarios and on further points within a maximum mean discrepancy of the scenarios.

    That is `(p − q)ᵀK(p − q) ≤ radius²`, where `q` are the scenarios' probabilities and `K` is the kernel matrix. It
    takes 3,000 scenarios and points in all. Below, N is the effective number of scenarios, `1/Σq²`.

    Parameters
    ----------
    radius
        A number from 0 up; "bootstrap", the `confidence` quantile of the discrepancy of a resample of N scenarios;
        "bound", which is `√(C/N) + √(2C·log(1/δ)/N)` for the kernel's largest value `C` and `δ = 1 − confidence`;
        or a rule: "auto", `CrossValidation` or `Confidence`.
    support
        `(lower, upper)`, each a finite number or an array in the shape of a scenario. The further points are drawn
        uniformly from this box. A Series or a dict is matched to the scenario columns by label.
    points
        How many further points to draw from `support`; or your own, one on each index of the first axis. The named
        columns of a frame or a table are matched to the scenarios'.
    bandwidth
        Of the Gaussian kernel, in standard deviations. By default it is the median distance between two scenarios.
    kernel
        Your own kernel. `kernel(A, B)` takes arrays of shapes (M, D) and (L, D), and returns one of shape (M, L).
    confidence
        The probability with which "bootstrap" and "bound" are to cover the true distribution.
    seed
        For the further points and the resamples.

    Examples
    --------
    >>> costs = [[1.0], [2.0], [3.0]]
    >>> problem = fw.Problem(fw.losses.Linear(), fw.sets.Simplex(1), costs, fw.MMD(0.1, points=[[10.0]]))
    >>> print(fw.worst_case(problem, [1.0]).scenarios.max())
    10.0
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
    def rule(self) -> RadiusRule | None:
        return None if self.radius in _RULES else super().rule

    def matched_to_columns(self, labels: ColumnLabels) -> "MMD":
        points, support = self.points, labels.support(self.support)
        if is_frame(points) or isinstance(points, Table):
            table = as_scenarios("points", points, labels.columns.size, labels.columns.labels or ())
            assert isinstance(table, Table)
            order = (
                labels.columns.order("The header of points", tuple(table.names))
                if table.names
                else slice(None)
            )
            points = table.values[:, order]
        if points is self.points and support is self.support:
            return self
        return replace(self, points=points, support=support)

    def check_for_chance(self) -> None:
        super().check_for_chance()
        if not self._further_count:
            raise InputError(
                "On the data alone, MMD does no more than the scenario approach. State its support."
            )

    @property
    def _further_count(self) -> int:
        if np.ndim(self.points):
            return len(self.points)
        return 0 if self.support is None else self.points

    def _inner_problem(self, scenarios: Scenarios) -> WorstWeights:
        if not scenarios.local:
            raise UnsupportedError("MMD compares the scenarios with each other, so they cannot be sharded.")
        count, total = scenarios.count, scenarios.count + self._further_count
        if total > _MOST_POINTS:
            raise InputError(f"MMD takes {_MOST_POINTS:,} scenarios and points in all, not {total:,}.")
        check_time()
        generator = np.random.default_rng(self.seed)
        extra = self._further_points(scenarios, generator)
        points = np.vstack([scenarios.all_points, extra.all_points]) if extra else scenarios.all_points
        gram = self._gaussian_gram(scenarios, points) if self.kernel is None else _gram(self.kernel, points)
        check_time()
        radius = self.size
        if self.radius == "bound":
            mean = math.sqrt(gram.diagonal().max() / scenarios.effective_count)
            radius = mean * (1 + math.sqrt(-2 * math.log(1 - self.confidence)))
        elif self.radius == "bootstrap":
            radius = self._bootstrap_radius(scenarios, gram[:count, :count], generator)
        if not radius:
            return NominalWeights(scenarios.weights)
        return Ellipsoid(gram, scenarios.weights, radius, extra)

    def _bootstrap_radius(self, scenarios: Scenarios, gram: Array, generator: np.random.Generator) -> float:
        draws = round(scenarios.effective_count)
        changes = generator.multinomial(draws, scenarios.weights, _RESAMPLES) / draws - scenarios.weights
        squares = np.vecdot(changes @ gram, changes) * (draws / scenarios.effective_count)
        return math.sqrt(max(0.0, float(np.quantile(squares, self.confidence))))

    def _further_points(self, scenarios: Scenarios, generator: np.random.Generator) -> Scenarios | None:
        shape = scenarios.shape
        if np.ndim(self.points):
            points = as_numbers("points", self.points)
            if points.shape[1:] != shape or not np.isfinite(points).all():
                raise InputError(
                    f"points must be finite scenarios of shape {shape}, one on each first index."
                )
            return Scenarios(points, scenarios.loss)
        if self.support is None:
            return None
        try:
            lower, upper = (np.broadcast_to(np.asarray(side, float), shape) for side in self.support)
            points = generator.uniform(lower, upper, (self.points, *shape))
        except (ValueError, TypeError, OverflowError):
            raise InputError(
                f"support must be (lower, upper): finite numbers, or arrays of shape {shape}."
            ) from None
        if class_count(scenarios.loss):
            labels = scenarios.all_points[:, -1]
            points[:, -1] = generator.choice(labels, len(points), p=scenarios.given_weights)
        return Scenarios(points, scenarios.loss)

    def _gaussian_gram(self, scenarios: Scenarios, points: Array) -> Array:
        from scipy.spatial.distance import pdist, squareform

        spread = np.where(scenarios.deviation > 0, scenarios.deviation, points.std(axis=0))
        squares = squareform(pdist(points / np.where(spread > 0, spread, 1), "sqeuclidean"))
        check_time()
        own = squares[: scenarios.count, : scenarios.count]
        typical = self.bandwidth**2 if self.bandwidth else _median_of_pairs(own, scenarios.given_weights)
        return np.exp(-squares / (2 * typical))


def _gram(kernel: Callable[[Array, Array], ArrayLike], points: Array) -> Array:
    """The matrix of a user's kernel, once it is known to be positive semidefinite."""
    gram = as_numbers("The kernel's return value", kernel(points.copy(), points.copy())).astype(float)
    fits = gram.shape == (len(points),) * 2 and np.isfinite(gram).all() and np.allclose(gram, gram.T)
    if not fits or np.linalg.eigvalsh(gram)[0] < -1e-11 * gram.trace():
        raise InputError("kernel(A, B) must return a positive semidefinite matrix, with a row for each of A.")
    return gram


def _median_of_pairs(squares: Array, probabilities: Array | None) -> float:
    """The median squared distance between two scenarios that are drawn independently and differ; 1 if none do."""
    if not squares.any():
        return 1.0
    if probabilities is None:
        return float(np.median(squares[squares > 0]))
    first, second = np.triu(squares).nonzero()
    order = squares[first, second].argsort()
    first, second = first[order], second[order]
    mass = (probabilities[first] * probabilities[second]).cumsum()
    # Where exactly half of the mass lies on each side of a gap, take its middle, as for repeated rows.
    middle = mass.searchsorted(mass[-1] / 2 * np.array([1 - 1e-10, 1 + 1e-10]))
    return float(squares[first[middle], second[middle]].mean())
