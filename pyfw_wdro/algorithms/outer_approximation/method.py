"""Outer approximation (Duran and Grossmann, 1986) as a step of a solve, for a linear loss on a mixed-integer set.

Each round gives HiGHS a mixed-integer linear program that lies below the objective. Its bound is then a bound of the
problem. Its answers are completed and scored, and the next program is exact at them.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pyfw_wdro.algorithms.base import Algorithm
from pyfw_wdro.algorithms.linear_minimum import linear_minimum
from pyfw_wdro.algorithms.model import Model
from pyfw_wdro.algorithms.outer_approximation.points import Accuracy
from pyfw_wdro.algorithms.outer_approximation.program import outer_program
from pyfw_wdro.algorithms.outer_approximation.tally import NodeTally
from pyfw_wdro.algorithms.outer_approximation.visits import Visits
from pyfw_wdro.algorithms.state import SolveState
from pyfw_wdro.clock import Stop
from pyfw_wdro.errors import EmptySetError, SolverError, UnboundedError
from pyfw_wdro.highs import mip, trust
from pyfw_wdro.linear.constraints import Lazy
from pyfw_wdro.linear.formulation import NO_WHOLE_NUMBERS, Rows
from pyfw_wdro.linear.presolve import tightened
from pyfw_wdro.result import Status
from pyfw_wdro.sets.protocols import constraints_of, formulation_of, lmo_is_mip, without_constraints

# The share of the tolerance that HiGHS may leave open. The rest is for the error of the approximation, if there is one.
_SEARCH_SHARE, _LINEAR_SEARCH_SHARE = 0.7, 0.9
_COMPLETED = 5  # of the points of one search, from the best down
_MARGIN = 1e-7  # a share of the objective by which an incumbent may gain from the tolerances of its rows
# It has stalled after this many searches in a row that find no new integers and leave nearly all of the gap.
_IDLE_SEARCHES = 2
_UNTRUSTED_SEARCHES = 3  # that are worth making for their decisions alone, unless the objective is linear


@dataclass(frozen=True)
class OuterApproximation(Algorithm):
    """Where HiGHS's bound cannot be trusted, or its tolerances leave a gap, `fallback` goes on from its decision."""

    fallback: Sequence[Algorithm] = ()

    def describe(self) -> str:
        return "HiGHS's branch and bound, on an outer approximation of the objective"

    def unsupported(self, model: Model) -> str | None:
        feasible, base = model.feasible, without_constraints(model.feasible)
        formulation = formulation_of(base) if lmo_is_mip(feasible) else None
        if formulation is None:
            return "the LMO is not a MIP"
        if model.structure.mean_costs is None or not model.exact:
            return "the loss is not linear"
        # In the two cases below it could run, but our own tree is faster; see `benchmarks/searches.py`.
        if formulation.separators or any(isinstance(each, Lazy) for each in constraints_of(feasible)):
            return "HiGHS takes no lazy rows, so each of them would need a new search"
        reformulation = model.structure.reformulation
        is_mean_risk = feasible.binary and reformulation is not None and not reformulation.cvar
        if not lmo_is_mip(base) and not (model.is_linear or is_mean_risk):
            return "the objective is the hard part, since the set is easy apart from its constraints"
        return None

    def run(self, model: Model, state: SolveState) -> Status | None:
        if state.proved or state.status == Status.INTERRUPTED:
            return None
        status = _Rounds(model, state).run()
        if status == Status.STALLED:
            for algorithm in self.fallback:
                status = algorithm.run(model, state) or status
        return status


class _Rounds:
    """One run of outer approximation."""

    def __init__(self, model: Model, state: SolveState) -> None:
        formulation = formulation_of(model.feasible)
        assert formulation
        self._model, self._state, self._formulation = model, state, formulation
        self._visits, self._tally = Visits(model, state, formulation), NodeTally.of(state, formulation)
        self._idle_searches = 0
        self._untrusted_searches_left = 1 if model.is_linear else _UNTRUSTED_SEARCHES

    def run(self) -> Status:
        state = self._state
        for vertex in state.start.vertices if state.start else ():
            self._visits.offer(vertex)
        if state.best.value < math.inf:
            self._visits.points.add(state.best.decision, state.best.value)
        try:
            if self._model.is_linear and not self._formulation.separators:
                self._search_as_stated()
            if not self._is_done:
                self._relax()
            while not self._is_done:
                if not self._search():
                    return Status.STALLED
        except SolverError:
            return Status.STALLED
        except EmptySetError:
            if state.best.value == math.inf:
                raise
            # The incumbent meets the rows only within their tolerances.
            return Status.STALLED
        return Status.CONVERGED if state.proved else self._tally.give_up()

    @property
    def _is_done(self) -> bool:
        return self._state.proved or self._tally.is_spent

    def _search_as_stated(self) -> None:
        """A linear objective needs no approximation. If its numbers allow it, HiGHS gets the user's own model."""
        program = outer_program(self._model, self._formulation, self._visits.points, Accuracy(0.0, math.inf))
        if trust.suits_default_tolerances(program.formulation, program.costs):
            gap = _LINEAR_SEARCH_SHARE * self._state.options.tolerance
            limits = mip.SearchLimits(gap=gap, nodes=self._tally.left)
            self._take(mip.search_as_stated(program, limits, self._visits.hold), is_trusted=True)

    def _relax(self) -> None:
        state, visits, size = self._state, self._visits, self._model.feasible.dimension
        try:
            step = visits.relax()
        except UnboundedError:
            # The relaxation may be unbounded although no whole numbers meet the rows, which this call would say.
            linear_minimum(self._model.feasible, np.zeros(size), 0, visits.hold)
            raise
        has_searched = state.bound > -math.inf or state.start is not None
        state.raise_bound(step.bound, "the relaxation")
        if state.best.value < math.inf and len(self._formulation.lower) == size:
            visits.complete(state.best.decision)
        if not has_searched:
            # There may be no good decision yet. Rounding up often keeps the rows satisfied.
            visits.complete(np.where(self._formulation.integer, np.ceil(step.point - 1e-6), step.point))

    def _search(self) -> bool:
        """One search by HiGHS. Says whether another one could come nearer to a proof."""
        state, visits = self._state, self._visits
        formulation, units, is_trusted = self._conditioned()
        start = state.best.decision if state.best.value < math.inf else None
        if not is_trusted and start is not None and self._untrusted_searches_left <= 0:
            return False
        self._untrusted_searches_left -= not is_trusted
        program = outer_program(self._model, formulation, visits.points, self._accuracy())
        # The further columns of the approximation have their units already.
        units = np.pad(units, (0, len(program.costs) - len(units)), constant_values=1.0)
        limits, gap_before = self._limits(), state.best.value - state.bound
        outcome = mip.search(program, units, limits, visits.hold, start)
        is_new = bool(outcome.points) and visits.is_new(outcome.points[-1])
        if outcome.points:
            visits.require(outcome.points[-1])
        self._take(outcome, is_trusted)
        has_progressed = is_new or state.best.value - state.bound < 0.9 * gap_before
        self._idle_searches = (
            0 if has_progressed or outcome.nodes >= limits.nodes else self._idle_searches + 1
        )
        return state.proved or self._idle_searches < _IDLE_SEARCHES

    def _accuracy(self) -> Accuracy:
        value, bound = self._state.best.value, self._state.bound
        if value == math.inf:
            return Accuracy(0.01 * abs(bound) if bound > -math.inf else 0.0, math.inf)
        error = (1 - _SEARCH_SHARE) * self._state.options.tolerance * abs(value)
        return Accuracy(error, value + _MARGIN * abs(value))

    def _limits(self) -> mip.SearchLimits:
        """Without an incumbent an approximation is coarse, so that search only looks for a first decision."""
        is_whole_problem = self._model.is_linear and not self._tally.searches
        if self._state.best.value == math.inf and not is_whole_problem:
            return mip.SearchLimits(points=1)
        return mip.SearchLimits(gap=_SEARCH_SHARE * self._state.options.tolerance, nodes=self._tally.left)

    def _conditioned(self) -> trust.Conditioned:
        """The rows so far, with bounds and big-M coefficients tightened for decisions that may beat the incumbent."""
        costs, constant = self._model.structure.mean_costs, self._model.structure.constant
        assert costs is not None
        value, cutoff = self._state.best.value, None
        if value < math.inf:
            limit = value - constant + _MARGIN * (abs(value) + abs(constant))
            cutoff = Rows.dense(costs[None], -np.inf, limit)
        formulation = tightened(self._formulation.having(self._visits.lazy_rows), cutoff)
        return trust.conditioned(formulation, np.pad(costs, (0, len(formulation.lower) - len(costs))))

    def _take(self, outcome: mip.MipOutcome, is_trusted: bool) -> None:
        """Keep the bound of a search, and score its points."""
        state, best = self._state, self._state.best
        if is_trusted and outcome.bound == best.value == math.inf:
            raise EmptySetError(NO_WHOLE_NUMBERS)
        # The incumbent is a point of the program, so a bound above it shows that HiGHS has gone wrong.
        if is_trusted and outcome.bound <= best.value + _MARGIN * abs(best.value):
            state.raise_bound(min(outcome.bound, best.value), "HiGHS's search")
        self._tally.add(outcome.nodes)
        for point in outcome.points[::-1][:_COMPLETED]:
            if not state.proved:
                self._visits.complete(point)
        self._tally.record()
        if outcome.out_of_time and not state.proved:
            raise Stop(Status.TIME_LIMIT)
