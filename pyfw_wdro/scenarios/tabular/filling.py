"""Fills gaps so that a column with few observations looks more uncertain, and never less.

A column's mean in every gap would shrink its variance, and a robust decision would then favour what is least known.
Here a column with n of N cells observed gets N/n times its observed variance, which is the factor by which its mean is
less certain than that of a full column. The filled cells follow the other columns as far as the observed ones do, so
that a gap does not pass for diversification either.
"""

import numpy as np
from scipy.optimize import brentq

from pyfw_wdro.arrays import Array

FEWEST_OBSERVED = 3  # numbers in a column; fewer say nothing of its spread


def filled(values: Array) -> Array:
    """A copy of `values` (N, columns) without NaN. Each row has a number. The same input gives the same result."""
    missing = np.isnan(values)
    means, deviations = np.nanmean(values, axis=0), np.nanstd(values, axis=0, ddof=1)
    scores = np.nan_to_num((values - means) / np.where(deviations > 0, deviations, 1))
    totals, counts = scores.sum(axis=1), (~missing).sum(axis=1)
    noise = np.random.default_rng(0)
    complete = values.copy()
    for place in np.flatnonzero(missing.any(axis=0)):
        gaps = missing[:, place]
        # The common factor is the mean z-score of the other columns in each row.
        factor = (totals - scores[:, place]) / np.maximum(counts - ~gaps, 1)
        correlation = float(np.mean(_standardised(factor[~gaps]) * _standardised(scores[~gaps, place])))
        pattern = correlation * _standardised(factor[gaps])
        pattern += np.sqrt(max(1 - correlation**2, 1e-6)) * _standardised(noise.standard_normal(len(pattern)))
        pattern = _standardised(pattern) if len(pattern) > 1 else np.ones(1)
        complete[gaps, place] = _spread(values[~gaps, place], pattern)
    return complete


def _spread(observed: Array, pattern: Array) -> Array:
    """Numbers around the observed mean, in this pattern, that give the column its wider variance.

    A column that was never negative, such as a travel time, stays so.
    """
    mean, deviation = observed.mean(), observed.std(ddof=1)
    if not deviation:
        return np.full(len(pattern), mean)
    scores = (observed - mean) / deviation
    floor = -mean / deviation if observed.min() >= 0 else -np.inf
    wanted = (len(observed) + len(pattern)) / len(observed)

    def excess(scale: float) -> float:
        return float(np.concatenate([scores, np.maximum(scale * pattern, floor)]).var(ddof=1) - wanted)

    upper = 1.0
    while excess(upper) < 0:
        upper *= 2
    return np.maximum(
        mean + deviation * brentq(excess, 0, upper) * pattern, 0 if observed.min() >= 0 else -np.inf
    )


def _standardised(numbers: Array) -> Array:
    centred = numbers - numbers.mean()
    return centred / (centred.std() or 1)
