"""The best of several starts."""

from dataclasses import replace

import numpy as np

from pyfw_wdro.algorithms.options import Options
from pyfw_wdro.algorithms.state import CUT_SHORT
from pyfw_wdro.clock import Clock, Stop
from pyfw_wdro.planner.driver import solve_once
from pyfw_wdro.problem import Problem
from pyfw_wdro.result import ActiveSet, Result, Status, relative_gap
from pyfw_wdro.sets.protocols import solution_towards
from pyfw_wdro.validation.workers import Trial, Workers


def restarted(
    problem: Problem,
    options: Options,
    start: ActiveSet | None,
    limit: float | None,
    count: int,
    workers: Workers,
) -> Result:
    """The first run is the plain one, so further starts can only help. Each gets an equal part of `limit`."""
    clock, seconds = Clock(limit), limit and limit / count
    first = solve_once(problem, options, start, seconds)
    if count == 1 or first.status in (Status.OPTIMAL, Status.INTERRUPTED):
        return first
    trial = Trial.of(options, limit and clock.remaining)
    seeds = np.random.default_rng(options.seed).integers(2**63, size=count - 1).tolist()
    with trial.clock.run():
        others = workers.map(
            "restarting",
            _run,
            len(seeds),
            lambda job: (problem, trial, seeds[job], seconds),
            problem.data.local,
        )
    runs = [first, *others.values()]
    best = min(runs, key=lambda run: np.nan_to_num(run.objective, nan=np.inf))
    bounds = [run.lower_bound for run in runs if run.lower_bound is not None]
    withheld = any(run.lower_bound is None and run.status not in CUT_SHORT for run in runs)
    beaten = bounds and best.objective_is_exact and relative_gap(max(bounds), best.objective) > 1e-6
    if withheld or beaten:  # the LMO, or a promise of convexity, was seen to be wrong
        bounds = []
    status = next((run.status for run in runs if run.status in CUT_SHORT), best.status)
    if status == Status.OPTIMAL and not bounds:
        status = Status.CONVERGED
    return replace(
        best,
        lower_bound=min(best.objective, max(bounds)) if bounds else None,
        status=workers.stopped or status,
        seconds=clock.elapsed,
        notes=(*best.notes, f"The best of {len(runs)} starts."),
    )


def _run(problem: Problem, trial: Trial, seed: int, seconds: float | None) -> Result:
    """From a random point between two opposite vertices."""
    feasible, left = problem.domain, trial.remaining
    if left == 0:
        raise Stop(Status.TIME_LIMIT)
    generator = np.random.default_rng(seed)
    direction, share = generator.standard_normal(feasible.dimension), generator.uniform()
    ends = np.array([solution_towards(feasible, way) for way in (direction, -direction)])
    used = np.flatnonzero(ends.any(axis=0))
    start = ActiveSet(np.array([share, 1 - share]), used, ends[:, used], (feasible.dimension,))
    limit = None if left is None or seconds is None else min(left, seconds)
    result = solve_once(problem, replace(trial.options, seed=seed), start, limit)
    if result.status == Status.INTERRUPTED:
        raise Stop(result.status)
    return result
