"""Where a descent starts: at the user's point once that is checked, or else at a vertex."""

import numpy as np

from pyfw_wdro.algorithms.run import Run
from pyfw_wdro.arrays import Array
from pyfw_wdro.errors import InputError
from pyfw_wdro.result import ActiveSet
from pyfw_wdro.sets import audit
from pyfw_wdro.sets.base import FeasibleSet
from pyfw_wdro.sets.protocols import needs_nonnegative_costs, solution_towards, vertex_or_any
from pyfw_wdro.sets.unbounded import UnboundedDirection

_PROJECTION_STEPS = 20
_DOMINATED = 1e-3  # a start pays a forbidding cost if one step can shed all but this share of its value


class StartingPoint:
    """`mixture` is the best start found so far, so that a stop in the search for one still has a point."""

    def __init__(self, warm: ActiveSet | None, known_feasible: bool = False) -> None:
        self.warm, self.mixture, self._known_feasible = warm, warm, known_feasible

    def admit(self, run: Run, feasible: FeasibleSet) -> Array:
        """Find a first vertex and return it. Refuses a warm start that lies outside the hull."""
        vertex = vertex_or_any(feasible, first_direction(run, feasible))
        self.mixture = self.warm or ActiveSet.at(vertex)
        if run.visit:
            run.visit(vertex)
        if self.warm:
            audit.record_if_watched(feasible, np.zeros(len(vertex)), self.warm.point.reshape(-1))
            if not self._known_feasible:
                _check_inside(feasible, self.warm.point.reshape(-1), vertex)
        return vertex

    def settle(self, run: Run, feasible: FeasibleSet, cold: Array) -> None:
        """Improve on the vertex `cold` if it is a poor start, and set `run.scale` from the gaps."""
        value, gap, vertex = _gap(run, feasible, cold)
        # A forbidding cost must not set the scale, so step away from it first.
        while abs(value - gap) < _DOMINATED * gap:
            better = _gap(run, feasible, vertex)
            if not 0 < abs(better[0]) + better[1] < _DOMINATED * gap:
                break
            cold, (value, gap, vertex) = vertex, better
        if self.warm is None and not gap and not run.objective.convex:
            central = central_mixture(feasible, cold)
            if central_gap := _gap(run, feasible, central.point)[1]:
                run.scale, self.mixture = central_gap, central
                return
        warm_gap = _gap(run, feasible, self.warm.point.reshape(-1))[1] if self.warm else 0.0
        run.scale = max(gap, warm_gap) or abs(value) or 1.0
        self.mixture = self.warm or ActiveSet.at(cold)


def first_direction(run: Run, feasible: FeasibleSet) -> Array:
    """The costs for the first LMO call. A steeply increasing function is enormous at an arbitrary vertex.

    On a set that needs such a function, the run therefore starts from the vertex that is cheapest at 0.
    """
    if needs_nonnegative_costs(feasible):
        return run.objective.evaluate(np.zeros(feasible.dimension))[1]
    return np.ones(feasible.dimension)


def _gap(run: Run, feasible: FeasibleSet, point: Array) -> tuple[float, float, Array]:
    """The value and the Frank-Wolfe gap at `point`, and the vertex that gives the gap."""
    value, gradient = run.evaluate(point)
    vertex = vertex_or_any(feasible, gradient)
    return value, max(0.0, float(gradient @ (point - vertex))), vertex


def central_mixture(feasible: FeasibleSet, vertex: Array) -> ActiveSet:
    """An even mixture of `vertex` and others on all sides. A stationary vertex may be a maximum; this seldom is."""
    directions = np.random.default_rng(0).standard_normal((2, feasible.dimension))
    others = [
        solution_towards(feasible, direction)
        for direction in (-np.ones(feasible.dimension), *directions, *-directions)
    ]
    return even_mixture(np.array([vertex, *others]))


def even_mixture(points: Array) -> ActiveSet:
    """The distinct rows of `points` (k, n), with equal weights."""
    vertices = np.unique(points, axis=0)
    used = np.flatnonzero(vertices.any(axis=0))
    return ActiveSet(np.full(len(vertices), 1 / len(vertices)), used, vertices[:, used], points.shape[1:])


def _check_inside(feasible: FeasibleSet, point: Array, solution: Array) -> None:
    """An LMO cannot prove membership, but a few steps of projection expose a start that lies clearly outside."""
    ones = np.ones(len(point))
    for costs in (ones, -ones, -point, -np.minimum(point, 0)):
        _check_direction(feasible, point, costs)
    for _ in range(_PROJECTION_STEPS):  # of Frank-Wolfe on the distance from `point`
        costs, vertex = _check_direction(feasible, point, solution - point)
        towards = vertex - solution
        if towards.any():
            solution = solution + np.clip(-(costs @ towards) / (towards @ towards), 0, 1) * towards


def _check_direction(feasible: FeasibleSet, point: Array, costs: Array) -> tuple[Array, Array]:
    """Refuse a `point` that beats the LMO at `costs`. Returns the costs as the LMO took them, and its answer."""
    costs = np.maximum(costs, 0) if needs_nonnegative_costs(feasible) else costs
    try:
        vertex = feasible.vertex(costs)
    except UnboundedDirection:  # no point beats an LMO that has no minimum
        return costs, point
    margin = 1e-7 * np.abs(costs) @ (np.abs(vertex) + np.abs(point)) + feasible.suboptimality(costs)
    if costs @ (vertex - point) > margin:
        raise InputError("start lies outside the feasible set and its convex hull.")
    return costs, vertex
