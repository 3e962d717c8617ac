"""Node bounds for pair costs on a 0/1 set, where the objective is not convex and Frank-Wolfe proves nothing.

The Gilmore-Lawler bound first gives each element the cost of the cheapest feasible solution that holds it, and then
calls the LMO on those costs. A pair's cost may be split between its two elements in any way, and subgradient steps on
that split raise the bound.
"""

import math
from dataclasses import replace

import numpy as np

from pyfw_wdro.algorithms.branch_and_bound.search import NodeBound
from pyfw_wdro.algorithms.branch_and_bound.tree import Node, NodeSolution, Relaxation
from pyfw_wdro.algorithms.incumbent import Incumbent
from pyfw_wdro.algorithms.model import Model
from pyfw_wdro.algorithms.state import SolveState
from pyfw_wdro.arrays import ROUNDING, Array, Indices
from pyfw_wdro.clock import check_time
from pyfw_wdro.errors import EmptySetError
from pyfw_wdro.reformulation import NormTerm
from pyfw_wdro.sets.base import FeasibleSet
from pyfw_wdro.sets.fixed import Fixed
from pyfw_wdro.sets.protocols import HasConditionalMinima, cardinality_of, is_fixable, without_constraints

_ROOT_STEPS, _NODE_STEPS = 30, 4


class GilmoreLawlerBound(NodeBound):
    title = "the Gilmore-Lawler bound"

    def unsupported(self, model: Model) -> str | None:
        if model.structure.pair_costs is None or not model.exact:
            return "the objective does not have exact pair costs"
        return None if is_fixable(without_constraints(model.feasible)) else "the LMO cannot fix variables"

    def relaxation(self, model: Model, state: SolveState, start: Array) -> Relaxation | None:
        pair_costs, best = model.structure.pair_costs, state.best
        assert pair_costs
        if best.value == math.inf:
            return None
        return _PairNodes(without_constraints(model.feasible), pair_costs(best.decision), best)


class _PairNodes:
    """`costs` has one entry a pair, and is nowhere above the objective on a feasible solution."""

    norm: NormTerm | None = None

    def __init__(
        self,
        feasible: FeasibleSet,
        costs: Array,
        best: Incumbent,
    ) -> None:
        self._feasible, self._best = feasible, best
        size = feasible.dimension
        self._halves = np.zeros((size, size))
        # A pair that alone loses to the incumbent has its cost capped, which saves the precision of the others.
        self._halves[np.tri(size, dtype=bool)] = (
            np.minimum(costs, 2 * (abs(best.value) - costs[costs < 0].sum())) / 2
        )
        self._halves += self._halves.T
        self._largest = float(np.abs(self._halves).max())  # of the entries of every split so far
        # The rounding error of a bound, as a multiple of `_largest`.
        self._rounding = ROUNDING * size * (cardinality_of(feasible) or size) ** 2
        self._minima = (
            feasible.minima_with_each if isinstance(feasible, HasConditionalMinima) else self._each_by_lmo
        )
        # Beyond about 60 elements a proof is out of quick reach, and the first nodes give most of the bound.
        self.effort = 8e5 if size <= 60 else 2e5 if size <= 150 else 2e4
        self.work = 0.0

    def first(self) -> Node:
        size = self._feasible.dimension
        return Node(-math.inf, np.zeros(size), np.ones(size))

    def solve(self, node: Node, cutoff: float) -> NodeSolution:
        forced, free = np.flatnonzero(node.lower), np.flatnonzero(node.lower < node.upper)
        feasible, size = Fixed(self._feasible, node.lower, node.upper), len(free)
        known, split = node.warm or (free, self._halves)
        kept = np.searchsorted(known, free)
        split, with_forced = split[kept][:, kept], node.lower @ self._halves
        split.flat[:: size + 1] = self._halves[free, free] + 2 * with_forced[free]
        order, direction, bound = split.argsort(axis=1), np.zeros(len(with_forced)), -math.inf
        for step in range(_NODE_STEPS if node.warm else _ROOT_STEPS):
            values, chosen = self._minima(split, forced, free, order)
            usable = np.isfinite(values)
            direction[free] = np.where(usable, values, 2 * np.abs(values[usable]).sum() + self._largest)
            solution = feasible.vertex(direction)
            picked = solution[free]
            found = (
                float(with_forced @ node.lower + direction[free] @ picked) - self._rounding * self._largest
            )
            self.work += 40 + 0.012 * size**2
            if found > bound:
                bound, best = found, (split, direction.copy(), solution, chosen)
            if bound >= cutoff or (step and self.work > self.effort and not node.warm and size > 60):
                break
            check_time()
            # The bound is exact once the chosen elements agree on the pairs that they pay for.
            pairs_paid = picked[:, None] * chosen
            conflict = pairs_paid - pairs_paid.T
            if not conflict.any():
                break
            split = split + _adjustment(conflict, values, usable, picked, cutoff - found)
            self._largest = max(self._largest, float(split.max()))
        split, direction, solution, chosen = best
        if bound >= cutoff:
            return NodeSolution(replace(node, bound=bound), solution, free[:0])
        self._best.offer(solution)
        # An element is out once the cheapest choice that holds it loses to the incumbent.
        upper = node.upper.copy()
        held = self._minima(
            np.tile(direction[free], (size, 1)), forced, free, np.tile(direction[free].argsort(), (size, 1))
        )
        upper[
            free[with_forced @ node.lower + held[0] - self._rounding * self._largest > self._best.value]
        ] = 0
        inside = np.flatnonzero(solution[free] * upper[free])
        if not len(inside):
            inside = np.flatnonzero(upper[free])
        if not len(inside):  # the one solution left has been offered
            return NodeSolution(replace(node, bound=max(bound, self._best.value)), solution, inside)
        choice = free[inside[[chosen[:, inside].sum(axis=0).argmax()]]]
        return NodeSolution(replace(node, bound=bound, upper=upper, warm=(free, split)), solution, choice)

    def _each_by_lmo(
        self, costs: Array, forced: Indices, free: Indices, order: Indices
    ) -> tuple[Array, Array]:
        """`HasConditionalMinima.minima_with_each`, by one call of the LMO for each free element."""
        values, chosen = np.full(len(free), np.inf), np.zeros(costs.shape)
        lower, upper, direction = np.zeros((3, self._feasible.dimension))
        lower[forced] = upper[forced] = upper[free] = 1
        for place, element in enumerate(free):
            check_time()
            lower[element], direction[free] = 1, costs[place]
            try:
                chosen[place] = Fixed(self._feasible, lower, upper).vertex(direction)[free]
                values[place] = chosen[place] @ costs[place]
            except EmptySetError:
                pass
            lower[element] = 0
        self.work += 25 * len(free)
        return values, chosen


def _adjustment(conflict: Array, values: Array, usable: Array, picked: Array, gap: float) -> Array:
    """An antisymmetric change of the split: a subgradient step, and a levelling of the elements' values."""
    level = np.where(usable, values, 0) * (0.5 / max(picked.sum(), 2))
    return conflict * (gap / np.vdot(conflict, conflict)) + (level - level[:, None]) * np.outer(
        usable, usable
    )
