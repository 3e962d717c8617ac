"""The compiled all-or-nothing assignment: every trip takes a shortest path."""

import numpy as np

from pyfw_wdro.arrays import Array, Columns, Indices
from pyfw_wdro.jit import compiled
from pyfw_wdro.sets.path_kernels import distances


@compiled
def loaded_links(
    starts: Indices, tails: Indices, heads: Indices, costs: Array, links: Indices,
    origins: Indices, targets: Indices, trips: Array, size: int,
) -> Array:  # fmt: skip
    """The flow on each link when all trips take a shortest path.

    The graph is as for `distances`, and `links` has each arc's place among the `size` links. The pairs are sorted
    by origin.
    """
    flows, entry = np.zeros(size), heads
    for pair in range(len(trips)):
        if not pair or origins[pair] != origins[pair - 1]:
            entry = distances(starts, heads, costs, origins[pair], -1)[1]
        arc = entry[targets[pair]]
        while arc >= 0:
            flows[links[arc]] += trips[pair]
            arc = entry[tails[arc]]
    return flows


@compiled
def loaded_paths(
    starts: Indices, tails: Indices, heads: Indices, costs: Array, links: Indices,
    origins: Indices, targets: Indices, trips: Array, thresholds: Array,
) -> tuple[Array, Indices, Columns]:  # fmt: skip
    """The least cost of each pair's trips and, where that is below its threshold, the path's length and links."""
    scores, lengths = np.empty(len(trips)), np.zeros(len(trips), np.int64)
    columns, end, first = np.empty(0, np.uint32), 0, 0
    while first < len(trips):
        distance, entry = distances(starts, heads, costs, origins[first], -1)
        last, needed = first, end
        while last < len(trips) and origins[last] == origins[first]:
            scores[last], arc = trips[last] * distance[targets[last]], entry[targets[last]]
            while arc >= 0 and scores[last] < thresholds[last]:
                lengths[last], arc = lengths[last] + 1, entry[tails[arc]]
            last, needed = last + 1, needed + lengths[last]
        if needed > len(columns):
            columns = np.concatenate((columns[:end], np.empty(2 * needed - end, np.uint32)))
        for pair in range(first, last):
            arc = entry[targets[pair]]
            for _ in range(lengths[pair]):
                columns[end], arc, end = links[arc], entry[tails[arc]], end + 1
        first = last
    return scores, lengths, columns[:end]
