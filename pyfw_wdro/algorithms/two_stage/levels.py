"""Levels of capacity, which tighten an extensive form whose recourse has binary variables.

Many scenarios ask the same amount `t·z` of the first stage to cover their rows, and each binary variable there needs
a least amount. A 0/1 variable for each of some levels of `t·z` ties those variables together. That is a coarse extended
formulation of their mixing set (Günlük and Pochet, 2001), and it lets the search branch on the amount.
"""

import numpy as np

from pyfw_wdro.arrays import ROUNDING, Array, Indices, Mask
from pyfw_wdro.linear.builder import ProgramBuilder
from pyfw_wdro.linear.formulation import Formulation, Rows

_LEVELS = 32  # for each amount; more give a tighter and larger program
_LEAST_STEP = 1e-3  # between two levels, as a share of their range


def add_levels(program: ProgramBuilder, second: Rows, size: int) -> None:
    """`second` holds the rows of the scenarios, and the first `size` columns of `program` are the decision."""
    formulation, is_first = program.formulation, second.column < size
    entries, needs = _needs(second, formulation, ~is_first)
    # Rows have the same amount if they agree in one mixture of their coefficients, which is checked below.
    mixture = np.sqrt(np.arange(2, size + 2))[second.column[is_first]] * second.value[is_first]
    keys = np.bincount(second.row[is_first], mixture, len(second.lower))[second.row[entries]]
    distinct, counts = np.unique(keys[keys != 0], return_counts=True)
    for key in distinct[counts >= _LEVELS]:
        own = keys == key
        rows, first = np.unique(second.row[entries[own]]), np.flatnonzero(is_first)
        terms = first[np.isin(second.row[first], rows)]
        cells, repeats = np.unique([second.column[terms], second.value[terms]], axis=1, return_counts=True)
        if (repeats == len(rows)).all():
            _add_for_amount(program, cells[0].astype(int), cells[1], second, entries[own], needs[own])


def _needs(rows: Rows, formulation: Formulation, is_second: Mask) -> tuple[Indices, Array]:
    """The entries of binary recourse variables, and the amount that each needs at its less helpful value."""
    lower, upper = formulation.lower[rows.column], formulation.upper[rows.column]
    most = np.where(is_second, rows.value * np.where(rows.value > 0, upper, lower), 0.0)
    shortfalls = rows.lower - np.bincount(rows.row, most, len(rows.lower))
    is_binary = is_second & formulation.integer[rows.column] & (lower == 0) & (upper == 1)
    entries = np.flatnonzero(is_binary & np.isfinite(shortfalls)[rows.row])
    errors = ROUNDING * (
        np.abs(rows.lower) + np.bincount(rows.row, np.abs(most) + np.abs(rows.value), len(rows.lower))
    )
    return entries, shortfalls[rows.row[entries]] + np.abs(rows.value[entries]) - errors[rows.row[entries]]


def _add_for_amount(
    program: ProgramBuilder,
    columns: Indices,
    coefficients: Array,
    second: Rows,
    entries: Indices,
    needs: Array,
) -> None:
    formulation = program.formulation
    least = float(
        coefficients @ np.where(coefficients > 0, formulation.lower[columns], formulation.upper[columns])
    )
    if least == -np.inf or not (needs > least).any():
        return
    levels = np.quantile(needs[needs > least], np.arange(_LEVELS) / _LEVELS, method="lower")
    levels = levels[np.diff(levels, prepend=least) > _LEAST_STEP * (levels[-1] - least)]
    reached, level = program.add_binaries(len(levels)), np.searchsorted(levels, needs, side="right") - 1
    entries, level = entries[level >= 0], level[level >= 0]
    # A variable with a negative coefficient needs the level at 1, and one with a positive coefficient at 0.
    signs, each, steps = np.sign(second.value[entries]), np.arange(len(entries)), np.arange(len(levels) - 1)
    needing = [(each, reached[level], 1), (each, second.column[entries], signs)]
    program.add_rows(Rows.sparse(len(entries), needing, np.maximum(signs, 0), np.inf))
    program.add_rows(Rows.sparse(len(steps), [(steps, reached[:-1], 1), (steps, reached[1:], -1)], 0, np.inf))
    covering = [(0, columns, coefficients), (0, reached, -np.diff(levels, prepend=least))]
    program.add_rows(Rows.sparse(1, covering, least, np.inf))
