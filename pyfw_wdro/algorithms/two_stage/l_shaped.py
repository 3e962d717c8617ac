"""The L-shaped method (Van Slyke and Wets, 1969) as a step of a solve, for a continuous first and second stage."""

import math
from contextlib import suppress
from dataclasses import dataclass

from pyfw_wdro.algorithms.base import Method
from pyfw_wdro.algorithms.model import Model
from pyfw_wdro.algorithms.run import CLOSED, Limits, Objective, Outcome
from pyfw_wdro.algorithms.state import SolveState
from pyfw_wdro.algorithms.subproblems import FixedScenarios
from pyfw_wdro.algorithms.two_stage.master import BendersMaster
from pyfw_wdro.algorithms.two_stage.start import starting_point
from pyfw_wdro.algorithms.two_stage.trust_region import TrustRegion
from pyfw_wdro.clock import Stop
from pyfw_wdro.errors import NoRecourseError, SolverError
from pyfw_wdro.result import Status
from pyfw_wdro.sets.protocols import formulation_of, has_formulation, lmo_uses_cuts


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
        run = state.begin_run(
            Objective(model.surrogate.evaluate), Limits(state.options.tolerance, self.max_iterations)
        )
        start = starting_point(state, subproblems, first, size)
        if (cleaned := model.feasible.checked(start)) is not None:
            state.best.hold(start := cleaned)
            if state.bound > -math.inf:  # the extensive form has been solved
                with suppress(NoRecourseError):
                    state.offer(start)
                if state.proved:
                    run.bound = state.bound
                    run.step(start, state.best.value, state.best.value - state.bound)
                    return Status.CONVERGED
        region = TrustRegion(BendersMaster(first, size, subproblems), subproblems, model.feasible, start)
        tolerance = 0.9 * max(state.options.tolerance, CLOSED)
        region.bound = state.bound
        region.begin()
        status = None
        while status is None:
            _keep(region, model, state)
            run.bound = state.bound
            gap = region.value - region.bound
            if gap <= tolerance * abs(region.value) < math.inf or state.proved:
                status = Status.CONVERGED if _is_confirmed(region, state, tolerance) else None
            run.step(region.centre, region.value if region.value < math.inf else math.nan, gap)
            try:
                if status is None and not region.step(tolerance):
                    status = Status.STALLED
            except SolverError:  # the best point and the bound so far still stand
                status = Status.STALLED
        _keep(region, model, state)
        if region.value < math.inf:
            _is_confirmed(region, state, tolerance)
            state.relaxation = Outcome(region.centre, None, status)
        return status


def _keep(region: TrustRegion, model: Model, state: SolveState) -> None:
    """Pass the bound and the centre on. Under moved scenarios its value is only an estimate until it is scored."""
    state.raise_bound(region.bound, "the Benders cuts")
    if region.value >= state.best.value:
        return
    if isinstance(model.subproblems, FixedScenarios):
        state.best.offer(region.centre, region.value)
    else:
        state.best.hold(region.centre, region.value)


def _is_confirmed(region: TrustRegion, state: SolveState, tolerance: float) -> bool:
    """Score the centre. If its worst case is worse than the search found, the method goes on with the cuts from that."""
    if region.value >= state.best.value or state.best.held is None:
        return True
    estimate = region.value
    state.offer(region.centre)
    region.begin()
    return region.value <= estimate or state.proved
