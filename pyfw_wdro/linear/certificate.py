"""Lower bounds on a linear program that hold whatever the solver's tolerances were.

For any multipliers `y`, weak duality gives `c·x ≥ y·b + min over the box of (c − Aᵀy)·x`. Evaluating that on the
unscaled data, less a bound on the rounding errors, is the method of Neumaier and Shcherbina (2004).
"""

from dataclasses import dataclass, replace

import numpy as np

from pyfw_wdro.arrays import EPSILON, Array
from pyfw_wdro.errors import UnboundedError
from pyfw_wdro.linear.formulation import Rows

# A basic column's reduced cost is 0 only up to rounding, and times an infinite range that would void every bound.
# So a reduced cost below this share of the terms that it sums is multiplied by a finite range instead. The second
# share is for a column strictly between its bounds, which is certainly basic.
_NEGLIGIBLE, _NEGLIGIBLE_IF_BASIC = 1e-12, 1e-9
# That range assumes that the terms at the optimum are at most this many times those at the present point.
_RANGE_FACTOR = 64


@dataclass(frozen=True)
class LinearProgram:
    """Minimise `costs·x` over `lower ≤ x ≤ upper` and `rows`."""

    costs: Array
    lower: Array
    upper: Array
    rows: Rows

    def reduced_costs(self, duals: Array) -> tuple[Array, Array]:
        """`c − Aᵀy`, and for each column the sum of the sizes of its terms."""
        rows, width = self.rows, len(self.costs)
        products = rows.value * duals[rows.row]
        reduced = self.costs - np.bincount(rows.column, products, width)
        return reduced, np.abs(self.costs) + np.bincount(rows.column, np.abs(products, out=products), width)


@dataclass(frozen=True)
class Solution:
    """The solver's `point`, which is feasible only to its tolerances, and what its multipliers prove."""

    point: Array
    value: float  # at `point`; not a bound
    bound: float
    duals: Array
    reduced_costs: Array  # moving a column one unit off its bound raises `bound` by at least this much


class UnboundedProgram(UnboundedError):
    """The objective of a linear program falls without end along `ray`, which has an entry for each column."""

    def __init__(self, ray: Array) -> None:
        super().__init__(ray)
        self.ray = ray


def certified(program: LinearProgram, point: Array, duals: Array) -> Solution:
    """The bound that `duals` prove. It is −∞ where they prove none."""
    sides = np.where(duals > 0, program.rows.lower, program.rows.upper)
    usable = np.isfinite(sides)
    duals = np.where(usable, duals, 0.0)
    row_terms = duals[usable] * sides[usable]
    reduced, terms = program.reduced_costs(duals)
    rounding = (np.count_nonzero(duals) + 16) * EPSILON
    size, errors = np.abs(reduced), rounding * terms
    row_terms_size = float(np.abs(row_terms).sum())

    # A column whose reduced cost has a known sign goes to the bound at which it costs least.
    basic = (program.lower < point) & (point < program.upper)
    sign_known = size > np.where(basic, _NEGLIGIBLE_IF_BASIC + rounding, _NEGLIGIBLE + rounding) * terms
    ends = np.where(sign_known, np.where(reduced > 0, program.lower, program.upper), 0.0)
    bound = float(row_terms.sum() + reduced @ ends) - rounding * row_terms_size - float(errors @ np.abs(ends))

    # Each of the others may cost the size of its reduced cost, times its range.
    unsure = np.flatnonzero(~sign_known & (terms > 0))
    worst_costs = (size + errors)[unsure]
    magnitudes = np.abs(point)
    ranges = np.maximum(program.upper[unsure], -program.lower[unsure])
    wide = ranges > max(1.0, _RANGE_FACTOR * magnitudes.max(initial=0.0))
    bound -= float(worst_costs @ np.where(wide, 0.0, ranges))
    if wide.any():
        bound -= (
            float((worst_costs / terms[unsure])[wide].max())
            * _RANGE_FACTOR
            * (row_terms_size + float(terms @ magnitudes))
        )
    proven_costs = np.where(sign_known, np.copysign(size - errors, reduced), 0.0)
    return Solution(point, float(program.costs @ point), bound, duals, proven_costs)


def balanced_duals(program: LinearProgram, duals: Array) -> Array:
    """`duals` without their noise, and rescaled so that the free columns with a cost have reduced costs of 0.

    That is exact where no two of those columns share a row, as with the epigraph variables of cuts.
    """
    rows, sizes = program.rows, np.abs(duals) * program.rows.sizes()
    duals = np.where(sizes > 16 * EPSILON * sizes.max(initial=0.0), duals, 0.0)
    paid = program.costs - program.reduced_costs(duals)[0]
    is_free = np.isinf(program.lower) & np.isinf(program.upper) & (program.costs * paid > 0)
    # Where a row has several, the last one counts.
    entries = np.flatnonzero(is_free[rows.column])
    entries = entries[np.argsort(rows.column[entries], kind="stable")]
    factors = np.ones(len(duals))
    factors[rows.row[entries]] = program.costs[rows.column[entries]] / paid[rows.column[entries]]
    return duals * factors


def proves_empty(program: LinearProgram, ray: Array) -> bool:
    """Whether `ray`, a multiplier for each row, is a Farkas certificate that no point is feasible."""
    origin = np.zeros(len(program.costs))
    feasibility = replace(program, costs=origin)
    return any(certified(feasibility, origin, sign * ray).bound > 0 for sign in (1, -1))
