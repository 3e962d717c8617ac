"""When the bound from HiGHS's own search can be trusted: where nothing that matters can hide inside its tolerances."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.highs.run import ROW_SPAN
from pyfw_wdro.linear.formulation import Formulation, Rows
from pyfw_wdro.linear.scaling import equilibrated

_COST_SPAN = 1e7
_SMALLEST_BOUND, _LARGEST_BOUND = 1e-5, 1e8
# A smaller right-hand side is a rounding error, and moves the bound by less than is taken off it.
_NOISE = 1e-13
# HiGHS's default tolerances are absolute and at most 1e-6, so they suit only numbers of an everyday size.
_EVERYDAY_COSTS, _EVERYDAY_ENTRIES, _EVERYDAY_BOUNDS = (1e-3, 1e7), (1e-5, 1e5), (1e-3, 1e8)


class Conditioned(NamedTuple):
    """A program as HiGHS should get it."""

    formulation: Formulation  # the same set or a larger one, in its own units
    units: Array  # in which HiGHS counts each column
    is_trusted: bool  # tolerances of 1e-9 then hide nothing


def conditioned(formulation: Formulation, costs: Array) -> Conditioned:
    """The first of a few equivalent or relaxed forms that can be trusted. Big-M rows must have been tightened before.

    Continuous amounts may get other units. And a huge bound, which mostly stands for infinity, may be left out.
    """
    ones = np.ones(len(costs))
    if _is_within_spans(formulation, costs):
        return Conditioned(formulation, ones, is_trusted=True)
    units = _balanced_units(formulation, costs)
    for candidate, its_units in (
        (formulation, units),
        (_without_remote_bounds(formulation, ones), ones),
        (_without_remote_bounds(formulation, units), units),
    ):
        if _is_within_spans(candidate.in_units(its_units), costs * its_units):
            return Conditioned(candidate, its_units, is_trusted=True)
    return Conditioned(formulation, units, is_trusted=False)


def _balanced_units(formulation: Formulation, costs: Array) -> Array:
    """The objective joins as a row. The right-hand sides show how large the amounts are, and join as a column."""
    width, fixed = len(costs), formulation.lower == formulation.upper
    if formulation.integer.all():
        return np.ones(width)
    rows = formulation.matrix.without(fixed)
    count = len(rows.lower)
    sides = np.where(np.isfinite(rows.upper), rows.upper, np.where(np.isfinite(rows.lower), rows.lower, 0.0))
    sides = np.where(np.abs(sides) > _NOISE * rows.sizes(), sides, 0.0)
    terms = [
        (rows.row, rows.column, rows.value),
        (np.arange(count), width, sides),
        (count, np.arange(width), costs * ~fixed),
    ]
    return equilibrated(Rows.sparse(count + 1, terms, 0, 0), np.append(~formulation.integer, False))[1][
        :width
    ]


def _without_remote_bounds(formulation: Formulation, units: Array) -> Formulation:
    remote = _LARGEST_BOUND * units
    lower = np.where(formulation.lower < -remote, -np.inf, formulation.lower)
    return replace(
        formulation, lower=lower, upper=np.where(formulation.upper > remote, np.inf, formulation.upper)
    )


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
        and _are_between(ends[np.abs(ends) > _NOISE], _SMALLEST_BOUND, _LARGEST_BOUND)
    )


def _are_between(numbers: Array, least: float, most: float) -> bool:
    """Whether that holds for the size of each number, apart from zeros and infinities."""
    sizes = np.abs(numbers[(numbers != 0) & np.isfinite(numbers)])
    return bool(((sizes >= least) & (sizes <= most)).all())
