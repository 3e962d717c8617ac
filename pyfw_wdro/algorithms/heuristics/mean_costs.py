"""The obvious answer to a problem: the set's LMO at the mean costs. No solve returns anything worse."""

import math
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from pyfw_wdro.algorithms.base import Algorithm
from pyfw_wdro.algorithms.linear_minimum import linear_minimum
from pyfw_wdro.algorithms.model import Model
from pyfw_wdro.algorithms.state import CUT_SHORT, Minorant, SolveState
from pyfw_wdro.arrays import ROUNDING, Array
from pyfw_wdro.clock import Clock, Stop
from pyfw_wdro.errors import SolverError
from pyfw_wdro.sets.protocols import Unbounded
from pyfw_wdro.sets.unbounded import UnboundedDirection


@dataclass(frozen=True)
class MeanCostAnswer(Algorithm):
    """It gets half of the time, so that a hard MIP leaves some for the rest."""

    nodes: int = 5000  # of HiGHS's search, where the LMO is a MIP and no time limit is set
    least_seconds: float = 0.1  # that it gets however short the time limit is

    def describe(self) -> str:
        return "the LMO at the mean scenario, for a first decision"

    def unsupported(self, model: Model) -> str | None:
        if isinstance(model.feasible, Unbounded):
            return "the set has no LMO"
        if model.structure.mean_costs is None and model.structure.mean_gradient is None:
            return "the mean loss is not linear"
        return None

    def run(self, model: Model, state: SolveState) -> None:
        if state.status in CUT_SHORT:
            return
        clock = state.clock
        nodes = math.inf if state.options.lifts_effort(clock.remaining) else self.nodes
        try:
            # The risk may bound an objective whose mean has no minimum.
            with (
                Clock(max(clock.remaining / 2, self.least_seconds)).run(),
                suppress(SolverError, UnboundedDirection),
            ):
                self._call_lmo(model, state, nodes)
        except Stop:
            state.notes.append("The LMO at the mean scenario did not finish within half of the time limit.")
        if model.exact:  # an estimate can take longer than the relaxation, so it waits until that has ended
            began = clock.elapsed
            state.score_mean_cost_answer()
            state.scoring_seconds = clock.elapsed - began

    def _call_lmo(self, model: Model, state: SolveState, nodes: float) -> None:
        feasible, structure = model.feasible, model.structure

        def keep(answer: Array) -> None:
            state.mean_cost_answer = answer

        if structure.mean_costs is not None:
            state.minorant = state.minorant or Minorant(structure.constant, structure.mean_costs)
            least = linear_minimum(feasible, structure.mean_costs, nodes, keep)
            state.raise_bound(
                least + structure.constant - ROUNDING * abs(structure.constant), "the mean scenario"
            )
        elif structure.mean_gradient:
            linear_minimum(feasible, np.ones(feasible.dimension), 0, keep)
            assert state.mean_cost_answer is not None
            linear_minimum(feasible, structure.mean_gradient(state.mean_cost_answer), nodes, keep)
