"""Branch and bound as a step of a solve. It proves the incumbent optimal, or finds a better decision."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from pyfw_wdro.algorithms.base import Algorithm
from pyfw_wdro.algorithms.branch_and_bound.tree import Relaxation, Tree
from pyfw_wdro.algorithms.model import Model
from pyfw_wdro.algorithms.state import SolveState
from pyfw_wdro.arrays import Array
from pyfw_wdro.errors import EmptySetError
from pyfw_wdro.result import Status
from pyfw_wdro.sets.protocols import formulation_of

DEFAULT_EFFORT_NOTE = (
    "The search for a proof stopped at its default effort. Pass time_limit, or prove=True to finish it "
    "(--time-limit or --prove on the command line)."
)


class NodeBound(ABC):
    """A way to bound the nodes of the tree."""

    title: str

    @abstractmethod
    def unsupported(self, model: Model) -> str | None:
        """Why it cannot bound `model`, in words; None if it can."""

    @abstractmethod
    def relaxation(self, model: Model, state: SolveState, start: Array) -> Relaxation | None:
        """The relaxation for one tree, or None if that needs an incumbent and there is none.

        `start` is a point near which the objective may be evaluated. Raises `EmptySetError` if no decision can beat
        the incumbent.
        """


@dataclass(frozen=True)
class BranchAndBound(Algorithm):
    """Where the objective is an estimate, it finds good decisions and a bound, but proves none of them optimal.

    Its cuts still hold there, since each subgradient comes from a distribution in the ambiguity set.
    """

    bound: NodeBound
    # For a tree that no relaxation went before: improves the first decision that it finds.
    local_search: Algorithm | None = None
    # Runs once, if the default effort does not finish the tree.
    late_search: Algorithm | None = None

    def describe(self) -> str:
        return f"branch and bound, with {self.bound.title} at each node"

    def unsupported(self, model: Model) -> str | None:
        if not model.discrete:
            return "the set is convex"
        return "the gradient may be noisy" if model.subgradient is None else self.bound.unsupported(model)

    def run(self, model: Model, state: SolveState) -> Status | None:
        if state.proved or state.status == Status.INTERRUPTED:
            return None
        best = state.best
        try:
            relaxation = self.bound.relaxation(model, state, _start(model, state))
        except EmptySetError:
            if best.value == math.inf:
                raise
            state.raise_bound(best.value, "presolve")  # every other decision was seen to lose
            return None
        if relaxation is None:
            return None
        state.tree = tree = Tree(relaxation, best, state.bound, state.options.tolerance)
        try:
            finished = self._search(model, state, tree, relaxation.effort)
        finally:
            state.raise_bound(tree.bound, "branch and bound")
        if finished:
            return Status.CONVERGED
        state.notes.append(DEFAULT_EFFORT_NOTE)
        return Status.ITERATION_LIMIT

    def _search(self, model: Model, state: SolveState, tree: Tree, default_effort: float) -> bool:
        """Whether the tree was finished."""
        clock, options = state.clock, state.options
        if self.local_search and not tree.run(clock, 0.0):  # that runs until there is a first decision
            self.local_search.run(model, state)
        effort = options.effort * default_effort
        if self.late_search and not tree.run(clock, effort):
            self.late_search.run(model, state)
        return tree.run(clock, math.inf if options.lifts_effort(clock.remaining) else effort)


class NoProof(Algorithm):
    """Stands in for branch and bound where the user asked for a proof and none is possible."""

    def describe(self) -> str:
        return "no proof, since no relaxation bounds this objective on this set"

    def unsupported(self, model: Model) -> str | None:
        return None if model.discrete else "the set is convex"

    def run(self, model: Model, state: SolveState) -> None:
        if not state.proved and state.status != Status.INTERRUPTED:
            state.notes.append("No proof is possible for this loss and set; see docs/proofs.md.")


def _start(model: Model, state: SolveState) -> Array:
    """The incumbent, or else the relaxed point, or else the middle of the bounds."""
    if state.best.value < math.inf:
        return state.best.decision
    if state.relaxation:
        return state.relaxed
    size, formulation = model.feasible.dimension, formulation_of(model.feasible)
    assert formulation
    return np.clip(0.5 * model.feasible.binary, formulation.lower[:size], formulation.upper[:size])
