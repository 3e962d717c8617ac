"""Fits a `Wasserstein` to one problem's loss and scenarios, and refuses what cannot be solved rightly."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyfw_wdro.ambiguity.estimation import FEWEST_SCENARIOS, estimate_metric
from pyfw_wdro.ambiguity.geometry import Geometry
from pyfw_wdro.ambiguity.given import given_metric
from pyfw_wdro.ambiguity.wasserstein import Wasserstein
from pyfw_wdro.arrays import Array
from pyfw_wdro.data.scenarios import Data
from pyfw_wdro.errors import InputError, UnsupportedError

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
        metric = given_metric(ball.metric, data.shape, loss, ball.norm)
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
    geometry = Geometry(metric, ball.size, int(ball.order), ball.norm, support)
    if not metric.rank:
        return None
    return geometry if ball.rule else resized(geometry, ball.size, data)


def resized(geometry: Geometry, radius: float, data: Data) -> Geometry:
    loss = data.loss
    if (
        loss.rising and geometry.metric.factor.size
    ):  # under a diagonal metric the adversary only raises numbers
        least = data.lowest * (1 + loss.tail.weight) if loss.tail else data.mean_of(None)
        if (least < radius * geometry.leverage(loss.tail) * geometry.scales).any():
            raise UnsupportedError(
                f"{loss.name} is convex only while no number turns negative, which this metric allows at "
                f"radius {radius:g}. Use metric='scaled', or a smaller radius."
            )
    return replace(geometry, radius=radius)


def metric_name(ball: Wasserstein, data: Data) -> str:
    name = ball.metric if isinstance(ball.metric, str) else "given"
    if name != "auto":
        return name
    too_wide = not data.local and data.loss.width > _WIDEST_SHARED
    return "scaled" if _diagonal_reason(ball, data) or data.loss.rising or too_wide else "mahalanobis"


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
