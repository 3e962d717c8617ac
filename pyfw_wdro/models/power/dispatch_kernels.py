"""One generator's best output at given prices, within its limits and ramps.

Output above the minimum lies on a grid that holds every vertex of the program, so these dynamic programs are exact.
The cost so far is convex in the output, so the best level to come from is its minimiser, clipped to the ramps.
"""

from typing import NamedTuple

import numpy as np

from pyfw_wdro.arrays import Array, Indices
from pyfw_wdro.jit import compiled, inlined


class Grid(NamedTuple):
    levels: Array  # above the minimum, ascending
    costs: Array  # of one period at each
    lowest: Indices  # the range of levels from which each can be reached
    highest: Indices
    initial: int  # the level before the first period
    minimum: float
    up: float  # ramps
    down: float
    starting: float  # the limits in the first and in the last period of a run
    stopping: float


@inlined
def _step(
    grid: Grid, work: Array, energy: float, reserve: float, cap: float, top: float
) -> tuple[int, float]:
    """One period, from the costs so far in `work[0]` to those in `work[1]`.

    Output and reserve stay within `cap`, and output within `top`. Returns the best earlier level and the least cost.
    """
    best, least, count = 0, np.inf, len(grid.levels)
    for level in range(count):
        work[2, level] = value = work[0, level] - reserve * min(cap, grid.levels[level] + grid.up)
        if value < least:
            best, least = level, value
    least = np.inf
    for level in range(count):
        value = (
            work[2, np.uint64(min(max(best, grid.lowest[level]), grid.highest[level]))] + grid.costs[level]
        )
        value += (reserve - energy) * grid.levels[level] - energy * grid.minimum
        work[1, level] = value = value if grid.levels[level] <= top + 1e-9 else np.inf
        least = min(least, value)
    return best, least


@compiled
def run_costs(grid: Grid, prices: Array, weights: Array, was_on: bool) -> Array:
    """Cost less earnings of each run (see `HasRuns`), at prices (scenarios, 2, periods) of energy and reserve.

    A run soon forgets how it began. From there on it differs from the run before by a constant.
    """
    size, count, full = prices.shape[2], len(grid.levels), grid.levels[-1]
    runs, shapes = np.zeros((size + 1, size)), np.empty((size, count))
    bases, ends = np.empty(size), np.empty(size)
    work = np.empty((3, count))
    for scenario in range(len(weights)):
        for start in range(-1 if was_on else 0, size):
            known, base = start > (-1 if was_on else 0), 0.0
            for level in range(count):
                work[0, level] = 0.0 if level == (grid.initial if start < 0 else 0) else np.inf
            for t in range(max(start, 0), size):
                energy, reserve = prices[scenario, 0, t], prices[scenario, 1, t]
                cap = grid.starting if t == start else full
                last = min(cap, grid.stopping) if t < size - 1 else cap
                top = min(last, grid.down) if t < size - 1 else last
                ends[t] = base + _step(grid, work, energy, reserve, last, top)[1]
                least, same = _step(grid, work, energy, reserve, cap, cap)[1], known
                base += least
                for level in range(count):
                    work[0, level] = value = work[1, level] - least
                    same &= (value == shapes[t, level]) | (abs(value - shapes[t, level]) < 1e-8)
                    shapes[t, level] = value
                if same:
                    change = base - bases[t]
                    bases[t] = base
                    for later in range(np.uint64(t + 1), np.uint64(size)):
                        bases[later] += change
                        ends[later] += change
                    break
                bases[t] = base
            row, weight = np.uint64(size if start < 0 else start), weights[scenario]
            for t in range(np.uint64(max(start, 0)), np.uint64(size)):
                runs[row, t] += weight * ends[t]
    return runs


@compiled
def supplies(grid: Grid, prices: Array, solution: Array, was_on: bool) -> Array:
    """The output and the reserve of a schedule at these prices, in their shape."""
    size, count, full = prices.shape[2], len(grid.levels), grid.levels[-1]
    found, bests, caps = np.zeros(prices.shape), np.zeros(size, np.int64), np.zeros(size)
    work = np.empty((3, count))
    for scenario in range(len(prices)):
        first = 0
        for t in range(size):
            if not solution[t]:
                first = t + 1
                continue
            fresh, stops = t == first and not (t == 0 and was_on), t < size - 1 and not solution[t + 1]
            if t == first:
                work[0] = np.inf
                work[0, 0 if fresh else grid.initial] = 0.0
            caps[t] = min(grid.starting if fresh else full, grid.stopping if stops else full)
            top = min(caps[t], grid.down) if stops else caps[t]
            bests[t] = _step(grid, work, prices[scenario, 0, t], prices[scenario, 1, t], caps[t], top)[0]
            for level in range(count):
                work[0, level] = work[1, level]
            if stops or t == size - 1:
                level = work[0].argmin()
                for back in range(t, first - 1, -1):
                    came = min(max(bests[back], grid.lowest[level]), grid.highest[level])
                    found[scenario, 0, back] = grid.minimum + grid.levels[level]
                    found[scenario, 1, back] = (
                        min(caps[back], grid.levels[came] + grid.up) - grid.levels[level]
                    )
                    level = came
    return found
