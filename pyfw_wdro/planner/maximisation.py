"""The transform that maximises a gain by minimising its negative. Below the verbs, every problem is a minimisation."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from pyfw_wdro.algorithms.options import Options
from pyfw_wdro.arrays import Array
from pyfw_wdro.losses.negated import Negated
from pyfw_wdro.problem import Problem
from pyfw_wdro.result import HeldOut, Progress, Result, negative


@dataclass(frozen=True)
class Maximisation:
    """`max f = −min(−f)`. Decisions, gaps, standard errors and the multiplier `λ` are the same on both sides."""

    @classmethod
    def asked_for(cls, problem: Problem) -> "Maximisation | None":
        return cls() if problem.sense == "max" else None

    def apply(self, problem: Problem, options: Options) -> tuple[Problem, Options]:
        """The minimisation, and options under which the user still sees gains while it is solved."""
        # `Problem` has already checked and fitted the negated loss, so nothing needs to be done again.
        minimisation = copy.copy(problem)
        vars(minimisation).update(loss=Negated(problem.loss), sense="min")
        callback = None if options.callback is None else partial(_report_gain, options.callback)
        return minimisation, replace(options, callback=callback, sign=-1.0)

    def invert(self, result: Result) -> Result:
        return mirrored(result)


def mirrored(result: Result) -> Result:
    """The result for the negated loss in the opposite sense. Doing this twice gives `result` again."""
    lottery = result.lottery
    return replace(
        result,
        sense="max" if result.sense == "min" else "min",
        objective=negative(result.objective),
        lower_bound=_negative_or_none(result.upper_bound),
        upper_bound=_negative_or_none(result.lower_bound),
        empirical=_negative_or_none(result.empirical),
        smoothed=_negative_or_none(result.smoothed),
        history=_mirrored_trace(result.history),
        search=None if result.search is None else _mirrored_trace(result.search),
        lottery=None if lottery is None else replace(lottery, objective=negative(lottery.objective)),
        held_out=mirrored_folds(result.held_out),
    )


def mirrored_folds(found: HeldOut | None) -> HeldOut | None:
    """The same folds for the negated loss."""
    if found is None:
        return None
    return replace(
        found,
        objectives=negative(found.objectives),
        fitted=negative(found.fitted),
        costs=negative(found.costs),
        losses=negative(found.losses),
        interval=None if found.interval is None else negative(found.interval[::-1]),
    )


def _mirrored_trace(trace: dict[str, Array]) -> dict[str, Array]:
    return trace | {name: negative(trace[name]) for name in ("value", "bound")}


def _negative_or_none(figure: float | None) -> float | None:
    return None if figure is None else negative(figure)


def _report_gain(callback: Callable[[Progress], object], progress: Progress) -> object:
    return callback(replace(progress, value=negative(progress.value)))
