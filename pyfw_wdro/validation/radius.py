"""The radius by cross-validation."""

from contextlib import suppress

import numpy as np

from pyfw_wdro.ambiguity import CrossValidation
from pyfw_wdro.errors import InputError
from pyfw_wdro.problem import Problem
from pyfw_wdro.result import HeldOut
from pyfw_wdro.validation.folds import Folds, multiple_of
from pyfw_wdro.validation.measures import excesses, standard_error, terms
from pyfw_wdro.validation.workers import TOLERANCE

# Multiples of the usual radius. The outer ones are tried only once the choice has reached that end of the path.
_PATH, _BELOW, _ABOVE = (0.1, 0.3, 1, 3), (0.01, 0.03), (10, 30)


def default_path(problem: Problem) -> list[float]:
    """0, and those multiples of the usual radius that the problem allows."""
    return list(_allowed(problem, _PATH))


def cross_validated(problem: Problem, rule: CrossValidation, folds: Folds) -> float | None:
    """None if no fold has finished."""
    if rule.radii is not None:
        folds.run([0.0, *map(float, rule.radii)])
        return _stable(problem, rule, folds.evidence(0.0))
    path = _allowed(problem, _PATH)
    radii = list(path)
    folds.run(radii, path)
    chosen = _stable(problem, rule, folds.evidence(0.0))
    if chosen is not None and len(radii) > 1 and not radii[1] < chosen < radii[-1]:
        further = _allowed(problem, _ABOVE if chosen == radii[-1] else _BELOW)
        folds.run(list(further), further)
        return _stable(problem, rule, folds.evidence(0.0))
    return chosen


def _allowed(problem: Problem, multiples: tuple[float, ...]) -> dict[float, float]:
    """From each radius that the problem allows, 0 first, to its multiple of the usual one."""
    path = {0.0: 0.0}
    for multiple in multiples:
        with suppress(InputError):
            path[problem.at(multiple_of(problem.default_radius, multiple)).radius] = multiple
    return path


def _stable(problem: Problem, rule: CrossValidation, found: HeldOut | None) -> float | None:
    """Of the radii within 1.5 standard errors of the best, the nearest to the usual one.

    The best alone is often a matter of luck. The error is that of the difference, on the same scenarios,
    and the folds' own inexactness adds to it.
    """
    if found is None:
        return None
    losses = found.losses
    scores = terms(losses, problem.data.loss.tail) if rule.tail is None else excesses(losses, rule.tail)
    behind = scores - scores[scores.mean(axis=1).argmin()]
    close = (
        behind.mean(axis=1)
        <= 1.5 * standard_error(behind, found.ordered) + TOLERANCE * np.abs(scores.mean(axis=1)).min()
    )
    radii = found.radii[close]
    return float(radii[np.abs(np.log(radii / problem.default_radius + 1e-9)).argmin()])
