"""A stabilised cutting-plane method, for convex functions with corners.

The master is a linear program over the set's description or, where it has none, over the vertices that its
LMO has given so far. Its value is a lower bound. Tangents are taken between the best point and the
master's (in-out stabilisation, Ben-Ameur and Neto, 2007), which stops the master's swings from wasting them.
"""

from dataclasses import dataclass

import numpy as np

from pyfw_wdro.algorithms.cutting_planes.cuts import (
    BendersCuts,
    CVaREpigraph,
    SubgradientCuts,
    Term,
    add_polyhedral_norm,
)
from pyfw_wdro.algorithms.model import Subgradient
from pyfw_wdro.arrays import Array, Indices, rounding_error
from pyfw_wdro.highs.model import HighsModel
from pyfw_wdro.highs.run import TOLERANCE
from pyfw_wdro.linear.certificate import Solution
from pyfw_wdro.linear.formulation import Formulation, Rows
from pyfw_wdro.reformulation import Reformulation
from pyfw_wdro.sets.base import FeasibleSet

OUTWARDS = 0.15  # how far from the best point towards the master's a tangent is taken
# A slope of over this many times the terms at the start is a forbidding cost, and sets no unit.
_STEEPEST = 1e3
_NUDGE = 1e-12


@dataclass(frozen=True)
class Step:
    bound: float  # proven
    estimate: float  # what the bound would be if the LMO were exact
    point: Array  # the described columns
    inside: bool  # it broke no lazy row of the set
    shortfall: float  # how far the model was below the function there; 0 once nothing is left to add
    stuck: bool  # the master was left as it was, so solving it again would give the same point
    solution: Solution


class Bundle:
    """Models `structure` if given, and else `subgradient`. Without `described`, it uses only the LMO."""

    def __init__(
        self,
        feasible: FeasibleSet,
        described: Formulation | None,
        subgradient: Subgradient,
        structure: Reformulation | None,
        start: Array,
    ) -> None:
        size = feasible.dimension
        self._feasible, self._tangent, self._generates = feasible, subgradient, described is None
        self.formulation = described or _mixtures(size)
        self.program = HighsModel(self.formulation)
        self.program.retire(
            np.flatnonzero((self.formulation.lower == 0) & (self.formulation.upper == 0)), share=0
        )
        if structure and structure.benders:
            self.unit = float(np.abs(structure.linear).max()) or 1.0  # of the master's objective
        else:
            slopes = np.abs(subgradient(start)[1]) * self.program.live(np.arange(size))
            self.unit = float(min(slopes.max(), _STEEPEST * (slopes @ np.abs(start)) or np.inf)) or 1.0
        self.offset = 0.0
        # Each vertex's column in the master, and its entries.
        self._vertices: list[tuple[int, Indices, Array]] = []
        if self._generates:
            self._add_vertex(start)
        self.terms: list[Term] = []
        self._columns = np.arange(size)  # on which the terms act
        if structure is None:
            self.terms.append(SubgradientCuts(self.program, subgradient, self.unit, start, self._columns))
        else:
            self._model(structure, start)

    def _model(self, structure: Reformulation, start: Array) -> None:
        program, unit, columns, size = self.program, self.unit, self._columns, len(start)
        if lifted := structure.lifted:
            columns = self._columns = np.r_[
                columns, program.add_columns(0.0, lifted.lower[size:], lifted.upper[size:])
            ]
            for rows in lifted.rows:
                program.add_rows(rows.on(columns))
        program.set_costs(columns, structure.linear / unit)
        if structure.benders:
            parts = BendersCuts(
                program,
                structure.benders,
                start,
                columns,
                structure.linear / unit,
                self.formulation.integer,
            )
            self.terms.append(parts)
            start = parts.start
        start = np.pad(start, (0, len(columns) - len(start)))
        if structure.top:
            self.terms.append(CVaREpigraph(program, structure.top, unit, self._likely(start), columns))
        if structure.norm and structure.norm.order != 2:
            add_polyhedral_norm(
                program, structure.norm, unit, columns, self.formulation.lower[:size].min() < 0
            )
        elif norm := structure.norm:

            def length(z: Array) -> tuple[float, Array]:
                value, gradient = norm.low_rank(z)
                root = float(np.sqrt(value + norm.diagonal @ z**2))
                return norm.weight * root, norm.weight * (gradient / 2 + norm.diagonal * z) / (root or 1.0)

            self.terms.append(SubgradientCuts(program, length, unit, start, columns))

    def _likely(self, start: Array) -> Array:
        """Where to guess the tail. On a convex set its minimiser spreads the risk, which a vertex does not."""
        size, lower, upper = self._feasible.dimension, self.formulation.lower, self.formulation.upper
        if not self._feasible.convex or not np.isfinite([lower[:size], upper[:size]]).all():
            return start
        return np.r_[(lower[:size] + upper[:size]) / 2 + start[:size], start[size:]]

    def step(self, centre: Array | None = None, ceiling: float = np.inf, precise: bool = False) -> Step:
        """Solve the master, then improve it. Raises `EmptySetError` where no point is below `ceiling`."""
        program, formulation, size = self.program, self.formulation, self._feasible.dimension
        solution = program.solve((ceiling - self.offset) / self.unit, precise)
        program.forget_rows(idle=20 + (size if centre is not None else 0))
        point = solution.point[: len(formulation.lower)].clip(formulation.lower, formulation.upper) + 0.0
        bound = estimate = solution.bound
        shortfall = 0.0
        if self._generates:
            prices, level = solution.duals[:size], solution.duals[size]
            vertex = self._feasible.vertex(prices)
            reduced = float(prices @ vertex) - level
            rounding = rounding_error(level, prices, vertex)
            estimate += min(0.0, reduced)
            bound += min(0.0, reduced - rounding - self._feasible.suboptimality(prices))
            if -reduced > (4 * rounding if precise or program.badly_scaled else 2 * TOLERANCE):
                self._add_vertex(vertex)
                shortfall -= reduced
        broken = formulation.broken(point)
        useful = [rows for rows in broken if program.violations(rows, solution.point).any()]
        for rows in useful:
            program.add_rows(rows)
        z = np.r_[point[:size], solution.point[self._columns[size:]]]
        query = z if centre is None or len(z) > size else centre + OUTWARDS * (z - centre)
        shortfall += sum(term.cut(z, solution.point, query) for term in self.terms)
        bound, estimate = (each * self.unit + self.offset for each in (bound, estimate))
        return Step(
            bound, estimate, point, not broken, shortfall * self.unit, not (useful or shortfall), solution
        )

    def feasible_point(self, step: Step) -> Array | None:
        """The master's decision, unless it is feasible only to HiGHS's tolerances."""
        if not self._generates:
            point = self.formulation.checked(step.point) if step.inside else None
            return None if point is None else point[: self._feasible.dimension]
        mixture, total = np.zeros(self._feasible.dimension), 0.0
        for column, used, entries in self._vertices:
            if column < len(step.solution.point) and (weight := step.solution.point[column]) > 0:
                mixture[used] += weight * entries
                total += weight
        return mixture / total if total else None

    def off_the_kink(self, decision: Array) -> Array:
        """`decision`, moved downhill by its last digits. On a very steep piece, those decide the objective."""
        size = len(decision)
        downhill = -np.sign(self._tangent(decision)[1]) * ~self.formulation.integer[:size]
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
