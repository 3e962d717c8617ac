"""Fits a `Wasserstein` to one problem's loss and scenarios, and refuses what cannot be solved rightly."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyfw_wdro.ambiguity.estimation import FEWEST_SCENARIOS, estimate_metric
from pyfw_wdro.ambiguity.geometry import Geometry
from pyfw_wdro.ambiguity.given import given_metric
from pyfw_wdro.ambiguity.metric import Metric
from pyfw_wdro.ambiguity.wasserstein import Wasserstein
from pyfw_wdro.arrays import Array
from pyfw_wdro.data.scenarios import Data
from pyfw_wdro.errors import InputError, UnsupportedError
from pyfw_wdro.losses.base import AffineLoss

_WIDEST_SHARED = 2000  # numbers in a scenario, whose covariance the parts of sharded data send


def fit_geometry(ball: Wasserstein, data: Data) -> Geometry | None:
    """None where nothing can move."""
    loss, support = data.loss, _support(ball, data)
    if not ball.size:
        return None
    if loss.positive and (support is None or support[0].min() <= 0):
        raise UnsupportedError(f"{loss.name} needs Wasserstein(support=(lower, upper)) with lower above 0.")
    diagonal, name = _diagonal_reason(ball, data), metric_name(ball, data)
    if loss.groups > 1 and ball.order != ball.norm and (support or ball.order == 2):
        raise UnsupportedError(
            f"{loss.name} with several items needs order equal to norm, or order=1 without a support; "
            f"got order={ball.order}, norm={ball.norm:g}."
        )
    if name in ("given", "identity"):
        if support and loss.width < np.prod(data.shape):
            raise UnsupportedError(
                f"{loss.name} with a support needs metric='scaled', which bounds each pair."
            )
        metric = given_metric(
            ball.metric, (loss.width - 1,) if loss.labelled else data.shape, loss, ball.norm
        )
        if loss.labelled:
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
    flip = ball.label_cost**ball.order if ball.label_cost and loss.classes else 0.0
    if ball.label_cost and not flip:
        if not loss.labelled:
            raise UnsupportedError(f"{loss.name} has no label, which label_cost needs.")
        metric = _with_target(
            metric, (1.0 if name in ("given", "identity") else data.deviation[-1]) / ball.label_cost
        )
    geometry = Geometry(metric, ball.size, int(ball.order), ball.norm, support, flip)
    if not metric.rank and not flip:
        return None
    return geometry if ball.rule else resized(geometry, ball.size, data)


def _with_target(metric: Metric, scale: float) -> Metric:
    last = np.eye(1, len(metric.diagonal), len(metric.diagonal) - 1)[0] * scale
    if metric.factor.size and not metric.diagonal.any():
        return replace(metric, factor=np.column_stack([metric.factor, last]))
    return replace(metric, diagonal=metric.diagonal + last**2)


def resized(geometry: Geometry, radius: float, data: Data) -> Geometry:
    loss = data.loss
    if (
        loss.rising and geometry.metric.factor.size
    ):  # under a diagonal metric the adversary only raises numbers
        least = data.lowest * loss.tail.mass if loss.tail else data.mean_of(None)
        if (least < radius * geometry.leverage(loss.tail) * geometry.scales).any():
            raise UnsupportedError(
                f"{loss.name} is convex only while no number turns negative, which this metric allows at "
                f"radius {radius:g}. Use metric='scaled', or a smaller radius."
            )
    return replace(geometry, radius=radius)


def without_slack_support(geometry: Geometry, data: Data, nonnegative: Callable[[], bool]) -> Geometry:
    """Drop a support that no worst case can reach. `nonnegative()` says whether every decision is at least 0."""
    loss = data.loss
    if geometry.support is None or not isinstance(loss, AffineLoss):
        return geometry
    reach = geometry.radius * geometry.scales
    if loss.tail:  # the tail alone spends the budget, or most of it
        reach *= (
            1 / (1 - loss.tail.level)
            if geometry.order == 1
            else loss.tail.factors[1] / geometry.leverage(loss.tail)
        )
    room_above = (data.highest + reach <= geometry.support[1]).all()
    room_below = loss.rising or nonnegative() or (data.lowest - reach >= geometry.support[0]).all()
    return replace(geometry, support=None) if room_above and room_below else geometry


def metric_name(ball: Wasserstein, data: Data) -> str:
    name = ball.metric if isinstance(ball.metric, str) else "given"
    if name != "auto":
        return name
    too_wide = not data.local and data.loss.width > _WIDEST_SHARED
    return (
        "scaled"
        if _diagonal_reason(ball, data) or data.loss.rising or data.loss.labelled or too_wide
        else "mahalanobis"
    )


def _diagonal_reason(ball: Wasserstein, data: Data) -> str | None:
    needs = {
        "a support": ball.support is not None and any(np.isfinite(side).any() for side in ball.support),
        f"norm={ball.norm:g}": ball.norm != 2,
        "a loss of several items": data.loss.groups > 1,
    }
    return next((reason for reason, holds in needs.items() if holds), None)


def _support(ball: Wasserstein, data: Data) -> tuple[Array, Array] | None:
    if ball.support is None:
        return None
    try:
        lower, upper = (np.broadcast_to(np.asarray(side, float), data.shape) for side in ball.support)
    except ValueError:
        raise InputError(f"Each side of support must be a number or have shape {data.shape}.") from None
    if fault := data.first_fault(_outside, lower, upper):
        raise InputError(f"Scenario {fault[0][0]} holds {fault[1]}, which is outside the support.")
    if np.isinf(lower).all() and np.isinf(upper).all():
        return None
    return data.loss.fold(lower[None])[0], data.loss.fold(upper[None])[0]


def _outside(block: NDArray[Any], lower: Array, upper: Array) -> NDArray[Any]:
    return (block < lower) | (block > upper)
