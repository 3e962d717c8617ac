"""The interior-point method as a step of a solve. Cutting planes go on from wherever it ends without a proof."""

import math
from dataclasses import dataclass, field

import numpy as np

from pyfw_wdro.algorithms.base import Method
from pyfw_wdro.algorithms.cutting_planes.method import CuttingPlanes
from pyfw_wdro.algorithms.heuristics.mean_costs import MeanCostAnswer
from pyfw_wdro.algorithms.interior_point.path import Breakdown, CentralPath
from pyfw_wdro.algorithms.interior_point.program import ConeProgram, programs
from pyfw_wdro.algorithms.interior_point.rows import are_short
from pyfw_wdro.algorithms.model import Model
from pyfw_wdro.algorithms.run import CLOSED, Limits, Objective, Outcome
from pyfw_wdro.algorithms.state import SolveState
from pyfw_wdro.result import ActiveSet, Status
from pyfw_wdro.sets.protocols import formulation_of, has_formulation
from pyfw_wdro.threads import without_native_threads

_STEPS = 100  # it seldom needs a third of these
_GAP_SHARE = 0.3  # of the tolerance, below which the gap is worth a proof
_ATTEMPTS = 5  # at a proof with a purified decision, one a step
_LARGEST_SYSTEM = 2500  # unknowns of a dense Newton system; beyond that its cubic cost is seldom repaid


@dataclass(frozen=True, kw_only=True)
class InteriorPoint(Method):
    name: str = "interior_point"
    title: str = "a primal-dual interior-point method"
    fallback: CuttingPlanes = field(default_factory=CuttingPlanes)

    def unsupported(self, model: Model) -> str | None:
        if not model.conic or model.surrogate.entropic:
            return (
                "method='interior_point' needs a linear loss under no ambiguity, Moments, or a Wasserstein ball "
                "without epsilon, multiplier or a support that binds."
            )
        if reason := super().unsupported(model):
            return reason
        feasible = model.feasible
        too_large = f"method='interior_point' takes at most {_LARGEST_SYSTEM:,} coordinates and long rows."
        if feasible.dimension > _LARGEST_SYSTEM:
            return too_large
        formulation = formulation_of(feasible) if feasible.convex and has_formulation(feasible) else None
        if (
            not formulation
            or formulation.separators
            or not np.isfinite([formulation.lower, formulation.upper]).all()
        ):
            return "method='interior_point' needs a convex set that is given by rows and finite bounds."
        if feasible.dimension + np.count_nonzero(~are_short(formulation.matrix)) > _LARGEST_SYSTEM:
            return too_large
        return None

    def unsuited(self, model: Model) -> str | None:
        return None if model.far_from_vertices else "the minimum is likely to be a mixture of few vertices"

    def run(self, model: Model, state: SolveState) -> Status:
        formulation, reformulation = formulation_of(model.feasible), model.structure.reformulation
        assert formulation
        assert reformulation
        if state.clock.remaining < math.inf or state.options.callback or self.max_iterations < _STEPS:
            MeanCostAnswer().run(model, state)  # the iterates are feasible only towards the end
        limits = Limits(state.options.tolerance, self.max_iterations, self.fallback.patience)
        run = state.begin_run(Objective(model.surrogate.evaluate, convex=True), limits)
        for program in programs(formulation, reformulation, model.feasible.dimension):
            run.scale, run.bound = program.unit, state.bound
            with without_native_threads():
                _follow(CentralPath(program), program, state)
            if state.proved:
                state.relaxation = Outcome(state.best.decision, None, Status.CONVERGED)
                gap = max(0.0, state.best.value - state.bound)
                state.history.record(
                    run.iteration,
                    state.clock.elapsed,
                    state.best.decision,
                    state.best.value,
                    gap,
                    state.bound,
                )
                return Status.CONVERGED
        return self._hand_over(model, state)

    def _hand_over(self, model: Model, state: SolveState) -> Status:
        feasible, fallback = model.feasible, self.fallback
        has_decision = state.best.value < math.inf
        start = ActiveSet.at(
            state.best.decision if has_decision else feasible.vertex(np.zeros(feasible.dimension))
        )
        state.run.hand_over(fallback.patience)
        state.notes.append(
            "The interior-point method ended without a proof, and the bundle method went on from there."
        )
        return fallback.relax(model, state, lambda: fallback.resume(state.run, model, feasible, start))


def _follow(path: CentralPath, program: ConeProgram, state: SolveState) -> None:
    """Step until a purified decision is proved. Failing that, offer the last iterate as it is."""
    run, tolerance, attempts = state.run, max(state.options.tolerance, CLOSED), 0
    try:
        for _ in range(_STEPS):
            value, gap = program.in_own_units(path.value), program.unit * path.gap
            if gap <= max(_GAP_SHARE * min(tolerance, 1e-6) * abs(value), CLOSED * program.unit):
                state.offer(path.purified())
                state.raise_bound(path.bound(), "the interior-point method")
                run.bound, attempts = state.bound, attempts + 1
                if state.proved or attempts == _ATTEMPTS:
                    break
            run.step(program.decision(path.x), value, gap)
            path.step()
    except Breakdown:
        state.offer(path.purified())
    finally:
        if not state.proved:
            state.raise_bound(path.bound(), "the interior-point method")
            state.best.hold(program.decision(path.x))
            run.bound = state.bound
    if not state.proved:
        state.offer(program.decision(path.x))
