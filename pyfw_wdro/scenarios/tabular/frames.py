"""A pandas frame as a sheet."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from pyfw_wdro.arrays import Array
from pyfw_wdro.errors import InputError
from pyfw_wdro.memory import check_memory
from pyfw_wdro.scenarios.tabular.sheet import Column, Sheet, column_of


def sheet_of(frame: Any) -> Sheet:
    """The levels of the index come first, unless it is only pandas' own count of the rows."""
    index, labels = frame.index, []
    if not isinstance(index, pd.RangeIndex) or index.name is not None:
        levels = (index.get_level_values(level) for level in range(index.nlevels))
        labels = [replace(_column(level.name, level), in_index=True) for level in levels]
    if all(dtype.kind in "fiub" for dtype in frame.dtypes):
        numbers = frame.to_numpy(float, na_value=np.nan)
        return Sheet([*labels, *map(Column, frame.columns, numbers.T)])
    return Sheet([*labels, *(_column(heading, cells) for heading, cells in frame.items())])


def sheet_of_array(values: Array) -> Sheet:
    """An array (N, columns) as a sheet without headings."""
    check_memory("Reading the array", 3 * values.size, "Use fewer rows or columns.")
    return Sheet([Column(None, np.array(column, float)) for column in values.T])


def _column(heading: Hashable | None, cells: Any) -> Column:
    kind = cells.dtype.kind
    if kind in "fiub":
        return Column(heading, cells.to_numpy(float, na_value=np.nan))
    if kind == "c":
        raise InputError(f"Column {heading!r} holds complex numbers.")
    if kind == "m":
        return Column(
            heading, cells.astype("timedelta64[ns]").to_numpy() / np.timedelta64(1, "s"), declared="durations"
        )
    missing = np.asarray(cells.isna())
    if kind == "M" or isinstance(cells.dtype, pd.PeriodDtype):
        text = pa.array(cells.astype(str).to_numpy(object), pa.string(), mask=missing)
        return Column(heading, text=text, declared="times")
    objects = cells.to_numpy(object, copy=True)
    objects[missing] = None
    if pd.api.types.infer_dtype(objects) == "string":
        return Column(heading, text=pa.array(objects, pa.string()))
    return column_of(heading, objects.tolist())
