"""Held and Karp's lower bound on the cost of a tour, by subgradient ascent on 1-trees.

A 1-tree is a spanning tree of all nodes but the first, with two edges to that one. Every tour is one. A multiplier on
each degree equation leaves the cost of all tours as it is, and raises that of the other 1-trees.
"""

import numpy as np

from pyfw_wdro.arrays import EPSILON, Array, Indices
from pyfw_wdro.clock import check_time

_STEPS = 20  # of the ascent at one step length, between two looks at all the edges
_SHRINK = 0.6  # of the step length, after a round that closed little of the gap
_ROUNDS, _SHORTEST = 60, 0.1  # either ends the ascent; a linear program does better from there on


class OneTrees:
    """The 1-trees of a graph. `equations` (2, edges) has the two degree equations in which each edge counts."""

    def __init__(self, nodes: int, tails: Indices, heads: Indices, equations: Indices) -> None:
        self._nodes, self._tails, self._heads, self._equations = nodes, tails, heads, equations
        at_first = (tails == 0) | (heads == 0)
        self._at_first, self._others = at_first.nonzero()[0], (~at_first).nonzero()[0]
        self._other_ends = tails[self._others] - 1, heads[self._others] - 1

    def least_with_each(self, costs: Array, tour: Indices, near: Indices, potentials: Array) -> Array:
        """For each edge, a proven lower bound on the cost of the tours that hold it.

        The edges of a good `tour` give the ascent its target, and it works mostly on those and the `near` edges.
        It begins at the `potentials` of the degree equations.
        """
        from pyfw_wdro.sets.tours.cut_kernels import bottlenecks

        multipliers = self._ascended(costs, tour, near, -potentials)
        value, tree, reduced = self._cheapest(costs, multipliers)
        # An edge that is forced in displaces the dearest edge of the cycle that it closes, or of the first node.
        forest, displaced = tree[2:], np.full(len(costs), reduced[tree[:2]].max())
        bottlenecks(
            self._nodes, self._tails, self._heads, reduced, forest[reduced[forest].argsort()], displaced
        )
        sizes = np.abs(costs[tree]).sum() + 4 * np.abs(multipliers).sum() + np.abs(costs)
        return value + np.maximum(reduced - displaced, 0.0) - (2 * self._nodes + 16) * EPSILON * sizes

    def _ascended(self, costs: Array, tour: Indices, near: Indices, best: Array) -> Array:
        """Improve `best` by Polyak's steps. The edges of each 1-tree of the whole graph join the core."""
        count, degree = len(best), 2 * self._nodes / len(best)
        target, length, direction = float(costs[tour].sum()), 1.0, np.zeros(count)
        highest, tree, _ = self._cheapest(costs, best)
        edges, multipliers = np.union1d(tour, near), best
        for _ in range(_ROUNDS):
            check_time()
            edges = np.union1d(edges, tree)
            core = OneTrees(self._nodes, self._tails[edges], self._heads[edges], self._equations[:, edges])
            core_costs, top, found = costs[edges], -np.inf, multipliers
            for _ in range(_STEPS):
                value, tree, _ = core._cheapest(core_costs, multipliers)
                if value > top:
                    top, found = value, multipliers
                excess = np.bincount(core._equations[:, tree].ravel(), minlength=count) - degree
                if value >= target or not excess.any():
                    break
                direction = 0.7 * excess + 0.3 * direction
                multipliers = multipliers + length * (target - value) / (excess @ excess) * direction
            value, tree, _ = self._cheapest(costs, found)
            if value < highest + 0.1 * (target - highest):
                length *= _SHRINK
            if value > highest:
                highest, best = value, found
            if length < _SHORTEST or highest >= target - 1e-12 * abs(target):
                break
        return best

    def _cheapest(self, costs: Array, multipliers: Array) -> tuple[float, Indices, Array]:
        """The bound that `multipliers` give, the edges of its 1-tree, and the reduced costs.

        The two edges at the first node come first.
        """
        from pyfw_wdro.sets.tree_kernels import kruskal

        reduced = costs + multipliers[self._equations[0]] + multipliers[self._equations[1]]
        # Without the first node, the others are numbered from 0.
        forest = kruskal(self._nodes - 1, *self._other_ends, reduced[self._others])[0]
        pair = self._at_first[reduced[self._at_first].argpartition(1)[:2]]
        tree = np.concatenate([pair, self._others[forest != 0]])
        degree = 2 * self._nodes / len(multipliers)
        return float(reduced[tree].sum() - degree * multipliers.sum()), tree, reduced
