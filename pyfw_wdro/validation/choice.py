"""The choice of a radius by its rule, with the held-out evidence and the notes that go into the result."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial, singledispatch
from typing import NamedTuple, TypeVar

from pyfw_wdro.ambiguity import Confidence, CrossValidation
from pyfw_wdro.ambiguity.radius import FEWEST_TO_HOLD_OUT, RadiusRule
from pyfw_wdro.clock import Stop
from pyfw_wdro.errors import EmptySetError, InputError, NoRecourseError, UnboundedError
from pyfw_wdro.problem import Problem
from pyfw_wdro.result import HeldOut
from pyfw_wdro.scenarios.sample_size import effective_count
from pyfw_wdro.validation.confidence import bootstrap_radius, largest_radius, rolling_radius
from pyfw_wdro.validation.folds import Folds, multiple_of
from pyfw_wdro.validation.radius import cross_validated, default_factor
from pyfw_wdro.validation.workers import InnerSolver, Workers

T = TypeVar("T")
CUT_SHORT = "The choice of the radius was cut short"
TOO_UNEVEN = "The weights are too uneven to leave a fold enough scenarios"


class Choice(NamedTuple):
    radius: float
    evidence: HeldOut | None
    notes: list[str]


def choose_radius(problem: Problem, inner: InnerSolver, workers: Workers) -> Choice:
    """Apply the rule of the problem's ambiguity set. A stop is left in `workers.stopped`, and never raised."""
    rule = problem.radius_rule
    assert rule
    found = attempted(partial(_by_rule, rule, problem, inner, workers), inner, workers)
    return at_default(found, problem) if isinstance(found, str) else found


def attempted(choose: Callable[[], T], inner: InnerSolver, workers: Workers) -> T | str:
    """What `choose` returns within the time limit, or else the reason that it could not, as a clause."""
    try:
        with inner.clock.run(), inner.clock.catching_interrupts():
            return choose()
    except Stop as stop:
        workers.stopped = stop.status
        return CUT_SHORT
    except EmptySetError:  # from a constraint that a fold rebuilt from its own rows
        return "A fold has no feasible decision"
    except NoRecourseError:
        return "A fold's decision has no feasible recourse in some held-out scenario"
    except UnboundedError:  # a small radius, or a fold's own mean, may leave a variable free to run away
        return "A fold has no finite optimum at some radius"


def cut_short(problem: Problem) -> Choice:
    return at_default(CUT_SHORT, problem)


def at_default(reason: str, problem: Problem) -> Choice:
    radius = problem.default_radius
    return Choice(radius, None, [f"{reason}, so the default radius {radius:.3g} is used."])


def by_cross_validation(
    rule: CrossValidation, problem: Problem, folds: Folds, workers: Workers, factor: float
) -> Choice:
    """`factor` multiplies the default radius."""
    if not folds:
        return at_default(TOO_UNEVEN, problem)
    found = cross_validated(problem, rule, folds, factor)
    if found is None:
        return cut_short(problem)
    radius, evidence, notes = _with_evidence(*found, folds, workers)
    default = multiple_of(problem.default_radius, factor)
    return Choice(radius, evidence and replace(evidence, default=default), notes)


def at_covering(
    radius: float | None, rule: Confidence, problem: Problem, folds: Folds, workers: Workers
) -> Choice:
    """The choice of the `radius` that `Confidence` has found, which is None if the time ran out."""
    if radius is None:
        return cut_short(problem)
    if radius == largest_radius(problem):
        note = f"No radius below {radius:g} was found to reach {rule.level:.0%} confidence. Go by the figure to expect."
    elif _is_bootstrapped(rule):
        note = f"If nothing drifts, the future is no worse than the objective about {rule.level:.0%} of the time."
    else:
        rows = "next row is" if folds.horizon == 1 else f"next {folds.horizon:,} rows together are"
        note = f"Going by held-out rows, the {rows} no worse than the objective about {rule.level:.0%} of the time."
    return _with_evidence(radius, note, folds, workers)


def check_enough_for_confidence(problem: Problem) -> None:
    if problem.data.count < FEWEST_TO_HOLD_OUT:
        raise InputError(f"{_too_few(problem)}.")
    if (count := effective_count(problem.data.weights)) < FEWEST_TO_HOLD_OUT:
        raise InputError(
            f"Confidence takes {FEWEST_TO_HOLD_OUT} scenarios, and under these weights they count as only {count:.3g}. "
            "Give the radius as a number."
        )


@singledispatch
def _by_rule(rule: RadiusRule, problem: Problem, inner: InnerSolver, workers: Workers) -> Choice:
    """The rules are plain data in a lower layer, which cannot solve. Each registers its procedure here."""
    raise NotImplementedError


@_by_rule.register
def _(rule: CrossValidation, problem: Problem, inner: InnerSolver, workers: Workers) -> Choice:
    if problem.data.count < FEWEST_TO_HOLD_OUT:
        return at_default(_too_few(problem), problem)
    return by_cross_validation(
        rule, problem, Folds(problem, rule, inner, workers), workers, default_factor(problem)
    )


@_by_rule.register
def _(rule: Confidence, problem: Problem, inner: InnerSolver, workers: Workers) -> Choice:
    check_enough_for_confidence(problem)
    folds = Folds(problem, CrossValidation(shuffle=rule.shuffle, horizon=rule.horizon), inner, workers)
    if _is_bootstrapped(rule):
        radius = bootstrap_radius(problem, rule, inner, workers)
    elif folds:
        radius = rolling_radius(problem, rule, inner, folds)
    else:
        raise InputError(f"{TOO_UNEVEN}. Use Confidence(shuffle=True), or give the radius as a number.")
    return at_covering(radius, rule, problem, folds, workers)


def _is_bootstrapped(rule: Confidence) -> bool:
    return rule.shuffle and rule.horizon is None


def _with_evidence(radius: float, note: str, folds: Folds, workers: Workers) -> Choice:
    folds.run([radius])
    notes = [note, "That choice was cut short."] if workers.stopped else [note]
    return Choice(radius, folds.evidence(radius), notes)


def _too_few(problem: Problem) -> str:
    return f"Choosing a radius takes {FEWEST_TO_HOLD_OUT} scenarios, and there are {problem.data.count}"
