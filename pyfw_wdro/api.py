"""The verbs: `solve` a robust problem, `explain` how, `compare` or `backtest` it, and `minimize` any function."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyfw_wdro.algorithms.options import Options
from pyfw_wdro.ambiguity import CrossValidation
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
from pyfw_wdro.errors import InputError, UnboundedError, UnsupportedError, check_choice
from pyfw_wdro.labels import LabelledShape, as_decision
from pyfw_wdro.memory import VECTORS, check_memory
from pyfw_wdro.planner.driver import run, solve_once
from pyfw_wdro.planner.explanation import explained
from pyfw_wdro.planner.function import function_model
from pyfw_wdro.planner.maximisation import Maximisation, mirrored
from pyfw_wdro.problem import Problem
from pyfw_wdro.result import ActiveSet, Progress, Result
from pyfw_wdro.schedules import Decay, GrowingBatch, StepRule
from pyfw_wdro.sets.base import FeasibleSet, check_set, labelled_shape
from pyfw_wdro.threads import at_most_threads
from pyfw_wdro.validation.backtest.record import Backtest
from pyfw_wdro.validation.backtest.run import Schedule, backtested
from pyfw_wdro.validation.comparison import SHIFTS, Comparison, compared, in_gains
from pyfw_wdro.validation.solved import as_solved
from pyfw_wdro.validation.solving import Solver
from pyfw_wdro.validation.workers import InnerSolver, Workers
from pyfw_wdro.weights.rules import Similar, rules_in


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
    """Find the decision with the best worst case.

    A time limit, Ctrl-C or a `callback` that returns False all keep the best decision so far.
    ``estimator="plain", method="momentum", multiplier="joint"`` is the algorithm of Villuendas, Besançon and Malick.

    Parameters
    ----------
    problem
        What to solve.
    engine
        "julia" (FrankWolfe.jl), "embedded", or "auto". That takes Julia for its own LMOs and methods, for a
        stochastic method that you name, and where Julia is already running.
    method
        "auto", or one of those in `docs/reference.md`, such as "corrective", "momentum" or "bundle".
    estimator
        How the worst case of a Wasserstein ball is found: "auto", "exact", "tilted" or "plain".
    multiplier
        "eliminated" finds the best multiplier λ at each decision. "joint" makes λ a variable of the method.
    seed
        Fixes every random choice. None does not.
    time_limit
        In seconds. It also lifts the default effort of the search for a proof.
    tolerance
        The relative gap to reach.
    max_iterations
        On the convex hull. By default 10,000; 1,000 under a stochastic method; and 30 where the LMO is a MIP.
    samples
        Draws around each scenario under entropic smoothing. By default 8 for "tilted" and 32 for "plain".
    batch_size
        Scenarios in a mini-batch, as a number or a `schedules.GrowingBatch`.
    step
        A step rule from `pyfw_wdro.schedules`.
    momentum
        The weight of the newest gradient under ``method="momentum"``, as a `schedules.Decay`.
    multiplier_bound
        The upper bound of a joint λ.
    start
        A `Result`, an `ActiveSet`, or a point of the convex hull in the shape of the feasible set. A result, a
        Series or a dict is matched to the decision by label.
    callback
        Receives a `Progress` at each iteration on the hull. Returning False stops the solve.
    prove
        True runs branch and bound to the end, and False skips it. By default it runs for a moment.
    held_out
        True also solves folds at a fixed radius, for `Result.expected`.
    restarts
        Solve from this many starts and keep the best, for a problem that is not convex.
    workers
        Processes for folds, radii and restarts; -1 is one for each core. By default, as joblib is configured.
        It also limits the threads for the scenarios of a two-stage program, which by default take every core.
    progress
        Whether to show a bar. By default it appears after a second, in a terminal or a notebook.

    Returns
    -------
    Result

    Examples
    --------
    >>> costs = [[1.0, 2.1], [3.0, 2.2], [0.0, 2.1], [4.0, 2.0], [2.0, 2.1]]
    >>> problem = fw.Problem(fw.losses.Linear(), fw.sets.ChooseK(2, 1), costs, fw.Wasserstein(1.0))
    >>> result = fw.solve(problem)
    >>> result.decision, round(result.objective, 3), result.status
    (array([0., 1.]), 2.171, <Status.OPTIMAL: 'optimal'>)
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
    _check_call(problem, time_limit, workers)
    begin, limit = _start(start, problem.decision_shape), _finite(time_limit)
    maximisation = Maximisation.asked_for(problem)
    if maximisation:
        problem, options = maximisation.apply(problem, options)
    with at_most_threads(workers):
        if restarts > 1 or held_out or problem.weighting or problem.radius_rule:
            # This takes many solves, each of them a `solve_once`.
            result = Solver(options, limit, workers, restarts).solve(problem, begin, held_out)
        else:
            result = solve_once(problem, options, begin, limit)
    return maximisation.invert(result) if maximisation else result


def explain(problem: Problem, **options: Any) -> str:
    """Say what `solve` would do, without solving: the oracle, the method, the engine and each step, with the reasons.

    Parameters
    ----------
    problem
        What would be solved.
    **options
        Any of those that `solve` takes.

    Returns
    -------
    str
        One line for each choice.

    Examples
    --------
    >>> costs = np.random.default_rng(0).gamma(4, 1, (20, 3))
    >>> print(fw.explain(fw.Problem(fw.losses.Linear(), fw.sets.ChooseK(3, 2), costs, fw.Wasserstein(1.0))))
    objective    ... the worst case of Wasserstein at radius 1 around 20 scenarios; convex, on a discrete set
    oracle       exact: ...
    method       corrective: ...
    """
    _refuse(options, solve)
    check_count("restarts", options.get("restarts", 1))
    check_switch("held_out", options.get("held_out"))
    planned = {each.name: options[each.name] for each in fields(Options) if each.name in options}
    asked = Options(**planned, batch=_batch(options.get("batch_size")))
    _check_call(problem, options.get("time_limit"), options.get("workers"))
    return explained(problem, asked, warm=options.get("start") is not None)


def compare(
    problem: Problem,
    result: Result | None = None,
    *,
    test: Any = None,
    test_weights: ArrayLike | None = None,
    shifts: Sequence[float] = SHIFTS,
    level: float | None = None,
    engine: str = "auto",
    seed: int | None = 0,
    time_limit: float | None = None,
    workers: int | None = None,
    progress: bool | None = None,
    **unknown: object,
) -> Comparison:
    """Set the robust decision against that of empirical risk minimisation (ERM), with intervals on the difference.

    Both are scored on the training data, on held-out folds, on any test data, and under generated shifts. The
    problem's weights count in every figure that comes from its own scenarios.

    Parameters
    ----------
    problem
        The robust problem.
    result
        Its result. By default it is solved here.
    test
        Other scenarios, of shape (M, …), in any form that `Problem` takes.
    test_weights
        Shape (M,): their probabilities, up to a common factor. By default they are equal, or those in a column of
        probabilities. A Series or a dict is matched to the labels of the rows.
    shifts
        The sizes of the generated shifts, in standard deviations.
    level
        That of the quantile and the CVaR; 0.9 looks at the worst 10%. By default it is the level of the problem's own
        CVaR, or of the one that its radius is chosen for, and else 0.9.
    engine, seed, workers, progress
        As in `solve`.
    time_limit
        In seconds, for each solve.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> past, future = np.random.default_rng(0).gamma(4, 1, (2, 20, 3))
    >>> problem = fw.Problem(fw.losses.Linear(), fw.sets.Simplex(3), past, fw.Wasserstein(1.0))
    >>> comparison = fw.compare(problem, test=future, shifts=[])
    >>> list(comparison.losses)
    ['training', 'held-out folds', 'test']
    >>> comparison.verdict
    'Robustness ... on the test data: the mean went from ...'
    """
    _refuse(unknown, compare)
    for size in shifts:
        check_number("Each shift", size)
    options = Options(engine=engine, seed=seed, progress=progress)
    _check_call(problem, time_limit, workers)
    level = _level(problem, level)
    if test is None and test_weights is not None:
        raise InputError("test_weights are the weights of the test scenarios, so they need test.")
    test_data = None if test is None else problem.read(test, test_weights)
    if result is not None:
        problem = as_solved(problem, result)
    maximisation = Maximisation.asked_for(problem)
    if maximisation:
        problem, options = maximisation.apply(problem, options)
        result = None if result is None else mirrored(result)
    solver = Solver(options, _finite(time_limit), workers)
    if result is None:
        result = solver.solve(problem)
        problem = as_solved(problem, result)
    try:
        erm = solver.solve(problem.at(0)) if problem.radius else result
    except UnboundedError as error:
        raise UnboundedError(
            f"The robust decision stands, but ERM has none to compare it with. {error}"
        ) from None
    path = result.held_out if result.has_path else solver.path(problem)
    comparison = compared(problem, erm, result, path, test_data, shifts, level, seed)
    return in_gains(comparison) if maximisation else comparison


def backtest(
    problem: Problem,
    window: int,
    every: int = 1,
    features: Any = None,
    *,
    baselines: Mapping[str, Any] | None = None,
    expanding: bool = False,
    level: float | None = None,
    engine: str = "auto",
    seed: int | None = 0,
    time_limit: float | None = None,
    tolerance: float = 1e-6,
    prove: bool | None = None,
    workers: int | None = None,
    progress: bool | None = None,
    **unknown: object,
) -> Backtest:
    """Decide again every `every` rows from the last `window`, and score each decision on the rows that follow it.

    A decision sees the scenarios of its window, and the features of its own first row. Its metric, its radius and its
    weights come from those alone. ERM does the same without ambiguity, and without any rule for the weights.

    Parameters
    ----------
    problem
        With all the scenarios. Dates put them in order; without dates, the first row is the oldest. A limit on
        turnover and transaction costs apply from each decision to the next, and a cost is paid once.
    window
        The number of rows that a decision is taken from.
    every
        The number of rows for which it stands. This is the horizon of the weights, unless the problem states one.
    features
        As `weights.Similar` takes them. The rows then count by their similarity to each decision's first row, and also
        by any `weights.Recent` of the problem.
    baselines
        Other ways to decide, by name. Each is a fixed decision; or a function from a window's scenarios to a decision,
        which gets a frame if the problem's scenarios are one; or another `Problem` on the same rows. Their
        decisions are scored as they are, feasible or not.
    expanding
        True keeps the older rows too, so that `window` is only the length of the first.
    level
        That of the CVaR, as in `compare`.
    engine, seed, tolerance, prove, workers, progress
        As in `solve`. The decisions do not depend on the number of workers.
    time_limit
        In seconds, for each solve. Ctrl-C keeps the decisions so far.

    Returns
    -------
    Backtest

    Examples
    --------
    >>> costs = [[1.0, 2.0]] * 20 + [[3.0, 2.0]] * 20
    >>> recent = fw.weights.Recent(half_life=2)
    >>> problem = fw.Problem(fw.losses.Linear(), fw.sets.ChooseK(2, 1), costs, weights=recent)
    >>> run = fw.backtest(problem, window=20, every=4, baselines={"the second": [0, 1]})
    >>> {name: float(losses.mean()) for name, losses in run.losses.items()}
    {'policy': 2.2, 'ERM': 2.6, 'the second': 2.0}
    """
    _refuse(unknown, backtest)
    _check_call(problem, time_limit, workers)
    check_count("window", window)
    check_count("every", every)
    check_switch("expanding", expanding)
    if not isinstance(baselines, Mapping | None):
        raise InputError(
            "baselines must be a dict from each one's name to a decision, a function or a Problem."
        )
    rows, level = problem.rows_in_time, _level(problem, level)
    if window >= len(rows):
        raise InputError(
            f"A window of {window:,} leaves none of the {len(rows):,} scenarios to score a decision on."
        )
    if features is not None:
        recent, similar = rules_in(problem.weights)
        if similar:
            raise InputError("The problem's weights.Similar already has features, so leave out these.")
        problem = problem.weighted([rule for rule in (recent, Similar(features)) if rule])
    options = Options(engine=engine, seed=seed, tolerance=tolerance, prove=prove)
    maximisation = Maximisation.asked_for(problem)
    if maximisation:
        problem, options = maximisation.apply(problem, options)
    solver = Solver(InnerSolver.of(options, None).options, _finite(time_limit), workers=1)
    schedule = Schedule(rows, window, every, bool(expanding))
    with at_most_threads(workers):
        run = backtested(problem, schedule, baselines or {}, solver, Workers(workers, progress), level)
    return run.in_gains() if maximisation else run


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
    """Minimise any function over a feasible set, by the methods that `solve` uses.

    Parameters
    ----------
    value
        Takes `x` in the shape of the set, and returns a number.
    gradient
        Takes `x`, and returns an array of the same shape. If it is None, `value` returns ``(value, gradient)``. Under
        the stochastic methods it may be noisy, so they give no bound.
    feasible
        The set of decisions, from `pyfw_wdro.sets`.
    convex
        True promises that the function is convex, and earns a `lower_bound`.
    batch_size
        A number or a `schedules.GrowingBatch`. The gradient is then called as ``gradient(x, size)``.
    engine, method, time_limit, tolerance, max_iterations, step, momentum, start, callback, prove, progress
        As in `solve`.

    Returns
    -------
    Result

    Examples
    --------
    >>> target = np.array([0.75, 0.25, -1.0])
    >>> result = fw.minimize(
    ...     lambda x: ((x - target) ** 2).sum(), lambda x: 2 * (x - target), fw.sets.Simplex(3), convex=True
    ... )
    >>> result.decision.round(3), result.status
    (array([0.75, 0.25, 0.  ]), <Status.OPTIMAL: 'optimal'>)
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
    batch, begin = _batch(batch_size), _start(start, labelled_shape(feasible))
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


def _check_call(problem: Problem, time_limit: float | None, workers: int | None) -> None:
    if not isinstance(problem, Problem):
        raise InputError(f"Expected a Problem, not {type(problem).__name__}.")
    _check_limit(time_limit)
    if workers not in (None, -1):
        check_count("workers", workers)


def _level(problem: Problem, given: float | None) -> float:
    """The level at which to report a CVaR."""
    if given is not None:
        check_share("level", given, "0.9")
        return given
    if tail := problem.data.loss.tail:
        return tail.level
    rule = problem.radius_rule
    return rule.tail if isinstance(rule, CrossValidation) and rule.tail is not None else 0.9


def _finite(time_limit: float | None) -> float | None:
    return None if time_limit == np.inf else time_limit


def _refuse(unknown: dict[str, object], function: Callable[..., object]) -> None:
    """Refuse options that `function` does not take, and suggest the nearest that it does."""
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


def _start(start: Result | ActiveSet | ArrayLike | None, shape: LabelledShape) -> ActiveSet | None:
    """Any form of `start` as a checked mixture of flat vertices, in the order of the decision."""
    if start is None:
        return None
    labels = None
    if isinstance(start, Result):
        labels, start = start.labels, start.active_set or ActiveSet.at(start.relaxed)
    if not isinstance(start, ActiveSet):
        return ActiveSet.at(as_decision("start", start, shape))
    as_vector("start", start.point, tuple(shape))
    if start.weights.min() <= 0 or abs(start.weights.sum() - 1) > 1e-9:
        raise InputError("The weights of start must be positive and sum to 1.")
    columns = shape.places_of_solved("start", labels)[start.columns]
    order = np.argsort(columns)
    return ActiveSet(start.weights, columns[order], start.entries.take(order, axis=1), (shape.size,))
