"""Compiled loops of the cuts and the lower bound on tours."""

import numpy as np

from pyfw_wdro.arrays import Array, Indices, Mask
from pyfw_wdro.jit import compiled


@compiled
def light_cuts(weights: Array, limit: float, sides: Mask) -> int:
    """Stoer and Wagner's algorithm, on a symmetric matrix of `weights` that it overwrites.

    Each phase ends in a cut, and one of them is a minimum cut. Those lighter than `limit` are written to the rows of
    `sides`, and counted.
    """
    size, count = len(weights), 0
    group, alive, attached = np.arange(size), np.arange(size), np.zeros(size)
    for left in range(size, 1, -1):
        for slot in range(left):
            attached[alive[slot]] = 0.0
        # Sort `alive` so that each node is the one most tightly attached to those before it.
        for done in range(1, left):
            latest, pick = alive[done - 1], done
            for slot in range(done, left):
                attached[alive[slot]] += weights[latest, alive[slot]]
                pick = slot if attached[alive[slot]] > attached[alive[pick]] else pick
            alive[done], alive[pick] = alive[pick], alive[done]
        kept, last = alive[left - 2], alive[left - 1]
        for node in range(size):
            sides[count, node] = group[node] == last
            group[node] = kept if group[node] == last else group[node]
            weights[kept, node] += weights[last, node]
            weights[node, kept] = weights[kept, node]
        count += attached[last] < limit
    return count


@compiled
def bottlenecks(
    nodes: int, tails: Indices, heads: Indices, costs: Array, forest: Indices, most: Array
) -> None:
    """Fill `most` with the largest cost on the path of `forest` that joins the ends of each edge, where one does.

    `forest` lists its edges by rising cost. They are merged by size and without path compression, so that each link
    of the union-find forest keeps the turn at which it was made.
    """
    parent, sizes, turns = np.arange(nodes), np.zeros(nodes, np.int64), np.zeros(nodes, np.int64)
    for node in range(nodes):
        sizes[node], turns[node] = 1, nodes
    for turn in range(len(forest)):
        small, large = tails[forest[turn]], heads[forest[turn]]
        while parent[small] != small or parent[large] != large:
            small, large = parent[small], parent[large]
        if sizes[small] > sizes[large]:
            small, large = large, small
        parent[small], turns[small] = large, turn
        sizes[large] += sizes[small]
    for edge in range(len(tails)):
        early, late, turn = tails[edge], heads[edge], nodes
        while early != late:
            if turns[early] > turns[late]:
                early, late = late, early
            turn = turns[early]
            if turn == nodes:
                break
            early = parent[early]
        if turn < nodes:
            most[edge] = costs[forest[turn]]
