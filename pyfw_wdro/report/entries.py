"""The entries of a decision that a reader wants to see."""

from pyfw_wdro.arrays import Array
from pyfw_wdro.models.linear import ModelSet
from pyfw_wdro.problem import Problem
from pyfw_wdro.result import Result


def own_entries(problem: Problem, result: Result) -> Array:
    """The flattened decision, without the auxiliary variables that were added to make a model linear."""
    entries = result.decision.reshape(-1)
    return entries[: problem.feasible.own_count] if isinstance(problem.feasible, ModelSet) else entries
