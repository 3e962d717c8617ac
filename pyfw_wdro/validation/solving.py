"""A whole solve: choose the radius, solve from one start or several, and attach the held-out evidence."""

from dataclasses import dataclass, replace

from pyfw_wdro.algorithms.options import Options
from pyfw_wdro.algorithms.state import CUT_SHORT
from pyfw_wdro.ambiguity import Confidence, CrossValidation
from pyfw_wdro.ambiguity.radius import FEWEST_TO_HOLD_OUT
from pyfw_wdro.clock import Clock, Stop
from pyfw_wdro.errors import EmptySetError, InputError, NoDecisionError
from pyfw_wdro.problem import Problem
from pyfw_wdro.result import ActiveSet, HeldOut, Result, Status
from pyfw_wdro.validation.confidence import covering, largest_radius
from pyfw_wdro.validation.folds import Folds
from pyfw_wdro.validation.radius import cross_validated, default_path
from pyfw_wdro.validation.restarts import restarted
from pyfw_wdro.validation.workers import Trial, Workers

_CUT_SHORT = "The choice of the radius was cut short, so the usual {:.3g} is used."
_CHOOSING, _SCORING = 0.6, 0.15  # shares of a time limit: for the radius, or for the folds at a given one


@dataclass(frozen=True)
class Solver:
    options: Options
    time_limit: float | None = None
    workers: int | None = None

    def solve(
        self, problem: Problem, start: ActiveSet | None, restarts: int, held_out: bool | None
    ) -> Result:
        clock, rule = Clock(self.time_limit), problem.ambiguity and problem.ambiguity.rule
        if rule:
            result = self._with_choice(problem, rule, start, restarts, clock)
        elif held_out and problem.data.count >= FEWEST_TO_HOLD_OUT:
            result = self._with_folds(problem, start, restarts)
        else:
            result = self._restarted(problem, start, self.time_limit, restarts)
        return result

    def _with_folds(self, problem: Problem, start: ActiveSet | None, restarts: int) -> Result:
        """Solve at the given radius, and then solve the folds in the time that is left."""
        limit = self.time_limit and (1 - _SCORING) * self.time_limit
        result = self._restarted(problem, start, limit, restarts)
        if result.status == Status.INTERRUPTED:
            return result
        seconds = self.time_limit and self.time_limit - min(result.seconds, (1 - _SCORING) * self.time_limit)
        return replace(result, held_out=self._evidence(problem, seconds))

    def _with_choice(
        self,
        problem: Problem,
        rule: CrossValidation | Confidence,
        start: ActiveSet | None,
        restarts: int,
        clock: Clock,
    ) -> Result:
        """A rough decision at the usual radius comes first, so that a stop has something good to keep."""
        workers, trial = (
            self._workers(),
            Trial.of(self.options, self.time_limit and _CHOOSING * self.time_limit),
        )
        usual = problem.at(problem.default_radius)
        result = trial.attempt(usual, None)
        workers.stopped = result.status if result.status in CUT_SHORT else None
        radius, evidence, notes = problem.default_radius, None, [_CUT_SHORT.format(problem.default_radius)]
        try:
            with trial.clock.run(), trial.clock.catching_interrupts():
                radius, evidence, notes = self._choose(problem, rule, trial, workers)
        except Stop as stop:
            workers.stopped = stop.status
        except EmptySetError:  # a constraint that a fold rebuilt from its own rows
            notes = [f"A fold has no feasible decision, so the usual radius {radius:.3g} is used."]
        if workers.stopped == Status.INTERRUPTED:
            evidence, notes = None, [_CUT_SHORT.format(result.radius)]
        else:
            if start is None and problem.domain.convex and result.active_set:
                start = replace(result.active_set, shape=(problem.domain.dimension,))
            try:
                sized = usual if radius == result.radius else problem.at(radius)
                final = self._restarted(sized, start, self.time_limit and max(0.0, clock.remaining), restarts)
            except (NoDecisionError, KeyboardInterrupt) as error:
                workers.stopped = (
                    Status.TIME_LIMIT if isinstance(error, NoDecisionError) else Status.INTERRUPTED
                )
                final, evidence, notes = result, None, [_CUT_SHORT.format(result.radius)]
            better = (
                final.status not in CUT_SHORT
                or radius != result.radius
                or final.objective <= result.objective
            )
            result = final if better else replace(result, status=final.status)
        status, notes = workers.stopped or result.status, [*notes, *result.notes]
        return replace(result, status=status, seconds=clock.elapsed, held_out=evidence, notes=tuple(notes))

    def path(self, problem: Problem) -> HeldOut | None:
        """The evidence at the problem's radius and along the default path."""
        return self._evidence(problem, self.time_limit, whole=True)

    def _workers(self) -> Workers:
        return Workers(self.workers, self.options.progress)

    def _evidence(self, problem: Problem, seconds: float | None, whole: bool = False) -> HeldOut | None:
        if problem.data.count < FEWEST_TO_HOLD_OUT:
            return None
        trial = Trial.of(self.options, seconds)
        folds = Folds(problem, CrossValidation(), trial, self._workers())
        try:
            with trial.clock.run(), trial.clock.catching_interrupts():
                folds.run([problem.radius, *(default_path(problem) if whole and problem.ambiguity else ())])
        except (InputError, Stop):  # a part of the data may not allow what the whole did; the decision stands
            return None
        return folds.evidence(problem.radius)

    def _choose(
        self, problem: Problem, rule: CrossValidation | Confidence, trial: Trial, workers: Workers
    ) -> tuple[float, HeldOut | None, list[str]]:
        usual = problem.default_radius
        if problem.data.count < FEWEST_TO_HOLD_OUT:
            reason = (
                f"Choosing a radius takes {FEWEST_TO_HOLD_OUT} scenarios, and there are {problem.data.count}"
            )
            if isinstance(rule, Confidence):
                raise InputError(f"{reason}.")
            return usual, None, [f"{reason}, so the usual {usual:.3g} is used."]
        scheme = rule if isinstance(rule, CrossValidation) else CrossValidation(shuffle=rule.shuffle)
        folds = Folds(problem, scheme, trial, workers)
        if isinstance(rule, Confidence):
            radius = covering(problem, rule, trial, workers, folds)
            note = (
                f"If nothing drifts, the objective covers the future cost about {rule.level:.0%} of the time."
            )
            if radius == largest_radius(problem):
                note = f"No radius up to {radius:g} reaches {rule.level:.0%} confidence. Go by the cost to expect."
        else:
            radius = cross_validated(problem, rule, folds)
            score = "" if rule.tail is None else f" on the CVaR at {rule.tail:g}"
            note = f"The radius was chosen by cross-validation{score}."
            note += " It is 0, which is ERM: robustness did not help on the held-out rows." * (radius == 0)
        if radius is None:
            return usual, None, [_CUT_SHORT.format(usual)]
        folds.run([radius])
        found = folds.evidence(radius)
        notes = [note, *(["That choice was cut short."] if workers.stopped else [])]
        return radius, found if found and radius in found.radii else None, notes

    def _restarted(
        self, problem: Problem, start: ActiveSet | None, limit: float | None, count: int
    ) -> Result:
        return restarted(problem, self.options, start, limit, count, self._workers())
