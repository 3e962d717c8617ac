"""The verbs: `solve` a robust problem, `compare` its answer with ERM's, `minimize` any function."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyfw_wdro.algorithms.options import Options
from pyfw_wdro.arrays import (
    Array,
    as_vector,
    check_callable,
    check_count,
    check_number,
    check_share,
    check_switch,
)
from pyfw_wdro.clock import Clock
from pyfw_wdro.errors import InputError, UnsupportedError, check_choice
from pyfw_wdro.memory import VECTORS, check_memory
from pyfw_wdro.planner.driver import run, solve_once
from pyfw_wdro.planner.explanation import explained
from pyfw_wdro.planner.function import function_model
from pyfw_wdro.problem import Problem
from pyfw_wdro.result import ActiveSet, Progress, Result
from pyfw_wdro.schedules import Decay, GrowingBatch, StepRule
from pyfw_wdro.sets.base import FeasibleSet, check_set
from pyfw_wdro.validation.comparison import SHIFTS, Comparison, compared
from pyfw_wdro.validation.solving import Solver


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
    held_out: bool | None = None,
    restarts: int = 1,
    workers: int | None = None,
    progress: bool | None = None,
    **unknown: object,
) -> Result:
    """The decision with the least worst-case loss. `docs/reference.md` describes every option.

    `estimator="plain", method="momentum", multiplier="joint"` is the algorithm of Villuendas, Besançon
    and Malick. A time limit, Ctrl-C or a `callback` that returns False all keep the best decision so far.
    """
    _refuse(unknown, solve)
    check_count("restarts", restarts)
    check_switch("held_out", held_out)
    options = Options(
        engine=engine,
        method=method,
        estimator=estimator,
        multiplier=multiplier,
        multiplier_bound=multiplier_bound,
        seed=seed,
        tolerance=tolerance,
        max_iterations=max_iterations,
        samples=samples,
        batch=_batch(batch_size),
        step=step,
        momentum=momentum,
        callback=callback,
        prove=prove,
        progress=progress,
    )
    solver = _solver(problem, options, time_limit, workers)
    begin = _start(start, problem.domain)
    if restarts > 1 or held_out or (problem.ambiguity and problem.ambiguity.rule):
        return solver.solve(problem, begin, restarts, held_out)  # many solves, each of them a `solve_once`
    return solve_once(problem, options, begin, solver.time_limit)


def explain(problem: Problem, **options: Any) -> str:
    """What `solve` would do, in words: the oracle, the method, the engine and each step, with the reasons."""
    _refuse(options, solve)
    planned = {each.name: options[each.name] for each in fields(Options) if each.name in options}
    asked = Options(**planned, batch=_batch(options.get("batch_size")))
    _solver(problem, asked, options.get("time_limit"), options.get("workers"))
    return explained(problem, asked, warm=options.get("start") is not None)


def compare(
    problem: Problem,
    result: Result | None = None,
    *,
    test: Any = None,
    shifts: Sequence[float] = SHIFTS,
    level: float = 0.9,
    engine: str = "auto",
    seed: int | None = 0,
    time_limit: float | None = None,
    workers: int | None = None,
    progress: bool | None = None,
    **unknown: object,
) -> Comparison:
    """ERM against `result` (by default, `solve(problem)`) on the training data, held-out folds, `test` and shifts.

    `shifts` are in standard deviations, and `level` is that of the quantile and the CVaR.
    `time_limit` is for each solve.
    """
    _refuse(unknown, compare)
    check_share("level", level, "0.9")
    for size in shifts:
        check_number("Each shift", size)
    solver = _solver(problem, Options(engine=engine, seed=seed, progress=progress), time_limit, workers)
    later = None if test is None else problem.read(test)
    robust = result or solver.solve(problem, None, 1, held_out=False)
    problem = problem.as_solved(robust)
    erm = solver.solve(problem.at(0), None, 1, held_out=False) if problem.radius else robust
    path = robust.held_out if robust.has_path else solver.path(problem)
    return compared(problem, erm, robust, path, later, shifts, level, seed)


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
    progress: bool | None = None,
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
    check_memory(
        f"A set of dimension {feasible.dimension:,}", VECTORS * feasible.dimension, "Use a smaller one."
    )
    batch, begin = _batch(batch_size), _start(start, feasible)
    if batch and gradient is None:
        raise UnsupportedError("batch_size needs a separate gradient(x, size).")
    options = Options(
        engine=engine,
        method=method,
        tolerance=tolerance,
        max_iterations=max_iterations,
        batch=batch,
        step=step,
        momentum=momentum,
        callback=callback,
        prove=prove,
        progress=progress,
    )
    model = function_model(value, gradient, feasible, convex, options)
    result, _ = run(model, options, begin, Clock(time_limit))
    return replace(result, labels=tuple(feasible.labels or ()) or None)


def _solver(problem: Problem, options: Options, time_limit: float | None, workers: int | None) -> Solver:
    if not isinstance(problem, Problem):
        raise InputError(f"Expected a Problem, not {type(problem).__name__}.")
    _check_limit(time_limit)
    if workers not in (None, -1):
        check_count("workers", workers)
    return Solver(options, None if time_limit == np.inf else time_limit, workers)


def _refuse(unknown: dict[str, object], function: Callable[..., object]) -> None:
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
