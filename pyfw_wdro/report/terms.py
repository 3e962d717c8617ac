"""Sentences that say what the page's words and figures mean for one problem."""

from collections.abc import Iterator

import numpy as np

from pyfw_wdro.ambiguity import MMD, ChiSquared, KullbackLeibler, Moments, Superquantile, Wasserstein
from pyfw_wdro.models.traffic.losses import Traffic, TrafficCapacities
from pyfw_wdro.problem import Problem
from pyfw_wdro.report.entries import inner_loss
from pyfw_wdro.report.framing import Framing
from pyfw_wdro.result import Result, Status, figure, set_name
from pyfw_wdro.validation.comparison import HELD_OUT, TEST, Comparison, worst_share

# The unit of a Wasserstein radius under each metric.
_UNITS = {
    "identity": "in the data's own units",
    "scaled": "in standard deviations",
    "mahalanobis": "in standard deviations",
}
_DIVERGENCES = {KullbackLeibler: "Kullback-Leibler", ChiSquared: "χ²"}


def about_decisions(problem: Problem, comparison: Comparison, framing: Framing) -> Iterator[str]:
    """What ERM and the robust decision seek. Only the status says whether a solve found it."""
    result, erm = comparison.robust, comparison.erm
    if comparison.is_certain:
        return
    yield f"ERM (empirical risk minimisation) seeks the decision that is best on the {framing.scenarios}."
    if not result.radius:
        return
    yield f"The robust solve seeks the one that is best in the worst case of the {set_name(result)}."
    yield _about_set(problem, result)
    yield "Each change runs from ERM's figure to the robust decision's."
    if erm.status != Status.OPTIMAL:
        yield f"ERM's decision is not proved best: its status is {erm.status.replace('_', ' ')}."


def _about_set(problem: Problem, result: Result) -> str:
    ambiguity = problem.ambiguity
    if isinstance(ambiguity, Wasserstein):
        unit = _UNITS.get(result.metric or "", "in the scale that was given for each number")
        within = " It keeps within the support." if ambiguity.support is not None else ""
        if ambiguity.order == np.inf:
            return f"In the ball each scenario moves by at most the radius, {unit}.{within}"
        return (
            f"The ball holds the distributions whose Wasserstein distance of order {ambiguity.order:g} from the "
            f"scenarios is at most the radius, {unit}.{within}"
        )
    if isinstance(ambiguity, Moments):  # a note of the result has the limits
        return "That set holds all distributions whose mean and covariance are near those of the scenarios."
    if isinstance(ambiguity, Superquantile):
        things = "scenarios" if ambiguity.groups is None else "groups of scenarios"
        share = worst_share(result.radius or 0.0)
        return f"That worst case is the mean over the worst {share} of the {things}, and the radius is its level."
    if isinstance(ambiguity, MMD):
        return "That set holds distributions whose maximum mean discrepancy from the scenarios is at most the radius."
    for kind, name in _DIVERGENCES.items():
        if isinstance(ambiguity, kind):
            return f"That set changes only the scenarios' probabilities, by a {name} divergence of at most the radius."
    return ""


def about_objective(problem: Problem, comparison: Comparison) -> Iterator[str]:
    cost, loss = comparison.words.cost, inner_loss(problem)
    if isinstance(loss, Traffic | TrafficCapacities):
        if loss.objective == "equilibrium":
            yield (
                "The cost is Beckmann's integral, whose minimum is the user equilibrium. It is not the total travel "
                "time."
            )
        else:
            yield "The cost is the total travel time of all trips, with any fixed costs such as tolls."
    tail = problem.data.loss.tail
    if tail and not tail.mean:
        yield (
            f"The objective is the mean of the {cost} in the worst {worst_share(tail.level)} of the scenarios "
            f"(the CVaR at {tail.level:g}), and not the {cost} of a typical scenario."
        )
    elif tail:
        yield (
            f"The objective is the mean {cost} plus {tail.weight:g} × the mean of its worst "
            f"{worst_share(tail.level)} (the CVaR at {tail.level:g}). Being a sum of two figures, it is not the "
            f"{cost} of a typical scenario."
        )


def about_weights(problem: Problem, comparison: Comparison) -> Iterator[str]:
    data = problem.data
    if problem.weighting and data.given_weights is not None:
        yield (
            f"The scenarios are weighted by {problem.weighting.setting}, for ERM too. These {data.count:,} have an "
            f"effective sample size of {figure(data.effective_count, 3)}. Each held-out fold was solved under the "
            "weights of its own day, and is scored without them."
        )
    elif data.given_weights is not None:
        yield (
            f"The scenarios are weighted, and so is every figure that comes from them. These {data.count:,} have an "
            f"effective sample size of {figure(data.effective_count, 3)}."
        )
    if absent := problem.row_count - data.count:
        yield f"{absent:,} scenario(s) of weight 0 are left out."
    if TEST in comparison.weights:
        yield "The test scenarios have weights of their own."


def about_data(comparison: Comparison, framing: Framing) -> Iterator[str]:
    """What each kind of data in the comparison is."""
    path = comparison.path
    if path and HELD_OUT in comparison.losses:
        rows = (
            "earlier rows and scored on later ones" if path.ordered else "some rows and scored on the others"
        )
        yield f"Held-out folds test the method and not this very decision: each was solved on {rows}."
        if comparison.robust.has_path and comparison.robust.radius:
            yield "The radius was settled on the same folds, which can flatter it a little."
        own = comparison.robust.held_out
        if own and (own.ordered, own.folds) != (path.ordered, path.folds):
            yield "The figure to expect comes from other folds than these."
        if framing.origin == "stated":
            yield "They treat the stated distribution as if it were a sample."
    if comparison.shifts:
        base = "test scenarios" if TEST in comparison.losses else framing.scenarios
        yield (
            f"A generated shift starts from the {base}. Each input that varies moves in its harmful direction by its "
            "own random amount, which favours steady inputs by design. The size of a shift is the mean of those "
            "amounts, in standard deviations (sd)."
        )
