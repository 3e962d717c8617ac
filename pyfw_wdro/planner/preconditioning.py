"""Coordinates in which a problem without an LMO is well scaled, whatever the data's units and outliers."""

from dataclasses import replace

import numpy as np

from pyfw_wdro.algorithms.preconditioner import Preconditioner
from pyfw_wdro.algorithms.r_algorithm import MOST_DILATED
from pyfw_wdro.ambiguity.protocols import MovesScenarios
from pyfw_wdro.ambiguity.wasserstein.estimation import correlations
from pyfw_wdro.arrays import Array
from pyfw_wdro.losses.protocols import Location, class_count
from pyfw_wdro.losses.single_index import SingleIndexLoss
from pyfw_wdro.planner.bulk import bulk_centre, bulk_spread, rough_spread, typical_loss
from pyfw_wdro.problem import Problem
from pyfw_wdro.scenarios.base import Scenarios
from pyfw_wdro.sets.protocols import Unbounded

_MOST_WHITENED = 500  # features
_RIDGE = 0.03  # added to the correlations' eigenvalues, so that whitening does not blow up collinear features
# How far a column's size may exceed the spread of most of its rows. The curvature is misjudged by the square of this
# ratio, and the stopping rule of L-BFGS has a margin of 1,000.
_MOST_INFLATED = 30.0
_LIGHT = _MOST_INFLATED**-2  # a relative weight; it changes the curvature by as much


def preconditioner_of(problem: Problem) -> Preconditioner:
    """From the data's means and deviations or, where outliers dominate those, from the bulk of its rows."""
    data, loss, size = problem.data, problem.data.loss, problem.domain.dimension
    if isinstance(loss, SingleIndexLoss):
        builder: _CoefficientScaling | _LocationScaling = _CoefficientScaling(problem, loss)
    elif isinstance(loss, Location):
        builder = _LocationScaling(data, size)
    else:
        return Preconditioner.unknown(size)
    weightings = _weightings(data)
    roughs = [rough_spread(each) for each in weightings]
    lightness = _lightness(data, size)
    if lightness == 1 and not builder.is_inflated(np.min(roughs, axis=0)):
        return builder.from_moments()
    spreads = [bulk_spread(each, rough) for each, rough in zip(weightings, roughs, strict=True)]
    centres = [bulk_centre(each, spread) for each, spread in zip(weightings, spreads, strict=True)]
    narrowest = np.argmin(spreads, axis=0)
    preconditioner = builder.from_columns(narrowest.choose(centres), narrowest.choose(spreads))
    loss_size = min(typical_loss(each, preconditioner.origin) for each in weightings)
    return replace(preconditioner, bulk_loss=lightness * loss_size)


def _lightness(data: Scenarios, size: int) -> float:
    """The mean relative weight of the other rows, where a few rows hold nearly all the weight; otherwise 1.

    A decision of `size` numbers can fit so few rows exactly. They then act as constraints, and the others decide.
    L-BFGS stops too early there, so this hands the problem to the r-algorithm, unless it is too large for that.
    """
    weights = data.relative_weights
    if weights is None or size > MOST_DILATED:
        return 1.0
    few = min(2 * size, data.count // 2)  # a hyperplane separates about 2·size points (Cover, 1965)
    others = float(np.partition(weights, -few)[:-few].mean())
    return others if others < _LIGHT else 1.0


def _weightings(data: Scenarios) -> list[Scenarios]:
    """The scenarios under their own weights, and under equal ones. Each column takes the bulk that is narrower.

    The first sees past many outliers of little weight. The second sees past an outlier with most of the weight, beside
    which the other rows still decide the optimum. A federated fit may use only one weighting.
    """
    if data.given_weights is None or data.federated:
        return [data]
    return [data, Scenarios(data.source, data.loss)]


class _LocationScaling:
    """A decision that lies among the scenarios, in their first `size` coordinates."""

    def __init__(self, data: Scenarios, size: int) -> None:
        self._data, self._size = data, size

    def is_inflated(self, rough: Array) -> bool:
        return bool((self._data.deviation > _MOST_INFLATED * rough).any())

    def from_moments(self) -> Preconditioner:
        return self.from_columns(self._data.mean_of(None), self._data.deviation)

    def from_columns(self, centre: Array, spread: Array) -> Preconditioner:
        spread = spread[: self._size]
        return Preconditioner.plain(centre[: self._size], np.where(spread > 0, spread, spread.max() or 1.0))


class _CoefficientScaling:
    """The coefficients of a linear model.

    The features are standardised. They are also centred and whitened, unless there are bounds, which must stay on
    single coordinates.
    """

    def __init__(self, problem: Problem, loss: SingleIndexLoss) -> None:
        assert isinstance(problem.domain, Unbounded)
        lower, fitted = problem.domain.lower, problem.fitted
        self._data, self._loss, self._size = problem.data, loss, len(lower)
        self._bounded = bool(np.isfinite(lower).any())
        self._centred = loss.intercept and not self._bounded
        # A coefficient also multiplies the adversary's moves, which may be far longer than its feature's deviation.
        self._moves = (
            fitted.radius * fitted.ball.scales if isinstance(fitted, MovesScenarios) else np.zeros(loss.width)
        )

    def is_inflated(self, rough: Array) -> bool:
        """Whether some column's size far exceeds its `rough` spread. Without centring, an offset counts as size."""
        data = self._data
        sizes = data.deviation if self._centred else np.hypot(data.deviation, data.mean_of(None))
        inflated = (rough > 0) & (sizes > _MOST_INFLATED * np.maximum(rough, self._moves))
        return bool(inflated[:-1].any() or (inflated[-1] and not self._loss.classes))

    def from_moments(self) -> Preconditioner:
        data, whitening = self._data, None
        if self._centred and self._loss.width - 1 <= min(_MOST_WHITENED, data.count):
            sizes = np.maximum(data.deviation, self._moves)
            shares = (data.deviation / np.where(sizes > 0, sizes, 1.0))[:-1]  # of each size, from the data
            correlation = correlations(data)[:-1, :-1] * np.outer(shares, shares)
            np.fill_diagonal(correlation, 1.0)
            values, vectors = np.linalg.eigh(correlation)
            whitening = (vectors / np.sqrt(values.clip(0) + _RIDGE)) @ vectors.T
        return self.from_columns(data.mean_of(None), data.deviation, whitening)

    def from_columns(self, centre: Array, spread: Array, whitening: Array | None = None) -> Preconditioner:
        loss = self._loss
        count, features = loss.outputs, loss.width - 1
        unit = 1.0 if class_count(loss) else spread[-1] or abs(centre[-1]) or 1.0  # of the scores
        own = (spread if loss.intercept else np.hypot(spread, centre))[:-1]
        sizes = np.maximum(own, self._moves[:-1])
        # A constant feature's coefficient stays at 0, unless there are bounds, which are divided by these scales.
        scales = np.divide(unit, sizes, out=np.full(features, 1.0 if self._bounded else 0.0), where=own > 0)
        origin = np.zeros(self._size)
        intercepts = count if loss.intercept else 0
        if loss.intercept and not class_count(loss):
            origin[-1] = centre[-1]
        if not self._centred:
            return Preconditioner.plain(
                origin, np.r_[np.tile(scales, count), np.full(intercepts, unit)], intercepts
            )

        def forward(y: Array) -> Array:
            rows = y[:-count].reshape(count, features)
            rows = (rows if whitening is None else rows @ whitening) * scales
            return np.concatenate([rows.reshape(-1), unit * y[-count:] - rows @ centre[:-1]])

        def backward(gradient: Array) -> Array:
            rows = gradient[:-count].reshape(count, features) - gradient[-count:, None] * centre[:-1]
            rows = rows * scales if whitening is None else (rows * scales) @ whitening
            return np.concatenate([rows.reshape(-1), unit * gradient[-count:]])

        return Preconditioner(origin, forward, backward, count)
