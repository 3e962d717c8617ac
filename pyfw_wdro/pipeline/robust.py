"""A `Problem` as a task, and the robust part of its result."""

import math
from dataclasses import replace

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.clock import Clock, Stop
from pyfw_wdro.integer.tabu import Terms
from pyfw_wdro.losses.base import AffineLoss
from pyfw_wdro.methods.run import Objective
from pyfw_wdro.methods.table import Plan
from pyfw_wdro.oracles.base import Oracle
from pyfw_wdro.pipeline.notes import problem_notes
from pyfw_wdro.pipeline.stages import GRACE, run_task
from pyfw_wdro.pipeline.task import Task
from pyfw_wdro.problem import Problem
from pyfw_wdro.result import ActiveSet, Result, Status
from pyfw_wdro.schedules import GrowingBatch
from pyfw_wdro.sets import Box, Product


def solve_problem(
    problem: Problem,
    oracle: Oracle,
    plan: Plan,
    batch: GrowingBatch | None,
    ceiling: float | None,
    start: ActiveSet | None,
    time_limit: float | None,
    seed: int | None,
) -> Result:
    """With a `ceiling`, `λ` is a variable of the method in `[0, ceiling]`; without, the oracle eliminates it."""
    feasible, loss, clock = problem.feasible, problem.data.loss, Clock(time_limit)
    judge = problem.build_oracle("auto", None, seed, smooth=False)
    oracle.clock = judge.clock = clock
    if start and ceiling:
        start = ActiveSet.at(np.append(start.point, ceiling / 2))
    task = Task(
        feasible=feasible,
        searched=Product(feasible, Box(0.0, ceiling)) if ceiling else feasible,
        objective=_Descended(oracle, batch, joint=bool(ceiling)).objective(),
        tangent=judge.tangent,
        measure=judge.value,
        convex=loss.convex,
        exact=judge.exact,
        mixes_by_default=False,
        hasten=None if judge.exact else judge.rough_value,
        terms=_terms(problem),
    )
    result, last = run_task(task, plan, start, clock, seed)

    z, notes = result.decision.reshape(-1), [*problem_notes(problem), *result.notes]
    empirical = float(problem.losses(z).mean()) if problem.metric else result.objective
    smoothed, multiplier = None, None
    if result.status in (Status.TIME_LIMIT, Status.INTERRUPTED) and not judge.exact:
        clock.allow(GRACE)
    try:
        scorer = problem.build_oracle("auto", None, seed, smooth=True) if oracle.smooths else judge
        scorer.clock = clock
        final = scorer.evaluate(z)
        smoothed, multiplier = final.value, final.multiplier if problem.metric else None
        if judge.turns_negative(z):
            notes.append(
                "The worst case gives negative values to data that is never negative. "
                "Wasserstein(support=(0, numpy.inf)) rules that out."
            )
    except (Stop, KeyboardInterrupt):
        pass  # these figures are extras; the decision stands
    if ceiling:
        multiplier = float(last[-1])
        if multiplier > 0.95 * ceiling:
            notes.append(f"λ ended at the upper end of [0, {ceiling:.4g}]. Raise multiplier_bound.")
    return replace(
        result,
        seconds=clock.elapsed,
        smoothed=smoothed,
        empirical=empirical,
        radius=problem.radius,
        multiplier=multiplier,
        estimator=oracle.estimator,
        metric=problem.metric.name if problem.metric else None,
        notes=tuple(notes),
    )


class _Descended:
    """The oracle as a function of the method's variables: `z`, or `(z, λ)` when `joint`."""

    def __init__(self, oracle: Oracle, batch: GrowingBatch | None, joint: bool) -> None:
        self._oracle, self._batch, self._joint = oracle, batch, joint
        self._details = math.nan, math.nan

    def objective(self) -> Objective:
        return Objective(self._call, self._call, ("multiplier", "effective_samples"), lambda: self._details)

    def _call(self, x: Array, iteration: int | None = None) -> tuple[float, Array]:
        oracle = self._oracle
        rows = oracle.pick(self._batch.at(iteration or 0)) if self._batch else None
        if self._joint:
            found = oracle.evaluate(x[:-1], rows, max(0.0, float(x[-1])))
        else:
            found = oracle.evaluate(x) if iteration is None else oracle.track(x, rows, iteration)
        self._details = found.multiplier, found.effective_samples
        return found.value, np.append(found.grad_z, found.grad_multiplier) if self._joint else found.grad_z


def _terms(problem: Problem) -> Terms | None:
    loss, metric = problem.data.loss, problem.metric
    if not isinstance(loss, AffineLoss):
        return None
    mean = problem.data.mean_of(None)
    if metric is None:
        return Terms(mean, np.zeros(loss.width), np.zeros((loss.width, 0)), 0.0, loss.pairwise)
    return Terms(mean, metric.diagonal, metric.factor, problem.radius, loss.pairwise)
