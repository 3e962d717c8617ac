"""The radius at which the objective covers the future cost."""

import math
from functools import partial

import numpy as np

from pyfw_wdro.ambiguity import Confidence
from pyfw_wdro.arrays import Indices
from pyfw_wdro.problem import Problem
from pyfw_wdro.scenarios.tails import mean_cvar
from pyfw_wdro.validation.folds import Folds
from pyfw_wdro.validation.measures import can_be_solved_on, resample
from pyfw_wdro.validation.workers import InnerSolver, Workers

_ROUNDS = 6  # of the fixed-point iteration on the radius
_SETTLED = 0.07  # a relative change of the radius that ends it
# The share of the rows in one sample. Full samples understate how lucky a decision is, the more so on skewed data.
_SHARE = 0.8
# The largest multiple of the default radius. Where a decision can pick inputs that merely look steady, none may do.
_LARGEST = 30
_DRIFT = (
    2.5  # standard errors by which later rows must cost more than the objective promised, to count as a drift
)


def largest_radius(problem: Problem) -> float:
    assert problem.ambiguity
    return min(_LARGEST * problem.default_radius, problem.ambiguity.largest_radius)


def covering_radius(
    problem: Problem, rule: Confidence, inner: InnerSolver, workers: Workers, folds: Folds
) -> float | None:
    """The radius that covers the future cost with probability `rule.level`. None if the time ran out first.

    A bootstrap sample stands to the data as the data stands to the future. Each sample is solved, to find the radius
    that would have covered its decision's cost on all the data. The quantile of those is the next radius to try.
    """
    data, generator = problem.data, np.random.default_rng(inner.options.seed)
    order = np.arange(data.count) if problem.time_order is None else problem.time_order
    draws = max(rule.resamples, math.ceil(3 / (1 - rule.level)))
    seeds = generator.integers(2**63, size=draws)

    def sample(at_radius: Problem, job: int) -> tuple[Problem, Indices, InnerSolver]:
        own_generator = np.random.default_rng(seeds[job])
        while True:  # a sample may miss most of the heavy rows, and is then drawn again
            drawn = resample(data.count, not rule.shuffle, own_generator, 1)[0]
            rows = np.sort(order[drawn[: math.ceil(_SHARE * data.count)]])
            if can_be_solved_on(data, rows):
                return at_radius, problem.given_rows(rows), inner

    largest = largest_radius(problem)
    radius, estimate = 2 * problem.default_radius / math.sqrt(data.effective_count), None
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
    return estimate if rule.shuffle or not estimate else _covering_drift(estimate, largest, folds)


def _needed_by_sample(problem: Problem, rows: Indices, inner: InnerSolver) -> float:
    result, data = inner.solve(problem.on(rows)), problem.data
    assert result.empirical is not None
    cost = float(mean_cvar(data.losses(result.decision.reshape(-1)), data.loss.tail, data.given_weights))
    return _extrapolated(problem.radius, result.empirical, result.objective, cost)


def _covering_drift(radius: float, largest: float, folds: Folds) -> float:
    """Resampling cannot see a drift. Where the folds show one beyond doubt, the radius grows until they are covered."""
    margin = _DRIFT
    for _ in range(_ROUNDS):
        folds.run([radius])
        found = folds.evidence(radius)
        if found is None or radius not in found.radii or radius == largest:
            break
        at = found.place
        if found.costs[at] - margin * found.errors[at] <= found.objectives[at] + 1e-9 * abs(found.costs[at]):
            break
        margin = 0.0  # the drift is established, so from now on the whole of it must be covered
        needed = _extrapolated(radius, found.fitted[at], found.objectives[at], found.costs[at])
        radius = min(largest, 1.1 * max(radius, needed))
    return radius


def _extrapolated(radius: float, empirical: float, objective: float, cost: float) -> float:
    """The radius at which the objective would be `cost`, were it linear in the radius. At most ten times this one."""
    premium, needed = objective - empirical, cost - empirical
    if needed <= 1e-12 * abs(cost):
        return 0.0
    return float(radius * needed / max(premium, needed / 10))
