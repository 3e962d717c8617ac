"""The dual simplex method on a dense basis inverse, for programs of few rows that are solved very often.

A call of HiGHS takes longer than the few pivots that lead from one scenario's basis to the next. The method has
steepest-edge pricing (Forrest and Goldfarb, 1992) and a ratio test with Harris's tolerance and bound flips. It is not
trusted: its caller checks each answer, and gives the program to HiGHS if that fails.
"""

from typing import NamedTuple

import numpy as np

from pyfw_wdro.arrays import Array, Columns, Indices
from pyfw_wdro.jit import inlined, unmanaged
from pyfw_wdro.recourse.layout import Matrix
from pyfw_wdro.recourse.posing_kernels import Posed

OPTIMAL, INFEASIBLE, FAILED = 0, 1, 2
UPDATES, PIVOTS = 0, 1  # the places in `Basis.counters`
_DUAL_TOLERANCE = 1e-11  # in the unit of the costs, which is that of a small one
_LEAST_PIVOT, _ZERO = 1e-7, 1e-13
# A variable whose reduced cost pulls it towards an infinite bound waits this many times the largest number away.
_ARTIFICIAL_BOUND = 1e4


class Basis(NamedTuple):
    """A basis of m rows among k + m variables, and the solution that belongs to it. Each thread has its own."""

    inverse: Array  # (m, m)
    weights: Array  # (m,): the squared length of each of its rows
    basic: Columns  # (m,): the variable of each row
    place: Indices  # (k + m,): the row of each variable, or −1
    x: Array
    reduced_costs: Array
    lower: Array  # those of the program, or artificial ones
    upper: Array
    # The updates since the inverse was last built anew, and the pivots of the simplex method.
    counters: Indices
    # Workspace.
    row: Array  # (k + m,)
    column: Array  # (m,)
    change: Array  # (m,)
    listed: Columns  # (k + m,)
    nonzeros: Columns  # (m,)
    saved: Columns  # (m,)

    @classmethod
    def of(cls, count: int, width: int) -> "Basis":
        """The basis of the slacks."""
        total, each = count + width, np.arange(count, dtype=np.uint32)
        x, reduced_costs, lower, upper, row = np.zeros((5, total))
        return cls(
            inverse=np.eye(count),
            weights=np.ones(count),
            basic=each + np.uint32(width),
            place=np.concatenate([np.full(width, -1), each]),
            x=x,
            reduced_costs=reduced_costs,
            lower=lower,
            upper=upper,
            counters=np.zeros(2, np.int64),
            row=row,
            column=np.zeros(count),
            change=np.zeros(count),
            listed=np.zeros(total, np.uint32),
            nonzeros=each.copy(),
            saved=each.copy(),
        )


@inlined
def _add_inverse_column(basis: Basis, index: int, factor: float) -> None:
    for row in range(len(basis.column)):
        basis.column[row] += factor * basis.inverse[row, index]


@unmanaged
def _solve_column(matrix: Matrix, entries: Array, basis: Basis, variable: int) -> None:
    """`column` becomes the inverse times the column of `variable`."""
    width = len(matrix.column_starts) - 1
    for row in range(len(basis.column)):
        basis.column[row] = 0.0
    if variable >= width:
        _add_inverse_column(basis, variable - width, 1.0)
    else:
        for at in range(matrix.column_starts[variable], matrix.column_starts[variable + 1]):
            _add_inverse_column(basis, matrix.rows[at], entries[at])


@unmanaged
def _exchange(basis: Basis, leaving_row: int, entering: int) -> None:
    """Update the inverse and its weights, where `column` is that of `entering`."""
    inverse, column, count = basis.inverse, basis.column, len(basis.basic)
    pivot_row, factor, used, weight = inverse[leaving_row], 1 / column[leaving_row], 0, 0.0
    for at in range(count):
        if pivot_row[at] != 0:
            pivot_row[at] *= factor
            if abs(pivot_row[at]) < _ZERO:
                pivot_row[at] = 0.0
            else:
                basis.nonzeros[used] = at
                used += 1
                weight += pivot_row[at] ** 2
    basis.weights[leaving_row] = max(weight, _ZERO)
    for row in range(count):
        multiple = column[row]
        if row == leaving_row or abs(multiple) < _ZERO:
            continue
        target = inverse[row]
        if 6 * used < count:
            weight = basis.weights[row]
            for at in basis.nonzeros[:used]:
                old = target[at]
                target[at] = old - multiple * pivot_row[at]
                weight += target[at] ** 2 - old**2
        else:
            weight = 0.0
            for at in range(count):
                target[at] -= multiple * pivot_row[at]
                weight += target[at] ** 2
        basis.weights[row] = max(weight, _ZERO)
    basis.place[basis.basic[leaving_row]] = -1
    basis.basic[leaving_row], basis.place[entering] = entering, leaving_row
    basis.counters[UPDATES] += 1


@unmanaged
def install(matrix: Matrix, entries: Array, basis: Basis, wanted: Columns) -> None:
    """Pivot the variables `wanted` (m,) into the basis, apart from any that would make it singular."""
    is_free = basis.change
    for row in range(len(wanted)):
        is_free[row] = 1.0
    for variable in wanted:
        if basis.place[variable] >= 0:
            is_free[basis.place[variable]] = 0.0
    for variable in wanted:
        if basis.place[variable] >= 0:
            continue
        _solve_column(matrix, entries, basis, variable)
        chosen, largest = -1, _LEAST_PIVOT
        for row in range(len(wanted)):
            if is_free[row] * abs(basis.column[row]) > largest:
                chosen, largest = row, abs(basis.column[row])
        if chosen >= 0:
            _exchange(basis, chosen, variable)
            is_free[chosen] = 0.0


@unmanaged
def rebuild(matrix: Matrix, entries: Array, basis: Basis, wanted: Columns) -> None:
    """`install`, from the basis of the slacks. That sheds the rounding errors, and takes in new `entries`."""
    count, width = len(wanted), len(matrix.column_starts) - 1
    for row in range(count):
        basis.saved[row] = wanted[row]
        basis.place[basis.basic[row]] = -1
    for row in range(count):
        for at in range(count):
            basis.inverse[row, at] = 0.0
        basis.inverse[row, row] = basis.weights[row] = 1.0
        basis.basic[row], basis.place[width + row] = width + row, row
    install(matrix, entries, basis, basis.saved)
    basis.counters[UPDATES] = 0


@unmanaged
def find_reduced_costs(matrix: Matrix, posed: Posed, basis: Basis) -> None:
    count, width, duals = len(basis.basic), len(matrix.column_starts) - 1, basis.column
    for row in range(count):
        duals[row] = 0.0
    for row in range(count):
        cost, source = posed.costs[basis.basic[row]], basis.inverse[row]
        if cost != 0:
            for at in range(count):
                duals[at] += cost * source[at]
    for column in range(width):
        reduced = posed.costs[column]
        for at in range(matrix.column_starts[column], matrix.column_starts[column + 1]):
            reduced -= posed.entries[at] * duals[matrix.rows[at]]
        basis.reduced_costs[column] = reduced
    for row in range(count):
        basis.reduced_costs[width + row] = -duals[row]
    for variable in basis.basic:
        basis.reduced_costs[variable] = 0.0


@unmanaged
def find_solution(matrix: Matrix, posed: Posed, basis: Basis) -> float:
    """Put each nonbasic variable at the bound that its reduced cost prefers, and solve for the basic ones.

    Returns the largest right-hand side or nonbasic value.
    """
    count, x = len(basis.basic), basis.x
    size, is_boxed = 0.0, True
    for row in range(count):
        size = max(size, abs(posed.right[row]))
    for variable in range(len(x)):
        low, high, reduced = posed.lower[variable], posed.upper[variable], basis.reduced_costs[variable]
        basis.lower[variable], basis.upper[variable] = low, high
        if basis.place[variable] >= 0:
            x[variable] = 0.0
            continue
        if abs(reduced) > _DUAL_TOLERANCE:
            value = low if reduced > 0 else high
        elif x[variable] == high or low == -np.inf:
            value = high if high < np.inf else 0.0
        else:
            value = low
        x[variable] = value
        if abs(value) < np.inf:
            size = max(size, abs(value))
        else:
            is_boxed = False
    size = size if size else 1.0
    if not is_boxed:
        for variable in range(len(x)):
            if x[variable] == np.inf:
                x[variable] = basis.upper[variable] = max(basis.lower[variable], 0) + _ARTIFICIAL_BOUND * size
            elif x[variable] == -np.inf:
                x[variable] = basis.lower[variable] = min(basis.upper[variable], 0) - _ARTIFICIAL_BOUND * size
    correct_solution(matrix, posed, basis)
    return size


@unmanaged
def correct_solution(matrix: Matrix, posed: Posed, basis: Basis) -> None:
    """Change the basic variables so that the rows hold. Where they nearly did, this is iterative refinement."""
    count, width, residual = len(basis.basic), len(matrix.column_starts) - 1, basis.change
    for row in range(count):
        residual[row] = posed.right[row] - basis.x[width + row]
    for column in range(width):
        if basis.x[column] != 0:
            for at in range(matrix.column_starts[column], matrix.column_starts[column + 1]):
                residual[matrix.rows[at]] -= posed.entries[at] * basis.x[column]
    for row in range(count):
        total, source = 0.0, basis.inverse[row]
        for at in range(count):
            total += source[at] * residual[at]
        basis.x[basis.basic[row]] += total


@inlined
def _leaving_row(basis: Basis, tolerance: float) -> tuple[int, float]:
    """The row of the steepest edge, or −1; and by how much its variable is above its bound, or negative if below."""
    chosen, best, its_excess = -1, 0.0, 0.0
    for row in range(len(basis.basic)):
        variable = basis.basic[row]
        value = basis.x[variable]
        excess = value - min(max(value, basis.lower[variable]), basis.upper[variable])
        if abs(excess) > tolerance and excess**2 > best * basis.weights[row]:
            chosen, best, its_excess = row, excess**2 / basis.weights[row], excess
    return chosen, its_excess


@inlined
def _find_row(matrix: Matrix, entries: Array, basis: Basis, leaving_row: int, sign: float) -> int:
    """`row` becomes that row of the tableau, times `sign`. Lists the variables that may enter, and counts them."""
    width, row = len(matrix.column_starts) - 1, basis.row
    for column in range(width):
        row[column] = 0.0
    for index in range(len(basis.basic)):
        factor = row[width + index] = sign * basis.inverse[leaving_row, index]
        if abs(factor) > _ZERO:
            for at in range(matrix.row_starts[index], matrix.row_starts[index + 1]):
                row[matrix.row_columns[at]] += factor * entries[matrix.row_entries[at]]
    count = 0
    for variable in range(len(row)):
        if abs(row[variable]) > _LEAST_PIVOT and basis.place[variable] < 0:
            end = basis.upper[variable] if row[variable] > 0 else basis.lower[variable]
            if basis.x[variable] != end:
                basis.listed[count] = variable
                count += 1
    return count


@inlined
def _ratio_test(basis: Basis, count: int, excess: float) -> tuple[int, int]:
    """The variable that enters, or −1; and how many of the first of `listed` flip to their other bound before it."""
    row, listed, reduced, flipped = basis.row, basis.listed, basis.reduced_costs, 0
    while flipped < count:
        longest = np.inf
        for variable in listed[flipped:count]:
            step = max(reduced[variable] / row[variable], 0.0) + _DUAL_TOLERANCE / abs(row[variable])
            longest = min(longest, step)
        tied, entering, relief = flipped, -1, 0.0
        for at in range(flipped, count):
            variable = listed[at]
            if reduced[variable] / row[variable] <= longest:
                listed[at], listed[tied] = listed[tied], variable
                tied += 1
                relief += abs(row[variable]) * (basis.upper[variable] - basis.lower[variable])
                if entering < 0 or abs(row[variable]) > abs(row[entering]):
                    entering = variable
        if relief >= excess or entering < 0:
            return entering, flipped
        excess, flipped = excess - relief, tied
    return -1, 0


@inlined
def _flip(matrix: Matrix, entries: Array, basis: Basis, count: int) -> None:
    """Move the first `count` of `listed` to their other bounds."""
    width, change = len(matrix.column_starts) - 1, basis.change
    for row in range(len(change)):
        change[row] = basis.column[row] = 0.0
    for variable in basis.listed[:count]:
        end = basis.upper[variable] if basis.row[variable] > 0 else basis.lower[variable]
        step, basis.x[variable] = end - basis.x[variable], end
        if variable >= width:
            change[variable - width] += step
        else:
            for at in range(matrix.column_starts[variable], matrix.column_starts[variable + 1]):
                change[matrix.rows[at]] += step * entries[at]
    for index in range(len(change)):
        if change[index] != 0:
            _add_inverse_column(basis, index, change[index])
    for row in range(len(change)):
        basis.x[basis.basic[row]] -= basis.column[row]


@unmanaged
def iterate(matrix: Matrix, posed: Posed, basis: Basis, tolerance: float) -> int:
    """Pivot from a dual feasible basis. `posed.duals` gets the duals, or a Farkas ray if the answer is `INFEASIBLE`."""
    count, width, x = len(basis.basic), len(matrix.column_starts) - 1, basis.x
    for _ in range(100 + 20 * count):  # more pivots than that are cycling
        leaving_row, excess = _leaving_row(basis, tolerance)
        if leaving_row < 0:
            for row in range(count):
                posed.duals[row] = -basis.reduced_costs[width + row]
            return OPTIMAL
        sign, leaving = np.sign(excess), basis.basic[leaving_row]
        candidates = _find_row(matrix, posed.entries, basis, leaving_row, sign)
        entering, flips = _ratio_test(basis, candidates, abs(excess) - tolerance)
        if entering < 0:
            for row in range(count):
                posed.duals[row] = basis.row[width + row]
            return INFEASIBLE
        end = x[leaving] - excess
        if flips:
            _flip(matrix, posed.entries, basis, flips)
        dual_step = max(basis.reduced_costs[entering] / basis.row[entering], 0.0)
        if dual_step:
            for variable in range(len(x)):
                basis.reduced_costs[variable] -= dual_step * basis.row[variable]
        _solve_column(matrix, posed.entries, basis, entering)
        if abs(sign * basis.column[leaving_row] - basis.row[entering]) > 1e-6 * abs(basis.row[entering]):
            return FAILED
        step = (x[leaving] - end) / basis.column[leaving_row]
        for row in range(count):
            x[basis.basic[row]] -= step * basis.column[row]
            basis.reduced_costs[basis.basic[row]] = 0.0
        x[entering] += step
        x[leaving] = basis.upper[leaving] if sign > 0 else basis.lower[leaving]
        basis.reduced_costs[leaving], basis.reduced_costs[entering] = -sign * dual_step, 0.0
        _exchange(basis, leaving_row, entering)
        basis.counters[PIVOTS] += 1
    return FAILED
