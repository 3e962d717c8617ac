"""Cross-validation folds: solves on some of the scenarios along a path of radii, scored on the others."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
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
from pyfw_wdro.validation.workers import InnerSolver, Workers

# Each solve of a job starts from the answer at the radius before it. Shorter jobs spread better over workers.
_RADII_PER_JOB = 3


class _Split(NamedTuple):
    """Rows of `problem.data`."""

    training: slice | Indices
    held_out: slice | Indices


class _Score(NamedTuple):
    """One fold at one radius."""

    objective: float
    empirical: float
    held_out_losses: Array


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
        segments = [path[first : first + _RADII_PER_JOB] for first in range(0, len(path), _RADII_PER_JOB)]
        jobs = [(fold, segment) for fold in reversed(range(len(self._splits))) for segment in segments]

        def arguments(job: int) -> tuple[Problem, Scenarios, list[float], InnerSolver]:
            fold, segment = jobs[job]
            training, held_out = self._fold(fold)
            own_radii = [self._own_radius(training, radius, multiples) for radius in segment]
            return training, held_out, own_radii, self._inner

        with self._inner.clock.run():
            done = self._workers.map(
                "validating", _score_path, len(jobs), arguments, self._problem.data.local
            )
        # A later run that was cut short is dropped, since it would disqualify folds that were complete.
        if len(done) == len(jobs) or not self._scores:
            self._scores |= {radius: {} for radius in path}
            for job, scores in done.items():
                fold, segment = jobs[job]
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
    training: Problem, held_out: Scenarios, radii: list[float], inner: InnerSolver
) -> list[_Score]:
    scores, result = [], None
    for radius in radii:
        result = inner.solve(training.at(radius), start=result)
        assert result.empirical is not None
        scores.append(
            _Score(result.objective, result.empirical, held_out.losses(result.decision.reshape(-1)))
        )
    return scores
