"""The two verbs: `solve` a robust problem, `minimize` any function."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyfw_wdro.arrays import Array, as_vector, check_callable, check_count, check_number
from pyfw_wdro.clock import Clock
from pyfw_wdro.errors import InputError, UnsupportedError, check_choice
from pyfw_wdro.methods.table import choose_method, make_plan
from pyfw_wdro.pipeline.function import Function
from pyfw_wdro.pipeline.robust import solve_problem
from pyfw_wdro.pipeline.stages import Stages
from pyfw_wdro.pipeline.structure import is_linear_program
from pyfw_wdro.problem import Problem
from pyfw_wdro.result import ActiveSet, Progress, Result
from pyfw_wdro.schedules import Decay, GrowingBatch, StepRule
from pyfw_wdro.sets.base import FeasibleSet, check_set

_DEFAULT_BATCH = 128  # scenarios, where a stochastic method meets a sampled oracle


def solve(
    problem: Problem,
    *,
    engine: str = "auto",
    method: str = "auto",
    estimator: str = "auto",
    multiplier: str = "eliminated",
    seed: int | None = 0,
    time_limit: float | None = None,
    tolerance: float = 1e-6,
    max_iterations: int | None = None,
    samples: int | None = None,
    batch_size: int | GrowingBatch | None = None,
    step: StepRule | None = None,
    momentum: Decay | None = None,
    multiplier_bound: float | None = None,
    start: Result | ActiveSet | ArrayLike | None = None,
    callback: Callable[[Progress], object] | None = None,
    prove: bool | None = None,
    **unknown: object,
) -> Result:
    """The decision with the least worst-case loss. `docs/reference.md` describes every option.

    `estimator="plain", method="momentum", multiplier="joint"` is the algorithm of Villuendas, Besançon
    and Malick. A time limit, Ctrl-C or a `callback` that returns False all keep the best decision so far.
    """
    _refuse(unknown, solve)
    if not isinstance(problem, Problem):
        raise InputError(f"solve takes a Problem, not {type(problem).__name__}.")
    check_choice("multiplier", multiplier, ("eliminated", "joint"))
    _check_limit(time_limit)
    if multiplier_bound is not None:
        check_number("multiplier_bound", multiplier_bound)
        if multiplier != "joint":
            raise InputError("multiplier_bound applies only to multiplier='joint'.")
    feasible, loss, geometry = problem.domain, problem.data.loss, problem.binding_geometry
    batch, begin = _batch(batch_size), _start(start, feasible)
    joint = multiplier == "joint" and geometry is not None
    smooth = joint or problem.smooths(estimator)
    oracle = problem.build_oracle(
        problem.geometry if smooth else geometry, estimator, samples, seed, smooth=smooth
    )
    oracle.check_budget()
    if batch and (batch.start >= problem.data.count or not oracle.splits):
        batch = None
    noise = "batch_size" if batch else f"sampling (estimator={oracle.estimator!r})" if oracle.draws else None
    if method == "bundle" and oracle.smooths:
        raise UnsupportedError(
            "method='bundle' solves the unsmoothed problem; leave out epsilon and multiplier."
        )
    linear = bool(feasible.convex) and is_linear_program(problem) and feasible.describe() is not None
    cornered = not oracle.smooths and (loss.costly > 0 or (oracle.exact and (feasible.costly or linear)))
    free = engine != "julia" and step is None and not joint
    chosen = choose_method(method, feasible, noise, None if loss.convex else loss.name, free, cornered)
    if chosen.stochastic and batch_size is None and not oracle.exact:
        batch = _batch(_DEFAULT_BATCH)
    ceiling = (multiplier_bound or problem.multiplier_bound) if joint else None
    plan = make_plan(
        chosen,
        engine,
        step,
        momentum,
        max_iterations,
        tolerance,
        callback,
        prove,
        bool(begin),
        feasible.costly,
    )
    return solve_problem(problem, oracle, plan, batch, ceiling, begin, time_limit, seed)


def minimize(
    value: Callable[[Array], Any],
    gradient: Callable[..., ArrayLike] | None,
    feasible: FeasibleSet,
    *,
    engine: str = "auto",
    method: str = "auto",
    convex: bool = False,
    time_limit: float | None = None,
    tolerance: float = 1e-6,
    max_iterations: int | None = None,
    batch_size: int | GrowingBatch | None = None,
    step: StepRule | None = None,
    momentum: Decay | None = None,
    start: Result | ActiveSet | ArrayLike | None = None,
    callback: Callable[[Progress], object] | None = None,
    prove: bool | None = None,
    **unknown: object,
) -> Result:
    """Minimise `value(x)` over `feasible` by Frank-Wolfe.

    With `gradient=None`, `value` returns `(value, gradient)`. `convex=True` promises a convex function,
    and earns a `lower_bound`. Under the stochastic methods `gradient` may be noisy, so they give no
    bound; with `batch_size` it is called as `gradient(x, size)`.
    """
    _refuse(unknown, minimize)
    check_callable("value", value)
    if gradient is not None:
        check_callable("gradient", gradient)
    check_set(feasible)
    _check_limit(time_limit)
    batch, begin = _batch(batch_size), _start(start, feasible)
    if batch and gradient is None:
        raise UnsupportedError("batch_size needs a separate gradient(x, size).")
    noise, nonconvex = "batch_size" if batch else None, None if convex else "the function"
    chosen = choose_method(
        method, feasible, noise, nonconvex, engine != "julia" and step is None, feasible.costly
    )
    plan = make_plan(
        chosen,
        engine,
        step,
        momentum,
        max_iterations,
        tolerance,
        callback,
        prove,
        bool(begin),
        feasible.costly,
    )
    task = Function(value, gradient, feasible, batch, callback is not None).task(convex, chosen.stochastic)
    return Stages(task, plan, Clock(time_limit), 0).result(begin)


def _refuse(unknown: dict[str, object], function: Callable[..., Result]) -> None:
    for name in unknown:
        parameters = inspect.signature(function).parameters.values()
        check_choice("option", name, [each.name for each in parameters if each.kind == each.KEYWORD_ONLY])


def _check_limit(time_limit: float | None) -> None:
    if time_limit is not None and time_limit != np.inf:
        check_number("time_limit", time_limit, zero=True)


def _batch(size: int | GrowingBatch | None) -> GrowingBatch | None:
    if size is None or isinstance(size, GrowingBatch):
        return size
    check_count("batch_size", size)
    return GrowingBatch(size, size)


def _start(start: Result | ActiveSet | ArrayLike | None, feasible: FeasibleSet) -> ActiveSet | None:
    if start is None:
        return None
    if isinstance(start, Result):
        start = start.active_set or start.relaxed
    if not isinstance(start, ActiveSet):
        return ActiveSet.at(as_vector("start", start, feasible.shape))
    as_vector("start", start.point, feasible.shape)
    if start.weights.min() <= 0 or abs(start.weights.sum() - 1) > 1e-9:
        raise InputError("The weights of start must be positive and sum to 1.")
    return replace(start, shape=(feasible.dimension,))
