"""The worst weights and the tail of the objective, as rows over the scenarios' values in the extensive form."""

import numpy as np

from pyfw_wdro.algorithms.subproblems import FixedScenarios
from pyfw_wdro.arrays import Array
from pyfw_wdro.highs.model import HighsModel
from pyfw_wdro.highs.run import ROW_SPAN
from pyfw_wdro.linear.builder import ProgramBuilder
from pyfw_wdro.linear.formulation import Rows
from pyfw_wdro.recourse.extensive import ScenarioProgram

_RELAXED_ROUNDS = 30
_NEGLIGIBLE = 1e-9  # the share of the objective by which a row must be broken


class RiskRows:
    """Adds a variable for each scenario's value to `program`, and the multipliers and groups of `Cuts`."""

    def __init__(self, program: ProgramBuilder, whole: ScenarioProgram, subproblems: FixedScenarios) -> None:
        self._program, self._subproblems = program, subproblems
        costs, count = whole.scenario_costs(), len(whole.points)
        each, first = np.arange(count)[:, None], len(program.costs) - costs.size
        self._unit = unit = float(max(np.abs(costs).max(), np.abs(whole.first_stage).max())) or 1.0
        # The first-stage cost is the same in all scenarios, so it counts by the total weight, whatever the weights are.
        nominal = subproblems.weigh(np.zeros(count))
        mass = float(nominal.coefficients.sum())
        program.set_costs(np.arange(len(whole.first_stage)), mass * whole.first_stage)
        program.constant = mass * whole.offset
        self._values = program.add_columns(np.zeros(count), -np.inf, np.inf)
        terms = [
            (each, first + np.arange(costs.size).reshape(costs.shape), costs / unit),
            (each, self._values[:, None], -1),
        ]
        program.add_rows(Rows.sparse(count, terms, 0, 0))
        lower, groups = np.where(subproblems.is_signed, 0.0, -np.inf), nominal.groups[-1] + 1
        self._multipliers = program.add_columns(np.full(len(lower), unit), lower, np.inf)
        self._groups = program.add_columns(np.full(groups, unit / groups), -np.inf, np.inf)
        program.add_rows(self._rows(np.zeros(count)))

    def add_those_of_the_relaxation(self, tolerance: float) -> None:
        """Rows are far quicker to find on the linear relaxation, and most of them serve the integer program too."""
        relaxation = HighsModel(self._program.formulation.relaxed())
        relaxation.set_costs(np.arange(len(self._program.costs)), self._program.costs / self._unit)
        for _ in range(_RELAXED_ROUNDS):
            if not self.add_at(relaxation.solve().point, max(tolerance, 1e-4)):
                return
            relaxation.add_rows(self._program.formulation.rows[-1])

    def add_at(self, point: Array, tolerance: float = _NEGLIGIBLE) -> bool:
        """Add the rows that `point` breaks, unless they raise its objective by less than the share `tolerance`."""
        rows, costs = self._rows(point[self._values]), self._program.costs
        excess = np.maximum(rows.excess(point), 0.0)
        least = tolerance * abs(float(costs @ point) + self._program.constant) / self._unit
        if excess.mean() <= least:
            return False
        self._program.add_rows(rows.subset(np.flatnonzero(excess > least / 2)))
        return True

    def _rows(self, values: Array) -> Rows:
        """Coefficients that HiGHS could overlook are avoided where that only weakens a row."""
        count = len(self._groups)
        coefficients, usage, groups = self._subproblems.weigh(
            self._unit * values, least_weight=10 / (ROW_SPAN * count)
        )
        firsts = np.flatnonzero(np.diff(groups, prepend=-1))
        usage = count * np.add.reduceat(usage, firsts)
        least = 2 * np.maximum(usage.max(axis=1, initial=1.0, keepdims=True), 1.0) / ROW_SPAN
        usage = np.where(self._subproblems.is_signed & (usage > 0), np.maximum(usage, least), usage)
        each = np.arange(count)
        terms = [
            (groups, self._values, -count * coefficients),
            (each[:, None], self._multipliers, usage),
            (each, self._groups, 1),
        ]
        return Rows.sparse(count, terms, 0, np.inf)
