"""Compiled loops of the spanning-tree set."""

import numpy as np
from numpy.typing import NDArray

from pyfw_wdro.arrays import Array, Indices
from pyfw_wdro.jit import compiled


@compiled
def find_root(parent: Indices, node: int) -> int:
    """The root of `node` in a union-find forest, with path halving."""
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node


@compiled
def _sift(heap: Indices, size: int, slot: int, costs: Array) -> None:
    """Sift `heap[slot]` down. Ties go to the earlier edge, as in Julia, so both languages find the same tree."""
    edge = heap[slot]
    while 2 * slot + 1 < size:
        child = 2 * slot + 1
        if child + 1 < size:
            left, right = heap[child], heap[child + 1]
            child += costs[right] < costs[left] or (costs[right] == costs[left] and right < left)
        below = heap[child]
        if costs[edge] < costs[below] or (costs[edge] == costs[below] and edge < below):
            break
        heap[slot] = below
        slot = child
    heap[slot] = edge


@compiled
def kruskal(nodes: int, tails: Indices, heads: Indices, costs: Array) -> tuple[Array, Indices]:
    """Kruskal's algorithm: the cheapest spanning forest and each node's component. A heap avoids a full sort."""
    size = len(costs)
    heap, parent, forest = np.arange(size), np.arange(nodes), np.zeros(size)
    for slot in range(size // 2 - 1, -1, -1):
        _sift(heap, size, slot, costs)
    missing = nodes - 1
    while missing and size:
        edge = heap[0]
        size -= 1
        heap[0] = heap[size]
        _sift(heap, size, 0, costs)
        tail, head = find_root(parent, tails[edge]), find_root(parent, heads[edge])
        if tail != head:
            parent[tail] = head
            forest[edge] = 1.0
            missing -= 1
    for node in range(nodes):
        parent[node] = find_root(parent, node)
    return forest, parent


@compiled
def exchanges(tails: Indices, heads: Indices, starts: Indices, incident: Indices, tree: Array) -> Indices:
    """Every (leaving, entering) pair: an outside edge may replace any edge on the cycle it closes."""
    nodes = len(starts) - 1
    parent, upward = np.zeros(nodes, np.int64), np.zeros(nodes, np.int64)
    depth, queue = np.zeros(nodes, np.int64), np.zeros(nodes, np.int64)
    depth[0], reached = 1, 1  # a breadth-first search roots the tree at node 0
    for turn in range(nodes):
        node = queue[turn]
        for slot in range(starts[node], starts[node + 1]):
            edge = incident[slot]
            other = tails[edge] + heads[edge] - node
            if tree[edge] and not depth[other]:
                parent[other], upward[other], depth[other] = node, edge, depth[node] + 1
                queue[reached] = other
                reached += 1
    most_moves = 0
    for edge in range(len(tree)):
        most_moves += depth[tails[edge]] + depth[heads[edge]]
    moves, count = np.empty((most_moves, 2), np.int64), 0
    for edge in range(len(tree)):
        if not tree[edge]:
            low, high = tails[edge], heads[edge]
            while low != high:
                if depth[low] < depth[high]:
                    low, high = high, low
                moves[count, 0], moves[count, 1] = upward[low], edge
                count += 1
                low = parent[low]
    return moves[:count]


@compiled
def violated_subsets(nodes: int, tails: Indices, heads: Indices, weights: Array) -> list[NDArray[np.bool_]]:
    """Merge components edge by edge, and report each one whose edges weigh more than its nodes, less one."""
    group, slack, violated = np.arange(nodes), np.zeros(nodes), []
    for edge in range(len(weights)):
        kept, merged = group[tails[edge]], group[heads[edge]]
        if kept != merged:
            slack[kept] += slack[merged] + 1
            for other in range(len(weights)):
                tail, head = group[tails[other]], group[heads[other]]
                if (tail == kept and head == merged) or (tail == merged and head == kept):
                    slack[kept] -= weights[other]
            for node in range(nodes):
                group[node] = kept if group[node] == merged else group[node]
            if slack[kept] < -1e-6:
                violated.append(group == kept)
    return violated


@compiled
def trees_with_each(
    nodes: int, tails: Indices, heads: Indices, costs: Array, forced: Indices, free: Indices, order: Indices
) -> tuple[Array, Array]:
    """For each free edge e, the cheapest tree under `costs[e]` that holds e and `forced`, and otherwise free edges.

    Rows and columns of `costs` follow `free`. Each row of `order` is re-sorted in place by insertion, which
    is quick when the costs have barely changed. A value is infinite where no such tree exists.
    """
    base, size = np.arange(nodes), len(free)
    values, chosen = np.full(size, np.inf), np.zeros((size, size))
    for edge in forced:
        tail, head = find_root(base, tails[edge]), find_root(base, heads[edge])
        if tail == head:
            return values, chosen
        base[tail] = head
    left, right = np.empty(size, np.int64), np.empty(size, np.int64)
    for place in range(size):
        left[place], right[place] = find_root(base, tails[free[place]]), find_root(base, heads[free[place]])
    label = np.empty(nodes, np.int64)
    for required in range(size):
        if left[required] == right[required]:
            continue
        for place in range(1, size):
            edge, slot = order[required, place], place
            while slot and costs[required, order[required, slot - 1]] > costs[required, edge]:
                order[required, slot] = order[required, slot - 1]
                slot -= 1
            order[required, slot] = edge
        for node in range(nodes):
            label[node] = node
        missing, total = nodes - 1 - len(forced), 0.0
        for place in range(-1, size):
            edge = required if place < 0 else order[required, place]
            tail, head = label[left[edge]], label[right[edge]]
            if tail != head:
                for node in range(nodes):
                    label[node] = head if label[node] == tail else label[node]
                total, chosen[required, edge], missing = total + costs[required, edge], 1.0, missing - 1
                if not missing:
                    values[required] = total
                    break
    return values, chosen
