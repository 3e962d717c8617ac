"""One scenario's program from a `Layout`, and what its multipliers prove about all decisions and scenarios.

The program is `min costs·x` over `matrix·w + s = right` and `lower ≤ x ≤ upper`, where `x` is `w` (k,) and then the
slacks `s` (m,).
"""

from typing import NamedTuple

import numpy as np

from pyfw_wdro.arrays import EPSILON, ROUNDING, Array, Indices
from pyfw_wdro.jit import compiled, inlined, unmanaged
from pyfw_wdro.linear.formulation import FEASIBILITY
from pyfw_wdro.recourse.layout import Layout, Matrix

# A reduced cost below this share of the terms that it sums cannot be told from 0, as in `linear.certificate`.
NEGLIGIBLE = 1e-12


class Posed(NamedTuple):
    """Each thread has its own."""

    entries: Array
    costs: Array  # (k + m,)
    lower: Array
    upper: Array
    right: Array  # for every row
    margins: Array  # by which each row was relaxed
    sources: Indices  # (2, k): the row that gives each variable its lower and its upper bound, or −1
    duals: Array  # for every row
    reduced_costs: Array  # (k,), as `dual_bound` last found them

    @classmethod
    def of(cls, layout: Layout) -> "Posed":
        width, rows = len(layout.costs), len(layout.equal)
        total = width + len(layout.matrix.row_starts) - 1
        costs, lower, upper = np.zeros((3, total))
        costs[:width] = layout.costs
        right, margins, duals = np.zeros((3, rows))
        sources = np.full((2, width), -1)
        return cls(
            layout.entries.copy(), costs, lower, upper, right, margins, sources, duals, np.zeros(width)
        )


@inlined
def _entry(vector: Array, index: int, otherwise: float) -> float:
    return vector[index] if index >= 0 else otherwise


@unmanaged
def pose(layout: Layout, posed: Posed, z: Array, point: Array, scale: float, tolerant: bool) -> bool:
    """Write the program down. False if two bounds cross; `duals` then holds the Farkas ray, up to a bound's own part.

    `scale` multiplies all that does not depend on `point`, so at 0 this is the recession program along `point`.
    If `tolerant`, each row is relaxed by as much as the rounding errors in a feasible `z` can move it.
    """
    width, count = len(layout.costs), len(layout.matrix.row_starts) - 1
    right, margins, lower, upper, sources = (
        posed.right,
        posed.margins,
        posed.lower,
        posed.upper,
        posed.sources,
    )
    for row in range(len(right)):
        right[row] = margins[row] = 0.0
    terms = layout.right
    for at in range(len(terms.value)):
        amount = (
            terms.value[at] * _entry(z, terms.coordinate[at], 1.0) * _entry(point, terms.number[at], scale)
        )
        right[terms.place[at]] += amount
        if tolerant:
            margins[terms.place[at]] += (FEASIBILITY if terms.coordinate[at] >= 0 else ROUNDING) * abs(amount)
    if tolerant:
        size = 0.0
        for row in range(len(right)):
            size = max(size, abs(right[row]))
        for row in range(len(right)):
            margins[row] += ROUNDING * size
    for varying, stated, target in (
        (layout.cost_terms, layout.costs, posed.costs),
        (layout.matrix_terms, layout.entries, posed.entries),
    ):
        for at in range(len(varying.value)):
            target[varying.place[at]] = stated[varying.place[at]]
        for at in range(len(varying.value)):
            target[varying.place[at]] += varying.value[at] * point[varying.number[at]]
    for column in range(width):
        low, high = layout.lower[column], layout.upper[column]
        lower[column] = low * scale if low > -np.inf else low
        upper[column] = high * scale if high < np.inf else high
        sources[0, column] = sources[1, column] = -1
    for row in range(count):
        lower[width + row] = -margins[row] if layout.equal[row] else -np.inf
        upper[width + row] = margins[row]
    for row in range(count, len(right)):
        column, entry = layout.bounded_columns[row - count], layout.bounding_entries[row - count]
        end, margin = right[row] / entry, margins[row] / abs(entry)
        if (entry > 0 or layout.equal[row]) and end - margin >= lower[column]:
            lower[column], sources[0, column] = end - margin, row
        if (entry < 0 or layout.equal[row]) and end + margin <= upper[column]:
            upper[column], sources[1, column] = end + margin, row
    feasible = True
    for column in range(width):
        feasible &= lower[column] <= upper[column]
    return feasible


@unmanaged
def crossing(layout: Layout, posed: Posed) -> float:
    """By how much the bounds of some variable cross. `duals` gets the Farkas ray that says so."""
    count, worst = len(layout.matrix.row_starts) - 1, 0
    for column in range(len(layout.costs)):
        if posed.lower[column] - posed.upper[column] > posed.lower[worst] - posed.upper[worst]:
            worst = column
    for row in range(len(posed.duals)):
        posed.duals[row] = 0.0
    for side in range(2):
        row = posed.sources[side, worst]
        if row >= 0:
            posed.duals[row] += (1 - 2 * side) / layout.bounding_entries[row - count]
    return posed.lower[worst] - posed.upper[worst]


@unmanaged
def dual_bound(matrix: Matrix, posed: Posed, cost_weight: float) -> tuple[float, float]:
    """What the `duals` of the coupling rows prove by weak duality, or −∞; and the sum of the sizes of its terms.

    With a `cost_weight` of 0, a positive bound proves the program infeasible. Duals of the wrong sign are set to 0.
    """
    width, duals, lower, upper = len(posed.reduced_costs), posed.duals, posed.lower, posed.upper
    bound = size = 0.0
    for row in range(len(matrix.row_starts) - 1):
        slack = upper[width + row] if duals[row] > 0 else lower[width + row]
        if slack == -np.inf:
            duals[row] = 0.0
        else:
            bound += duals[row] * (posed.right[row] - slack)
            size += abs(duals[row] * posed.right[row])
    for column in range(width):
        reduced = cost_weight * posed.costs[column]
        terms = abs(reduced)
        for at in range(matrix.column_starts[column], matrix.column_starts[column + 1]):
            product = posed.entries[at] * duals[matrix.rows[at]]
            reduced -= product
            terms += abs(product)
        end = lower[column] if reduced > 0 else upper[column]
        if abs(reduced) <= (NEGLIGIBLE if abs(end) == np.inf else 16 * EPSILON) * terms:
            reduced = 0.0
        else:
            bound += reduced * end
            size += terms * abs(end)
        posed.reduced_costs[column] = reduced
    return bound, size


@unmanaged
def price_bounds(layout: Layout, posed: Posed) -> None:
    """Pass each reduced cost on to the row that gives the variable its bound, as that row's dual."""
    count = len(layout.matrix.row_starts) - 1
    if count == len(posed.duals):
        return
    for row in range(count, len(posed.duals)):
        posed.duals[row] = 0.0
    for column in range(len(posed.reduced_costs)):
        reduced = posed.reduced_costs[column]
        row = posed.sources[0 if reduced > 0 else 1, column]
        if reduced != 0 and row >= 0:
            posed.duals[row] = reduced / layout.bounding_entries[row - count]


@unmanaged
def write_gradients(
    layout: Layout,
    duals: Array,
    w: Array,
    z: Array,
    point: Array,
    scale: float,
    grad_z: Array,
    grad_xi: Array,
) -> None:
    """The derivatives of the Lagrangian at `duals` and `w`, in the user's unit of cost."""
    for at in range(len(grad_z)):
        grad_z[at] = 0.0
    for at in range(len(grad_xi)):
        grad_xi[at] = 0.0
    terms, unit = layout.right, layout.cost_unit
    for at in range(len(terms.value)):
        rate, coordinate, number = duals[terms.place[at]], terms.coordinate[at], terms.number[at]
        if rate != 0:
            rate *= unit * terms.value[at]
            if coordinate >= 0:
                term = rate * _entry(point, number, scale)
                total = grad_z[coordinate] + term
                grad_z[coordinate] = total if abs(total) > NEGLIGIBLE * abs(term) else 0.0
            if number >= 0:
                grad_xi[number] += rate * _entry(z, coordinate, 1.0)
    terms = layout.cost_terms
    for at in range(len(terms.value)):
        grad_xi[terms.number[at]] += unit * terms.value[at] * w[terms.place[at]]
    terms, matrix = layout.matrix_terms, layout.matrix
    for at in range(len(terms.value)):
        entry, column = terms.place[at], 0
        while matrix.column_starts[column + 1] <= entry:
            column += 1
        grad_xi[terms.number[at]] -= unit * terms.value[at] * duals[matrix.rows[entry]] * w[column]


@compiled
def pose_one(layout: Layout, posed: Posed, z: Array, point: Array, scale: float, tolerant: bool) -> float:
    """`pose` for a caller in Python. Returns the `crossing` of the bounds, which is 0 if there is none."""
    return 0.0 if pose(layout, posed, z, point, scale, tolerant) else crossing(layout, posed)


@compiled
def complete_duals(layout: Layout, posed: Posed, cost_weight: float) -> None:
    """From the duals of the coupling rows to those of all rows, for a caller in Python."""
    dual_bound(layout.matrix, posed, cost_weight)
    price_bounds(layout, posed)


@compiled
def gradients_of_one(
    layout: Layout,
    duals: Array,
    w: Array,
    z: Array,
    point: Array,
    scale: float,
    grad_z: Array,
    grad_xi: Array,
) -> None:
    """`write_gradients` for a caller in Python."""
    write_gradients(layout, duals, w, z, point, scale, grad_z, grad_xi)
