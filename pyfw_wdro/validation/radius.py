"""The radius by cross-validation."""

import math
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from pyfw_wdro.ambiguity import CrossValidation, Wasserstein
from pyfw_wdro.arrays import Array, Mask
from pyfw_wdro.errors import InputError
from pyfw_wdro.losses.affine import CoordinateCosts
from pyfw_wdro.losses.base import Tail
from pyfw_wdro.problem import Problem
from pyfw_wdro.result import HeldOut
from pyfw_wdro.scenarios.sample_size import effective_count
from pyfw_wdro.scenarios.sampled_columns import some_columns
from pyfw_wdro.scenarios.tails import objective_terms
from pyfw_wdro.validation.folds import Folds, multiple_of
from pyfw_wdro.validation.measures import standard_error
from pyfw_wdro.validation.workers import TOLERANCE

# Multiples of the default radius. The outer ones are tried only once the choice has reached that end of the path.
_PATH, _BELOW, _ABOVE = (0.1, 0.3, 1, 3), (0.01, 0.03), (10, 30)
_FEWEST_TO_SHRINK = 4  # columns, below which shrinking their means gains nothing
_STANDARD_ERRORS = 1.5  # by which the best radius must beat one nearer the default; fewer would chase luck


def default_path(problem: Problem) -> list[float]:
    """0, and those multiples of the default radius that the problem allows."""
    return list(allowed_radii(problem, _PATH))


def default_factor(problem: Problem) -> float:
    """What to multiply the default radius by: 1, or 3 or 10 for a CVaR over columns whose means are alike.

    Differences between those means, such as assets' returns, may be mostly noise. At k times the radius, the means
    count 1/k as much against the standard deviations. So k is about one over the James-Stein shrinkage factor.
    """
    data = problem.data
    is_euclidean = isinstance(problem.ambiguity, Wasserstein) and problem.ambiguity.norm == 2
    if not (is_euclidean and data.loss.tail and isinstance(data.loss, CoordinateCosts)):
        return 1.0
    columns = some_columns(data)
    if columns.shape[1] < _FEWEST_TO_SHRINK:
        return 1.0
    relative = columns - columns.mean(axis=1, keepdims=True)
    means = data.weights @ relative
    noise = (data.weights @ (relative - means) ** 2).sum() / max(1.0, data.effective_count - 1)
    signal, total = means @ means - noise, means @ means
    return 1.0 if signal >= total / math.sqrt(3) else 3.0 if signal >= total / math.sqrt(30) else 10.0


def cross_validated(
    problem: Problem, rule: CrossValidation, folds: Folds, factor: float
) -> tuple[float, str] | None:
    """The radius that does well on the held-out rows of `folds`, and why, in words. None if no fold has finished.

    `factor` multiplies the default radius.
    """
    default = multiple_of(problem.default_radius, factor)
    path = allowed_radii(problem, _PATH, factor)
    if rule.radii is None:
        folds.run(list(path), path)
    else:
        folds.run([0.0, *map(float, rule.radii)])
    if (found := folds.pooled(0.0)) is None:
        return None
    radii, (chosen, best) = list(path), _nearest_good_radius(problem, rule, found, default)
    if rule.radii is None and len(radii) > 1 and not radii[1] < chosen < radii[-1]:
        further = allowed_radii(problem, _ABOVE if chosen == radii[-1] else _BELOW, factor)
        folds.run(list(further), further)
        found = folds.pooled(0.0) or found
        chosen, best = _nearest_good_radius(problem, rule, found, default)
    return chosen, _reason(chosen, best, _nearest(found.radii, default), default, rule)


class Scores(NamedTuple):
    """Held-out scores, such as those of each radius. An array has one entry for each."""

    scores: Array
    errors: Array  # the standard error of each score
    margins: Array  # how far behind the best score each may be by chance
    multiple: float  # of the standard error of a paired difference, in each margin

    @property
    def best(self) -> int:
        return int(self.scores.argmin())

    @property
    def are_good(self) -> Mask:
        """Which are about as good as the best. That one alone is often a matter of luck."""
        return self.scores - self.scores.min() <= self.margins


def scores_of(problem: Problem, level: float | None, found: HeldOut) -> Scores:
    """The score of each row of `found.losses`: the CVaR at `level`, or else the problem's own objective.

    A margin comes from the paired difference on the same scenarios, and the tolerance to which the folds were solved.
    """
    weights = found.weights
    tail = problem.data.loss.tail if level is None else Tail.cvar(level)
    terms = objective_terms(found.losses, tail, weights)
    scores = np.average(terms, axis=1, weights=weights)
    paired = standard_error(terms - terms[scores.argmin()], found.ordered, weights)
    multiple = _standard_errors(tail, found)
    margins = multiple * paired + TOLERANCE * np.abs(scores).min()
    return Scores(scores, standard_error(terms, found.ordered, weights), margins, multiple)


def _standard_errors(tail: Tail | None, found: HeldOut) -> float:
    """A standard error from the few rows in a tail is itself uncertain, so the multiple comes from Student's t."""
    if tail is None:
        return _STANDARD_ERRORS
    from scipy.special import ndtr, stdtrit

    rows = found.losses.shape[1] if found.weights is None else effective_count(found.weights)
    return float(stdtrit(max(1.0, (1 - tail.level) * rows), ndtr(_STANDARD_ERRORS)))


def allowed_radii(problem: Problem, multiples: tuple[float, ...], factor: float = 1.0) -> dict[float, float]:
    """From each radius that the problem allows, 0 first, to its multiple of the default radius."""
    path = {0.0: 0.0}
    for multiple in multiples:
        with suppress(InputError):
            path[problem.at(multiple_of(problem.default_radius, factor * multiple)).radius] = (
                factor * multiple
            )
    return path


def _nearest_good_radius(
    problem: Problem, rule: CrossValidation, found: HeldOut, default: float
) -> tuple[float, float]:
    """The nearest to `default` of the radii that score about as well as the best, and the best itself."""
    scored = scores_of(problem, rule.tail, found)
    return _nearest(found.radii[scored.are_good], default), float(found.radii[scored.best])


def _nearest(radii: Array, default: float) -> float:
    return float(radii[np.abs(np.log(radii / default + 1e-9)).argmin()])


def _reason(chosen: float, best: float, favoured: float, default: float, rule: CrossValidation) -> str:
    """`favoured` is the radius that is taken unless the data argues against it."""
    score = "" if rule.tail is None else f" on the CVaR at {rule.tail:g}"
    name = "the default radius" if favoured == default else "the radius nearest to the default,"
    if chosen != favoured:
        text = f"The radius was chosen by cross-validation{score}, which argued against {name} {favoured:g}."
        return (
            f"{text} It is 0, which is ERM: robustness did not help on the held-out rows."
            if not chosen
            else text
        )
    text = f"Cross-validation{score} did not argue against {name} {favoured:g}, so it was kept."
    return text if best == chosen else f"{text} Radius {best:g} scored best, but only within chance."
