"""One run of an iterative method, on either engine. Its stopping rule, status and history are decided here alone."""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace

import numpy as np

from pyfw_wdro.algorithms.model import Subgradient
from pyfw_wdro.algorithms.smoothed import SmoothedObjective
from pyfw_wdro.arrays import Array, Shape, rounding_error
from pyfw_wdro.clock import Clock, Stop
from pyfw_wdro.result import ActiveSet, Progress, Status
from pyfw_wdro.sets.base import FeasibleSet

CLOSED = 1e-11  # a relative gap that counts as none, since bounds allow for rounding
_ROUNDING = 1e-14
_KINKS = 5  # line searches that end on a jump of the slope, before Frank-Wolfe counts as stalled


@dataclass(frozen=True)
class Objective:
    """A function as an iterative method sees it. None of its callables may change or keep `x`."""

    evaluate: Subgradient  # free of noise
    _: KW_ONLY
    convex: bool = (
        False  # and is the true objective, or `smoother` relates it to that; so its gaps are bounds
    )
    smoother: SmoothedObjective | None = None  # behind `evaluate`, where that rounds kinks off
    largest_gap: float = math.inf  # see `Model.largest_gap`
    typical_value: float = math.inf  # see `Structure.typical_value`


@dataclass(frozen=True)
class Limits:
    """When a run ends."""

    tolerance: float
    max_iterations: int
    patience: float = math.inf  # iterations without a lower value or a lower gap, before it has stalled


class History:
    """One row for each iteration of a solve. The user's `callback` sees each row as it is written."""

    def __init__(
        self,
        shape: Shape,
        callback: Callable[[Progress], object] | None = None,
        columns: tuple[str, ...] = (),
        details: Callable[[], tuple[float, ...]] = tuple,
    ) -> None:
        self._shape, self._callback, self._columns, self._details = shape, callback, columns, details
        self._rows: list[tuple[float, ...]] = []

    @property
    def latest_value(self) -> float:
        """NaN before the first iteration."""
        return self._rows[-1][2] if self._rows else math.nan

    @property
    def latest_gap(self) -> float:
        return self._rows[-1][3] if self._rows else math.nan

    def record(
        self, iteration: int, seconds: float, x: Array, value: float, gap: float, bound: float
    ) -> None:
        self._rows.append(
            (iteration, seconds, value, gap, bound if bound > -math.inf else math.nan, *self._details())
        )
        if self._callback:
            point = x[: math.prod(self._shape)].reshape(self._shape).copy()
            answer = self._callback(Progress(iteration, seconds, value, gap, point))
            if answer is False or answer is np.False_:
                raise Stop(Status.INTERRUPTED)

    def table(self) -> dict[str, Array]:
        names = ("iteration", "seconds", "value", "gap", "bound", *self._columns)
        return dict(zip(names, np.array(self._rows).reshape(-1, len(names)).T.copy(), strict=True))


def frank_wolfe_bound(
    feasible: FeasibleSet, x: Array, value: float, gradient: Array, gap: float, vertex: Array | None
) -> float:
    """`value − gap`, less what the LMO may have missed and what rounding may have added.

    Both terms are huge at a point that pays a forbidding cost, and their difference then has few correct digits.
    """
    lengths = np.abs(x) if vertex is None else np.abs(x) + np.abs(vertex)
    rounding = rounding_error(abs(value) + abs(gap), gradient, lengths)
    return value - max(gap, 0.0) - feasible.suboptimality(gradient) - rounding


class Run:
    """A method reports each iteration here, and ends when that raises `Stop`. `visit` receives each vertex."""

    def __init__(
        self,
        objective: Objective,
        limits: Limits,
        clock: Clock,
        history: History | None = None,
        visit: Callable[[Array], None] | None = None,
    ) -> None:
        self.objective, self.limits, self.clock, self.visit = objective, limits, clock, visit
        self._history = history
        self.scale = 1.0  # the Frank-Wolfe gap at a cold start: how much the function varies over the set
        self.iteration, self.bound = 0, -math.inf
        self.outdated = (
            False  # the smoothing parameter has changed since the method last evaluated the function
        )
        self.average: Array | None = (
            None  # of the iterates of a stochastic method, in which the later count more
        )
        self.unbounded = False  # the LMO had no minimum at some gradient
        self.kinks = 0  # line searches that ended on a jump of the slope
        self._best_value, self._best_gap, self._progressed = math.inf, math.inf, 0

    def hand_over(self, patience: float) -> None:
        """Let another method go on from here, with its own `patience`."""
        self.limits, self._progressed, self.kinks = replace(self.limits, patience=patience), self.iteration, 0

    def evaluate(self, x: Array) -> tuple[float, Array]:
        self.clock.check()
        return self.objective.evaluate(x)

    def sample(self, x: Array, source: Callable[[Array, int], tuple[float, Array]]) -> tuple[float, Array]:
        """The value and the gradient from `source`, for one iteration of a stochastic method."""
        if self.iteration >= self.limits.max_iterations:
            raise Stop(Status.ITERATION_LIMIT)
        self.clock.check()
        return source(x, self.iteration)

    def step(self, x: Array, value: float, estimated_gap: float = math.nan) -> None:
        """One iteration of a method that has no true gap, and so decides for itself when it has converged."""
        self._record(x, self.clock.check(), value, estimated_gap)
        if self.iteration >= self.limits.max_iterations:
            raise Stop(Status.ITERATION_LIMIT)
        self.iteration += 1

    def frank_wolfe_step(
        self, feasible: FeasibleSet, x: Array, value: float, gradient: Array, gap: float, vertex: Array | None
    ) -> None:
        """One deterministic Frank-Wolfe iteration, whose LMO has just answered `vertex` for the gradient at `x`.

        A lazy step calls no LMO, and has a gap of NaN.
        """
        smoother = self.objective.smoother
        if self.visit and vertex is not None:
            self.visit(vertex)
        if not math.isnan(gap):
            if smoother:
                gap, self.outdated = smoother.certified_gap(value, gap)
            if self.objective.convex and value - gap > self.bound:
                self.bound = max(self.bound, frank_wolfe_bound(feasible, x, value, gradient, gap, vertex))
        self.step_with_gap(x, value, min(gap, value - self.bound) if smoother else gap)

    def step_with_gap(self, x: Array, value: float, gap: float, may_converge: bool = True) -> None:
        """One iteration of a method that has a gap. This is the stopping rule."""
        self._record(x, self.clock.check(), value, gap)
        if may_converge and self.converged(value, gap):
            raise Stop(Status.CONVERGED)
        if self.iteration >= self.limits.max_iterations:
            raise Stop(Status.ITERATION_LIMIT)
        if self.stuck_on_kinks:
            raise Stop(Status.STALLED)
        if value < self._best_value - _ROUNDING * max(abs(value), self.scale) or gap < 0.99 * self._best_gap:
            self._best_value, self._best_gap = min(value, self._best_value), min(self._best_gap, gap)
            self._progressed = self.iteration
        elif self.iteration > self._progressed + self.limits.patience:
            raise Stop(Status.STALLED)
        self.iteration += 1

    @property
    def stuck_on_kinks(self) -> bool:
        """Whether the line search keeps ending on kinks of a convex function, where cutting planes would go on."""
        return self.objective.convex and self.kinks >= _KINKS

    def converged(self, value: float, gap: float) -> bool:
        """The gap is relative to the value, unless the minimum may be 0. An added constant loosens nothing."""
        scale = min(self.scale, max(abs(value), self.objective.typical_value))
        size = min(abs(value) if abs(value) > gap else 1e-3 * scale, scale, self.objective.largest_gap)
        return gap <= max(self.limits.tolerance * size, _ROUNDING * scale)

    def progress(self, sign: float) -> tuple[float, str]:
        """For a progress bar: the share of the iterations, or of the digits of the gap, that is done; and words."""
        share, words = self.iteration / max(1, self.limits.max_iterations), f"iteration {self.iteration}"
        if not 0 < self._best_gap < math.inf:
            return share, words
        target = min(0.5, max(self.limits.tolerance, _ROUNDING))
        digits = math.log(self._best_gap / self.scale) / math.log(target)
        return max(share, digits), f"{words}, value {sign * self._best_value + 0.0:.6g}"

    def _record(self, x: Array, seconds: float, value: float, gap: float) -> None:
        if self._history:
            self._history.record(self.iteration, seconds, x, value, gap, self.bound)


@dataclass(frozen=True)
class Outcome:
    """Where a run ended, and why. `point` also holds any further variables of the method."""

    point: Array
    active_set: ActiveSet | None
    status: Status
    estimate: float = math.nan  # of the true objective at `point`, from a method that has a good one
