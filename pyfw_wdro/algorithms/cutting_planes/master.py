"""The master problem of the cutting-plane method, for convex functions that are not smooth.

It is a linear program over the set's formulation or, where the set has none, over the vertices that its LMO has given
so far (Dantzig-Wolfe column generation). Its value is a lower bound. Cuts are taken between the best point and the
master's (in-out stabilisation, Ben-Ameur and Neto, 2007), so that the master's oscillation does not waste them.
"""

from dataclasses import dataclass

import numpy as np

from pyfw_wdro.algorithms.cutting_planes.cuts import BendersCuts, CVaREpigraph, SubgradientCuts, Term
from pyfw_wdro.algorithms.cutting_planes.linear_part import add_linear_part, add_polyhedral_norm
from pyfw_wdro.algorithms.cutting_planes.norm_cuts import NormCuts
from pyfw_wdro.algorithms.cutting_planes.rays import point_beyond_minimum
from pyfw_wdro.algorithms.model import Subgradient
from pyfw_wdro.algorithms.state import Minorant
from pyfw_wdro.arrays import ROUNDING, Array, Indices, rounding_error
from pyfw_wdro.errors import SolverError
from pyfw_wdro.highs.model import HighsModel
from pyfw_wdro.highs.run import TOLERANCE
from pyfw_wdro.linear.certificate import Solution, UnboundedProgram
from pyfw_wdro.linear.formulation import Formulation, Rows
from pyfw_wdro.reformulation import Reformulation
from pyfw_wdro.sets.base import FeasibleSet

OUTWARDS = 0.15  # the share of the way from the best point to the master's at which a cut is taken
# A slope of over this many times the terms at the start is a forbidding cost, and sets no unit.
_STEEPEST = 1e3
_NUDGE = 1e-12
_RAYS, _RAYS_PER_COORDINATE = 200, 50  # that may be cut off before one solution


@dataclass(frozen=True)
class MasterStep:
    bound: float  # proven
    estimate: float  # what the bound would be if the LMO were exact
    point: Array  # the columns of the formulation
    feasible: bool  # it broke no lazy row of the set
    model_error: float  # how far the cuts were below the function there; 0 once nothing is left to add
    unchanged: bool  # the master was left as it was, so solving it again would give the same point
    solution: Solution


class MasterProblem:
    """Holds the terms of `reformulation` if there is one, and else cuts from `subgradient`.

    Without a `formulation`, it knows the set only through its LMO.
    """

    def __init__(
        self,
        feasible: FeasibleSet,
        formulation: Formulation | None,
        subgradient: Subgradient,
        reformulation: Reformulation | None,
        start: Array,
    ) -> None:
        size = feasible.dimension
        self._feasible, self._subgradient, self._generates_columns = (
            feasible,
            subgradient,
            formulation is None,
        )
        self.formulation = formulation or _mixtures(size)
        self.program = HighsModel(self.formulation)
        self.program.retire(
            np.flatnonzero((self.formulation.lower == 0) & (self.formulation.upper == 0)), share=0
        )
        if reformulation and reformulation.benders:
            self.unit = float(np.abs(reformulation.linear).max()) or 1.0  # of the master's objective
        else:
            slopes = np.abs(subgradient(start)[1]) * self.program.live(np.arange(size))
            self.unit = float(min(slopes.max(), _STEEPEST * (slopes @ np.abs(start)) or np.inf)) or 1.0
        self.offset = 0.0  # that the owner adds to the objective
        self._constant, self._start = reformulation.constant if reformulation else 0.0, start
        # Each vertex's column in the master, and its entries.
        self._vertices: list[tuple[int, Indices, Array]] = []
        if self._generates_columns:
            self._add_vertex(start)
        self.terms: list[Term] = []
        self._norm_cuts: NormCuts | None = None
        self._columns = np.arange(size)  # on which the terms act
        if reformulation is None:
            self.terms.append(SubgradientCuts(self.program, subgradient, self.unit, start, self._columns))
        else:
            self._add_terms(reformulation, start)

    def _add_terms(self, reformulation: Reformulation, start: Array) -> None:
        program, unit, size = self.program, self.unit, len(start)
        columns = self._columns = add_linear_part(program, reformulation, self.formulation, size, unit)
        selected = columns[columns < size]
        guess, start = self._tail_guess(start)[selected], start[selected]
        if reformulation.benders:
            benders = BendersCuts(
                program,
                reformulation.benders,
                start,
                columns,
                reformulation.linear / unit,
                self.formulation.integer,
            )
            self.terms.append(benders)
            guess = start = benders.start
        guess, start = (np.pad(each, (0, len(columns) - len(each))) for each in (guess, start))
        if reformulation.cvar:
            self.terms.append(CVaREpigraph(program, reformulation.cvar, unit, guess, columns))
        norm = reformulation.norm
        if norm and norm.order != 2:
            add_polyhedral_norm(program, norm, unit, columns, self.formulation)
        elif norm:
            self._norm_cuts = NormCuts(program, norm, unit, start, columns)
            self.terms.append(self._norm_cuts)

    def _tail_guess(self, start: Array) -> Array:
        """The point whose worst scenarios get the first rows. On a convex set the minimiser is seldom a vertex."""
        size, lower, upper = self._feasible.dimension, self.formulation.lower, self.formulation.upper
        if not self._feasible.convex or not np.isfinite([lower[:size], upper[:size]]).all():
            return start
        return (lower[:size] + upper[:size]) / 2 + start

    def step(self, centre: Array | None = None, cutoff: float = np.inf, precise: bool = False) -> MasterStep:
        """Solve the master, then add the cuts and the column that it lacks.

        `centre` is the best point, for stabilisation. Raises `EmptySetError` where no point is below `cutoff`.
        """
        program, formulation, size = self.program, self.formulation, self._feasible.dimension
        offset = self.offset + self._constant
        solution = self._solve((cutoff - offset) / self.unit, precise)
        program.forget_rows(idle=20 + (size if centre is not None else 0))
        point = solution.point[: len(formulation.lower)].clip(formulation.lower, formulation.upper) + 0.0
        bound = estimate = solution.bound
        model_error = 0.0
        if self._generates_columns:
            duals, convexity_dual = solution.duals[:size], solution.duals[size]
            vertex = self._feasible.vertex(duals)
            reduced = float(duals @ vertex) - convexity_dual
            rounding = rounding_error(convexity_dual, duals, vertex)
            estimate += min(0.0, reduced)
            bound += min(0.0, reduced - rounding - self._feasible.suboptimality(duals))
            if -reduced > (4 * rounding if precise or program.badly_scaled else 2 * TOLERANCE):
                self._add_vertex(vertex)
                model_error -= reduced
        broken = formulation.violated_rows(point)
        useful = [rows for rows in broken if program.violations(rows, solution.point).any()]
        for rows in useful:
            program.add_rows(rows)
        z = np.r_[point, solution.point[len(point) :]][self._columns]
        query = z
        if centre is not None and self._columns.max() < size:
            query = centre[self._columns] + OUTWARDS * (z - centre[self._columns])
        model_error += sum(term.cut(z, solution.point, query) for term in self.terms)
        bound, estimate = (
            each * self.unit + offset - ROUNDING * abs(self._constant) for each in (bound, estimate)
        )
        return MasterStep(
            bound, estimate, point, not broken, model_error * self.unit, not (useful or model_error), solution
        )

    def _solve(self, cutoff: float, precise: bool) -> Solution:
        """Solve the program, once enough cuts have bounded it."""
        for _ in range(_RAYS + _RAYS_PER_COORDINATE * len(self._columns)):
            try:
                return self.program.solve(cutoff, precise)
            except UnboundedProgram as unbounded:
                self._cut_off(unbounded.ray)
        raise SolverError(
            "The objective is too flat to tell whether it is bounded. Give every variable a finite range."
        )

    def _cut_off(self, ray: Array) -> None:
        """Add rows under which the master's objective no longer falls along `ray`."""
        program, size = self.program, self._feasible.dimension
        if lazy := self.formulation.rows_against(ray):
            program.add_rows(Rows.stacked(lazy))
            return
        far = point_beyond_minimum(self._feasible, self._subgradient, self._start, ray[:size])
        if self._norm_cuts and self._norm_cuts.cut_ray(ray):
            return
        cut = Minorant.touching(far, *self._subgradient(far))
        # The master's objective, as a row, must lie above that cut.
        row = program.exact.costs.copy()
        row[:size] -= cut.slope / self.unit
        program.add_rows(Rows.dense(row[None], (cut.offset - self._constant) / self.unit, np.inf))

    def feasible_point(self, step: MasterStep) -> Array | None:
        """The master's decision, unless it is feasible only to HiGHS's tolerances."""
        if not self._generates_columns:
            point = self.formulation.checked(step.point) if step.feasible else None
            return None if point is None else point[: self._feasible.dimension]
        mixture, total = np.zeros(self._feasible.dimension), 0.0
        for column, used, entries in self._vertices:
            if column < len(step.solution.point) and (weight := step.solution.point[column]) > 0:
                mixture[used] += weight * entries
                total += weight
        return mixture / total if total else None

    def off_the_kink(self, decision: Array) -> Array:
        """`decision`, moved downhill in its last digits, which decide the objective on a very steep piece."""
        size = len(decision)
        downhill = -np.sign(self._subgradient(decision)[1]) * ~self.formulation.integer[:size]
        moved = decision + _NUDGE * np.abs(decision) * downhill
        return moved.clip(self.formulation.lower[:size], self.formulation.upper[:size])

    def _add_vertex(self, vertex: Array) -> None:
        used = np.flatnonzero(vertex)
        column = self.program.add_column(np.append(used, len(vertex)), np.append(-vertex[used], 1.0))
        self._vertices.append((column, used, vertex[used]))


def _mixtures(size: int) -> Formulation:
    """`z − Σ weight·vertex = 0` and `Σ weight = 1`, before there is any vertex."""
    each, right = np.arange(size), np.append(np.zeros(size), 1.0)
    rows = Rows.sparse(size + 1, [(each, each, 1)], right, right)
    return Formulation(np.full(size, -np.inf), np.full(size, np.inf), np.zeros(size, bool), [rows])
