"""The radius at which the objective covers the future cost."""

import math
from functools import partial

import numpy as np

from pyfw_wdro.ambiguity import Confidence
from pyfw_wdro.arrays import Indices
from pyfw_wdro.problem import Problem
from pyfw_wdro.validation.folds import Folds
from pyfw_wdro.validation.measures import resample, terms
from pyfw_wdro.validation.workers import Trial, Workers

_ROUNDS, _SETTLED = 6, 0.07
# Of the rows, in one sample. Full samples understate how lucky a decision is, the more so on skewed data.
_SHARE = 0.8
# In multiples of the usual radius. Where a decision can pick inputs that merely look steady, none may do.
_LARGEST = 30
_DRIFT = 2.5  # standard errors by which later rows must cost more than was promised for them


def largest_radius(problem: Problem) -> float:
    assert problem.ambiguity
    return min(_LARGEST * problem.default_radius, problem.ambiguity.largest_radius)


def covering(
    problem: Problem, rule: Confidence, trial: Trial, workers: Workers, folds: Folds
) -> float | None:
    """None if the time ran out first.

    A bootstrap sample stands to the data as the data stands to the future. Each sample is solved, and asked what
    radius would have covered its decision's cost on all the data. Their quantile is the next radius to try.
    """
    count, generator = problem.data.count, np.random.default_rng(trial.options.seed)
    order = np.arange(count) if problem.time_order is None else problem.time_order
    draws = max(rule.resamples, math.ceil(3 / (1 - rule.level)))
    seeds = generator.integers(2**63, size=draws)

    def sample(sized: Problem, job: int) -> tuple[Problem, Indices, Trial]:
        rows = resample(count, not rule.shuffle, np.random.default_rng(seeds[job]), 1)[0]
        return sized, np.sort(order[rows[: math.ceil(_SHARE * count)]]), trial

    largest = largest_radius(problem)
    radius, settled = 2 * problem.default_radius / math.sqrt(count), None
    for _ in range(_ROUNDS):
        done = workers.map(
            "resampling", _needed, draws, partial(sample, problem.at(radius)), problem.data.local
        )
        if len(done) < draws:
            return settled
        settled = min(largest, float(np.quantile(list(done.values()), rule.level, method="weibull")))
        if abs(settled - radius) <= _SETTLED * radius or settled in (0, largest):
            break
        radius = settled
    return settled if rule.shuffle or not settled else _past_drift(settled, largest, folds)


def _needed(problem: Problem, rows: Indices, trial: Trial) -> float:
    result = trial.roughly(problem.on(rows))
    assert result.empirical is not None
    cost = float(terms(problem.losses(result.decision), problem.data.loss.tail).mean())
    return _scaled(problem.radius, result.empirical, result.objective, cost)


def _past_drift(radius: float, largest: float, folds: Folds) -> float:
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
        margin = 0.0
        needed = _scaled(radius, found.fitted[at], found.objectives[at], found.costs[at])
        radius = min(largest, 1.1 * max(radius, needed))
    return radius


def _scaled(radius: float, empirical: float, objective: float, cost: float) -> float:
    """The radius at which the objective would be `cost`, were it linear in the radius. At most ten times this one."""
    premium, needed = objective - empirical, cost - empirical
    if needed <= 1e-12 * abs(cost):
        return 0.0
    return float(radius * needed / max(premium, needed / 10))
