"""The search for a member of a set that is not convex."""

import math
from itertools import islice

import numpy as np

from pyfw_wdro.algorithms.cutting_planes.cuts import Subgradient
from pyfw_wdro.algorithms.descent import descend
from pyfw_wdro.algorithms.heuristics.exchange import descend_by_exchange
from pyfw_wdro.algorithms.heuristics.flips import descend_by_flips
from pyfw_wdro.algorithms.heuristics.tabu import tabu_search
from pyfw_wdro.algorithms.incumbent import Incumbent, VertexPool
from pyfw_wdro.algorithms.run import Objective, Run
from pyfw_wdro.algorithms.table import Plan
from pyfw_wdro.arrays import Array
from pyfw_wdro.clock import Clock, Stop
from pyfw_wdro.highs.minimizer import projected
from pyfw_wdro.pipeline.task import Task
from pyfw_wdro.result import Status
from pyfw_wdro.sets import Box, Product
from pyfw_wdro.sets.base import CartesianProduct, FeasibleSet, HasNeighbourhood

_ESTIMATED_VERTICES = 50  # scored when each takes a search for the worst case


def rounded(task: Task, relaxed: Array) -> Array:
    """The member that agrees most with the hull point."""
    return _solution(task, task.feasible.nearest(relaxed), relaxed)


def repaired(feasible: FeasibleSet, point: Array) -> Array:
    """A point of a convex set, moved back into it if rounding or an inexact start has left it just outside."""
    checked = feasible.checked(point)
    if checked is not None:
        return checked
    formulation = feasible.formulation()
    return point if formulation is None else projected(formulation, point)


def decide(
    task: Task,
    plan: Plan,
    best: Incumbent,
    pool: VertexPool,
    relaxed: Array,
    bound: float,
    clock: Clock,
    generator: np.random.Generator,
) -> None:
    """Improve `best`: the vertices visited first, then whatever search the set allows."""
    feasible, subgradient = task.feasible, task.objective.subgradient
    for vertex in islice(pool, None if task.exact else _ESTIMATED_VERTICES):
        if bound >= best.cutoff(0.0):
            return
        clock.check()
        best.offer(_solution(task, feasible.nearest(vertex) if feasible.overshoots else vertex, relaxed))
    if best.value == math.inf:
        return
    exchange(task, best, generator, plan.effort)
    if subgradient and isinstance(feasible, CartesianProduct) and any(map(task.mixes, feasible.parts)):
        _settle_convex_parts(task, subgradient, feasible, plan, best, clock)


def exchange(task: Task, best: Incumbent, generator: np.random.Generator, effort: float) -> None:
    """Local search from `best`, by the set's own exchanges or, where no proof will follow, by flips."""
    feasible, subgradient = task.feasible, task.objective.subgradient
    if isinstance(feasible, HasNeighbourhood):
        if task.terms:
            tabu_search(feasible, task.terms, best, generator, effort)
        elif subgradient:
            descend_by_exchange(feasible, best, lambda z: subgradient(z)[1], task.convex)
    elif subgradient and feasible.binary and feasible.costly and not task.convex:
        descend_by_flips(feasible, best, lambda z: subgradient(z)[1])


def _solution(task: Task, vertex: Array, relaxed: Array) -> Array:
    """In a product, the convex parts need no rounding."""
    if not task.feasible.binary and isinstance(task.feasible, CartesianProduct):
        for part, span in zip(task.feasible.parts, task.feasible.spans, strict=True):
            if task.mixes(part):
                vertex[span] = repaired(part, relaxed[span])
    return vertex


def _settle_convex_parts(
    task: Task,
    subgradient: Subgradient,
    feasible: CartesianProduct,
    plan: Plan,
    best: Incumbent,
    clock: Clock,
) -> None:
    pieces = [(part, best.decision[span]) for part, span in zip(feasible.parts, feasible.spans, strict=True)]
    rest = Product(*(part if task.mixes(part) else Box(piece, piece) for part, piece in pieces))
    descent = descend(Run(Objective(subgradient), plan.corrective(1000), clock, rest.shape, None), rest, None)
    if descent.status in (Status.TIME_LIMIT, Status.INTERRUPTED):
        raise Stop(descent.status)
    best.offer(
        np.concatenate(
            [
                descent.point[span] if task.mixes(part) else piece
                for (part, piece), span in zip(pieces, feasible.spans, strict=True)
            ]
        )
    )
