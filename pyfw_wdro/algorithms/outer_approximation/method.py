"""Outer approximation (Duran and Grossmann, 1986) as a step of a solve, for a linear loss on a mixed-integer set.

Each round gives HiGHS a mixed-integer linear program that lies below the objective. Its bound is then a bound of the
problem. Its answers are completed and scored, and the next program is exact at them.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pyfw_wdro.algorithms.base import Algorithm
from pyfw_wdro.algorithms.linear_minimum import linear_minimum
from pyfw_wdro.algorithms.model import Model
from pyfw_wdro.algorithms.outer_approximation.completion import ContinuousSolver
from pyfw_wdro.algorithms.outer_approximation.points import Accuracy, Points
from pyfw_wdro.algorithms.outer_approximation.program import outer_program
from pyfw_wdro.algorithms.outer_approximation.tally import NodeTally
from pyfw_wdro.algorithms.state import SolveState
from pyfw_wdro.arrays import Array
from pyfw_wdro.clock import Stop
from pyfw_wdro.errors import EmptySetError, SolverError, UnboundedError
from pyfw_wdro.highs import mip, trust
from pyfw_wdro.linear.constraints import Lazy
from pyfw_wdro.linear.formulation import NO_WHOLE_NUMBERS, Rows
from pyfw_wdro.linear.presolve import tightened
from pyfw_wdro.result import Status
from pyfw_wdro.sets.protocols import constraints_of, formulation_of, lmo_is_mip, without_constraints

_SEARCH_SHARE = (
    0.7  # of the tolerance, that HiGHS may leave open. The rest is for the error of the approximation.
)
_LINEAR_SEARCH_SHARE = 0.9  # the same where there is no such error
_COMPLETED = 5  # of the points of one search, from the best down
_MARGIN = 1e-9  # a share of the objective that covers its rounding errors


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
    def __init__(self, model: Model, state: SolveState) -> None:
        formulation = formulation_of(model.feasible)
        assert formulation
        self._model, self._state, self._formulation = model, state, formulation
        self._size, self._tolerance = model.feasible.dimension, state.options.tolerance
        self._points, self._tally = Points(), NodeTally.of(state, formulation)
        self._untrusted_searches = 0
        self._lazy_rows: list[Rows] = []
        self._completed: set[bytes] = set()  # values of the integer variables

    def run(self) -> Status:
        state, best = self._state, self._state.best
        for vertex in state.start.vertices if state.start else ():
            self._offer(self._model.feasible.checked(vertex))
        if best.value < math.inf:
            self._points.add(best.decision, best.value)
        if self._model.is_linear and not self._formulation.separators:
            self._search_as_stated()
        can_go_on = state.proved or self._tally.is_spent or self._relax()
        while can_go_on and not state.proved and not self._tally.is_spent:
            can_go_on = self._search()
        if state.proved:
            return Status.CONVERGED
        return self._tally.give_up() if can_go_on else Status.STALLED

    def _search_as_stated(self) -> None:
        """A linear objective needs no approximation. If its numbers allow it, HiGHS gets the user's own model."""
        program = outer_program(self._model, self._formulation, self._points, Accuracy(0.0, math.inf))
        if trust.suits_default_tolerances(program.formulation, program.costs):
            limits = mip.SearchLimits(gap=_LINEAR_SEARCH_SHARE * self._tolerance, nodes=self._tally.left)
            self._take(mip.search_as_stated(program, limits, self._hold), is_trusted=True)

    def _relax(self) -> bool:
        """Solve the continuous relaxation, which shows where the first cuts should go. False if that fails."""
        try:
            step = self._continuous.relaxation()
        except SolverError:
            return False
        except UnboundedError:
            # The relaxation may be unbounded although no whole numbers meet the rows, which this call would say.
            linear_minimum(self._model.feasible, np.zeros(self._size), 0, self._hold)
            raise
        self._state.raise_bound(step.bound, "the relaxation")
        self._visit(step.point)
        best = self._state.best
        if best.value < math.inf and len(self._formulation.lower) == self._size:
            self._complete(best.decision)
        return True

    def _search(self) -> bool:
        """One search by HiGHS. Says whether another one could come nearer to a proof."""
        best, (formulation, units, is_trusted) = self._state.best, self._conditioned()
        start = best.decision if best.value < math.inf else None
        if not is_trusted and start is not None and self._untrusted_searches >= self._most_untrusted_searches:
            return False
        size = abs(self._state.bound if start is None else best.value)
        accuracy = Accuracy((1 - _SEARCH_SHARE) * self._tolerance * size, best.value + _MARGIN * size)
        program = outer_program(self._model, formulation, self._points, accuracy)
        limits = mip.SearchLimits(gap=_SEARCH_SHARE * self._tolerance, nodes=self._tally.left)
        if start is None and (self._tally.searches or not self._model.is_linear):
            # Without an incumbent the approximation is coarse, so this search only looks for a first one.
            limits = mip.SearchLimits(points=1)
        # The further columns of the approximation have their units already.
        units = np.pad(units, (0, len(program.costs) - len(units)), constant_values=1.0)
        outcome = mip.search(program, units, limits, self._hold, start)
        self._untrusted_searches += not is_trusted
        is_refined = bool(outcome.points) and self._visit(outcome.points[-1])
        self._take(outcome, is_trusted)
        if start is None:
            return (
                best.value < math.inf
                or (is_refined and bool(formulation.separators))
                or outcome.nodes >= limits.nodes
            )
        return is_refined or outcome.nodes >= limits.nodes

    @property
    def _most_untrusted_searches(self) -> int:
        """They are worth making for their decisions alone, for as long as the approximation still changes much."""
        return 1 if self._model.is_linear else 3

    def _take(self, outcome: mip.MipOutcome, is_trusted: bool) -> None:
        """Score the points of a search, and keep its bound."""
        state, best = self._state, self._state.best
        if is_trusted and outcome.bound == best.value == math.inf:
            raise EmptySetError(NO_WHOLE_NUMBERS)
        # The incumbent is a point of the program, so a bound above it shows that HiGHS has gone wrong.
        if is_trusted and outcome.bound <= best.value + _MARGIN * abs(best.value):
            state.raise_bound(min(outcome.bound, best.value), "HiGHS's search")
        self._tally.add(outcome.nodes)
        for point in outcome.points[::-1][:_COMPLETED]:
            if not state.proved:
                self._complete(point)
        self._tally.record()
        if outcome.out_of_time and not state.proved:
            raise Stop(Status.TIME_LIMIT)

    @cached_property
    def _continuous(self) -> ContinuousSolver:
        best, formulation = self._state.best, tightened(self._formulation)
        if formulation.separators:
            formulation = replace(formulation, separators=[self._separate])
        middle = np.clip(0.5 * self._model.feasible.binary, formulation.lower, formulation.upper)[
            : self._size
        ]
        return ContinuousSolver(self._model, formulation, best.decision if best.value < math.inf else middle)

    def _conditioned(self) -> trust.Conditioned:
        """The rows so far, with bounds and big-M coefficients tightened for decisions that may beat the incumbent."""
        structure, value, cutoff = self._model.structure, self._state.best.value, None
        assert structure.mean_costs is not None
        if value < math.inf:
            limit = value - structure.constant + _MARGIN * (abs(value) + abs(structure.constant))
            cutoff = Rows.dense(structure.mean_costs[None], -np.inf, limit)
        formulation = tightened(self._formulation.having(self._lazy_rows), cutoff)
        return trust.conditioned(
            formulation, np.pad(structure.mean_costs, (0, len(formulation.lower) - self._size))
        )

    def _visit(self, point: Array) -> bool:
        """Make the next program exact at `point`, and cut it off if it breaks a lazy row. Says whether it was new."""
        point = point[: len(self._formulation.lower)]
        self._separate(point)
        return self._points.require(point[: self._size])

    def _separate(self, point: Array) -> list[Rows]:
        """The lazy rows that `point` violates. Every later program has them."""
        found = self._formulation.violated_rows(point)
        self._lazy_rows += found
        return found

    def _complete(self, point: Array) -> None:
        """Offer the best decision that has the integer variables of `point`."""
        formulation = self._formulation
        point = point[: len(formulation.lower)]
        key = (np.rint(point[formulation.integer]) + 0.0).tobytes()
        if key in self._completed:
            return
        self._completed.add(key)
        if not self._separate(point):
            self._hold(point)
        self._offer(self._model.feasible.checked(self._rounded(point)))
        if not self._state.proved and not formulation.integer[: self._size].all():
            self._offer(self._continuous.completed(point, 0.1 * self._tolerance))

    def _rounded(self, point: Array) -> Array:
        formulation, size = self._formulation, self._size
        whole = np.where(formulation.integer[:size], np.rint(point[:size]), point[:size])
        return whole.clip(formulation.lower[:size], formulation.upper[:size]) + 0.0

    def _hold(self, point: Array) -> None:
        self._state.best.hold(self._rounded(point))

    def _offer(self, decision: Array | None) -> None:
        if decision is not None:
            value = self._model.value(decision)
            self._state.best.offer(decision, value)
            self._points.add(decision, value)
