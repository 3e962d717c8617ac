"""The mean of the largest entries, with its corners rounded off.

A softened maximum is `weights·x + slack`. It lies above the true one, while `weights·x` lies below it
everywhere, so a tangent of the softened function, less its slack, still proves a bound.
"""

import math

import numpy as np

from pyfw_wdro.arrays import Array


def top_weights(x: Array, mass: float, smoothing: float, sizes: Array | None = None) -> tuple[Array, float]:
    """The weights in [0, 1], summing to `mass`, that maximise `weights·x + slack`; and the slack.

    The slack is `temperature/2 · Σ w(1 − w)`, so only entries near the threshold are blurred. With `sizes`, each
    entry stands for that many equal ones.
    """
    if mass >= (len(x) if sizes is None else sizes.sum()):
        return np.ones(len(x)), 0.0
    if sizes is None:
        rank = len(x) - math.ceil(mass)
        x = x - np.partition(x, rank)[rank]
    else:
        order = np.argsort(-x)
        x = x - x[order[np.searchsorted(sizes[order].cumsum(), mass)]]
    weights = (x > smoothing) * 1.0
    near = (np.abs(x) <= smoothing).nonzero()[0]
    counts, left = (
        (np.ones(len(near)), mass - weights.sum()) if sizes is None else (sizes[near], mass - sizes @ weights)
    )
    if not smoothing:
        weights[near] = left / counts.sum()
        return weights, 0.0
    # Weight is clip(x/temperature − τ, 0, 1), and the total is piecewise linear in τ.
    scaled = x[near] / smoothing
    corners = np.concatenate([scaled, scaled - 1])
    order = (-corners).argsort()
    corners, slopes = corners[order], np.concatenate([counts, -counts])[order].cumsum()
    totals = np.zeros(len(corners))
    totals[1:] = (slopes[:-1] * (corners[:-1] - corners[1:])).cumsum()
    weights[near] = blurred = np.minimum(np.maximum(scaled - np.interp(left, totals, corners), 0.0), 1.0)
    return weights, smoothing / 2 * float(counts * blurred @ (1 - blurred))


def larger(first: Array, second: Array, smoothing: float) -> tuple[Array, Array, Array]:
    """The softened maximum, entry by entry; the share of `second` in it; and the slack."""
    lead = second - first
    share = (lead / smoothing + 0.5).clip(0, 1) if smoothing else (lead > 0).astype(float)
    smoothing_error = smoothing / 2 * share * (1 - share)
    return first + share * lead + smoothing_error, share, smoothing_error


def highest(heights: Array, smoothing: float) -> tuple[Array, Array, Array]:
    """Of heights (N, G, J): the softened maximum over J, summed over G; its slack; and each height's share in it."""
    top = heights.max(axis=2, keepdims=True)
    choice = np.exp((heights - top) / smoothing) if smoothing else (heights == top).astype(float)
    total = choice.sum(axis=2, keepdims=True)
    choice /= total
    excess = smoothing * np.log(total).sum(axis=(1, 2))
    return top.sum(axis=(1, 2)) + excess, excess - (choice * (heights - top)).sum(axis=(1, 2)), choice
