"""Prediction bounds on the cost of later rows, from the losses of a rolling origin.

The held-out losses follow a local level model (Harvey, 1989): noise around a level that moves as a random walk. For
each ratio of the two variances the forecast is Student's t. Those are mixed by how well each ratio fits the losses.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pyfw_wdro.arrays import Array, Indices
from pyfw_wdro.losses.base import Tail
from pyfw_wdro.scenarios.tails import objective_terms

# Rows are averaged in blocks, which takes care of dependence between neighbours.
_BLOCKS, _MOST_BLOCKS = 24, 200
# Where the scenarios drift, the prior probability that the cost of a decision still does not.
# A higher one gives narrower intervals.
_STEADY = 0.2
_RATIOS = 12  # signal-to-noise ratios in the mixture, beside 0
# The mean excess over a tail's threshold, in standard deviations. At 0.95 it is 0.42 for a normal distribution,
# and 0.68 for Student's t with 5 degrees of freedom.
_EXCESS = 0.6


@dataclass(frozen=True)
class LossSeries:
    """Held-out losses (H,) in time order, and what they are to predict."""

    losses: Array
    times: Indices  # (H,), the place of each among all the rows
    weights: Array | None  # (H,)
    tail: Tail | None
    horizon: int  # the number of later rows
    drifts: bool


class _StudentMixture(NamedTuple):
    """A mixture of t distributions."""

    shares: Array
    centres: Array
    scales: Array
    freedom: int


def predicted(series: LossSeries, levels: Sequence[float], offsets: Array | float = 0.0) -> Array:
    """Quantiles at `levels` of the objective over the next `series.horizon` rows.

    With `offsets` (H,), they are those of the amount by which the objective exceeds its offset.
    """
    weights = np.ones(len(series.losses)) if series.weights is None else series.weights
    weights = weights / weights.sum()
    terms, tail_variance = _steady_terms(series, weights)
    terms = terms - offsets
    mean = float(weights @ terms)
    unit = float(np.abs(terms - mean).max())
    if unit <= 1e-12 * abs(mean):
        return np.full(len(levels), mean)
    standard = (terms - mean) / unit
    if not standard.min() < 0 < standard.max():  # a weight of nearly 1
        return np.full(len(levels), mean)
    mixture = _forecast(series, standard, weights, tail_variance / unit**2)
    low, high, *found = _quantiles(mixture, np.array([0.05, 0.95, *levels]))
    # The skew is 0 where the least and the greatest loss are equally far from the mean. Under drift, changes are taken
    # to be proportional to the level, so only the least loss counts.
    skew = -1 / standard.min() - (0 if series.drifts else 1 / standard.max())
    skewed = _skewed(mixture.freedom, np.array(levels), low, high, shift=1 / max(skew, 1e-6))
    return mean + unit * np.where(np.array(levels) > 0.5, np.maximum(found, skewed), found)


def _steady_terms(series: LossSeries, weights: Array) -> tuple[Array, float]:
    """Terms whose mean is the objective, and the variance of one row that they leave out.

    A tail holds a row or two, which show neither its variance nor its drift. So its share is spread over all the rows
    by their distance from the median, and its variance is at least that of an exponential tail.
    """
    losses, tail = series.losses, series.tail
    distances = np.abs(losses - np.median(losses))
    if tail is None or not weights @ distances:
        return objective_terms(losses, tail, weights), 0.0
    terms, plain = objective_terms(losses, tail, weights), (tail.mean + tail.weight) * losses
    steady = plain + distances * (weights @ (terms - plain)) / (weights @ distances)
    exponential = (tail.weight * _EXCESS) ** 2 * _variance(losses, weights) * (2 / (1 - tail.level) - 2)
    return steady, max(0.0, max(_variance(terms, weights), exponential) - _variance(steady, weights))


def _forecast(series: LossSeries, terms: Array, weights: Array, tail_variance: float) -> _StudentMixture:
    rows, horizon = len(terms), series.horizon
    count = min(rows, int(np.clip(rows // horizon, _BLOCKS, _MOST_BLOCKS)))
    starts = np.arange(count) * rows // count
    masses = np.maximum(np.add.reduceat(weights, starts), 1e-300)
    within = weights / np.repeat(masses, np.diff(starts, append=rows))
    means = np.add.reduceat(within * terms, starts)
    # A row of little weight says little, so a block's noise goes by its share of the effective rows.
    noise = (weights @ weights) / np.maximum(masses, 1e-9)
    elapsed = series.times - series.times[0] + 1.0
    times, now = np.add.reduceat(within * elapsed, starts), elapsed[-1]

    # A signal-to-noise ratio is the variance of the level's step in one row, over that of the noise.
    ratios, prior = np.zeros(1), np.ones(1)
    if series.drifts:
        ratios = np.append(0, np.geomspace(0.3 / count**2, 30, _RATIOS) * count**2 / (rows * now))
        prior = np.append(_STEADY, np.full(_RATIOS, (1 - _STEADY) / _RATIOS))

    # Kriging with an unknown mean, for all the ratios at once.
    covariances = np.diag(noise) + ratios[:, None, None] * np.minimum.outer(times, times)
    precisions = np.linalg.inv(covariances)
    sums = precisions.sum(axis=1)
    total = sums.sum(axis=1)
    level = sums @ means / total
    residuals = means - level[:, None]
    scores = np.einsum("qij,qj->qi", precisions, residuals)
    variance = np.maximum(np.vecdot(residuals, scores) / (count - 1), 1e-24)
    with_future = ratios[:, None] * times
    spread = (
        ratios * (now + horizon / 3 + 0.5) + 1 / horizon + (1 - np.vecdot(sums, with_future)) ** 2 / total
    )
    spread -= np.einsum("qi,qij,qj->q", with_future, precisions, with_future)
    of_tail = tail_variance * (weights @ weights + 1 / horizon)
    fit = np.linalg.slogdet(covariances)[1] + np.log(total) + (count - 1) * np.log(variance)
    shares = prior * np.exp((fit.min() - fit) / 2)
    centres = level + np.vecdot(with_future, scores)
    return _StudentMixture(shares / shares.sum(), centres, np.sqrt(variance * spread + of_tail), count - 1)


def _quantiles(mixture: _StudentMixture, levels: Array) -> Array:
    """By bisection between the least and the greatest quantile of the components."""
    from scipy.special import stdtr, stdtrit

    shares, centres, scales, freedom = mixture
    own = centres + scales * stdtrit(freedom, levels)[:, None]
    low, high = own.min(axis=1), own.max(axis=1)
    for _ in range(30 if len(shares) > 1 else 0):
        middle = (low + high) / 2
        is_below = stdtr(freedom, (middle[:, None] - centres) / scales) @ shares < levels
        low, high = np.where(is_below, middle, low), np.where(is_below, high, middle)
    return high


def _skewed(freedom: int, levels: Array, low: float, high: float, shift: float) -> Array:
    """The quantiles of a log-normal with the centre and the spread of the 90% interval from `low` to `high`.

    Its lower end lies `shift` below its median. It is needed since a short, skewed sample usually lacks large losses.
    """
    from scipy.special import stdtrit

    deviation = (high - low) / (2 * stdtrit(freedom, 0.95))
    sigma = math.sqrt(math.log1p((deviation / shift) ** 2))
    return (low + high) / 2 + shift * np.expm1(sigma * stdtrit(freedom, levels))


def _variance(values: Array, weights: Array) -> float:
    return float(weights @ (values - weights @ values) ** 2)
