"""Fits a `Wasserstein` to one problem's loss and scenarios, and refuses what cannot be solved rightly."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyfw_wdro.ambiguity.wasserstein.estimation import FEWEST_SCENARIOS, estimate_metric
from pyfw_wdro.ambiguity.wasserstein.given import given_metric
from pyfw_wdro.ambiguity.wasserstein.options import BallOptions
from pyfw_wdro.arrays import Array, blocks
from pyfw_wdro.errors import InputError, UnsupportedError
from pyfw_wdro.losses.affine import AffineLoss, group_count
from pyfw_wdro.losses.protocols import Increasing, Labelled, PositiveScenarios, class_count
from pyfw_wdro.scenarios.base import Scenarios
from pyfw_wdro.transport.ball import TransportBall
from pyfw_wdro.transport.metric import Metric

_WIDEST_SHARED = 2000  # numbers in a scenario, whose covariance the parts of sharded data send
_MOST_PRODUCTS = 10**9  # spent on proving that a support is slack; about 0.1 s, which a time limit can bear


def fit_ball(options: BallOptions, data: Scenarios) -> TransportBall | None:
    """None where nothing can move."""
    loss, support = data.loss, _support(options, data)
    if not options.size:
        return None
    if isinstance(loss, PositiveScenarios) and (support is None or support[0].min() <= 0):
        raise UnsupportedError(f"{loss.name} needs Wasserstein(support=(lower, upper)) with lower above 0.")
    diagonal, name = _diagonal_reason(options, data), metric_name(options, data)
    if group_count(loss) > 1 and options.order != options.norm and (support or options.order == 2):
        raise UnsupportedError(
            f"{loss.name} with several items needs order equal to norm, or order=1 without a support; "
            f"got order={options.order}, norm={options.norm:g}."
        )
    if name in ("given", "identity"):
        if support and loss.width < np.prod(data.shape):
            raise UnsupportedError(
                f"{loss.name} with a support needs metric='mahalanobis' or 'scaled', which move each pair as one."
            )
        metric = given_metric(
            options.metric,
            (loss.width - 1,) if isinstance(loss, Labelled) else data.shape,
            loss,
            options.norm,
        )
        if isinstance(loss, Labelled):
            metric = replace(
                metric, diagonal=np.append(metric.diagonal, 0), factor=np.pad(metric.factor, ((0, 1), (0, 0)))
            )
    elif data.count < FEWEST_SCENARIOS:
        raise InputError(
            f"A metric cannot be estimated from {data.count} scenario(s); that takes {FEWEST_SCENARIOS}. "
            "Pass Wasserstein(radius, metric=variances), or metric='identity' with the radius in the data's own units."
        )
    else:
        metric = estimate_metric(name, data)
    if diagonal and (name == "mahalanobis" or metric.factor.size):
        raise UnsupportedError(
            f"With {diagonal} the metric must be diagonal: 'scaled', 'identity' or variances."
        )
    flip = options.label_cost**options.order if options.label_cost and class_count(loss) else 0.0
    if options.label_cost and not flip:
        if not isinstance(loss, Labelled):
            raise UnsupportedError(f"{loss.name} has no label, which label_cost needs.")
        metric = _with_target(
            metric, (1.0 if name in ("given", "identity") else data.deviation[-1]) / options.label_cost
        )
    ball = TransportBall(metric, options.size, int(options.order), options.norm, support, flip)
    if not metric.rank and not flip:
        return None
    return ball if options.rule else resized(ball, options.size, data)


def _with_target(metric: Metric, scale: float) -> Metric:
    last = np.eye(1, len(metric.diagonal), len(metric.diagonal) - 1)[0] * scale
    if metric.factor.size and not metric.diagonal.any():
        return replace(metric, factor=np.column_stack([metric.factor, last]))
    return replace(metric, diagonal=metric.diagonal + last**2)


def resized(ball: TransportBall, radius: float, data: Scenarios) -> TransportBall:
    loss = data.loss
    stays_nonnegative = ball.support is not None and ball.support[0].min() >= 0
    # Under a diagonal metric the adversary only raises numbers.
    if isinstance(loss, Increasing) and ball.metric.factor.size and not stays_nonnegative:
        least = data.lowest * loss.tail.mass if loss.tail else data.mean_of(None)
        if (least < radius * ball.leverage(loss.tail) * ball.scales).any():
            raise UnsupportedError(
                f"{loss.name} is convex only while no number turns negative, which this metric allows at "
                f"radius {radius:g}. Use support=(0, numpy.inf), metric='scaled', or a smaller radius."
            )
    return replace(ball, radius=radius)


def without_slack_support(
    ball: TransportBall, data: Scenarios, nonnegative: Callable[[], bool]
) -> TransportBall:
    """Drop a support that no worst case can reach. `nonnegative()` says whether every decision is at least 0."""
    loss = data.loss
    if ball.support is None or not isinstance(loss, AffineLoss):
        return ball
    (lower, upper), length = ball.support, ball.longest_move(loss.tail)
    if (data.highest + length * ball.scales > upper).any():
        return ball
    distances = (data.lowest - lower) / length
    if (distances >= ball.scales).all() or (
        (isinstance(loss, Increasing) or nonnegative()) and _falls_within(ball.metric, distances)
    ):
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


def metric_name(options: BallOptions, data: Scenarios) -> str:
    name = options.metric if isinstance(options.metric, str) else "given"
    if name != "auto":
        return name
    too_wide = not data.local and data.loss.width > _WIDEST_SHARED
    return (
        "scaled"
        if _diagonal_reason(options, data) or isinstance(data.loss, (Increasing, Labelled)) or too_wide
        else "mahalanobis"
    )


def _diagonal_reason(options: BallOptions, data: Scenarios) -> str | None:
    needs = {
        f"norm={options.norm:g}": options.norm != 2,
        "a loss of several items": group_count(data.loss) > 1,
    }
    return next((reason for reason, holds in needs.items() if holds), None)


def _support(options: BallOptions, data: Scenarios) -> tuple[Array, Array] | None:
    if options.support is None:
        return None
    try:
        lower, upper = (np.broadcast_to(np.asarray(side, float), data.shape) for side in options.support)
    except ValueError:
        raise InputError(f"Each side of support must be a number or have shape {data.shape}.") from None
    if fault := data.first_fault(_outside, lower, upper):
        raise InputError(f"Scenario {fault[0][0]} holds {fault[1]}, which is outside the support.")
    if np.isinf(lower).all() and np.isinf(upper).all():
        return None
    return data.loss.fold(lower[None])[0], data.loss.fold(upper[None])[0]


def _outside(block: NDArray[Any], lower: Array, upper: Array) -> NDArray[Any]:
    return (block < lower) | (block > upper)
