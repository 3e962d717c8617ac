"""Picks the relaxation for branch and bound from what the task and its set declare."""

from dataclasses import replace

import numpy as np

from pyfw_wdro.algorithms.branch_and_bound.frank_wolfe_nodes import FrankWolfeNodes
from pyfw_wdro.algorithms.branch_and_bound.gilmore_lawler import GilmoreLawler
from pyfw_wdro.algorithms.branch_and_bound.linear_nodes import LinearNodes
from pyfw_wdro.algorithms.branch_and_bound.tree import Relaxation
from pyfw_wdro.algorithms.incumbent import Incumbent
from pyfw_wdro.algorithms.table import Plan
from pyfw_wdro.arrays import Array
from pyfw_wdro.clock import Clock
from pyfw_wdro.linear.formulation import Formulation
from pyfw_wdro.linear.presolve import tightened
from pyfw_wdro.pipeline.task import Task
from pyfw_wdro.sets import Constrained
from pyfw_wdro.sets.base import FeasibleSet, HasNeighbourhood, HasProbes

_ESTIMATE_COST = 50  # how many times more a worst case costs when it must be searched for

Minorant = tuple[float, Array]  # an offset and a slope that stay under the objective


def relaxation_for(
    task: Task, plan: Plan, best: Incumbent, start: Array, below: Minorant | None, clock: Clock
) -> Relaxation | None:
    """None where nothing can be proved. `start` is any point near which the objective may be asked.

    Where the objective is an estimate, its subgradients still come from distributions in the ambiguity set, so
    their cuts hold and the search finds good decisions, though it cannot prove one optimal.
    """
    feasible, subgradient, structure = task.feasible, task.objective.subgradient, task.objective.structure
    by_parts = bool(structure and structure.parts)
    if subgradient is None:
        return None
    if task.pair_costs:
        base = feasible.base if isinstance(feasible, Constrained) else feasible
        if not task.exact or not base.fixable or best.value == np.inf:
            return None
        return GilmoreLawler(base, task.pair_costs(best.decision), best)
    searched_locally = isinstance(feasible, HasNeighbourhood) and not plan.prove
    if not task.convex or (not task.exact and not by_parts and searched_locally):
        return None
    cost = task.cost * (1 if task.exact else _ESTIMATE_COST)
    formulation = feasible.formulation() if by_parts or not feasible.fixable else None
    if formulation is not None:
        formulation = tightened(_fixed_by_bound(feasible, formulation, below, best.value))
        return LinearNodes(
            feasible, formulation, subgradient, structure, start, best, task.exact, plan.tolerance, cost
        )
    if not feasible.fixable:
        return None
    norm = structure.root if structure else None
    soft = task.soft or (lambda z, _: (*subgradient(z), 0.0))
    upper = _fixed_by_bound(feasible, Formulation.binary(feasible.dimension, []), below, best.value).upper
    return FrankWolfeNodes(feasible, soft, task.smoothing, norm, plan, best, clock, cost, upper)


def _fixed_by_bound(
    feasible: FeasibleSet, formulation: Formulation, below: Minorant | None, value: float
) -> Formulation:
    """Fix at 0 each integer variable that alone would cost more than `value`, such as one with a forbidding cost."""
    if below is None:
        return formulation
    (offset, slope), size = below, feasible.dimension
    lower, upper = formulation.lower[:size], formulation.upper[:size]
    falling = float(slope @ np.where(slope > 0, lower, np.where(slope < 0, upper, 0.0)))
    least = falling + np.maximum(slope, 0)
    if isinstance(feasible, HasProbes):
        least = np.maximum(least, feasible.least_with_each(slope))
    margin = 1e-9 * (abs(value) + abs(offset) + abs(falling))
    excluded = np.flatnonzero(formulation.integer[:size] & (lower == 0) & (offset + least > value + margin))
    narrowed = formulation.upper.copy()
    narrowed[excluded] = 0
    return replace(formulation, upper=narrowed)
