"""Depth-first branch and bound for a small integer second stage. Every node's bound is checked, as any LP's is."""

from typing import NamedTuple

import numpy as np

from pyfw_wdro.arrays import ROUNDING, Array, Indices
from pyfw_wdro.jit import inlined, unmanaged
from pyfw_wdro.recourse.checked_kernels import ACCURATE, feasible_value, solve_checked
from pyfw_wdro.recourse.layout import Layout
from pyfw_wdro.recourse.posing_kernels import Posed
from pyfw_wdro.recourse.simplex_kernels import FAILED, OPTIMAL, UPDATES, Basis, find_reduced_costs, rebuild

_WHOLE = 1e-9  # a value this near to a whole number counts as that number, if the rows then still hold
_FIRST_DIVE = 16  # nodes
_FIRST_RISE = 1e-3  # of the ceiling above the bound, as a share of the bound
_STEP_MARGIN = 1e-3  # the share of a step of the objective that is left for rounding errors
_DEEPEST = 1000  # branches on one path, beyond one for each variable
_UPDATES_PER_REBUILD = 200


class Search(NamedTuple):
    """The path from the root to the present node. Each thread has its own."""

    # The trail lists each change of bounds on the path: the variable, and its lower and upper bound before that.
    trail_columns: Indices
    trail_bounds: Array  # (changes, 2)
    # For each branch: the length of the trail before it, its variable, and how many of its sides have been taken.
    branches: Indices  # (depth, 3)
    parents: Array  # (depth, 2): the variable's value at the parent node, and that node's bound
    # The summed gains and their counts, down and up, for each variable and then for all of them together.
    pseudo_costs: Array  # (2, 2, k + 1)
    w: Array  # (k,), of the present node
    value: Array  # (1,), of the best solution

    @classmethod
    def of(cls, width: int) -> "Search":
        depth = width + _DEEPEST
        trail = np.zeros(3 * depth, np.int64), np.zeros((3 * depth, 2))
        path = np.zeros((depth, 3), np.int64), np.zeros((depth, 2))
        return cls(*trail, *path, np.zeros((2, 2, width + 1)), np.zeros(width), np.zeros(1))


@inlined
def _is_whole(number: float) -> bool:
    return abs(number) == np.inf or number == np.rint(number)


@unmanaged
def _objective_step(layout: Layout, posed: Posed) -> float:
    """A number of which the optimal value in every node is a multiple, or 0.

    The costs must be whole, and each continuous variable a slack that takes whole values when the others do.
    """
    matrix = layout.matrix
    for column in range(len(layout.costs)):
        if not _is_whole(posed.costs[column] * layout.cost_unit):
            return 0.0
        if layout.integer[column]:
            continue
        first, count = (
            matrix.column_starts[column],
            matrix.column_starts[column + 1] - matrix.column_starts[column],
        )
        if count != 1 or not (_is_whole(posed.lower[column]) and _is_whole(posed.upper[column])):
            return 0.0
        row, unit = matrix.rows[first], abs(posed.entries[first])
        if not unit or posed.margins[row] or not _is_whole(posed.right[row] / unit):
            return 0.0
        for at in range(matrix.row_starts[row], matrix.row_starts[row + 1]):
            ratio = posed.entries[matrix.row_entries[at]] / unit
            if not (_is_whole(ratio) if layout.integer[matrix.row_columns[at]] else abs(ratio) == 1):
                return 0.0
    return 1 / layout.cost_unit


@inlined
def _restrict(posed: Posed, search: Search, length: int, column: int, low: float, high: float) -> int:
    """Change the bounds of `column`, and return the new length of the trail."""
    search.trail_columns[length] = column
    search.trail_bounds[length, 0], search.trail_bounds[length, 1] = posed.lower[column], posed.upper[column]
    posed.lower[column], posed.upper[column] = low, high
    return length + 1


@inlined
def _undo(posed: Posed, search: Search, length: int, kept: int) -> int:
    """Take back all but the first `kept` changes of the trail, and return that number."""
    for at in range(length - 1, kept - 1, -1):
        column = search.trail_columns[at]
        posed.lower[column], posed.upper[column] = search.trail_bounds[at, 0], search.trail_bounds[at, 1]
    return kept


@inlined
def _fix_by_reduced_costs(layout: Layout, posed: Posed, search: Search, length: int, room: float) -> int:
    """Fix the variables whose first step off their bound would raise the node's bound by more than `room`."""
    for column in range(len(layout.costs)):
        reduced, low, high = posed.reduced_costs[column], posed.lower[column], posed.upper[column]
        if layout.integer[column] and low < high and abs(reduced) > room:
            end = low if reduced > 0 else high
            length = _restrict(posed, search, length, column, end, end)
    return length


@inlined
def _branching_column(layout: Layout, search: Search, least_fraction: float) -> int:
    """The fractional variable with the best product of pseudo-costs, or −1."""
    chosen, best = -1, -1.0
    gains, counts = search.pseudo_costs[0], search.pseudo_costs[1]
    for column in range(len(layout.costs)):
        fraction = search.w[column] - np.floor(search.w[column])
        if layout.integer[column] and min(fraction, 1 - fraction) > least_fraction:
            score = fraction * (1 - fraction)
            for side in range(2):
                average = (gains[side, -1] + 1e-6) / (counts[side, -1] + 1)
                score *= (gains[side, column] + average) / (counts[side, column] + 1)
            if score > best:
                chosen, best = column, score
    return chosen


@inlined
def _side(search: Search, depth: int) -> int:
    """0 if the branch at `depth` is now rounded down, and 1 if up. The nearer side is taken first."""
    value = search.parents[depth, 0]
    return int((value - np.floor(value) >= 0.5) == (search.branches[depth, 2] == 1))


@inlined
def _learn(search: Search, depth: int, bound: float) -> None:
    """Update the pseudo-costs from the `bound` of the child that the branch at `depth` has just led to."""
    if bound == np.inf:
        return
    side, value = _side(search, depth), search.parents[depth, 0]
    gain = max(0.0, bound - search.parents[depth, 1]) / max(abs(np.floor(value) + side - value), 0.01)
    for column in (search.branches[depth, 1], len(search.w)):
        search.pseudo_costs[0, side, column] += gain
        search.pseudo_costs[1, side, column] += 1


@inlined
def _cutoff(search: Search, step: float) -> float:
    """A node whose bound is above this holds nothing better than the best solution."""
    value = search.value[0]
    return value if value == np.inf else value - max((1 - _STEP_MARGIN) * step, ACCURATE * abs(value))


@inlined
def _keep_if_better(layout: Layout, posed: Posed, basis: Basis, search: Search, best: Array) -> None:
    """Round the node's solution, and keep it if it then meets the rows and is the best so far."""
    rounded = basis.row[: len(best)]
    for column in range(len(best)):
        rounded[column] = np.rint(search.w[column]) if layout.integer[column] else search.w[column]
    value = feasible_value(layout.matrix, posed, rounded, basis.change)[0]
    if value < search.value[0]:
        search.value[0] = value
        for column in range(len(best)):
            best[column] = rounded[column]


@unmanaged
def _depth_first(
    layout: Layout,
    posed: Posed,
    basis: Basis,
    search: Search,
    step: float,
    ceiling: float,
    nodes: int,
    best: Array,
) -> tuple[float, int]:
    """Search the nodes below `ceiling` for a solution that beats `search.value`, and put it in `best`.

    Returns a bound on all other solutions, and how many of the `nodes` are left. The program's bounds are restored.
    """
    matrix, w, branches, parents = layout.matrix, search.w, search.branches, search.parents
    unsettled, depth, length = np.inf, 0, 0
    while True:
        nodes -= 1
        if basis.counters[UPDATES] > _UPDATES_PER_REBUILD:
            rebuild(matrix, posed.entries, basis, basis.basic)
            find_reduced_costs(matrix, posed, basis)
        status, _, bound = solve_checked(matrix, posed, basis, w)
        if status == FAILED:
            unsettled = min(unsettled, parents[depth - 1, 1] if depth else -np.inf)
        elif depth:
            _learn(search, depth - 1, min(search.value[0], ceiling, bound if status == OPTIMAL else np.inf))
        column = -1
        if status == OPTIMAL and bound < _cutoff(search, step):
            column = _branching_column(layout, search, _WHOLE)
            if column < 0:
                _keep_if_better(layout, posed, basis, search, best)
                column = _branching_column(layout, search, 0.0)  # in case rounding broke a row
            if bound >= _cutoff(search, step):
                column = -1
            elif column < 0 or bound >= ceiling or depth == len(branches):
                column, unsettled = -1, min(unsettled, bound)
        if column >= 0:
            before = length
            length = _fix_by_reduced_costs(
                layout, posed, search, length, min(ceiling, _cutoff(search, step)) - bound
            )
            if length > before and ceiling < _cutoff(search, step):
                unsettled = min(unsettled, ceiling)
            branches[depth, 0], branches[depth, 1], branches[depth, 2] = length, column, 0
            parents[depth, 0], parents[depth, 1] = w[column], bound
            depth += 1

        # Go to the deepest side that has not been taken and may still hold something better.
        while depth and (branches[depth - 1, 2] == 2 or parents[depth - 1, 1] >= _cutoff(search, step)):
            depth -= 1
        if not depth or nodes <= 0:
            break
        length = _undo(posed, search, length, branches[depth - 1, 0])
        branches[depth - 1, 2] += 1
        column, below = branches[depth - 1, 1], np.floor(parents[depth - 1, 0])
        if _side(search, depth - 1):
            length = _restrict(posed, search, length, column, below + 1, posed.upper[column])
        else:
            length = _restrict(posed, search, length, column, posed.lower[column], below)
    _undo(posed, search, length, 0)
    for level in range(depth):
        if branches[level, 2] < 2:
            unsettled = min(unsettled, parents[level, 1])
    return unsettled, nodes


@unmanaged
def branch_and_bound(
    layout: Layout, posed: Posed, basis: Basis, search: Search, nodes: int, best: Array
) -> tuple[float, float]:
    """The best value and a proven bound, after at most `nodes` nodes. The best solution goes to `best`.

    Both figures are infinite if there is no solution. The bound is lower than the value if the search did not finish.
    A short dive comes first. Each further search has a higher ceiling (iterative deepening), which keeps it near the
    optimum, lets reduced costs fix most variables, and raises the bound even if the nodes run out.
    """
    for column in range(len(layout.costs)):
        if layout.integer[column]:
            low, high = posed.lower[column], posed.upper[column]
            posed.lower[column] = np.ceil(low - ROUNDING * abs(low))
            posed.upper[column] = np.floor(high + ROUNDING * abs(high))
            if posed.lower[column] > posed.upper[column]:
                return np.inf, np.inf
    step, bound, ceiling, rise = _objective_step(layout, posed), -np.inf, np.inf, 0.0
    search.value[0], allowed = np.inf, min(nodes, _FIRST_DIVE)
    while True:
        unsettled, left = _depth_first(layout, posed, basis, search, step, ceiling, allowed, best)
        value, nodes = search.value[0], nodes - allowed + left
        if step and abs(unsettled) < np.inf:
            unsettled = step * np.ceil(unsettled / step - 0.5 * _STEP_MARGIN)
        bound = max(bound, unsettled)
        if bound >= _cutoff(search, step):
            return value, value
        # A search that was complete below the cutoff can only have left a gap through numerical trouble.
        if nodes <= 0 or bound == -np.inf or (left > 0 and ceiling >= _cutoff(search, step)):
            return value, bound
        if rise:
            rise *= 1.5 if step else 3.0
        else:
            rise = max(step, _FIRST_RISE * min(max(abs(bound), 1.0), 100 * (value - bound)))
        ceiling, allowed = bound + rise, nodes
        if step:
            ceiling = bound + step * (np.floor(rise / step) - 1 + _STEP_MARGIN)
