"""Numbers with the user's labels, from a file or a pandas frame."""

import sys
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pyfw_wdro.arrays import Array, Indices, as_numbers
from pyfw_wdro.errors import InputError, NonFiniteError
from pyfw_wdro.scenarios.names import INDEX, name_key, own_names, without_counters

_NUMBER = r"[-+]?[\d ]*[.,]?\d+(?:[eE][-+]?\d+)?%?|[\d.,]+[.,]\d{1,3}"


@dataclass(frozen=True, eq=False)
class Table:
    """Rows of numbers, with the names of their columns and the labels of their rows. It converts to an array."""

    values: Array  # (N, columns)
    names: Sequence[Hashable] | None = None
    labels: Sequence[str] | None = None  # of the rows, such as dates
    order: Indices | None = None  # the rows from oldest to newest, if their dates are not in that order

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.values, dtype=dtype, copy=copy)

    def __len__(self) -> int:
        return len(self.values)

    def __neg__(self) -> "Table":
        return replace(self, values=-self.values)

    @property
    def oldest_first(self) -> Array:
        """The values, with the rows sorted by date."""
        return self.values if self.order is None else self.values[self.order]

    def columns(self, order: list[int] | None) -> "Table":
        """The columns at the places in `order`; None keeps them all."""
        if order is None or order == list(range(self.values.shape[1])):
            return self
        names = [self.names[at] for at in order] if self.names else None
        return replace(self, values=self.values[:, order], names=names)


def unsorted(order: Sequence[int] | Indices) -> Indices | None:
    """`order` as an array, or None if it is already ascending."""
    return None if (np.diff(order) > 0).all() else np.asarray(order)


def is_frame(given: object) -> bool:
    return "pandas" in sys.modules and isinstance(given, sys.modules["pandas"].DataFrame)


def take_rows(scenarios: Any, rows: slice | Indices) -> Any:
    """Some rows of a frame, a table or an array, in the same form."""
    if is_frame(scenarios):
        return scenarios.iloc[rows]
    if isinstance(scenarios, Table):
        return Table(scenarios.values[rows], scenarios.names)
    return as_numbers("scenarios", scenarios)[rows]


def number_columns(frame: Any) -> tuple[list[int], Any]:
    """The places of the columns that hold numbers, and the pandas index that labels the rows."""
    pandas = sys.modules["pandas"]
    index, kept = frame.index, []
    numeric = [kind.kind in "fiub" for kind in frame.dtypes]
    for place, name in enumerate(frame.columns):
        if numeric[place]:
            kept.append(place)
            continue
        column = frame.iloc[:, place]
        if column.dtype.kind == "m":
            raise InputError(f"Column {name!r} holds durations. Convert them, as with .dt.total_seconds().")
        dated = column.dtype.kind == "M" or isinstance(column.dtype, pandas.PeriodDtype)
        # Text that looks like numbers is kept, so that a bad cell in it is reported and not silently dropped.
        like_numbers = column.astype(str).str.fullmatch(_NUMBER).any() or column.isna().all()
        if not dated and not INDEX.fullmatch(name_key(name)) and like_numbers:
            kept.append(place)
        elif dated or isinstance(index, pandas.RangeIndex):
            index = pandas.Index(column)
    return kept, index


def frame_values(frame: Any) -> Array:
    """Columns of numbers as an array, with NaN for each cell that is missing or holds no number."""
    if not all(kind.kind in "fiub" for kind in frame.dtypes):
        frame = frame.apply(sys.modules["pandas"].to_numeric, errors="coerce")
    return frame.to_numpy(float, na_value=np.nan)


def from_frame(frame: Any, width: int) -> Table:
    """Columns of dates or text label the rows. Index columns such as 'year' are dropped, if that leaves `width`."""
    pandas = sys.modules["pandas"]
    kept, index = number_columns(frame)
    kept = [kept[at] for at in without_counters(list(frame.columns[kept]), width)]
    if len(kept) < frame.shape[1]:
        frame = frame.iloc[:, kept]
    values = frame_values(frame)
    if not np.isfinite(values).all():
        row, column = np.argwhere(~np.isfinite(values))[0].tolist()
        cell = frame.iloc[row, column]
        found = "is missing" if pandas.isna(cell) else f"holds '{cell}', which is not a finite number"
        raise NonFiniteError(
            f"Row {index[row]}, column {frame.columns[column]!r} {found}. Mend it, or drop the row."
        )
    dated = isinstance(index, pandas.DatetimeIndex | pandas.PeriodIndex) and not index.hasnans
    names = own_names(list(frame.columns))
    labels = None if isinstance(index, pandas.RangeIndex) else list(index.astype(str))
    return Table(values, names, labels, unsorted(index.argsort(kind="stable")) if dated else None)
