"""A set as rows, bounds and integer columns."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyfw_wdro.arrays import Array, Indices


@dataclass(frozen=True)
class Rows:
    """`lower ≤ Ax ≤ upper`, with `A` as triplets, one at most for each cell."""

    row: Indices
    column: Indices
    value: Array
    lower: Array
    upper: Array

    @classmethod
    def sparse(
        cls,
        count: int,
        terms: Iterable[Sequence[Any]],
        lower: ArrayLike,
        upper: ArrayLike,
    ) -> "Rows":
        """Each term is (rows, columns, values), which broadcast together."""
        parts = [[np.ravel(each) for each in np.broadcast_arrays(*term)] for term in terms]
        row, column, value = (np.concatenate(each) for each in zip(*parts, strict=True))
        used, ends = value != 0, (np.full(count, end, dtype=float) for end in (lower, upper))
        return cls(row[used].astype(int), column[used].astype(int), value[used] * 1.0, *ends)

    @classmethod
    def dense(cls, matrix: Array, lower: ArrayLike, upper: ArrayLike) -> "Rows":
        row, column = np.nonzero(matrix)
        return cls.sparse(len(matrix), [(row, column, matrix[row, column])], lower, upper)

    def on(self, columns: Indices) -> "Rows":
        """The same rows, with column `i` moved to `columns[i]`."""
        return replace(self, column=columns[self.column])

    def activity(self, point: Array) -> Array:
        return np.bincount(self.row, self.value * point[self.column], len(self.lower)).astype(float)

    def priced(self, duals: Array, width: int) -> Array:
        """`Aᵀ·duals`."""
        return np.bincount(self.column, self.value * duals[self.row], width).astype(float)

    def subset(self, chosen: Indices) -> "Rows":
        place = np.full(len(self.lower), -1)
        place[chosen] = np.arange(len(chosen))
        kept = place[self.row] >= 0
        return Rows(
            place[self.row[kept]], self.column[kept], self.value[kept], self.lower[chosen], self.upper[chosen]
        )

    def excess(self, point: Array) -> Array:
        """By how much `point` breaks each row, over the row's largest coefficient."""
        activity = self.activity(point)
        return np.maximum(self.lower - activity, activity - self.upper) / self.sizes()

    def sizes(self) -> Array:
        largest = np.zeros(len(self.lower))
        np.maximum.at(largest, self.row, np.abs(self.value))
        return np.where(largest > 0, largest, 1.0)


# Given a point, some rows that it breaks. It must find one whenever an integer point is not a member.
Separator = Callable[[Array], Iterable[Rows]]


@dataclass(frozen=True)
class Description:
    """The first columns are the decision's coordinates; any others are helpers."""

    lower: Array
    upper: Array
    integer: NDArray[Any]
    rows: Sequence[Rows] = ()
    separators: Sequence[Separator] = ()

    @classmethod
    def binary(cls, size: int, rows: Sequence[Rows], separators: Sequence[Separator] = ()) -> "Description":
        return cls(np.zeros(size), np.ones(size), np.ones(size, bool), rows, separators)

    def broken(self, point: Array) -> list[Rows]:
        return [rows for separate in self.separators for rows in separate(point)]

    def widened(self, lower: Array, upper: Array, integer: bool) -> "Description":
        return replace(
            self,
            lower=np.concatenate([self.lower, lower]),
            upper=np.concatenate([self.upper, upper]),
            integer=np.concatenate([self.integer, np.full(len(lower), integer)]),
        )

    def having(self, rows: Sequence[Rows] = (), separators: Sequence[Separator] = ()) -> "Description":
        return replace(self, rows=[*self.rows, *rows], separators=[*self.separators, *separators])


def side_by_side(parts: Sequence[Description], sizes: Sequence[int]) -> Description:
    """The product of `parts`, whose decisions have `sizes` coordinates: those first, then all helpers."""
    total = sum(len(part.lower) for part in parts)
    joined = Description(np.zeros(total), np.zeros(total), np.zeros(total, bool))
    first, helper = 0, sum(sizes)
    for part, size in zip(parts, sizes, strict=True):
        columns = np.r_[first : first + size, helper : helper + len(part.lower) - size]
        first, helper = first + size, helper + len(columns) - size
        joined.lower[columns], joined.upper[columns], joined.integer[columns] = (
            part.lower,
            part.upper,
            part.integer,
        )

        def separate(point: Array, part: Description = part, columns: Indices = columns) -> list[Rows]:
            return [rows.on(columns) for rows in part.broken(point[columns])]

        joined = joined.having(
            [rows.on(columns) for rows in part.rows], [separate] if part.separators else []
        )
    return joined


def fractional(point: Array, integer: NDArray[Any] | bool = True) -> Indices:
    return np.flatnonzero(integer & (np.abs(point - np.rint(point)) > 1e-7))
