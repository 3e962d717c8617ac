"""Numbers with the user's labels, from a file or a pandas frame."""

import sys
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pyfw_wdro.arrays import Array, Indices
from pyfw_wdro.data.names import INDEX, name_key
from pyfw_wdro.errors import InputError, NonFiniteError


@dataclass(frozen=True, eq=False)
class Table:
    values: Array  # (N, columns)
    names: Sequence[Hashable] | None = None
    labels: Sequence[str] | None = None  # of the rows, such as dates
    order: Indices | None = None  # the rows from oldest to newest, where dates say that they stand otherwise

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.values, dtype=dtype, copy=copy)

    def __len__(self) -> int:
        return len(self.values)

    def __neg__(self) -> "Table":
        return replace(self, values=-self.values)

    @property
    def oldest_first(self) -> Array:
        return self.values if self.order is None else self.values[self.order]

    def columns(self, order: list[int] | None) -> "Table":
        if order is None or order == list(range(self.values.shape[1])):
            return self
        return replace(
            self, values=self.values[:, order], names=self.names and [self.names[at] for at in order]
        )


def unsorted(order: Sequence[int] | Indices) -> Indices | None:
    return None if (np.diff(order) > 0).all() else np.asarray(order)


def is_frame(given: object) -> bool:
    return "pandas" in sys.modules and isinstance(given, sys.modules["pandas"].DataFrame)


def from_frame(frame: Any, width: int) -> Table:
    """Columns of dates or text label the rows. So do numbers headed 'year' or the like, where `width` has no room."""
    pandas, index, kept = sys.modules["pandas"], frame.index, []
    numeric = [kind.kind in "fiub" for kind in frame.dtypes]
    for place, name in enumerate(frame.columns):
        if numeric[place]:
            kept.append(place)
            continue
        column = frame.iloc[:, place]
        if column.dtype.kind == "m":
            raise InputError(f"Column {name!r} holds durations. Convert them, as with .dt.total_seconds().")
        dated = column.dtype.kind == "M" or isinstance(column.dtype, pandas.PeriodDtype)
        text = column.astype(str).str.fullmatch(r"[-+]?[\d ]*[.,]?\d+(?:[eE][-+]?\d+)?%?|[\d.,]+[.,]\d{1,3}")
        if not dated and not INDEX.fullmatch(name_key(name)) and (text.any() or column.isna().all()):
            kept.append(place)
        elif dated or isinstance(index, pandas.RangeIndex):
            index = pandas.Index(column)
    counters = [place for place in kept if INDEX.fullmatch(name_key(frame.columns[place]))]
    if len(kept) - len(counters) == width:
        kept = [place for place in kept if place not in counters]
    if len(kept) < frame.shape[1]:
        frame = frame.iloc[:, kept]
    numbers = (
        frame if all(numeric[place] for place in kept) else frame.apply(pandas.to_numeric, errors="coerce")
    )
    values = numbers.to_numpy(float, na_value=np.nan)
    if not np.isfinite(values).all():
        row, column = np.argwhere(~np.isfinite(values))[0].tolist()
        cell = frame.iloc[row, column]
        found = "is missing" if pandas.isna(cell) else f"holds '{cell}', which is not a finite number"
        raise NonFiniteError(
            f"Row {index[row]}, column {frame.columns[column]!r} {found}. Mend it, or drop the row."
        )
    dated = isinstance(index, pandas.DatetimeIndex | pandas.PeriodIndex) and not index.hasnans
    names = None if list(frame.columns) == list(range(len(kept))) else list(frame.columns)
    labels = None if isinstance(index, pandas.RangeIndex) else list(index.astype(str))
    return Table(values, names, labels, unsorted(index.argsort(kind="stable")) if dated else None)
