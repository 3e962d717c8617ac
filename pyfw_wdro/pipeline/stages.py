"""The stages that `solve` and `minimize` share: descend on the hull, find a member, prove what can be proved."""

import math
from dataclasses import replace

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.clock import Clock, Stop
from pyfw_wdro.errors import NonFiniteError
from pyfw_wdro.integer.incumbent import Incumbent, Pool
from pyfw_wdro.integer.search import Search
from pyfw_wdro.methods.descent import Descent, descend
from pyfw_wdro.methods.run import Run
from pyfw_wdro.methods.table import METHODS, Plan
from pyfw_wdro.pipeline.decision import decide, exchange, rounded
from pyfw_wdro.pipeline.proof import relaxation_for
from pyfw_wdro.pipeline.task import Task
from pyfw_wdro.progress import Bar
from pyfw_wdro.result import ActiveSet, Lottery, Result, Status, relative_gap
from pyfw_wdro.sets.base import HasProbes

GRACE = 0.2  # seconds in which a stopped run may still pick and score its decision
CUT_SHORT = (Status.TIME_LIMIT, Status.INTERRUPTED)


class Stages:
    """Holds the best known state throughout, so that a stop at any moment still gives a result."""

    def __init__(self, task: Task, plan: Plan, clock: Clock, seed: int | None) -> None:
        self._task, self._plan, self._clock = task, plan, clock
        self._generator = np.random.default_rng(seed)
        self._pool = None if task.mixes(task.feasible) else Pool(task.feasible.dimension)
        self._run = Run(
            task.objective, plan, clock, task.feasible.shape, self._pool.add if self._pool else None
        )
        self._best, self._status = Incumbent(task.measure), Status.CONVERGED
        self._search: Search | None = None
        self._gap: float | None = None
        self._bound, self._notes = -math.inf, list[str]()
        self.descent: Descent | None = None  # its point holds any further variables of the method

    def result(self, start: ActiveSet | None) -> Result:
        try:
            try:
                with Bar("solving", self._state, self._plan.progress):
                    self._work(start)
            except Stop as stop:
                self._status = self._status if self._status in CUT_SHORT else stop.status
            except KeyboardInterrupt:
                self._status = Status.INTERRUPTED
            return self._report()
        except NonFiniteError as error:
            raise NonFiniteError(f"{str(error).rstrip('.')} at iteration {self._run.iteration}.") from None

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
        if plan.method.name == "bundle" and self._branches_at_once:
            description = feasible.describe()
            assert description
            lower, upper = description.lower[: feasible.dimension], description.upper[: feasible.dimension]
            self._prove(np.clip(0.5 * feasible.binary, lower, upper))
            return
        relaxed = self._descend(start)
        self._best.hold(rounded(task, relaxed) if self._pool else relaxed)
        self._best.offer(self._best.decision)
        self._certify(relaxed)
        if self._pool:
            decide(task, plan, self._best, self._pool, relaxed, self._bound, self._clock, self._generator)
            proved = relative_gap(self._best.value, self._bound) <= plan.tolerance
            if plan.prove is not False and not proved and self._status not in CUT_SHORT:
                self._prove(self._best.decision, self._below(relaxed))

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
        saved = clock.remaining / 2 if self._pool else 0.0  # for the search among members
        if saved < math.inf:
            clock.allow(clock.remaining - saved)
        if self._pool and run.objective.widen and task.convex and self._plan.prove is not False:
            # Corners make the last digits dear, and the search for a proof has no use for them.
            run.switch(replace(run.plan, tolerance=max(run.plan.tolerance, 1e-3)))
        descent = descend(run, task.searched, start)
        if descent.status == Status.STALLED and (run.cornered or run.objective.widen) and self._may_cut:
            self._notes.append("Frank-Wolfe stalled on a corner, and the bundle method went on from there.")
            run.switch(replace(run.plan, method=METHODS["bundle"]))
            descent = descend(run, task.searched, ActiveSet.at(descent.point), trusted=True)
        self.descent, self._status, self._bound = descent, descent.status, run.bound
        left = 0.0 if self._status == Status.INTERRUPTED else clock.remaining + saved
        clock.allow(max(left, GRACE) if self._status in CUT_SHORT else left)
        return descent.point[: task.feasible.dimension].copy()

    @property
    def _may_cut(self) -> bool:
        return self._task.objective.convex and not self._pool and self._plan.method.name != "bundle"

    def _certify(self, relaxed: Array) -> None:
        """The true gap at the last point, whatever the method believed."""
        task = self._task
        if task.objective.tangent is None or task.feasible.open_from is not None:
            return
        value, gradient = task.objective.tangent(relaxed)
        vertex = task.feasible.vertex(gradient)
        self._gap = max(0.0, float(gradient @ (relaxed - vertex)))
        if task.convex:
            self._bound = max(self._bound, value - self._gap)
        if self._status == Status.STALLED and self._run.converged(value, min(self._gap, value - self._bound)):
            self._status = Status.CONVERGED
        if self._pool:
            self._pool.add(vertex)

    def _below(self, relaxed: Array) -> tuple[float, Array] | None:
        """A linear function under the objective. A softened tangent, less its slack, beats one from a corner."""
        objective = self._run.objective
        if not isinstance(self._task.feasible, HasProbes):  # nothing else has a use for it
            return None
        if not objective.convex or self._plan.method.stochastic:
            return None
        value, gradient = objective.evaluate(relaxed)
        slack = objective.widen(value, 0.0)[0] if objective.widen else 0.0
        return value - slack - float(gradient @ relaxed), gradient

    def _prove(self, start: Array, below: tuple[float, Array] | None = None) -> None:
        plan, clock = self._plan, self._clock
        relaxation = relaxation_for(self._task, plan, self._best, start, below, clock)
        if relaxation is None:
            if plan.prove:
                self._notes.append("No proof is possible for this loss and set; see docs/proofs.md.")
            return
        self._search = Search(relaxation, self._best, self._bound, plan.tolerance)
        if self._best.value == math.inf and not self._search.run(
            clock, -1.0
        ):  # a first member, to improve by exchanges
            exchange(self._task, self._best, clock, self._generator, plan.effort)
        endless = plan.endless(clock.remaining)
        finished = self._search.run(clock, math.inf if endless else plan.effort * relaxation.effort)
        self._status = Status.CONVERGED if finished else Status.ITERATION_LIMIT
        if not finished:
            self._notes.append(
                "The search for a proof stopped at its default effort. Pass time_limit, or prove=True to finish it "
                "(--time-limit or --prove on the command line)."
            )

    def _report(self) -> Result:
        task, plan, best, feasible = self._task, self._plan, self._best, self._task.feasible
        self._clock.allow(math.inf)
        if not best.held:
            best.hold(feasible.nearest(np.full(feasible.dimension, 0.5 * feasible.binary)))
        if best.value == math.inf and task.hasten:
            objective = task.hasten(best.decision)
            self._notes.append(
                "There was no time to find the worst case: the objective is a rough underestimate."
            )
        else:  # incremental updates and cuts gather rounding errors
            again = best.value == math.inf or (task.exact and (task.terms or self._search))
            objective = task.measure(best.decision) if again else best.value
        bound = min(
            objective, max(self._bound, self._run.bound, self._search.bound if self._search else -math.inf)
        )
        proved = task.exact and relative_gap(objective, bound) <= plan.tolerance
        if self._pool and feasible.convex is None:
            self._notes.append(
                "The decision is a point that the LMO returned. If the set is convex, declare convex=True."
            )
        relaxed = self.descent.point[: feasible.dimension] if self.descent else best.decision
        active = self.descent.active_set if self.descent and task.searched is feasible else None
        active = active and replace(active, shape=feasible.shape)
        return Result(
            decision=best.decision.reshape(feasible.shape).copy(),
            relaxed=relaxed.reshape(feasible.shape).copy(),
            objective=float(objective),
            objective_is_exact=task.exact,
            lower_bound=float(bound) if bound > -math.inf else None,
            status=Status.OPTIMAL if proved and self._status not in CUT_SHORT else self._status,
            engine=plan.engine,
            method=plan.method.name,
            iterations=self._run.iteration,
            seconds=self._clock.elapsed,
            history=self._run.history(),
            nodes=self._search.nodes if self._search else 0,
            search=self._search.history(self._clock.elapsed) if self._search else None,
            frank_wolfe_gap=self._gap,
            active_set=active,
            lottery=self._lottery(active),
            notes=tuple(self._notes),
        )

    def _lottery(self, active: ActiveSet | None) -> Lottery | None:
        task = self._task
        if not (task.lottery and self._pool and active):
            return None
        for index in range(len(active.weights)):  # a warm start or a flow may not be a member
            vertex = active.vertex(index).reshape(-1)
            trusted = vertex in self._pool and not task.feasible.overshoots
            if not trusted and not (
                task.feasible.binary and np.array_equal(task.feasible.nearest(vertex), vertex)
            ):
                return None
        return Lottery(active, task.measure(active.point.reshape(-1)))
