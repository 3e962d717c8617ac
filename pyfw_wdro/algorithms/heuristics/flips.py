"""Local search on a 0/1 set that offers no moves of its own, for an objective that is not convex."""

from dataclasses import dataclass

from pyfw_wdro.algorithms.base import Algorithm
from pyfw_wdro.algorithms.model import Model
from pyfw_wdro.algorithms.state import SolveState
from pyfw_wdro.sets.protocols import lmo_is_mip


@dataclass(frozen=True)
class FlipDescent(Algorithm):
    """Takes the first feasible flip or swap that helps, in the order that the gradient suggests, until none does."""

    candidates: int = 30  # coordinates on each side, 0 and 1, that the gradient likes best

    def describe(self) -> str:
        return "local search over flips and swaps"

    def unsupported(self, model: Model) -> str | None:
        if not (model.feasible.binary and lmo_is_mip(model.feasible)) or model.convex:
            return "it is for an objective that is not convex, on a 0/1 polytope"
        return "the gradient may be noisy" if model.subgradient is None else None

    def run(self, model: Model, state: SolveState) -> None:
        while state.can_improve and self._improve(model, state):
            pass

    def _improve(self, model: Model, state: SolveState) -> bool:
        assert model.subgradient
        decision = state.best.decision
        changes = model.subgradient(decision)[1] * (1 - 2 * decision)
        order = changes.argsort(kind="stable")
        ones, zeros = (order[decision[order] == value][: self.candidates].tolist() for value in (1, 0))
        moves = [[each] for each in ones + zeros] + [[one, zero] for one in ones for zero in zeros]
        for move in sorted(moves, key=lambda move: changes[move].sum()):
            state.clock.check()
            neighbour = decision.copy()
            neighbour[move] = 1 - neighbour[move]
            if model.feasible.checked(neighbour) is not None and state.offer(neighbour):
                return True
        return False
