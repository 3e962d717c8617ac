"""From the state in which a solve ended to its `Result`."""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from pyfw_wdro.algorithms.model import Model
from pyfw_wdro.algorithms.state import CUT_SHORT, LAST_CHANCE, SolveState
from pyfw_wdro.ambiguity.protocols import MovesScenarios
from pyfw_wdro.clock import Clock, Stop
from pyfw_wdro.oracles.base import Oracle, OracleOptions
from pyfw_wdro.planner.model import Oracles
from pyfw_wdro.planner.plan import Plan
from pyfw_wdro.problem import Problem
from pyfw_wdro.result import ActiveSet, Lottery, Result, Status
from pyfw_wdro.sets.protocols import constraints_of, lmo_is_relaxed

_ONE_CALL = 0.03  # seconds


def result_of(plan: Plan, state: SolveState) -> Result:
    model, feasible, tree = plan.model, plan.model.feasible, state.tree
    decision, objective = state.final_decision()
    bound, history = state.final_bound(objective), state.history.table()
    search = tree.history(state.clock.elapsed) if tree else None
    if bound == -math.inf:
        for trace in (history, search or history):
            trace["bound"][:] = math.nan
    if model.discrete and feasible.convex is None:
        state.notes.append(
            "The decision is a point that the LMO returned. If the set is convex, declare convex=True."
        )
    active = state.relaxation.active_set if state.relaxation and model.surrogate.domain is feasible else None
    active = active and replace(active, shape=feasible.shape)
    return Result(
        decision=decision.reshape(feasible.shape).copy(),
        relaxed=(state.relaxed if state.relaxation else decision).reshape(feasible.shape).copy(),
        objective=float(objective),
        objective_is_exact=state.is_exact and state.best.value < math.inf,
        lower_bound=float(bound) if bound > -math.inf else None,
        status=Status.OPTIMAL if state.proved and state.status not in CUT_SHORT else state.status,
        engine=plan.engine.name,
        method=plan.method.name,
        iterations=state.run.iteration,
        seconds=state.clock.elapsed,
        history=history,
        nodes=tree.nodes if tree else 0,
        search=search,
        frank_wolfe_gap=state.frank_wolfe_gap,
        active_set=active,
        lottery=_lottery(model, state, active) if active and model.has_lottery and model.discrete else None,
        notes=tuple(state.notes),
    )


def _lottery(model: Model, state: SolveState, active: ActiveSet) -> Lottery | None:
    """The mixture as a random decision. A warm start or a relaxed LMO may have put infeasible vertices into it."""
    feasible, is_relaxed = model.feasible, lmo_is_relaxed(model.feasible)
    state.clock.overtime(LAST_CHANCE)
    with suppress(Stop):
        for index in range(len(active.weights)):
            vertex = active.vertex(index).reshape(-1)
            from_lmo = vertex in state.vertices and not is_relaxed
            if not from_lmo and not (feasible.binary and np.array_equal(feasible.nearest(vertex), vertex)):
                return None
        return Lottery(active, model.value(active.point.reshape(-1)))
    return None


def with_robust_figures(result: Result, problem: Problem, oracles: Oracles, state: SolveState) -> Result:
    """Add what only a robust problem has. These figures are extras, so a stop leaves the result without them."""
    clock = state.clock
    result = _with_description(result, problem, oracles.descended)
    clock.overtime(LAST_CHANCE)
    result = _with_figures_of_the_sample(result, problem, clock)
    with clock.run(), suppress(Stop), clock.catching_interrupts():
        clock.check()
        result = _with_figures_of_the_worst_case(result, problem, oracles, state.options.seed)
    return result


def _with_description(result: Result, problem: Problem, oracle: Oracle) -> Result:
    """Add what the problem says of itself. Under an estimated constraint, nothing is proved optimal."""
    fitted, constraints = problem.fitted, constraints_of(problem.domain)
    estimated = not all(each.is_exact(problem.feasible.shape) for each in constraints)
    notes = [note for each in constraints for note in each.notes(result.decision)]
    notes += oracle.sampling_notes(result.history["effective_samples"])
    return replace(
        result,
        status=Status.CONVERGED if estimated and result.status == Status.OPTIMAL else result.status,
        ambiguity=type(problem.ambiguity).__name__ if problem.ambiguity else None,
        radius=problem.radius,
        estimator=oracle.estimator,
        metric=fitted.ball.metric.name if isinstance(fitted, MovesScenarios) else None,
        notes=(*fitted.notes(), *result.notes, *notes),
    )


def _with_figures_of_the_sample(result: Result, problem: Problem, clock: Clock) -> Result:
    """Add the mean loss and the loss's own notes. However late it is, one call of the loss may still begin."""
    z, data = result.decision.reshape(-1), problem.data
    empirical = math.nan if problem.is_robust else result.objective
    with Clock(max(clock.remaining, _ONE_CALL)).run(), suppress(Stop), clock.catching_interrupts():
        if problem.is_robust:
            empirical = problem.nominal.oracle(OracleOptions()).value(z)
    with Clock().run():
        notes = data.loss.notes(z, data.chunks() if data.local else ())
    return replace(result, empirical=empirical, notes=(*result.notes, *notes))


def _with_figures_of_the_worst_case(
    result: Result, problem: Problem, oracles: Oracles, seed: int | None
) -> Result:
    """Add the smoothed objective and the multiplier."""
    z, fitted = result.decision.reshape(-1), problem.fitted
    if not isinstance(fitted, MovesScenarios):
        return replace(result, smoothed=oracles.exact.evaluate(z).value)
    scorer = fitted.scoring_oracle(oracles.descended, seed) if oracles.descended.entropic else oracles.exact
    final = scorer.evaluate(z)
    notes = (*result.notes, *fitted.worst_case_notes(oracles.exact, z))
    return replace(result, smoothed=final.value, multiplier=final.multiplier, notes=notes)
