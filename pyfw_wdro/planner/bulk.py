"""Robust estimates of where most scenarios lie, under their weights. Only sums over rows leave a part of the data."""

import math

import numpy as np

from pyfw_wdro.arrays import Array, Indices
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
    logarithms, shares = data.average(_log_distances, pairs, cap)
    if data.count >= 2 * pairs and (shares[varies] * pairs < _FEWEST_DISTINCT).any():
        logarithms, shares = data.average(_log_distances, data.count, cap)
    return np.where(varies & (shares > 0), _geometric_mean(logarithms, shares), data.deviation)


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
        offsets, weights = data.expectation(_weiszfeld_terms, centre, spread)
        step = offsets / weights
        centre = centre + step
        if (np.abs(step) <= 0.01 * spread).all():
            break
    return centre


def typical_loss(data: Scenarios, z: Array) -> float:
    """The geometric mean size of the losses at `z` that are not 0, or 1 if they all are."""
    return float(_geometric_mean(*data.average(_log_losses, z)))


def _log_terms(sizes: Array) -> Array:
    """For each row of `sizes`: their logarithms, with 0 for a size of 0, and which are positive; shape (B, 2, …)."""
    positive = sizes > 0
    return np.stack([np.log(np.where(positive, sizes, 1.0)), positive], axis=1)


def _geometric_mean(logarithms: Array, shares: Array) -> Array:
    """Of the positive sizes, from the two means of their `_log_terms`."""
    return np.exp(logarithms / np.where(shares > 0, shares, 1.0))


@sums_over_rows
def _log_losses(part: Scenarios, z: Array) -> Array:
    return part.weights @ _log_terms(np.abs(part.losses(z)))


@sums_over_rows
def _log_distances(part: Scenarios, pairs: int, cap: Array | float) -> Array:
    """The mean `_log_terms` of the distances within about `pairs` pairs of rows; shape (2, width)."""
    rows, partners = _paired_rows(part, pairs)
    sums = np.zeros((2, part.loss.width))
    for first, second in zip(part.chunks(rows), part.chunks(partners), strict=True):
        sums += _log_terms(np.minimum(np.abs(first - second), cap)).sum(axis=0)
    return sums / len(rows)


def _paired_rows(part: Scenarios, pairs: int) -> tuple[Indices, Indices]:
    """A systematic sample in proportion to the weights. Neighbours are often alike, so partners lie half-way round."""
    if part.given_weights is None:
        rows = np.arange(0, part.count, max(1, part.count // pairs))
        return rows, (rows + part.count // 2) % part.count
    rows = part.weights.cumsum()[:-1].searchsorted((np.arange(pairs) + 0.5) / pairs)
    return rows, np.roll(rows, pairs // 2)


@sums_over_rows
def _weiszfeld_terms(points: Array, centre: Array, spread: Array) -> Array:
    """Each point's offset from `centre` times its Weiszfeld weight, and that weight; shape (B, 2, width)."""
    offsets = points - centre
    weights = 1 / (1 + np.abs(offsets) / spread)
    return np.stack([weights * offsets, weights], axis=1)
