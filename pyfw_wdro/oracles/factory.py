"""Picks an oracle from what the loss declares, and the smoothing constants that the user left open."""

import math
from collections.abc import Iterable

import numpy as np

from pyfw_wdro.ambiguity.metric import Metric
from pyfw_wdro.arrays import Array, Shape
from pyfw_wdro.clock import Clock
from pyfw_wdro.errors import UnsupportedError, check_choice
from pyfw_wdro.losses.base import AffineLoss, FlatLoss
from pyfw_wdro.oracles.base import Dual, Oracle
from pyfw_wdro.oracles.data import Data
from pyfw_wdro.oracles.exact import ExactOracle
from pyfw_wdro.oracles.plain import PlainOracle
from pyfw_wdro.oracles.surface import MOST_DIFFERENCES, Surface
from pyfw_wdro.oracles.tilted import TiltedOracle

ESTIMATORS = ("auto", "exact", "tilted", "plain")


def choose_estimator(estimator: str, loss: FlatLoss, metric: Metric | None) -> str:
    check_choice("estimator", estimator, ESTIMATORS)
    if metric is None:
        return "exact"
    if estimator == "auto":
        estimator = "exact" if isinstance(loss, AffineLoss) else "tilted"
    if estimator == "exact" and not isinstance(loss, AffineLoss):
        raise UnsupportedError(
            f"{loss.name} is not affine in the scenario, which estimator='exact' needs. Use 'tilted'."
        )
    if estimator == "tilted" and not loss.has_slopes and metric.rank > MOST_DIFFERENCES:
        raise UnsupportedError(
            f"{loss.name} needs grad_xi: finite differences stand in for up to {MOST_DIFFERENCES} "
            f"uncertain numbers, and a scenario has {metric.rank}."
        )
    return estimator


def build_oracle(
    estimator: str,
    data: Data,
    shape: Shape,
    generator: np.random.Generator,
    metric: Metric,
    dual: Dual,
    samples: int | None,
) -> Oracle:
    if estimator == "exact":
        return ExactOracle(data, shape, generator, metric, dual)
    kind = TiltedOracle if estimator == "tilted" else PlainOracle
    return kind(data, shape, generator, metric, dual, samples)


def steepness(data: Data, metric: Metric, radius: float, decisions: Iterable[Array]) -> float:
    """About the largest `‖∇_ξ f‖` at these decisions, from values alone. It sets the scale of `ε` and `λ`."""
    generator, largest = np.random.default_rng(0), 0.0
    points = data.points(np.linspace(0, data.count - 1, 16).astype(np.int64))
    step = radius / math.sqrt(metric.rank)
    for z in decisions:
        surface = Surface(data.loss, metric, z, radius, Clock())
        moved = surface.move(points, generator.normal(0.0, step, (len(points), metric.rank)))
        change = surface.values(moved) - surface.values(points)
        largest = max(largest, math.sqrt(change @ change / len(change)) / step)
    return largest or 1.0
