"""Where the L-shaped method starts: at the solution of the extensive form on a few scenarios, or on all of them."""

import numpy as np

from pyfw_wdro.algorithms.state import SolveState
from pyfw_wdro.algorithms.subproblems import FixedScenarios, MovedScenarios, Subproblems
from pyfw_wdro.arrays import ROUNDING, Array
from pyfw_wdro.highs.one_solve import solve_once
from pyfw_wdro.linear.certificate import LinearProgram, Solution
from pyfw_wdro.linear.formulation import Formulation
from pyfw_wdro.recourse.extensive import ScenarioProgram

# The sample is small enough that its extensive form takes about as long as a few rounds of cuts.
_SAMPLED_SHARE, _LARGEST_SAMPLE = 0.04, 100
# Entries of an extensive form, up to which it is solved faster than the first few master problems.
_SMALL = 8000


def starting_point(state: SolveState, subproblems: Subproblems, first: Formulation, size: int) -> Array:
    """A point within the bounds of `first`. If all the scenarios were solved for it, `state` gets their bound."""
    lower, upper = first.lower[:size], first.upper[:size]
    whole = subproblems.whole() if isinstance(subproblems, FixedScenarios) and subproblems.is_linear else None
    if whole and whole.entry_count <= _SMALL and (solution := _solved(whole, first)):
        state.raise_bound(solution.bound + whole.offset - ROUNDING * abs(whole.offset), "the extensive form")
        return solution.point[:size].clip(lower, upper) + 0.0
    guess = _guess(state, subproblems, first, size).clip(lower, upper) + 0.0
    best = subproblems.best_decision(first, guess) if isinstance(subproblems, MovedScenarios) else None
    return guess if best is None else best


def _guess(state: SolveState, subproblems: Subproblems, first: Formulation, size: int) -> Array:
    if state.start:
        return state.start.point.reshape(-1)
    sample = subproblems.sample(min(_LARGEST_SAMPLE, max(1, round(_SAMPLED_SHARE * subproblems.count))))
    solution = sample and _solved(sample, first)
    return solution.point[:size] if solution else np.where(first.integer[:size], 0.5, 0.0)


def _solved(program: ScenarioProgram, first: Formulation) -> Solution | None:
    formulation = program.formulation(first)
    return solve_once(
        LinearProgram(program.costs(first), formulation.lower, formulation.upper, formulation.matrix)
    )
