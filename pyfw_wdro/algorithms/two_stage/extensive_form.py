"""HiGHS's branch and bound on the extensive form, as a step of a solve."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from pyfw_wdro.algorithms.base import Algorithm
from pyfw_wdro.algorithms.model import Model
from pyfw_wdro.algorithms.outer_approximation.tally import NodeTally
from pyfw_wdro.algorithms.state import SolveState
from pyfw_wdro.algorithms.subproblems import FixedScenarios
from pyfw_wdro.algorithms.two_stage.l_shaped import LShaped
from pyfw_wdro.algorithms.two_stage.levels import add_levels
from pyfw_wdro.algorithms.two_stage.risk_rows import RiskRows
from pyfw_wdro.arrays import Array
from pyfw_wdro.clock import Stop
from pyfw_wdro.errors import EmptySetError, SolverError, UnboundedError, UnsupportedError
from pyfw_wdro.highs import mip, trust
from pyfw_wdro.highs.minimizer import Minimizer
from pyfw_wdro.linear.builder import ProgramBuilder
from pyfw_wdro.linear.certificate import UnboundedProgram
from pyfw_wdro.linear.presolve import tightened
from pyfw_wdro.result import Status
from pyfw_wdro.sets.protocols import formulation_of

_SEARCH_SHARE = 0.9  # of the tolerance, that HiGHS may leave open
_MOST_SUSPECTS = 20  # scenarios that are tried in the search for one to blame
_ANSWERS_CUT = 3  # of each search, from the best down
_MARGIN = 1e-7  # a share of the objective by which an incumbent may gain from the tolerances of its rows
# Where the scenarios together have at most this many times the entries of the first stage, that is the hard part.
_LIGHT_SECOND_STAGE = 10


@dataclass(frozen=True)
class ExtensiveForm(Algorithm):
    def describe(self) -> str:
        return "HiGHS's branch and bound on the extensive form"

    def unsupported(self, model: Model) -> str | None:
        subproblems = model.subproblems
        if reason := LShaped().unsupported(model):
            return reason
        if not isinstance(subproblems, FixedScenarios):
            return "the worst case moves the scenarios"
        if subproblems.is_integer and not model.feasible.binary:
            return None
        first, whole = formulation_of(model.feasible), subproblems.whole()
        if not (model.discrete and subproblems.is_linear and whole and first) or first.separators:
            return "decomposition is faster"
        is_light = whole.entry_count <= _LIGHT_SECOND_STAGE * len(first.matrix.value)
        return None if is_light else "decomposition is faster"

    def run(self, model: Model, state: SolveState) -> Status:
        return _Searches(model, state).run()


class _Searches:
    """One search is enough for a mean. Under other weights, each search adds the rows that its answer lacks."""

    def __init__(self, model: Model, state: SolveState) -> None:
        first, subproblems = formulation_of(model.feasible), model.subproblems
        assert first
        assert isinstance(subproblems, FixedScenarios)
        whole = subproblems.whole()
        if whole is None:
            raise UnsupportedError(
                "Integer recourse under a first stage that is not binary takes the extensive form, which needs all the "
                "scenarios in one process. Pass them as an array."
            )
        self._feasible, self._state, self._subproblems = model.feasible, state, subproblems
        self._first, self._whole = first, whole
        self._program, self._risk = ProgramBuilder(whole.formulation(first)), None
        self._tally = NodeTally.of(state, self._program.formulation)
        scenario_rows = self._program.formulation.rows[-1]
        if subproblems.is_linear:
            self._program.costs, self._program.constant = whole.costs(first), whole.offset
        else:
            self._risk = RiskRows(self._program, whole, subproblems)
        add_levels(self._program, scenario_rows, model.feasible.dimension)

    def run(self) -> Status:
        state = self._state
        # Each is slower and more precise than the one before, and takes over where that leaves a gap.
        searches = [self._at_default_tolerances, self._at_tight_tolerances, self._with_certified_bounds]
        try:
            if self._risk:
                self._risk.add_those_of_the_relaxation(state.options.tolerance)
            for search in searches[-1:] if self._program.formulation.separators else searches:
                has_new_rows = True
                while has_new_rows:
                    has_new_rows = self._take(search(self._built()))
                    if state.proved:
                        return Status.CONVERGED
                    if self._tally.is_spent:
                        return self._tally.give_up()
        except UnboundedProgram:
            raise UnboundedError(
                "The objective has no finite optimum. Give each variable a bound, or add the missing constraint."
            ) from None
        except EmptySetError:
            if state.best.value == math.inf:
                self._find_culprit()
                raise self._subproblems.no_recourse() from None
        return Status.STALLED

    def _find_culprit(self) -> None:
        """Add scenarios one by one, each without recourse for a decision that serves those before it, until none does.

        The subproblems then remember the last. It raises `EmptySetError` if the first stage alone is empty.
        """
        size, chosen = self._feasible.dimension, list[int]()
        z = Minimizer(self._first)(np.zeros(size))
        with suppress(EmptySetError):
            while (
                len(chosen) < _MOST_SUSPECTS and self._subproblems.integer_value(z, math.inf)[1] == math.inf
            ):
                chosen.append(self._subproblems.infeasible_row)
                few = replace(self._whole, points=self._whole.points[chosen])
                z = Minimizer(few.formulation(self._first))(np.zeros(size))

    def _built(self) -> mip.MixedIntegerProgram:
        return mip.MixedIntegerProgram(self._program.formulation, self._program.costs, self._program.constant)

    def _limits(self) -> mip.SearchLimits:
        return mip.SearchLimits(gap=_SEARCH_SHARE * self._state.options.tolerance, nodes=self._tally.left)

    def _at_default_tolerances(self, program: mip.MixedIntegerProgram) -> mip.MipOutcome | None:
        is_trusted = trust.suits_default_tolerances(program.formulation, program.costs)
        return mip.search_as_stated(program, self._limits(), self._hold) if is_trusted else None

    def _at_tight_tolerances(self, program: mip.MixedIntegerProgram) -> mip.MipOutcome | None:
        formulation, units, is_trusted = trust.conditioned(tightened(program.formulation), program.costs)
        program = replace(program, formulation=formulation)
        return mip.search(program, units, self._limits(), self._hold) if is_trusted else None

    def _with_certified_bounds(self, program: mip.MixedIntegerProgram) -> mip.MipOutcome:
        points: list[Array] = []
        try:
            bound = Minimizer(program.formulation).search(program.costs, self._tally.left, points.append)
        finally:
            if points:
                self._hold(points[-1])
        return mip.MipOutcome(points, bound + program.constant, 1, out_of_time=False)

    def _take(self, outcome: mip.MipOutcome | None) -> bool:
        """Keep the bound of a search and score its best answer. Says whether its answers have led to further rows."""
        state = self._state
        if outcome is None or not (outcome.points or outcome.out_of_time):
            return False
        self._tally.add(outcome.nodes)
        # The incumbent is a point of the program, so a bound above it shows that HiGHS has gone wrong.
        if outcome.bound <= state.best.value + _MARGIN * abs(state.best.value):
            state.raise_bound(min(outcome.bound, state.best.value), "HiGHS's search")
        if outcome.points:
            self._hold(outcome.points[-1])
            self._score(outcome.points[-1])
        self._tally.record()
        if outcome.out_of_time and not state.proved:
            raise Stop(Status.TIME_LIMIT)
        return self._risk is not None and sum(map(self._risk.add_at, outcome.points[-_ANSWERS_CUT:])) > 0

    def _hold(self, point: Array) -> None:
        if (decision := self._feasible.checked(point[: self._feasible.dimension])) is not None:
            self._state.best.hold(decision)

    def _score(self, point: Array) -> None:
        """HiGHS meets the rows only to its tolerance, and a capacity that is short by so much makes the recourse jump.

        So the continuous variables are solved for again, with the integers fixed.
        """
        formulation, size = self._program.formulation, self._feasible.dimension
        if not formulation.integer[:size].all():
            whole = formulation.integer
            lower, upper = (
                np.where(whole, np.rint(point), end) for end in (formulation.lower, formulation.upper)
            )
            fixed = replace(formulation, lower=lower, upper=upper, integer=np.zeros(len(lower), bool))
            with suppress(EmptySetError, SolverError):
                point = Minimizer(fixed)(self._program.costs)
        if (decision := self._feasible.checked(point[:size])) is not None:
            best = self._state.best
            best.hold(decision)
            best.offer(decision, self._subproblems.integer_value(decision, best.value)[0])
