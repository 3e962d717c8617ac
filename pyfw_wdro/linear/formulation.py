"""A set as rows, bounds and integer columns."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyfw_wdro.arrays import EPSILON, Array, Indices, Mask

FEASIBILITY = 1e-9  # a relative error in the coordinates that are not whole; see `Rows.allowance`
_SOLVER_NOISE = 1e-13  # as a share of their terms
EMPTY = "The set is empty: no decision meets all of its constraints."
IMPRECISE = "HiGHS found no decision that meets the constraints to full precision."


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

    @classmethod
    def stacked(cls, blocks: Sequence["Rows"]) -> "Rows":
        """The rows of all `blocks`, in order."""
        if len(blocks) == 1:
            return blocks[0]
        if not blocks:
            return cls(np.zeros(0, int), np.zeros(0, int), np.zeros(0), np.zeros(0), np.zeros(0))
        firsts = accumulate((len(block.lower) for block in blocks), initial=0)
        parts = [
            (block.row + first if first else block.row, block.column, block.value, block.lower, block.upper)
            for block, first in zip(blocks, firsts, strict=False)
        ]
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def without(self, columns: Mask) -> "Rows":
        """The same rows without their entries in the marked columns."""
        if not columns.any():
            return self
        kept = ~columns[self.column]
        return Rows(self.row[kept], self.column[kept], self.value[kept], self.lower, self.upper)

    def on(self, columns: NDArray[Any]) -> "Rows":
        """The same rows, with column `i` moved to `columns[i]`."""
        return Rows(self.row, columns[self.column], self.value, self.lower, self.upper)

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

    def terms(self, point: Array) -> Array:
        """For each row, the sum of the sizes of its terms at `point`."""
        return np.bincount(self.row, np.abs(self.value * point[self.column]), len(self.lower)).astype(float)

    def excess(self, point: Array) -> Array:
        """By how much `point` breaks each row; negative where it has room."""
        activity = self.activity(point)
        return np.maximum(self.lower - activity, activity - self.upper)

    def rounding(self, point: Array) -> Array:
        """A bound on the rounding error of each row's activity."""
        count = np.bincount(self.row, point[self.column] != 0, len(self.lower))
        return (count + 16) * EPSILON * self.terms(point)

    def allowance(self, point: Array) -> Array:
        """The excess that each row may have at `point`.

        Whole numbers are exact, and get only the rounding error. The other coordinates get `FEASIBILITY` of their
        size, valued at the row's smallest coefficient, so that a large coefficient cannot inflate it.
        """
        inexact, count = np.abs(point) * (point != np.rint(point)), len(self.lower)
        if not inexact.any():
            return self.rounding(point)
        smallest = self.sizes()
        np.minimum.at(smallest, self.row, np.abs(self.value))
        tolerance = FEASIBILITY * smallest * np.bincount(self.row, inexact[self.column], count)
        return self.rounding(point) + np.maximum(tolerance, _SOLVER_NOISE * self.terms(inexact))

    def hold_at(self, point: Array) -> bool:
        """Whether `point` meets every row, to within its `allowance`."""
        excess = self.excess(point)
        return bool((excess <= 0).all() or (excess <= self.allowance(point)).all())

    def sizes(self) -> Array:
        """Each row's largest coefficient, or 1 if it has none."""
        largest = np.zeros(len(self.lower))
        np.maximum.at(largest, self.row, np.abs(self.value))
        return np.where(largest > 0, largest, 1.0)


# Given a point, some rows that it breaks. It must find one whenever an integer point is not a member.
Separator = Callable[[Array], Iterable[Rows]]


@dataclass(frozen=True)
class Formulation:
    """The first columns are the decision's coordinates; any others are helpers."""

    lower: Array
    upper: Array
    integer: Mask
    rows: Sequence[Rows] = ()
    separators: Sequence[Separator] = ()

    @classmethod
    def binary(cls, size: int, rows: Sequence[Rows], separators: Sequence[Separator] = ()) -> "Formulation":
        return cls(np.zeros(size), np.ones(size), np.ones(size, bool), rows, separators)

    @cached_property
    def matrix(self) -> Rows:
        """All of `rows` as one block."""
        return Rows.stacked(self.rows)

    def checked(self, point: Array) -> Array | None:
        """`point`, exactly within its bounds and exactly whole where it must be; or None if that breaks a row.

        Lazy rows are not asked. Columns beyond the described ones are dropped.
        """
        point = point[: len(self.lower)]
        point = np.where(self.integer, np.rint(point), point).clip(self.lower, self.upper) + 0.0
        if self.matrix.hold_at(point):
            return point
        # A solver leaves tiny errors where it means 0 or a bound, such as in a column that a switch has turned off.
        point = np.where(
            np.abs(point) <= FEASIBILITY * np.abs(point[~self.integer]).max(initial=1.0), 0, point
        )
        for end in (self.lower, self.upper):
            point = np.where(np.abs(point - end) <= FEASIBILITY * np.abs(point), end, point)
        point = point.clip(self.lower, self.upper)
        return point if self.matrix.hold_at(point) else None

    def relaxed(self) -> "Formulation":
        """The linear relaxation, without the lazy rows."""
        return replace(self, integer=np.zeros(len(self.lower), bool), separators=())

    def broken(self, point: Array) -> list[Rows]:
        return [rows for separate in self.separators for rows in separate(point)]

    def widened(self, lower: Array, upper: Array, integer: bool) -> "Formulation":
        return replace(
            self,
            lower=np.concatenate([self.lower, lower]),
            upper=np.concatenate([self.upper, upper]),
            integer=np.concatenate([self.integer, np.full(len(lower), integer)]),
        )

    def having(self, rows: Sequence[Rows] = (), separators: Sequence[Separator] = ()) -> "Formulation":
        return replace(self, rows=[*self.rows, *rows], separators=[*self.separators, *separators])


def side_by_side(parts: Sequence[Formulation], sizes: Sequence[int]) -> Formulation:
    """The product of `parts`, whose decisions have `sizes` coordinates: those first, then all helpers."""
    total = sum(len(part.lower) for part in parts)
    joined = Formulation(np.zeros(total), np.zeros(total), np.zeros(total, bool))
    first, helper = 0, sum(sizes)
    for part, size in zip(parts, sizes, strict=True):
        columns = np.r_[first : first + size, helper : helper + len(part.lower) - size]
        first, helper = first + size, helper + len(columns) - size
        joined.lower[columns], joined.upper[columns], joined.integer[columns] = (
            part.lower,
            part.upper,
            part.integer,
        )

        def separate(point: Array, part: Formulation = part, columns: Indices = columns) -> list[Rows]:
            return [rows.on(columns) for rows in part.broken(point[columns])]

        joined = joined.having(
            [rows.on(columns) for rows in part.rows], [separate] if part.separators else []
        )
    return joined


def fractional(point: Array, integer: Mask | bool = True) -> Indices:
    return np.flatnonzero(integer & (np.abs(point - np.rint(point)) > 1e-7))
