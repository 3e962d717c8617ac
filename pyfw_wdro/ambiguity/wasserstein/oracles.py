"""Which oracle finds the worst case of a loss over a Wasserstein ball."""

import math
from collections.abc import Iterable

import numpy as np

from pyfw_wdro.arrays import Array, Shape
from pyfw_wdro.errors import UnboundedError, UnsupportedError
from pyfw_wdro.losses.affine import AffineLoss, PiecewiseLoss
from pyfw_wdro.losses.base import FlatLoss
from pyfw_wdro.losses.protocols import HasGradXi
from pyfw_wdro.losses.single_index import SingleIndexLoss
from pyfw_wdro.oracles.base import Dual, Oracle, OracleOptions
from pyfw_wdro.oracles.wasserstein.affine import AffineOracle
from pyfw_wdro.oracles.wasserstein.bounded import BoundedAffineOracle
from pyfw_wdro.oracles.wasserstein.inner_problem import MOST_DIFFERENCES, InnerProblem
from pyfw_wdro.oracles.wasserstein.piecewise import PiecewiseOracle
from pyfw_wdro.oracles.wasserstein.plain import PlainOracle
from pyfw_wdro.oracles.wasserstein.single_index import SingleIndexOracle
from pyfw_wdro.oracles.wasserstein.tilted import TiltedOracle
from pyfw_wdro.scenarios.base import Scenarios
from pyfw_wdro.transport.ball import TransportBall


def choose_estimator(estimator: str, loss: FlatLoss, ball: TransportBall, smooth: bool) -> str:
    """Refuses, by name, a combination that would give a wrong answer."""
    scalar = isinstance(loss, SingleIndexLoss) and not (smooth or ball.support or loss.tail)
    if estimator == "auto":
        estimator = "exact" if scalar or isinstance(loss, PiecewiseLoss) else "tilted"
    if estimator == "exact" and isinstance(loss, SingleIndexLoss):
        _check_inner(loss, ball, scalar)
    elif estimator == "exact" and not isinstance(loss, PiecewiseLoss):
        raise UnsupportedError(
            f"{loss.name} is not affine in the scenario, which estimator='exact' needs. Use 'tilted'."
        )
    elif ball.flip:
        raise UnsupportedError(
            "Only estimator='exact' flips labels, and it takes neither a support nor epsilon."
        )
    if estimator != "exact" and loss.tail and (smooth or isinstance(loss, PiecewiseLoss)):
        remedy = "estimator='exact'" if isinstance(loss, PiecewiseLoss) else "no smoothing"
        raise UnsupportedError(
            f"{loss.name} needs {remedy}: the threshold of its tail cannot come from samples."
        )
    if estimator != "plain" and smooth and not ball.gaussian:
        raise UnsupportedError(
            f"With {ball.name}, only estimator='plain' has the smoothing that epsilon and multiplier='joint' need."
        )
    if estimator == "tilted":
        if ball.norm not in (2, ball.order) and (ball.order == 2 or ball.support):
            raise UnsupportedError(
                f"{loss.name} cannot be searched under {ball.name}. Use norm=2, order and norm 1, order=1 "
                "without a support, or a loss of affine pieces."
            )
        if not isinstance(loss, HasGradXi) and ball.metric.rank > MOST_DIFFERENCES:
            raise UnsupportedError(
                f"{loss.name} needs grad_xi: finite differences stand in for up to {MOST_DIFFERENCES} "
                f"uncertain numbers, and a scenario has {ball.metric.rank}."
            )
    return estimator


def _check_inner(loss: SingleIndexLoss, ball: TransportBall, scalar: bool) -> None:
    if not scalar:
        raise UnsupportedError(
            f"With a support, a tail or smoothing, {loss.name[4:]} needs estimator='tilted'."
        )
    if ball.order == 1 and loss.extremes is None:
        raise UnboundedError(f"{loss.name} has an infinite worst case at order=1. Use order=2, or a support.")
    if ball.order == 2 and ball.norm != 2 and loss.outputs > 1:
        raise UnsupportedError(f"{loss.name} on more than two classes needs order=1 or norm=2.")


def build_oracle(
    estimator: str, data: Scenarios, shape: Shape, ball: TransportBall, dual: Dual, options: OracleOptions
) -> Oracle:
    loss, common = data.loss, (data, shape, options.generator(), ball, dual)
    if estimator != "exact":
        return (TiltedOracle if estimator == "tilted" else PlainOracle)(*common, options.samples)
    if isinstance(loss, SingleIndexLoss):
        return SingleIndexOracle(*common)
    if isinstance(loss, AffineLoss) and ball.support and ball.norm == 2:
        return BoundedAffineOracle(*common)
    if isinstance(loss, AffineLoss) and not ball.support and not (loss.tail and dual.epsilon):
        return AffineOracle(*common)
    return PiecewiseOracle(*common)


def default_sigma(ball: TransportBall) -> float:
    """About the `σ` at which the reference draws spend the budget. At order and norm 2, `λ ≥ 0` then never binds."""
    size = ball.metric.dimension
    return ball.radius / {1: size, 2: math.sqrt(size), np.inf: 1 + math.sqrt(2 * math.log(size))}[ball.norm]


def lipschitz_estimate(data: Scenarios, ball: TransportBall, decisions: Iterable[Array]) -> float:
    """About the largest `‖∇_ξ f‖` at these decisions, from values alone. It sets the scale of `ε` and `λ`."""
    return (max(data.each(_lipschitz_estimate, ball, list(decisions))) or 1.0) * ball.leverage(data.loss.tail)


def _lipschitz_estimate(data: Scenarios, ball: TransportBall, decisions: list[Array]) -> float:
    generator, largest, rank = np.random.default_rng(0), 0.0, ball.metric.rank
    points = data.points(np.linspace(0, data.count - 1, 16).astype(np.int64))
    step = ball.radius / math.sqrt(rank)
    for z in decisions:
        surface = InnerProblem(data.loss, ball, z)
        moved = surface.move(
            points, surface.confine(points, generator.normal(0.0, step, (len(points), rank)))
        )
        change = surface.values(moved) - surface.values(points)
        largest = max(largest, math.sqrt(change @ change / len(change)) / step)
    return largest
