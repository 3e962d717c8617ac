"""The stages that `solve` and `minimize` share."""

import math
from dataclasses import replace

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.clock import Clock, Stop
from pyfw_wdro.errors import NonFiniteError
from pyfw_wdro.integer.incumbent import Incumbent, Pool
from pyfw_wdro.methods.descent import descend
from pyfw_wdro.methods.run import Run
from pyfw_wdro.methods.table import Plan
from pyfw_wdro.pipeline.decision import decide, rounded
from pyfw_wdro.pipeline.task import Task
from pyfw_wdro.result import ActiveSet, Result, Status, relative_gap

GRACE = 0.2  # seconds in which a stopped run may still pick and score its decision
_CUT_SHORT = (Status.TIME_LIMIT, Status.INTERRUPTED)


def run_task(
    task: Task, plan: Plan, start: ActiveSet | None, clock: Clock, seed: int | None
) -> tuple[Result, Array]:
    """The result, and the method's last point with any further variables."""
    pool = None if task.mixes(task.feasible) else Pool(task.feasible.dimension)
    run = Run(task.objective, plan, clock, task.feasible.shape, pool.add if pool else None)
    try:
        return _stages(task, run, start, pool, seed)
    except NonFiniteError as error:
        raise NonFiniteError(f"{str(error).rstrip('.')} at iteration {run.iteration}.") from None


def _stages(
    task: Task, run: Run, start: ActiveSet | None, pool: Pool | None, seed: int | None
) -> tuple[Result, Array]:
    feasible, plan, clock = task.feasible, run.plan, run.clock
    saved = clock.remaining / 2 if pool else 0.0  # for the search among members
    if saved < math.inf:
        clock.allow(clock.remaining - saved)
    descent = descend(run, task.searched, start)
    status, relaxed = descent.status, descent.point[: feasible.dimension].copy()
    left = 0.0 if status == Status.INTERRUPTED else clock.remaining + saved
    clock.allow(max(left, GRACE) if status in _CUT_SHORT else left)

    best = Incumbent(rounded(task, relaxed) if pool else relaxed, task.measure)
    gap = bound = None
    try:
        best.offer(best.decision)
        if task.tangent:
            value, gradient = task.tangent(relaxed)
            vertex = feasible.vertex(gradient)
            gap = max(0.0, float(gradient @ (relaxed - vertex)))
            bound = value - gap if task.convex else None
            if status == Status.STALLED and run.converged(value, gap):
                status = Status.CONVERGED
            if pool:
                pool.add(vertex)
        if pool:
            decide(task, plan, best, pool, relaxed, bound, clock, np.random.default_rng(seed))
    except Stop as stop:
        status = status if status in _CUT_SHORT else stop.status
    except KeyboardInterrupt:
        status = Status.INTERRUPTED

    clock.allow(math.inf)
    objective, notes = best.value, []
    if objective == math.inf and task.hasten:
        objective = task.hasten(best.decision)
        notes.append("There was no time to find the worst case: the objective is a rough underestimate.")
    elif objective == math.inf or task.terms:  # incremental updates gather rounding errors
        objective = task.measure(best.decision)
    if bound is not None:
        bound = min(bound, objective)
        if task.exact and status not in _CUT_SHORT and relative_gap(objective, bound) <= plan.tolerance:
            status = Status.OPTIMAL
    if pool and feasible.convex is None:
        notes.append(
            "The decision is a point that the LMO returned. If the set is convex, declare convex=True."
        )
    active = descent.active_set if task.searched is feasible else None
    result = Result(
        decision=best.decision.reshape(feasible.shape).copy(),
        relaxed=relaxed.reshape(feasible.shape),
        objective=float(objective),
        objective_is_exact=task.exact,
        lower_bound=bound,
        status=status,
        engine=plan.engine,
        method=plan.method.name,
        iterations=run.iteration,
        seconds=clock.elapsed,
        history=run.history(),
        frank_wolfe_gap=gap,
        active_set=active and replace(active, shape=feasible.shape),
        notes=tuple(notes),
    )
    return result, descent.point
