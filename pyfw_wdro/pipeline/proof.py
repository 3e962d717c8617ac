"""Picks the relaxation for branch and bound from what the task and its set declare."""

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.clock import Clock
from pyfw_wdro.integer.frank_wolfe_nodes import FrankWolfeNodes
from pyfw_wdro.integer.incumbent import Incumbent
from pyfw_wdro.integer.linear_nodes import LinearNodes
from pyfw_wdro.integer.pair_nodes import PairNodes
from pyfw_wdro.integer.search import Relaxation
from pyfw_wdro.methods.table import Plan
from pyfw_wdro.pipeline.task import Task
from pyfw_wdro.sets import Constrained
from pyfw_wdro.sets.base import HasProbes


def relaxation_for(
    task: Task, plan: Plan, best: Incumbent, start: Array, below: tuple[float, Array] | None, clock: Clock
) -> Relaxation | None:
    """None where nothing can be proved.

    `start` is any point near which the objective may be asked. `below` is an offset and a slope that stay under it.
    """
    feasible, tangent, structure = task.feasible, task.objective.tangent, task.objective.structure
    by_parts = bool(structure and structure.parts)  # its cuts hold even where the objective is an estimate
    if tangent is None or not (task.exact or by_parts):
        return None
    if task.pair_costs:
        base = feasible.base if isinstance(feasible, Constrained) else feasible
        if not base.fixable or (isinstance(feasible, Constrained) and not feasible.checkable):
            return None
        admits = feasible.admits if isinstance(feasible, Constrained) else lambda member: True
        return PairNodes(base, task.pair_costs(best.decision), admits, best, clock)
    if not task.convex:
        return None
    description = feasible.describe() if by_parts or not feasible.fixable else None
    if feasible.fixable and task.exact and not description:
        norm = structure.root if structure else None
        soft = task.soft or (lambda z, _: (*tangent(z), 0.0))
        return FrankWolfeNodes(feasible, soft, task.temperature, norm, plan, best, clock, task.cost)
    if description is None:
        return None
    if below and isinstance(feasible, HasProbes):
        least = below[0] + feasible.least_with_each(below[1])
        description.upper[np.flatnonzero(least > best.value + 1e-9 * abs(best.value))] = 0
    return LinearNodes(feasible, description, tangent, structure, start, best, clock)
