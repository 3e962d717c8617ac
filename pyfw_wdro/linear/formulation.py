"""A set as rows, bounds and integer columns."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyfw_wdro.arrays import EPSILON, Array, Indices, Mask

FEASIBILITY = 1e-9  # a relative error in the coordinates that are not whole; see `Rows.allowance`
_SOLVER_NOISE = 1e-13  # the least tolerance of a row, as a share of the terms of those coordinates
EMPTY = "The set is empty: no decision meets all of its constraints."
NO_WHOLE_NUMBERS = "The set is empty: no whole-numbered decision meets all of its constraints."
IMPRECISE = "HiGHS found no decision that meets the constraints to full precision."


@dataclass(frozen=True)
class Rows:
    """`lower ≤ Ax ≤ upper`, with `A` in coordinate format and at most one entry for each cell."""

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
        used = value != 0
        ends = (np.full(count, end, dtype=float) for end in (lower, upper))
        return cls(row[used].astype(int), column[used].astype(int), value[used].astype(float), *ends)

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
        """`A·point`."""
        return np.bincount(self.row, self.value * point[self.column], len(self.lower)).astype(float)

    def transposed_times(self, duals: Array, width: int) -> Array:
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
        """By how much `point` violates each row; negative where the row has slack."""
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
        inexact = np.where(point != np.rint(point), np.abs(point), 0.0)
        count = len(self.lower)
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

    def end(self, ray: Array) -> bool:
        """Whether a point that moves along `ray` must violate one of the rows in the end."""
        slopes, noise = self.activity(ray), FEASIBILITY * self.terms(ray)
        return bool(
            (((slopes > noise) & (self.upper < np.inf)) | ((slopes < -noise) & (self.lower > -np.inf))).any()
        )

    def sizes(self) -> Array:
        """Each row's largest coefficient, or 1 if it has none."""
        largest = np.zeros(len(self.lower))
        np.maximum.at(largest, self.row, np.abs(self.value))
        return np.where(largest > 0, largest, 1.0)


# A separation routine: some rows that a point violates. It must find one for every infeasible integer point.
Separator = Callable[[Array], Iterable[Rows]]


@dataclass(frozen=True)
class Formulation:
    """A mixed-integer linear formulation. The first columns are the decision; any others are auxiliary variables."""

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

    def rounded(self, point: Array) -> Array:
        """The formulation's columns of `point`, within their bounds and whole where they must be."""
        point = point[: len(self.lower)]
        return np.where(self.integer, np.rint(point), point).clip(self.lower, self.upper) + 0.0

    def checked(self, point: Array) -> Array | None:
        """`point`, exactly within its bounds and exactly whole where it must be; or None if that violates a row.

        Lazy rows are not checked. Columns beyond those of the formulation are dropped.
        """
        point = self.rounded(point)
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

    def in_units(self, units: Array) -> "Formulation":
        """The same set without its lazy rows, with each column counted in its entry of `units`."""
        rows = replace(self.matrix, value=self.matrix.value * units[self.matrix.column])
        return Formulation(self.lower / units, self.upper / units, self.integer, [rows])

    def violated_rows(self, point: Array) -> list[Rows]:
        """The lazy rows that `point` violates."""
        return [rows for separate in self.separators for rows in separate(point)]

    def rows_against(self, ray: Array) -> list[Rows]:
        """Lazy rows that end `ray`, which the other rows allow. They are looked for at ever more distant points."""
        origin = np.clip(0.0, self.lower, self.upper)
        for point in along(origin, ray[: len(origin)]) if self.separators else ():
            found = self.violated_rows(np.where(self.integer, np.rint(point), point))
            if any(rows.end(ray) for rows in found):
                return found
        return []

    def with_columns(self, lower: Array, upper: Array, integer: bool) -> "Formulation":
        """The same formulation with more columns, which have these bounds."""
        return replace(
            self,
            lower=np.concatenate([self.lower, lower]),
            upper=np.concatenate([self.upper, upper]),
            integer=np.concatenate([self.integer, np.full(len(lower), integer)]),
        )

    def having(self, rows: Sequence[Rows] = (), separators: Sequence[Separator] = ()) -> "Formulation":
        """The same formulation with more rows and separation routines."""
        return replace(self, rows=[*self.rows, *rows], separators=[*self.separators, *separators])


def side_by_side(parts: Sequence[Formulation], sizes: Sequence[int]) -> Formulation:
    """The Cartesian product of `parts`, whose decisions have `sizes` coordinates.

    All the decisions come first, and then all the auxiliary variables.
    """
    total = sum(len(part.lower) for part in parts)
    joined = Formulation(np.zeros(total), np.zeros(total), np.zeros(total, bool))
    first, auxiliary = 0, sum(sizes)
    for part, size in zip(parts, sizes, strict=True):
        columns = np.r_[first : first + size, auxiliary : auxiliary + len(part.lower) - size]
        first += size
        auxiliary += len(columns) - size
        joined.lower[columns] = part.lower
        joined.upper[columns] = part.upper
        joined.integer[columns] = part.integer

        def separate(point: Array, part: Formulation = part, columns: Indices = columns) -> list[Rows]:
            return [rows.on(columns) for rows in part.violated_rows(point[columns])]

        joined = joined.having(
            [rows.on(columns) for rows in part.rows], [separate] if part.separators else []
        )
    return joined


def along(origin: Array, ray: Array) -> Iterator[Array]:
    """Ever more distant points on a ray, up to 1e14 times the size of its origin, which stands for infinity."""
    step = ray * (max(1.0, float(np.abs(origin).max())) / (np.abs(ray).max() or 1.0))
    return (origin + 100.0**power * step for power in range(8))


def fractional(point: Array, integer: Mask | bool = True) -> Indices:
    """The `integer` columns in which `point` is not whole."""
    return np.flatnonzero(integer & (np.abs(point - np.rint(point)) > 1e-7))
