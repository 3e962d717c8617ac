"""The master problem of the L-shaped method."""

import math
from typing import NamedTuple

import numpy as np

from pyfw_wdro.algorithms.cutting_planes.cuts import cut_rows
from pyfw_wdro.algorithms.subproblems import Cuts, MovedScenarios, Subproblems
from pyfw_wdro.arrays import Array
from pyfw_wdro.highs.model import HighsModel
from pyfw_wdro.linear.certificate import Solution
from pyfw_wdro.linear.formulation import Formulation, Rows

_NEGLIGIBLE = 1e-9  # the share of a group's value by which a cut must be broken, unless the solve was precise
# About the value of a group, in the master's unit; HiGHS's absolute tolerances then hide nothing.
_GROUP_SIZE = 100
# Solves after which an optimality cut that has not been used is dropped. A tree comes back to its cuts, and so keeps
# them for longer.
_IDLE_SOLVES, _IDLE_SOLVES_IN_A_TREE = 8, 30


class Proposal(NamedTuple):
    """A solution of the master problem."""

    point: Array  # the columns of the first stage's formulation
    bound: float  # proven, within the bounds that the master had
    solution: Solution
    is_precise: bool


class BendersMaster:
    """The first stage and its feasibility cuts. Its first optimality cuts add the multipliers and the groups."""

    def __init__(self, formulation: Formulation, size: int, subproblems: Subproblems) -> None:
        self.formulation, self.program = formulation, HighsModel(formulation)
        self._size, self._subproblems = size, subproblems
        self.scale = 1.0  # the size of the objective's terms at the start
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
        self.program.forget_rows(_IDLE_SOLVES_IN_A_TREE if self.formulation.integer.any() else _IDLE_SOLVES)
        point = solution.point[: len(self.formulation.lower)].clip(
            self.formulation.lower, self.formulation.upper
        )
        return Proposal(
            point + 0.0, solution.bound * self.unit if self.has_objective else -math.inf, solution, precise
        )

    def separate(self, proposal: Proposal) -> bool:
        """Add the lazy rows of the first stage that `proposal` violates, and say whether there were any."""
        broken = self.formulation.violated_rows(proposal.point)
        useful = [rows for rows in broken if self.program.violations(rows, proposal.solution.point).any()]
        for rows in useful:
            self.program.add_rows(rows)
        return bool(useful)

    def cut(self, z: Array, proposal: Proposal, best: float) -> tuple[float, float]:
        """`add` the cuts at `z`. Returns the objective there, and what `add` returned.

        The search for the worst case is skipped, and the objective given as infinite, if `z` cannot beat `best`.
        """
        subproblems = self._subproblems
        quick = subproblems.quick_cuts(z) if isinstance(subproblems, MovedScenarios) else None
        if quick and quick.value >= best and (raised := self.add(quick, z, proposal)):
            return math.inf, raised
        cuts = subproblems.cuts(z)
        return cuts.value, self.add(cuts, z, proposal)

    def add(self, cuts: Cuts, z: Array, proposal: Proposal | None) -> float:
        """Add those of the `cuts` from `z` that cut off `proposal`, or all of them without one.

        Returns by how much they raise the objective there, which is infinite for a feasibility cut.
        """
        if cuts.is_feasible and not self.has_objective:
            self._add_objective(cuts, z)
            # These keep the multipliers bounded, and stay.
            self.program.add_rows(self._optimality_rows(cuts, z))
            return math.inf
        rows = self._optimality_rows(cuts, z) if cuts.is_feasible else self._feasibility_rows(cuts, z)
        raised = math.inf
        if proposal is not None:
            point = proposal.solution.point
            # A group whose value is 0 has cuts that differ from that by rounding, and are not worth a precise solve.
            least = (
                _NEGLIGIBLE * abs(proposal.solution.value) / max(1, len(self._groups))
                if cuts.is_feasible and not proposal.is_precise
                else 0.0
            )
            broken = rows.excess(point) > least
            rows = rows if broken.all() else rows.subset(np.flatnonzero(broken))
            excess = self.program.violations(rows, point)
            if not excess.any():
                return 0.0
            rows = rows if excess.all() else rows.subset(np.flatnonzero(excess))
            raised = float(excess.sum()) * self.unit if cuts.is_feasible else math.inf
        self.program.add_rows(rows, removable=cuts.is_feasible)
        self.has_feasibility_cuts |= not cuts.is_feasible
        return raised

    def add_integer_cut(self, z: Array, value: float, least: float) -> None:
        """Laporte and Louveaux's cut: the objective is `value` at the 0/1 point `z`, and `least` at its neighbours.

        If `value` is infinite or `least` unknown, the cut excludes `z`.
        """
        row = np.zeros(len(self.program.exact.costs))
        row[: self._size] = 1 - 2 * z  # with Σz added, this is the Hamming distance from `z`
        self.has_feasibility_cuts |= value == math.inf
        if value == math.inf or least == -math.inf:
            self.program.add_rows(Rows.dense(row[None], 1 - z.sum(), np.inf))
            return
        drop = max(0.0, value - least) / self.unit
        row = drop * row + self.program.exact.costs
        self.program.add_rows(Rows.dense(row[None], value / self.unit - drop * z.sum(), np.inf))

    def _add_objective(self, cuts: Cuts, z: Array) -> None:
        slope, count = cuts.slopes.sum(axis=0), len(cuts.offsets)
        self.scale = (
            max(abs(cuts.value), float(np.abs(slope) @ np.abs(z))) or float(np.abs(slope).max()) or 1.0
        )
        self.unit = self.scale / (_GROUP_SIZE * count)
        lower = np.where(self._subproblems.is_signed, 0.0, -np.inf)
        self._inputs = np.r_[self._inputs, self.program.add_columns(np.ones(len(lower)), lower, np.inf)]
        self._groups = self.program.add_columns(np.ones(count), -np.inf, np.inf)

    def _optimality_rows(self, cuts: Cuts, z: Array) -> Rows:
        slopes, point = (
            np.hstack([cuts.slopes / self.unit, -cuts.usage]),
            np.append(z, np.zeros(cuts.usage.shape[1])),
        )
        return cut_rows(cuts.offsets / self.unit, slopes, point, self._inputs, self._groups)

    def _feasibility_rows(self, cuts: Cuts, z: Array) -> Rows:
        return Rows.dense(cuts.slopes, -np.inf, -cuts.offsets)
