"""One Frank-Wolfe run from start to finish, on the planned engine."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cache

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.clock import Stop
from pyfw_wdro.errors import InputError
from pyfw_wdro.methods.blockwise import BlockwiseEngine
from pyfw_wdro.methods.bundle import BundleEngine
from pyfw_wdro.methods.embedded import EmbeddedEngine
from pyfw_wdro.methods.julia import JuliaEngine
from pyfw_wdro.methods.lbfgs import LbfgsEngine
from pyfw_wdro.methods.run import Run
from pyfw_wdro.result import ActiveSet, Status
from pyfw_wdro.sets.base import FeasibleSet


@dataclass(frozen=True)
class Descent:
    point: Array
    active_set: ActiveSet | None
    status: Status


def descend(run: Run, feasible: FeasibleSet, start: ActiveSet | None, trusted: bool = False) -> Descent:
    """Never loses the latest point: a limit, a callback's False and Ctrl-C all end in a `Descent`.

    A `trusted` start is known to lie in the hull, and comes with `run.scale` set.
    """
    direction, name = _first_direction(run, feasible), run.plan.method.name

    @cache
    def cold() -> ActiveSet:
        return ActiveSet.at(feasible.vertex(direction))

    engine: EmbeddedEngine | JuliaEngine | BundleEngine | BlockwiseEngine | LbfgsEngine | None = None
    point = start.point.reshape(-1) if start else None
    try:
        if not trusted and name != "lbfgs" and (start or name != "blockwise"):
            _prepare(run, feasible, cold().point.reshape(-1), start)
        if feasible.open_from is not None:
            engine = LbfgsEngine(run, feasible.open_from, point)
        elif name == "blockwise":
            engine = BlockwiseEngine(run, feasible, point, direction)
        elif name == "bundle":
            engine = BundleEngine(run, feasible, (start or cold()).point.reshape(-1))
        else:
            engine = (JuliaEngine if run.plan.engine == "julia" else EmbeddedEngine)(
                run, feasible, start or cold()
            )
        engine.descend()
        status = Status.STALLED  # FrankWolfe.jl gave up before any rule of ours was met
    except Stop as stop:
        status = stop.status
    except KeyboardInterrupt:
        status = Status.INTERRUPTED
    if engine is None:
        return Descent((start or cold()).point.reshape(-1), None, status)
    point, active = engine.x.copy(), engine.active_set()
    if active:
        # The mixture has no drift, unless Ctrl-C fell in the middle of an update.
        mixture = active.point
        whole = np.allclose(mixture, point, rtol=0, atol=1e-7 * np.abs(point).max())
        point, active = (mixture, active) if whole else (point, None)
    return Descent(point, active, status)


def _first_direction(run: Run, feasible: FeasibleSet) -> Array:
    """A steep rising function is enormous at an arbitrary vertex, so it starts from the cheapest one at 0."""
    if feasible.rising:
        with suppress(Stop):
            return run.objective.evaluate(np.zeros(feasible.dimension))[1]
    return np.ones(feasible.dimension)


def _prepare(run: Run, feasible: FeasibleSet, first: Array, start: ActiveSet | None) -> None:
    points = [first, start.point.reshape(-1)] if start else [first]
    if run.visit:
        run.visit(first)
    if start and not run.plan.trusted:
        _check_inside(feasible, points[1], first)
    if not run.plan.method.stochastic:
        run.scale = max(_gap(run, feasible, point) for point in points) or 1.0


def _gap(run: Run, feasible: FeasibleSet, point: Array) -> float:
    _, gradient = run.evaluate(point)
    return max(0.0, float(gradient @ (point - feasible.vertex(gradient))))


def _check_inside(feasible: FeasibleSet, point: Array, member: Array) -> None:
    """An LMO cannot prove membership, but a few steps of projection expose a start that lies clearly outside."""
    ones = np.ones(len(point))
    for direction in (ones, -ones, -point, np.minimum(point, 0) * -1, *(None,) * 20):
        pull = member - point if direction is None else direction
        pull = np.maximum(pull, 0) if feasible.rising else pull
        vertex = feasible.vertex(pull)
        if pull @ (vertex - point) > 1e-7 * np.abs(pull) @ (np.abs(vertex) + np.abs(point)):
            raise InputError("start lies outside the feasible set and its convex hull.")
        towards = vertex - member
        if direction is None and towards.any():
            member = member + np.clip(-(pull @ towards) / (towards @ towards), 0, 1) * towards
