"""Transforms. Each turns what is asked into something that the algorithms can solve, and turns the answer back."""

from dataclasses import dataclass, replace

import numpy as np

from pyfw_wdro.algorithms.model import Model, Surrogate
from pyfw_wdro.algorithms.options import Options
from pyfw_wdro.algorithms.run import Outcome
from pyfw_wdro.ambiguity.protocols import MovesScenarios
from pyfw_wdro.arrays import Array
from pyfw_wdro.planner.surrogate import OracleSurrogate
from pyfw_wdro.problem import Problem
from pyfw_wdro.result import ActiveSet, Result
from pyfw_wdro.scenarios.base import RowIndices
from pyfw_wdro.sets import Box, Product
from pyfw_wdro.sets.base import FeasibleSet


@dataclass(frozen=True)
class JointMultiplier:
    """Makes the multiplier `λ` a variable of the method, in `[0, upper]`, as Villuendas, Besançon and Malick do."""

    upper: float

    @classmethod
    def asked_for(cls, problem: Problem, options: Options) -> "JointMultiplier | None":
        if options.multiplier != "joint" or not isinstance(problem.fitted, MovesScenarios):
            return None
        return cls(options.multiplier_bound or problem.fitted.multiplier_bound)

    def apply(self, model: Model, start: ActiveSet | None) -> tuple[Model, ActiveSet | None]:
        assert isinstance(model.surrogate, OracleSurrogate)
        surrogate = _JointSurrogate(model.surrogate, Product(model.feasible, Box(0.0, self.upper)))
        return replace(model, surrogate=surrogate), start and ActiveSet.at(
            np.append(start.point, self.upper / 2)
        )

    def invert(self, result: Result, relaxation: Outcome | None) -> Result:
        if relaxation is None:
            return result
        multiplier, notes = float(relaxation.point[-1]), result.notes
        if multiplier > 0.95 * self.upper:
            notes += (f"λ ended at the upper end of [0, {self.upper:.4g}]. Raise multiplier_bound.",)
        return replace(result, multiplier=multiplier, notes=notes)


class _JointSurrogate(Surrogate):
    """The dual function of `(z, λ)`."""

    def __init__(self, inner: OracleSurrogate, domain: FeasibleSet) -> None:
        self._inner, self.domain = inner, domain
        self.noise, self.exact, self.entropic, self.columns = (
            inner.noise,
            inner.exact,
            inner.entropic,
            inner.columns,
        )

    def evaluate(self, x: Array) -> tuple[float, Array]:
        return self._on_rows(x, None)

    def sample(self, x: Array, iteration: int) -> tuple[float, Array]:
        return self._on_rows(x, self._inner.rows_at(iteration))

    def details(self) -> tuple[float, ...]:
        return self._inner.details()

    def _on_rows(self, x: Array, rows: RowIndices) -> tuple[float, Array]:
        found = self._inner.noted(self._inner.oracle.evaluate(x[:-1], rows, max(0.0, float(x[-1]))))
        return found.value, np.append(found.grad_z, found.grad_multiplier)
