"""Local search over exchanges, for an objective that can only be evaluated afresh."""

from dataclasses import dataclass

from pyfw_wdro.algorithms.base import Algorithm
from pyfw_wdro.algorithms.model import Model
from pyfw_wdro.algorithms.state import SolveState
from pyfw_wdro.sets.protocols import HasNeighbourhood, has_neighbourhood


@dataclass(frozen=True)
class ExchangeDescent(Algorithm):
    """Takes the first exchange that helps, in the order that the gradient suggests, until none does."""

    candidates: int = 200  # exchanges that one round tries

    def describe(self) -> str:
        return "local search over exchanges"

    def unsupported(self, model: Model) -> str | None:
        if not has_neighbourhood(model.feasible):
            return "the set has no exchanges"
        return "the gradient may be noisy" if model.subgradient is None else None

    def run(self, model: Model, state: SolveState) -> None:
        while state.can_improve and self._improve(model, state):
            pass

    def _improve(self, model: Model, state: SolveState) -> bool:
        assert isinstance(model.feasible, HasNeighbourhood)
        assert model.subgradient
        solution = state.best.decision
        moves, gradient = model.feasible.exchanges(solution), model.subgradient(solution)[1]
        predicted = gradient[moves[:, 1]] - gradient[moves[:, 0]]
        order = predicted.argsort(kind="stable")[: self.candidates]
        if model.convex:  # the subgradient inequality rules out the others
            order = order[predicted[order] < 0]
        for leaving, entering in moves[order]:
            neighbour = solution.copy()
            neighbour[leaving], neighbour[entering] = 0, 1
            if state.offer(neighbour):
                return True
        return False
