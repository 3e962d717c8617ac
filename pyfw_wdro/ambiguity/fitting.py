"""Fits a `Wasserstein` to one problem's loss and scenarios, and refuses what cannot be solved rightly."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyfw_wdro.ambiguity.estimation import FEWEST_SCENARIOS, estimate_metric
from pyfw_wdro.ambiguity.geometry import Geometry
from pyfw_wdro.ambiguity.given import given_metric
from pyfw_wdro.ambiguity.wasserstein import Wasserstein
from pyfw_wdro.arrays import Array, blocks
from pyfw_wdro.errors import InputError, UnsupportedError
from pyfw_wdro.losses.base import FlatLoss


def fit_geometry(
    ball: Wasserstein, loss: FlatLoss, scenarios: NDArray[Any], table: Callable[[], Array]
) -> Geometry | None:
    """None where nothing can move. `table` gives the folded scenarios, for a metric that is estimated."""
    support = _support(ball, loss, scenarios)
    if not ball.radius:
        return None
    if loss.positive and (support is None or support[0].min() <= 0):
        raise UnsupportedError(f"{loss.name} needs Wasserstein(support=(lower, upper)) with lower above 0.")
    needs = {
        "a support": support,
        f"norm={ball.norm:g}": ball.norm != 2,
        "a loss of several items": loss.groups > 1,
    }
    diagonal = next((reason for reason, holds in needs.items() if holds), None)
    if loss.groups > 1 and ball.order != ball.norm and (support or ball.order == 2):
        raise UnsupportedError(
            f"{loss.name} with several items needs order equal to norm, or order=1 without a support; "
            f"got order={ball.order}, norm={ball.norm:g}."
        )
    name = ball.metric if isinstance(ball.metric, str) else "given"
    if name == "auto":
        name = "scaled" if diagonal or loss.rising else "mahalanobis"
    if name in ("given", "identity"):
        if support and loss.width < scenarios[0].size:
            raise UnsupportedError(
                f"{loss.name} with a support needs metric='scaled', which bounds each pair."
            )
        metric = given_metric(ball.metric, scenarios.shape[1:], loss, ball.norm)
    elif len(scenarios) < FEWEST_SCENARIOS:
        raise InputError(
            f"A metric cannot be estimated from {len(scenarios)} scenario(s); that takes {FEWEST_SCENARIOS}. "
            "Pass Wasserstein(radius, metric=variances), or metric='identity' with the radius in the data's own units."
        )
    else:
        metric = estimate_metric(name, table())
    if diagonal and (name == "mahalanobis" or metric.factor.size):
        raise UnsupportedError(
            f"With {diagonal} the metric must be diagonal: 'scaled', 'identity' or variances."
        )
    geometry = Geometry(metric, float(ball.radius), int(ball.order), ball.norm, support)
    if loss.rising and metric.factor.size:  # under a diagonal metric the adversary only ever raises a number
        least = table().min(axis=1) * (1 + loss.tail.weight) if loss.tail else table().mean(axis=1)
        if (least < ball.radius * geometry.leverage(loss.tail) * geometry.scales).any():
            raise UnsupportedError(
                f"{loss.name} is convex only while no number turns negative, which this metric allows at "
                f"radius {ball.radius:g}. Use metric='scaled', or a smaller radius."
            )
    return geometry if metric.rank else None


def _support(ball: Wasserstein, loss: FlatLoss, scenarios: NDArray[Any]) -> tuple[Array, Array] | None:
    if ball.support is None:
        return None
    try:
        lower, upper = (
            np.broadcast_to(np.asarray(side, float), scenarios.shape[1:]) for side in ball.support
        )
    except ValueError:
        raise InputError(
            f"Each side of support must be a number or have shape {scenarios.shape[1:]}."
        ) from None
    for rows in blocks(len(scenarios), scenarios[0].size):
        outside = np.argwhere((scenarios[rows] < lower) | (scenarios[rows] > upper))
        if len(outside):
            value = scenarios[rows][tuple(outside[0])]
            raise InputError(
                f"Scenario {rows.start + outside[0][0]} holds {value}, which is outside the support."
            )
    if np.isinf(lower).all() and np.isinf(upper).all():
        return None
    return loss.fold(lower[None])[0], loss.fold(upper[None])[0]
