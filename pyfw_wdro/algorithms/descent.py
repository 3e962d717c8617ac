"""One Frank-Wolfe run from start to finish, on the planned engine."""

from dataclasses import dataclass

import numpy as np

from pyfw_wdro.algorithms.cutting_planes.bundle import BundleEngine
from pyfw_wdro.algorithms.frank_wolfe.blockwise import BlockwiseEngine
from pyfw_wdro.algorithms.frank_wolfe.embedded import EmbeddedEngine
from pyfw_wdro.algorithms.frank_wolfe.julia import JuliaEngine
from pyfw_wdro.algorithms.lbfgs import LbfgsEngine
from pyfw_wdro.algorithms.run import Run
from pyfw_wdro.arrays import Array
from pyfw_wdro.clock import Stop
from pyfw_wdro.errors import InputError
from pyfw_wdro.result import ActiveSet, Status
from pyfw_wdro.sets import audit
from pyfw_wdro.sets.base import FeasibleSet

_DOMINATED = 1e-3


@dataclass(frozen=True)
class Descent:
    point: Array
    active_set: ActiveSet | None
    status: Status


def descend(run: Run, feasible: FeasibleSet, start: ActiveSet | None, trusted: bool = False) -> Descent:
    """Never loses the latest point: a limit, a callback's False and Ctrl-C all end in a `Descent`.

    Only if it is stopped before it has any point does it raise `Stop`.
    A `trusted` start is known to lie in the hull, and comes with `run.scale` set.
    """
    first, engine = start, None
    try:
        with run.clock.catching_interrupts():
            name, direction = run.plan.method.name, _first_direction(run, feasible)
            if not trusted and name != "lbfgs" and (start or name != "blockwise"):
                cold = feasible.vertex(direction)
                first = start or ActiveSet.at(cold)  # the answer if the next line is stopped
                first = _prepare(run, feasible, cold, start)
            engine = _engine(run, feasible, first, direction)
            engine.descend()
        status = Status.STALLED  # FrankWolfe.jl gave up before any rule of ours was met
    except Stop as stop:
        status = stop.status
    if engine is None:
        if first is None:
            raise Stop(status)
        return Descent(first.point.reshape(-1), None, status)
    point, active = engine.x.copy(), engine.active_set()
    if active:
        # The mixture has no drift, unless Ctrl-C fell in the middle of an update.
        mixture = active.point
        whole = np.allclose(mixture, point, rtol=0, atol=1e-7 * np.abs(point).max())
        point, active = (mixture, active) if whole else (point, None)
    return Descent(point, active, status)


def _engine(
    run: Run, feasible: FeasibleSet, start: ActiveSet | None, direction: Array
) -> EmbeddedEngine | JuliaEngine | BundleEngine | BlockwiseEngine | LbfgsEngine:
    name, point = run.plan.method.name, start.point.reshape(-1) if start else None
    if feasible.open_from is not None:
        return LbfgsEngine(run, feasible.open_from, point)
    if name == "blockwise":
        return BlockwiseEngine(run, feasible, point, direction)
    assert start
    if name == "bundle":
        return BundleEngine(run, feasible, start.point.reshape(-1))
    return (JuliaEngine if run.plan.engine == "julia" else EmbeddedEngine)(run, feasible, start)


def _first_direction(run: Run, feasible: FeasibleSet) -> Array:
    """A steep rising function is enormous at an arbitrary vertex, so it starts from the cheapest one at 0."""
    if feasible.rising:
        return run.objective.evaluate(np.zeros(feasible.dimension))[1]
    return np.ones(feasible.dimension)


def _prepare(run: Run, feasible: FeasibleSet, cold: Array, start: ActiveSet | None) -> ActiveSet:
    """Check a warm start, or else settle on a cold one; and measure how much the function varies over the set."""
    if run.visit:
        run.visit(cold)
    if start:
        audit.record_if_watched(feasible, np.zeros(len(cold)), start.point.reshape(-1))
    if start and not run.plan.trusted:
        _check_inside(feasible, start.point.reshape(-1), cold)
    if run.plan.method.stochastic:
        stationary = not start and not run.objective.convex and _is_stationary(run, cold)
        return start or (_central(feasible, cold) if stationary else ActiveSet.at(cold))
    value, gap, vertex = _gap(run, feasible, cold)
    # Nearly all of the value can be shed at once where the point pays a forbidding cost, which must set no scale.
    while abs(value - gap) < _DOMINATED * gap:
        better = _gap(run, feasible, vertex)
        if not 0 < abs(better[0]) + better[1] < _DOMINATED * gap:
            break
        cold, (value, gap, vertex) = vertex, better
    if start is None and not gap and not run.objective.convex:
        central = _central(feasible, cold)
        if central_gap := _gap(run, feasible, central.point)[1]:
            run.scale = central_gap
            return central
    run.scale = (
        max(gap, _gap(run, feasible, start.point.reshape(-1))[1] if start else 0.0) or abs(value) or 1.0
    )
    return start or ActiveSet.at(cold)


def _gap(run: Run, feasible: FeasibleSet, point: Array) -> tuple[float, float, Array]:
    """The value and the Frank-Wolfe gap at `point`, and the vertex that gives the gap."""
    value, gradient = run.evaluate(point)
    vertex = feasible.vertex(gradient)
    return value, max(0.0, float(gradient @ (point - vertex))), vertex


def _is_stationary(run: Run, point: Array) -> bool:
    return (
        run.objective.subgradient is not None
        and not point.any()
        and not run.objective.subgradient(point)[1].any()
    )


def _central(feasible: FeasibleSet, vertex: Array) -> ActiveSet:
    """An even mixture of `vertex` and others on all sides. A stationary vertex may be a maximum; this seldom is."""
    ways = np.random.default_rng(0).standard_normal((2, feasible.dimension))
    others = [feasible.somewhere(way) for way in (-np.ones(feasible.dimension), *ways, *-ways)]
    vertices = np.unique([vertex, *others], axis=0)
    used = np.flatnonzero(vertices.any(axis=0))
    return ActiveSet(
        np.full(len(vertices), 1 / len(vertices)), used, vertices[:, used], (feasible.dimension,)
    )


def _check_inside(feasible: FeasibleSet, point: Array, solution: Array) -> None:
    """An LMO cannot prove membership, but a few steps of projection expose a start that lies clearly outside."""
    ones = np.ones(len(point))
    for direction in (ones, -ones, -point, np.minimum(point, 0) * -1, *(None,) * 20):
        pull = solution - point if direction is None else direction
        pull = np.maximum(pull, 0) if feasible.rising else pull
        vertex = feasible.vertex(pull)
        margin = 1e-7 * np.abs(pull) @ (np.abs(vertex) + np.abs(point)) + feasible.suboptimality(pull)
        if pull @ (vertex - point) > margin:
            raise InputError("start lies outside the feasible set and its convex hull.")
        towards = vertex - solution
        if direction is None and towards.any():
            solution = solution + np.clip(-(pull @ towards) / (towards @ towards), 0, 1) * towards
