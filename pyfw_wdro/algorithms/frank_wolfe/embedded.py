"""The embedded engine's Frank-Wolfe loops. They take the steps that FrankWolfe.jl takes."""

from collections.abc import Callable

import numpy as np

from pyfw_wdro.algorithms.frank_wolfe.atoms import Atoms
from pyfw_wdro.algorithms.frank_wolfe.line_search import Probe, SecantSearch
from pyfw_wdro.algorithms.run import Run
from pyfw_wdro.arrays import Array
from pyfw_wdro.result import ActiveSet
from pyfw_wdro.schedules import Decay, ShortStep, StepRule
from pyfw_wdro.sets.base import FeasibleSet


class EmbeddedEngine:
    """`descend` runs until something is raised; `x` and `active_set()` are then its latest state."""

    def __init__(self, run: Run, feasible: FeasibleSet, start: ActiveSet) -> None:
        self._run, self._feasible, self._vertex = run, feasible, feasible.vertex
        self._atoms = Atoms(start) if run.plan.method.active_set else None
        self.x = start.point.reshape(-1)

    def descend(self) -> None:
        if self._atoms:
            self._corrective(self._atoms)
        elif self._run.plan.method.stochastic:
            self._stochastic()
        else:
            self._plain()

    def active_set(self) -> ActiveSet | None:
        return self._atoms.export() if self._atoms else None

    def _stochastic(self) -> None:
        run, momentum = self._run, self._run.plan.momentum
        direction = np.zeros_like(self.x)
        while True:
            iteration, gradient = run.iteration, run.sample(self.x)
            if momentum and iteration:
                old = 1 - momentum.at(iteration)
                direction = (1 - old) * gradient + old * direction
            else:
                direction = gradient
            vertex = self._vertex(direction)
            if run.visit:
                run.visit(vertex)
            away = self.x - vertex
            self.x = self.x - _blind_step(run.plan.step, iteration, direction, away) * away

    def _plain(self) -> None:
        run, search = self._run, SecantSearch(self._run)
        here = Probe(0.0, self.x, *run.evaluate(self.x))
        while True:
            iteration, away = run.iteration, self.x - self._observe(here)[0]
            if run.plan.step.evaluates:
                here = search(here, -away, 1.0)
            else:
                point = self.x - _blind_step(run.plan.step, iteration, here.gradient, away) * away
                here = Probe(0.0, point, *run.evaluate(point))
            self.x = here.point

    def _corrective(self, atoms: Atoms) -> None:
        """A step towards the new vertex, then a quasi-Newton step on the weights if they have more to give."""
        search = SecantSearch(self._run)
        here = Probe(0.0, self.x, *self._run.evaluate(self.x))

        def advance(propose: Callable[[Array], tuple[Array, float]], guess: float) -> Probe:
            scores = atoms.scores(here.gradient)
            change, limit = propose(scores)
            there = search(here, atoms.combine(change), limit, guess)
            atoms.move(change, there.step, atoms.scores(there.gradient) - scores)
            self.x = there.point
            return there

        while True:
            vertex, gap = self._observe(here)
            atoms.admit(vertex)
            here = advance(atoms.towards_admitted, 0.0)
            if atoms.imbalance(here.gradient) > gap:
                here = advance(atoms.newton, 1.0)

    def _observe(self, here: Probe) -> tuple[Array, float]:
        vertex = self._vertex(here.gradient)
        gap = float(here.gradient @ (self.x - vertex))
        self._run.observe(self._feasible, self.x, here.value, here.gradient, gap, vertex)
        return vertex, gap


def _blind_step(rule: StepRule, iteration: int, gradient: Array, away: Array) -> float:
    if isinstance(rule, Decay):
        return min(1.0, rule.at(iteration))
    assert isinstance(rule, ShortStep)
    length = float(away @ away)
    return min(1.0, max(0.0, float(gradient @ away) / (rule.lipschitz * length))) if length else 0.0
