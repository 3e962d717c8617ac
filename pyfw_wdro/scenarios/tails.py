"""The CVaR of weighted scenarios: which of them are in the tail, and what the objective then is."""

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.losses.base import Tail
from pyfw_wdro.scenarios.base import Scenarios
from pyfw_wdro.smoothing import top_weights


def tail_shares(
    values: Array, level: float, weights: Array | None = None, smoothing: float = 0.0
) -> tuple[Array, float]:
    """The share in [0, 1] of each scenario that lies in the highest `1 − level` of the distribution of `values` (N,).

    `weights` (N,) are probabilities up to scale, and None makes them equal. Scenarios that tie at the threshold get
    the same share. The second result is the smoothing error of `E[share·value]`.
    """
    total = len(values) if weights is None else float(weights.sum())
    shares, smoothing_error = top_weights(values, (1 - level) * total, smoothing, weights)
    return shares, smoothing_error / total


def excesses(losses: Array, level: float, weights: Array | None = None) -> Array:
    """Rockafellar and Uryasev's terms `τ + (loss − τ)₊/(1 − level)`, whose weighted mean is the CVaR.

    `τ` is the `level` quantile along the last axis of `losses` (…, N). `weights` must broadcast to that shape.
    """
    weights = None if weights is None else np.broadcast_to(weights, losses.shape)
    threshold = np.quantile(losses, level, axis=-1, keepdims=True, method="inverted_cdf", weights=weights)
    return threshold + np.maximum(losses - threshold, 0) / (1 - level)


def objective_terms(losses: Array, tail: Tail | None, weights: Array | None = None) -> Array:
    """Terms (…, N) whose weighted mean is the objective that `tail` makes of `losses`."""
    return (
        losses if tail is None else tail.mean * losses + tail.weight * excesses(losses, tail.level, weights)
    )


def mean_cvar(losses: Array, tail: Tail | None, weights: Array | None = None) -> Array:
    """That objective, along the last axis. Without a tail it is the weighted mean."""
    weights = None if weights is None else np.broadcast_to(weights, losses.shape)
    return np.average(objective_terms(losses, tail, weights), axis=-1, weights=weights)


def cvar(losses: Array, level: float, weights: Array | None = None) -> Array:
    """The weighted mean of the highest `1 − level` of `losses`, along the last axis."""
    return mean_cvar(losses, Tail.cvar(level), weights)


def mean_cvar_gradient(data: Scenarios, features: Array, tail: Tail, smoothing: float) -> tuple[Array, float]:
    """The gradient in `features` of the mean-CVaR of `⟨features, ξ⟩`, and the smoothing error.

    The objective is `⟨features, gradient⟩` plus that error.
    """
    mass = (1 - tail.level) * data.count
    shares, smoothing_error = top_weights(data.project(features), mass, smoothing, data.relative_weights)
    factor = tail.excess_weight / data.count
    gradient = tail.mean * data.mean_of(None) + factor * data.combine(data.weighted(shares))
    return gradient, factor * smoothing_error
