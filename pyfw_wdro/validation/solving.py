"""A solve that takes many: choose the radius, solve from one start or several, and attach the held-out evidence."""

import copy
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from pyfw_wdro.algorithms.options import Options
from pyfw_wdro.algorithms.state import CUT_SHORT
from pyfw_wdro.ambiguity import CrossValidation
from pyfw_wdro.ambiguity.radius import FEWEST_TO_HOLD_OUT
from pyfw_wdro.clock import Clock, Stop
from pyfw_wdro.errors import InputError, NoDecisionError, NoRecourseError
from pyfw_wdro.problem import Problem
from pyfw_wdro.result import ActiveSet, HeldOut, Result, Status
from pyfw_wdro.validation.choice import choose_radius, cut_short
from pyfw_wdro.validation.folds import Folds
from pyfw_wdro.validation.radius import default_path
from pyfw_wdro.validation.restarts import best_of_starts
from pyfw_wdro.validation.reuse import remembered
from pyfw_wdro.validation.warm_starts import warm_start
from pyfw_wdro.validation.weight_choice import RollingOrigin, Tuning, tuned
from pyfw_wdro.validation.workers import InnerSolver, Workers
from pyfw_wdro.weights.weighting import unseen_categories

_CHOOSING = 0.6  # the share of a time limit that goes to the choice of the radius
_SCORING = 0.15  # the share that is kept for the folds at a given radius
_AFTER_INTERRUPT = 0.3  # seconds for a decision, once Ctrl-C has ended the choice of the weights
NO_HELD_OUT_RECOURSE = (
    "A decision from some of the scenarios had no feasible recourse in one of the others, so this one may lack it on "
    "new data too."
)


@dataclass(frozen=True)
class Solver:
    """The settings of one call of a verb. Its problems are minimisations."""

    options: Options
    time_limit: float | None = None
    workers: int | None = None
    restarts: int = 1

    def solve(self, problem: Problem, start: ActiveSet | None = None, held_out: bool | None = None) -> Result:
        if problem.needs_tuning:
            return self._at_chosen_weights(problem, start)
        if problem.radius_rule:
            return self._at_chosen_radius(problem, start)
        if held_out and len(problem.rows_in_time) >= FEWEST_TO_HOLD_OUT:
            return _with_weights(self._with_folds(problem, start), problem)
        return _with_weights(self._at_given_radius(problem, start, self.time_limit), problem)

    def tuning(self, problem: Problem, workers: Workers) -> Tuning:
        """The choice of the weights and the radius for a problem with rules. A stop is left in `workers.stopped`."""
        inner = InnerSolver.of(self.options, self._share_of_limit(_CHOOSING))
        return remembered(problem, inner.options, partial(tuned, problem, inner, workers))

    def path(self, problem: Problem) -> HeldOut | None:
        """The folds at the problem's radius and along the default path."""
        try:
            return self._evidence(problem, self.time_limit, along_path=problem.ambiguity is not None)
        except NoRecourseError:
            return None

    def _at_given_radius(self, problem: Problem, start: ActiveSet | None, seconds: float | None) -> Result:
        return best_of_starts(problem, self.options, start, seconds, self.restarts, self._new_workers())

    def _with_folds(self, problem: Problem, start: ActiveSet | None) -> Result:
        """Solve at the given radius, and then solve the folds in the time that is left."""
        result = self._at_given_radius(problem, start, self._share_of_limit(1 - _SCORING))
        if result.status == Status.INTERRUPTED:
            return result
        seconds = self.time_limit
        if seconds is not None:
            seconds = max(seconds - result.seconds, _SCORING * seconds)
        try:
            return replace(result, held_out=self._evidence(problem, seconds))
        except NoRecourseError:
            return replace(result, notes=(*result.notes, NO_HELD_OUT_RECOURSE))

    def _at_chosen_radius(self, problem: Problem, start: ActiveSet | None) -> Result:
        clock, workers = Clock(self.time_limit), self._new_workers()
        inner = InnerSolver.of(self.options, self._share_of_limit(_CHOOSING))

        # A loose solve at the default radius comes first, so that a stop has a good decision to keep.
        at_default = problem.at(problem.default_radius)
        result = inner.attempt(at_default)
        if result.status in CUT_SHORT:
            workers.stopped = result.status

        choice = choose_radius(problem, inner, workers)
        if workers.stopped == Status.INTERRUPTED:
            choice = cut_short(problem)
        else:
            try:
                at_choice = at_default if choice.radius == result.radius else problem.at(choice.radius)
                result = self._final_solve(at_choice, start, result, clock)
            except NoDecisionError:
                workers.stopped, choice = Status.TIME_LIMIT, cut_short(problem)
            except KeyboardInterrupt:
                workers.stopped, choice = Status.INTERRUPTED, cut_short(problem)

        return replace(
            result,
            status=workers.stopped or result.status,
            seconds=clock.elapsed,
            held_out=choice.evidence,
            notes=(*choice.notes, *result.notes),
        )

    def _at_chosen_weights(self, problem: Problem, start: ActiveSet | None) -> Result:
        assert problem.weighting
        if problem.weighting.features and not problem.weighting.today:
            raise InputError(
                "Similar needs today's features, as in Similar(features, today). Only backtest does not."
            )
        clock, workers = Clock(self.time_limit), self._new_workers()
        tuning = self.tuning(problem, workers)
        chosen = tuning.applied_to(problem)
        seconds = None if self.time_limit is None else max(0.0, clock.remaining)
        if workers.stopped == Status.INTERRUPTED:
            seconds = min(_AFTER_INTERRUPT, clock.remaining)
        result = _with_weights(self._at_given_radius(chosen, start, seconds), chosen)
        return replace(
            result,
            status=workers.stopped or result.status,
            seconds=clock.elapsed,
            held_out=_for_radius(copy.deepcopy(tuning.evidence), chosen.radius),
            notes=(*tuning.notes, *unseen_categories(problem.weighting), *result.notes),
        )

    def _final_solve(self, problem: Problem, start: ActiveSet | None, loose: Result, clock: Clock) -> Result:
        """Solve in full, but keep the `loose` result where a stop leaves a worse one at the same radius."""
        if start is None and problem.domain.convex and loose.active_set:
            start = warm_start(problem, loose)
        elif start is None:
            start = warm_start(problem, None, [loose.decision.reshape(-1)])
        seconds = None if self.time_limit is None else max(0.0, clock.remaining)
        final = self._at_given_radius(problem, start, seconds)
        if (
            final.status not in CUT_SHORT
            or final.radius != loose.radius
            or final.objective <= loose.objective
        ):
            return final
        return replace(loose, status=final.status)

    def _evidence(self, problem: Problem, seconds: float | None, along_path: bool = False) -> HeldOut | None:
        if len(problem.rows_in_time) < FEWEST_TO_HOLD_OUT:
            return None
        inner, workers = InnerSolver.of(self.options, seconds), self._new_workers()
        if problem.weighting and problem.weighting.setting:
            folds = RollingOrigin(problem).folds(problem.weighting.setting, inner, workers)
        else:
            folds = Folds(problem, CrossValidation(), inner, workers)
        try:
            with inner.clock.run(), inner.clock.catching_interrupts():
                folds.run([problem.radius, *(default_path(problem) if along_path else ())])
        except NoRecourseError:
            raise
        except (InputError, Stop):
            # A part of the data may not allow what the whole did. The decision stands without its evidence.
            return None
        return folds.evidence(problem.radius)

    def _share_of_limit(self, share: float) -> float | None:
        return None if self.time_limit is None else share * self.time_limit

    def _new_workers(self) -> Workers:
        return Workers(self.workers, self.options.progress)


def _with_weights(result: Result, problem: Problem) -> Result:
    """`result` with what the problem's rules came to, if it has any."""
    if problem.weighting is None:
        return result
    assert problem.row_weights is not None
    weights = problem.row_weights / problem.row_weights.sum()
    reading = " ".join(filter(None, [result.reading, problem.weighting.reading])) or None
    return replace(result, row_weights=weights, weighting=problem.weighting.setting, reading=reading)


def _for_radius(found: HeldOut | None, radius: float) -> HeldOut | None:
    """A radius such as MMD's "bootstrap" is measured again under today's weights, as it was in each fold."""
    if found is None or found.radius == radius:
        return found
    return replace(found, radius=radius, radii=np.where(found.radii == found.radius, radius, found.radii))
