"""A stabilised cutting-plane method, for convex functions with corners.

The master is a linear program over the set's description or, where it has none, over the vertices that its
LMO has given so far. Its value is a lower bound. Tangents are taken between the best point and the
master's (in-out stabilisation, Ben-Ameur and Neto, 2007), which stops the master's swings from wasting them.
"""

from dataclasses import dataclass

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.clock import Clock, Stop
from pyfw_wdro.linear.description import Description, Rows
from pyfw_wdro.linear.minimizer import tidy
from pyfw_wdro.linear.program import TOLERANCE, Program, Solution
from pyfw_wdro.methods.cuts import PartCuts, Tangent, Tangents, Term, Top, add_polyhedral_norm
from pyfw_wdro.methods.run import Run
from pyfw_wdro.methods.structure import Structure
from pyfw_wdro.result import Status
from pyfw_wdro.sets.base import FeasibleSet

_OUTWARDS = 0.15  # how far from the best point towards the master's a tangent is taken


@dataclass(frozen=True)
class Step:
    bound: float
    point: Array  # the described columns
    inside: bool  # it broke no lazy row of the set
    shortfall: float  # how far the model was below the function there; 0 once nothing is left to add
    solution: Solution


class Bundle:
    """Models `structure` if given, and else `tangent`. Without `described`, it uses only the LMO."""

    def __init__(
        self,
        feasible: FeasibleSet,
        described: Description | None,
        tangent: Tangent,
        structure: Structure | None,
        start: Array,
        clock: Clock,
    ) -> None:
        size = feasible.dimension
        self._feasible, self._clock, self._generates = feasible, clock, described is None
        slopes = structure.linear if structure and structure.parts else tangent(start)[1]
        self.unit = float(np.abs(slopes).max()) or 1.0  # of the master's objective
        self.offset = 0.0
        self.description = described or _mixtures(size)
        self.program = Program(self.description)
        if self._generates:
            self._add_vertex(start)
        self.terms: list[Term] = []
        self._columns = np.arange(size)  # on which the terms act
        if structure is None:
            self.terms.append(Tangents(self.program, tangent, self.unit, start, self._columns))
        else:
            self._model(structure, start)

    def _model(self, structure: Structure, start: Array) -> None:
        program, unit, columns, size = self.program, self.unit, self._columns, len(start)
        if lifted := structure.lifted:
            columns = self._columns = np.r_[
                columns, program.add_columns(0.0, lifted.lower[size:], lifted.upper[size:])
            ]
            for rows in lifted.rows:
                program.add_rows(rows.on(columns))
        program.set_costs(columns, structure.linear / unit)
        if structure.parts:
            parts = PartCuts(
                program,
                structure.parts,
                start,
                columns,
                structure.linear / unit,
                self.description.integer,
            )
            self.terms.append(parts)
            start = parts.start
        start = np.pad(start, (0, len(columns) - len(start)))
        if structure.top:
            self.terms.append(Top(program, structure.top, unit, start, columns))
        if structure.norm and structure.norm.order != 2:
            add_polyhedral_norm(
                program, structure.norm, unit, columns, self.description.lower[:size].min() < 0
            )
        elif norm := structure.norm:

            def length(z: Array) -> tuple[float, Array]:
                value, gradient = norm.low_rank(z)
                root = float(np.sqrt(value + norm.diagonal @ z**2))
                return norm.weight * root, norm.weight * (gradient / 2 + norm.diagonal * z) / (root or 1.0)

            self.terms.append(Tangents(program, length, unit, start, columns))

    def step(self, centre: Array | None = None, ceiling: float = np.inf) -> Step:
        """Solve the master, then improve it. Raises `EmptySetError` where no point is below `ceiling`."""
        self._clock.check()
        solution = self.program.solve(self._clock.remaining, (ceiling - self.offset) / self.unit)
        size = self._feasible.dimension
        self.program.forget_rows(idle=20 + (size if centre is not None else 0))
        point, bound, shortfall = tidy(solution.point, self.description, integer=False), solution.value, 0.0
        if self._generates:
            prices = solution.duals[:size]
            vertex = self._feasible.vertex(prices)
            reduced = min(0.0, float(prices @ vertex) - solution.duals[size])
            bound += reduced
            if reduced < -2 * TOLERANCE:
                self._add_vertex(vertex)
                shortfall -= reduced
        broken = self.description.broken(point)
        for rows in broken:
            self.program.add_rows(rows)
        z = np.r_[point[:size], solution.point[self._columns[size:]]]
        query = z if centre is None or len(z) > size else centre + _OUTWARDS * (z - centre)
        shortfall += sum(term.cut(z, solution.point, query) for term in self.terms)
        return Step(bound * self.unit + self.offset, point, not broken, shortfall * self.unit, solution)

    def _add_vertex(self, vertex: Array) -> None:
        used = np.flatnonzero(vertex)
        self.program.add_column(np.append(used, len(vertex)), np.append(-vertex[used], 1.0))


def _mixtures(size: int) -> Description:
    """`z − Σ weight·vertex = 0` and `Σ weight = 1`, before there is any vertex."""
    each, right = np.arange(size), np.append(np.zeros(size), 1.0)
    rows = Rows.sparse(size + 1, [(each, each, 1)], right, right)
    return Description(np.full(size, -np.inf), np.full(size, np.inf), np.zeros(size, bool), [rows])


class BundleEngine:
    """The bundle method over the hull of a set. `x` is always the best point so far."""

    def __init__(self, run: Run, feasible: FeasibleSet, start: Array) -> None:
        self._run, self._feasible, self.x = run, feasible, start

    def descend(self) -> None:
        run, feasible = self._run, self._feasible
        assert run.objective.tangent
        tangent, described = run.objective.tangent, feasible.describe() if feasible.convex else None
        bundle = Bundle(feasible, described, tangent, run.objective.structure, self.x, run.clock)
        value = tangent(self.x)[0]
        while True:
            step = bundle.step(self.x)
            z = step.point[: feasible.dimension]
            for point in (self.x + _OUTWARDS * (z - self.x), z) if step.inside else ():
                found = tangent(point)[0]
                if found < value:
                    self.x, value = point, found
            run.bound = max(run.bound, step.bound)
            run.judge(self.x, value, max(0.0, value - run.bound))
            if step.inside and not step.shortfall:
                raise Stop(Status.STALLED)

    def active_set(self) -> None:
        return None
