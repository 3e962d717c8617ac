"""Generated distribution shifts, for stress tests."""

from collections.abc import Sequence

import numpy as np

from pyfw_wdro.ambiguity.protocols import MovesScenarios
from pyfw_wdro.arrays import Array, Indices
from pyfw_wdro.losses.protocols import Labelled, NonnegativeScenarios, PositiveScenarios
from pyfw_wdro.problem import Problem
from pyfw_wdro.scenarios.base import Scenarios
from pyfw_wdro.validation.measures import probabilities
from pyfw_wdro.validation.slopes import scenario_gradients

_DRAWS = 400  # shifted scenarios to aim for; where there are fewer rows, each is shifted several times
_MOST_ROWS = 2000
_MOST_NUMBERS = 2**23  # in all the shifted scenarios of one size


def shifted_losses(
    problem: Problem,
    base: Scenarios,
    decisions: Sequence[Array],
    sizes: Sequence[float],
    generator: np.random.Generator,
) -> tuple[Array, Array | None]:
    """Losses of shape (sizes, decisions, repeats, rows) on shifted rows of `base`, and the weights of those rows.

    Each input moves in the direction that raises the loss, by its own exponential draw with a mean of `size` standard
    deviations. All decisions meet the same draws, and none is aimed at.
    """
    data, loss = problem.data, problem.data.loss
    affordable = _MOST_NUMBERS // loss.width
    rows, weights = _spread_rows(base, min(_MOST_ROWS, max(10, affordable)))
    points = base.points(rows)
    step = data.deviation * _harmful_signs(data, decisions, points, weights)
    if isinstance(loss, Labelled):
        step[-1] = 0.0
    lower, upper = _limits(problem)
    repeats = max(1, min(_DRAWS, affordable) // len(rows))
    losses = np.empty((len(sizes), len(decisions), repeats, len(rows)))
    for repeat in range(repeats):
        moves = generator.standard_exponential(points.shape) * step
        for at, size in enumerate(sizes):
            moved = np.clip(points + size * moves, lower, upper)
            losses[at, :, repeat] = [loss.values(z, moved) for z in decisions]
    return losses, weights


def _spread_rows(base: Scenarios, most: int) -> tuple[Indices, Array | None]:
    """At most `most` rows that stand for all of them, and their weights."""
    if base.count <= most:
        return np.arange(base.count), base.given_weights
    if base.given_weights is None:
        return np.linspace(0, base.count - 1, most).astype(np.int64), None
    # Systematic sampling by weight, which cannot miss a heavy row.
    drawn = base.given_weights.cumsum()[:-1].searchsorted((np.arange(most) + 0.5) / most)
    rows, counts = np.unique(drawn, return_counts=True)
    return rows, probabilities(counts.astype(float))


def _harmful_signs(
    data: Scenarios, decisions: Sequence[Array], points: Array, weights: Array | None
) -> Array:
    """For each input, −1 if the loss falls as it rises, and else 1. About 50 of the points decide that."""
    few = slice(None, None, max(1, len(points) // 50))
    gradients = [scenario_gradients(data.loss, z, points[few], data.deviation / 10) for z in decisions]
    mean = np.average(np.sum(gradients, axis=0), axis=0, weights=None if weights is None else weights[few])
    return np.where(mean < 0, -1.0, 1.0)


def _limits(problem: Problem) -> tuple[Array, Array | float]:
    """Shifted points keep within any support, and an input that is never negative stays so."""
    data, fitted = problem.data, problem.fitted
    support = fitted.ball.support if isinstance(fitted, MovesScenarios) else None
    lower, upper = support or (-np.inf, np.inf)
    if isinstance(data.loss, NonnegativeScenarios):  # the points of a negated gain may be minus the scenarios
        upper = np.minimum(upper, np.where(data.lowest < 0, 0.0, np.inf))
    floor = data.lowest / 2 if isinstance(data.loss, PositiveScenarios) else 0.0
    return np.maximum(lower, np.where(data.lowest >= 0, floor, -np.inf)), upper
