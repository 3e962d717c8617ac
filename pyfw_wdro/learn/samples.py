"""The rows that a model is fitted to: their weights, and the statistics that set up its problem.

`weights` are (N,) probabilities, or None for equal ones. A row of weight 0 has no effect on any result here.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyfw_wdro.arrays import Array
from pyfw_wdro.labels import is_series, values_of
from pyfw_wdro.losses import Linear
from pyfw_wdro.scenarios.base import Scenarios
from pyfw_wdro.scenarios.given_weights import checked_weights

_SAMPLED = 32  # rows, which are enough for rough quartiles
_FAR = 10  # interquartile ranges beyond a quartile, from which on a target is an outlier
# How many times larger than most rows a centre may be. Subtracting it costs those rows as many times their precision.
_LARGEST_CENTRE = 1e4


def probabilities(sample_weight: Any, count: int) -> Array | None:
    """scikit-learn's `sample_weight`, checked and scaled to a sum of 1. A Series must be in the order of the rows."""
    given = values_of(sample_weight) if is_series(sample_weight) else sample_weight
    weights = checked_weights("sample_weight", given, None, count)
    return None if weights is None or not np.ptp(weights) else weights / weights.sum()


def present(rows: NDArray[Any], weights: Array | None) -> NDArray[Any]:
    """The `rows` whose weight is above 0."""
    return rows if weights is None or weights.all() else rows[weights > 0]


def empirical(rows: NDArray[Any], weights: Array | None = None) -> Scenarios:
    """The empirical distribution of rows of any shape, for its statistics."""
    loss = Linear().flatten(rows.shape[1:], rows.shape[1:])
    return Scenarios(present(rows, weights), loss, None if weights is None else present(weights, weights))


def centre_of(X: Array, weights: Array | None) -> Array:
    """A point to subtract from the features: the mean, moved to where it does not round most rows away."""
    if weights is None:
        return X.mean(axis=0).clip(*_quartiles(X, None))
    weighted = (weights @ X).clip(*_quartiles(X, weights))
    # An outlier with most of the weight takes the weighted quartiles with it.
    unweighted = _quartiles(present(X, weights), None)
    too_large = np.abs(weighted) > _LARGEST_CENTRE * np.abs(unweighted).max(axis=0)
    return np.where(too_large, weighted.clip(*unweighted), weighted)


def target_range(y: Array, weights: Array | None) -> tuple[float, float]:
    """The middle and the half-width of a range that holds the targets, but for far outliers."""
    lower, upper = _quartiles(y, weights)
    y = present(y, weights)
    if upper > lower:
        y = y.clip(lower - _FAR * (upper - lower), upper + _FAR * (upper - lower))
    return float(y.max() + y.min()) / 2, float(np.ptp(y)) or 1.0


def _quartiles(rows: Array, weights: Array | None) -> tuple[Array, Array]:
    """Estimates of the lower and the upper quartile of each column, from a systematic sample of the rows."""
    if weights is None:
        sample = rows[:: max(1, len(rows) // _SAMPLED)]
    else:
        sample = rows[weights.cumsum().searchsorted((np.arange(_SAMPLED) + 0.5) / _SAMPLED)]
    sample = np.sort(sample, axis=0)
    return sample[len(sample) // 4], sample[-1 - len(sample) // 4]
