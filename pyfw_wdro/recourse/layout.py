"""A second stage as the kernels read it: scaled, in compressed form, and with its rows of one entry as bounds."""

from typing import NamedTuple

import numpy as np

from pyfw_wdro.arrays import Array, Columns, Indices, Mask
from pyfw_wdro.linear.formulation import Rows
from pyfw_wdro.linear.scaling import equilibrated
from pyfw_wdro.recourse.program import SecondStage, Terms


class Matrix(NamedTuple):
    """The m rows that couple variables. Their entries are in the order of the columns.

    The indices have no sign, which spares the kernels a test at each use.
    """

    column_starts: Columns  # (k + 1,)
    rows: Columns  # of each entry
    row_starts: Columns  # (m + 1,), into the two arrays below
    row_entries: Columns  # the entries in the order of the rows
    row_columns: Columns  # their columns


class Layout(NamedTuple):
    """The coupling rows come first. Each further row has one entry, and bounds that variable."""

    matrix: Matrix
    entries: Array
    costs: Array
    lower: Array
    upper: Array
    integer: Mask
    equal: Mask  # for every row
    bounded_columns: Columns  # for each row of one entry
    bounding_entries: Array
    right: Terms
    cost_terms: Terms
    matrix_terms: Terms
    # The powers of two by which the rows were divided, and the variables and the costs counted.
    row_units: Array
    column_units: Array
    cost_unit: float
    row_places: Indices  # for each row of the second stage, its place here


def layout_of(stage: SecondStage) -> Layout:
    matrix, count, width = stage.matrix, len(stage.equal), len(stage.costs)
    varies = np.zeros(len(matrix.value), bool)
    varies[stage.matrix_terms.place] = True
    is_bound = (np.bincount(matrix.row, minlength=count) == 1) & ~np.bincount(
        matrix.row, varies, count
    ).astype(bool)
    order = np.argsort(is_bound, kind="stable")
    places, coupling = np.argsort(order), count - int(is_bound.sum())
    row_units, column_units = _units(stage, ~is_bound[matrix.row] & ~varies)
    factors = column_units[matrix.column] / row_units[matrix.row]
    values, rows = matrix.value * factors, places[matrix.row]

    kept = np.flatnonzero(rows < coupling)
    kept = kept[np.lexsort((rows[kept], matrix.column[kept]))]
    by_row = np.argsort(rows[kept], kind="stable")
    compressed = Matrix(
        np.searchsorted(matrix.column[kept], np.arange(width + 1)).astype(np.uint32),
        rows[kept].astype(np.uint32),
        np.searchsorted(rows[kept][by_row], np.arange(coupling + 1)).astype(np.uint32),
        by_row.astype(np.uint32),
        matrix.column[kept][by_row].astype(np.uint32),
    )
    bounding = np.flatnonzero(rows >= coupling)
    bounding = bounding[np.argsort(rows[bounding])]
    entry_places = np.zeros(len(values), np.int64)
    entry_places[kept] = np.arange(len(kept))

    right, cost_terms, matrix_terms = stage.right, stage.cost_terms, stage.matrix_terms
    cost_unit = _cost_unit(stage.costs * column_units)
    return Layout(
        compressed,
        values[kept],
        stage.costs * column_units / cost_unit,
        stage.lower / column_units,
        stage.upper / column_units,
        stage.integer,
        stage.equal[order],
        matrix.column[bounding].astype(np.uint32),
        values[bounding],
        right._replace(place=places[right.place], value=right.value / row_units[right.place]),
        cost_terms._replace(value=cost_terms.value * column_units[cost_terms.place] / cost_unit),
        matrix_terms._replace(
            place=entry_places[matrix_terms.place], value=matrix_terms.value * factors[matrix_terms.place]
        ),
        row_units[order],
        column_units,
        cost_unit,
        places,
    )


def _units(stage: SecondStage, counted: Mask) -> tuple[Array, Array]:
    """From the `counted` entries. With any integer variable all keep their units, so that whole costs stay whole."""
    matrix = stage.matrix
    rows = Rows(
        matrix.row[counted], matrix.column[counted], matrix.value[counted], matrix.lower, matrix.upper
    )
    return equilibrated(rows, np.full(len(stage.costs), not stage.has_integers))


def _cost_unit(costs: Array) -> float:
    """One of the smaller costs. A shortfall may have a huge price, and solvers cope with that but ignore tiny costs."""
    sizes = np.sort(np.abs(costs[costs != 0])) if costs.any() else np.ones(1)
    return float(np.exp2(np.rint(np.log2(max(sizes[(len(sizes) - 1) // 4], 1e-9 * sizes[-1])))))
