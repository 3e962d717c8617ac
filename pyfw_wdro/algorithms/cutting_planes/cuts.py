"""The terms of the master problem. Each has its own columns there, and adds cuts where those are too low."""

from typing import Protocol

import numpy as np

from pyfw_wdro.algorithms.model import Subgradient
from pyfw_wdro.arrays import ROUNDING, Array, Indices, Mask
from pyfw_wdro.highs.model import TRUSTED_ERROR, HighsModel
from pyfw_wdro.highs.run import TOLERANCE
from pyfw_wdro.linear.formulation import Rows, fractional
from pyfw_wdro.reformulation import BendersSubproblems, CVaRTerm

# In-out stabilisation of Benders cuts. Both are shares of the way from the centre to the master's point.
_CENTRE_STEP = 0.3  # that the centre moves
_OUTWARDS = 0.3  # at which the cuts are taken


class Term(Protocol):
    def cut(self, z: Array, solution: Array, query: Array) -> float:
        """Cut off the master's `solution`, whose decision is `z`, by a cut at `query` if that does it.

        Returns how far the term's columns were too low, or 0 if no cut was added.
        """


def cut_rows(offsets: Array, slopes: Array, point: Array, inputs: Indices, above: Indices) -> Rows:
    """The rows `above ≥ offsets + slopes·inputs`, lowered by the rounding error of cuts taken at `point`."""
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
    """Any convex function, as the largest of its cuts so far (Kelley's model). Its column counts in `unit`s."""

    def __init__(
        self,
        program: HighsModel,
        function: Subgradient,
        unit: float,
        start: Array,
        columns: Indices,
        cost: float = 1.0,
    ) -> None:
        self._columns = columns
        self._program, self._function, self._unit, self.cost = program, function, unit, cost
        self.column: Indices = program.add_columns(cost, -np.inf, np.inf)
        program.add_rows(self._cut_at(start))

    def cut(self, z: Array, solution: Array, query: Array) -> float:
        for point in (z,) if query is z else (query, z):
            row = self._cut_at(point)
            if excess := float(self._program.violations(row, solution)[0]):
                self._program.add_rows(row, removable=True)
                return excess * max(self.cost, TOLERANCE)
        return 0.0

    def _cut_at(self, point: Array) -> Rows:
        value, gradient = self._function(point)
        offsets, slopes = np.array([value - gradient @ point]), gradient[None]
        return cut_rows(offsets / self._unit, slopes / self._unit, point, self._columns, self.column)


class CVaREpigraph:
    """Rockafellar and Uryasev's `min over τ of mass·τ + Σ max(0, point·z − τ)`.

    A scenario gets its row only once it is near the tail.
    """

    def __init__(
        self, program: HighsModel, term: CVaRTerm, unit: float, start: Array, columns: Indices
    ) -> None:
        self._program, self._term, self._unit, self._columns = program, term, unit, columns
        self._threshold = program.add_columns(term.weight * term.mass, -np.inf, np.inf)
        self._counts = np.ones(len(term.points)) if term.counts is None else term.counts
        self._excesses = program.add_columns(term.weight * self._counts, np.zeros(len(term.points)), np.inf)
        live = term.points[:, program.live(columns)] if not program.live(columns).all() else term.points
        self._sizes = np.maximum(live.max(axis=1, initial=unit), -live.min(axis=1, initial=0.0)) / unit
        # Rows that count for more than `mass` keep τ bounded, so these stay.
        highest = np.argsort(-(term.points @ start))
        enough = int(np.searchsorted(self._counts[highest].cumsum(), 1.3 * term.mass, side="right"))
        self._add(highest[: enough + 2], removable=False)

    def cut(self, z: Array, solution: Array, query: Array) -> float:
        term = self._term
        threshold, excesses = solution[self._threshold], solution[self._excesses]
        excess = term.points @ z / self._unit - threshold - excesses
        over = (excess > 0).nonzero()[0]
        others, sizes = np.abs(threshold) + np.abs(excesses[over]), self._sizes[over]
        # A row's terms are at most this much, which decides most violations without reading the points.
        terms = others + sizes * np.abs(z).sum()
        close = excess[over] < TRUSTED_ERROR * terms
        terms[close] = others[close] + np.abs(term.points[over[close]]) @ np.abs(z) / self._unit
        broken = over[self._program.significant(excess[over], terms, sizes) > 0]
        if len(broken):
            self._add(
                broken[np.argsort(-(term.points[broken] @ query))[: int(term.mass / 2) + 10]], removable=True
            )
        return term.weight * float((self._counts[broken] * excess[broken]).sum())

    def _add(self, chosen: Indices, removable: bool) -> None:
        count, width = len(chosen), len(self._columns)
        values, columns = np.full((count, width + 2), -1.0), np.empty((count, width + 2), int)
        values[:, :width] = self._term.points[chosen] / self._unit
        columns[:, :-1], columns[:, -1] = np.append(self._columns, self._threshold), self._excesses[chosen]
        used = values != 0
        row = np.arange(count).repeat(used.sum(axis=1))
        rows = Rows(row, columns[used], values[used], np.full(count, -np.inf), np.zeros(count))
        self._program.add_rows(rows, removable)


class BendersCuts:
    """Multi-cut Benders: one column above each subproblem.

    A fractional point is cut near a running centre, and an integral one where it is.
    """

    def __init__(
        self,
        program: HighsModel,
        subproblems: BendersSubproblems,
        start: Array,
        columns: Indices,
        costs: Array,
        integer: Mask,
    ) -> None:
        self._program, self._subproblems, self._centre = program, subproblems, start.copy()
        self._inputs, self._own = np.split(columns, [len(start)])
        self._costs, self._integer = np.maximum(costs[len(start) :], TOLERANCE), integer[: len(start)]
        program.add_rows(rows := self._rows(start))
        self.start = np.r_[self._centre, np.zeros(len(self._own))]
        solution = np.zeros(columns.max() + 1)
        solution[columns] = self.start
        self.start[len(self._centre) :] = rows.activity(solution) - rows.upper

    def cut(self, z: Array, solution: Array, query: Array) -> float:
        x = z[: len(self._centre)]
        integral = self._integer.any() and not len(fractional(x, self._integer))
        if integral:  # the incumbent is scored at the rounded point
            x = np.where(self._integer, np.rint(x), x) + 0.0
        self._centre += _CENTRE_STEP * (x - self._centre)
        for point in (x,) if integral else (self._centre + _OUTWARDS * (x - self._centre), x):
            rows = self._rows(point)
            excess = self._program.violations(rows, solution)
            broken = np.flatnonzero(excess)
            if len(broken):
                self._program.add_rows(rows.subset(broken), removable=True)
                return float(self._costs[broken] @ excess[broken])
        return 0.0

    def _rows(self, point: Array) -> Rows:
        self._program.work += self._subproblems.cost
        return cut_rows(*self._subproblems.cuts(point), point, self._inputs, self._own)
