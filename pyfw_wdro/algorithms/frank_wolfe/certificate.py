"""The Frank-Wolfe gap of the true objective, at the point where the relaxation ended."""

from pyfw_wdro.algorithms.base import Algorithm
from pyfw_wdro.algorithms.model import Model
from pyfw_wdro.algorithms.run import frank_wolfe_bound
from pyfw_wdro.algorithms.state import CUT_SHORT, Minorant, SolveState
from pyfw_wdro.result import Status
from pyfw_wdro.sets.protocols import Unbounded
from pyfw_wdro.sets.unbounded import UnboundedDirection


class FrankWolfeCertificate(Algorithm):
    """The method may have seen a smoothed or noisy function. This gap is a bound if the true objective is convex."""

    def describe(self) -> str:
        return "the Frank-Wolfe gap at the relaxed point, which is a bound if the objective is convex"

    def unsupported(self, model: Model) -> str | None:
        if model.subgradient is None:
            return "the gradient may be noisy"
        return "the set has no LMO" if isinstance(model.feasible, Unbounded) else None

    def run(self, model: Model, state: SolveState) -> Status | None:
        assert model.subgradient
        if state.status in CUT_SHORT:
            # A good decision comes before a bound, and there may be no time for both.
            state.score_mean_cost_answer()
        relaxed, status = state.relaxed, None
        value, gradient = model.subgradient(relaxed)
        try:
            vertex = model.feasible.vertex(gradient)
        except UnboundedDirection:  # the gap is infinite
            state.score_mean_cost_answer()
            return None
        state.frank_wolfe_gap = gap = max(0.0, float(gradient @ (relaxed - vertex)))
        if model.convex:
            bound = frank_wolfe_bound(model.feasible, relaxed, value, gradient, gap, vertex)
            state.raise_bound(bound, "the Frank-Wolfe gap")
            state.minorant = Minorant.touching(relaxed, value, gradient)
        if state.status == Status.STALLED and state.run.converged(value, min(gap, value - state.bound)):
            status = Status.CONVERGED
        if model.discrete:
            state.vertices.add(vertex)
        state.score_mean_cost_answer()
        return status
