"""Node bounds from Frank-Wolfe, on either engine, for 0/1 sets that can fix variables."""

import math
from dataclasses import dataclass, replace

import numpy as np

from pyfw_wdro.algorithms.branch_and_bound.fixing import fixed_by_bound
from pyfw_wdro.algorithms.branch_and_bound.search import NodeBound
from pyfw_wdro.algorithms.branch_and_bound.tree import Node, Relaxation, Relaxed
from pyfw_wdro.algorithms.frank_wolfe.methods import CorrectiveFrankWolfe
from pyfw_wdro.algorithms.model import Model
from pyfw_wdro.algorithms.run import Limits, Objective, Run
from pyfw_wdro.algorithms.smoothed import SmoothedObjective
from pyfw_wdro.algorithms.state import CUT_SHORT, SolveState
from pyfw_wdro.arrays import Array
from pyfw_wdro.clock import Stop
from pyfw_wdro.linear.formulation import Formulation, fractional
from pyfw_wdro.result import ActiveSet
from pyfw_wdro.sets.fixed import Fixed
from pyfw_wdro.sets.protocols import is_fixable


@dataclass(frozen=True)
class FrankWolfeBound(NodeBound):
    method: CorrectiveFrankWolfe
    max_iterations: int = 60  # at one node

    title = "the Frank-Wolfe gap"

    def unsupported(self, model: Model) -> str | None:
        if not model.convex:
            return "the objective is not convex"
        return None if is_fixable(model.feasible) else "the LMO cannot fix variables"

    def relaxation(self, model: Model, state: SolveState, start: Array) -> Relaxation:
        limits = Limits(state.options.tolerance, self.max_iterations, self.method.patience)
        return _FrankWolfeNodes(model, state, self.method, limits)


class _FrankWolfeNodes:
    """The objective is a smooth function, plus any `norm`. A child starts from the parent's vertices that it allows."""

    def __init__(self, model: Model, state: SolveState, method: CorrectiveFrankWolfe, limits: Limits) -> None:
        feasible, structure, subgradient = model.feasible, model.structure, model.subgradient
        assert subgradient
        self._model, self._feasible, self._method, self._limits = model, feasible, method, limits
        self._best, self._clock, self._cost = state.best, state.clock, model.evaluation_cost
        self._function = structure.node_objective or (lambda z, _: (*subgradient(z), 0.0))
        self._smoothing = structure.smoothing
        self.norm = structure.reformulation.root if structure.reformulation else None
        self._upper = fixed_by_bound(model, state, Formulation.binary(feasible.dimension, [])).upper
        # On a large set the first nodes close most of the gap, and a proof is out of quick reach.
        self.effort, self.work = 1.5e6 if feasible.dimension <= 1000 else 1.2e5, 0.0

    def first(self) -> Node:
        size = self._feasible.dimension
        return Node(
            -math.inf,
            np.zeros(size),
            self._upper,
            warm=(ActiveSet.at(self._best.decision), self._smoothing),
        )

    def solve(self, node: Node, cutoff: float) -> Relaxed:
        feasible, (atoms, smoothing) = Fixed(self._feasible, node.lower, node.upper), node.warm
        if (node.lower == node.upper).all():  # one point is left
            self._best.offer(feasible.nearest(node.lower))
            return Relaxed(replace(node, bound=self._best.value), node.lower, np.zeros(0, int))
        start = _allowed(atoms, node) or ActiveSet.at(feasible.nearest(atoms.point))
        slope, offset = self.norm.secant(node.interval) if self.norm else (0.0, 0.0)

        def function(z: Array, smoothing: float) -> tuple[float, Array, float]:
            value, gradient, smoothing_error = self._function(z, smoothing)
            if self.norm and slope:
                square, rise = self.norm.squared(z)
                value, gradient = value + slope * square, gradient + slope * rise
            return value + offset, gradient, smoothing_error

        smoothed = SmoothedObjective(function, smoothing)
        objective = Objective(smoothed.evaluate, smoother=smoothed, convex=True)
        run = _NodeRun(objective, self._limits, self._clock)
        run.cutoff, run.scale = (
            cutoff,
            max(abs(cutoff), abs(cutoff - node.bound) if node.bound > -math.inf else 0) or 1.0,
        )
        outcome = self._method.resume(run, self._model, feasible, start)
        if outcome.status in CUT_SHORT:
            raise Stop(outcome.status)
        self.work += (run.iteration + 4) * self._cost
        point, choices, root = outcome.point, fractional(outcome.point), 0.0
        if run.bound < cutoff:
            solution = feasible.nearest(point)
            self._best.offer(solution)
            root = math.sqrt(max(0.0, self.norm.squared(point)[0])) if self.norm else 0.0
            if not len(choices):  # corners can keep a whole point from being proved
                free = node.lower < node.upper
                choices = np.flatnonzero(free & (solution > 0) if (free & (solution > 0)).any() else free)
        warm = outcome.active_set or start, min(self._smoothing, 3 * smoothed.smoothing)
        return Relaxed(replace(node, bound=run.bound, warm=warm), point, choices, root)


class _NodeRun(Run):
    cutoff = math.inf

    def converged(self, value: float, gap: float) -> bool:
        """Enough is known once the node is cut off, or plainly will not be."""
        return self.bound >= self.cutoff or gap <= 0.2 * (self.cutoff - value) or gap <= 1e-12 * self.scale


def _allowed(atoms: ActiveSet, node: Node) -> ActiveSet | None:
    lower, upper = node.lower[atoms.columns], node.upper[atoms.columns]
    kept = ((atoms.entries >= lower) & (atoms.entries <= upper)).all(axis=1)
    if not kept.any() or lower.sum() < node.lower.sum():
        return None
    return replace(
        atoms, weights=atoms.weights[kept] / atoms.weights[kept].sum(), entries=atoms.entries[kept]
    )
