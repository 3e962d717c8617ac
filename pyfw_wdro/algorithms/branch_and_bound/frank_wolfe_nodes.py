"""Node bounds from Frank-Wolfe, on either engine, for 0/1 sets that can fix variables."""

import math
from dataclasses import dataclass, replace

import numpy as np

from pyfw_wdro.algorithms.branch_and_bound.fixing import fixed_by_bound
from pyfw_wdro.algorithms.branch_and_bound.search import NodeBound
from pyfw_wdro.algorithms.branch_and_bound.tree import Node, NodeSolution, Relaxation
from pyfw_wdro.algorithms.frank_wolfe.methods import CorrectiveFrankWolfe
from pyfw_wdro.algorithms.model import Model, SmoothFunction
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
    """The Frank-Wolfe gap as a node bound, as in Boscia.jl (Hendrych, Troppens, Besançon and Pokutta)."""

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
    """Minimises the objective over each node's face of the hull, with its 2-norm replaced by the node's secant.

    A child starts from those of its parent's vertices that meet its fixings.
    """

    def __init__(self, model: Model, state: SolveState, method: CorrectiveFrankWolfe, limits: Limits) -> None:
        self._model, self._method, self._limits = model, method, limits
        self._best, self._clock = state.best, state.clock
        size, reformulation = model.feasible.dimension, model.structure.reformulation
        self.norm = reformulation.euclidean_norm if reformulation else None
        self._function = reformulation.without_norm if reformulation and self.norm else _smoothed(model)
        self._upper = fixed_by_bound(model, state, Formulation.binary(size, [])).upper
        # On a large set the first nodes close most of the gap, and a proof is out of quick reach.
        self.effort = 1.5e6 if size <= 1000 else 1.2e5
        self.work = 0.0

    def first(self) -> Node:
        warm = ActiveSet.at(self._best.decision), self._model.structure.smoothing
        return Node(-math.inf, np.zeros(len(self._upper)), self._upper, warm=warm)

    def solve(self, node: Node, cutoff: float) -> NodeSolution:
        feasible = Fixed(self._model.feasible, node.lower, node.upper)
        if (node.lower == node.upper).all():  # one point is left
            self._best.offer(feasible.nearest(node.lower))
            return NodeSolution(replace(node, bound=self._best.value), node.lower, np.zeros(0, int))
        mixture, smoothing = node.warm
        start = _allowed(mixture, node) or ActiveSet.at(feasible.nearest(mixture.point))
        smoother = SmoothedObjective(self._with_secant(node), smoothing)
        run = _NodeRun(
            Objective(smoother.evaluate, smoother=smoother, convex=True), self._limits, self._clock
        )
        run.cutoff = cutoff
        run.scale = max(abs(cutoff), abs(cutoff - node.bound) if node.bound > -math.inf else 0) or 1.0
        outcome = self._method.resume(run, self._model, feasible, start)
        if outcome.status in CUT_SHORT:
            raise Stop(outcome.status)
        self.work += (run.iteration + 4) * self._model.evaluation_cost
        point, choices, root = outcome.point, fractional(outcome.point), 0.0
        if run.bound < cutoff:
            solution = feasible.nearest(point)
            self._best.offer(solution)
            root = math.sqrt(max(0.0, self.norm.squared(point)[0])) if self.norm else 0.0
            if not len(choices):
                # Kinks can leave a gap at an integral point, so branch on its free variables.
                free = node.lower < node.upper
                chosen = free & (solution > 0)
                choices = np.flatnonzero(chosen if chosen.any() else free)
        warm = outcome.active_set or start, min(self._model.structure.smoothing, 3 * smoother.smoothing)
        return NodeSolution(replace(node, bound=run.bound, warm=warm), point, choices, root)

    def _with_secant(self, node: Node) -> SmoothFunction:
        slope, offset = self.norm.secant(node.interval) if self.norm else (0.0, 0.0)

        def function(z: Array, smoothing: float) -> tuple[float, Array, float]:
            value, gradient, error = self._function(z, smoothing)
            if self.norm and slope:
                square, square_gradient = self.norm.squared(z)
                value, gradient = value + slope * square, gradient + slope * square_gradient
            return value + offset, gradient, error

        return function


class _NodeRun(Run):
    cutoff = math.inf

    def converged(self, value: float, gap: float) -> bool:
        """Enough is known once the node is pruned, or plainly will not be."""
        return self.bound >= self.cutoff or gap <= 0.2 * (self.cutoff - value) or gap <= 1e-12 * self.scale


def _smoothed(model: Model) -> SmoothFunction:
    """A function that cannot be smoothed is taken as it is."""
    subgradient = model.subgradient
    assert subgradient
    return model.smoothed or (lambda z, _: (*subgradient(z), 0.0))


def _allowed(atoms: ActiveSet, node: Node) -> ActiveSet | None:
    """The mixture of those vertices that meet the fixings of `node`; None if there are none."""
    lower, upper = node.lower[atoms.columns], node.upper[atoms.columns]
    kept = ((atoms.entries >= lower) & (atoms.entries <= upper)).all(axis=1)
    if not kept.any() or lower.sum() < node.lower.sum():
        return None
    return replace(
        atoms, weights=atoms.weights[kept] / atoms.weights[kept].sum(), entries=atoms.entries[kept]
    )
