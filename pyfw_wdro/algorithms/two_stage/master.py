"""The master problem of the L-shaped method."""

import math
from typing import NamedTuple

import numpy as np

from pyfw_wdro.algorithms.cutting_planes.cuts import cut_rows
from pyfw_wdro.algorithms.subproblems import Cuts, Subproblems
from pyfw_wdro.arrays import Array
from pyfw_wdro.highs.model import HighsModel
from pyfw_wdro.linear.certificate import Solution
from pyfw_wdro.linear.formulation import Formulation, Rows

_IDLE_SOLVES = 8  # after which an optimality cut is dropped; a smaller master solves faster


class Proposal(NamedTuple):
    """A solution of the master problem."""

    point: Array  # the columns of the first stage's formulation
    bound: float  # proven, within the bounds that the master had
    solution: Solution


class BendersMaster:
    """The first stage and its feasibility cuts. Its first optimality cuts add the multipliers and the groups."""

    def __init__(self, formulation: Formulation, size: int, subproblems: Subproblems) -> None:
        self.formulation, self.program = formulation, HighsModel(formulation)
        self._size, self._is_signed = size, subproblems.is_signed
        self.unit = 1.0  # of the master's objective
        self.has_feasibility_cuts = False
        self._inputs, self._groups = np.arange(size), np.arange(0)

    @property
    def has_objective(self) -> bool:
        return len(self._groups) > 0

    def restrict(self, lower: Array, upper: Array) -> None:
        """Replace the bounds of the first columns."""
        self.program.set_bounds(np.arange(len(lower)), lower, upper)

    def solve(self, cutoff: float = math.inf, precise: bool = False) -> Proposal:
        """Raises `EmptySetError` if no point is below `cutoff`, and `UnboundedProgram` if there is no lowest one."""
        solution = self.program.solve(cutoff / self.unit if self.has_objective else math.inf, precise)
        self.program.forget_rows(_IDLE_SOLVES)
        point = solution.point[: len(self.formulation.lower)].clip(
            self.formulation.lower, self.formulation.upper
        )
        return Proposal(
            point + 0.0, solution.bound * self.unit if self.has_objective else -math.inf, solution
        )

    def separate(self, proposal: Proposal) -> bool:
        """Add the lazy rows of the first stage that `proposal` violates, and say whether there were any."""
        broken = self.formulation.violated_rows(proposal.point)
        useful = [rows for rows in broken if self.program.violations(rows, proposal.solution.point).any()]
        for rows in useful:
            self.program.add_rows(rows)
        return bool(useful)

    def add(self, cuts: Cuts, z: Array, proposal: Proposal | None) -> float:
        """Add those of the `cuts` from `z` that cut off `proposal`, or all of them without one.

        Returns by how much they raise the objective there, which is infinite for a feasibility cut.
        """
        if cuts.is_feasible and not self.has_objective:
            self._add_objective(cuts, z)
            self.program.add_rows(
                self._optimality_rows(cuts, z)
            )  # these keep the multipliers bounded, and stay
            return math.inf
        rows = self._optimality_rows(cuts, z) if cuts.is_feasible else self._feasibility_rows(cuts, z)
        if proposal is None:
            excess = np.ones(len(rows.lower))
        else:
            excess = self.program.violations(rows, proposal.solution.point)
        broken = np.flatnonzero(excess)
        if not len(broken):
            return 0.0
        self.program.add_rows(rows if len(broken) == len(excess) else rows.subset(broken), cuts.is_feasible)
        self.has_feasibility_cuts |= not cuts.is_feasible
        return float(excess.sum()) * self.unit / len(self._groups) if cuts.is_feasible else math.inf

    def add_integer_cut(self, z: Array, value: float, least: float) -> None:
        """Laporte and Louveaux's cut: the objective is `value` at the 0/1 point `z`, and `least` at its neighbours.

        If `value` is infinite or `least` unknown, the cut excludes `z`.
        """
        row = np.zeros(len(self.program.exact.costs))
        row[: self._size] = 1 - 2 * z  # with Σz added, this is the Hamming distance from `z`
        if value == math.inf or least == -math.inf:
            self.program.add_rows(Rows.dense(row[None], 1 - z.sum(), np.inf))
            return
        drop = max(0.0, value - least) / self.unit
        row = drop * row + self.program.exact.costs
        self.program.add_rows(Rows.dense(row[None], value / self.unit - drop * z.sum(), np.inf))

    def _add_objective(self, cuts: Cuts, z: Array) -> None:
        """A group's variable counts in `unit` over the number of groups, so that each is about as large as the sum."""
        slope = cuts.slopes.sum(axis=0)
        self.unit = (
            0.01 * max(abs(cuts.value), float(np.abs(slope) @ np.abs(z))) or float(np.abs(slope).max()) or 1.0
        )
        count, lower = len(cuts.offsets), np.where(self._is_signed, 0.0, -np.inf)
        self._inputs = np.r_[self._inputs, self.program.add_columns(np.ones(len(lower)), lower, np.inf)]
        self._groups = self.program.add_columns(np.full(count, 1 / count), -np.inf, np.inf)

    def _optimality_rows(self, cuts: Cuts, z: Array) -> Rows:
        count = len(self._groups)
        slopes = np.hstack([cuts.slopes * (count / self.unit), -count * cuts.usage])
        point = np.append(z, np.zeros(cuts.usage.shape[1]))
        return cut_rows(cuts.offsets * (count / self.unit), slopes, point, self._inputs, self._groups)

    def _feasibility_rows(self, cuts: Cuts, z: Array) -> Rows:
        return Rows.dense(cuts.slopes, -np.inf, -cuts.offsets)
