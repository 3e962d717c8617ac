"""Exchange search for an objective that can only be evaluated afresh."""

from collections.abc import Callable

from pyfw_wdro.algorithms.incumbent import Incumbent
from pyfw_wdro.arrays import Array
from pyfw_wdro.sets.base import HasNeighbourhood

_TRIED = 200  # exchanges a round


def descend_by_exchange(
    feasible: HasNeighbourhood, best: Incumbent, gradient: Callable[[Array], Array], convex: bool
) -> None:
    """Take the first exchange that helps, in the order that the gradient suggests, until none does."""
    while True:
        solution = best.decision
        moves, slope = feasible.exchanges(solution), gradient(solution)
        predicted = slope[moves[:, 1]] - slope[moves[:, 0]]
        order = predicted.argsort(kind="stable")[:_TRIED]
        if convex:  # the tangent plane rules out the others
            order = order[predicted[order] < 0]
        for leaving, entering in moves[order]:
            neighbour = solution.copy()
            neighbour[leaving], neighbour[entering] = 0, 1
            if best.offer(neighbour):
                break
        else:
            return
