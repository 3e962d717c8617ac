"""The stages that `solve` and `minimize` share: descend on the hull, find a member, prove what can be proved."""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from pyfw_wdro.algorithms.branch_and_bound.tree import BranchAndBound
from pyfw_wdro.algorithms.descent import Descent, descend
from pyfw_wdro.algorithms.incumbent import VertexPool
from pyfw_wdro.algorithms.run import Run, frank_wolfe_bound
from pyfw_wdro.algorithms.table import METHODS, Plan
from pyfw_wdro.arrays import Array, rounding_error
from pyfw_wdro.clock import Clock, Stop
from pyfw_wdro.errors import EmptySetError, NonFiniteError, SolverError
from pyfw_wdro.pipeline.decision import decide, exchange, repaired, rounded
from pyfw_wdro.pipeline.obvious import linear_minimum
from pyfw_wdro.pipeline.proof import Minorant, relaxation_for
from pyfw_wdro.pipeline.state import CUT_SHORT, LAST_CHANCE, SolveState
from pyfw_wdro.pipeline.task import Task
from pyfw_wdro.progress import Bar
from pyfw_wdro.result import ActiveSet, Lottery, Result, Status, relative_gap
from pyfw_wdro.sets.base import HasProbes

_OBVIOUS_NODES = 5000  # of HiGHS's search for the obvious answer, without a time limit
_OBVIOUS_SECONDS = 0.1  # that it gets however short the time limit is


class Stages:
    """Holds the best known state throughout, so that a stop at any moment still gives a result."""

    def __init__(self, task: Task, plan: Plan, clock: Clock, seed: int | None) -> None:
        self._task, self._plan, self._clock = task, plan, clock
        self._generator = np.random.default_rng(seed)
        self._pool = None if task.mixes(task.feasible) else VertexPool(task.feasible.dimension)
        self._run = Run(
            task.objective, plan, clock, task.feasible.shape, self._pool.add if self._pool else None
        )
        self._state = SolveState(task, plan.tolerance, clock)
        self._best = self._state.best
        self._search: BranchAndBound | None = None
        self._gap: float | None = None
        self._scoring = 0.0  # seconds that scoring one decision took
        self.descent: Descent | None = None  # its point holds any further variables of the method

    def result(self, start: ActiveSet | None, stopped: Status | None = None) -> Result:
        """With `stopped`, the solve was cut short before this point, and only a decision is still wanted."""
        state = self._state
        try:
            with self._clock.run(), state.audit.run():
                if stopped:
                    state.status = stopped
                else:
                    with state.stoppable(), Bar("solving", self._progress, self._plan.progress):
                        self._work(start)
                return self._report()
        except NonFiniteError as error:
            raise NonFiniteError(f"{str(error).rstrip('.')} at iteration {self._run.iteration}.") from None

    def _progress(self) -> tuple[float, str]:
        clock, share = self._clock, 0.5 if self._pool else 1.0  # of the bar, for the descent
        if self._search is None:
            done, words = self._run.state()
            return max(share * done, clock.elapsed / (clock.elapsed + clock.remaining)), words
        gap = relative_gap(self._best.value, self._search.bound) if self._best.value < math.inf else 1.0
        digits = math.log(min(1.0, max(gap, 1e-12))) / math.log(min(0.5, max(self._plan.tolerance, 1e-12)))
        words = f"{self._search.nodes} nodes, best {self._best.value:.6g}, gap {gap:.2%}"
        return max((1 + digits) / 2, clock.elapsed / (clock.elapsed + clock.remaining)), words

    def _work(self, start: ActiveSet | None) -> None:
        task, plan, feasible, state = self._task, self._plan, self._task.feasible, self._state
        if task.search:
            state.status = task.search(self._run, self._best, self._generator)
            if state.status == Status.ITERATION_LIMIT:
                state.notes.append("The search stopped at its default effort. Pass time_limit for more.")
            return
        # A stochastic method is for data too large to read at once, so it goes first unless the LMO may stall it.
        postponed = plan.method.stochastic and task.mean_costs is None and not feasible.costly
        if not postponed:
            self._try_obvious()
        if plan.method.name == "bundle" and self._branches_at_once:
            formulation = feasible.formulation()
            assert formulation
            lower, upper = formulation.lower[: feasible.dimension], formulation.upper[: feasible.dimension]
            self._prove(np.clip(0.5 * feasible.binary, lower, upper))
            return
        relaxed = self._descend(start)
        self._score(relaxed)
        if postponed and state.status not in CUT_SHORT:
            self._try_obvious()
        if state.status in CUT_SHORT:  # there may be no time for both
            state.score_obvious()
        self._certify(relaxed)
        state.score_obvious()
        if self._pool:
            decide(task, plan, self._best, self._pool, relaxed, state.bound, self._clock, self._generator)
            if plan.prove is not False and not state.proved and state.status != Status.INTERRUPTED:
                state.minorant = self._probing_minorant(relaxed) or state.minorant
                self._prove(relaxed)
        elif not task.convex and start is None and feasible.open_from is None:
            # The descent may have passed over its first vertex as stationary, and it may still be the best.
            self._best.offer(feasible.somewhere(np.ones(feasible.dimension)))

    def _try_obvious(self) -> None:
        """The LMO at the mean costs. It gets half of the time, so that a hard MIP leaves some for the rest."""
        task, clock, feasible, state = self._task, self._clock, self._task.feasible, self._state
        in_fold = self._plan.effort < 1  # a fold's decision is not returned, so it is not worth a MIP
        if feasible.open_from is not None or (feasible.costly and in_fold):
            return
        nodes = math.inf if self._plan.endless(clock.remaining) else _OBVIOUS_NODES

        def keep(answer: Array) -> None:
            state.obvious = answer

        try:
            with Clock(max(clock.remaining / 2, _OBVIOUS_SECONDS)).run(), suppress(SolverError):
                if task.mean_costs is not None:
                    state.raise_bound(linear_minimum(feasible, task.mean_costs, nodes, keep))
                elif task.mean_gradient:
                    linear_minimum(feasible, np.ones(feasible.dimension), 0, keep)
                    assert state.obvious is not None
                    linear_minimum(feasible, task.mean_gradient(state.obvious), nodes, keep)
        except Stop:
            state.notes.append("The LMO at the mean costs did not finish within half of the time limit.")
        if task.exact:  # an estimate can take longer than the descent, so it waits until that has ended
            began = clock.elapsed
            state.score_obvious()
            self._scoring = clock.elapsed - began

    def _score(self, relaxed: Array) -> None:
        """Offer the decision that the descent has led to."""
        task, best = self._task, self._best
        if self._pool:
            decision, estimate = rounded(task, relaxed), math.nan
        else:
            best.hold(relaxed, self._run.value)
            decision, estimate = repaired(task.feasible, relaxed), self._run.value
        best.hold(decision, estimate)
        best.offer(decision)
        # A callback's stop, unlike Ctrl-C, has waited for that score.
        if self._state.status == Status.INTERRUPTED:
            self._clock.interrupt()
            self._clock.overtime()

    @property
    def _branches_at_once(self) -> bool:
        """On the linear program, where each call of the LMO would be a search of its own or each tangent is dear."""
        task, structure = self._task, self._task.objective.structure
        if self._plan.prove is False or not self._pool:
            return False
        dear = (structure and structure.parts) or (task.feasible.costly and task.exact)
        return bool(dear) and task.feasible.formulation() is not None

    def _descend(self, start: ActiveSet | None) -> Array:
        task, run, clock, state = self._task, self._run, self._clock, self._state
        if clock.remaining < math.inf:
            # Half of the time is kept for the search among members, or else enough to score the answer.
            clock.reserve(min(clock.remaining / 2, math.inf if self._pool else 2 * self._scoring))
        if self._pool and run.objective.widen and task.convex and self._plan.prove is not False:
            # Corners make the last digits dear, and the search for a proof has no use for them.
            run.switch(replace(run.plan, tolerance=max(run.plan.tolerance, 1e-3)))
        descent = descend(run, task.searched, start)
        if self._needs_cuts(descent):
            state.notes.append("Frank-Wolfe stalled on a corner, and the bundle method went on from there.")
            run.switch(replace(run.plan, method=METHODS["bundle"]))
            descent = descend(run, task.searched, ActiveSet.at(descent.point), trusted=True)
        self.descent, state.status = descent, descent.status
        state.raise_bound(run.bound)
        out_of_time = state.status == Status.INTERRUPTED or (state.status in CUT_SHORT and not self._pool)
        clock.overtime(1.0 if out_of_time else 0.0)
        return descent.point[: task.feasible.dimension].copy()

    def _needs_cuts(self, descent: Descent) -> bool:
        """Whether Frank-Wolfe ended without a proof on a convex function where the bundle method may find one."""
        run, objective = self._run, self._run.objective
        if not objective.convex or self._pool or self._plan.method.name in ("bundle", "lbfgs"):
            return False
        if descent.status == Status.STALLED and (run.cornered or objective.widen):
            return True
        # A wide set or a huge cost can also make a gap look negligible while it is large beside the value.
        unproved = max(self._plan.tolerance, 1e-9) < relative_gap(run.value, run.bound) < math.inf
        ended = descent.status in (Status.STALLED, Status.CONVERGED)
        return bool(objective.widen or objective.structure) and ended and unproved

    def _certify(self, relaxed: Array) -> None:
        """The true gap at the last point, whatever the method believed."""
        task, state = self._task, self._state
        if task.objective.subgradient is None or task.feasible.open_from is not None:
            return
        value, gradient = task.objective.subgradient(relaxed)
        vertex = task.feasible.vertex(gradient)
        self._gap = max(0.0, float(gradient @ (relaxed - vertex)))
        if task.convex:
            state.raise_bound(frank_wolfe_bound(task.feasible, relaxed, value, gradient, self._gap, vertex))
            state.minorant = _minorant(relaxed, value, gradient)
        if state.status == Status.STALLED and self._run.converged(value, min(self._gap, value - state.bound)):
            state.status = Status.CONVERGED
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
        smoothing_error = objective.widen(value, 0.0)[0] if objective.widen else 0.0
        return _minorant(relaxed, value - smoothing_error, gradient)

    def _prove(self, near: Array) -> None:
        """Branch and bound, from the incumbent or else from the point `near`."""
        task, plan, clock, state, best = self._task, self._plan, self._clock, self._state, self._best
        if state.proved:
            return
        start = best.decision if best.value < math.inf else near
        try:
            relaxation = relaxation_for(task, plan, best, start, state.minorant, clock)
        except EmptySetError:
            if best.value == math.inf:
                raise
            state.raise_bound(best.value)  # every other decision was seen to lose
            return
        if relaxation is None:
            if plan.prove:
                state.notes.append("No proof is possible for this loss and set; see docs/proofs.md.")
            return
        self._search = BranchAndBound(relaxation, best, state.bound, plan.tolerance)
        # Without a descent, a first decision may still have to be found, and local search has not seen it.
        if self.descent is None and not self._search.run(clock, 0.0):
            exchange(task, best, self._generator, plan.effort)
        endless = plan.endless(clock.remaining)
        finished = self._search.run(clock, math.inf if endless else plan.effort * relaxation.effort)
        state.status = Status.CONVERGED if finished else Status.ITERATION_LIMIT
        if not finished:
            state.notes.append(
                "The search for a proof stopped at its default effort. Pass time_limit, or prove=True to finish it "
                "(--time-limit or --prove on the command line)."
            )

    def _report(self) -> Result:
        task, plan, feasible, state = self._task, self._plan, self._task.feasible, self._state
        decision, objective = state.final_decision()
        state.raise_bound(max(self._run.bound, self._search.bound if self._search else -math.inf))
        bound, history = state.final_bound(objective, self._run.scale), self._run.history()
        search = self._search.history(self._clock.elapsed) if self._search else None
        if bound == -math.inf:
            for trace in (history, search or history):
                trace["bound"][:] = math.nan
        if self._pool and feasible.convex is None:
            state.notes.append(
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
            status=Status.OPTIMAL if state.proved and state.status not in CUT_SHORT else state.status,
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
            notes=tuple(state.notes),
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


def _minorant(point: Array, value: float, gradient: Array) -> Minorant:
    rounding = rounding_error(value, gradient, point)
    return value - float(gradient @ point) - rounding, gradient
