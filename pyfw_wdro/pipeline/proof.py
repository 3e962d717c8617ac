"""Picks the relaxation for branch and bound from what the task and its set declare."""

from dataclasses import replace

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.clock import Clock
from pyfw_wdro.integer.frank_wolfe_nodes import FrankWolfeNodes
from pyfw_wdro.integer.incumbent import Incumbent
from pyfw_wdro.integer.linear_nodes import LinearNodes
from pyfw_wdro.integer.pair_nodes import PairNodes
from pyfw_wdro.integer.search import Relaxation
from pyfw_wdro.linear.description import Description
from pyfw_wdro.linear.presolve import tightened
from pyfw_wdro.methods.table import Plan
from pyfw_wdro.pipeline.task import Task
from pyfw_wdro.sets import Constrained
from pyfw_wdro.sets.base import FeasibleSet, HasExchanges, HasProbes

_ESTIMATE_COST = 50  # how many times more a worst case costs when it must be searched for

Minorant = tuple[float, Array]  # an offset and a slope that stay under the objective


def relaxation_for(
    task: Task, plan: Plan, best: Incumbent, start: Array, below: Minorant | None, clock: Clock
) -> Relaxation | None:
    """None where nothing can be proved. `start` is any point near which the objective may be asked.

    Where the objective is an estimate, its subgradients still come from distributions in the ambiguity set, so
    their cuts hold and the search finds good decisions, though it cannot prove one optimal.
    """
    feasible, tangent, structure = task.feasible, task.objective.tangent, task.objective.structure
    by_parts = bool(structure and structure.parts)
    if tangent is None:
        return None
    if task.pair_costs:
        base = feasible.base if isinstance(feasible, Constrained) else feasible
        if not task.exact or not base.fixable or best.value == np.inf:
            return None
        return PairNodes(base, task.pair_costs(best.decision), best)
    searched_locally = isinstance(feasible, HasExchanges) and not plan.prove
    if not task.convex or (not task.exact and not by_parts and searched_locally):
        return None
    cost = task.cost * (1 if task.exact else _ESTIMATE_COST)
    description = feasible.describe() if by_parts or not feasible.fixable else None
    if description is not None:
        description = tightened(_fixed_by_bound(feasible, description, below, best.value))
        return LinearNodes(
            feasible, description, tangent, structure, start, best, task.exact, plan.tolerance, cost
        )
    if not feasible.fixable:
        return None
    norm = structure.root if structure else None
    soft = task.soft or (lambda z, _: (*tangent(z), 0.0))
    upper = _fixed_by_bound(feasible, Description.binary(feasible.dimension, []), below, best.value).upper
    return FrankWolfeNodes(feasible, soft, task.temperature, norm, plan, best, clock, cost, upper)


def _fixed_by_bound(
    feasible: FeasibleSet, description: Description, below: Minorant | None, value: float
) -> Description:
    """Fix at 0 each integer variable that alone would cost more than `value`, such as one with a forbidding cost."""
    if below is None:
        return description
    (offset, slope), size = below, feasible.dimension
    lower, upper = description.lower[:size], description.upper[:size]
    falling = float(slope @ np.where(slope > 0, lower, np.where(slope < 0, upper, 0.0)))
    least = falling + np.maximum(slope, 0)
    if isinstance(feasible, HasProbes):
        least = np.maximum(least, feasible.least_with_each(slope))
    margin = 1e-9 * (abs(value) + abs(offset) + abs(falling))
    excluded = np.flatnonzero(description.integer[:size] & (lower == 0) & (offset + least > value + margin))
    narrowed = description.upper.copy()
    narrowed[excluded] = 0
    return replace(description, upper=narrowed)
