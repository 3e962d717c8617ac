"""The choice of a radius by its rule, with the held-out evidence and the notes that go into the result."""

from functools import singledispatch
from typing import NamedTuple

from pyfw_wdro.ambiguity import Confidence, CrossValidation
from pyfw_wdro.ambiguity.radius import FEWEST_TO_HOLD_OUT, RadiusRule
from pyfw_wdro.clock import Stop
from pyfw_wdro.errors import EmptySetError, InputError, NoRecourseError, UnboundedError
from pyfw_wdro.problem import Problem
from pyfw_wdro.result import HeldOut
from pyfw_wdro.scenarios.sample_size import effective_count
from pyfw_wdro.validation.confidence import covering_radius, largest_radius
from pyfw_wdro.validation.folds import Folds
from pyfw_wdro.validation.radius import cross_validated
from pyfw_wdro.validation.workers import InnerSolver, Workers


class Choice(NamedTuple):
    radius: float
    evidence: HeldOut | None
    notes: list[str]


def choose_radius(problem: Problem, inner: InnerSolver, workers: Workers) -> Choice:
    """Apply the rule of the problem's ambiguity set. A stop is left in `workers.stopped`, and never raised."""
    rule = problem.ambiguity.rule if problem.ambiguity else None
    assert rule
    try:
        with inner.clock.run(), inner.clock.catching_interrupts():
            return _by_rule(rule, problem, inner, workers)
    except Stop as stop:
        workers.stopped = stop.status
        return cut_short(problem)
    except EmptySetError:  # from a constraint that a fold rebuilt from its own rows
        return _default("A fold has no feasible decision", problem)
    except NoRecourseError:
        return _default("A fold's decision has no feasible recourse in some held-out scenario", problem)
    except UnboundedError:  # a small radius, or a fold's own mean, may leave a variable free to run away
        return _default("A fold has no finite optimum at some radius", problem)


def cut_short(problem: Problem) -> Choice:
    return _default("The choice of the radius was cut short", problem)


@singledispatch
def _by_rule(rule: RadiusRule, problem: Problem, inner: InnerSolver, workers: Workers) -> Choice:
    """The rules are plain data in a lower layer, which cannot solve. Each registers its procedure here."""
    raise NotImplementedError


@_by_rule.register
def _by_cross_validation(
    rule: CrossValidation, problem: Problem, inner: InnerSolver, workers: Workers
) -> Choice:
    if problem.data.count < FEWEST_TO_HOLD_OUT:
        return _default(_too_few(problem), problem)
    folds = Folds(problem, rule, inner, workers)
    if not folds:
        return _default("The weights are too uneven to leave a fold enough scenarios", problem)
    radius = cross_validated(problem, rule, folds)
    if radius is None:
        return cut_short(problem)
    score = "" if rule.tail is None else f" on the CVaR at {rule.tail:g}"
    note = f"The radius was chosen by cross-validation{score}."
    if radius == 0:
        note += " It is 0, which is ERM: robustness did not help on the held-out rows."
    return _with_evidence(radius, note, folds, workers)


@_by_rule.register
def _by_confidence(rule: Confidence, problem: Problem, inner: InnerSolver, workers: Workers) -> Choice:
    if problem.data.count < FEWEST_TO_HOLD_OUT:
        raise InputError(f"{_too_few(problem)}.")
    if (count := effective_count(problem.data.weights)) < FEWEST_TO_HOLD_OUT:
        raise InputError(
            f"Confidence takes {FEWEST_TO_HOLD_OUT} scenarios, and under these weights they count as only {count:.3g}. "
            "Give the radius as a number."
        )
    folds = Folds(problem, CrossValidation(shuffle=rule.shuffle), inner, workers)
    radius = covering_radius(problem, rule, inner, workers, folds)
    if radius is None:
        return cut_short(problem)
    if radius == largest_radius(problem):
        note = f"No radius up to {radius:g} reaches {rule.level:.0%} confidence. Go by the figure to expect."
    else:
        note = f"If nothing drifts, the future is no worse than the objective about {rule.level:.0%} of the time."
    return _with_evidence(radius, note, folds, workers)


def _with_evidence(radius: float, note: str, folds: Folds, workers: Workers) -> Choice:
    folds.run([radius])
    found = folds.evidence(radius)
    notes = [note, "That choice was cut short."] if workers.stopped else [note]
    return Choice(radius, found if found and radius in found.radii else None, notes)


def _default(reason: str, problem: Problem) -> Choice:
    radius = problem.default_radius
    return Choice(radius, None, [f"{reason}, so the default radius {radius:.3g} is used."])


def _too_few(problem: Problem) -> str:
    return f"Choosing a radius takes {FEWEST_TO_HOLD_OUT} scenarios, and there are {problem.data.count}"
