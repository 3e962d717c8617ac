"""Local search on a 0/1 set that offers no moves of its own, for an objective that is not convex."""

from collections.abc import Callable

from pyfw_wdro.algorithms.incumbent import Incumbent
from pyfw_wdro.arrays import Array
from pyfw_wdro.clock import check_time
from pyfw_wdro.sets.base import FeasibleSet

_CANDIDATES = 30  # coordinates on each side, 0 and 1, that the gradient likes best


def descend_by_flips(feasible: FeasibleSet, best: Incumbent, gradient: Callable[[Array], Array]) -> None:
    """Take the first feasible flip or swap that helps, in the order that the gradient suggests, until none does."""
    while True:
        decision = best.decision
        changes = gradient(decision) * (1 - 2 * decision)
        order = changes.argsort(kind="stable")
        ones, zeros = (order[decision[order] == value][:_CANDIDATES].tolist() for value in (1, 0))
        moves = [[each] for each in ones + zeros] + [[one, zero] for one in ones for zero in zeros]
        for move in sorted(moves, key=lambda move: changes[move].sum()):
            check_time()
            neighbour = decision.copy()
            neighbour[move] = 1 - neighbour[move]
            if feasible.checked(neighbour) is not None and best.offer(neighbour):
                break
        else:
            return
