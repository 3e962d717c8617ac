"""The branch-and-bound tree, over any node relaxation: best bound first with dives, and pseudo-cost branching."""

import heapq
import math
from dataclasses import dataclass, replace
from itertools import count
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from pyfw_wdro.algorithms.incumbent import Incumbent
from pyfw_wdro.arrays import Array, Indices
from pyfw_wdro.clock import Clock
from pyfw_wdro.errors import EmptySetError, SolverError
from pyfw_wdro.linear.formulation import IMPRECISE, NO_WHOLE_NUMBERS
from pyfw_wdro.reformulation import Interval, NormTerm

_TINY_FRACTION = 1e-5
_OPEN_NUMBERS = 2**26  # kept in waiting nodes; past that the search goes depth first, which needs no more


@dataclass(frozen=True)
class Node:
    """The feasible solutions between `lower` and `upper` whose 2-norm, if the objective has one, is in `interval`."""

    bound: float
    lower: Array
    upper: Array
    interval: Interval = (0.0, math.inf)
    warm: Any = None  # what the relaxation kept from the parent
    origin: tuple[int, int, float] | None = None  # the variable, side and distance of the branch that made it
    # Solve it at full precision, since a quick solve left a gap and nothing to branch on.
    precise: bool = False


@dataclass(frozen=True)
class NodeSolution:
    node: Node  # with the relaxation's own bound, and any bounds on variables that it could tighten
    point: Array
    choices: Indices  # variables worth branching on
    root: float = 0.0  # of the norm term at `point`
    postponed: bool = False  # its next step is slow, so it waits until no open node has a lower bound


class Relaxation(Protocol):
    norm: NormTerm | None  # a term that it replaces by its secant over the interval of each node
    effort: float  # the work that a solve spends on it by default

    @property
    def work(self) -> float:
        """Roughly in microseconds, but counted and never timed, so that a seed fixes the answer."""

    def first(self) -> Node:
        """The root node."""

    def solve(self, node: Node, cutoff: float) -> NodeSolution:
        """Bound `node`, and offer the feasible solutions that are met on the way.

        It may stop once the bound passes `cutoff`. It raises `EmptySetError` if the node is infeasible.
        """


@runtime_checkable
class CanNarrow(Protocol):
    def narrow(self, lower: Array, upper: Array) -> None:
        """No node from now on reaches outside these bounds."""


@runtime_checkable
class CutsOffDecisions(Protocol):
    """Besides the constraints of the set, it excludes the decisions whose objective is infinite."""

    def no_decision(self) -> Exception | None:
        """The error for a tree that ended without a decision, or None if the set alone is to blame."""


def search_history(rows: list[tuple[float, ...]]) -> dict[str, Array]:
    """`Result.search`, from rows of the nodes, the seconds, the incumbent's value and the bound."""
    return dict(zip(("nodes", "seconds", "value", "bound"), np.array(rows).T.copy(), strict=True))


class Tree:
    """`bound` is valid at every moment, so any stop keeps it."""

    def __init__(self, relaxation: Relaxation, best: Incumbent, bound: float, tolerance: float) -> None:
        self._relaxation, self._best, self._tolerance = relaxation, best, tolerance
        first = replace(relaxation.first(), bound=bound)
        self._dive, self._waiting, self._order = [first], list[tuple[float, int, Node]](), count()
        self._closed = math.inf  # the least bound of a node that was pruned
        self._gains, self._trials = np.zeros((2, len(first.lower))), np.zeros((2, len(first.lower)))
        self.nodes = self._narrowed = 0
        self._trace: list[tuple[float, ...]] = []

    @property
    def bound(self) -> float:
        waiting = self._waiting[0][0] if self._waiting else math.inf
        return min(self._best.value, self._closed, waiting, *(node.bound for node in self._dive))

    def run(self, clock: Clock, effort: float) -> bool:
        """Search until the relaxation has done `effort` of work, and say whether the tree was finished.

        It does not give up before it has a feasible solution.
        """
        while self._dive or self._waiting:
            if self._best.value < math.inf:
                # Nodes are pruned at half the tolerance, so the proof may be complete while some are still open.
                if self.bound >= self._best.cutoff(self._tolerance):
                    return True
                if self._relaxation.work > effort:
                    return False
            seconds = clock.check()
            if not self._trace or self.nodes > 1.05 * self._trace[-1][0]:
                self._trace.append((self.nodes, seconds, self._best.value, self.bound))
            if self.nodes >= 1.3 * self._narrowed:
                self._narrow()
            if not self._dive:
                self._dive.append(self._waiting[0][2])
                heapq.heappop(self._waiting)
            children, postponed = self._expand(self._dive[-1])
            kept = [] if postponed else self._kept_for_the_dive(children)
            for child in children[: len(children) - len(kept)]:
                heapq.heappush(self._waiting, (child.bound, -next(self._order), child))
            self._dive[-1:] = kept
        if self._best.value == math.inf and self._closed < math.inf:
            raise SolverError(IMPRECISE)
        if self._best.value == math.inf:
            error = self._relaxation.no_decision() if isinstance(self._relaxation, CutsOffDecisions) else None
            raise error or EmptySetError(NO_WHOLE_NUMBERS)
        return True

    def history(self, seconds: float) -> dict[str, Array]:
        return search_history([*self._trace, (self.nodes, seconds, self._best.value, self.bound)])

    @property
    def _cutoff(self) -> float:
        return self._best.cutoff(0.5 * self._tolerance)

    def _narrow(self) -> None:
        """Tell the relaxation which bounds hold in every open node, so that it can drop columns."""
        self._narrowed = self.nodes
        if isinstance(self._relaxation, CanNarrow):
            left = [*self._dive, *(node for _, _, node in self._waiting)]
            lower, upper = np.min([node.lower for node in left], 0), np.max([node.upper for node in left], 0)
            self._relaxation.narrow(lower, upper)

    def _kept_for_the_dive(self, children: list[Node]) -> list[Node]:
        """All children once memory is short, and else the last if its bound is in the lower half of the gap."""
        if len(self._waiting) * 4 * self._gains.shape[1] > _OPEN_NUMBERS:
            return children
        if children and self._waiting and 2 * children[-1].bound > self._waiting[0][0] + self._best.value:
            return []
        return children[-1:]

    def _expand(self, node: Node) -> tuple[list[Node], bool]:
        """Solve the relaxation of `node` and branch.

        Returns the children, with the one to dive into last; and whether the only one is the node itself, postponed.
        """
        bound, children = node.bound, []
        if bound < self._cutoff:
            self.nodes += 1
            try:
                relaxed = self._relaxation.solve(node, self._cutoff)
                bound = max(bound, relaxed.node.bound)
            except EmptySetError:
                bound = math.inf
            if node.origin and node.bound > -math.inf and min(bound, self._best.value) < math.inf:
                variable, side, distance = node.origin
                self._gains[side, variable] += (min(bound, self._best.value) - node.bound) / distance
                self._trials[side, variable] += 1
            if bound < self._cutoff:
                parent = replace(relaxed.node, bound=bound, origin=None)
                if relaxed.postponed:
                    return [parent], True
                children = self._split_interval(parent, relaxed) or self._split_variable(parent, relaxed)
                if not children and not node.precise:
                    children = [replace(parent, precise=True)]
        if not children:
            self._closed = min(self._closed, bound)
        return children, False

    def _split_interval(self, parent: Node, relaxed: NodeSolution) -> list[Node]:
        """Branch on the value of the 2-norm, where the error of its secant is a large part of the node's gap."""
        norm, (low, high) = self._relaxation.norm, parent.interval
        gap = self._best.value - relaxed.node.bound
        if norm is None or gap == math.inf:
            return []
        if high == math.inf:  # any larger root is beaten by the incumbent
            return [replace(parent, interval=(low, low + gap / norm.weight))]
        slope, offset = norm.secant(parent.interval)
        error = norm.weight * relaxed.root - slope * relaxed.root**2 - offset
        if error <= (0.2 if len(relaxed.choices) else 1e-3) * gap:
            return []
        middle = min(max(relaxed.root, 0.9 * low + 0.1 * high), 0.1 * low + 0.9 * high)
        return [replace(parent, interval=(middle, high)), replace(parent, interval=(low, middle))]

    def _split_variable(self, parent: Node, relaxed: NodeSolution) -> list[Node]:
        choices = relaxed.choices
        if not len(choices):
            return []
        values = relaxed.point[choices]
        below = np.floor(values).clip(parent.lower[choices], parent.upper[choices] - 1)
        distances = np.clip([values - below, below + 1 - values], 0.01, 0.99)
        pick = int((self._pseudo_costs(choices) * distances).prod(axis=0).argmax())
        variable, lower, upper = int(choices[pick]), parent.lower.copy(), parent.upper.copy()
        upper[variable], lower[variable] = below[pick], below[pick] + 1
        down = replace(parent, upper=upper, origin=(variable, 0, distances[0, pick]))
        up = replace(parent, lower=lower, origin=(variable, 1, distances[1, pick]))
        # A tiny fraction matters only through a big-M coefficient, which suggests that the variable should be 1.
        upwards = distances[0, pick] >= 0.3 or 0 < values[pick] - below[pick] < _TINY_FRACTION
        return [down, up] if upwards else [up, down]

    def _pseudo_costs(self, choices: Indices) -> NDArray[Any]:
        """The rise of the bound for a unit of branching, down and up. An untried variable takes the average."""
        average = (self._gains.sum(axis=1) / np.maximum(self._trials.sum(axis=1), 1))[:, None]
        if not average.all():
            return np.ones((2, len(choices)))
        return (self._gains[:, choices] + 0.3 * average) / (self._trials[:, choices] + 0.3)
