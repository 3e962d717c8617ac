"""The compiled shortest paths."""

import heapq

import numpy as np

from pyfw_wdro.arrays import Array, Columns, Indices, Sparse
from pyfw_wdro.jit import compiled

_REVISITS = 30  # of a node, on average, before a negative cycle is assumed


@compiled
def distances(
    starts: Indices, heads: Indices, costs: Array, source: int, target: int
) -> tuple[Array, Indices]:
    """Dijkstra's search, which reopens a node when a negative arc improves it. Arcs are sorted by tail.

    Also gives the arc that enters each node; none at all after a negative cycle.
    """
    nodes = len(starts) - 1
    distance, entry = np.full(nodes, np.inf), np.full(nodes, -1)
    negative = False
    for cost in costs:
        negative |= cost < 0
    distance[source] = 0.0
    heap, visits = [(0.0, source)], 0
    while heap:
        reached, node = heapq.heappop(heap)
        if reached > distance[node]:
            continue
        if node == target and not negative:
            break
        visits += 1
        if visits > _REVISITS * nodes:
            return np.full(nodes, -np.inf), np.full(nodes, -1)
        for arc in range(starts[node], starts[node + 1]):
            further = reached + costs[arc]
            if further < distance[heads[arc]]:
                distance[heads[arc]], entry[heads[arc]] = further, arc
                heapq.heappush(heap, (further, heads[arc]))
    return distance, entry


@compiled
def shortest_path(
    starts: Indices, tails: Indices, heads: Indices, costs: Array, source: int, target: int
) -> Indices:
    nodes, entry = len(starts) - 1, distances(starts, heads, costs, source, target)[1]
    arcs, count, node = np.empty(nodes, np.int64), 0, target
    while entry[node] >= 0 and count < nodes:
        arcs[nodes - 1 - count] = entry[node]
        count += 1
        node = tails[entry[node]]
    return arcs[nodes - count :] if node == source else arcs[:0]


@compiled
def loaded_paths(
    starts: Indices,
    tails: Indices,
    heads: Indices,
    costs: Array,
    links: Indices,
    origins: Indices,
    targets: Indices,
    trips: Array,
) -> Sparse:
    """Each pair's trips on the links of a cheapest path; none if there is none. One origin's pairs are adjacent."""
    ends, columns = np.zeros(len(trips) + 1, np.int64), np.empty(16 * len(trips) + len(starts), np.int32)
    entry = heads
    for pair in range(len(trips)):
        if not pair or origins[pair] != origins[pair - 1]:
            entry = distances(starts, heads, costs, origins[pair], -1)[1]
        if ends[pair] + len(starts) > len(columns):
            columns = np.concatenate((columns, columns))
        ends[pair + 1] = _walk(tails, links, entry, targets[pair], columns, ends[pair])
    values = np.empty(ends[-1])
    for pair in range(len(trips)):
        for place in range(ends[pair], ends[pair + 1]):
            values[place] = trips[pair]
    return ends, columns[: ends[-1]], values


@compiled
def _walk(tails: Indices, links: Indices, entry: Indices, node: int, columns: Columns, place: int) -> int:
    while entry[node] >= 0:
        columns[place] = links[entry[node]]
        node, place = tails[entry[node]], place + 1
    return place
