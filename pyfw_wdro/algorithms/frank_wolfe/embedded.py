"""The embedded engine's Frank-Wolfe loops. They take the steps that FrankWolfe.jl takes."""

from collections.abc import Callable

import numpy as np

from pyfw_wdro.algorithms.frank_wolfe.atoms import Atoms
from pyfw_wdro.algorithms.frank_wolfe.line_search import Probe, SecantSearch
from pyfw_wdro.algorithms.frank_wolfe.stochastic import StochasticSteps
from pyfw_wdro.algorithms.run import Run
from pyfw_wdro.arrays import Array
from pyfw_wdro.result import ActiveSet
from pyfw_wdro.schedules import Decay, ExplicitStep, StepRule
from pyfw_wdro.sets.base import FeasibleSet


class _Loop:
    def __init__(self, run: Run, feasible: FeasibleSet, start: ActiveSet) -> None:
        self._run, self._feasible = run, feasible
        self.x = start.point.reshape(-1)

    def active_set(self) -> ActiveSet | None:
        return None

    def _call_lmo(self, here: Probe) -> tuple[Array, float]:
        """The vertex for the gradient at `here`, and the Frank-Wolfe gap. This reports one iteration."""
        vertex = self._feasible.vertex(here.gradient)
        gap = float(here.gradient @ (self.x - vertex))
        self._run.frank_wolfe_step(self._feasible, self.x, here.value, here.gradient, gap, vertex)
        return vertex, gap


class PlainLoop(_Loop):
    def __init__(
        self, run: Run, feasible: FeasibleSet, start: ActiveSet, step: StepRule, search: SecantSearch
    ) -> None:
        super().__init__(run, feasible, start)
        self._step, self._search = step, search

    def descend(self) -> None:
        run = self._run
        here = Probe(0.0, self.x, *run.evaluate(self.x))
        while True:
            iteration, away = run.iteration, self.x - self._call_lmo(here)[0]
            if isinstance(self._step, ExplicitStep):
                point = self.x - self._step.size(iteration, here.gradient, away) * away
                here = Probe(0.0, point, *run.evaluate(point))
            else:
                here = self._search(here, -away, 1.0)
            self.x = here.point


class StochasticLoop(_Loop):
    def __init__(
        self,
        run: Run,
        feasible: FeasibleSet,
        start: ActiveSet,
        step: ExplicitStep,
        momentum: Decay | None,
        steps: StochasticSteps,
    ) -> None:
        super().__init__(run, feasible, start)
        self._step, self._momentum, self._steps = step, momentum, steps

    def descend(self) -> None:
        run, direction, vertex = self._run, np.zeros_like(self.x), self.x
        while True:
            iteration, gradient = run.iteration, self._steps.gradient(self.x, direction, vertex)
            if self._momentum and iteration:
                old = 1 - self._momentum.at(iteration)
                direction = (1 - old) * gradient + old * direction
            else:
                direction = gradient
            vertex = self._feasible.vertex(direction)
            away = self.x - vertex
            self.x = self.x - self._step.size(iteration, direction, away) * away


class CorrectiveLoop(_Loop):
    """A step towards the new vertex, then a quasi-Newton step on the weights if they have more to give."""

    def __init__(self, run: Run, feasible: FeasibleSet, start: ActiveSet, search: SecantSearch) -> None:
        super().__init__(run, feasible, start)
        self._atoms, self._search = Atoms(start), search

    def descend(self) -> None:
        atoms, here = self._atoms, Probe(0.0, self.x, *self._run.evaluate(self.x))
        while True:
            vertex, gap = self._call_lmo(here)
            atoms.admit(vertex)
            here = self._advance(here, atoms.towards_admitted, 0.0)
            if atoms.imbalance(here.gradient) > gap:
                here = self._advance(here, atoms.newton, 1.0)

    def active_set(self) -> ActiveSet:
        return self._atoms.export()

    def _advance(self, here: Probe, propose: Callable[[Array], tuple[Array, float]], guess: float) -> Probe:
        """Search along the change of weights that `propose` gives for the scores of the vertices."""
        atoms = self._atoms
        scores = atoms.scores(here.gradient)
        change, limit = propose(scores)
        there = self._search(here, atoms.combine(change), limit, guess)
        atoms.move(change, there.step, atoms.scores(there.gradient) - scores)
        self.x = there.point
        return there
