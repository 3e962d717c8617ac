"""The ways to decide on a window of rows: by solving a problem, or as a user's baseline says."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from pyfw_wdro.arrays import Array, Indices
from pyfw_wdro.clock import Stop
from pyfw_wdro.labels import as_decision, is_frame
from pyfw_wdro.problem import Problem
from pyfw_wdro.rebalancing import after
from pyfw_wdro.result import Result, Status, WeightSetting
from pyfw_wdro.validation.solving import Solver
from pyfw_wdro.validation.warm_starts import warm_start
from pyfw_wdro.validation.weight_choice import Tuning
from pyfw_wdro.validation.workers import Workers


class Decided(NamedTuple):
    decision: Array  # flat
    radius: float = 0.0
    weighting: WeightSetting | None = None
    status: Status | None = None  # None if nothing was solved


class Stretch(Protocol):
    """Some consecutive decisions of one policy, with only the rows that they need. It may travel to a worker."""

    def __call__(self, held: Array | None) -> list[Decided]:
        """`held` is the decision before the first, if there is one."""


class Policy(Protocol):
    def stretch(self, rows: Indices, windows: Sequence[slice]) -> Stretch:
        """`rows` are the user's row numbers in time order. Each window is a part of them, and is followed by a row."""


@dataclass(frozen=True)
class Solving:
    """Solves `problem`, a minimisation, on each window."""

    problem: Problem
    solver: Solver

    def stretch(self, rows: Indices, windows: Sequence[slice]) -> Stretch:
        return _SolvingStretch(self.problem.on(rows), windows, self.solver)


@dataclass(frozen=True)
class _SolvingStretch:
    problem: Problem  # on the rows of the stretch, oldest first
    windows: Sequence[slice]
    solver: Solver

    def __call__(self, held: Array | None) -> list[Decided]:
        found: list[Decided] = []
        latest: tuple[Problem, Result] | None = None
        tuning: Tuning | None = None
        for window in self.windows:
            problem, stopped = self._at(window, held), None
            if problem.needs_tuning:
                workers = Workers(1, progress=False)
                tuning = tuning.carried_to(problem) if tuning else self.solver.tuning(problem, workers)
                problem, stopped = tuning.applied_to(problem), workers.stopped
            if stopped == Status.INTERRUPTED:
                raise Stop(stopped)
            # The vertices of the last solve are known to be feasible only if the set has not been rebuilt.
            start = warm_start(problem, latest[1]) if latest and latest[0].domain is problem.domain else None
            result = self.solver.solve(problem, start)
            if result.status == Status.INTERRUPTED:
                raise Stop(result.status)
            latest, held = (problem, result), result.decision.reshape(-1)
            found.append(Decided(held, result.radius or 0.0, result.weighting, stopped or result.status))
        return found

    def _at(self, window: slice, held: Array | None) -> Problem:
        """Of the row that follows the window, only the features are known."""
        problem, whole = self.problem.on(window), self.problem.weighting
        if whole and whole.features:
            assert problem.weighting
            today = tuple(each.on(slice(window.stop, window.stop + 1)) for each in whole.features)
            problem = problem.under(replace(problem.weighting, today=today))
        return problem if held is None else after(problem, held)


@dataclass(frozen=True)
class Calling:
    """Asks `decide` on each window. It gets a copy of the window's scenarios, as a frame if the user's were one."""

    name: str
    decide: Callable[[Any], Any]
    problem: Problem

    def stretch(self, rows: Indices, windows: Sequence[slice]) -> Stretch:
        problem, decide, shape = self.problem, self.decide, self.problem.decision_shape
        what, past = f"The decision of {self.name!r}", problem.given_scenarios(rows[:-1])

        def decided(held: Array | None) -> list[Decided]:
            parts = (past.iloc[window] if is_frame(past) else past[window] for window in windows)
            return [Decided(np.array(as_decision(what, decide(part.copy()), shape))) for part in parts]

        return decided


@dataclass(frozen=True)
class Holding:
    """Takes the same flat `decision` every time."""

    decision: Array

    def stretch(self, rows: Indices, windows: Sequence[slice]) -> Stretch:
        return lambda held: [Decided(self.decision)] * len(windows)
