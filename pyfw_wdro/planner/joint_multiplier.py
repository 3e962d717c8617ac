"""The transform that makes the multiplier `λ` a variable of the method."""

from dataclasses import dataclass, replace

import numpy as np

from pyfw_wdro.algorithms.model import Model
from pyfw_wdro.algorithms.options import Options
from pyfw_wdro.algorithms.run import Outcome
from pyfw_wdro.ambiguity.protocols import MovesScenarios
from pyfw_wdro.arrays import Array
from pyfw_wdro.oracles.base import Oracle
from pyfw_wdro.planner.surrogate import OracleSurrogate
from pyfw_wdro.problem import Problem
from pyfw_wdro.result import ActiveSet, Result
from pyfw_wdro.scenarios.base import RowIndices
from pyfw_wdro.schedules import GrowingBatch
from pyfw_wdro.sets import Box, Product


@dataclass(frozen=True)
class JointMultiplier:
    """Makes the multiplier `λ` a variable of the method, in `[0, upper]`, as Villuendas, Besançon and Malick do."""

    upper: float
    oracle: Oracle
    batch: GrowingBatch | None

    @classmethod
    def asked_for(cls, problem: Problem, oracle: Oracle, options: Options) -> "JointMultiplier | None":
        if options.multiplier != "joint" or not isinstance(problem.fitted, MovesScenarios):
            return None
        return cls(options.multiplier_bound or problem.fitted.multiplier_bound, oracle, options.batch)

    def apply(self, model: Model, start: ActiveSet | None) -> tuple[Model, ActiveSet | None]:
        """The model whose relaxation is over `(z, λ)`, and the start in those variables."""
        surrogate = _JointSurrogate(self.oracle, Product(model.feasible, Box(0.0, self.upper)), self.batch)
        if start is not None:
            start = ActiveSet.at(np.append(start.point, self.upper / 2))
        return replace(model, surrogate=surrogate), start

    def invert(self, result: Result, relaxation: Outcome | None) -> Result:
        """The result with the multiplier at which the relaxation ended."""
        if relaxation is None:
            return result
        multiplier, notes = float(relaxation.point[-1]), result.notes
        if multiplier > 0.95 * self.upper:
            notes += (f"λ ended at the upper end of [0, {self.upper:.4g}]. Raise multiplier_bound.",)
        return replace(result, multiplier=multiplier, notes=notes)


class _JointSurrogate(OracleSurrogate):
    """The dual function of `(z, λ)`."""

    def evaluate(self, x: Array) -> tuple[float, Array]:
        return self._on_rows(x, None)

    def sample(self, x: Array, iteration: int) -> tuple[float, Array]:
        return self._on_rows(x, self._rows_at(iteration))

    def _on_rows(self, x: Array, rows: RowIndices) -> tuple[float, Array]:
        found = self._noted(self._oracle.evaluate(x[:-1], rows, max(0.0, float(x[-1]))))
        return found.value, np.append(found.grad_z, found.grad_multiplier)
