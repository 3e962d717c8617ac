"""The dual simplex method with each of its answers checked against the program's own numbers."""

import numpy as np

from pyfw_wdro.arrays import EPSILON, ROUNDING, Array
from pyfw_wdro.jit import unmanaged
from pyfw_wdro.recourse.layout import Matrix
from pyfw_wdro.recourse.posing_kernels import Posed, dual_bound
from pyfw_wdro.recourse.simplex_kernels import (
    FAILED,
    INFEASIBLE,
    OPTIMAL,
    Basis,
    correct_solution,
    find_reduced_costs,
    find_solution,
    iterate,
    rebuild,
)

ACCURATE = 1e-10  # the error that a value may have, as a share of the sizes of its terms
_NOISE = 1e-14  # a variable or a dual below this share of the largest is a rounding error
# How far a basic variable may be beyond its bound, in each attempt. The first is a share of the program's largest
# number, which may be a capacity that stands for infinity. The others are shares of the largest variable.
_TOLERANCES = (1e-13, 1e-14, 1e-11)
_ORDINARY_COST = 1e3  # a cost above this many small ones is a penalty, which could magnify a rounding error


@unmanaged
def feasible_value(matrix: Matrix, posed: Posed, w: Array, activity: Array) -> tuple[float, float]:
    """The cost of `w`, and the sum of the sizes of its terms. The cost is NaN unless `w` meets the rows.

    A row may be broken by rounding, and by so little more that the largest cost could not change the value.
    """
    width, value, terms, largest_cost, size = len(w), 0.0, 0.0, 0.0, 0.0
    for row in range(len(activity)):
        activity[row] = 0.0
    for column in range(width):
        largest_cost = max(largest_cost, abs(posed.costs[column]))
        if w[column] != 0:
            size = max(size, abs(w[column]))
            value += posed.costs[column] * w[column]
            terms += abs(posed.costs[column] * w[column])
            for at in range(matrix.column_starts[column], matrix.column_starts[column + 1]):
                activity[matrix.rows[at]] += posed.entries[at] * w[column]
    harmless = ACCURATE * size
    if largest_cost:
        noise = 4 * _NOISE * size * min(largest_cost, _ORDINARY_COST)
        harmless = min(harmless, (ACCURATE * terms + noise) / largest_cost)
    for row in range(len(activity)):
        slack = posed.right[row] - activity[row]
        excess = max(slack - posed.upper[width + row], posed.lower[width + row] - slack)
        if excess > harmless:
            row_terms = abs(posed.right[row])
            for at in range(matrix.row_starts[row], matrix.row_starts[row + 1]):
                row_terms += abs(posed.entries[matrix.row_entries[at]] * w[matrix.row_columns[at]])
            if excess > 16 * EPSILON * row_terms:
                return np.nan, terms
    return value, terms


@unmanaged
def cleaned_bound(matrix: Matrix, posed: Posed, cost_weight: float) -> tuple[float, float]:
    """`dual_bound`, after the duals that are mere noise have been set to 0."""
    count, largest = len(matrix.row_starts) - 1, 0.0
    for row in range(count):
        largest = max(largest, abs(posed.duals[row]))
    for row in range(count):
        if abs(posed.duals[row]) < _NOISE * largest:
            posed.duals[row] = 0.0
    return dual_bound(matrix, posed, cost_weight)


@unmanaged
def solve_checked(matrix: Matrix, posed: Posed, basis: Basis, w: Array) -> tuple[int, float, float]:
    """Solve from `basis`, whose reduced costs are up to date. Returns the status, the value and the proven bound.

    The solution goes to `w`. Under `INFEASIBLE` the bound is the positive one that the Farkas ray gives.
    """
    largest = 0.0
    for attempt, tolerance in enumerate(_TOLERANCES):
        if attempt:
            rebuild(matrix, posed.entries, basis, basis.basic)
            find_reduced_costs(matrix, posed, basis)
        size = find_solution(matrix, posed, basis)
        status = iterate(matrix, posed, basis, tolerance * (largest if largest else size))
        if status == FAILED:
            continue
        bound, dual_terms = cleaned_bound(matrix, posed, 1.0 if status == OPTIMAL else 0.0)
        if status == INFEASIBLE:
            if bound > ROUNDING * dual_terms:
                return INFEASIBLE, np.inf, bound
            continue
        for refined in range(2):
            if refined:
                correct_solution(matrix, posed, basis)
            largest = 0.0
            for column in range(len(w)):
                w[column] = min(max(basis.x[column], posed.lower[column]), posed.upper[column])
                largest = max(largest, abs(w[column]))
            value, terms = feasible_value(matrix, posed, w, basis.change)
            allowed = ACCURATE * terms + 16 * EPSILON * dual_terms + _NOISE * largest
            if bound > -np.inf and abs(value - bound) <= allowed:
                return OPTIMAL, value, min(value, bound)
    return FAILED, np.nan, -np.inf
