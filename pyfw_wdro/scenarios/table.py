"""Numbers with the user's labels, from a file or a pandas frame."""

import sys
from collections.abc import Container, Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from pyfw_wdro.arrays import Array, Indices, as_numbers
from pyfw_wdro.errors import InputError, NonFiniteError
from pyfw_wdro.result import counted
from pyfw_wdro.scenarios.names import DATE, is_index, own_names, without_counters
from pyfw_wdro.spelling import heading_text

_NUMBER = r"[-+]?[\d ]*[.,]?\d+(?:[eE][-+]?\d+)?%?|[\d.,]+[.,]\d{1,3}"


class IndexColumn(NamedTuple):
    """A named column of a file that was taken to count, date or label the rows."""

    place: int  # among all the columns
    name: str
    cells: Sequence[str]
    values: Array  # (N,), with NaN where a cell is not a number


@dataclass(frozen=True, eq=False)
class Table:
    """Rows of numbers, with the names of their columns and the labels of their rows. It converts to an array."""

    values: Array  # (N, columns)
    names: Sequence[Hashable] | None = None
    labels: Sequence[str] | None = None  # of the rows, such as dates
    order: Indices | None = None  # the rows from oldest to newest, if their dates are not in that order
    weights: Array | None = None  # (N,), from a column of probabilities
    # These make up `reading`.
    source: str = field(default="", repr=False)
    matching: str = field(default="", repr=False)
    remarks: tuple[str, ...] = field(default=(), repr=False)
    # What a reader has guessed about a file, so that `restored` can undo it.
    index_columns: Sequence[IndexColumn] = field(default=(), repr=False)
    may_start_with_header: bool = field(default=False, repr=False)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.values, dtype=dtype, copy=copy)

    def __len__(self) -> int:
        return len(self.values)

    def __neg__(self) -> "Table":
        negated = [column._replace(values=-column.values) for column in self.index_columns]
        return replace(self, values=-self.values, index_columns=negated)

    @property
    def oldest_first(self) -> Array:
        """The values, with the rows sorted by date."""
        return self.values if self.order is None else self.values[self.order]

    @property
    def reading(self) -> str:
        """One line on what was read: the rows and their dates, the columns, their matching, and what was left out."""
        size = f"{counted(len(self), 'row')}; {counted(self.values.shape[1], 'column')}"
        clauses = "; ".join(filter(None, [size, self.matching, *self.remarks]))
        return f"{self.source or 'The table'}: {clauses}."

    def noting(self, *remarks: str) -> "Table":
        """The table with further clauses in its `reading`."""
        return replace(self, remarks=(*self.remarks, *remarks))

    def matched(self, matching: str) -> "Table":
        """The table, whose `reading` says how its columns were matched. The first matching stands."""
        return self if self.matching else replace(self, matching=matching)

    def columns(self, order: list[int] | None) -> "Table":
        """The columns at the places in `order`; None keeps them all."""
        if order is None or order == list(range(self.values.shape[1])):
            return self
        names = [self.names[at] for at in order] if self.names else None
        return replace(self, values=self.values[:, order], names=names, index_columns=())

    def restored(self, known: Container[Any]) -> "Table":
        """The table as a reader would give it that knew these names.

        Index columns of such names are back among the values, unless they hold dates. A first row of numbers that are
        all such names is the header, unless the user has said that there is none.
        """
        if self.may_start_with_header:
            return self._under_first_row(known)
        values, names, others = self.values, list(self.names or ()), list[IndexColumn]()
        for column in self.index_columns:
            if column.name not in known or holds_dates(column.name, column.cells):
                others.append(column)
                continue
            if not np.isfinite(column.values).all():
                row = int(np.isfinite(column.values).argmin())
                raise NonFiniteError(
                    f"Scenario {row}, column {column.name!r} holds '{column.cells[row]}', which is not a finite "
                    "number. Mend it, or drop the row."
                )
            values = np.insert(values, column.place - len(others), column.values, axis=1)
            names.insert(column.place - len(others), column.name)
        if values is self.values:
            return self
        # A column that is back among the values can no longer label the rows.
        if any(column.cells is self.labels and column.name in names for column in self.index_columns):
            return Table(values, names, others[0].cells if others else None)
        return Table(values, names, self.labels, self.order)

    def _under_first_row(self, known: Container[Any]) -> "Table":
        if len(self) < 2 or not all(float(each) in known for each in self.values[0]):
            return self
        names = [heading_text(float(each)) for each in self.values[0]]
        if len(set(names)) < len(names):
            return self
        return Table(self.values[1:], names, self.labels and self.labels[1:])


def holds_dates(name: Hashable, cells: Sequence[str]) -> bool:
    """Whether a column has an index's name and dates in its first `cells`. It then is no variable of that name."""
    return is_index(name) and _are_dates(cells[:20])


def _are_dates(cells: Sequence[str]) -> bool:
    return len(cells) > 0 and all(DATE.fullmatch(str(cell)) for cell in cells)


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


def number_columns(frame: Any, known: Container[Any] = ()) -> tuple[list[int], Any]:
    """The places of the columns that hold numbers or have `known` names, and the pandas index that labels the rows."""
    pandas = sys.modules["pandas"]
    index, kept = frame.index, []
    has_dates = index.dtype.kind == "M" or isinstance(index, pandas.PeriodIndex)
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
        cells = column.iloc[:20].astype(str).tolist()
        is_known = name in known and not holds_dates(name, cells)
        if not dated and (is_known or (like_numbers and not is_index(name))):
            kept.append(place)
        elif dated or (not has_dates and _are_dates(cells)):
            index, has_dates = pandas.Index(column), True
        elif isinstance(index, pandas.RangeIndex):
            index = pandas.Index(column)
    return kept, index


def frame_values(frame: Any) -> Array:
    """Columns of numbers as an array, with NaN for each cell that is missing or holds no number."""
    if not all(kind.kind in "fiub" for kind in frame.dtypes):
        frame = frame.apply(sys.modules["pandas"].to_numeric, errors="coerce")
    return frame.to_numpy(float, na_value=np.nan)


def from_frame(frame: Any, width: int | None, known: Container[Any] = ()) -> Table:
    """Columns of dates or text label the rows, and index columns are dropped as in `without_counters`."""
    pandas = sys.modules["pandas"]
    kept, index = number_columns(frame, known)
    kept = [kept[at] for at in without_counters(list(frame.columns[kept]), width, known)]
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
    names = _names(list(frame.columns), known)
    labels = None if isinstance(index, pandas.RangeIndex) else list(index.astype(str))
    return Table(values, names, labels, unsorted(index.argsort(kind="stable")) if dated else None)


def _names(headings: list[Any], known: Container[Any]) -> Sequence[Hashable] | None:
    """The places 0, 1, … that pandas gives to columns without a name are names too, if they are all `known`."""
    # A modelling library's variable is replaced by its name, since its `==` builds a constraint.
    headings = [str(each) if hasattr(each, "name") and each in known else each for each in headings]
    return headings if headings and all(each in known for each in headings) else own_names(headings)
