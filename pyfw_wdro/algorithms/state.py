"""What is known at any moment of a solve: the best decision, the bound, and why the work ended."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple, Protocol

import numpy as np

from pyfw_wdro.algorithms.incumbent import Candidate, Incumbent, VertexPool
from pyfw_wdro.algorithms.linear_minimum import linear_minimum
from pyfw_wdro.algorithms.model import Model
from pyfw_wdro.algorithms.options import Options
from pyfw_wdro.algorithms.run import History, Limits, Objective, Outcome, Run
from pyfw_wdro.arrays import Array, rounding_error
from pyfw_wdro.clock import Clock, Stop
from pyfw_wdro.errors import NoDecisionError, NoRecourseError, SolverError
from pyfw_wdro.linear.formulation import IMPRECISE
from pyfw_wdro.result import ActiveSet, Status
from pyfw_wdro.sets.audit import Audit
from pyfw_wdro.sets.base import FeasibleSet
from pyfw_wdro.sets.protocols import formulation_of, lmo_calls_solver, lmo_is_mip, rounded_without_mip

CUT_SHORT = (Status.TIME_LIMIT, Status.INTERRUPTED)
LAST_CHANCE = 1.6  # times the clock's grace: for a figure that did not fit into the grace itself


class Minorant(NamedTuple):
    """An affine function that is nowhere above the objective."""

    offset: float
    slope: Array

    @classmethod
    def touching(cls, point: Array, value: float, gradient: Array) -> "Minorant":
        """From a subgradient at `point`, lowered by what rounding may have added."""
        return cls(value - float(gradient @ point) - rounding_error(value, gradient, point), gradient)


class TreeProgress(Protocol):
    """What the driver reads of branch and bound."""

    nodes: int

    @property
    def bound(self) -> float: ...

    def history(self, seconds: float) -> dict[str, Array]: ...


class SolveState:
    """All that the algorithms of one solve share. A stop at any moment still leaves a result here.

    A decision enters only through `offer`, which checks and scores it, and a bound only through `raise_bound`.
    They leave only through `final_decision` and `final_bound`.
    """

    def __init__(self, model: Model, options: Options, clock: Clock, start: ActiveSet | None) -> None:
        self._model, self.options, self.clock, self.start = model, options, clock, start
        self.generator = np.random.default_rng(options.seed)
        self.best = Incumbent(model.feasible.checked, model.value, self._resolution)
        self.bound, self._source = -math.inf, ""
        self.status, self.notes, self.audit = Status.CONVERGED, list[str](), Audit()
        surrogate = model.surrogate
        self.history = History(model.feasible.shape, options.callback, surrogate.columns, surrogate.details)
        self.run = Run(Objective(surrogate.evaluate), Limits(options.tolerance, 0), clock)
        # What one algorithm leaves for the next.
        self.vertices = VertexPool(model.feasible.dimension)  # that the relaxation visited, on a discrete set
        self.relaxation: Outcome | None = None
        self.frank_wolfe_gap: float | None = None
        self.minorant: Minorant | None = None
        self.mean_cost_answer: Array | None = None  # the LMO's, until it has been scored
        self.scoring_seconds = 0.0  # that scoring one decision took
        self.tree: TreeProgress | None = None

    def begin_run(self, objective: Objective, limits: Limits, kind: Callable[..., Run] = Run) -> Run:
        """Start the run whose iterations make the history of the solve. `kind` takes the arguments of `Run`."""
        visit = self.vertices.add if self._model.discrete else None
        self.run = kind(objective, limits, self.clock, self.history, visit)
        return self.run

    @property
    def relaxed(self) -> Array:
        """The decision at which the continuous relaxation ended."""
        assert self.relaxation
        return self.relaxation.point[: self._model.feasible.dimension].copy()

    def offer(self, decision: Array) -> bool:
        """Keep `decision` if it is feasible and the best so far, and say whether it was."""
        return self.best.offer(decision)

    def raise_bound(self, bound: float, source: str) -> None:
        """Keep a proven lower bound if it is the best so far. `source` names where it comes from."""
        if bound > self.bound:
            self.bound, self._source = bound, source

    @property
    def is_exact(self) -> bool:
        """Whether the values of the decisions so far are not estimates."""
        return self._model.exact and self._model.is_proved()

    @property
    def proved(self) -> bool:
        """Whether the incumbent is proved to be within the tolerance."""
        cutoff = self.best.cutoff
        return self.is_exact and self.bound > -math.inf and self.bound >= cutoff(self.options.tolerance)

    @property
    def can_improve(self) -> bool:
        """Whether there is an incumbent, and the bound leaves room for a better one."""
        return self.best.value < math.inf and self.bound < self.best.cutoff(0.0)

    @contextmanager
    def stoppable(self) -> Iterator[None]:
        """Turn a stop inside the block into the status."""
        try:
            with self.clock.catching_interrupts():
                yield
        except Stop as stop:
            if self.status not in CUT_SHORT or stop.status == Status.INTERRUPTED:
                self.status = stop.status

    def score_mean_cost_answer(self) -> None:
        """Offer the answer at the mean costs, unless it is the incumbent or the minorant rules it out."""
        answer, best = self.mean_cost_answer, self.best
        if answer is None:
            return
        least = self.minorant.offset + self.minorant.slope @ answer if self.minorant else -math.inf
        if least < best.value and not np.array_equal(answer, best.decision):
            best.offer(answer)
        self.mean_cost_answer = None

    def final_decision(self) -> Candidate:
        """The best decision and its objective. That is a mere estimate if the incumbent still has no value."""
        self.clock.overtime()
        unscored = self._unscored()
        if not unscored and self.best.value == math.inf:
            unscored = [self._any_decision()]
        with self.stoppable():
            for each in tuple(unscored):
                try:
                    self.best.offer(each.point)
                except NoRecourseError:
                    unscored = [other for other in unscored if other is not each]
        if self.best.value < math.inf:
            return Candidate(self.best.decision, self.best.value)
        with suppress(NoRecourseError):
            if unscored:
                return self._estimated(unscored[0])
        raise self._no_decision()

    def final_bound(self, objective: float) -> float:
        """The bound, or −∞ if something on which it rests was seen to be false."""
        scored = self.is_exact and self.best.value < math.inf
        if self.bound > -math.inf and self.audit.caught:
            self.bound = -math.inf
            self.notes.append(
                "The LMO is not exact: one of its answers was beaten by another. So there is no bound."
            )
        elif scored and self.bound - objective > 1e-6 * abs(objective) + 1e-9 * self.run.scale:
            self.bound = -math.inf
            self.notes.append(
                f"A decision beat the bound from {self._source}, so there is none. "
                "Is the function convex (or concave, if it is maximised), and its gradient right?"
            )
        if objective == 0 and self.proved:
            return objective
        return self.bound if math.isnan(objective) else min(self.bound, objective)

    def _unscored(self) -> list[Candidate]:
        """The feasible decisions that a stop has left without a score, with the most promising first."""
        waiting = [
            self.best.held,
            None if self.mean_cost_answer is None else Candidate(self.mean_cost_answer, math.nan),
        ]
        with Clock().run():  # no decision leaves unchecked, however late it is
            checked = [(self._model.feasible.checked(each.point), each.estimate) for each in waiting if each]
        return [Candidate(decision, estimate) for decision, estimate in checked if decision is not None]

    def _any_decision(self) -> Candidate:
        """Any feasible decision, for a solve that was stopped before it had one."""
        feasible = self._model.feasible
        origin = np.zeros(feasible.dimension)
        with self.stoppable():
            if not lmo_is_mip(feasible):
                self.best.hold(feasible.nearest(origin + 0.5 * feasible.binary))
            elif (rounded := rounded_without_mip(feasible, origin)) is not None:
                self.best.hold(rounded)
            else:
                linear_minimum(feasible, origin, 0, self.best.hold)
        found = self._unscored()
        if not found and _meets_rows_at_origin(feasible):
            self.best.hold(origin)
            found = self._unscored()
        if found:
            return found[0]
        raise self._no_decision()

    def _no_decision(self) -> BaseException:
        if self.status == Status.INTERRUPTED:
            return KeyboardInterrupt()
        if self.status == Status.TIME_LIMIT:
            return NoDecisionError("No decision that meets the constraints was found within time_limit.")
        if self.status == Status.ITERATION_LIMIT:
            return NoDecisionError("No decision that meets the constraints was found within max_iterations.")
        return SolverError(IMPRECISE)

    def _estimated(self, held: Candidate) -> Candidate:
        """`held`, with the best stand-in for its objective that there is still time for."""
        estimates, relaxation = self._model.estimates, self.relaxation
        if (
            relaxation
            and not math.isnan(relaxation.estimate)
            and np.allclose(held.point, self.relaxed, 1e-9, 0)
        ):
            estimates, held = [], Candidate(held.point, relaxation.estimate)
        for tried, (estimate, words) in enumerate(estimates, start=1):
            self.clock.overtime(1 + (LAST_CHANCE - 1) * tried / len(estimates))
            with self.stoppable():
                value = estimate(held.point)
                self.notes.append(f"There was no time to find the worst case: the objective is {words}.")
                return Candidate(held.point, value)
        figure = "unknown" if math.isnan(held.estimate) else "the method's own last estimate"
        self.notes.append(f"There was no time to score the decision: the objective is {figure}.")
        return held

    def _resolution(self) -> float:
        """What counts as no difference from an objective of 0: a trillionth of the least that a variable changes."""
        subgradient, formulation = self._model.subgradient, formulation_of(self._model.feasible)
        if subgradient is None:
            return 0.0
        if self._model.subproblems:
            return 1e-12 * self._model.subproblems.least_cost
        with Clock().run():
            changes = np.abs((self.minorant or subgradient(self.best.decision))[1])
        if formulation:
            changes = changes * np.minimum(1.0, formulation.upper - formulation.lower)[: len(changes)]
        return 1e-12 * float(changes[changes > 0].min()) if changes.any() else 0.0


def _meets_rows_at_origin(feasible: FeasibleSet) -> bool:
    """Only a solver's set has its rows at hand. Writing out those of a large combinatorial set takes seconds."""
    formulation = formulation_of(feasible) if lmo_calls_solver(feasible) else None
    point = None if formulation is None else formulation.checked(np.zeros(len(formulation.lower)))
    return point is not None and not point.any()
