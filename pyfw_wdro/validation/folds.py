"""Solves on some of the scenarios along a path of radii, and scores on the others."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np

from pyfw_wdro.ambiguity import CrossValidation
from pyfw_wdro.arrays import Array, Indices
from pyfw_wdro.problem import Problem
from pyfw_wdro.result import HeldOut
from pyfw_wdro.scenarios.base import Scenarios
from pyfw_wdro.scenarios.federation import refuse
from pyfw_wdro.validation.measures import standard_error, terms
from pyfw_wdro.validation.workers import Trial, Workers

_LEG = 3  # radii that one job walks, each from the answer at the one before

Split = tuple[slice | Indices, slice | Indices]
# At one radius: the objective, the empirical objective, the held-out losses.
Score = tuple[float, float, Array]


class Folds:
    """Remembers every radius that it has tried. A fold counts only once it has finished them all."""

    def __init__(self, problem: Problem, rule: CrossValidation, trial: Trial, workers: Workers) -> None:
        if problem.data.federated:
            refuse(
                "Held-out folds, on which compare and the report rest too, need each held-out row's loss",
                "problem.mean_losses(decision, test) gives each client's mean loss on other rows.",
            )
        self._problem, self._trial, self._workers, self.ordered = problem, trial, workers, not rule.shuffle
        self._splits = _splits(problem, rule, np.random.default_rng(trial.options.seed))
        self._found: dict[float, dict[int, Score]] = {}
        self._fold = lru_cache(1)(lambda fold: self._build(*self._splits[fold]))

    def _build(self, seen: slice | Indices, unseen: slice | Indices) -> tuple[Problem, Scenarios]:
        return self._problem.on(seen), self._problem.data.on(unseen)

    def run(self, radii: Sequence[float], multiples: Mapping[float, float] | None = None) -> None:
        """`multiples` has, for radii on the default path, the multiple of the usual radius that each stands for."""
        path = sorted(set(radii).difference(self._found), reverse=True)
        legs = [path[first : first + _LEG] for first in range(0, len(path), _LEG)]
        jobs = [(fold, leg) for fold in reversed(range(len(self._splits))) for leg in legs]

        def arguments(job: int) -> tuple[Problem, Scenarios, list[float], Trial]:
            fold, leg = jobs[job]
            seen, unseen = self._fold(fold)
            return seen, unseen, [self._own_radius(seen, radius, multiples) for radius in leg], self._trial

        with self._trial.clock.run():
            done = self._workers.map("validating", _walk, len(jobs), arguments, self._problem.data.local)
        if len(done) == len(jobs) or not self._found:
            self._found |= {radius: {} for radius in path}
            for job, scored in done.items():
                for radius, score in zip(jobs[job][1], scored, strict=True):
                    self._found[radius][jobs[job][0]] = score

    def _own_radius(self, fold: Problem, radius: float, multiples: Mapping[float, float] | None) -> float:
        """A radius that was measured on all the rows is measured again on the fold's, without the held-out ones.

        That is so for the usual radius under a metric that was given, and for MMD's "bootstrap" and "bound".
        """
        if multiples:
            return multiple_of(fold.default_radius_from(2), multiples[radius])
        ambiguity = self._problem.ambiguity
        return fold.radius if ambiguity and not ambiguity.rule and radius == self._problem.radius else radius

    def evidence(self, radius: float) -> HeldOut | None:
        """None if no fold has finished."""
        radii = sorted(self._found)
        folds = [fold for fold in range(len(self._splits)) if all(fold in self._found[at] for at in radii)]
        if not radii or not folds:
            return None
        scored = [[self._found[at][fold] for fold in folds] for at in radii]
        objectives, fitted = np.array([[score[:2] for score in row] for row in scored]).mean(axis=1).T
        losses = np.array([np.concatenate([score[2] for score in row]) for row in scored])
        tail = self._problem.data.loss.tail
        scores = terms(losses, tail)
        return HeldOut(
            radius=radius,
            radii=np.array(radii),
            objectives=objectives,
            fitted=fitted,
            costs=scores.mean(axis=1),
            errors=standard_error(scores, self.ordered),
            losses=losses,
            measure=f"mean + {tail.weight:g} × CVaR {tail.level:g}" if tail else "mean",
            folds=len(folds),
            ordered=self.ordered,
        )


def multiple_of(usual: float, multiple: float) -> float:
    """A radius on the default path, to three digits."""
    return float(f"{multiple * usual:.3g}")


def _splits(problem: Problem, rule: CrossValidation, generator: np.random.Generator) -> list[Split]:
    """In time order, the later half is cut into folds, and each is solved on all that came before it."""
    count = problem.data.count
    if rule.shuffle:
        fold = generator.permutation(count) % rule.folds
        return [
            (np.flatnonzero(fold != at), np.flatnonzero(fold == at)) for at in range(min(rule.folds, count))
        ]
    ends = np.unique(np.linspace(count // 2, count, rule.folds + 1).astype(int)).tolist()
    splits: list[Split] = [(slice(first), slice(first, last)) for first, last in pairwise(ends)]
    order = problem.time_order
    return splits if order is None else [(order[seen], order[unseen]) for seen, unseen in splits]


def _walk(seen: Problem, unseen: Scenarios, radii: list[float], trial: Trial) -> list[Score]:
    scored, result = [], None
    for radius in radii:
        result = trial.roughly(seen.at(radius), result)
        assert result.empirical is not None
        scored.append((result.objective, result.empirical, unseen.losses(result.decision.reshape(-1))))
    return scored
