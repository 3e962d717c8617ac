"""The worst move of one scenario whose items share a radius in norm 2.

A pattern gives each item one of its two pieces. Its value is `Σ value + max Σ gain·w` over `0 ≤ w ≤ limit` and
`‖w‖ ≤ radius`, and the best move is `w = min(step·gain, limit)` for one step. Relaxing the radius with the multiplier
`1/(2·step)` separates the items. That bounds every pattern's value, less the reduced costs of the items in which it
differs from the relaxation's own pattern, and so leaves few patterns to enumerate.
"""

import math
from typing import NamedTuple

import numpy as np

from pyfw_wdro.arrays import Array, Indices
from pyfw_wdro.jit import compiled, inlined

_ROUNDS = (
    16  # of the search for the step; any step gives a valid bound, and a better one shortens the enumeration
)
_ROUNDING = 1e-14
_LONGEST = 1e30  # times the shortest step; it stands for an infinite one


class _Items(NamedTuple):
    values: Array  # (G, 2), of the pieces before any move
    gains: Array  # (G, 2)
    limits: Array  # (G, 2), finite
    radius: float
    shortest: float  # a step at which no pattern's move is longer than the radius


@compiled
def worst_patterns(
    values: Array,
    gains: Array,
    limits: Array,
    radius: float,
    smoothing: float,
    most: int,
    heights: Array,
    smoothing_errors: Array,
    shares: Array,
    lengths: Array,
) -> None:
    """The smoothed maximum over at most `most` patterns for each scenario. The last four arguments get the answers.

    `shares` (B, G, 2) has the weight of the patterns that take each piece, and `lengths` their weighted moves.
    """
    count = len(gains)
    patterns, totals, steps = np.empty((most + 1, count), np.int64), np.empty(most + 1), np.empty(most + 1)
    reduced, weights, squares = np.empty(count), np.empty(most + 1), 0.0
    for item in range(count):
        squares += max(gains[item, 0], gains[item, 1]) ** 2
    shortest = radius / math.sqrt(squares) if squares else radius
    for row in range(len(values)):
        items = _Items(values[row], gains, limits[row], radius, shortest)
        found = _candidates(items, smoothing, patterns, totals, steps, reduced)
        _sparsemax(totals, found, smoothing, weights)
        height = error = 0.0
        for index in range(found):
            weight = weights[index]
            if weight > 0:
                height += weight * totals[index]
                error += smoothing / 2 * weight * (1 - weight)
                for item in range(count):
                    piece = patterns[index, item]
                    shares[row, item, piece] += weight
                    lengths[row, item, piece] += weight * _length(items, item, piece, steps[index])
        heights[row], smoothing_errors[row] = height + error, error


@compiled
def _candidates(
    items: _Items, smoothing: float, patterns: Indices, totals: Array, steps: Array, reduced: Array
) -> int:
    """Store each pattern that may be within `smoothing` of the best, with its value and step. Returns their number."""
    most = len(totals) - 1  # the last place is for the best pattern that the search for the bound meets
    shortest = items.shortest
    longest, pattern = _LONGEST * shortest, np.empty(len(reduced), np.int64)
    low, high, step = shortest, longest, shortest
    bound, best_step, totals[most] = math.inf, shortest, -math.inf
    for _ in range(_ROUNDS):
        relaxed, square = _relax(items, step, pattern, reduced)
        if relaxed < bound:
            bound, best_step = relaxed, step
        total, own_step = _evaluate(items, pattern, longest)
        if total > totals[most]:
            _copy(pattern, patterns[most])
            totals[most], steps[most] = total, own_step
        if bound - totals[most] <= _ROUNDING * abs(bound):
            break
        low, high = (step, high) if square <= items.radius**2 else (low, step)
        step = own_step if low < own_step <= high and own_step != step else math.sqrt(low * high)

    _relax(items, best_step, pattern, reduced)
    allowance = bound + smoothing - _ROUNDING * abs(bound)
    order = _ascending(reduced, allowance - totals[most])
    found = _enumerate(items, pattern, order, reduced, allowance, longest, patterns, totals, steps)
    if totals[_highest(totals, found)] >= totals[most]:
        return found
    _copy(patterns[most], patterns[found])
    totals[found], steps[found] = totals[most], steps[most]
    return found + 1


@compiled
def _enumerate(
    items: _Items,
    pattern: Indices,
    order: Indices,
    reduced: Array,
    allowance: float,
    longest: float,
    patterns: Indices,
    totals: Array,
    steps: Array,
) -> int:
    """Depth-first search over the sets of items to switch in `pattern`. `order` lists them by reduced cost."""
    most = len(totals) - 1
    switched, spent = np.empty(len(order), np.int64), np.zeros(len(order) + 1)
    best, found, depth, place = totals[most], 0, 0, 0
    while found < most:
        _copy(pattern, patterns[found])
        totals[found], steps[found] = _evaluate(items, pattern, longest)
        best = max(best, totals[found])
        found += 1
        while place == len(order) or spent[depth] + reduced[order[place]] >= allowance - best:
            if depth == 0:
                return found
            depth -= 1
            pattern[order[switched[depth]]] ^= 1
            place = switched[depth] + 1
        pattern[order[place]] ^= 1
        switched[depth], spent[depth + 1] = place, spent[depth] + reduced[order[place]]
        depth += 1
        place += 1
    return found


@compiled
def _relax(items: _Items, step: float, pattern: Indices, reduced: Array) -> tuple[float, float]:
    """The Lagrangian bound and the squared length of its move. Fills in its `pattern` and the `reduced` costs."""
    bound, square = items.radius**2 / (2 * step), 0.0
    for item in range(len(pattern)):
        first, second = _length(items, item, 0, step), _length(items, item, 1, step)
        one = items.values[item, 0] + first * (items.gains[item, 0] - first / (2 * step))
        other = items.values[item, 1] + second * (items.gains[item, 1] - second / (2 * step))
        pattern[item], reduced[item] = other > one, abs(other - one)
        bound += max(one, other)
        square += (second if other > one else first) ** 2
    return bound, square


@compiled
def _evaluate(items: _Items, pattern: Indices, longest: float) -> tuple[float, float]:
    """The value of `pattern`, and its step. That rises until no further item reaches its limit."""
    step, last = 0.0, -1.0
    while step > last:
        left, free = items.radius**2, 0.0
        for item, piece in enumerate(pattern):
            gain, limit = items.gains[item, piece], items.limits[item, piece]
            if step * gain > limit:
                left -= limit**2
            else:
                free += gain**2
        filling = math.sqrt(max(left, 0.0) / free) if free else longest
        last, step = step, max(step, min(filling, longest))
    total = 0.0
    for item, piece in enumerate(pattern):
        total += items.values[item, piece] + items.gains[item, piece] * _length(items, item, piece, step)
    return total, step


@compiled
def _sparsemax(totals: Array, count: int, smoothing: float, weights: Array) -> None:
    """`smoothing.top_weights` of the first `count` totals for a mass of 1, by Michelot's method."""
    top = _highest(totals, count)
    if smoothing == 0:  # one pattern takes all the weight, even in a tie
        for index in range(count):
            weights[index] = 1.0 if index == top else 0.0
        return
    threshold, last = -1.0, -math.inf
    while threshold > last:
        total, active = 0.0, 0
        for index in range(count):
            weights[index] = max((totals[index] - totals[top]) / smoothing - threshold, 0.0)
            if weights[index] > 0:
                total += weights[index]
                active += 1
        last, threshold = threshold, threshold + (total - 1) / active


@compiled
def _ascending(values: Array, limit: float) -> Indices:
    """The places of the `values` below `limit`, least first. They are few, so insertion sorts them."""
    order, count = np.empty(len(values), np.int64), 0
    for index in range(len(values)):
        if values[index] < limit:
            place = count
            while place and values[order[place - 1]] > values[index]:
                order[place] = order[place - 1]
                place -= 1
            order[place] = index
            count += 1
    return order[:count]


# The loops below stand for numpy's own functions, which take seconds to compile.


@inlined
def _highest(values: Array, count: int) -> int:
    best = 0
    for index in range(count):
        if values[index] > values[best]:
            best = index
    return best


@inlined
def _copy(source: Indices, target: Indices) -> None:
    for index in range(len(source)):
        target[index] = source[index]


@inlined
def _length(items: _Items, item: int, piece: int, step: float) -> float:
    return min(step * items.gains[item, piece], items.limits[item, piece])
