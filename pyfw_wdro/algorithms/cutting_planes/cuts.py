"""The terms of a cutting-plane model. Each keeps columns in a linear program, and cuts where it is too low."""

from typing import Protocol

import numpy as np

from pyfw_wdro.algorithms.model import Subgradient
from pyfw_wdro.arrays import ROUNDING, Array, Indices, Mask
from pyfw_wdro.highs.model import MISLED, HighsModel
from pyfw_wdro.highs.run import TOLERANCE
from pyfw_wdro.linear.formulation import Rows, fractional
from pyfw_wdro.reformulation import BendersSubproblems, CVaRTerm, NormTerm

_PULL, _OUT = 0.3, 0.3  # shares of the way to the master's point: that the centre moves, and to the cut


class Term(Protocol):
    def cut(self, z: Array, solution: Array, query: Array) -> float:
        """Cut `solution` off, near `query` if that will do. Returns how far the model was below, 0 if not."""


def _cuts(offsets: Array, slopes: Array, point: Array, inputs: Indices, above: Indices) -> Rows:
    """The rows `above ≥ offsets + slopes·inputs`, lowered by what rounding may have added to planes from `point`."""
    count, rounding = len(offsets), ROUNDING * (np.abs(offsets) + np.abs(slopes) @ np.abs(point))
    row, place = slopes.nonzero()
    return Rows(
        np.concatenate([row, np.arange(count)]),
        np.concatenate([inputs[place], above]),
        np.concatenate([slopes[row, place], np.full(count, -1.0)]),
        np.full(count, -np.inf),
        rounding - offsets,
    )


class SubgradientCuts:
    """Any convex function, as the largest of the tangents seen. Its column counts in `unit`s."""

    def __init__(
        self,
        program: HighsModel,
        function: Subgradient,
        unit: float,
        start: Array,
        columns: Indices,
        price: float = 1.0,
    ) -> None:
        self._columns = columns
        self._program, self._function, self._unit, self.price = program, function, unit, price
        self.column: Indices = program.add_columns(price, -np.inf, np.inf)
        program.add_rows(self._tangent(start))

    def cut(self, z: Array, solution: Array, query: Array) -> float:
        for point in (z,) if query is z else (query, z):
            row = self._tangent(point)
            if excess := float(self._program.violations(row, solution)[0]):
                self._program.add_rows(row, removable=True)
                return excess * max(self.price, TOLERANCE)
        return 0.0

    def _tangent(self, point: Array) -> Rows:
        value, gradient = self._function(point)
        offsets, slopes = np.array([value - gradient @ point]), gradient[None]
        return _cuts(offsets / self._unit, slopes / self._unit, point, self._columns, self.column)


class CVaREpigraph:
    """`min over τ of mass·τ + Σ max(0, point·z − τ)`, with a row for a point only once it nears the top."""

    def __init__(
        self, program: HighsModel, top: CVaRTerm, unit: float, start: Array, columns: Indices
    ) -> None:
        self._program, self._top, self._unit, self._columns = program, top, unit, columns
        self._threshold = program.add_columns(top.weight * top.mass, -np.inf, np.inf)
        self._counts = np.ones(len(top.points)) if top.counts is None else top.counts
        self._excesses = program.add_columns(top.weight * self._counts, np.zeros(len(top.points)), np.inf)
        live = top.points[:, program.live(columns)] if not program.live(columns).all() else top.points
        self._sizes = np.maximum(live.max(axis=1, initial=unit), -live.min(axis=1, initial=0.0)) / unit
        # Rows that count for more than `mass` keep τ bounded, so these stay.
        highest = np.argsort(-(top.points @ start))
        enough = int(np.searchsorted(self._counts[highest].cumsum(), 1.3 * top.mass, side="right"))
        self._add(highest[: enough + 2], removable=False)

    def cut(self, z: Array, solution: Array, query: Array) -> float:
        top = self._top
        threshold, excesses = solution[self._threshold], solution[self._excesses]
        excess = top.points @ z / self._unit - threshold - excesses
        over = (excess > 0).nonzero()[0]
        others, sizes = np.abs(threshold) + np.abs(excesses[over]), self._sizes[over]
        # A row's terms are at most this much, which settles all but the closest calls without reading the points.
        terms = others + sizes * np.abs(z).sum()
        close = excess[over] < MISLED * terms
        terms[close] = others[close] + np.abs(top.points[over[close]]) @ np.abs(z) / self._unit
        broken = over[self._program.significant(excess[over], terms, sizes) > 0]
        if len(broken):
            self._add(
                broken[np.argsort(-(top.points[broken] @ query))[: int(top.mass / 2) + 10]], removable=True
            )
        return top.weight * float((self._counts[broken] * excess[broken]).sum())

    def _add(self, chosen: Indices, removable: bool) -> None:
        count, width = len(chosen), len(self._columns)
        values, columns = np.full((count, width + 2), -1.0), np.empty((count, width + 2), int)
        values[:, :width] = self._top.points[chosen] / self._unit
        columns[:, :-1], columns[:, -1] = np.append(self._columns, self._threshold), self._excesses[chosen]
        used = values != 0
        row = np.arange(count).repeat(used.sum(axis=1))
        rows = Rows(row, columns[used], values[used], np.full(count, -np.inf), np.zeros(count))
        self._program.add_rows(rows, removable)


class BendersCuts:
    """A column above each part. Fractional points are cut near a running centre, and whole ones where they are."""

    def __init__(
        self,
        program: HighsModel,
        parts: BendersSubproblems,
        start: Array,
        columns: Indices,
        prices: Array,
        integer: Mask,
    ) -> None:
        self._program, self._parts, self._centre = program, parts, np.r_[start, parts.guesses[-1]]
        self._inputs, self._own = np.split(columns, [len(self._centre)])
        self._prices, self._size = np.maximum(prices[len(self._centre) :], TOLERANCE), len(start)
        self._integer = integer
        for guess in parts.guesses:
            program.add_rows(rows := self._rows(np.r_[start, guess]))
        self.start = np.r_[self._centre, np.zeros(len(self._own))]
        solution = np.zeros(columns.max() + 1)
        solution[columns] = self.start
        self.start[len(self._centre) :] = rows.activity(solution) - rows.upper

    def cut(self, z: Array, solution: Array, query: Array) -> float:
        x = z[: len(self._centre)]
        exact = self._integer.any() and not len(fractional(x[: self._size], self._integer[: self._size]))
        if exact:  # the incumbent is scored at the rounded point, and the loss remembers its latest one
            x = x.copy()
            x[: self._size] = (
                np.where(self._integer[: self._size], np.rint(x[: self._size]), x[: self._size]) + 0.0
            )
        self._centre += _PULL * (x - self._centre)
        for point in (x,) if exact else (self._centre + _OUT * (x - self._centre), x):
            rows = self._rows(point)
            excess = self._program.violations(rows, solution)
            broken = np.flatnonzero(excess)
            if len(broken):
                self._program.add_rows(rows.subset(broken), removable=True)
                return float(self._prices[broken] @ excess[broken])
        return 0.0

    def _rows(self, point: Array) -> Rows:
        self._program.work += self._parts.cost
        return _cuts(*self._parts.cuts(point), point, self._inputs, self._own)


def add_polyhedral_norm(
    program: HighsModel, norm: NormTerm, unit: float, columns: Indices, signed: bool
) -> None:
    """The 1-norm or the ∞-norm, in full."""
    scales, each = np.sqrt(norm.diagonal), np.arange(len(norm.diagonal))
    largest = scales.max()
    lengths = program.add_columns(
        norm.weight * largest / unit, np.zeros(len(each) if norm.order == 1 else 1), np.inf
    )
    for sign in (1, -1) if signed else (1,):
        program.add_rows(
            Rows.sparse(
                len(each), [(each, columns, sign * scales / largest), (each, lengths, -1)], -np.inf, 0
            )
        )
