"""Generated shifts, for stress tests."""

from collections.abc import Sequence

import numpy as np

from pyfw_wdro.ambiguity.protocols import MovesScenarios
from pyfw_wdro.arrays import Array
from pyfw_wdro.losses.protocols import HasGradXi, Labelled, PositiveScenarios
from pyfw_wdro.problem import Problem
from pyfw_wdro.scenarios.base import Scenarios

_DRAWS = 400  # shifted scenarios, or as near as the rows divide it
_NUMBERS = 2**23  # in all the rows that are shifted


def shifted_losses(
    problem: Problem,
    base: Scenarios,
    decisions: Sequence[Array],
    sizes: Sequence[float],
    generator: np.random.Generator,
) -> list[Array]:
    """For each size, losses of shape (decisions, repeats, rows of `base`).

    Each input moves the way that raises the loss, by its own exponential draw with a mean of `size` standard
    deviations. Both decisions meet the same draws, and neither is aimed at.
    """
    data, loss = problem.data, problem.data.loss
    count = min(base.count, 5 * _DRAWS, max(10, _NUMBERS // loss.width))
    points = base.points(np.linspace(0, base.count - 1, count).astype(np.int64))
    step = data.deviation * _costly_way(problem, decisions, points)
    step[-1] *= not isinstance(loss, Labelled)
    support = problem.fitted.ball.support if isinstance(problem.fitted, MovesScenarios) else None
    lower, upper = support or (-np.inf, np.inf)
    lower = np.maximum(
        lower, np.where(data.lowest >= 0, data.lowest / 2 * isinstance(loss, PositiveScenarios), -np.inf)
    )
    losses = np.empty(
        (len(sizes), len(decisions), max(1, min(_DRAWS, _NUMBERS // loss.width) // count), count)
    )
    for repeat in range(losses.shape[2]):
        moves = generator.standard_exponential(points.shape) * step
        for at, size in enumerate(sizes):
            moved = np.clip(points + size * moves, lower, upper)
            losses[at, :, repeat] = [loss.values(z, moved) for z in decisions]
    return list(losses)


def _costly_way(problem: Problem, decisions: Sequence[Array], points: Array) -> Array:
    """−1 for an input that lowers the loss as it rises, and else 1."""
    loss, few = problem.data.loss, points[:: max(1, len(points) // 50)]
    if isinstance(loss, HasGradXi):
        slopes = np.sum([loss.grad_xi(z, few).sum(axis=0) for z in decisions], axis=0)
    else:
        rises = (
            np.eye(1, loss.width, at) * deviation / 10 for at, deviation in enumerate(problem.data.deviation)
        )
        here = sum(loss.values(z, few).sum() for z in decisions)
        slopes = np.array([sum(loss.values(z, few + rise).sum() for z in decisions) - here for rise in rises])
    return np.where(slopes < 0, -1.0, 1.0)
