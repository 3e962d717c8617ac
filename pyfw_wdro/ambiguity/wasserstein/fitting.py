"""Turns the options of a `Wasserstein` into a `TransportBall` for one loss, and refuses those that do not fit it."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from pyfw_wdro.ambiguity.wasserstein.estimation import FEWEST_SCENARIOS, estimate_metric
from pyfw_wdro.ambiguity.wasserstein.given import given_metric
from pyfw_wdro.ambiguity.wasserstein.support import folded_support
from pyfw_wdro.errors import InputError, UnsupportedError
from pyfw_wdro.losses.affine import group_count
from pyfw_wdro.losses.base import FlatLoss
from pyfw_wdro.losses.protocols import (
    Increasing,
    Labelled,
    NonnegativeScenarios,
    PositiveScenarios,
    class_count,
)
from pyfw_wdro.losses.two_stage import IntegerRecourse
from pyfw_wdro.scenarios.base import Scenarios
from pyfw_wdro.transport.ball import TransportBall
from pyfw_wdro.transport.metric import Metric

if TYPE_CHECKING:
    from pyfw_wdro.ambiguity.wasserstein.set import Wasserstein

# Each part of sharded data sends a covariance matrix, so for wider scenarios the default metric is diagonal.
_WIDEST_SHARDED_COVARIANCE = 2000


def fit_ball(options: "Wasserstein", data: Scenarios) -> TransportBall | None:
    """The ball in the coordinates of `data.loss`, or None where nothing can move."""
    loss = data.loss
    support = None if options.support is None else folded_support(options.support, data)
    if not options.size:
        return None
    if isinstance(loss, IntegerRecourse):
        raise UnsupportedError(
            f"{loss.name} jumps as a scenario moves, so its Wasserstein worst case is out of reach. Use a set that "
            "only changes the weights: ChiSquared, KullbackLeibler, Superquantile or MMD."
        )
    if isinstance(loss, PositiveScenarios) and (support is None or support[0].min() <= 0):
        raise UnsupportedError(f"{loss.name} needs Wasserstein(support=(lower, upper)) with lower above 0.")
    if group_count(loss) > 1:
        _check_several_items(options, loss, has_support=support is not None)
    metric, flip = _metric(options, data, has_support=support is not None), 0.0
    if options.label_cost:
        if not isinstance(loss, Labelled):
            raise UnsupportedError(f"{loss.name} has no label, which label_cost needs.")
        if class_count(loss):
            flip = _flip_cost(options.label_cost, options.order)
        else:
            unit = data.deviation[-1] if metric.is_estimated else 1.0
            metric = _with_moving_target(metric, unit / options.label_cost)
    if not metric.rank and not flip:
        return None
    ball = TransportBall(metric, options.size, options.order, options.norm, support, flip)
    return ball if options.rule else resized(ball, options.size, data)


def resized(ball: TransportBall, radius: float, data: Scenarios) -> TransportBall:
    """`ball` at `radius`. Refuses a radius at which an `Increasing` loss would no longer be convex."""
    loss = data.loss
    stays_nonnegative = ball.support is not None and ball.support[0].min() >= 0
    # Under a diagonal metric, the worst case only raises numbers.
    if isinstance(loss, Increasing) and ball.metric.factor.size and not stays_nonnegative:
        least = data.lowest * loss.tail.mass if loss.tail else data.mean_of(None)
        if (least < radius * ball.leverage(loss.tail) * ball.scales).any():
            raise UnsupportedError(
                f"{loss.name} is convex only while no number turns negative, which this metric allows at "
                f"radius {radius:g}. Use support=(0, numpy.inf), metric='scaled', or a smaller radius."
            )
    return replace(ball, radius=radius)


def metric_name(options: "Wasserstein", data: Scenarios) -> str:
    """One of "mahalanobis", "scaled", "identity" and "given"."""
    name = options.metric if isinstance(options.metric, str) else "given"
    if name != "auto":
        return name
    too_wide = not data.local and data.loss.width > _WIDEST_SHARDED_COVARIANCE
    if (
        too_wide
        or _needs_diagonal(options, data.loss)
        or isinstance(data.loss, NonnegativeScenarios | Labelled)
    ):
        return "scaled"
    return "mahalanobis"


def _flip_cost(label_cost: float, order: float) -> float:
    if order == np.inf:
        raise UnsupportedError(
            "At order=inf, label_cost would let either every class change or none, since each scenario has the whole "
            "radius. Leave it out, or use order=1 or order=2."
        )
    return label_cost**order


def _check_several_items(options: "Wasserstein", loss: FlatLoss, has_support: bool) -> None:
    if options.order == np.inf:
        if options.norm == 1:
            raise UnsupportedError(
                f"{loss.name} with several items needs norm=2 or norm=numpy.inf at order=inf."
            )
    elif options.order != options.norm and (has_support or options.order == 2):
        raise UnsupportedError(
            f"{loss.name} with several items needs order equal to norm, or order=1 without a support; "
            f"got order={options.order}, norm={options.norm:g}."
        )


def _metric(options: "Wasserstein", data: Scenarios, has_support: bool) -> Metric:
    """The metric in the coordinates of the loss, with any label fixed."""
    loss, name = data.loss, metric_name(options, data)
    if name in ("given", "identity"):
        if has_support and loss.width < math.prod(data.shape):
            raise UnsupportedError(
                f"{loss.name} with a support needs metric='mahalanobis' or 'scaled', which move each pair as one."
            )
        shape = (loss.width - 1,) if isinstance(loss, Labelled) else data.shape
        metric = given_metric(options.metric, shape, loss, options.norm)
        if isinstance(loss, Labelled):
            diagonal, factor = np.append(metric.diagonal, 0), np.pad(metric.factor, ((0, 1), (0, 0)))
            metric = replace(metric, diagonal=diagonal, factor=factor)
    else:
        _check_enough_scenarios(data)
        metric = estimate_metric(name, data)
    reason = _needs_diagonal(options, loss)
    if reason and (name == "mahalanobis" or metric.factor.size):
        raise UnsupportedError(
            f"With {reason} the metric must be diagonal: 'scaled', 'identity' or variances."
        )
    return metric


def _check_enough_scenarios(data: Scenarios) -> None:
    if data.effective_count >= FEWEST_SCENARIOS:
        return
    found = f"{data.count} scenario(s)"
    if data.given_weights is not None:
        found += f" whose weights make them count as {math.floor(100 * data.effective_count) / 100:g}"
    raise InputError(
        f"A metric cannot be estimated from {found}; that takes {FEWEST_SCENARIOS}. "
        "Pass Wasserstein(radius, metric=variances), or metric='identity' with the radius in the data's own units."
    )


def _needs_diagonal(options: "Wasserstein", loss: FlatLoss) -> str | None:
    """What rules out a metric with correlations, in words, if anything does."""
    if options.norm != 2:
        return f"norm={options.norm:g}"
    return "a loss of several items" if group_count(loss) > 1 else None


def _with_moving_target(metric: Metric, deviation: float) -> Metric:
    """`metric`, in which the last number moves independently of the others, with this deviation."""
    last = np.zeros(len(metric.diagonal))
    last[-1] = deviation
    if metric.factor.size and not metric.diagonal.any():
        return replace(metric, factor=np.column_stack([metric.factor, last]))
    return replace(metric, diagonal=metric.diagonal + last**2)
