"""The L-shaped method (Van Slyke and Wets, 1969) as a step of a solve, for a continuous first and second stage."""

import math
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from pyfw_wdro.algorithms.base import Method
from pyfw_wdro.algorithms.model import Model
from pyfw_wdro.algorithms.run import CLOSED, Limits, Objective, Outcome
from pyfw_wdro.algorithms.state import SolveState
from pyfw_wdro.algorithms.subproblems import FixedScenarios
from pyfw_wdro.algorithms.two_stage.master import BendersMaster
from pyfw_wdro.algorithms.two_stage.start import starting_point
from pyfw_wdro.algorithms.two_stage.trust_region import TrustRegion
from pyfw_wdro.arrays import Array
from pyfw_wdro.errors import NoRecourseError, SolverError
from pyfw_wdro.result import Status
from pyfw_wdro.sets.protocols import formulation_of, has_formulation, lmo_uses_cuts

_MODEL_SHARE = 0.9  # of the tolerance; the rest is for the difference between the cuts and the final score


@dataclass(frozen=True, kw_only=True)
class LShaped(Method):
    name: str = "benders"
    title: str = "the multi-cut L-shaped method in a trust region, or the extensive form where that is faster"
    mip_iterations: int = 10_000
    inner_iterations: int = 10_000

    def unsupported(self, model: Model) -> str | None:
        if model.subproblems is None:
            return "method='benders' needs a two-stage loss, without epsilon and multiplier."
        if not has_formulation(model.feasible) or lmo_uses_cuts(model.feasible):
            return "method='benders' needs a set with a linear description."
        return super().unsupported(model)

    def run(self, model: Model, state: SolveState) -> Status:
        subproblems, first, size = model.subproblems, formulation_of(model.feasible), model.feasible.dimension
        assert subproblems
        assert first
        limits = Limits(state.options.tolerance, self.max_iterations)
        run = state.begin_run(Objective(model.surrogate.evaluate), limits)
        start = starting_point(state, subproblems, first, size)
        if _is_proved_at(start, model, state):
            run.bound = state.bound
            run.step(state.best.decision, state.best.value, state.best.value - state.bound)
            return Status.CONVERGED
        region = TrustRegion(BendersMaster(first, size, subproblems), subproblems, model.feasible, start)
        try:
            status = _iterate(region, model, state)
        except SolverError:  # the best point and the bound so far still stand
            status = Status.STALLED
        if region.value < math.inf:
            state.relaxation = Outcome(region.centre, None, status)
        return status


def _is_proved_at(start: Array, model: Model, state: SolveState) -> bool:
    """Hold `start` in case of a stop. It is scored if the extensive form has given a bound that may prove it."""
    if (decision := model.feasible.checked(start)) is None:
        return False
    state.best.hold(decision)
    if state.bound > -math.inf:
        with suppress(NoRecourseError):
            state.offer(decision)
    return state.proved


def _iterate(region: TrustRegion, model: Model, state: SolveState) -> Status:
    run, tolerance = state.run, _MODEL_SHARE * max(state.options.tolerance, CLOSED)
    region.bound, is_stalled = state.bound, False
    region.begin()
    while True:
        _keep(region, model, state)
        gap, is_finished = region.value - region.bound, False
        if is_stalled or state.proved or gap <= tolerance * abs(region.value) < math.inf:
            is_finished = _is_confirmed(region, state)
        run.bound = state.bound
        run.step(region.centre, region.value if region.value < math.inf else math.nan, gap)
        if is_finished:
            return Status.STALLED if is_stalled and not region.is_gap_negligible else Status.CONVERGED
        is_stalled = not region.step(tolerance)


def _keep(region: TrustRegion, model: Model, state: SolveState) -> None:
    """Pass the bound and the centre on. Under moved scenarios its value is only an estimate until it is scored."""
    state.raise_bound(region.bound, "the Benders cuts")
    if region.value >= state.best.value:
        return
    if isinstance(model.subproblems, FixedScenarios):
        state.best.held = None
        state.best.offer(region.centre, region.value)
    elif not np.array_equal(region.centre, state.best.decision):
        state.best.hold(region.centre, region.value)


def _is_confirmed(region: TrustRegion, state: SolveState) -> bool:
    """Score the centre if that is still to do. Where its worst case is worse than the search found, work goes on."""
    if region.value >= state.best.value or state.best.held is None:
        return True
    estimate = region.value
    state.offer(region.centre)
    region.begin()
    return region.value <= estimate or state.proved
