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
from pyfw_wdro.validation.workers import InnerSolver, Workers


def best_of_starts(
    problem: Problem,
    options: Options,
    start: ActiveSet | None,
    limit: float | None,
    count: int,
    workers: Workers,
) -> Result:
    """The first run is the plain one, so further starts can only help. Each gets an equal part of `limit`."""
    clock = Clock(limit)
    seconds = None if limit is None else limit / count
    first = solve_once(problem, options, start, seconds)
    if count == 1 or first.status in (Status.OPTIMAL, Status.INTERRUPTED):
        return first
    inner = InnerSolver.of(options, clock.remaining if limit else limit)
    seeds = np.random.default_rng(options.seed).integers(2**63, size=count - 1).tolist()
    with inner.clock.run():
        others = workers.map(
            "restarting",
            _from_random_start,
            len(seeds),
            lambda job: (problem, inner, seeds[job], seconds),
            problem.data.local,
        )
    runs = [first, *others.values()]
    best = min(runs, key=lambda run: np.nan_to_num(run.objective, nan=np.inf))
    bound = _best_bound(runs, best)
    status = next((run.status for run in runs if run.status in CUT_SHORT), best.status)
    if status == Status.OPTIMAL and bound is None:
        status = Status.CONVERGED
    return replace(
        best,
        lower_bound=bound,
        status=workers.stopped or status,
        seconds=clock.elapsed,
        notes=(*best.notes, f"The best of {len(runs)} starts."),
    )


def _best_bound(runs: list[Result], best: Result) -> float | None:
    """None if any run saw that the LMO, or a promise of convexity, is wrong. Then no run's bound can be trusted."""
    bounds = [run.lower_bound for run in runs if run.lower_bound is not None]
    withheld = any(run.lower_bound is None and run.status not in CUT_SHORT for run in runs)
    if withheld or not bounds:
        return None
    beaten = best.objective_is_exact and relative_gap(max(bounds), best.objective) > 1e-6
    return None if beaten else min(best.objective, max(bounds))


def _from_random_start(problem: Problem, inner: InnerSolver, seed: int, seconds: float | None) -> Result:
    """Solve from a random point between two opposite vertices."""
    feasible, left = problem.domain, inner.remaining
    if left == 0:
        raise Stop(Status.TIME_LIMIT)
    generator = np.random.default_rng(seed)
    direction = generator.standard_normal(feasible.dimension)
    share = generator.uniform()
    ends = np.array([solution_towards(feasible, way) for way in (direction, -direction)])
    used = np.flatnonzero(ends.any(axis=0))
    start = ActiveSet(np.array([share, 1 - share]), used, ends[:, used], (feasible.dimension,))
    limit = None if left is None or seconds is None else min(left, seconds)
    result = solve_once(problem, replace(inner.options, seed=seed), start, limit)
    if result.status == Status.INTERRUPTED:
        raise Stop(result.status)
    return result
