"""Cross-validation folds: solves on some of the scenarios along a path of radii, scored on the others."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from typing import NamedTuple

import numpy as np

from pyfw_wdro.ambiguity import CrossValidation
from pyfw_wdro.arrays import Array, Indices
from pyfw_wdro.errors import NoRecourseError
from pyfw_wdro.problem import Problem
from pyfw_wdro.result import HeldOut
from pyfw_wdro.scenarios.base import Scenarios
from pyfw_wdro.scenarios.federation import refuse
from pyfw_wdro.scenarios.sample_size import effective_count
from pyfw_wdro.scenarios.tails import objective_terms
from pyfw_wdro.validation.drift import drifts
from pyfw_wdro.validation.forecast import LossSeries, predicted
from pyfw_wdro.validation.measures import can_be_solved_on, measure_name, probabilities, standard_error
from pyfw_wdro.validation.splits import Split, splits_by
from pyfw_wdro.validation.warm_starts import reuses_decisions, warm_start
from pyfw_wdro.validation.workers import InnerSolver, Workers

# Each solve of a job starts from the answer at the radius before it. Shorter jobs spread better over workers.
_RADII_PER_JOB = 3
INTERVAL = (0.05, 0.95)
_FEWEST_FOR_INTERVAL = 3  # held-out rows


class _Job(NamedTuple):
    fold: int
    radii: tuple[float, ...]


class _Score(NamedTuple):
    """One fold at one radius."""

    objective: float
    empirical: float
    held_out_losses: Array
    decision: Array  # flat


class Folds:
    """The folds of one problem, with their scores at every radius so far. A fold counts once it has all of them."""

    def __init__(
        self,
        problem: Problem,
        rule: CrossValidation,
        inner: InnerSolver,
        workers: Workers,
        splits: Sequence[Split] | None = None,
    ) -> None:
        """`splits` take the place of those that `rule` would cut."""
        if problem.data.federated:
            refuse(
                "Held-out folds, on which compare and the report rest too, need each held-out row's loss",
                "problem.mean_losses(decision, test) gives each client's mean loss on other rows.",
            )
        self._problem, self._inner, self._workers = problem, inner, workers
        self._ordered = not rule.shuffle
        self.horizon = rule.horizon or round(problem.data.effective_count)
        self._reuses_decisions = reuses_decisions(problem)
        # In time order every fold is solved on the first fold's rows too, so its decisions reveal no held-out row.
        self._shares_decisions = self._ordered and self._reuses_decisions
        if splits is None:
            splits = splits_by(rule, problem, inner.options.seed)
        self._splits = [
            each for each in splits if can_be_solved_on(problem.data, each.training, each.weights)
        ]
        self._scores: dict[float, dict[int, _Score]] = {}  # by radius, and then by fold
        self._fold = lru_cache(1)(self._build_fold)  # the jobs of one fold follow each other

    def __len__(self) -> int:
        return len(self._splits)

    def run(self, radii: Sequence[float], multiples: Mapping[float, float] | None = None) -> None:
        """Solve and score every fold at those of `radii` that are new.

        For radii on the default path, `multiples` has the multiple of the default radius that each stands for.
        """
        path = sorted(set(radii).difference(self._scores), reverse=True)
        segments = [
            tuple(path[first : first + _RADII_PER_JOB]) for first in range(0, len(path), _RADII_PER_JOB)
        ]
        jobs = [_Job(fold, segment) for fold in reversed(range(len(self._splits))) for segment in segments]

        done: dict[_Job, list[_Score]] = {}
        for stage in self._stages(jobs):
            known = {fold: self._known_decisions(fold, done) for fold, _ in stage}
            arguments = partial(self._arguments, stage, known, multiples)
            with self._inner.clock.run():
                answers = self._workers.map(
                    "validating", _score_path, len(stage), arguments, self._problem.data.local
                )
            done |= {stage[job]: scores for job, scores in answers.items()}
        # A later run that was cut short is dropped, since it would disqualify folds that were complete.
        if len(done) == len(jobs) or not self._scores:
            self._scores |= {radius: {} for radius in path}
            for (fold, segment), scores in done.items():
                for radius, score in zip(segment, scores, strict=True):
                    self._scores[radius][fold] = score

    def evidence(self, radius: float) -> HeldOut | None:
        """`pooled`, with the prediction interval at `radius`. None unless some fold has finished that radius."""
        found = self.pooled(radius)
        if found is None or radius not in found.radii:
            return None
        series = self._series(radius)
        count = len(series.losses) if series.weights is None else effective_count(series.weights)
        if count < _FEWEST_FOR_INTERVAL:
            return found
        # Losses that have always had one sign, as costs do, are taken to keep it.
        signs = 0 if series.losses.min() >= 0 else -np.inf, 0 if series.losses.max() <= 0 else np.inf
        low, high = predicted(series, INTERVAL).clip(*signs)
        # Under drift the forecast may lie away from the held-out cost. The interval is widened to hold both.
        cost = found.costs[found.place]
        interval = np.array([min(low, cost), max(high, cost)])
        return replace(found, interval=interval, horizon=self.horizon, drifts=series.drifts)

    def cost_bound(self, radius: float, level: float) -> float:
        """The upper prediction bound at `level` on the cost of later rows. `radius` must have been run."""
        return float(predicted(self._series(radius), [level])[0])

    def shortfall_bound(self, radius: float, level: float) -> float:
        """The same for the amount by which that cost exceeds the objective of its own decision."""
        scores = [self._scores[radius][fold] for fold in self._finished]
        promised = np.concatenate([np.full(len(each.held_out_losses), each.objective) for each in scores])
        return float(predicted(self._series(radius), [level], promised)[0])

    def pooled(self, radius: float) -> HeldOut | None:
        """The scores so far, pooled over the folds, for a result at `radius`. None if no fold has finished."""
        radii, folds = sorted(self._scores), self._finished
        if not radii or not folds:
            return None
        scores = [[self._scores[at][fold] for fold in folds] for at in radii]
        weights, fold_weights = self._held_out_weights(folds)
        training = np.array([[(score.objective, score.empirical) for score in row] for row in scores])
        objectives, fitted = np.average(training, axis=1, weights=fold_weights).T
        losses = np.array([np.concatenate([score.held_out_losses for score in row]) for row in scores])
        tail = self._problem.data.loss.tail
        terms = objective_terms(losses, tail, weights)
        return HeldOut(
            radius=radius,
            radii=np.array(radii),
            objectives=objectives,
            fitted=fitted,
            costs=np.average(terms, axis=1, weights=weights),
            errors=standard_error(terms, self._ordered, weights),
            losses=losses,
            measure=measure_name(tail),
            folds=len(folds),
            ordered=self._ordered,
            weights=weights,
        )

    @property
    def _finished(self) -> list[int]:
        return [
            fold for fold in range(len(self._splits)) if all(fold in each for each in self._scores.values())
        ]

    @cached_property
    def _drifts(self) -> bool:
        return self._ordered and drifts(self._problem.data, self._problem.time_order)

    def _series(self, radius: float) -> LossSeries:
        problem, folds = self._problem, self._finished
        losses = [self._scores[radius][fold].held_out_losses for fold in folds]
        times = [np.arange(sum(map(len, losses)))]
        if self._ordered:
            order = problem.time_order
            ranks = np.arange(problem.data.count) if order is None else order.argsort()
            times = [ranks[self._splits[fold].held_out] for fold in folds]
        if self._drifts and self._splits[0].weights is None:
            with suppress(NoRecourseError):
                losses = self._aged(radius, folds, times)
        weights, tail = self._held_out_weights(folds)[0], problem.data.loss.tail
        return LossSeries(
            np.concatenate(losses), np.concatenate(times), weights, tail, self.horizon, self._drifts
        )

    def _aged(self, radius: float, folds: list[int], times: list[Indices]) -> list[Array]:
        """Each fold's losses under the decision whose age there is nearest to half the horizon.

        Under drift a decision costs more as it ages, which folds shorter than the horizon would not show.
        """
        origins, losses = np.array([each[0] for each in times]), []
        for place, fold in enumerate(folds):
            source = folds[
                int(np.abs(times[place].mean() - origins[: place + 1] - self.horizon / 2).argmin())
            ]
            score, rows = self._scores[radius][source], self._splits[fold].held_out
            losses.append(
                score.held_out_losses
                if source == fold
                else self._problem.data.on(rows).losses(score.decision)
            )
        return losses

    def _stages(self, jobs: list[_Job]) -> list[list[_Job]]:
        """Where folds share decisions, the first fold goes before the others. The jobs of a stage are independent."""
        if not self._shares_decisions:
            return [jobs]
        return [[job for job in jobs if job.fold == 0], [job for job in jobs if job.fold > 0]]

    def _known_decisions(self, fold: int, done: Mapping[_Job, list[_Score]]) -> list[Array]:
        """Those that `fold` may start from: its own so far and, where they are shared, those of the first fold."""
        if not self._reuses_decisions:
            return []
        sources = sorted({0, fold}) if self._shares_decisions else [fold]
        scores = [by_fold[each] for by_fold in self._scores.values() for each in sources if each in by_fold]
        scores += [score for job, found in done.items() if job.fold in sources for score in found]
        return [score.decision for score in scores]

    def _arguments(
        self,
        jobs: list[_Job],
        known: Mapping[int, list[Array]],
        multiples: Mapping[float, float] | None,
        job: int,
    ) -> tuple[Problem, Scenarios, list[float], InnerSolver, list[Array]]:
        fold, radii = jobs[job]
        training, held_out = self._fold(fold)
        own_radii = [self._own_radius(training, radius, multiples) for radius in radii]
        return training, held_out, own_radii, self._inner, known[fold]

    def _build_fold(self, fold: int) -> tuple[Problem, Scenarios]:
        problem, split = self._problem, self._splits[fold]
        return problem.fold(problem.given_rows(split.training), split.weights), problem.data.on(
            split.held_out
        )

    def _held_out_weights(self, folds: list[int]) -> tuple[Array | None, Array | None]:
        """The probabilities of the pooled held-out rows, and how much each fold counts: the mean weight of its rows."""
        given = self._problem.data.given_weights
        if given is None:
            return None, None
        by_fold = [given[self._splits[fold].held_out] for fold in folds]
        return probabilities(np.concatenate(by_fold)), np.array([each.mean() for each in by_fold])

    def _own_radius(self, fold: Problem, radius: float, multiples: Mapping[float, float] | None) -> float:
        """A radius that was measured on all the rows is measured again on the fold's, without the held-out ones.

        That is so for the default radius under a metric that was given, and for MMD's "bootstrap" and "bound".
        """
        if multiples:
            return multiple_of(fold.default_radius_from(2), multiples[radius])
        ambiguity = self._problem.ambiguity
        is_the_problems = ambiguity is not None and not ambiguity.rule and radius == self._problem.radius
        return fold.radius if is_the_problems else radius


def multiple_of(default: float, multiple: float) -> float:
    """A radius on the default path, to three digits."""
    return float(f"{multiple * default:.3g}")


def _score_path(
    training: Problem, held_out: Scenarios, radii: list[float], inner: InnerSolver, known: list[Array]
) -> list[_Score]:
    scores, result = [], None
    for radius in radii:
        result = inner.solve(training.at(radius), warm_start(training, result, known))
        assert result.empirical is not None
        decision = result.decision.reshape(-1)
        known = [*known, decision]
        scores.append(_Score(result.objective, result.empirical, held_out.losses(decision), decision))
    return scores
