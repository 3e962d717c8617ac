"""The scales from which the entropic dual takes its defaults: of `σ`, and of `ε` and the multiplier."""

import math
from collections.abc import Iterable

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.oracles.wasserstein.inner_problem import InnerProblem
from pyfw_wdro.scenarios.base import Scenarios
from pyfw_wdro.transport.ball import TransportBall

_PROBED_SCENARIOS = 16


def default_sigma(ball: TransportBall) -> float:
    """About the `σ` at which the reference draws spend the budget. At order and norm 2, `λ ≥ 0` then never binds."""
    size = ball.metric.dimension
    return ball.radius / {1: size, 2: math.sqrt(size), np.inf: 1 + math.sqrt(2 * math.log(size))}[ball.norm]


def lipschitz_estimate(data: Scenarios, ball: TransportBall, decisions: Iterable[Array]) -> float:
    """About the largest `‖∇_ξ f‖` at these decisions, from the change in the loss under random moves."""
    largest = max(data.each(_lipschitz_estimate, ball, list(decisions)))
    return (largest or 1.0) * ball.leverage(data.loss.tail)


def _lipschitz_estimate(part: Scenarios, ball: TransportBall, decisions: list[Array]) -> float:
    generator, largest, rank = np.random.default_rng(0), 0.0, ball.metric.rank
    points = part.points(np.linspace(0, part.count - 1, _PROBED_SCENARIOS).astype(np.int64))
    step = ball.radius / math.sqrt(rank)
    for z in decisions:
        inner = InnerProblem(part.loss, ball, z)
        moves = inner.confine(points, generator.normal(0.0, step, (len(points), rank)))
        change = inner.values(inner.move(points, moves)) - inner.values(points)
        largest = max(largest, math.sqrt(change @ change / len(change)) / step)
    return largest
