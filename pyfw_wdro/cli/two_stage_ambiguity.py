"""The ambiguity set of `pyfw-wdro two-stage`: a Wasserstein ball with a support, or a reweighting set."""

import math
from dataclasses import dataclass, replace
from typing import Annotated

from numpy.typing import ArrayLike

from pyfw_wdro.ambiguity import AmbiguitySet, ChiSquared, KullbackLeibler, Wasserstein
from pyfw_wdro.ambiguity.wasserstein.estimation import FEWEST_SCENARIOS
from pyfw_wdro.cli import options
from pyfw_wdro.errors import InputError, UnsupportedError, check_choice
from pyfw_wdro.problem import Problem

_BALL, _FOR_INTEGERS = "wasserstein", "chi-squared"
_REWEIGHTING: dict[str, type[ChiSquared | KullbackLeibler]] = {
    _FOR_INTEGERS: ChiSquared,
    "kullback-leibler": KullbackLeibler,
}
_robustness = options.option_in("Robustness")


@dataclass(frozen=True)
class SetOptions:
    ambiguity: Annotated[
        str | None,
        _robustness(
            metavar="SET",
            help="wasserstein moves the scenarios. chi-squared and kullback-leibler only reweight them, and --radius "
            "is then their divergence.",
            show_default="wasserstein, or chi-squared under integer recourse",
        ),
    ] = None
    support: Annotated[
        str | None,
        _robustness(
            metavar="LOW:HIGH",
            help="Keep every number of a moved scenario in this range; 0: is from 0 up. 'data' is each number's own "
            "range in the scenarios.",
        ),
    ] = None

    def chosen(
        self,
        ball: options.RobustnessOptions,
        risk: options.Costs,
        problem: Problem,
        is_integer: bool,
        is_stated: bool,
    ) -> tuple[AmbiguitySet | None, list[str]]:
        """The set for `problem`, and notes on it. `is_stated` says that its scenarios come from a stoch file."""
        kind = (self.ambiguity or (_FOR_INTEGERS if is_integer else _BALL)).lower()
        check_choice("--ambiguity", kind, [_BALL, *_REWEIGHTING])
        support, of_ball = self._bounds(problem), self._options_of_ball(ball, risk)
        if is_stated and ball.radius is None and not ball.has_rule:
            unused = [*(["--ambiguity"] if self.ambiguity else []), *of_ball]
            return None, [f"The radius is 0, so {each} has no effect. Pass --radius." for each in unused]
        if is_stated and not isinstance(ball.chosen_radius(), float):
            ball = replace(ball, shuffle=True)
        radius = ball.chosen_radius()
        if is_integer and radius and (kind == _BALL or of_ball):
            raise UnsupportedError(
                f"The second stage has integer variables, so its scenarios can be reweighted but not moved. Leave out "
                f"{of_ball[0] if of_ball else '--ambiguity wasserstein'}."
            )
        if kind == _BALL:
            return replace(_wasserstein(ball, risk, problem, is_stated), support=support), []
        if of_ball and radius:
            raise InputError(
                f"{of_ball[0]} describes a Wasserstein ball, and {kind} moves no scenario. Leave it out."
            )
        if problem.data.count == 1:
            return None, []
        note = (
            f"The second stage has integer variables, so the scenarios are reweighted ({kind}) and not moved."
        )
        return _REWEIGHTING[kind](radius), [note] if radius and not self.ambiguity else []

    def _options_of_ball(self, ball: options.RobustnessOptions, risk: options.Costs) -> list[str]:
        """Those that were given and that only a Wasserstein ball takes."""
        given = {
            "--support": self.support is not None,
            "--metric": ball.metric != options.RobustnessOptions.metric,
            "--noise": risk.noise is not None,
            "--order": risk.order != options.Costs.order,
            "--norm": risk.norm != options.Costs.norm,
        }
        return [name for name, is_given in given.items() if is_given]

    def _bounds(self, problem: Problem) -> tuple[ArrayLike, ArrayLike] | None:
        if self.support is None:
            return None
        if self.support.lower() == "data":
            return problem.data.lowest, problem.data.highest
        try:
            low, high = self.support.split(":")
            lower, upper = float(low.strip() or -math.inf), float(high.strip() or math.inf)
        except ValueError:
            lower = upper = math.nan
        if not lower <= upper:
            raise InputError(f"--support must be data, or a range such as 0:100 or 0:; not {self.support!r}.")
        return lower, upper


def _wasserstein(
    ball: options.RobustnessOptions, risk: options.Costs, problem: Problem, is_stated: bool
) -> Wasserstein:
    """A few observations cannot show how the numbers vary, but a few scenarios that are the whole distribution do."""
    is_estimated = risk.noise is None and ball.metric.lower() in ("auto", "scaled")
    if not (is_stated and is_estimated and 1 < problem.data.count < FEWEST_SCENARIOS):
        return risk.ambiguity(ball, problem.scenarios)
    unscaled = risk.ambiguity(replace(ball, metric="identity"), problem.scenarios)
    return replace(unscaled, metric=problem.data.deviation**2)
