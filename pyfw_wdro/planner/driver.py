"""One solve at a known radius: build the model, plan it, and run the steps of the plan in order."""

import math
from dataclasses import replace
from functools import partial

from pyfw_wdro.algorithms.base import Algorithm
from pyfw_wdro.algorithms.model import Model
from pyfw_wdro.algorithms.options import Options
from pyfw_wdro.algorithms.state import SolveState
from pyfw_wdro.clock import Clock
from pyfw_wdro.errors import NonFiniteError
from pyfw_wdro.planner.joint_multiplier import JointMultiplier
from pyfw_wdro.planner.model import model_of, oracles_of
from pyfw_wdro.planner.plan import Plan, plan
from pyfw_wdro.planner.results import result_of, with_robust_figures
from pyfw_wdro.problem import Problem
from pyfw_wdro.progress import Bar
from pyfw_wdro.result import ActiveSet, Result, relative_gap


def solve_once(
    problem: Problem, options: Options, start: ActiveSet | None, time_limit: float | None
) -> Result:
    clock = Clock(time_limit)
    oracles = oracles_of(problem, options, clock.remaining)
    model = model_of(problem, oracles, options)
    joint = JointMultiplier.asked_for(problem, oracles.descended, options)
    if joint:
        model, start = joint.apply(model, start)
    result, state = run(model, options, start, clock)
    result = with_robust_figures(result, problem, oracles, state)
    if joint:
        result = joint.invert(result, state.relaxation)
    return replace(result, seconds=clock.elapsed, labels=problem.labels, reading=problem.reading)


def run(model: Model, options: Options, start: ActiveSet | None, clock: Clock) -> tuple[Result, SolveState]:
    """A time limit, Ctrl-C or a callback's False ends the steps, and the best decision so far is the result."""
    chosen = plan(model, options, warm=start is not None)
    chosen = replace(chosen, engine=chosen.engine.started())
    state = SolveState(model, options, clock, start)
    try:
        with clock.run(), state.audit.run():
            with state.stoppable(), Bar("solving", partial(_progress, model, state), options.progress):
                for step in _steps(chosen, clock):
                    state.status = step.run(model, state) or state.status
            return result_of(chosen, state), state
    except NonFiniteError as error:
        raise NonFiniteError(f"{str(error).rstrip('.')} at iteration {state.run.iteration}.") from None


def _steps(chosen: Plan, clock: Clock) -> list[Algorithm]:
    """Choosing them may take the clock's grace, so that a small problem gets a first decision under any limit."""
    clock.overtime()
    steps = chosen.steps()
    clock.reserve(0.0)
    return steps


def _progress(model: Model, state: SolveState) -> tuple[float, str]:
    """For the progress bar. On a discrete set, the relaxation fills its first half and the tree its second."""
    clock, tree, value = state.clock, state.tree, state.best.value
    if tree is None:
        done, words = state.run.progress(state.options.sign)
        done /= 2 if model.discrete else 1
    else:
        gap = relative_gap(value, tree.bound) if value < math.inf else 1.0
        target = min(0.5, max(state.options.tolerance, 1e-12))
        done = (1 + math.log(min(1.0, max(gap, 1e-12))) / math.log(target)) / 2
        words = f"{tree.nodes} nodes, best {state.options.sign * value + 0.0:.6g}, gap {gap:.2%}"
    return max(done, clock.elapsed / (clock.elapsed + clock.remaining)), words
