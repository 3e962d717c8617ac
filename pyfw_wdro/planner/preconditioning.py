"""Coordinates in which a problem without an LMO is well scaled, whatever the data's units and outliers."""

from dataclasses import replace

import numpy as np

from pyfw_wdro.algorithms.preconditioner import Preconditioner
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
_RIDGE = 0.03
# How far a column's size may exceed the spread of most of its rows. The curvature is misjudged by the square of this
# ratio, and the stopping rule of L-BFGS has a margin of 1,000.
_MOST_INFLATED = 30.0


def preconditioner_of(problem: Problem) -> Preconditioner:
    """From the data's means and deviations or, where outliers dominate those, from the bulk of its rows."""
    data, loss, size = problem.data, problem.data.loss, problem.domain.dimension
    if isinstance(loss, SingleIndexLoss):
        fit: _Coefficients | _Location = _Coefficients(problem, loss)
    elif isinstance(loss, Location):
        fit = _Location(data, size)
    else:
        return Preconditioner.unknown(size)
    rough = rough_spread(data)
    if not fit.is_inflated(rough):
        return fit.from_moments()
    spread = bulk_spread(data, rough)
    frame = fit.from_columns(bulk_centre(data, spread), spread)
    return replace(frame, bulk_loss=typical_loss(data, frame.origin))


class _Location:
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


class _Coefficients:
    """A linear model. Features are standardised and, unless that would tilt the bounds, centred and whitened."""

    def __init__(self, problem: Problem, loss: SingleIndexLoss) -> None:
        assert isinstance(problem.domain, Unbounded)
        lower, fitted = problem.domain.lower, problem.fitted
        self._data, self._loss, self._size = problem.data, loss, len(lower)
        self._bounded = bool(np.isfinite(lower).any())
        self._centred = loss.intercept and not self._bounded
        # A coefficient also meets the adversary's moves, which may be far longer than its feature varies.
        self._moves = (
            fitted.radius * fitted.ball.scales if isinstance(fitted, MovesScenarios) else np.zeros(loss.width)
        )

    def is_inflated(self, rough: Array) -> bool:
        """Without centring, an offset inflates a column as an outlier does."""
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
        loss, count, features = self._loss, self._loss.outputs, self._loss.width - 1
        unit = 1.0 if class_count(loss) else spread[-1] or abs(centre[-1]) or 1.0
        own = (spread if loss.intercept else np.hypot(spread, centre))[:-1]
        sizes = np.maximum(own, self._moves[:-1])
        scales = np.divide(unit, sizes, out=np.zeros(features) + self._bounded, where=own > 0)
        origin, intercepts = np.zeros(self._size), count * loss.intercept
        if loss.intercept and not class_count(loss):
            origin[-1] = centre[-1]
        if not self._centred:
            return Preconditioner.plain(
                origin, np.r_[np.tile(scales, count), [unit] * intercepts], intercepts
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
