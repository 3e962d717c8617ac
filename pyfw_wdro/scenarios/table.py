"""Numbers with the user's labels, from a file or a pandas frame."""

from collections.abc import Container, Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from pyfw_wdro.arrays import Array, Indices, as_numbers
from pyfw_wdro.errors import NonFiniteError
from pyfw_wdro.labels import is_frame
from pyfw_wdro.result import counted
from pyfw_wdro.scenarios.tabular.findings import NEVER_RESTORED, Role
from pyfw_wdro.spelling import heading_text


class SetAside(NamedTuple):
    """A column of a file or a frame that is no part of a scenario."""

    place: int  # among all the columns
    name: Hashable | None
    role: Role
    cells: Sequence[str]
    values: Array  # (N,), with NaN where a cell is not a number, and throughout if it is never restored
    labels_rows: bool

    @property
    def title(self) -> str:
        return f"column {self.place + 1}" if self.name in (None, "") else repr(self.name)


@dataclass(frozen=True, eq=False)
class Table:
    """Rows of numbers, with the names of their columns and the labels of their rows. It converts to an array."""

    values: Array  # (N, columns)
    names: Sequence[Hashable] | None = None
    labels: Sequence[str] | None = None  # of the rows, such as dates
    order: Indices | None = None  # the rows from oldest to newest, if their dates are not in that order
    weights: Array | None = None  # (N,), from a column of probabilities
    # These make up `reading`.
    is_dated: bool = field(default=False, repr=False)
    source: str = field(default="", repr=False)
    matching: str = field(default="", repr=False)
    remarks: tuple[str, ...] = field(default=(), repr=False)
    # What was decided without the problem's names, so that `restored` can undo it.
    set_aside: Sequence[SetAside] = field(default=(), repr=False)
    may_start_with_header: bool = field(default=False, repr=False)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.values, dtype=dtype, copy=copy)

    def __len__(self) -> int:
        return len(self.values)

    def __neg__(self) -> "Table":
        negated = [column._replace(values=-column.values) for column in self.set_aside]
        return replace(self, values=-self.values, set_aside=negated)

    @property
    def oldest_first(self) -> Array:
        """The values, with the rows sorted by date."""
        return self.values if self.order is None else self.values[self.order]

    @property
    def reading(self) -> str:
        """One line on what was read: the rows and their dates, the columns, their matching, and what was left out."""
        rows = counted(len(self), "row")
        if self.is_dated and self.labels:
            oldest, newest = (0, -1) if self.order is None else self.order[[0, -1]]
            rows += f" from {self.labels[oldest]} to {self.labels[newest]}"
            rows += "" if self.order is None else ", not oldest first"
        columns = counted(self.values.shape[1], "column") + (f" ({listed(self.names)})" if self.names else "")
        clauses = "; ".join(filter(None, [rows, columns, self.matching, *self.settled().remarks]))
        return f"{self.source or 'The table'}: {clauses}."

    def noting(self, *remarks: str) -> "Table":
        """The table with further clauses in its `reading`."""
        return replace(self, remarks=(*self.remarks, *remarks))

    def matched(self, matching: str) -> "Table":
        """The table, whose `reading` says how its columns were matched. The first matching stands."""
        return self if self.matching else replace(self, matching=matching)

    def settled(self) -> "Table":
        """The table for good: `restored` no longer changes it, and its `reading` still names what was set aside."""
        remarks = [f"weighted by {each.title}" for each in self.set_aside if each.role is Role.WEIGHTS]
        labels = [each.title for each in self.set_aside if each.labels_rows and each.role is not Role.DATES]
        if labels:
            remarks.append(f"rows labelled by {' and '.join(labels)}")
        others = [each for each in self.set_aside if not each.labels_rows and each.role is not Role.WEIGHTS]
        if others:
            remarks.append(f"left out {', '.join(f'{each.title} ({each.role})' for each in others)}")
        return replace(self, remarks=(*remarks, *self.remarks), set_aside=(), may_start_with_header=False)

    def columns(self, order: list[int] | None) -> "Table":
        """The columns at the places in `order`; None keeps them all."""
        if order is None or order == list(range(self.values.shape[1])):
            return self
        names = [self.names[at] for at in order] if self.names else None
        return replace(self.settled(), values=self.values[:, order], names=names)

    def only(self, order: list[int] | None) -> "Table":
        """As `columns`, where the others are of no further use, so that the `reading` names them as left out."""
        kept = set(order or ())
        others = [name for place, name in enumerate(self.names or ()) if order and place not in kept]
        return self.columns(order).noting(f"left out {listed(others)}") if others else self.columns(order)

    def rows(self, rows: Indices) -> "Table":
        """Some of the rows, with their labels, their order and their weights."""
        ranks = np.arange(len(self)) if self.order is None else np.argsort(self.order)
        return replace(
            self.settled(),
            values=self.values[rows],
            labels=self.labels and [self.labels[row] for row in rows],
            order=unsorted(np.argsort(ranks[rows])),
            weights=None if self.weights is None else self.weights[rows],
        )

    def restored(self, known: Container[Any]) -> "Table":
        """The table as a reader would give it that knew these names.

        Columns of such names are back among the values, unless they hold dates or the user left them out. A first row
        of numbers that are all such names is the header, unless the user has said that there is none.
        """
        if self.may_start_with_header:
            return self._under_first_row(known)
        table, others = self, list[SetAside]()
        for column in self.set_aside:
            if column.role in NEVER_RESTORED or column.name in (None, "") or column.name not in known:
                others.append(column)
            else:
                table = table._with_column(column, column.place - len(others))
        return self if table is self else replace(table, set_aside=others)

    def _with_column(self, column: SetAside, place: int) -> "Table":
        if not np.isfinite(column.values).all():
            row = int(np.isfinite(column.values).argmin())
            raise NonFiniteError(
                f"Scenario {row}, column {column.name!r} holds '{column.cells[row]}', which is not a finite "
                "number. Mend it, or drop the row."
            )
        names = list(self.names or ())
        place = min(place, len(names))
        names.insert(place, column.name)
        table = replace(self, values=np.insert(self.values, place, column.values, axis=1), names=names)
        if column.role is Role.WEIGHTS:
            return replace(table, weights=None)
        return replace(table, labels=None, order=None, is_dated=False) if column.labels_rows else table

    def _under_first_row(self, known: Container[Any]) -> "Table":
        if len(self) < 2 or not all(float(each) in known for each in self.values[0]):
            return self
        names = [heading_text(float(each)) for each in self.values[0]]
        if len(set(names)) < len(names):
            return self
        return replace(self.rows(np.arange(1, len(self))), names=names)


def listed(names: Sequence[Hashable], most: int = 4) -> str:
    """A few names in quotes, for a message or a reading."""
    shown = ", ".join(repr(name if isinstance(name, str) else _plain(name)) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def _plain(name: Hashable) -> str:
    return "-".join(map(heading_text, name)) if isinstance(name, tuple) else heading_text(name)


def unsorted(order: Sequence[int] | Indices) -> Indices | None:
    """`order` as an array, or None if it is already ascending."""
    return None if (np.diff(order) > 0).all() else np.asarray(order)


def take_rows(scenarios: Any, rows: slice | Indices) -> Any:
    """Some rows of a frame, a table or an array, in the same form."""
    if is_frame(scenarios):
        return scenarios.iloc[rows]
    if isinstance(scenarios, Table):
        return scenarios.rows(np.arange(len(scenarios))[rows])
    return as_numbers("scenarios", scenarios)[rows]
