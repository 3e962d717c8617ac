"""Tightens bounds and big-M coefficients without losing any integer-feasible point (Savelsbergh, 1994)."""

from dataclasses import replace

import numpy as np

from pyfw_wdro.arrays import EPSILON, Array, Mask
from pyfw_wdro.errors import EmptySetError
from pyfw_wdro.linear.formulation import EMPTY, Formulation, Rows

_PASSES = 8
_BIG = 2  # a coefficient is reduced only if it is this many times what it needs to be
_LEAST_SHARE = 2.0**-10


def tightened(formulation: Formulation, cutoff: Rows | None = None) -> Formulation:
    """The same integer-feasible points, in one block of rows. Raises `EmptySetError` if it sees that there are none.

    Points that violate the row `cutoff` may be lost too. It is used for the bounds, and is not added.
    """
    rows, integer = formulation.matrix, formulation.integer
    if not integer.any():
        return formulation
    sides = _one_sided(Rows.stacked([rows, cutoff]) if cutoff else rows)
    lower, upper = formulation.lower, formulation.upper
    for _ in range(_PASSES):
        before = lower, upper
        lower, upper = _implied_bounds(sides, lower, upper, integer)
        if (lower > upper).any():
            raise EmptySetError(EMPTY)
        if np.array_equal(lower, before[0]) and np.array_equal(upper, before[1]):
            break
    rows = _smaller_coefficients(rows, lower, upper, integer)
    # A continuous column keeps its own bounds. The implied ones lie a rounding error outside the rows.
    lower, upper = np.where(integer, lower, formulation.lower), np.where(integer, upper, formulation.upper)
    return replace(formulation, lower=lower, upper=upper, rows=[rows.without((lower == 0) & (upper == 0))])


def _one_sided(rows: Rows) -> Rows:
    """The same constraints, each in the form `a·x ≤ b`."""
    negated = Rows(rows.row, rows.column, -rows.value, -rows.upper, -rows.lower)
    return Rows.stacked([each.subset(np.flatnonzero(np.isfinite(each.upper))) for each in (rows, negated)])


def _least_terms(rows: Rows, lower: Array, upper: Array) -> tuple[Array, Array, Array]:
    """Each entry's least contribution to its row; each row's sum of the finite ones; and that sum's rounding error."""
    least = rows.value * np.where(rows.value > 0, lower[rows.column], upper[rows.column])
    finite, count = np.where(np.isfinite(least), least, 0.0), len(rows.upper)
    rounding = (np.bincount(rows.row, minlength=count) + 16) * EPSILON
    size = np.bincount(rows.row, np.abs(finite), count) + np.abs(rows.upper)
    # Sums of whole numbers are exact, and HiGHS can do more with a row whose coefficients stay whole.
    whole = (np.bincount(rows.row, finite % 1, count) + rows.upper % 1 == 0) & (size < 2**50)
    error = np.where(whole, 0.0, 2 * rounding * size)
    return least, np.bincount(rows.row, finite, count).astype(float), error


def _implied_bounds(rows: Rows, lower: Array, upper: Array, integer: Mask) -> tuple[Array, Array]:
    """One pass of bound propagation: each column is limited by its rows, with the other columns at their least."""
    least, total, error = _least_terms(rows, lower, upper)
    infinite = np.isinf(least)
    infinite_in_row = np.bincount(rows.row, infinite, len(total))
    if ((total - error > rows.upper) & (infinite_in_row == 0)).any():
        raise EmptySetError(EMPTY)
    limits = ((rows.upper - total + error)[rows.row] + np.where(infinite, 0.0, least)) / rows.value
    known = infinite_in_row[rows.row] == infinite  # no other entry of the row is unbounded
    rising = rows.value > 0
    # The division rounds too: 7/0.07 is just below 100. A whole quotient stays whole.
    limits += np.where(rising, 8, -8) * EPSILON * np.abs(limits) * (limits != np.rint(limits))
    lower, upper = lower.copy(), upper.copy()
    np.minimum.at(upper, rows.column[known & rising], limits[known & rising])
    np.maximum.at(lower, rows.column[known & ~rising], limits[known & ~rising])
    return np.where(integer, np.ceil(lower), lower) + 0.0, np.where(integer, np.floor(upper), upper) + 0.0


def _smaller_coefficients(rows: Rows, lower: Array, upper: Array, integer: Mask) -> Rows:
    """Coefficient tightening: if `a·x ≤ b` can be exceeded by at most `E`, no binary needs a coefficient above `E`."""
    binary = integer & (lower == 0) & (upper == 1)
    flipped = np.isinf(rows.upper)
    signs = np.where(flipped, -1.0, 1.0)
    one_sided = flipped != np.isinf(rows.lower)
    values = rows.value * signs[rows.row]
    limit = np.where(one_sided, np.where(flipped, -rows.lower, rows.upper), 0.0)
    least, total, error = _least_terms(replace(rows, value=-values, upper=limit), lower, upper)
    excess = error - total - limit
    one_sided &= (np.bincount(rows.row, np.isinf(least), len(limit)) == 0) & (excess > 2 * error)
    # Any larger `E` is valid too. One that is far below a continuous column's coefficient would spoil the scaling.
    largest_continuous = np.zeros(len(limit))
    np.maximum.at(largest_continuous, rows.row, np.abs(values) * ~integer[rows.column])
    excess = np.maximum(excess, _LEAST_SHARE * largest_continuous)
    big = one_sided[rows.row] & binary[rows.column] & (np.abs(values) > _BIG * excess[rows.row])
    if not big.any():
        return rows
    # The two large numbers are subtracted first, so that the small one is not lost in them.
    switched_on = big & (values > 0)
    limit = limit - np.bincount(rows.row, values * switched_on, len(limit))
    switches = np.bincount(rows.row, switched_on, len(limit))
    limit += excess * switches
    # Whole numbers that met the row up to its rounding error must still do so once its terms are small.
    continuous = np.bincount(rows.row, ~integer[rows.column], len(limit)) > 0
    limit += np.where((switches > 0) & ~continuous, error / 2, 0.0)
    values = np.where(big, np.copysign(excess[rows.row], values), values)
    return Rows(
        rows.row,
        rows.column,
        values * signs[rows.row],
        np.where(one_sided & flipped, -limit, rows.lower),
        np.where(one_sided & ~flipped, limit, rows.upper),
    )
