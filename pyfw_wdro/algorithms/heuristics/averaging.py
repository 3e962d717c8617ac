"""Polyak averaging: a stochastic method circles the optimum, so the average of its iterates often beats the last."""

from pyfw_wdro.algorithms.base import Algorithm
from pyfw_wdro.algorithms.model import Model
from pyfw_wdro.algorithms.state import CUT_SHORT, SolveState


class AveragedIterates(Algorithm):
    def describe(self) -> str:
        return "the average of the iterates"

    def unsupported(self, model: Model) -> str | None:
        return "the set is discrete" if model.discrete else None

    def run(self, model: Model, state: SolveState) -> None:
        if state.run.average is not None and state.status not in CUT_SHORT:
            state.offer(state.run.average[: model.feasible.dimension])
