"""The support of a Wasserstein ball: its bounds in the coordinates of the loss, and whether they can ever bind."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyfw_wdro.arrays import Array, blocks
from pyfw_wdro.errors import InputError
from pyfw_wdro.losses.affine import AffineLoss, PairCosts
from pyfw_wdro.losses.base import FlatLoss
from pyfw_wdro.losses.protocols import Increasing
from pyfw_wdro.scenarios.base import Scenarios
from pyfw_wdro.transport.ball import TransportBall
from pyfw_wdro.transport.metric import Metric

# Multiplications spent on proving that a support is slack. They take about 0.1 s, which a time limit can bear.
_MOST_PRODUCTS = 10**9


def folded_support(support: tuple[ArrayLike, ArrayLike], data: Scenarios) -> tuple[Array, Array] | None:
    """The lower and upper bounds (width,) on the points of the loss, or None if all are infinite."""
    try:
        lower, upper = (np.broadcast_to(np.asarray(side, float), data.shape) for side in support)
    except ValueError:
        raise InputError(f"Each side of support must be a number or have shape {data.shape}.") from None
    if fault := data.first_fault(_outside, lower, upper):
        raise InputError(f"Scenario {fault[0][0]} holds {fault[1]}, which is outside the support.")
    if np.isinf(lower).all() and np.isinf(upper).all():
        return None
    # A maximised loss may negate its scenarios, which swaps the sides.
    first, second = data.loss.fold(lower[None])[0], data.loss.fold(upper[None])[0]
    return np.minimum(first, second), np.maximum(first, second)


def clipped_to_support(scenarios: Array, support: tuple[ArrayLike, ArrayLike], loss: FlatLoss) -> Array:
    """Moved `scenarios` (B, …), in the user's shape and sign, with what rounding put outside the support removed."""
    lower, upper = (np.asarray(side, float) for side in support)
    inside = scenarios.clip(lower, upper)
    if isinstance(loss, PairCosts):
        # The support bounds the sum of a pair, so an entry's excess passes to its mirror entry.
        return (inside + (scenarios - inside).swapaxes(1, 2)).clip(lower, upper)
    return inside


def without_slack_support(
    ball: TransportBall, data: Scenarios, nonnegative: Callable[[], bool]
) -> TransportBall:
    """Drop a support that no worst case can reach. `nonnegative()` says whether every decision is at least 0."""
    loss = data.loss
    if ball.support is None or not isinstance(loss, AffineLoss):
        return ball
    lower, upper = ball.support
    length = ball.longest_move(loss.tail)
    if (data.highest + length * ball.scales > upper).any():
        return ball
    distances = (data.lowest - lower) / length
    if (distances >= ball.scales).all():
        return replace(ball, support=None)
    features_are_nonnegative = isinstance(loss, Increasing) or nonnegative()
    if features_are_nonnegative and _falls_within(ball.metric, distances):
        return replace(ball, support=None)
    return ball


def _falls_within(metric: Metric, distances: Array) -> bool:
    """Whether no unit move `Σφ/‖φ‖` with `φ ≥ 0` lowers a number by more than its distance.

    Only the factor can lower number `i`, by at most the length of its row. It does so through the negative
    covariances `Σ_ij⁻` alone, so by Cauchy-Schwarz the square of the fall is also at most `Σ_j (Σ_ij⁻)²/diagonal_j`.
    """
    doubtful = np.flatnonzero(np.vecdot(metric.factor, metric.factor) > distances**2)
    if len(doubtful) * metric.factor.size > _MOST_PRODUCTS:
        return False
    for part in blocks(len(doubtful), len(distances)):
        negative = np.minimum(metric.factor[doubtful[part]] @ metric.factor.T, 0)
        with np.errstate(divide="ignore"):
            falls = np.divide(negative**2, metric.diagonal, out=np.zeros(negative.shape), where=negative < 0)
        if (falls.sum(axis=1) > distances[doubtful[part]] ** 2).any():
            return False
    return True


def _outside(block: NDArray[Any], lower: Array, upper: Array) -> NDArray[Any]:
    return (block < lower) | (block > upper)
