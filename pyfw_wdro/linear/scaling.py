"""Units for the rows and columns of a linear program, in which its entries are near 1."""

import numpy as np

from pyfw_wdro.arrays import Array, Mask
from pyfw_wdro.linear.formulation import Rows


def equilibrated(rows: Rows, scalable: Mask) -> tuple[Array, Array]:
    """A power of two for each row and each column (Curtis and Reid, 1972). Only the `scalable` columns get one.

    An entry becomes `value·column unit / row unit`, without any rounding error.
    """
    count, width, logs = len(rows.lower), len(scalable), np.log2(np.abs(rows.value))
    in_row = np.maximum(np.bincount(rows.row, minlength=count), 1)
    in_column = np.maximum(np.bincount(rows.column, minlength=width), 1)
    of_columns = np.zeros(width)
    for _ in range(6):
        of_rows = np.bincount(rows.row, logs + of_columns[rows.column], count) / in_row
        of_columns = scalable * np.bincount(rows.column, of_rows[rows.row] - logs, width) / in_column
    # A few tiny entries must not lift the others of their row out of HiGHS's range.
    np.maximum.at(of_rows, rows.row, logs + of_columns[rows.column] - 20)
    return np.exp2(np.rint(of_rows)), np.exp2(np.rint(of_columns))
