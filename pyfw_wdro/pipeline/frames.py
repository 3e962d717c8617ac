"""Coordinates in which L-BFGS finds a problem well scaled, whatever the data's units."""

import numpy as np

from pyfw_wdro.ambiguity.estimation import correlations
from pyfw_wdro.arrays import Array
from pyfw_wdro.losses.inner import InnerLoss
from pyfw_wdro.methods.structure import Frame
from pyfw_wdro.problem import Problem

_MOST_WHITENED = 500  # features
_RIDGE = 0.03


def frame_of(problem: Problem) -> Frame:
    data, loss, size = problem.data, problem.data.loss, problem.domain.dimension
    assert problem.domain.open_from is not None
    if isinstance(loss, InnerLoss):
        return _for_coefficients(problem, loss, bool(np.isfinite(problem.domain.open_from).any()))
    if loss.placed:
        deviation = data.deviation[:size]
        return Frame.plain(
            data.mean_of(None)[:size], np.where(deviation > 0, deviation, deviation.max() or 1.0)
        )
    return Frame.unknown(size)


def _for_coefficients(problem: Problem, loss: InnerLoss, bounded: bool) -> Frame:
    """Features are standardised and, unless that would tilt the bounds, centred and whitened."""
    data, count, features = problem.data, loss.outputs, loss.width - 1
    mean, deviation = data.mean_of(None), data.deviation
    unit = 1.0 if loss.classes else deviation[-1] or abs(mean[-1]) or 1.0
    centred = loss.intercept and not bounded
    sizes = deviation[:-1] if loss.intercept else np.hypot(deviation, mean)[:-1]
    scales = np.divide(unit, sizes, out=np.zeros(features) + bounded, where=sizes > 0)
    origin = np.zeros(problem.domain.dimension)
    if loss.intercept and not loss.classes:
        origin[-1] = mean[-1]
    if not centred:
        return Frame.plain(
            origin, np.r_[np.tile(scales, count), [unit] * (count * loss.intercept)], count * loss.intercept
        )
    whiten = None
    if features <= min(_MOST_WHITENED, data.count):
        values, vectors = np.linalg.eigh(correlations(data)[:-1, :-1])
        whiten = (vectors / np.sqrt(values.clip(0) + _RIDGE)) @ vectors.T

    def forward(y: Array) -> Array:
        rows = y[:-count].reshape(count, features)
        rows = (rows if whiten is None else rows @ whiten) * scales
        return np.concatenate([rows.reshape(-1), unit * y[-count:] - rows @ mean[:-1]])

    def backward(gradient: Array) -> Array:
        rows = (gradient[:-count].reshape(count, features) - gradient[-count:, None] * mean[:-1]) * scales
        return np.concatenate(
            [(rows if whiten is None else rows @ whiten).reshape(-1), unit * gradient[-count:]]
        )

    return Frame(origin, forward, backward, count)
