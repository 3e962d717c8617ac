"""The choice of the weights, together with the radius, on a rolling origin."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from pyfw_wdro.ambiguity import Confidence, CrossValidation
from pyfw_wdro.ambiguity.radius import FEWEST_TO_HOLD_OUT
from pyfw_wdro.ambiguity.wasserstein.calibration import fewest_rows
from pyfw_wdro.constraints import Chance
from pyfw_wdro.errors import InputError
from pyfw_wdro.problem import Problem
from pyfw_wdro.result import HeldOut, WeightSetting, counted
from pyfw_wdro.scenarios.rebuilding import pieces_of
from pyfw_wdro.validation import choice
from pyfw_wdro.validation.confidence import rolling_radius_for_any_day
from pyfw_wdro.validation.folds import Folds
from pyfw_wdro.validation.radius import allowed_radii, default_factor, scores_of
from pyfw_wdro.validation.screening import ListedSetting, shortlist
from pyfw_wdro.validation.splits import Split, rolling_windows
from pyfw_wdro.validation.workers import InnerSolver, Workers
from pyfw_wdro.weights.fitted import FittedWeights
from pyfw_wdro.weights.weighting import common_horizon

_SHORT = 6  # horizons; fewer rows leave no room for three whole folds in their later half


class RollingOrigin:
    """A problem with rules for its weights, as it stood at earlier rows."""

    def __init__(self, problem: Problem) -> None:
        assert problem.weighting
        self.rule = problem.radius_rule
        self.rows = problem.rows_in_time
        self._shuffled = bool(self.rule and self.rule.shuffle)
        if self._shuffled:
            if problem.weighting.half_life is not None:
                raise InputError(
                    "Recent needs rows in time order, and shuffle=True says that they have none."
                )
            self.rows = np.random.default_rng(0).permutation(self.rows)
        self.horizon = common_horizon(problem.weighting.horizon, (self.rule and self.rule.horizon) or 1)
        in_order = np.array_equal(self.rows, np.arange(problem.row_count))
        self.plain = problem.fold(slice(None) if in_order else self.rows)
        self.fitted = FittedWeights(
            problem.weighting.on(self.rows), self.plain.data, _fewest_for_chance(problem)
        )

    def folds(self, setting: WeightSetting, inner: InnerSolver, workers: Workers) -> Folds:
        """Each is solved under the weights that `setting` gave at its origin, and scored without them."""
        splits = [
            Split(slice(window.start), window, self.fitted.at(window.start, [setting])[0])
            for window in rolling_windows(len(self.rows), self.horizon)
        ]
        rule = CrossValidation(shuffle=self._shuffled, horizon=self.horizon)
        return Folds(self.plain, rule, inner, workers, splits)


@dataclass(frozen=True)
class Tuning:
    """What was chosen. It holds for any value of `today`."""

    origin: RollingOrigin
    setting: WeightSetting
    radius: float | None  # None if the user gave it
    evidence: HeldOut | None
    notes: list[str]
    is_complete: bool = True  # False after a stop

    def applied_to(self, problem: Problem) -> Problem:
        """`problem`, which has the rows that the choice was made on, at the chosen weights and radius."""
        assert problem.weighting
        weights = np.zeros(problem.row_count)
        weights[self.origin.rows] = self.origin.fitted.today(self.setting, problem.weighting.today)
        return (problem if self.radius is None else problem.at(self.radius)).at_setting(self.setting, weights)

    def carried_to(self, problem: Problem) -> "Tuning":
        """The same setting and radius for a `problem` on other rows."""
        return Tuning(RollingOrigin(problem), self.setting, self.radius, None, [])


def tuned(problem: Problem, inner: InnerSolver, workers: Workers) -> Tuning:
    """Settle the problem's rules. A stop is left in `workers.stopped`, and never raised."""
    origin = RollingOrigin(problem)
    if isinstance(origin.rule, Confidence):
        choice.check_enough_for_confidence(origin.plain)
    # The most promising setting so far stands last, for a stop to keep.
    leaders = [origin.fitted.settings[0]]
    found: Tuning | str = (
        f"Holding rows out takes {FEWEST_TO_HOLD_OUT} scenarios, and there are {len(origin.rows)}"
    )
    if len(origin.rows) >= FEWEST_TO_HOLD_OUT:
        found = choice.attempted(partial(_chosen, origin, leaders, inner, workers), inner, workers)
    if isinstance(found, str):
        reason = "The choice of the weights was cut short" if workers.stopped else found
        radius = origin.plain.default_radius if origin.rule else None
        taken = f"{leaders[-1]}" + (f", at the default radius {radius:.3g}" if radius else "")
        found = Tuning(origin, leaders[-1], radius, None, [f"{reason}, so the decision rests on {taken}."])
    return replace(found, is_complete=not workers.stopped)


def _chosen(
    origin: RollingOrigin, leaders: list[WeightSetting], inner: InnerSolver, workers: Workers
) -> Tuning | str:
    """The first setting to score as well as the best at some radius wins. Its radius is then chosen in full."""
    candidates = shortlist(origin.fitted, origin.horizon)
    leaders.append(origin.fitted.prepare(candidates[0].setting))
    trials = [_Trial(origin, each, origin.folds(each.setting, inner, workers)) for each in candidates]
    if not trials[0].folds:
        return choice.TOO_UNEVEN
    scored = [(trial, found) for trial in trials if (found := trial.scored())]
    if workers.stopped or not scored:
        return choice.CUT_SHORT
    # Under uneven weights of the user's own, a setting may have lost a fold.
    first = scored[0][1]
    scored = [(trial, found) for trial, found in scored if found.losses.shape[1] == first.losses.shape[1]]
    owners = [trial for trial, found in scored for _ in found.radii]
    losses = np.vstack([found.losses for _, found in scored])
    tail = origin.rule.tail if isinstance(origin.rule, CrossValidation) else None
    winner = owners[int(scores_of(origin.plain, tail, replace(first, losses=losses)).are_good.argmax())]
    leaders.append(origin.fitted.prepare(winner.candidate.setting))
    radius, evidence, notes = winner.with_radius(workers)
    reasons = _reasons(origin, winner.candidate.setting, overruled=winner is not trials[0])
    return Tuning(
        origin, winner.candidate.setting, radius if origin.rule else None, evidence, reasons + notes
    )


@dataclass(frozen=True)
class _Trial:
    origin: RollingOrigin
    candidate: ListedSetting
    folds: Folds

    @cached_property
    def _factor(self) -> float:
        """What multiplies the default radius. Like a standard error, it grows as the effective number of rows falls."""
        return max(default_factor(self.origin.plain), 1 / math.sqrt(self.candidate.share))

    def scored(self) -> HeldOut | None:
        """The folds at the user's radius. Where a rule is to choose one, they are at 0 and the default."""
        rule, plain = self.origin.rule, self.origin.plain
        if rule is None:
            self.folds.run([plain.radius])
            return self.folds.pooled(plain.radius)
        if isinstance(rule, CrossValidation) and rule.radii is not None:
            self.folds.run([0.0, *map(float, rule.radii)])
        else:
            path = allowed_radii(plain, (1,), self._factor)
            self.folds.run(list(path), path)
        return self.folds.pooled(0.0)

    def with_radius(self, workers: Workers) -> choice.Choice:
        rule, plain = self.origin.rule, self.origin.plain
        if isinstance(rule, CrossValidation):
            return choice.by_cross_validation(rule, plain, self.folds, workers, self._factor)
        if isinstance(rule, Confidence):
            rule = replace(rule, horizon=self.origin.horizon)
            radius = rolling_radius_for_any_day(plain, rule, self.folds)
            return choice.at_covering(radius, rule, plain, self.folds, workers)
        return choice.Choice(plain.radius, self.folds.evidence(plain.radius), [])


def _fewest_for_chance(problem: Problem) -> float:
    """The effective number of rows that its chance constraints need to calibrate their radii."""
    chances = (each for each in pieces_of(problem.domain) if isinstance(each, Chance) and each.is_calibrated)
    return max((fewest_rows(each.alpha) + 0.5 for each in chances), default=0.0)


def _reasons(origin: RollingOrigin, setting: WeightSetting, overruled: bool) -> list[str]:
    """`overruled` says that the held-out costs spoke against the setting that forecast best."""
    settings, notes = origin.fitted.settings, []
    ahead = f"for a horizon of {counted(origin.horizon, 'row')}"
    if _SHORT * origin.horizon > len(origin.rows):
        ahead += ", which so few rows can test only in part"
    if len(settings) > 1 and overruled:
        notes.append(f"The weights were chosen by the cost of their decisions on held-out rows, {ahead}.")
    elif len(settings) > 1 and setting == settings[0]:
        notes.append(f"The held-out rows showed nothing to be clearly better than {setting}, {ahead}.")
    elif len(settings) > 1:
        notes.append(
            f"These weights forecast held-out rows best, {ahead}, and the cost of their decisions did not argue "
            "against them."
        )
    if setting.method:
        notes.append(
            "The figure to expect is for a day like the held-out ones, and not for today's features."
        )
    return notes
