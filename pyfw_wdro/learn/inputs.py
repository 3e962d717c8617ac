"""The labels of what an estimator is given: the names of the columns of `X`, and the labels and dates of its rows."""

from typing import Any

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.labels import LabelledShape, Labels, is_frame, is_labelled, is_series, labels_of
from pyfw_wdro.scenarios.reading import as_scenarios
from pyfw_wdro.scenarios.row_labels import have_one_index, in_row_order
from pyfw_wdro.scenarios.table import Table


def as_periods(X: Any, known: Labels | None = None) -> tuple[Any, Table | None]:
    """A frame or a table as a frame of numbers alone, with what was read from it. Other input stays as it is.

    The `known` columns are those of an earlier fit.
    """
    if not (is_frame(X) or isinstance(X, Table)) or not len(X):
        return X, None
    import pandas

    table = as_scenarios("X", X, len(known) if known else np.shape(X)[1], known or ())
    assert isinstance(table, Table)
    if is_frame(X) and X.shape == table.values.shape:
        return X, table
    return pandas.DataFrame(table.values, table.labels, table.names), table


def by_row(what: str, given: Any, X: Any, table: Table | None = None) -> Any:
    """`y` or `sample_weight` in the order of the rows of `X`, if both have labels; or else by position.

    Pipelines drop the index of `X`, and searches slice a default index into one that looks like labels. So it is no
    error for one side to have labels alone, and whole numbers beside labels of another kind are positions.
    """
    if not (is_series(given) or is_frame(given)):
        return in_row_order(what, given, X, len(table or X), table) if is_labelled(given) else given
    own = X.index if is_frame(X) else None
    if own is not None and have_one_index(given, X):
        return given
    counts = given.index.dtype.kind in "iu"
    if own is not None and labels_of(X) and counts == (own.dtype.kind in "iu"):
        is_matched = labels_of(given) is not None
    else:
        is_matched = not counts and table is not None and bool(table.labels)
    return in_row_order(what, given, X, len(table or X), table) if is_matched else given


def in_column_order(X: Any, names: Labels | None) -> Any:
    """A frame with its columns in the order of `names`, and spelt like them. Other input stays as it is."""
    own = labels_of(X, 1)
    if not names or not own or own == names:
        return X
    order = LabelledShape((len(names),), names, "columns seen in fit").order("X", own)
    return X.iloc[:, order].set_axis(list(names), axis=1)


def named(rows: Array, names: Labels | None, table: Table | None = None) -> Any:
    """Scenarios under the `names` of the columns of `X`. A further column is `y`.

    They take their time order from `table`, and its remarks on what was left out.
    """
    if names and len(names) < rows.shape[1]:
        names = (*names, "y")
    order, remarks = (None, ()) if table is None else (table.order, table.settled().remarks)
    return Table(rows, names, order=order, remarks=remarks) if names or remarks or order is not None else rows
