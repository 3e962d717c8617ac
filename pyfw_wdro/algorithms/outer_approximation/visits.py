"""What outer approximation learns from each point that it meets: a decision, lazy rows, and a place for cuts."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from pyfw_wdro.algorithms.cutting_planes.master import MasterStep
from pyfw_wdro.algorithms.model import Model
from pyfw_wdro.algorithms.outer_approximation.completion import ContinuousSolver
from pyfw_wdro.algorithms.outer_approximation.points import Points
from pyfw_wdro.algorithms.state import SolveState
from pyfw_wdro.arrays import Array
from pyfw_wdro.linear.formulation import Formulation, Rows
from pyfw_wdro.linear.presolve import tightened

_COMPLETION_SHARE = 0.1  # of the tolerance, that the continuous variables of a decision may leave open


class Visits:
    """A point has the columns of `formulation`, and perhaps further ones, which are ignored."""

    def __init__(self, model: Model, state: SolveState, formulation: Formulation) -> None:
        self._model, self._state, self._formulation = model, state, formulation
        self._size, self._width = model.feasible.dimension, len(formulation.lower)
        self.points = Points()
        self.lazy_rows: list[Rows] = []
        self._completed: set[bytes] = set()  # values of the integer variables

    def relax(self) -> MasterStep:
        """Solve the continuous relaxation, which shows where the first cuts should go."""
        step = self._continuous.relaxation()
        self.require(step.point)
        return step

    def require(self, point: Array) -> None:
        """Make every later program exact at `point`, or cut it off if it breaks a lazy row."""
        self._separate(point[: self._width])
        self.points.require(point[: self._size])

    def is_new(self, point: Array) -> bool:
        """Whether no point with the same integer variables has been completed."""
        return self._integers(point) not in self._completed

    def complete(self, point: Array) -> None:
        """Offer `point`, and the best decision that has its integer variables."""
        point, is_new = point[: self._width], self.is_new(point)
        self._completed.add(self._integers(point))
        if not self._separate(point):
            self.hold(point)
        self.offer(self._rounded(point))
        if is_new and not self._state.proved and not self._formulation.integer[: self._size].all():
            decision = self._continuous.completed(point, _COMPLETION_SHARE * self._state.options.tolerance)
            if decision is not None:
                self.offer(decision)

    def offer(self, decision: Array) -> None:
        """Score `decision` (n,) if it is feasible."""
        if (checked := self._model.feasible.checked(decision)) is not None:
            value = self._model.value(checked)
            self._state.best.offer(checked, value)
            self.points.add(checked, value)

    def hold(self, point: Array) -> None:
        """Keep `point` without checking or scoring it, in case of a stop."""
        self._state.best.hold(self._rounded(point))

    @cached_property
    def _continuous(self) -> ContinuousSolver:
        best, formulation = self._state.best, tightened(self._formulation)
        if formulation.separators:
            formulation = replace(formulation, separators=[self._separate])
        middle = np.clip(0.5 * self._model.feasible.binary, formulation.lower, formulation.upper)
        start = best.decision if best.value < math.inf else middle[: self._size]
        return ContinuousSolver(self._model, formulation, start)

    def _separate(self, point: Array) -> list[Rows]:
        """The lazy rows that `point` violates, which are kept."""
        found = self._formulation.violated_rows(point)
        self.lazy_rows += found
        return found

    def _integers(self, point: Array) -> bytes:
        return (np.rint(point[: self._width][self._formulation.integer]) + 0.0).tobytes()

    def _rounded(self, point: Array) -> Array:
        return self._formulation.rounded(point)[: self._size]
