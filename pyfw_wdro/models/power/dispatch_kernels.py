"""One generator's best output, within its limits and ramps, under multipliers that pay for energy and for reserve.

Output above the minimum lies on a grid that holds every vertex of the linear program, so these dynamic programs are
exact. The cost so far is convex in the output, so the best level to come from is its minimiser, clipped to the ramps.
"""

from typing import NamedTuple

import numpy as np

from pyfw_wdro.arrays import Array, Indices
from pyfw_wdro.jit import compiled, inlined


class Grid(NamedTuple):
    """The output levels of one generator, and the rules for moving between them."""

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
    """Advance one period, from the cost-to-come of each level in `work[0]` to that in `work[1]`.

    Output plus reserve stays within `cap`, and output within `top`. Returns the best previous level and the least cost.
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
def run_costs(grid: Grid, multipliers: Array, weights: Array, was_on: bool) -> Array:
    """The cost less the earnings of each run (see `HasRuns`), under `multipliers` of shape (scenarios, 2, periods).

    After a few periods the cost-to-come of a run, as a function of the level, no longer depends on when the run began.
    From there on it differs from that of the previous start by a constant, so the recursion stops early.
    """
    size, count, full = multipliers.shape[2], len(grid.levels), grid.levels[-1]
    runs, profiles = np.zeros((size + 1, size)), np.empty((size, count))
    bases, ends = np.empty(size), np.empty(size)
    work = np.empty((3, count))
    for scenario in range(len(weights)):
        for start in range(-1 if was_on else 0, size):
            known, base = start > (-1 if was_on else 0), 0.0
            for level in range(count):
                work[0, level] = 0.0 if level == (grid.initial if start < 0 else 0) else np.inf
            for t in range(max(start, 0), size):
                energy, reserve = multipliers[scenario, 0, t], multipliers[scenario, 1, t]
                cap = grid.starting if t == start else full
                last = min(cap, grid.stopping) if t < size - 1 else cap
                top = min(last, grid.down) if t < size - 1 else last
                ends[t] = base + _step(grid, work, energy, reserve, last, top)[1]
                least, same = _step(grid, work, energy, reserve, cap, cap)[1], known
                base += least
                for level in range(count):
                    work[0, level] = value = work[1, level] - least
                    same &= (value == profiles[t, level]) | (abs(value - profiles[t, level]) < 1e-8)
                    profiles[t, level] = value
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
def supplies(grid: Grid, multipliers: Array, solution: Array, was_on: bool) -> Array:
    """The best output and reserve of the schedule `solution`, in the shape of `multipliers`."""
    size, count, full = multipliers.shape[2], len(grid.levels), grid.levels[-1]
    found, minimisers, caps = np.zeros(multipliers.shape), np.zeros(size, np.int64), np.zeros(size)
    work = np.empty((3, count))
    for scenario in range(len(multipliers)):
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
            minimisers[t] = _step(
                grid, work, multipliers[scenario, 0, t], multipliers[scenario, 1, t], caps[t], top
            )[0]
            for level in range(count):
                work[0, level] = work[1, level]
            if stops or t == size - 1:
                level = work[0].argmin()
                for back in range(t, first - 1, -1):
                    previous = min(max(minimisers[back], grid.lowest[level]), grid.highest[level])
                    found[scenario, 0, back] = grid.minimum + grid.levels[level]
                    found[scenario, 1, back] = (
                        min(caps[back], grid.levels[previous] + grid.up) - grid.levels[level]
                    )
                    level = previous
    return found
