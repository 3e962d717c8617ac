"""The radius at which the objective covers the future cost."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from pyfw_wdro.ambiguity import Confidence
from pyfw_wdro.arrays import Indices
from pyfw_wdro.problem import Problem
from pyfw_wdro.result import HeldOut
from pyfw_wdro.scenarios.tails import mean_cvar
from pyfw_wdro.validation.folds import Folds
from pyfw_wdro.validation.measures import can_be_solved_on, resample
from pyfw_wdro.validation.workers import InnerSolver, Workers

_Figures = tuple[float, float, float]  # the objective at radius 0, the robust one, and what that must reach
_ROUNDS = 6  # of the fixed-point iteration on the radius
_SETTLED = 0.07  # a relative change of the radius that ends it
# The share of the rows in one sample. Full samples understate how lucky a decision is, the more so on skewed data.
_SHARE = 0.8
# The largest multiple of the default radius. Where a decision can pick inputs that merely look steady, none may do.
_LARGEST = 300
_BRACKETED = 0.7  # a radius that falls short this near to one that covers ends the search too
_OVERSHOOT = 1.03  # a step aims this far past its target, since the objective is concave in the radius


def largest_radius(problem: Problem) -> float:
    assert problem.ambiguity
    return min(_LARGEST * problem.default_radius, problem.ambiguity.largest_radius)


def rolling_radius(problem: Problem, rule: Confidence, inner: InnerSolver, folds: Folds) -> float | None:
    """The radius at which the objective is the upper prediction bound from `folds`. None if the time ran out first."""

    def figures(found: HeldOut) -> _Figures:
        result = inner.solve(problem.at(found.radius))
        assert result.empirical is not None
        return result.empirical, result.objective, folds.cost_bound(found.radius, rule.level)

    return _least_covering(problem, folds, figures)


def rolling_radius_for_any_day(problem: Problem, rule: Confidence, folds: Folds) -> float | None:
    """The same where the weights, and so the objective, change with the day. Each origin's own objective must cover."""

    def figures(found: HeldOut) -> _Figures:
        objective = found.objectives[found.place]
        return (
            found.fitted[found.place],
            objective,
            objective + folds.shortfall_bound(found.radius, rule.level),
        )

    return _least_covering(problem, folds, figures)


def _least_covering(problem: Problem, folds: Folds, figures: Callable[[HeldOut], _Figures]) -> float | None:
    """Extrapolate until the objective covers, and then narrow the gap to the largest radius that did not."""
    largest = largest_radius(problem)
    radius, short, enough = min(largest, _first_radius(problem)), 0.0, None
    for _ in range(_ROUNDS + 2):
        folds.run([radius])
        found = folds.pooled(radius)
        if found is None or radius not in found.radii:
            return enough
        empirical, objective, bound = figures(found)
        needed = _extrapolated(radius, empirical, objective, bound)
        if objective >= bound - 1e-9 * abs(bound):
            enough = radius
            if needed >= (1 - _SETTLED) * radius or short >= _BRACKETED * radius:
                break
        elif radius in (0, largest) or radius >= _BRACKETED * (enough or math.inf):
            break
        else:
            short = radius
        radius = min(largest, _OVERSHOOT * needed)
        if enough is not None and (short or needed) and not short < radius < enough:
            radius = (short + enough) / 2
    return largest if enough is None else enough


def _first_radius(problem: Problem) -> float:
    return 2 * problem.default_radius / math.sqrt(problem.data.effective_count)


def bootstrap_radius(
    problem: Problem, rule: Confidence, inner: InnerSolver, workers: Workers
) -> float | None:
    """The radius that covers the true expected cost with probability `rule.level`. None if the time ran out first.

    A bootstrap sample stands to the data as the data stands to the future. Each sample is solved, to find the radius
    that would have covered its decision's cost on all the data. The quantile of those is the next radius to try.
    """
    data, generator = problem.data, np.random.default_rng(inner.options.seed)
    draws = max(rule.resamples, math.ceil(3 / (1 - rule.level)))
    seeds = generator.integers(2**63, size=draws)

    def sample(at_radius: Problem, job: int) -> tuple[Problem, Indices, InnerSolver]:
        own_generator = np.random.default_rng(seeds[job])
        while True:  # a sample may miss most of the heavy rows, and is then drawn again
            drawn = resample(data.count, False, own_generator, 1)[0]
            rows = np.sort(drawn[: math.ceil(_SHARE * data.count)])
            if can_be_solved_on(data, rows):
                return at_radius, problem.given_rows(rows), inner

    largest = largest_radius(problem)
    radius, estimate = _first_radius(problem), None
    for _ in range(_ROUNDS):
        done = workers.map(
            "resampling", _needed_by_sample, draws, partial(sample, problem.at(radius)), data.local
        )
        if len(done) < draws:
            return estimate
        estimate = min(largest, float(np.quantile(list(done.values()), rule.level, method="weibull")))
        if abs(estimate - radius) <= _SETTLED * radius or estimate in (0, largest):
            break
        radius = estimate
    return estimate


def _needed_by_sample(problem: Problem, rows: Indices, inner: InnerSolver) -> float:
    result, data = inner.solve(problem.on(rows)), problem.data
    assert result.empirical is not None
    cost = float(mean_cvar(data.losses(result.decision.reshape(-1)), data.loss.tail, data.given_weights))
    return _extrapolated(problem.radius, result.empirical, result.objective, cost)


def _extrapolated(radius: float, empirical: float, objective: float, cost: float) -> float:
    """The radius at which the objective would be `cost`, were it linear in the radius. At most ten times this one."""
    premium, needed = objective - empirical, cost - empirical
    if needed <= 1e-12 * abs(cost):
        return 0.0
    return float(radius * needed / max(premium, needed / 10))
