"""Cross-validation folds: solves on some of the scenarios along a path of radii, scored on the others."""

from collections.abc import Mapping, Sequence
from functools import lru_cache, partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pyfw_wdro.ambiguity import CrossValidation
from pyfw_wdro.arrays import Array, Indices
from pyfw_wdro.problem import Problem
from pyfw_wdro.result import HeldOut
from pyfw_wdro.scenarios.base import Scenarios
from pyfw_wdro.scenarios.federation import refuse
from pyfw_wdro.scenarios.tails import objective_terms
from pyfw_wdro.validation.measures import can_be_solved_on, probabilities, standard_error
from pyfw_wdro.validation.warm_starts import reuses_decisions, warm_start
from pyfw_wdro.validation.workers import InnerSolver, Workers

# Each solve of a job starts from the answer at the radius before it. Shorter jobs spread better over workers.
_RADII_PER_JOB = 3


class _Split(NamedTuple):
    """Rows of `problem.data`."""

    training: slice | Indices
    held_out: slice | Indices


class _Job(NamedTuple):
    fold: int
    radii: tuple[float, ...]


class _Score(NamedTuple):
    """One fold at one radius."""

    objective: float
    empirical: float
    held_out_losses: Array
    decision: Array | None  # flat; kept only where later solves start from it


class Folds:
    """The folds of one problem, with their scores at every radius so far. A fold counts once it has all of them."""

    def __init__(self, problem: Problem, rule: CrossValidation, inner: InnerSolver, workers: Workers) -> None:
        if problem.data.federated:
            refuse(
                "Held-out folds, on which compare and the report rest too, need each held-out row's loss",
                "problem.mean_losses(decision, test) gives each client's mean loss on other rows.",
            )
        self._problem, self._inner, self._workers = problem, inner, workers
        self._ordered = not rule.shuffle
        # In time order every fold is solved on the first fold's rows too, so its decisions reveal no held-out row.
        self._shares_decisions = self._ordered and reuses_decisions(problem)
        splits = _splits(problem, rule, np.random.default_rng(inner.options.seed))
        self._splits = [each for each in splits if can_be_solved_on(problem.data, each.training)]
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
        """The scores so far, pooled over the folds, for a result at `radius`. None if no fold has finished."""
        radii = sorted(self._scores)
        folds = [fold for fold in range(len(self._splits)) if all(fold in self._scores[at] for at in radii)]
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
            measure=f"mean + {tail.weight:g} × CVaR {tail.level:g}" if tail else "mean",
            folds=len(folds),
            ordered=self._ordered,
            weights=weights,
        )

    def _stages(self, jobs: list[_Job]) -> list[list[_Job]]:
        """Where folds share decisions, the first fold goes before the others. The jobs of a stage are independent."""
        if not self._shares_decisions:
            return [jobs]
        return [[job for job in jobs if job.fold == 0], [job for job in jobs if job.fold > 0]]

    def _known_decisions(self, fold: int, done: Mapping[_Job, list[_Score]]) -> list[Array]:
        """Those that `fold` may start from: its own so far and, where they are shared, those of the first fold."""
        sources = sorted({0, fold}) if self._shares_decisions else [fold]
        scores = [by_fold[each] for by_fold in self._scores.values() for each in sources if each in by_fold]
        scores += [score for job, found in done.items() if job.fold in sources for score in found]
        return [score.decision for score in scores if score.decision is not None]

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
        return problem.on(problem.given_rows(split.training)), problem.data.on(split.held_out)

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


def _splits(problem: Problem, rule: CrossValidation, generator: np.random.Generator) -> list[_Split]:
    """In time order, the later half is cut into folds, and each is solved on all that came before it."""
    count = problem.data.count
    if rule.shuffle:
        fold_of_row = generator.permutation(count) % rule.folds
        return [
            _Split(np.flatnonzero(fold_of_row != fold), np.flatnonzero(fold_of_row == fold))
            for fold in range(min(rule.folds, count))
        ]
    ends = np.unique(np.linspace(count // 2, count, rule.folds + 1).astype(int)).tolist()
    splits = [_Split(slice(first), slice(first, last)) for first, last in pairwise(ends)]
    order = problem.time_order
    return (
        splits if order is None else [_Split(order[each.training], order[each.held_out]) for each in splits]
    )


def _score_path(
    training: Problem, held_out: Scenarios, radii: list[float], inner: InnerSolver, known: list[Array]
) -> list[_Score]:
    scores, result = [], None
    for radius in radii:
        result = inner.solve(training.at(radius), warm_start(training, result, known))
        assert result.empirical is not None
        decision = result.decision.reshape(-1)
        known = [*known, decision]
        kept = decision if reuses_decisions(training) else None
        scores.append(_Score(result.objective, result.empirical, held_out.losses(decision), kept))
    return scores
