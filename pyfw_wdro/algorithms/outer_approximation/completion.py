"""Solves the continuous problems of outer approximation by cutting planes: the relaxation, and one for each answer."""

from contextlib import suppress

import numpy as np

from pyfw_wdro.algorithms.cutting_planes.master import MasterProblem, MasterStep
from pyfw_wdro.algorithms.model import Model
from pyfw_wdro.arrays import Array
from pyfw_wdro.errors import EmptySetError, SolverError
from pyfw_wdro.linear.formulation import Formulation

_RELAXATION_TOLERANCE, _RELAXATION_ROUNDS = 1e-3, 15  # it only shows where the first cuts should go
_COMPLETION_ROUNDS = 200


class ContinuousSolver:
    """One master problem serves them all, so that its cuts carry over. Only the bounds of the integers change."""

    def __init__(self, model: Model, formulation: Formulation, start: Array) -> None:
        assert model.subgradient
        self._formulation = formulation
        self._master = MasterProblem(
            model.feasible, formulation, model.subgradient, model.structure.reformulation, start
        )

    def relaxation(self) -> MasterStep:
        """Raises `EmptySetError` and `UnboundedError`."""
        return self._solve(
            self._formulation.lower, self._formulation.upper, _RELAXATION_TOLERANCE, _RELAXATION_ROUNDS
        )

    def completed(self, point: Array, tolerance: float) -> Array | None:
        """The best decision whose integer variables are those of `point`, or None if there is none."""
        formulation = self._formulation
        lower, upper = (
            np.where(formulation.integer, np.rint(point), end)
            for end in (formulation.lower, formulation.upper)
        )
        with suppress(EmptySetError, SolverError):
            for precise in (False, True):
                step = self._solve(lower, upper, tolerance, _COMPLETION_ROUNDS, precise)
                if (decision := self._master.feasible_point(step)) is not None:
                    return decision
        return None

    def _solve(
        self, lower: Array, upper: Array, tolerance: float, rounds: int, precise: bool = False
    ) -> MasterStep:
        self._master.program.set_bounds(np.arange(len(lower)), lower, upper)
        for _ in range(rounds):
            step = self._master.step(precise=precise)
            if step.unchanged or (step.feasible and step.model_error <= tolerance * abs(step.bound)):
                break
        return step
