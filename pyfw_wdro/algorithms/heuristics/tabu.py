"""Tabu search over exchanges, on the true robust objective of an affine loss, with incremental updates."""

import math

import numpy as np

from pyfw_wdro.algorithms.base import Algorithm
from pyfw_wdro.algorithms.incumbent import Incumbent
from pyfw_wdro.algorithms.model import Model
from pyfw_wdro.algorithms.state import SolveState
from pyfw_wdro.clock import check_time
from pyfw_wdro.reformulation import MeanRisk
from pyfw_wdro.sets.protocols import HasNeighbourhood, has_neighbourhood

# Effort is counted in exchanges scored, never in seconds, so that a seed fixes the answer.
_OVERHEAD = 1000  # the fixed cost of one step, in exchanges


class TabuSearch(Algorithm):
    """Always takes the best exchange that is not tabu, even uphill (Glover, 1989)."""

    def describe(self) -> str:
        return "tabu search over exchanges"

    def unsupported(self, model: Model) -> str | None:
        if not has_neighbourhood(model.feasible):
            return "the set has no exchanges"
        return "the objective is not a mean plus a deviation" if model.structure.mean_risk is None else None

    def run(self, model: Model, state: SolveState) -> None:
        assert isinstance(model.feasible, HasNeighbourhood)
        assert model.structure.mean_risk
        if state.can_improve:
            _search(
                model.feasible, model.structure.mean_risk, state.best, state.generator, state.options.effort
            )


def _search(
    feasible: HasNeighbourhood,
    terms: MeanRisk,
    best: Incumbent,
    generator: np.random.Generator,
    effort: float,
) -> None:
    """Walk from the incumbent, and restart from a random perturbation of it whenever a walk stops improving.

    The search ends after `patience` steps without a better incumbent, or once its budget is spent.
    """
    from pyfw_wdro.algorithms.heuristics import tabu_kernels as kernels

    size, ones = len(best.decision), int(best.decision.sum())
    if not ones:  # an exchange needs an element that can leave
        return
    lengths = np.sqrt(np.einsum("ij,ij->i", terms.factor, terms.factor))
    table = terms.mean, terms.diagonal, terms.factor, lengths, terms.radius, terms.pairwise
    # A convex objective leaves little to find near the rounded relaxation; pair costs leave a lot.
    patience = size * min(80, 1 + size**2 // 50) if terms.pairwise else 300 + 2 * ones
    budget = min(2e5 * ones**2, 6e8) if terms.pairwise else 3e7
    patience, budget = int(effort * patience), effort * budget
    overhead = _OVERHEAD + (size * terms.factor.shape[1] // 2 if terms.pairwise else 0)
    step = improved = perturbation = 0
    while True:
        solution, tabu_until = best.decision.copy(), np.zeros(size, np.int64)
        for _ in range(perturbation):
            check_time()
            moves = feasible.exchanges(solution)
            budget -= len(moves)
            solution[moves[generator.integers(len(moves))]] = 0, 1
        state, lowest, stale = kernels.prepare(table, solution), math.inf, step + 4 * ones
        # For how many steps an element that left stays out, and one that entered stays in.
        tenures = generator.integers(1, [3 + ones, 2 + ones // 3], (4 * ones + 1, 2))
        # The walk's values are running sums, which lose digits beside a huge cost, so its best is scored afresh.
        best_value, found, latest = best.value, None, improved
        try:
            while step < stale:
                check_time()
                moves = feasible.exchanges(solution)
                budget -= len(moves) + overhead
                if not len(moves) or step > latest + (patience if budget > 0 else 0):
                    return
                value = kernels.move(table, state, solution, moves, tabu_until, step, tenures, best_value)
                step += 1
                if value < lowest - 1e-12 * abs(value):
                    lowest, stale = value, step + 4 * ones
                if value < best_value - 1e-12 * abs(value):
                    best_value, found, latest = value, solution.copy(), step
        finally:
            if found is not None:
                best.hold(found)
                improved = latest if best.offer(found) else improved
        perturbation = int(generator.integers(2, 2 * ones + 2))
