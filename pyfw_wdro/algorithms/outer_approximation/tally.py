"""Counts the nodes of HiGHS's searches against the default effort, and keeps their history."""

import math

from pyfw_wdro.algorithms.branch_and_bound.search import DEFAULT_EFFORT_NOTE
from pyfw_wdro.algorithms.branch_and_bound.tree import search_history
from pyfw_wdro.algorithms.state import SolveState
from pyfw_wdro.arrays import Array
from pyfw_wdro.linear.formulation import Formulation
from pyfw_wdro.result import Status

# The default effort is this many nodes times matrix entries. It is counted and never timed, so a seed fixes the answer.
_EFFORT = 2e7
_ENTRIES_PER_NODE = 1000  # a node costs this much even in the smallest program
_FEWEST_NODES = 500
_NODES_PER_SEARCH = 200  # that presolve and the cuts at the root are worth


class NodeTally:
    """Stands for the tree in the state of a solve."""

    def __init__(self, state: SolveState, allowed: float) -> None:
        self._state, self._allowed = state, allowed
        self.nodes = self.searches = 0
        self._trace: list[tuple[float, ...]] = []

    @classmethod
    def of(cls, state: SolveState, formulation: Formulation) -> "NodeTally":
        """A new tally, which `state` shows from now on."""
        options = state.options
        allowed = options.effort * max(
            _FEWEST_NODES, _EFFORT / (len(formulation.matrix.value) + _ENTRIES_PER_NODE)
        )
        state.tree = tally = cls(state, math.inf if options.lifts_effort(state.clock.remaining) else allowed)
        return tally

    @property
    def bound(self) -> float:
        return min(self._state.bound, self._state.best.value)

    @property
    def left(self) -> float:
        """The nodes that the next search may take."""
        return max(self._allowed - self._spent, _NODES_PER_SEARCH)

    @property
    def is_spent(self) -> bool:
        return self._spent >= self._allowed and self._state.best.value < math.inf

    @property
    def _spent(self) -> int:
        return self.nodes + _NODES_PER_SEARCH * self.searches

    def add(self, nodes: int) -> None:
        """Count one search."""
        self.nodes += nodes
        self.searches += 1

    def record(self) -> None:
        """Write a row of the history."""
        self._trace.append((self.nodes, self._state.clock.elapsed, self._state.best.value, self.bound))

    def give_up(self) -> Status:
        self._state.notes.append(DEFAULT_EFFORT_NOTE)
        return Status.ITERATION_LIMIT

    def history(self, seconds: float) -> dict[str, Array]:
        return search_history([*self._trace, (self.nodes, seconds, self._state.best.value, self.bound)])
