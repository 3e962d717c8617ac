"""The value of the stochastic solution (Birge, 1982)."""

import math
from dataclasses import dataclass, field
from typing import Any

from pyfw_wdro.api import solve
from pyfw_wdro.arrays import Array
from pyfw_wdro.errors import EmptySetError, NoDecisionError, NoRecourseError, UnboundedError
from pyfw_wdro.losses import MeanCVaR
from pyfw_wdro.oracles.base import OracleOptions
from pyfw_wdro.problem import Problem
from pyfw_wdro.result import WORDING, Result, Status
from pyfw_wdro.validation.solved import as_solved

_ROUNDING = 1e-9  # the share of the objective below which a difference counts as 0
_STOPS = {
    Status.TIME_LIMIT: "was cut short by the time limit",
    Status.INTERRUPTED: "was cut short on request",
    Status.ITERATION_LIMIT: "was cut short by its limit of search",
}


@dataclass(frozen=True, eq=False)
class StochasticValue:
    r"""What it is worth to plan for the scenarios and not for their mean. `float()` of it is `value`.

    `TwoStage.value_of_stochastic_solution` returns it.

    Attributes
    ----------
    value
        By how much the result's objective is better than `score`, in either sense. It is infinite where the mean-value
        decision has no feasible recourse in some scenario, and NaN where the mean-value problem has no solution.
    score
        The problem's own objective at `decision`. At radius 0 and without a CVaR, the literature calls it EEV.
    decision
        Shape (n,): the best first stage for the mean scenario, or None. Where several are best, it is one of them.
    promised
        The objective of the mean-value problem itself, which the literature calls EV.
    notes
        Sentences on why `value` is not finite or not exact.
    is_worst_case
        Whether `score` is a worst case, as it is at a radius above 0.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("buy.lp").write_text("Minimize\n 2 now + 5 later\nSubject To\n need: now + later >= 6\nEnd\n")
    >>> program = fw.read_model("buy.lp").two_stage("now", {"need": [4, 8]})
    >>> problem = program.problem()
    >>> found = program.value_of_stochastic_solution(problem, fw.solve(problem))
    >>> found.value, found.score, found.decision, found.promised
    (1.0, 17.0, array([6.]), 12.0)
    """

    value: float
    score: float = math.nan
    decision: Array | None = field(default=None, repr=False)
    promised: float = math.nan
    notes: tuple[str, ...] = ()
    is_worst_case: bool = field(default=False, repr=False)

    def __float__(self) -> float:
        return self.value

    def summary(self) -> str:
        """The value and its notes, in sentences for a person to read."""
        if not math.isfinite(self.value):
            word = "undefined" if math.isnan(self.value) else "infinite"
            return " ".join([f"The value of the stochastic solution is {word}.", *self.notes])
        where = "in the worst case" if self.is_worst_case else "over all the scenarios"
        text = (
            f"The value of the stochastic solution is {self.value:.8g}: the decision that is best for the mean "
            f"scenario promises {self.promised:.8g}, and its objective {where} is {self.score:.8g}."
        )
        return " ".join([text, *self.notes])


def stochastic_value(problem: Problem, result: Result, options: dict[str, Any]) -> StochasticValue:
    """Solve the mean-value problem under `options`, and score its decision as `result` was scored."""
    problem = as_solved(problem, result)
    try:
        planned = solve(_mean_value_problem(problem), **{"prove": True, **options})
    except (EmptySetError, NoRecourseError):
        return StochasticValue(math.nan, notes=("No decision has a feasible recourse in the mean scenario.",))
    except UnboundedError:
        return StochasticValue(math.nan, notes=("The mean-value problem is unbounded.",))
    except NoDecisionError:
        return StochasticValue(
            math.nan, notes=("The mean-value problem was cut short before it had a decision.",)
        )

    sign, notes = WORDING[problem.sense].sign, _doubts(result, planned)
    try:
        loss = float(problem.fitted.oracle(OracleOptions()).value(planned.decision))
    except NoRecourseError:
        loss = math.inf
        notes.insert(
            0, "The decision that is best for the mean scenario has no feasible recourse in some scenario."
        )
    if math.isfinite(loss) and not result.objective_is_exact:
        notes.append("It is a difference of two estimates.")
    value = loss - sign * result.objective
    if abs(value) <= _ROUNDING * abs(result.objective):
        value = 0.0
    return StochasticValue(
        value, sign * loss + 0.0, planned.decision, planned.objective, tuple(notes), bool(result.radius)
    )


def _mean_value_problem(problem: Problem) -> Problem:
    """The problem on one scenario, which is the weighted mean. That has no tail and no ambiguity."""
    loss = problem.loss.loss if isinstance(problem.loss, MeanCVaR) else problem.loss
    return Problem(loss, problem.domain, problem.data.mean_of(None)[None], sense=problem.sense)


def _doubts(result: Result, planned: Result) -> list[str]:
    notes = []
    if result.status in _STOPS:
        notes.append(f"The stochastic solve {_STOPS[result.status]}, so the true value may be larger.")
    if planned.status != Status.OPTIMAL:
        ending = _STOPS.get(planned.status, "ended without a proof")
        notes.append(f"The solve of the mean-value problem {ending}, so another decision may be its best.")
    return notes
