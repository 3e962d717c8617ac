"""Nesterov smoothing of maxima, and of the sum of the largest entries.

A smoothed maximum is `weights·x + smoothing error`. It lies above the true one, while `weights·x` lies below that
everywhere. So a cut of the smoothed function, less the smoothing error, still proves a bound.
"""

import math

import numpy as np

from pyfw_wdro.arrays import Array

_SORTED = 2000  # entries; for fewer, one sort is quicker than a selection


def top_weights(x: Array, mass: float, smoothing: float, sizes: Array | None = None) -> tuple[Array, float]:
    """The weights in [0, 1], summing to `mass`, that maximise `weights·x + error`; and that smoothing error.

    The error is `smoothing/2 · Σ w(1 − w)`, so only entries near the threshold get a fractional weight. With `sizes`,
    which are positive and need not be whole, each entry stands for that many equal ones.
    """
    if mass >= (len(x) if sizes is None else sizes.sum()):
        return np.ones(len(x)), 0.0
    x = x - _threshold(x, mass, sizes)
    weights = (x > smoothing).astype(float)
    near = (np.abs(x) <= smoothing).nonzero()[0]
    counts = np.ones(len(near)) if sizes is None else sizes[near]
    left = mass - (weights.sum() if sizes is None else sizes @ weights)
    if not smoothing:
        weights[near] = min(max(left / counts.sum(), 0.0), 1.0)  # rounding can outweigh a tiny size
        return weights, 0.0
    # A weight is clip(x/smoothing − τ, 0, 1), so their total is piecewise linear in τ.
    scaled = x[near] / smoothing
    breakpoints = np.concatenate([scaled, scaled - 1])
    order = (-breakpoints).argsort()
    breakpoints, slopes = breakpoints[order], np.concatenate([counts, -counts])[order].cumsum()
    totals = np.zeros(len(breakpoints))
    totals[1:] = (slopes[:-1] * (breakpoints[:-1] - breakpoints[1:])).cumsum()
    weights[near] = partial = np.minimum(np.maximum(scaled - np.interp(left, totals, breakpoints), 0.0), 1.0)
    return weights, smoothing / 2 * float(counts * partial @ (1 - partial))


def _threshold(x: Array, mass: float, sizes: Array | None) -> float:
    """The entry at which the running total of the sizes, from the largest entry down, reaches `mass`."""
    if sizes is None:
        rank = len(x) - math.ceil(mass)
        return np.partition(x, rank)[rank]
    # Weighted quickselect: halve the candidates in linear time, until they are few enough to sort.
    while len(x) > _SORTED:
        order = x.argpartition(len(x) // 2)
        lower, upper = order[: len(x) // 2], order[len(x) // 2 :]
        above = float(sizes[upper].sum())
        kept, mass = (upper, mass) if above >= mass else (lower, mass - above)
        x, sizes = x[kept], sizes[kept]
    order = np.argsort(-x)
    return x[order[np.searchsorted(sizes[order[:-1]].cumsum(), mass)]]


def larger(first: Array, second: Array, smoothing: float) -> tuple[Array, Array, Array]:
    """The smoothed maximum, entry by entry; the share of `second` in it; and the smoothing error."""
    lead = second - first
    share = (lead / smoothing + 0.5).clip(0, 1) if smoothing else (lead > 0).astype(float)
    smoothing_error = smoothing / 2 * share * (1 - share)
    return first + share * lead + smoothing_error, share, smoothing_error


def highest(values: Array, smoothing: float) -> tuple[Array, Array, Array]:
    """Of values (N, G, J): the log-sum-exp over J, summed over G; its smoothing error; and each value's share."""
    top = values.max(axis=2, keepdims=True)
    choice = np.exp((values - top) / smoothing) if smoothing else (values == top).astype(float)
    total = choice.sum(axis=2, keepdims=True)
    choice /= total
    excess = smoothing * np.log(total).sum(axis=(1, 2))
    return top.sum(axis=(1, 2)) + excess, excess - (choice * (values - top)).sum(axis=(1, 2)), choice
