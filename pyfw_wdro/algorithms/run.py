"""The referee of one run, on either engine. Stopping, status and history are decided here alone."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pyfw_wdro.algorithms.cutting_planes.cuts import Subgradient
from pyfw_wdro.algorithms.table import Plan
from pyfw_wdro.arrays import Array, Shape, rounding_error
from pyfw_wdro.clock import Clock, Stop
from pyfw_wdro.reformulation import Preconditioner, Reformulation
from pyfw_wdro.result import Progress, Status
from pyfw_wdro.sets.base import FeasibleSet

CLOSED = 1e-11  # a relative gap that counts as none, since bounds allow for rounding
_ROUNDING = 1e-14
_CORNERS = 5


@dataclass(frozen=True)
class Objective:
    """A function as the methods see it. Neither callable may change or keep `x`."""

    evaluate: Subgradient  # free of noise
    # The value and gradient at an iteration of a stochastic method.
    sample: Callable[[Array, int], tuple[float, Array]] | None = None
    widen: Callable[[float, float], tuple[float, bool]] | None = None  # see `Softened.widen`
    smoothing_error: Callable[[], float] | None = None  # of softening, at the latest call
    frame: Preconditioner | None = None
    convex: bool = False  # and is the true function, so that its gaps are bounds
    subgradient: Subgradient | None = None  # of the true function; None where only a noisy gradient is known
    structure: Reformulation | None = None  # of the true function
    columns: tuple[str, ...] = ()  # further columns of the history
    details: Callable[[], tuple[float, ...]] = tuple  # their values at the latest call
    unit: float = math.inf  # a gap must also be below tolerance · unit
    # The size of the function on most of the data, where outliers may inflate its spread.
    typical: float = math.inf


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
    """Engines report each iteration, and end when `Stop` is raised."""

    def __init__(
        self,
        objective: Objective,
        plan: Plan,
        clock: Clock,
        shape: Shape,
        visit: Callable[[Array], None] | None,
    ) -> None:
        self.objective, self.plan, self.clock, self.shape, self.visit = objective, plan, clock, shape, visit
        self.scale = 1.0  # the Frank-Wolfe gap at a cold start: how much the function varies over the set
        self.iteration, self.bound = 0, -math.inf
        self.outdated = False  # the function has changed since the engine last evaluated it
        self.corners = 0  # line searches that ended on a jump of the slope
        self._rows: list[tuple[float, ...]] = []
        self._best_value, self._best_gap, self._progressed = math.inf, math.inf, 0

    def switch(self, plan: Plan) -> None:
        """Go on with another method."""
        self.plan, self._progressed = plan, self.iteration

    def evaluate(self, x: Array) -> tuple[float, Array]:
        self.clock.check()
        return self.objective.evaluate(x)

    def sample(self, x: Array) -> Array:
        """The whole of a stochastic iteration on Python's side."""
        if self.iteration >= self.plan.max_iterations:
            raise Stop(Status.ITERATION_LIMIT)
        seconds = self.clock.check()
        assert self.objective.sample
        value, gradient = self.objective.sample(x, self.iteration)
        self._record(x, seconds, value, math.nan)  # a gap from a noisy gradient bounds nothing
        self.iteration += 1
        return gradient

    def step(self, x: Array, value: float) -> None:
        """An iteration of a method that has no gap, and so decides for itself when it has converged."""
        self._record(x, self.clock.check(), value, math.nan)
        if self.iteration >= self.plan.max_iterations:
            raise Stop(Status.ITERATION_LIMIT)
        self.iteration += 1

    def observe(
        self, feasible: FeasibleSet, x: Array, value: float, gradient: Array, gap: float, vertex: Array | None
    ) -> None:
        """A deterministic iteration: `vertex` has just been found from the gradient at `x`.

        A lazy step, which asks no LMO, has a NaN gap.
        """
        if self.visit and vertex is not None:
            self.visit(vertex)
        if not math.isnan(gap):
            if self.objective.widen:
                gap, self.outdated = self.objective.widen(value, gap)
            if self.objective.convex and value - gap > self.bound:
                self.bound = max(self.bound, frank_wolfe_bound(feasible, x, value, gradient, gap, vertex))
        self.judge(x, value, min(gap, value - self.bound) if self.objective.widen else gap)

    def judge(self, x: Array, value: float, gap: float, may_converge: bool = True) -> None:
        self._record(x, self.clock.check(), value, gap)
        if may_converge and self.converged(value, gap):
            raise Stop(Status.CONVERGED)
        if self.iteration >= self.plan.max_iterations:
            raise Stop(Status.ITERATION_LIMIT)
        if self.cornered and self.plan.method.name != "bundle":
            raise Stop(Status.STALLED)
        if value < self._best_value - _ROUNDING * max(abs(value), self.scale) or gap < 0.99 * self._best_gap:
            self._best_value, self._best_gap = min(value, self._best_value), min(self._best_gap, gap)
            self._progressed = self.iteration
        elif self.plan.step.evaluates and self.iteration > self._progressed + self.plan.method.patience:
            raise Stop(Status.STALLED)
        self.iteration += 1

    @property
    def cornered(self) -> bool:
        """Whether Frank-Wolfe is stuck on corners of a convex function, where the bundle method is not."""
        return self.objective.convex and self.corners >= _CORNERS

    def converged(self, value: float, gap: float) -> bool:
        """The gap is relative to the value, unless the minimum may be 0. An added constant loosens nothing."""
        scale = min(self.scale, max(abs(value), self.objective.typical))
        size = min(abs(value) if abs(value) > gap else 1e-3 * scale, scale, self.objective.unit)
        return gap <= max(self.plan.tolerance * size, _ROUNDING * scale)

    def state(self) -> tuple[float, str]:
        """For a progress bar: the share of the iterations, or of the digits of the gap, that is done."""
        share, words = self.iteration / max(1, self.plan.max_iterations), f"iteration {self.iteration}"
        if not 0 < self._best_gap < math.inf:
            return share, words
        digits = math.log(self._best_gap / self.scale) / math.log(
            min(0.5, max(self.plan.tolerance, _ROUNDING))
        )
        return max(share, digits), f"{words}, value {self._best_value:.6g}"

    @property
    def value(self) -> float:
        """At the latest iteration; NaN before the first."""
        return self._rows[-1][2] if self._rows else math.nan

    def history(self) -> dict[str, Array]:
        names = ("iteration", "seconds", "value", "gap", "bound", *self.objective.columns)
        return dict(zip(names, np.array(self._rows).reshape(-1, len(names)).T.copy(), strict=True))

    def _record(self, x: Array, seconds: float, value: float, gap: float) -> None:
        bound = self.bound if self.bound > -math.inf else math.nan
        self._rows.append((self.iteration, seconds, value, gap, bound, *self.objective.details()))
        if self.plan.callback:
            point = x[: math.prod(self.shape)].reshape(self.shape).copy()
            answer = self.plan.callback(Progress(self.iteration, seconds, value, gap, point))
            if answer is False or answer is np.False_:
                raise Stop(Status.INTERRUPTED)
