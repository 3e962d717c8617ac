"""The extensive form: the first stage and a copy of the second stage for each scenario, as one program."""

from dataclasses import dataclass

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.linear.formulation import Formulation, Rows
from pyfw_wdro.recourse.program import SecondStage, Terms


@dataclass(frozen=True, eq=False)
class ScenarioProgram:
    """Minimise `offset + first_stage·z`, plus the mean value of `stage` over `points` (N, D) under `weights` (N,)."""

    stage: SecondStage
    first_stage: Array
    offset: float
    points: Array
    weights: Array

    @property
    def entry_count(self) -> int:
        return len(self.points) * self.stage.entry_count

    def scenario_costs(self) -> Array:
        """The costs of each scenario's variables; shape (N, k)."""
        return self._varied(self.stage.costs, self.stage.cost_terms)

    def costs(self, first: Formulation) -> Array:
        """Of every column of `formulation(first)`."""
        auxiliary = np.zeros(len(first.lower) - len(self.first_stage))
        weighted = self.weights[:, None] * self.scenario_costs()
        return np.concatenate([self.first_stage, auxiliary, weighted.reshape(-1)])

    def formulation(self, first: Formulation) -> Formulation:
        """The columns of `first`, and then those of each scenario in turn."""
        stage, count = self.stage, len(self.points)
        rows, width, each = len(stage.equal), len(stage.costs), np.arange(count)[:, None]
        right, matrix = stage.right, stage.matrix
        # The terms that hold the decision go to the left, and those of one cell are added up.
        coupled = right.coordinate >= 0
        cells, cell = np.unique(
            right.place[coupled] * stage.size + right.coordinate[coupled], return_inverse=True
        )
        technology = self._varied(np.zeros(len(cells)), right.subset(coupled)._replace(place=cell))
        sides = self._varied(np.zeros(rows), right.subset(~coupled))
        columns = len(first.lower) + width * each + matrix.column
        terms = [
            (rows * each + cells // stage.size, cells % stage.size, -technology),
            (rows * each + matrix.row, columns, self._varied(matrix.value, stage.matrix_terms)),
        ]
        upper = np.where(stage.equal, sides, np.inf)
        second = Rows.sparse(count * rows, terms, sides.reshape(-1), upper.reshape(-1))
        ends = [(first.lower, stage.lower), (first.upper, stage.upper), (first.integer, stage.integer)]
        lower, upper, integer = (np.concatenate([own, np.tile(added, count)]) for own, added in ends)
        return Formulation(lower, upper, integer, [*first.rows, second], first.separators)

    def _varied(self, stated: Array, terms: Terms) -> Array:
        """`stated` plus its `terms` in each scenario, without their factors from the decision."""
        count, size = len(self.points), len(stated)
        amounts = terms.value * np.where(terms.number >= 0, self.points[:, terms.number], 1.0)
        places = size * np.arange(count)[:, None] + terms.place
        return stated + np.bincount(places.reshape(-1), amounts.reshape(-1), count * size).reshape(
            count, size
        )
