"""Lagrangian decomposition as a method: a bound from the dual, and decisions from dives and local search."""

import math
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from pyfw_wdro.algorithms.base import Method
from pyfw_wdro.algorithms.decomposition import Decomposition
from pyfw_wdro.algorithms.incumbent import Incumbent
from pyfw_wdro.algorithms.lagrangian.diving import dive, neighbourhood
from pyfw_wdro.algorithms.lagrangian.dual import LagrangianDual
from pyfw_wdro.algorithms.lagrangian.local_search import descend_by_stretches
from pyfw_wdro.algorithms.model import Model
from pyfw_wdro.algorithms.run import Limits, Objective
from pyfw_wdro.algorithms.state import SolveState
from pyfw_wdro.arrays import Array
from pyfw_wdro.result import Status, relative_gap
from pyfw_wdro.sets.protocols import Unbounded, factors_of

_LONGER_ROUNDS = 4  # times the default number of rounds, under a time limit or `prove=True`


@dataclass(frozen=True, kw_only=True)
class LagrangianDecomposition(Method):
    """Any distribution in the ambiguity set gives a bound. Each round mixes in the worst for the latest decision."""

    name: str = "lagrangian"
    title: str = "Lagrangian decomposition by a proximal bundle method, with diving and local search"
    passes: int = 2500  # over the blocks on one scenario: the default effort
    local_search_budget: float = 4e6  # roughly in microseconds of the loss
    root_steps: int = 200
    rounds: int = 4  # distributions that are tried
    patience: int = 150  # dives without a better decision

    def unsupported(self, model: Model) -> str | None:
        if model.decomposition is None and not isinstance(model.feasible, Unbounded):
            return "method='lagrangian' needs the Dispatch loss, without a tail, on a Product of Schedules."
        return super().unsupported(model)

    def run(self, model: Model, state: SolveState) -> Status:
        state.begin_run(
            Objective(model.surrogate.evaluate), Limits(state.options.tolerance, self.max_iterations)
        )
        try:
            status = self._run_rounds(model, state)
        finally:
            state.raise_bound(state.run.bound, "the Lagrangian dual")
        if status == Status.ITERATION_LIMIT:
            state.notes.append("The search stopped at its default effort. Pass time_limit for more.")
        return status

    def _run_rounds(self, model: Model, state: SolveState) -> Status:
        feasible, decomposition, options = model.feasible, model.decomposition, state.options
        assert decomposition
        unlimited = options.lifts_effort(state.clock.remaining)
        passes = (
            0
            if options.prove is False
            else self.passes * options.effort * 10 / (9 + decomposition.scenario_count)
        )
        state.best.hold(feasible.nearest(np.ones(feasible.dimension)))
        if not decomposition.robust:
            return _Round(self, model, state, decomposition, state.best).solve(
                math.inf if unlimited else passes
            )
        for done in range(_LONGER_ROUNDS * self.rounds if unlimited else self.rounds):
            own = Incumbent(feasible.checked, decomposition.expected_cost)
            _Round(self, model, state, decomposition, own).solve(passes / self.rounds)
            state.offer(own.decision)
            if relative_gap(state.best.value, state.run.bound) <= options.tolerance:
                return Status.CONVERGED
            decomposition = decomposition.towards_worst_case(own.decision, 2 / (done + 2))
        return Status.ITERATION_LIMIT


@dataclass(frozen=True)
class _Round:
    """The problem under one distribution. `own` is the best decision by the expected cost under it."""

    method: LagrangianDecomposition
    model: Model
    state: SolveState
    decomposition: Decomposition
    own: Incumbent

    def solve(self, passes: float) -> Status:
        coupled, exact = self.decomposition.coupled(restricted=False)
        root = LagrangianDual(coupled)
        has_deadline = self.state.clock.remaining < math.inf
        bound = self._maximise(root)
        if has_deadline:  # a dive may not end in time, and then a stop would find nothing scored
            self._offer(self._rounded_up(root))
        if not exact:  # a relaxation's answers would fall short of the demand, so the dives get a restriction
            root = LagrangianDual(replace(self.decomposition.coupled(restricted=True)[0], guess=root.centre))
        return self._dive(root, coupled.sizes, bound, passes)

    def _maximise(self, root: LagrangianDual) -> float:
        """Raise the dual for at most half of the time that is left, and return its best value."""
        run, best, tolerance = self.state.run, self.state.best, self.state.options.tolerance
        bound, halfway = root.value, run.clock.remaining / 2
        for _ in range(self.method.root_steps):
            root.step()
            bound = max(bound, root.value)
            run.bound = max(run.bound, bound)
            if best.value == self.own.value == math.inf:
                best.hold(self._rounded_up(root))
            run.step(root.point.reshape(-1), root.value + max(root.predicted_gain, 0.0))
            settled = root.predicted_gain <= max(1e-7, min(tolerance, 0.02) / 200) * abs(root.value)
            if settled or run.clock.remaining < halfway:
                break
        return bound

    def _dive(self, root: LagrangianDual, sizes: Array, bound: float, passes: float) -> Status:
        """Dive again and again: every third time from the root, and otherwise near the best decision."""
        own, generator, tolerance = self.own, self.state.generator, self.state.options.tolerance
        trials, improved = self._local_search_trials(), 0
        for attempt in count():
            dual, before = root.copy(), own.value
            if attempt % 3 and own.value < math.inf:
                dual.force(neighbourhood(own.decision.reshape(root.forced.shape), root.point, generator))
            cutoff = own.value - 1e-4 * abs(own.value) if own.value < math.inf else math.inf
            dive(dual, sizes, cutoff, self._offer, generator if attempt else None)
            if own.value == math.inf:
                self._offer(self._rounded_up(root))
            if own.value < before:
                improved = attempt
                if relative_gap(own.value, bound) > tolerance:
                    trials = descend_by_stretches(factors_of(self.model.feasible), own, trials, generator)
            if relative_gap(own.value, bound) <= tolerance or attempt > improved + self.method.patience:
                return Status.CONVERGED
            if root.passes + attempt > passes:
                break
        return Status.ITERATION_LIMIT

    def _local_search_trials(self) -> int:
        """How many decisions local search may score. It gets none where most of its moves would go untried."""
        budget = self.state.options.effort * self.method.local_search_budget
        trials = int(budget / self.decomposition.evaluation_cost)
        return trials if trials > self.model.feasible.dimension else 0

    def _offer(self, solution: Array) -> float:
        value = self.decomposition.expected_cost(solution)
        if self.own.offer(solution, value) and self.own is not self.state.best:
            self.state.best.hold(self.own.decision, value)
        return value

    def _rounded_up(self, dual: LagrangianDual) -> Array:
        """Too much of a first stage costs less than too little."""
        return self.model.feasible.nearest(np.ceil(dual.point.reshape(-1) - 0.02))
