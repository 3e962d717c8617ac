"""What is known at any moment of a solve: the best decision, the bound, and why the work ended."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from pyfw_wdro.algorithms.incumbent import Held, Incumbent
from pyfw_wdro.arrays import Array
from pyfw_wdro.clock import Clock, Stop
from pyfw_wdro.errors import NoDecisionError, SolverError
from pyfw_wdro.linear.formulation import IMPRECISE
from pyfw_wdro.pipeline.obvious import linear_minimum
from pyfw_wdro.pipeline.proof import Minorant
from pyfw_wdro.pipeline.task import Task
from pyfw_wdro.result import Status
from pyfw_wdro.sets.audit import Audit
from pyfw_wdro.sets.base import FeasibleSet

CUT_SHORT = (Status.TIME_LIMIT, Status.INTERRUPTED)
LAST_CHANCE = 1.6  # times the clock's grace: for a figure that did not fit into the grace itself


class SolveState:
    """A decision leaves only through `final_decision`, and a bound only through `final_bound`."""

    def __init__(self, task: Task, tolerance: float, clock: Clock) -> None:
        self._task, self._tolerance, self._clock = task, tolerance, clock
        self.best = Incumbent(task.feasible.checked, task.measure, self._resolution)
        self.status, self.notes, self.audit = Status.CONVERGED, list[str](), Audit()
        self.bound = -math.inf
        self.minorant: Minorant | None = None if task.mean_costs is None else (0.0, task.mean_costs)
        self.obvious: Array | None = None  # the LMO's answer at the mean costs, until it has been scored

    @contextmanager
    def stoppable(self) -> Iterator[None]:
        """Turn a stop inside the block into the status."""
        try:
            with self._clock.catching_interrupts():
                yield
        except Stop as stop:
            if self.status not in CUT_SHORT or stop.status == Status.INTERRUPTED:
                self.status = stop.status

    def raise_bound(self, bound: float) -> None:
        self.bound = max(self.bound, bound)

    @property
    def proved(self) -> bool:
        return self._task.exact and self.bound > -math.inf and self.bound >= self.best.cutoff(self._tolerance)

    def score_obvious(self) -> None:
        """Offer the obvious answer, unless it is the incumbent or the minorant shows that it cannot be better."""
        answer, best = self.obvious, self.best
        if answer is None:
            return
        least = self.minorant[0] + self.minorant[1] @ answer if self.minorant else -math.inf
        if least < best.value and not np.array_equal(answer, best.decision):
            best.offer(answer)
        self.obvious = None

    def final_decision(self) -> Held:
        """The best decision and its objective. That is a mere estimate if the incumbent still has no value."""
        self._clock.overtime()
        unscored = self._unscored()
        if not unscored and self.best.value == math.inf:
            unscored = [self._any_decision()]
        with self.stoppable():
            for each in unscored:
                self.best.offer(each.point)
        if self.best.value < math.inf:
            return Held(self.best.decision, self.best.value)
        return self._estimated(unscored[0])

    def final_bound(self, objective: float, scale: float) -> float:
        """The bound, or −∞ if something on which it rests was seen to be false. `scale` is the objective's spread."""
        scored = self._task.exact and self.best.value < math.inf
        if self.bound > -math.inf and self.audit.caught:
            self.bound = -math.inf
            self.notes.append(
                "The LMO is not exact: one of its answers was beaten by another. So there is no bound."
            )
        elif scored and self.bound - objective > 1e-6 * abs(objective) + 1e-9 * scale:
            self.bound = -math.inf
            self.notes.append(
                "A decision beat the lower bound, so there is none. Is the function convex, and its gradient right?"
            )
        if objective == 0 and self.proved:
            return objective
        return self.bound if math.isnan(objective) else min(self.bound, objective)

    def _unscored(self) -> list[Held]:
        """The feasible decisions that a stop has left without a score, with the most promising first."""
        waiting = [self.best.held, None if self.obvious is None else Held(self.obvious, math.nan)]
        with Clock().run():  # no decision leaves unchecked, however late it is
            checked = [(self._task.feasible.checked(each.point), each.estimate) for each in waiting if each]
        return [Held(decision, estimate) for decision, estimate in checked if decision is not None]

    def _any_decision(self) -> Held:
        feasible = self._task.feasible
        origin = np.zeros(feasible.dimension)
        with self.stoppable():
            if feasible.costly:
                linear_minimum(feasible, origin, 0, self.best.hold)
            else:
                self.best.hold(feasible.nearest(origin + 0.5 * feasible.binary))
        found = self._unscored()
        if not found and _meets_rows_at_origin(feasible):
            self.best.hold(origin)
            found = self._unscored()
        if found:
            return found[0]
        if self.status == Status.INTERRUPTED:
            raise KeyboardInterrupt
        if self.status == Status.TIME_LIMIT:
            raise NoDecisionError("No decision that meets the constraints was found within time_limit.")
        raise SolverError(IMPRECISE)

    def _estimated(self, held: Held) -> Held:
        """`held`, with the best stand-in for its objective that there is still time for."""
        estimates = self._task.estimates
        for tried, (estimate, words) in enumerate(estimates, start=1):
            self._clock.overtime(1 + (LAST_CHANCE - 1) * tried / len(estimates))
            with self.stoppable():
                value = estimate(held.point)
                self.notes.append(f"There was no time to find the worst case: the objective is {words}.")
                return Held(held.point, value)
        figure = "unknown" if math.isnan(held.estimate) else "the method's own last estimate"
        self.notes.append(f"There was no time to score the decision: the objective is {figure}.")
        return held

    def _resolution(self) -> float:
        """What counts as no difference from an objective of 0: a trillionth of the least that a variable changes."""
        subgradient, formulation = self._task.objective.subgradient, self._task.feasible.formulation()
        if subgradient is None:
            return 0.0
        with Clock().run():
            changes = np.abs((self.minorant or subgradient(self.best.decision))[1])
        if formulation:
            changes = changes * np.minimum(1.0, formulation.upper - formulation.lower)[: len(changes)]
        return 1e-12 * float(changes[changes > 0].min()) if changes.any() else 0.0


def _meets_rows_at_origin(feasible: FeasibleSet) -> bool:
    formulation = feasible.formulation()
    point = None if formulation is None else formulation.checked(np.zeros(len(formulation.lower)))
    return point is not None and not point.any()
