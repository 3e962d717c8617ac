"""The stages that `solve` and `minimize` share: descend on the hull, find a member, prove what can be proved."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

import numpy as np

from pyfw_wdro.arrays import ROUNDING, Array
from pyfw_wdro.clock import Clock, Stop
from pyfw_wdro.errors import EmptySetError, NoDecisionError, NonFiniteError, SolverError
from pyfw_wdro.integer.incumbent import Held, Incumbent, Pool
from pyfw_wdro.integer.search import Search
from pyfw_wdro.linear.description import IMPRECISE
from pyfw_wdro.methods.descent import Descent, descend
from pyfw_wdro.methods.run import Run, frank_wolfe_bound
from pyfw_wdro.methods.table import METHODS, Plan
from pyfw_wdro.pipeline.decision import decide, exchange, repaired, rounded
from pyfw_wdro.pipeline.obvious import linear_minimum
from pyfw_wdro.pipeline.proof import Minorant, relaxation_for
from pyfw_wdro.pipeline.task import Task
from pyfw_wdro.progress import Bar
from pyfw_wdro.result import ActiveSet, Lottery, Result, Status, relative_gap
from pyfw_wdro.sets import audit
from pyfw_wdro.sets.base import FeasibleSet, HasProbes

CUT_SHORT = (Status.TIME_LIMIT, Status.INTERRUPTED)
LAST_CHANCE = 1.6  # times the clock's grace: for a figure that did not fit into the grace itself
_OBVIOUS_NODES = 5000  # of HiGHS's search for the obvious answer, without a time limit
_OBVIOUS_SECONDS = 0.1  # that it gets however short the time limit is


class Stages:
    """Holds the best known state throughout, so that a stop at any moment still gives a result."""

    def __init__(self, task: Task, plan: Plan, clock: Clock, seed: int | None) -> None:
        self._task, self._plan, self._clock = task, plan, clock
        self._generator = np.random.default_rng(seed)
        self._pool = None if task.mixes(task.feasible) else Pool(task.feasible.dimension)
        self._run = Run(
            task.objective, plan, clock, task.feasible.shape, self._pool.add if self._pool else None
        )
        self._best = Incumbent(task.feasible.checked, task.measure, self._resolution)
        self._status, self._audit = Status.CONVERGED, audit.Audit()
        self._search: Search | None = None
        self._gap: float | None = None
        self._below: Minorant | None = None if task.mean_costs is None else (0.0, task.mean_costs)
        self._bound, self._notes = -math.inf, list[str]()
        self._scoring = 0.0  # seconds that scoring one decision took
        self.descent: Descent | None = None  # its point holds any further variables of the method

    def result(self, start: ActiveSet | None, stopped: Status | None = None) -> Result:
        """With `stopped`, the solve was cut short before this point, and only a decision is still wanted."""
        try:
            with self._clock.run(), self._audit.run():
                self._status = stopped or self._status
                if not stopped:
                    with self._stoppable(), Bar("solving", self._state, self._plan.progress):
                        self._work(start)
                return self._report()
        except NonFiniteError as error:
            raise NonFiniteError(f"{str(error).rstrip('.')} at iteration {self._run.iteration}.") from None

    @contextmanager
    def _stoppable(self) -> Iterator[None]:
        """Turn a stop inside the block into the status."""
        try:
            with self._clock.catching_interrupts():
                yield
        except Stop as stop:
            if self._status not in CUT_SHORT or stop.status == Status.INTERRUPTED:
                self._status = stop.status

    def _state(self) -> tuple[float, str]:
        clock, share = self._clock, 0.5 if self._pool else 1.0  # of the bar, for the descent
        if self._search is None:
            done, words = self._run.state()
            return max(share * done, clock.elapsed / (clock.elapsed + clock.remaining)), words
        gap = relative_gap(self._best.value, self._search.bound) if self._best.value < math.inf else 1.0
        digits = math.log(min(1.0, max(gap, 1e-12))) / math.log(min(0.5, max(self._plan.tolerance, 1e-12)))
        words = f"{self._search.nodes} nodes, best {self._best.value:.6g}, gap {gap:.2%}"
        return max((1 + digits) / 2, clock.elapsed / (clock.elapsed + clock.remaining)), words

    def _work(self, start: ActiveSet | None) -> None:
        task, plan, feasible = self._task, self._plan, self._task.feasible
        if task.search:
            self._status = task.search(self._run, self._best, self._generator)
            self._notes += ["The search stopped at its default effort. Pass time_limit for more."] * (
                self._status == Status.ITERATION_LIMIT
            )
            return
        # A stochastic method is for data too large to read at once, so it goes first unless the LMO may stall it.
        postponed = plan.method.stochastic and task.mean_costs is None and not feasible.costly
        if not postponed:
            self._try_obvious()
        if plan.method.name == "bundle" and self._branches_at_once:
            description = feasible.describe()
            assert description
            lower, upper = description.lower[: feasible.dimension], description.upper[: feasible.dimension]
            if not self._proves(self._bound):
                known = self._best.value < math.inf
                self._prove(self._best.decision if known else np.clip(0.5 * feasible.binary, lower, upper))
            return
        relaxed = self._descend(start)
        if not self._pool:
            self._best.hold(relaxed, self._run.value)
        decision = rounded(task, relaxed) if self._pool else repaired(feasible, relaxed)
        self._best.hold(decision, math.nan if self._pool else self._run.value)
        self._best.offer(decision)
        if self._status == Status.INTERRUPTED:  # by the callback, if Ctrl-C has not already set the limit
            self._clock.interrupt()
            self._clock.overtime()
        if postponed and self._status not in CUT_SHORT:
            self._try_obvious()
        for held in self._best.release():
            self._best.offer(held.point)
        self._certify(relaxed)
        if self._pool:
            decide(task, plan, self._best, self._pool, relaxed, self._bound, self._clock, self._generator)
            if (
                plan.prove is not False
                and not self._proves(self._bound)
                and self._status != Status.INTERRUPTED
            ):
                self._below = self._probing_minorant(relaxed) or self._below
                self._prove(self._best.decision if self._best.value < math.inf else relaxed)
        elif not task.convex and start is None and feasible.open_from is None:
            self._best.offer(
                feasible.somewhere(np.ones(feasible.dimension))
            )  # the descent may have left it aside

    def _try_obvious(self) -> None:
        """The LMO at the mean costs. It gets half of the time, so that a hard MIP leaves some for the rest."""
        task, clock, feasible = self._task, self._clock, self._task.feasible
        if feasible.open_from is not None or (task.mean_costs is None and task.mean_gradient is None):
            return
        if (
            feasible.costly and self._plan.effort < 1
        ):  # a fold: its decision is not returned, and a MIP is dear
            return
        endless, found = self._plan.endless(clock.remaining), list[Array]()
        nodes = math.inf if endless else _OBVIOUS_NODES
        try:
            with Clock(max(clock.remaining / 2, _OBVIOUS_SECONDS)).run():
                if task.mean_costs is not None:
                    self._bound = linear_minimum(feasible, task.mean_costs, nodes, found.append)
                elif task.mean_gradient:
                    linear_minimum(feasible, np.ones(feasible.dimension), 0, found.append)
                    linear_minimum(feasible, task.mean_gradient(found[-1]), nodes, found.append)
        except Stop:
            self._notes.append("The LMO at the mean costs did not finish within half of the time limit.")
        finally:
            if found:
                self._best.hold(found[-1])
        if found and task.exact:  # an estimate can take longer than the descent, so it waits until the end
            began = clock.elapsed
            self._best.offer(found[-1])
            self._scoring = clock.elapsed - began

    def _proves(self, bound: float) -> bool:
        return self._task.exact and bound >= self._best.cutoff(self._plan.tolerance)

    def _resolution(self) -> float:
        """What counts as no difference from an objective of 0: a trillionth of the least that a variable changes."""
        task, description = self._task, self._task.feasible.describe()
        if task.objective.tangent is None:
            return 0.0
        with Clock().run():
            changes = np.abs(
                self._below[1] if self._below else task.objective.tangent(self._best.decision)[1]
            )
        if description:
            changes = changes * np.minimum(1.0, description.upper - description.lower)[: len(changes)]
        return 1e-12 * float(changes[changes > 0].min()) if changes.any() else 0.0

    @property
    def _branches_at_once(self) -> bool:
        """On the linear program, where each call of the LMO would be a search of its own or each tangent is dear."""
        task, structure = self._task, self._task.objective.structure
        if self._plan.prove is False or not self._pool:
            return False
        if structure and structure.parts:
            return task.feasible.describe() is not None
        return task.feasible.costly and task.exact

    def _descend(self, start: ActiveSet | None) -> Array:
        task, run, clock = self._task, self._run, self._clock
        if (
            clock.remaining < math.inf
        ):  # half for the search among members, or else enough to score the answer
            clock.reserve(min(clock.remaining / 2, math.inf if self._pool else 2 * self._scoring))
        if self._pool and run.objective.widen and task.convex and self._plan.prove is not False:
            # Corners make the last digits dear, and the search for a proof has no use for them.
            run.switch(replace(run.plan, tolerance=max(run.plan.tolerance, 1e-3)))
        descent = descend(run, task.searched, start)
        if self._needs_cuts(descent):
            self._notes.append("Frank-Wolfe stalled on a corner, and the bundle method went on from there.")
            run.switch(replace(run.plan, method=METHODS["bundle"]))
            descent = descend(run, task.searched, ActiveSet.at(descent.point), trusted=True)
        self.descent, self._status, self._bound = descent, descent.status, max(self._bound, run.bound)
        out_of_time = self._status == Status.INTERRUPTED or (
            self._status == Status.TIME_LIMIT and not self._pool
        )
        clock.overtime(1.0 if out_of_time else 0.0)
        return descent.point[: task.feasible.dimension].copy()

    def _needs_cuts(self, descent: Descent) -> bool:
        """Whether Frank-Wolfe ended without a proof on a convex function where the bundle method may find one."""
        run, objective = self._run, self._run.objective
        if not objective.convex or self._pool or self._plan.method.name in ("bundle", "lbfgs"):
            return False
        if descent.status == Status.STALLED and (run.cornered or objective.widen):
            return True
        structured = objective.widen or objective.structure
        ended = descent.status in (Status.STALLED, Status.CONVERGED) and run.bound > -math.inf
        return (
            bool(structured)
            and ended
            and relative_gap(run.value, run.bound) > max(self._plan.tolerance, 1e-9)
        )

    def _certify(self, relaxed: Array) -> None:
        """The true gap at the last point, whatever the method believed."""
        task = self._task
        if task.objective.tangent is None or task.feasible.open_from is not None:
            return
        value, gradient = task.objective.tangent(relaxed)
        vertex = task.feasible.vertex(gradient)
        self._gap = max(0.0, float(gradient @ (relaxed - vertex)))
        if task.convex:
            bound = frank_wolfe_bound(task.feasible, relaxed, value, gradient, self._gap, vertex)
            self._bound, self._below = max(self._bound, bound), _minorant(relaxed, value, gradient)
        if self._status == Status.STALLED and self._run.converged(value, min(self._gap, value - self._bound)):
            self._status = Status.CONVERGED
        if self._pool:
            self._pool.add(vertex)

    def _probing_minorant(self, relaxed: Array) -> Minorant | None:
        """A linear function under the objective. A softened tangent, less its slack, beats one from a corner."""
        objective = self._run.objective
        if not isinstance(self._task.feasible, HasProbes):  # nothing else has a use for it
            return None
        if not objective.convex or self._plan.method.stochastic:
            return None
        value, gradient = objective.evaluate(relaxed)
        slack = objective.widen(value, 0.0)[0] if objective.widen else 0.0
        return _minorant(relaxed, value - slack, gradient)

    def _prove(self, start: Array) -> None:
        plan, clock = self._plan, self._clock
        try:
            relaxation = relaxation_for(self._task, plan, self._best, start, self._below, clock)
        except EmptySetError:
            if self._best.value == math.inf:
                raise
            self._bound = self._best.value  # every other decision was seen to lose
            return
        if relaxation is None:
            if plan.prove:
                self._notes.append("No proof is possible for this loss and set; see docs/proofs.md.")
            return
        self._search = Search(relaxation, self._best, self._bound, plan.tolerance)
        # Without a descent, a first decision may still have to be found, and local search has not seen it.
        if self.descent is None and not self._search.run(clock, 0.0):
            exchange(self._task, self._best, self._generator, plan.effort)
        endless = plan.endless(clock.remaining)
        finished = self._search.run(clock, math.inf if endless else plan.effort * relaxation.effort)
        self._status = Status.CONVERGED if finished else Status.ITERATION_LIMIT
        if not finished:
            self._notes.append(
                "The search for a proof stopped at its default effort. Pass time_limit, or prove=True to finish it "
                "(--time-limit or --prove on the command line)."
            )

    def _final_decision(self) -> Held:
        """The best decision with its objective. That is an estimate only if the incumbent has no value."""
        best, clock = self._best, self._clock
        with Clock().run():  # no decision leaves unchecked, however late it is
            held = best.release()
        clock.overtime()
        if not held and best.value == math.inf:
            held = self._any_decision()
        with self._stoppable():
            for each in held:
                best.offer(each.point)
        if best.value < math.inf:
            return Held(best.decision, best.value)
        for share, (estimate, words) in enumerate(self._task.estimates, start=1):
            clock.overtime(1 + (LAST_CHANCE - 1) * share / len(self._task.estimates))
            with self._stoppable():
                value = estimate(held[0].point)
                self._notes.append(f"There was no time to find the worst case: the objective is {words}.")
                return Held(held[0].point, value)
        figure = "unknown" if math.isnan(held[0].estimate) else "the method's own last estimate"
        self._notes.append(f"There was no time to score the decision: the objective is {figure}.")
        return held[0]

    def _any_decision(self) -> list[Held]:
        best, feasible = self._best, self._task.feasible
        origin = np.zeros(feasible.dimension)
        with self._stoppable():
            if feasible.costly:
                linear_minimum(feasible, origin, 0, best.hold)
            else:
                best.hold(feasible.nearest(origin + 0.5 * feasible.binary))
        with Clock().run():
            held = best.release()
            if not held and _holds_origin(feasible):
                held = [Held(origin, math.nan)]
        if held:
            return held
        if self._status == Status.INTERRUPTED:
            raise KeyboardInterrupt
        if self._status == Status.TIME_LIMIT:
            raise NoDecisionError("No decision that meets the constraints was found within time_limit.")
        raise SolverError(IMPRECISE)

    def _safe_bound(self, objective: float) -> float:
        """The best bound, unless the solve has seen that something on which it rests is false."""
        bound = max(self._bound, self._run.bound, self._search.bound if self._search else -math.inf)
        if bound == -math.inf:
            return bound
        if self._audit.caught:
            self._notes.append(
                "The LMO is not exact: one of its answers was beaten by another. So there is no bound."
            )
            return -math.inf
        if not self._task.exact or self._best.value == math.inf:
            return bound if math.isnan(objective) else min(bound, objective)
        if bound - objective > 1e-6 * abs(objective) + 1e-9 * self._run.scale:
            self._notes.append(
                "A decision beat the lower bound, so there is none. Is the function convex, and its gradient right?"
            )
            return -math.inf
        return objective if not objective and self._proves(bound) else min(bound, objective)

    def _report(self) -> Result:
        task, plan, feasible = self._task, self._plan, self._task.feasible
        decision, objective = self._final_decision()
        bound, history = self._safe_bound(objective), self._run.history()
        search = self._search.history(self._clock.elapsed) if self._search else None
        if bound == -math.inf:
            for trace in (history, search or history):
                trace["bound"][:] = math.nan
        proved = self._proves(bound)
        if self._pool and feasible.convex is None:
            self._notes.append(
                "The decision is a point that the LMO returned. If the set is convex, declare convex=True."
            )
        relaxed = self.descent.point[: feasible.dimension] if self.descent else decision
        active = self.descent.active_set if self.descent and task.searched is feasible else None
        active = active and replace(active, shape=feasible.shape)
        return Result(
            decision=decision.reshape(feasible.shape).copy(),
            relaxed=relaxed.reshape(feasible.shape).copy(),
            objective=float(objective),
            objective_is_exact=task.exact and self._best.value < math.inf,
            lower_bound=float(bound) if bound > -math.inf else None,
            status=Status.OPTIMAL if proved and self._status not in CUT_SHORT else self._status,
            engine=plan.engine,
            method=plan.method.name,
            iterations=self._run.iteration,
            seconds=self._clock.elapsed,
            history=history,
            nodes=self._search.nodes if self._search else 0,
            search=search,
            frank_wolfe_gap=self._gap,
            active_set=active,
            lottery=self._lottery(active),
            notes=tuple(self._notes),
        )

    def _lottery(self, active: ActiveSet | None) -> Lottery | None:
        task = self._task
        if not (task.lottery and self._pool and active):
            return None
        self._clock.overtime(LAST_CHANCE)
        with suppress(Stop):
            for index in range(len(active.weights)):  # a warm start or a flow may not be a member
                vertex = active.vertex(index).reshape(-1)
                trusted = vertex in self._pool and not task.feasible.overshoots
                if not trusted and not (
                    task.feasible.binary and np.array_equal(task.feasible.nearest(vertex), vertex)
                ):
                    return None
            return Lottery(active, task.measure(active.point.reshape(-1)))
        return None


def _holds_origin(feasible: FeasibleSet) -> bool:
    description = None if feasible.rising else feasible.describe()
    if description is None:
        return False
    point = description.checked(np.zeros(len(description.lower)))
    return point is not None and not point.any() and feasible.checked(point[: feasible.dimension]) is not None


def _minorant(point: Array, value: float, gradient: Array) -> Minorant:
    rounding = ROUNDING * (abs(value) + float(np.abs(gradient) @ np.abs(point)))
    return value - float(gradient @ point) - rounding, gradient
