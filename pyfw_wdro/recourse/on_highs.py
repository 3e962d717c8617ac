"""One scenario at a time on HiGHS: for a large second stage, and for whatever our own simplex could not prove."""

import math
from dataclasses import replace

import numpy as np

from pyfw_wdro.arrays import EPSILON, Array, Indices
from pyfw_wdro.errors import EmptySetError, SolverError, UnboundedError
from pyfw_wdro.highs.minimizer import Minimizer
from pyfw_wdro.highs.model import HighsModel
from pyfw_wdro.highs.refinement import refined_pair
from pyfw_wdro.highs.run import ROW_SPAN
from pyfw_wdro.linear.certificate import LinearProgram, Solution
from pyfw_wdro.linear.formulation import Formulation, Rows
from pyfw_wdro.recourse.layout import Layout
from pyfw_wdro.recourse.posing_kernels import Posed, complete_duals, gradients_of_one, pose_one
from pyfw_wdro.recourse.reactions import Reactions

_ACCURATE = 1e-8  # the relative error that an objective may have
_NEGLIGIBLE = 1e-10  # the relative error that a bound may have
_UNBOUNDED = "The recourse program is unbounded below."


class HighsScenarios:
    """Keeps one HiGHS model, which starts each scenario from the basis of the one before."""

    def __init__(self, layout: Layout) -> None:
        self._layout, self._posed = layout, Posed.of(layout)
        self._width, self._count = len(layout.costs), len(layout.matrix.row_starts) - 1
        self._columns = np.repeat(np.arange(self._width), np.diff(layout.matrix.column_starts))
        self._rows = layout.matrix.rows.astype(np.int64)
        self._model: HighsModel | None = None
        self._well_scaled = False

    def solve_linear(
        self,
        z: Array,
        point: Array,
        scale: float,
        rows: Indices,
        columns: Indices,
        found: Reactions,
        index: int,
    ) -> None:
        """Fill in the entry `index` of `found`, as the kernel of the same name does."""
        layout, posed = self._layout, self._posed
        needs_point = len(columns) + len(layout.cost_terms.value) + len(layout.matrix_terms.value) > 0
        for tolerant in (False, True):
            if not pose_one(layout, posed, z, point, scale, tolerant) and (
                answer := self._optimum(needs_point, tolerant)
            ):
                value, w = answer
                found.values[index] = found.bounds[index] = layout.cost_unit * value
                found.duals[index], found.solutions[index] = posed.duals[rows], w[columns]
                break
        else:
            violation = pose_one(layout, posed, z, point, scale, False) or self._least_violation()
            found.values[index], found.bounds[index] = math.inf, layout.cost_unit * violation
            w = np.zeros(self._width)
        gradients_of_one(layout, posed.duals, w, z, point, scale, found.grad_z[index], found.grad_xi[index])

    def solve_integer(self, z: Array, point: Array, columns: Indices, figures: Array) -> None:
        """Fill in one row of `figures`, as the kernel of the same name does."""
        figures[:2] = math.inf
        for tolerant in (False, True):
            if figures[0] == math.inf and not pose_one(self._layout, self._posed, z, point, 1.0, tolerant):
                self._search(columns, figures)

    def _search(self, columns: Indices, figures: Array) -> None:
        layout = self._layout
        program, whole = self._program(1.0), layout.integer
        lower = np.where(whole, np.ceil(program.lower - 1e-9), program.lower)
        upper = np.where(whole, np.floor(program.upper + 1e-9), program.upper)
        points: list[Array] = []
        try:
            bound = Minimizer(Formulation(lower, upper, whole, [program.rows])).search(
                program.costs, math.inf, points.append
            )
        except EmptySetError:
            return
        except UnboundedError:
            raise UnboundedError(_UNBOUNDED) from None
        figures[:2] = layout.cost_unit * float(program.costs @ points[-1]), layout.cost_unit * bound
        figures[2:] = points[-1][columns]

    def _program(self, size: float) -> LinearProgram:
        """The posed program, with its variables counted in units of `size`."""
        posed, width = self._posed, self._width
        right, used = posed.right[: self._count], slice(None) if posed.entries.all() else posed.entries != 0
        ends = (right - posed.upper[width:]) / size, (right - posed.lower[width:]) / size
        rows = Rows(self._rows[used], self._columns[used], posed.entries[used].copy(), *ends)
        return LinearProgram(
            posed.costs[:width].copy(), posed.lower[:width] / size, posed.upper[:width] / size, rows
        )

    def _size(self) -> float:
        """The program is homogeneous, so scaling its right-hand side to 1 makes HiGHS's tolerances relative."""
        return float(np.abs(self._posed.right).max(initial=0.0)) or 1.0

    def _optimum(self, needs_point: bool, is_last_try: bool) -> tuple[float, Array] | None:
        """The value and the solution, or None if there is none. The duals are left in the posed program."""
        size = self._size()
        model = self._loaded(self._program(size))
        try:
            if not needs_point and (answer := self._uncertified(model)):
                (value, duals), w = answer, np.zeros(self._width)
            else:
                solution = _certified(model)
                value, duals, w = solution.value, solution.duals, solution.point * size
        except EmptySetError:
            return None
        except SolverError:  # as where the rows contradict each other by rounding alone
            if is_last_try:
                raise
            return None
        except UnboundedError:
            raise UnboundedError(_UNBOUNDED) from None
        self._posed.duals[: self._count] = duals
        complete_duals(self._layout, self._posed, 1.0)
        return value * size, w

    def _loaded(self, program: LinearProgram) -> HighsModel:
        each, rows = np.arange(self._width), program.rows
        if self._model is None or len(self._layout.matrix_terms.value):
            self._model = _model_of(program)
            self._well_scaled = bool((ROW_SPAN * np.abs(rows.value) >= rows.sizes()[rows.row]).all())
            return self._model
        self._model.set_row_bounds(rows.lower, rows.upper)
        self._model.set_bounds(each, program.lower, program.upper)
        if len(self._layout.cost_terms.value):
            self._model.set_costs(each, program.costs)
        return self._model

    def _uncertified(self, model: HighsModel) -> tuple[float, Array] | None:
        """HiGHS's own value and duals stand if its primal and dual residuals are negligible."""
        if not self._well_scaled or not (answer := model.solve_for_duals()):
            return None
        value, duals, primal_residual, dual_residual = answer
        # A primal residual only understates the value. A dual one could also make its cut false.
        accurate = (primal_residual + EPSILON) * np.abs(model.exact.costs).max() <= _ACCURATE * abs(value)
        return (value, duals) if accurate and dual_residual <= _NEGLIGIBLE * abs(value) else None

    def _least_violation(self) -> float:
        """The least sum of the rows' violations. The duals of that program are a Farkas ray of the posed one."""
        size, each, width = self._size(), np.arange(self._count), self._width
        program = self._program(size)
        rows, slacks = program.rows, 2 * self._count
        terms = [
            (rows.row, rows.column, rows.value),
            (each, width + each, 1),
            (each, width + self._count + each, -1),
        ]
        elastic = LinearProgram(
            np.r_[np.zeros(width), np.ones(slacks)],
            np.r_[program.lower, np.zeros(slacks)],
            np.r_[program.upper, np.full(slacks, np.inf)],
            Rows.sparse(self._count, terms, rows.lower, rows.upper),
        )
        solution = _certified(_model_of(elastic))
        self._posed.duals[: self._count] = solution.duals
        complete_duals(self._layout, self._posed, 0.0)
        return solution.bound * size


def _model_of(program: LinearProgram) -> HighsModel:
    width = len(program.costs)
    model = HighsModel(Formulation(program.lower, program.upper, np.zeros(width, bool), [program.rows]))
    model.set_costs(np.arange(width), program.costs)
    return model


def _certified(model: HighsModel) -> Solution:
    """A solution that meets every row up to rounding, and whose value its multipliers prove to be optimal."""
    solution, exact = model.solve(), model.exact
    point = solution.point.clip(exact.lower, exact.upper)
    proved = solution.value - solution.bound <= _NEGLIGIBLE * abs(solution.value)
    if proved and (exact.rows.excess(point) <= exact.rows.rounding(point)).all():
        return replace(solution, point=point, value=float(exact.costs @ point))
    return refined_pair(exact)
