"""When the bound from HiGHS's own search can be trusted: where nothing that matters can hide inside its tolerances."""

import math

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.highs.run import ROW_SPAN
from pyfw_wdro.linear.formulation import Formulation, Rows
from pyfw_wdro.linear.scaling import equilibrated

_COST_SPAN = 1e7
_SMALLEST_BOUND, _LARGEST_BOUND = 1e-5, 1e8
# HiGHS's default tolerances are absolute and at most 1e-6, so they suit only numbers of an everyday size.
_EVERYDAY_COSTS, _EVERYDAY_ENTRIES, _EVERYDAY_BOUNDS = (1e-3, 1e7), (1e-5, 1e5), (1e-3, 1e8)


def is_well_scaled(formulation: Formulation, costs: Array) -> bool:
    """Whether tolerances of 1e-9 hide nothing, in `column_units`. Big-M rows must have been tightened before."""
    units = column_units(formulation, costs)
    return _is_within_spans(formulation.in_units(units), costs * units)


def column_units(formulation: Formulation, costs: Array) -> Array:
    """The unit in which HiGHS counts each column. It is 1, unless continuous amounts are very large or very small."""
    width = len(costs)
    if formulation.integer.all() or _is_within_spans(formulation, costs):
        return np.ones(width)
    # The right-hand sides show how large the amounts are, so they join as one more column, whose unit is 1.
    rows = formulation.matrix.without(formulation.lower == formulation.upper)
    sides = np.where(np.isfinite(rows.upper), rows.upper, np.where(np.isfinite(rows.lower), rows.lower, 0.0))
    terms = [(rows.row, rows.column, rows.value), (np.arange(len(sides)), width, sides)]
    with_sides = Rows.sparse(len(sides), terms, rows.lower, rows.upper)
    return equilibrated(with_sides, np.append(~formulation.integer, False))[1][:width]


def suits_default_tolerances(formulation: Formulation, costs: Array) -> bool:
    """Whether HiGHS can take the program exactly as it is stated."""
    rows = formulation.matrix
    ends = np.r_[rows.lower, rows.upper, formulation.lower, formulation.upper]
    return (
        _is_within_spans(formulation, costs)
        and _are_between(costs, *_EVERYDAY_COSTS)
        and _are_between(rows.value, *_EVERYDAY_ENTRIES)
        and _are_between(ends, *_EVERYDAY_BOUNDS)
    )


def _is_within_spans(formulation: Formulation, costs: Array) -> bool:
    fixed = formulation.lower == formulation.upper
    rows = formulation.matrix.without(fixed)
    sizes = rows.sizes()
    cost_sizes = np.abs(costs[(costs != 0) & ~fixed])
    ends = np.r_[rows.lower / sizes, rows.upper / sizes, formulation.lower, formulation.upper]
    return bool(
        (ROW_SPAN * np.abs(rows.value) >= sizes[rows.row]).all()
        and (formulation.matrix.sizes() <= ROW_SPAN * sizes).all()
        and _COST_SPAN * cost_sizes.min(initial=math.inf) >= cost_sizes.max(initial=0.0)
        and _are_between(ends, _SMALLEST_BOUND, _LARGEST_BOUND)
    )


def _are_between(numbers: Array, least: float, most: float) -> bool:
    """Whether that holds for the size of each number, apart from zeros and infinities."""
    sizes = np.abs(numbers[(numbers != 0) & np.isfinite(numbers)])
    return bool(((sizes >= least) & (sizes <= most)).all())
