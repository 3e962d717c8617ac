"""Reads the coefficients of linear rows in any form that users give them: dense, sparse or labelled."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from pyfw_wdro.arrays import Array, Indices, Shape, as_numbers
from pyfw_wdro.errors import InputError
from pyfw_wdro.labels import (
    LabelledShape,
    Labels,
    entry_labels,
    first_labels,
    in_order,
    is_frame,
    is_labelled,
    labels_of,
    places_of,
    values_of,
)

_ROWS = "rows of the coefficients"


class Cells(NamedTuple):
    """The entries of a matrix, in coordinate format."""

    row: Indices
    column: Indices
    value: Array


def cells_of(what: str, given: Any, shape: Shape) -> tuple[LabelledShape, Cells]:
    """The number and the labels of the rows in `given`, and their finite coefficients on a decision of `shape`."""
    has_rows = (is_frame(given) and given.shape != shape) or _is_dict_of_rows(given)
    labels = labels_of(given) if has_rows else None
    if (rows := _labelled_rows(given)) is None:
        count, cells = _matrix_cells(what, given, shape)
    else:
        found = [_matrix_cells(what, row, shape)[1] for row in rows]
        places = np.repeat(np.arange(len(rows)), [len(each.row) for each in found])
        _, columns, values = map(np.concatenate, zip(*found, strict=True))
        count, cells = len(rows), Cells(places, columns, values)
    if not np.isfinite(cells.value).all():
        raise InputError(f"{what} holds NaN or infinity.")
    return LabelledShape((count,), labels, _ROWS), cells


def column_labels(given: Any) -> Labels | None:
    """The labels that coefficients have for the variables. Those of several dicts are pooled."""
    if is_frame(given):
        return labels_of(given, 1)
    if (rows := _labelled_rows(given)) is None:
        return entry_labels(given)
    complete = first_labels(*(labels_of(row) for row in rows if not isinstance(row, Mapping)))
    return complete or entry_labels({label: 0 for row in rows for label in labels_of(row) or ()})


def _is_dict_of_rows(given: Any) -> bool:
    return isinstance(given, Mapping) and any(map(is_labelled, given.values()))


def _labelled_rows(given: Any) -> list[Any] | None:
    """The rows of a list or a dict, if any of them is a Series or a dict."""
    if _is_dict_of_rows(given):
        return list(given.values())
    return list(given) if isinstance(given, list | tuple) and any(map(is_labelled, given)) else None


def _matrix_cells(what: str, given: Any, shape: Shape) -> tuple[int, Cells]:
    size, places = math.prod(shape), None
    if is_frame(given) and given.shape == shape:
        given = in_order(what, given, shape)
    elif is_labelled(given):
        if isinstance(given, Mapping) and any(map(np.ndim, given.values())):
            raise InputError(f"{what} needs one number for each of its labels. Pass several rows as a frame.")
        places, given = places_of(what, given, shape, -1, sparse=True), values_of(given)
    if hasattr(given, "tocsr"):
        matrix = given.tocsr().tocoo()  # adds up repeated cells
        cells = Cells(matrix.row, matrix.col, matrix.data)
    else:
        matrix = as_numbers(what, given)
        is_shaped = places is None and shape in (matrix.shape, matrix.shape[1:])
        matrix = matrix.reshape(-1, size) if is_shaped else np.atleast_2d(matrix)
        *_, row, column = np.nonzero(matrix)
        cells = Cells(row, column, matrix[matrix != 0])
    if matrix.ndim != 2 or matrix.shape[1] != (size if places is None else len(places)):
        raise InputError(f"{what} has shape {matrix.shape}; expected {size} columns.")
    return matrix.shape[0], cells if places is None else cells._replace(column=places[cells.column])
