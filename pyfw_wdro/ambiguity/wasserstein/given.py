"""Metrics that do not come from the data: the identity and the user's own."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyfw_wdro.arrays import Array, Shape, as_numbers
from pyfw_wdro.errors import InputError
from pyfw_wdro.labels import labels_of, matrix_in_order
from pyfw_wdro.losses.base import FlatLoss
from pyfw_wdro.scenarios.base import Scenarios
from pyfw_wdro.transport.metric import Metric


def given_metric(metric: str | ArrayLike, scenario: Shape, loss: FlatLoss, norm: float) -> Metric:
    """A metric stated on a scenario's own entries, carried over to the loss's coordinates."""
    size = math.prod(scenario)
    if isinstance(metric, str):
        return _diagonal("identity", np.ones(scenario), loss, norm)
    sigma = as_numbers("metric", metric).astype(float)
    if not np.isfinite(sigma).all():
        raise InputError("metric holds NaN or infinity.")
    if sigma.shape in (scenario, (size,)):
        return _diagonal("given", sigma.reshape(scenario), loss, norm)
    if sigma.shape != (size, size):
        raise InputError(
            f"metric has shape {sigma.shape}; expected variances of shape {scenario} "
            f"or a matrix of shape {(size, size)}."
        )
    variances = np.diag(sigma)
    if np.count_nonzero(sigma) == np.count_nonzero(variances):
        return _diagonal("given", variances.reshape(scenario), loss, norm)
    factor = loss.fold(_square_root(sigma).T.reshape(-1, *scenario)).T.copy()
    return Metric("given", np.zeros(len(factor)), factor)


def covariance_in_order(frame: Any, scenario: Shape) -> Array:
    """A covariance matrix with both axes in the order of the scenario. Labels on one axis alone stand for both."""
    index, header = labels_of(frame, 0), labels_of(frame, 1)
    if frame.shape[0] == frame.shape[1] and (index is None) != (header is None):
        named = frame.columns if index is None else frame.index
        # Numbers as labels may happen to be in order on one axis.
        if set(named) != set(range(len(named))):
            frame = frame.set_axis(named, axis=0).set_axis(named, axis=1)
    return matrix_in_order("metric", frame, scenario, scenario)


def _diagonal(name: str, variances: Array, loss: FlatLoss, norm: float) -> Metric:
    if (variances < 0).any():
        raise InputError("metric holds a negative variance. Use 0 for a number that must stay fixed.")
    # The scale of a sum of entries is the dual norm of their scales.
    if norm == 1:
        diagonal = loss.fold_largest(variances)
    elif norm == 2:
        diagonal = np.abs(loss.fold(variances[None])[0])  # the fold of a maximised loss may negate
    else:
        diagonal = loss.fold(np.sqrt(variances)[None])[0] ** 2
    idle = np.count_nonzero(variances) - np.count_nonzero(diagonal) if norm == 2 else 0
    return Metric(name, diagonal, np.zeros((len(diagonal), 0)), int(idle))


def shares_of_moves(metric: str | ArrayLike, norm: float, data: Scenarios) -> Array:
    """In what proportions the entries that `fold` adds up share a move, in the shape of a scenario.

    Under a given metric that is the cheapest way. Under an estimated one, it is as the entries vary in the data.
    """
    size = math.prod(data.shape)
    if data.loss.width == size:
        return np.ones(data.shape)
    if isinstance(metric, str):
        return np.ones(data.shape) if metric == "identity" else data.raw(slice(None)).std(axis=0)
    given = np.asarray(metric, float)
    variances = (given if given.size == size else np.diag(given)).reshape(data.shape)
    return variances if norm == 2 else np.sqrt(variances)


def _square_root(sigma: Array) -> Array:
    """A factor (size, rank) of `sigma`. Its rank is that of the correlation matrix, so that units play no part."""
    deviation = np.sqrt(np.abs(np.diag(sigma)))
    unit = np.where(deviation > 0, deviation, 1)
    correlation = sigma / np.outer(unit, unit)
    values, vectors = np.linalg.eigh(correlation)
    if not np.allclose(correlation, correlation.T) or values[0] < -1e-8 * values[-1]:
        raise InputError("metric must be a covariance matrix: symmetric and positive semidefinite.")
    kept = values > 1e-12 * values[-1]
    return deviation[:, None] * vectors[:, kept] * np.sqrt(values[kept])
