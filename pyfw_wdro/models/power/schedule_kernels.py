"""The cheapest schedule, as a shortest path over its runs."""

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.jit import compiled

# Stands for the end of the previous run where there is none. A run that stops before the first period ends at −1.
_NONE = -2


@compiled
def cheapest(
    runs: Array, starts: Array, forced: Array, up: int, down: int, on: bool, held: int
) -> tuple[float, Array]:
    """`HasRuns.cheapest`, by dynamic programming. The cost is infinite if no schedule agrees with `forced`."""
    size = len(forced)
    ended = np.full(size + 1, np.inf)  # [b + 1]: the least cost so far, if a run ends at b
    # For that least cost: where the run began, and where the run before it ended.
    firsts, earlier = np.zeros(size + 1, np.int64), np.full(size + 1, _NONE)
    if on:
        for last in range(-1, size):
            if last >= 0 and forced[last] < 0:
                break
            if last >= held - 1:
                ended[last + 1] = runs[size, last] if last >= 0 else 0.0
    needed = -1  # the latest period before `first` that must be on
    for first in range(size + 1):
        before, cost = _NONE, np.inf
        if not on and needed < 0 and first >= held:
            cost = starts[1, first] if first < size else 0.0
        for last in range(needed, first - down if first < size else size):
            trial = ended[last + 1] + (starts[0, first - 1 - last] if first < size else 0.0)
            if trial < cost:
                before, cost = last, trial
        if first == size:
            break
        for last in range(first, size):
            if forced[last] < 0:
                break
            if last >= min(first + up, size) - 1 and cost + runs[first, last] < ended[last + 1]:
                ended[last + 1], firsts[last + 1], earlier[last + 1] = cost + runs[first, last], first, before
        if forced[first] > 0:
            needed = first
    solution = np.zeros(size)
    while before >= 0:
        solution[firsts[before + 1] : before + 1] = 1.0
        before = earlier[before + 1]
    return cost, solution
