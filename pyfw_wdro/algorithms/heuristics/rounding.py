"""Feasible solutions from what the continuous relaxation has left: its last point, and the vertices that it met."""

import math
from dataclasses import dataclass
from itertools import islice

import numpy as np

from pyfw_wdro.algorithms.base import Algorithm
from pyfw_wdro.algorithms.model import Model
from pyfw_wdro.algorithms.state import SolveState
from pyfw_wdro.arrays import Array
from pyfw_wdro.highs.minimizer import projected
from pyfw_wdro.result import Status
from pyfw_wdro.sets.base import FeasibleSet
from pyfw_wdro.sets.protocols import (
    CartesianProduct,
    Unbounded,
    formulation_of,
    lmo_is_relaxed,
    solution_towards,
)


class Rounding(Algorithm):
    """Offers the feasible solution that is nearest to the relaxed point. On a convex set that is the point itself."""

    def describe(self) -> str:
        return "the feasible solution nearest to the relaxed point"

    def unsupported(self, model: Model) -> None:
        return None

    def run(self, model: Model, state: SolveState) -> None:
        relaxed, estimate = state.relaxed, state.history.latest_value
        if model.discrete:
            decision, estimate = _with_convex_parts(model, model.feasible.nearest(relaxed), relaxed), math.nan
        else:
            state.best.hold(relaxed, estimate)
            decision = _repaired(model.feasible, relaxed)
        state.best.hold(decision, estimate)
        state.offer(decision)
        # A callback's stop, unlike Ctrl-C, has waited for that score.
        if state.status == Status.INTERRUPTED:
            state.clock.interrupt()
            state.clock.overtime()


@dataclass(frozen=True)
class VisitedVertices(Algorithm):
    """Scores the vertices that the relaxation met, the latest first."""

    most_estimated: int = 50  # vertices, where scoring one takes a search for the worst case

    def describe(self) -> str:
        return "the best of the vertices that the relaxation visited"

    def unsupported(self, model: Model) -> str | None:
        return None if model.discrete else "the set is convex"

    def run(self, model: Model, state: SolveState) -> None:
        relaxed = state.relaxed
        for vertex in islice(state.vertices, None if model.exact else self.most_estimated):
            if state.bound >= state.best.cutoff(0.0):
                return
            state.clock.check()
            state.offer(decision_from(model, vertex, relaxed))


class StartingDecisions(Algorithm):
    """Offers each vertex of the warm start, for a search that no relaxation goes before."""

    def describe(self) -> str:
        return "the decisions of the warm start, if there is one"

    def unsupported(self, model: Model) -> None:
        return None

    def run(self, model: Model, state: SolveState) -> None:
        for vertex in state.start.vertices if state.start else ():
            if (decision := model.feasible.checked(vertex)) is not None:
                state.offer(decision)


class FirstVertex(Algorithm):
    """A descent on a function that is not convex may leave its first vertex as stationary, though that is the best."""

    def describe(self) -> str:
        return "the first vertex, in case the descent left a minimum there"

    def unsupported(self, model: Model) -> str | None:
        if model.discrete or model.convex or isinstance(model.feasible, Unbounded):
            return "it is for an objective that is not convex, on a compact convex set"
        return None

    def run(self, model: Model, state: SolveState) -> None:
        if state.start is None:
            state.offer(solution_towards(model.feasible, np.ones(model.feasible.dimension)))


def decision_from(model: Model, vertex: Array, point: Array) -> Array:
    """The feasible solution that an answer of the LMO stands for. A product takes its convex parts from `point`."""
    feasible = model.feasible
    return _with_convex_parts(model, feasible.nearest(vertex) if lmo_is_relaxed(feasible) else vertex, point)


def _repaired(feasible: FeasibleSet, point: Array) -> Array:
    """A point of a convex set, moved back into it if rounding errors or an inexact start have left it just outside."""
    checked = feasible.checked(point)
    if checked is not None:
        return checked
    formulation = formulation_of(feasible)
    return point if formulation is None else projected(formulation, point)


def _with_convex_parts(model: Model, vertex: Array, relaxed: Array) -> Array:
    """`vertex`, with the convex parts of a product taken from `relaxed`, since those need no rounding."""
    feasible = model.feasible
    if not feasible.binary and isinstance(feasible, CartesianProduct):
        for part, span in zip(feasible.parts, feasible.spans, strict=True):
            if model.is_continuous(part):
                vertex[span] = _repaired(part, relaxed[span])
    return vertex
