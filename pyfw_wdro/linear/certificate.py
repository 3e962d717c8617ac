"""Lower bounds on a linear program that hold whatever the solver's tolerances were.

For any multipliers `y`, weak duality gives `c·x ≥ y·b + min over the box of (c − Aᵀy)·x`. Evaluating that on the
unscaled data, less a bound on the rounding errors, is the method of Neumaier and Shcherbina (2004).
"""

from dataclasses import dataclass, replace

import numpy as np

from pyfw_wdro.arrays import EPSILON, Array
from pyfw_wdro.linear.formulation import Rows

# A basic column's reduced cost is 0 only up to rounding, and times an infinite range that would void every bound.
# So a reduced cost below this share of the terms that it sums is charged over a finite reach instead. The second
# share is for a column between its bounds, which is certainly basic.
_NEGLIGIBLE, _NEGLIGIBLE_IF_BASIC = 1e-12, 1e-9
_REACH = 64  # how many times larger than at the present point the terms at the optimum may then be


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


def certified(program: LinearProgram, point: Array, duals: Array) -> Solution:
    """The bound that `duals` prove. It is −∞ where they prove none."""
    sides = np.where(duals > 0, program.rows.lower, program.rows.upper)
    usable = np.isfinite(sides)
    duals = duals * usable
    paid = duals[usable] * sides[usable]
    reduced, terms = program.reduced_costs(duals)
    rounding = (np.count_nonzero(duals) + 16) * EPSILON
    size, errors, paid_size = np.abs(reduced), rounding * terms, float(np.abs(paid).sum())

    basic = (program.lower < point) & (point < program.upper)
    signed = size > np.where(basic, _NEGLIGIBLE_IF_BASIC + rounding, _NEGLIGIBLE + rounding) * terms
    ends = np.where(signed, np.where(reduced > 0, program.lower, program.upper), 0.0)
    bound = float(paid.sum() + reduced @ ends) - rounding * paid_size - float(errors @ np.abs(ends))

    unsure = np.flatnonzero(~signed & (terms > 0))
    doubts, lengths = (size + errors)[unsure], np.abs(point)
    ranges = np.maximum(program.upper[unsure], -program.lower[unsure])
    wide = ranges > max(1.0, _REACH * lengths.max(initial=0.0))
    bound -= float(doubts @ np.where(wide, 0.0, ranges))
    if wide.any():
        bound -= float((doubts / terms[unsure])[wide].max()) * _REACH * (paid_size + float(terms @ lengths))
    proven_costs = np.copysign(size - errors, reduced) * signed
    return Solution(point, float(program.costs @ point), bound, duals, proven_costs)


def proves_empty(program: LinearProgram, ray: Array) -> bool:
    """Whether `ray`, a multiplier for each row, is a Farkas certificate that no point is feasible."""
    origin = np.zeros(len(program.costs))
    feasibility = replace(program, costs=origin)
    return any(certified(feasibility, origin, sign * ray).bound > 0 for sign in (1, -1))
