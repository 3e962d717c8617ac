"""Where most scenarios lie, whatever the outliers. Only sums over rows leave a part of the data."""

import math

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.clock import check_time
from pyfw_wdro.scenarios.base import Scenarios
from pyfw_wdro.scenarios.federation import sums_over_rows

_PAIRS = 64  # of rows; enough for an order of magnitude, and far cheaper than a pass
_FEWEST_DISTINCT = 8  # pairs; with fewer, the column is sparse and every row is read
_CAP = 10.0  # times the spread: the most that one distance counts for, once there is an estimate
_ROUNDS = 200


def rough_spread(data: Scenarios, cap: Array | float = math.inf) -> Array:
    """Each coordinate's geometric mean distance between two rows that differ in it; shape (width,).

    This needs no centre, and an outlier enters only by its logarithm. Where no pair differs, it is the deviation.
    """
    varies = data.deviation > 0
    pairs = _PAIRS if data.local else data.count  # what leaves a worker is a sum over all its rows
    logarithms, counts = data.total(_log_distances, pairs, cap)
    if data.count >= 2 * pairs and (counts[varies] < _FEWEST_DISTINCT).any():
        logarithms, counts = data.total(_log_distances, data.count, cap)
    return np.where(varies & (counts > 0), np.exp(logarithms / np.maximum(counts, 1)), data.deviation)


def bulk_spread(data: Scenarios, rough: Array) -> Array:
    """The `rough` spread, freed from the outliers by winsorising the distances until it settles; shape (width,)."""
    spread = rough
    for _ in range(_ROUNDS):
        check_time()
        before, spread = spread, rough_spread(data, _CAP * np.where(spread > 0, spread, np.inf))
        if (spread >= 0.9 * before).all():
            break
    return spread


def bulk_centre(data: Scenarios, spread: Array) -> Array:
    """Each coordinate's median, smoothed over `spread`, by Weiszfeld's reweighted means; shape (width,)."""
    centre, spread = data.mean_of(None), np.where(spread > 0, spread, np.inf)
    for _ in range(_ROUNDS):
        check_time()
        pulls, weights = data.total(_weighted_offsets, centre, spread)
        centre = centre + pulls / weights
        if (np.abs(pulls / weights) <= 0.01 * spread).all():
            break
    return centre


def typical_loss(data: Scenarios, z: Array) -> float:
    """The geometric mean size of the losses at `z` that are not 0, or 1 if they all are."""
    logarithms, count = data.total(_log_losses, z)
    return math.exp(logarithms / max(count, 1))


def _log_sums(sizes: Array) -> Array:
    """Down the rows: the sum of the logarithms of the sizes that are not 0, and then their number."""
    positive = sizes > 0
    return np.array([np.log(np.where(positive, sizes, 1.0)).sum(axis=0), positive.sum(axis=0)])


@sums_over_rows
def _log_losses(part: Scenarios, z: Array) -> Array:
    return _log_sums(np.abs(part.losses(z)))


@sums_over_rows
def _log_distances(part: Scenarios, pairs: int, cap: Array | float) -> Array:
    rows = np.arange(0, part.count, max(1, part.count // pairs))
    # Neighbouring rows are often alike, so each row is paired with one far from it.
    partners = (rows + part.count // 2) % part.count
    sums = np.zeros((2, part.loss.width))
    for first, second in zip(part.chunks(rows), part.chunks(partners), strict=True):
        sums += _log_sums(np.minimum(np.abs(first - second), cap))
    return sums


@sums_over_rows
def _weighted_offsets(part: Scenarios, centre: Array, spread: Array) -> Array:
    """The weighted sum of the offsets from `centre`, and the sum of the weights; shape (2, width)."""
    sums = np.zeros((2, part.loss.width))
    for chunk in part.chunks():
        offsets = chunk - centre
        weights = 1 / (1 + np.abs(offsets) / spread)
        sums[0] += (weights * offsets).sum(axis=0)
        sums[1] += weights.sum(axis=0)
    return sums
