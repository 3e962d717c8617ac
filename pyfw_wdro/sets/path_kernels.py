"""The compiled shortest paths."""

import numpy as np

from pyfw_wdro.arrays import Array, Indices
from pyfw_wdro.jit import compiled

_ZERO, _ONE, _TWO, _FOUR, _OUT = np.array([0, 1, 2, 4, 2**63], np.uint64)
_REVISITS = 30  # how often a node may be reopened, on average, before a negative cycle is assumed


@compiled
def distances(
    starts: Indices, heads: Indices, costs: Array, source: int, target: int
) -> tuple[Array, Indices]:
    """The distance from `source` to each node, and the arc by which its shortest path enters it.

    This is Dijkstra's algorithm, which reopens a node when a negative arc improves it. The arcs that leave node `i` are
    those from `starts[i]` to `starts[i + 1]`. The search may stop at `target`, and −1 stands for none. After a negative
    cycle, every distance is −∞ and every arc −1.
    """
    nodes = len(starts) - 1
    distance, entry = np.full(nodes, np.inf), np.full(nodes, -1)
    negative = False
    for cost in costs:
        negative |= cost < 0
    distance[source] = 0.0
    # An indexed 4-ary heap. Its indices are unsigned, so that numba does not test them for being negative.
    heap, keys, place = np.full(nodes, source, np.uint64), np.full(nodes + 4, np.inf), np.full(nodes, _OUT)
    size, visits, keys[0] = _ONE, 0, 0.0
    while size:
        node, reached = heap[0], keys[0]
        if node == target and not negative:
            break
        visits += 1
        if visits > _REVISITS * nodes:
            return np.full(nodes, -np.inf), np.full(nodes, -1)
        size -= _ONE
        slot, last, key = _ZERO, heap[size], keys[size]
        keys[size] = np.inf
        while _FOUR * slot + _ONE < size:
            first = _FOUR * slot + _ONE
            left = first + np.uint64(keys[first + _ONE] < keys[first])
            right = first + _TWO + np.uint64(keys[first + _TWO + _ONE] < keys[first + _TWO])
            child = right if keys[right] < keys[left] else left
            least = keys[child]
            if least >= key:
                break
            heap[slot], keys[slot] = heap[child], least
            place[heap[child]], slot = slot, child
        if size:
            heap[slot], keys[slot], place[last] = last, key, slot
        place[node] = _OUT
        for arc in range(np.uint64(starts[node]), np.uint64(starts[node + _ONE])):
            head, further = np.uint64(heads[arc]), reached + costs[arc]
            if further >= distance[head]:
                continue
            distance[head], entry[head], slot = further, arc, place[head]
            if slot == _OUT:
                # A node that leads nowhere new stays out of the heap. Most zones of a road network are such nodes.
                exits = starts[head + _ONE] - starts[head]
                dead_end = not exits or (exits == 1 and heads[starts[head]] == node)
                if dead_end and not negative and head != target:
                    continue
                slot, size = size, size + _ONE
            while slot:
                parent = (slot - _ONE) // _FOUR
                if keys[parent] <= further:
                    break
                heap[slot], keys[slot] = heap[parent], keys[parent]
                place[heap[parent]], slot = slot, parent
            heap[slot], keys[slot], place[head] = head, further, slot
    return distance, entry


@compiled
def shortest_path(
    starts: Indices, tails: Indices, heads: Indices, costs: Array, source: int, target: int
) -> Indices:
    """The arcs of a shortest path, in order; none if there is no path, or after a negative cycle."""
    nodes, entry = len(starts) - 1, distances(starts, heads, costs, source, target)[1]
    arcs, count, node = np.empty(nodes, np.int64), 0, target
    while entry[node] >= 0 and count < nodes:
        arcs[nodes - 1 - count] = entry[node]
        count += 1
        node = tails[entry[node]]
    return arcs[nodes - count :] if node == source else arcs[:0]
