"""Stronger cuts for a 0/1 decision (Van Roy, 1986).

With the duals of the other rows fixed, a switched row and its variables are a continuous knapsack problem. Its value
is convex in the switch, so the secant between 0 and 1 is above the tangent that the row's own dual gives.
"""

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.jit import inlined, unmanaged
from pyfw_wdro.recourse.layout import Layout, Matrix
from pyfw_wdro.recourse.posing_kernels import NEGLIGIBLE, Posed
from pyfw_wdro.recourse.switches import Switches


@inlined
def _knapsack(
    matrix: Matrix, posed: Posed, row: int, right: float, change: float
) -> tuple[float, float, float, float, float]:
    """The dual function of the knapsack, once the row's dual has changed by `change`.

    Returns its value, its slopes upwards and downwards, and the changes at the next kinks above and below.
    """
    value, up, down, above, below = (posed.duals[row] + change) * right, right, right, np.inf, -np.inf
    for at in range(matrix.row_starts[row], matrix.row_starts[row + 1]):
        column, entry = matrix.row_columns[at], posed.entries[matrix.row_entries[at]]
        if entry == 0:
            continue
        before, low, high = posed.reduced_costs[column], posed.lower[column], posed.upper[column]
        reduced = before - change * entry
        if abs(reduced) <= NEGLIGIBLE * abs(before):
            up -= entry * (high if entry > 0 else low)
            down -= entry * (low if entry > 0 else high)
            continue
        end, kink = low if reduced > 0 else high, before / entry
        value += reduced * end
        up -= entry * end
        down -= entry * end
        if kink > change:
            above = min(above, kink)
        else:
            below = max(below, kink)
    return value, up, down, above, below


@unmanaged
def _best_value(layout: Layout, posed: Posed, row: int, right: float) -> float:
    """The knapsack's value, by walking over the kinks of its dual function. Infinite if it has no solution."""
    change, least = 0.0, -np.inf if layout.equal[row] else -posed.duals[row]
    while True:
        value, up, down, above, below = _knapsack(layout.matrix, posed, row, right, change)
        if up > 0 and change >= 0:
            change = above
        elif down < 0 and least < change <= 0:
            change = max(below, least)
        else:
            return value
        if abs(change) == np.inf:
            return np.inf


@unmanaged
def strengthen(
    layout: Layout, posed: Posed, switches: Switches, z: Array, point: Array, grad_z: Array
) -> float:
    """Put the secants into `grad_z`, and return how much they raise the cut at `z`, in the user's unit of cost."""
    terms, gain = layout.right, 0.0
    for at in range(len(switches.rows)):
        row, term = switches.rows[at], switches.terms[at]
        coordinate, number = terms.coordinate[term], terms.number[term]
        rate, right = terms.value[term] * (point[number] if number >= 0 else 1.0), posed.right[row]
        present, share = _knapsack(layout.matrix, posed, row, right, 0.0)[0], z[coordinate]
        when_off = present if share == 0 else _best_value(layout, posed, row, right - rate * share)
        when_on = present if share == 1 else _best_value(layout, posed, row, right + rate * (1 - share))
        if abs(when_off) + abs(when_on) + abs(present) < np.inf:
            gain += (1 - share) * (when_off - present) + share * (when_on - present)
            grad_z[coordinate] += layout.cost_unit * (when_on - when_off - posed.duals[row] * rate)
    return layout.cost_unit * gain
