"""A `Problem` as a task, and the robust part of its result."""

import math
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from pyfw_wdro.algorithms.run import Objective
from pyfw_wdro.algorithms.smoothed import SmoothedObjective
from pyfw_wdro.algorithms.table import Plan
from pyfw_wdro.arrays import BLOCK, Array
from pyfw_wdro.clock import Clock, Stop, check_time
from pyfw_wdro.losses.base import AffineLoss
from pyfw_wdro.oracles.base import Evaluation, Oracle
from pyfw_wdro.oracles.wasserstein.inner_problem import finite
from pyfw_wdro.pipeline.bulk import typical_loss
from pyfw_wdro.pipeline.frames import frame_of
from pyfw_wdro.pipeline.notes import problem_notes
from pyfw_wdro.pipeline.priced import PricedSearch
from pyfw_wdro.pipeline.stages import Stages
from pyfw_wdro.pipeline.state import LAST_CHANCE
from pyfw_wdro.pipeline.structure import parts_of, structure_of, terms_of
from pyfw_wdro.pipeline.task import Task
from pyfw_wdro.problem import Problem
from pyfw_wdro.result import ActiveSet, Result, Status
from pyfw_wdro.scenarios.base import Scenarios
from pyfw_wdro.scenarios.federation import sums_over_rows
from pyfw_wdro.schedules import GrowingBatch
from pyfw_wdro.sets import Box, Product
from pyfw_wdro.smoothing import top_weights

_ONE_CALL = 0.03  # seconds
_SAMPLE = 1000  # scenarios that are enough for an estimate


def solve_problem(
    problem: Problem,
    oracle: Oracle,
    plan: Plan,
    batch: GrowingBatch | None,
    ceiling: float | None,
    start: ActiveSet | None,
    clock: Clock,
    seed: int | None,
) -> Result:
    """With a `ceiling`, `λ` is a variable of the method in `[0, ceiling]`; without, the oracle eliminates it."""
    judge = problem.build_oracle(problem.adversary, seed=seed, smooth=False)
    if oracle.estimator == judge.estimator and not oracle.entropic:
        judge = oracle  # it remembers its latest worst cases, which are slow to find again
    if start and ceiling:
        start = ActiveSet.at(np.append(start.point, ceiling / 2))
    task, stopped = _plain_task(problem, judge), None
    clock.overtime()  # a small problem gets its obvious answer under any limit
    try:
        with clock.run(), clock.catching_interrupts():
            task = _task(task, problem, oracle, judge, plan, batch, ceiling)
    except Stop as stop:
        stopped = stop.status
    clock.reserve(0.0)
    stages = Stages(task, plan, clock, seed)
    result = _described(stages.result(start, stopped), problem, oracle)
    clock.overtime(LAST_CHANCE)
    result = _with_figures_of_the_sample(result, problem, clock)
    # These figures are extras, so a stop leaves the result as it is.
    with clock.run(), suppress(Stop), clock.catching_interrupts():
        clock.check()
        result = _with_figures_of_the_worst_case(result, problem, oracle, judge, seed)
    if ceiling and stages.descent:
        result = _with_multiplier(result, float(stages.descent.point[-1]), ceiling)
    return replace(result, seconds=clock.elapsed)


def _described(result: Result, problem: Problem, oracle: Oracle) -> Result:
    """Add what the problem says of itself. Under an estimated constraint, nothing is proved optimal."""
    geometry = problem.binding_geometry
    constraints = getattr(problem.domain, "constraints", ())
    estimated = not all(each.is_exact(problem.feasible.shape) for each in constraints)
    notes = [note for each in constraints for note in each.notes(result.decision)]
    return replace(
        result,
        status=Status.CONVERGED if estimated and result.status == Status.OPTIMAL else result.status,
        ambiguity=type(problem.ambiguity).__name__ if problem.ambiguity else None,
        radius=problem.radius,
        estimator=oracle.estimator,
        metric=geometry.metric.name if geometry else None,
        notes=(*problem_notes(problem), *result.notes, *notes),
    )


def _with_figures_of_the_sample(result: Result, problem: Problem, clock: Clock) -> Result:
    """Add the mean loss and the loss's own notes. However late it is, one call of the loss may still begin."""
    z, data = result.decision.reshape(-1), problem.data
    empirical = math.nan if problem.adversary else result.objective
    with Clock(max(clock.remaining, _ONE_CALL)).run(), suppress(Stop), clock.catching_interrupts():
        if problem.adversary:
            empirical = problem.build_oracle(None).value(z)
    with Clock().run():
        notes = data.loss.notes(z, data.chunks() if data.local else ())
    return replace(result, empirical=empirical, notes=(*result.notes, *notes))


def _with_figures_of_the_worst_case(
    result: Result, problem: Problem, oracle: Oracle, judge: Oracle, seed: int | None
) -> Result:
    """Add the smoothed objective and the multiplier."""
    z, geometry, notes = result.decision.reshape(-1), problem.geometry, result.notes
    scorer = oracle if oracle.entropic else judge
    if oracle.entropic and geometry and geometry.gaussian:  # the best estimator of F
        scorer = problem.build_oracle(geometry, seed=seed, smooth=True)
    final = scorer.evaluate(z)
    if geometry and not geometry.support and judge.turns_negative(z):
        notes += (
            "The worst case gives negative values to data that is never negative. "
            "Wasserstein(support=(0, numpy.inf)) rules that out.",
        )
    multiplier = final.multiplier if problem.binding_geometry else None
    return replace(result, smoothed=final.value, multiplier=multiplier, notes=notes)


def _with_multiplier(result: Result, multiplier: float, ceiling: float) -> Result:
    """Add a multiplier that was a variable of the method."""
    notes = result.notes
    if multiplier > 0.95 * ceiling:
        notes += (f"λ ended at the upper end of [0, {ceiling:.4g}]. Raise multiplier_bound.",)
    return replace(result, multiplier=multiplier, notes=notes)


def _plain_task(problem: Problem, judge: Oracle) -> Task:
    """What it takes to score a decision. Building it reads no data."""
    estimates = [] if judge.exact else [(judge.rough_value, "a rough underestimate")]
    if problem.data.local:
        estimates.append(
            (partial(_sample_value, problem.data), "estimated from some of the scenarios as given")
        )
    return Task(
        feasible=problem.domain,
        searched=problem.domain,
        objective=Objective(judge.subgradient),
        measure=judge.value,
        convex=problem.data.loss.convex,
        exact=judge.exact,
        mixes_by_default=False,
        estimates=estimates,
    )


def _task(
    plain: Task,
    problem: Problem,
    oracle: Oracle,
    judge: Oracle,
    plan: Plan,
    batch: GrowingBatch | None,
    ceiling: float | None,
) -> Task:
    feasible, loss = problem.domain, problem.data.loss
    if plan.method.name == "lagrangian":
        return replace(plain, search=PricedSearch(problem, judge))
    structure = structure_of(problem) or parts_of(problem, judge)
    descended, smoothing = _Descended(oracle, batch, joint=bool(ceiling)), 0.0
    frame = None if feasible.open_from is None else frame_of(problem)
    if judge.nonsmooth:  # a small share of how much the loss varies
        smoothing = 0.3 * problem.data.loss_spread(frame.origin if frame else _typical(problem))
    # Blind steps cannot tell when to sharpen, and do as well on the corners themselves.
    softens = smoothing and not oracle.entropic and plan.step.evaluates and plan.method.name != "bundle"
    smoothed = SmoothedObjective(descended.soft, smoothing) if softens else None
    apart = structure and structure.root
    linear = isinstance(loss, AffineLoss) and loss.linear
    # The mean loss has no costs of its own if it is a known nonlinear function, or a program for each scenario.
    may_be_linear = not (isinstance(loss, AffineLoss) or loss.costly or feasible.rising)
    return replace(
        plain,
        searched=Product(feasible, Box(0.0, ceiling)) if ceiling else feasible,
        objective=Objective(
            evaluate=smoothed.evaluate if smoothed else descended.sample,
            sample=descended.sample,
            widen=smoothed.widen if smoothed else None,
            smoothing_error=(lambda: smoothed.latest) if smoothed else None,
            frame=frame,
            typical=typical_loss(problem.data, _typical(problem))
            if loss.labelled and not frame
            else math.inf,
            convex=loss.convex and not oracle.entropic,
            subgradient=judge.subgradient,
            structure=structure,
            columns=("multiplier", "effective_samples"),
            details=lambda: descended.details,
        ),
        mean_costs=problem.data.mean_of(None) * (loss.tail.mass if loss.tail else 1.0) if linear else None,
        mean_gradient=partial(problem.data.total, _summed_gradient) if may_be_linear else None,
        terms=terms_of(problem),
        soft=_Descended(problem.build_oracle(None) if apart else judge, None, joint=False).soft,
        smoothing=smoothing,
        pair_costs=judge.minorant if isinstance(loss, AffineLoss) and loss.pairwise else None,
        lottery=linear and not loss.tail,
        cost=_iteration_cost(problem),
    )


def _iteration_cost(problem: Problem) -> float:
    """Roughly in microseconds."""
    data, projection = problem.data, problem.binding_geometry and problem.binding_geometry.projection
    # Scenarios that lie on a bound of the support are projected onto it at nearly every evaluation.
    on_bound = projection and ((data.lowest <= projection.lower) | (data.highest >= projection.upper)).any()
    return 200 + data.count * (data.loss.width / (10 if on_bound else 1000) + data.loss.costly / 10)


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
    tail = data.loss.tail
    if tail is None:
        return float(losses.mean())
    weights = top_weights(losses, (1 - tail.level) * len(losses), 0.0)[0]
    return float(tail.mean * losses.mean() + tail.boost * weights @ losses / len(losses))


@sums_over_rows
def _summed_gradient(part: Scenarios, z: Array) -> Array:
    loss = part.loss
    chunks = part.chunks(size=BLOCK * loss.width // max(loss.width, len(z)))
    return finite(loss, "grad_z", np.sum([loss.summed_gradient(z, points) for points in chunks], axis=0))


def _typical(problem: Problem) -> Array:
    """A point at which to look at the loss. A recourse program may have no solution outside the set."""
    feasible, loss = problem.domain, problem.data.loss
    if loss.costly:
        return feasible.nearest(np.ones(feasible.dimension))
    return np.full(feasible.dimension, 0.0 if loss.labelled else 1 / feasible.dimension)


class _Descended:
    """The oracle as a function of the method's variables: `z`, or `(z, λ)` when `joint`."""

    def __init__(self, oracle: Oracle, batch: GrowingBatch | None, joint: bool) -> None:
        self._oracle, self._batch, self._joint = oracle, batch, joint
        self.details = math.nan, math.nan

    def sample(self, x: Array, iteration: int | None = None) -> tuple[float, Array]:
        oracle = self._oracle
        rows = oracle.pick(self._batch.at(iteration or 0)) if self._batch else None
        if self._joint:
            found = self._noted(oracle.evaluate(x[:-1], rows, max(0.0, float(x[-1]))))
            return found.value, np.append(found.grad_z, found.grad_multiplier)
        found = self._noted(oracle.evaluate(x) if iteration is None else oracle.track(x, rows, iteration))
        return found.value, found.grad_z

    def soft(self, z: Array, smoothing: float) -> tuple[float, Array, float]:
        self._oracle.smoothing = smoothing
        try:
            found = self._noted(self._oracle.evaluate(z))
        finally:
            self._oracle.smoothing = 0.0
        return found.value, found.grad_z, found.smoothing_error

    def _noted(self, found: Evaluation) -> Evaluation:
        self.details = found.multiplier, found.effective_samples
        return found
