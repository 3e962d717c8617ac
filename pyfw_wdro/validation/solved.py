"""A problem together with a result that the user hands back."""

from pyfw_wdro.errors import InputError
from pyfw_wdro.problem import Problem
from pyfw_wdro.result import Result


def as_solved(problem: Problem, result: Result, *, any_order: bool = False) -> Problem:
    """`problem` at the radius and the weights of `result`, which must fit it, perhaps in `any_order`."""
    if (
        not isinstance(result, Result)
        or result.radius is None
        or result.decision.shape != problem.feasible.shape
    ):
        raise InputError("Expected the result of solving this problem.")
    if result.sense != problem.sense:
        raise InputError(
            f"Expected the result of solving this problem, whose sense is {problem.sense!r}, not {result.sense!r}."
        )
    places = problem.decision_shape.places_of_solved("The result", result.labels)
    if not any_order and (places[1:] < places[:-1]).any():
        raise InputError("Expected the result of solving this problem, whose labels are in another order.")
    problem = at_its_weights(problem, result)
    is_known = problem.ambiguity is None or problem.ambiguity.rule is None
    return problem if is_known and result.radius == problem.radius else problem.at(result.radius)


def at_its_weights(problem: Problem, result: Result) -> Problem:
    """`problem` under the weights that its rules came to in `result`. Without rules it is `problem` itself."""
    if not problem.awaits_weights:
        return problem
    if result.weighting is None or result.row_weights is None or len(result.row_weights) != problem.row_count:
        raise InputError("Expected the result of solving this problem, whose weights come from a rule.")
    return problem.at_setting(result.weighting, result.row_weights)
