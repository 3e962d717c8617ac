"""A `Problem` as a `Model`: its ambiguity set supplies the oracles and the reformulation."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from pyfw_wdro.algorithms.model import Model, Structure, Subgradient, Subsamples
from pyfw_wdro.algorithms.options import Options
from pyfw_wdro.ambiguity.protocols import MovesScenarios, Reformulable, Subsampled
from pyfw_wdro.arrays import BLOCK, Array
from pyfw_wdro.clock import Stop, check_time
from pyfw_wdro.errors import UnsupportedError
from pyfw_wdro.linear.limits import Groups, OneNorm, Turnover
from pyfw_wdro.losses.affine import AffineLoss, CoordinateCosts, LinearCosts, PairCosts, SelectedCosts
from pyfw_wdro.losses.charged import Charged
from pyfw_wdro.losses.protocols import Labelled, SolvesPrograms, program_cost
from pyfw_wdro.oracles.base import Oracle, OracleOptions, weighted_gradient
from pyfw_wdro.planner.bulk import typical_loss
from pyfw_wdro.planner.decomposition import decomposition_of
from pyfw_wdro.planner.preconditioning import preconditioner_of
from pyfw_wdro.planner.subproblems import subproblems_of
from pyfw_wdro.planner.surrogate import OracleSurrogate
from pyfw_wdro.problem import Problem
from pyfw_wdro.reformulation import Selection
from pyfw_wdro.scenarios.base import Scenarios
from pyfw_wdro.scenarios.federation import sums_over_rows
from pyfw_wdro.scenarios.rebuilding import pieces_of
from pyfw_wdro.scenarios.tails import mean_cvar
from pyfw_wdro.sets.protocols import Unbounded, is_nonnegative, lmo_calls_solver, needs_nonnegative_costs

_SAMPLE = 1000  # scenarios that are enough for an estimate
# With more, and many for each coordinate, a tail is nearly smooth, and Frank-Wolfe needs few iterations.
_FEW_SCENARIOS = 5000
_DENSE_NUMBERS = 10**7  # of the scenarios; the interior-point method holds four copies of them


@dataclass(frozen=True)
class Oracles:
    exact: Oracle  # of the true objective, although a search for the worst case makes that an estimate
    descended: Oracle  # the one that the user's `estimator` and `epsilon` ask for; often the same


def oracles_of(problem: Problem, options: Options, seconds: float = math.inf) -> Oracles:
    """`seconds` is the time limit."""
    effort = math.inf if options.lifts_effort(seconds) else 0.0 if options.prove is False else options.effort
    joint = options.multiplier == "joint" and problem.is_robust
    if joint and not isinstance(problem.fitted, MovesScenarios):
        raise UnsupportedError("multiplier='joint' needs a Wasserstein ball.")
    descended = problem.fitted.oracle(
        OracleOptions(
            estimator=options.estimator,
            samples=options.samples,
            seed=options.seed,
            entropic=joint or None,
            effort=effort,
        )
    )
    descended.check_budget()
    exact = problem.fitted.oracle(OracleOptions(seed=options.seed, effort=effort))
    # An oracle remembers its latest worst cases, which are slow to find again. So one serves both ends if it can.
    same = descended.estimator == exact.estimator and not descended.entropic
    return Oracles(descended if same else exact, descended)


def model_of(problem: Problem, oracles: Oracles, options: Options) -> Model:
    data, fitted, oracle = problem.data, problem.fitted, oracles.exact
    is_charged, conic = isinstance(data.loss, Charged), _is_conic(problem)
    polyhedral = isinstance(fitted, Reformulable) and fitted.is_polyhedral()
    estimates = [] if oracle.exact else [(oracle.rough_value, "a rough and optimistic estimate")]
    if data.local:
        estimates.append((partial(_sample_value, data), "estimated from some of the scenarios as given"))
    return Model(
        feasible=problem.domain,
        name=data.loss.name,
        value=oracle.value,
        subgradient=oracle.subgradient,
        smoothed=OracleSurrogate(oracle, problem.domain, None).smoothed,
        surrogate=OracleSurrogate(
            oracles.descended, problem.domain, options.batch, _subsamples(problem, oracles, options)
        ),
        convex=data.loss.convex,
        exact=oracle.exact,
        is_proved=lambda: oracle.is_proved,
        polyhedral=polyhedral,
        conic=conic,
        far_from_vertices=conic and _is_far_from_vertices(problem, polyhedral),
        solves_programs=isinstance(data.loss, SolvesPrograms),
        has_lottery=isinstance(data.loss, LinearCosts) and not (data.loss.tail or is_charged),
        decomposition=None if oracles.descended.entropic else decomposition_of(problem, oracle),
        subproblems=None if oracles.descended.entropic else subproblems_of(problem, oracle),
        estimates=estimates,
        find_structure=partial(_structure, problem, oracle),
    )


def _is_conic(problem: Problem) -> bool:
    data, fitted = problem.data, problem.fitted
    is_linear = isinstance(data.loss, CoordinateCosts) and (data.local or not data.loss.tail)
    return is_linear and isinstance(fitted, Reformulable) and fitted.is_conic()


def _is_far_from_vertices(problem: Problem, polyhedral: bool) -> bool:
    """Where an interior-point method beats Frank-Wolfe and cutting planes; see `benchmarks/desk.py`."""
    feasible, data, tail = problem.domain, problem.data, problem.data.loss.tail
    if not feasible.convex or (tail and data.count * data.loss.width > _DENSE_NUMBERS):
        return False
    if isinstance(data.loss, Charged):
        return True  # each coordinate has a kink inside its range
    if tail and lmo_calls_solver(feasible) and not is_nonnegative(feasible):
        return True  # a tail is hedged with nearly every coordinate
    if data.count > max(_FEW_SCENARIOS, 100 * feasible.dimension):
        return False
    has_limits = any(isinstance(each, OneNorm | Turnover | Groups) for each in pieces_of(feasible))
    return problem.is_robust and not polyhedral and (has_limits or (tail is not None and not tail.mean))


def _subsamples(problem: Problem, oracles: Oracles, options: Options) -> Subsamples | None:
    """None where a subsample would save nothing, or would have kinks that the whole objective evens out."""
    data, fitted, oracle = problem.data, problem.fitted, oracles.descended
    reads_only_the_mean = isinstance(data.loss, AffineLoss)
    if not isinstance(fitted, Subsampled) or not data.can_draw or reads_only_the_mean:
        return None
    if oracle.nonsmooth or oracle is not oracles.exact:
        return None

    def objective(size: int, generator: np.random.Generator) -> Subgradient:
        subsample = fitted.around(data.subsample(size, generator))
        return subsample.oracle(OracleOptions(estimator=options.estimator, seed=options.seed)).subgradient

    return Subsamples(data.count, objective)


def _structure(problem: Problem, oracle: Oracle) -> Structure:
    data, loss, feasible, fitted = problem.data, problem.data.loss, problem.domain, problem.fitted
    reformulation = fitted.reformulation(oracle) if isinstance(fitted, Reformulable) else None
    mass = loss.tail.mass if loss.tail else 1.0
    if reformulation and isinstance(loss, Charged):
        reformulation = replace(reformulation, distance=replace(loss.charge, rates=mass * loss.charge.rates))
    mean_costs, constant = None, 0.0
    if isinstance(loss, LinearCosts):
        mean_costs = mass * data.mean_of(None)
    elif isinstance(loss, SelectedCosts):
        selection = Selection(loss.columns, mass * loss.offset, mass * loss.constant)
        reformulation = reformulation and replace(reformulation, selection=selection)
        mean_costs, constant = selection.certain.copy(), selection.constant
        mean_costs[loss.columns] += mass * data.mean_of(None)
    preconditioner = preconditioner_of(problem) if isinstance(feasible, Unbounded) else None
    smoothing = 0.0
    if oracle.nonsmooth:  # a small share of how much the loss varies
        smoothing = 0.3 * data.loss_spread(
            preconditioner.origin if preconditioner else _typical_point(problem)
        )
    has_outliers = isinstance(loss, Labelled) and not preconditioner
    # The mean loss has no costs of its own if it is a known nonlinear function, or a program for each scenario.
    may_be_linear = not (isinstance(loss, AffineLoss | SolvesPrograms) or needs_nonnegative_costs(feasible))
    return Structure(
        reformulation=reformulation,
        mean_risk=fitted.mean_risk()
        if isinstance(fitted, Reformulable) and not isinstance(loss, Charged)
        else None,
        preconditioner=preconditioner,
        mean_costs=mean_costs,
        constant=constant,
        mean_gradient=partial(data.average, _mean_gradient) if may_be_linear else None,
        pair_costs=oracle.minorant if isinstance(loss, PairCosts) else None,
        smoothing=smoothing,
        typical_value=typical_loss(data, _typical_point(problem)) if has_outliers else math.inf,
        iteration_cost=_iteration_cost(problem),
    )


def _iteration_cost(problem: Problem) -> float:
    """Roughly in microseconds."""
    data, fitted = problem.data, problem.fitted
    projects = isinstance(fitted, MovesScenarios) and fitted.projects_often
    return 200 + data.count * (data.loss.width / (10 if projects else 1000) + program_cost(data.loss) / 10)


def _sample_value(data: Scenarios, z: Array) -> float:
    """The empirical objective on as many random scenarios as there is time for. Raises `Stop` if that is none."""
    order, losses = np.random.default_rng(0).permutation(data.count), np.zeros(0)
    try:
        while len(losses) < min(data.count, _SAMPLE):
            losses = np.append(
                losses, data.loss.values(z, data.points(order[len(losses) : 4 * len(losses) + 1]))
            )
            check_time()
    except Stop:
        if not len(losses):
            raise
    return float(mean_cvar(losses, data.loss.tail, data.weights[order[: len(losses)]]))


@sums_over_rows
def _mean_gradient(part: Scenarios, z: Array) -> Array:
    loss, total = part.loss, np.zeros(len(z))
    for points, weights in part.weighted_chunks(size=BLOCK * loss.width // max(loss.width, len(z))):
        total += weighted_gradient(loss, z, points, weights)
    return part.as_mean(total)


def _typical_point(problem: Problem) -> Array:
    """A point at which to look at the loss. A recourse program may have no solution outside the set."""
    feasible, loss = problem.domain, problem.data.loss
    if program_cost(loss):
        return feasible.nearest(np.ones(feasible.dimension))
    return np.full(feasible.dimension, 0.0 if isinstance(loss, Labelled) else 1 / feasible.dimension)
