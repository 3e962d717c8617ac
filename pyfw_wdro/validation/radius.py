"""The radius by cross-validation."""

from contextlib import suppress

import numpy as np

from pyfw_wdro.ambiguity import CrossValidation
from pyfw_wdro.errors import InputError
from pyfw_wdro.problem import Problem
from pyfw_wdro.result import HeldOut
from pyfw_wdro.scenarios.tails import excesses, objective_terms
from pyfw_wdro.validation.folds import Folds, multiple_of
from pyfw_wdro.validation.measures import standard_error
from pyfw_wdro.validation.workers import TOLERANCE

# Multiples of the default radius. The outer ones are tried only once the choice has reached that end of the path.
_PATH, _BELOW, _ABOVE = (0.1, 0.3, 1, 3), (0.01, 0.03), (10, 30)
_STANDARD_ERRORS = 1.5  # by which the best radius must beat one nearer the default; fewer would chase luck


def default_path(problem: Problem) -> list[float]:
    """0, and those multiples of the default radius that the problem allows."""
    return list(_allowed(problem, _PATH))


def cross_validated(problem: Problem, rule: CrossValidation, folds: Folds) -> float | None:
    """The radius that does well on the held-out rows of `folds`. None if no fold has finished."""
    if rule.radii is not None:
        folds.run([0.0, *map(float, rule.radii)])
        return _nearest_good_radius(problem, rule, folds.evidence(0.0))
    path = _allowed(problem, _PATH)
    radii = list(path)
    folds.run(radii, path)
    chosen = _nearest_good_radius(problem, rule, folds.evidence(0.0))
    if chosen is not None and len(radii) > 1 and not radii[1] < chosen < radii[-1]:
        further = _allowed(problem, _ABOVE if chosen == radii[-1] else _BELOW)
        folds.run(list(further), further)
        return _nearest_good_radius(problem, rule, folds.evidence(0.0))
    return chosen


def _allowed(problem: Problem, multiples: tuple[float, ...]) -> dict[float, float]:
    """From each radius that the problem allows, 0 first, to its multiple of the default radius."""
    path = {0.0: 0.0}
    for multiple in multiples:
        with suppress(InputError):
            path[problem.at(multiple_of(problem.default_radius, multiple)).radius] = multiple
    return path


def _nearest_good_radius(problem: Problem, rule: CrossValidation, found: HeldOut | None) -> float | None:
    """Of the radii that score about as well as the best, the nearest to the default: a one-standard-error rule.

    The best alone is often a matter of luck. The error is that of the paired difference on the same scenarios, plus
    the tolerance to which the folds were solved.
    """
    if found is None:
        return None
    weights = found.weights
    if rule.tail is None:
        terms = objective_terms(found.losses, problem.data.loss.tail, weights)
    else:
        terms = excesses(found.losses, rule.tail, weights)
    scores = np.average(terms, axis=1, weights=weights)
    differences = terms - terms[scores.argmin()]
    errors = standard_error(differences, found.ordered, weights)
    margins = _STANDARD_ERRORS * errors + TOLERANCE * np.abs(scores).min()
    radii = found.radii[np.average(differences, axis=1, weights=weights) <= margins]
    return float(radii[np.abs(np.log(radii / problem.default_radius + 1e-9)).argmin()])
