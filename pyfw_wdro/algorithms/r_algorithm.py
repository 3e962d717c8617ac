"""Shor's r-algorithm, for a convex function whose slopes differ by many orders of magnitude.

A row with an outlier makes the objective far steeper on one side of a hyperplane than on the other. No fixed
preconditioner suits both sides, and L-BFGS stops at the hyperplane. The r-algorithm (Shor and Zhurbenko, 1971) steps
across it, and dilates space along the jump of the subgradient. It needs no smoothing, and its line search follows
slopes, so an enormous constant in the objective does not hide progress.
"""

import math
from typing import NamedTuple

import numpy as np

from pyfw_wdro.algorithms.model import Subgradient
from pyfw_wdro.algorithms.preconditioner import Preconditioner
from pyfw_wdro.algorithms.run import Run
from pyfw_wdro.arrays import EPSILON, Array
from pyfw_wdro.result import Status

MOST_DILATED = 1000  # variables: an iteration takes their square in time, and their number adds iterations
_DILATION = 3.0  # the usual choice is 2 to 4; more is faster, and more likely to end early
_GROWTH, _GROWS_AFTER = 1.5, 3  # the step grows in a line search that has taken this many steps
_KEPT = 0.25  # the power of that growth which the next line search inherits
_SHRINKAGE = 0.95  # of the step, after a line search that took only one
_CUTS = 60  # of one move; on a parabola each halves it
_LEAST_SHARE = 1e-8  # of a move, that one cut keeps; a smaller share would be mostly rounding error
_PROXIMAL = 1e-8  # of the typical loss; less lets rounding errors drift, and more takes further runs
_WINDOW = 10  # iterations in a row that must change next to nothing
_SETTLED = 1e-2  # of the tolerance: what each of them may still change
_RUNS = 8


class _Point(NamedTuple):
    position: Array
    objective: float
    value: float  # the objective, the proximal term and the penalty
    subgradient: Array  # of the value

    @property
    def rounding(self) -> float:
        """How far the value moves when it and the position are rounded to double precision."""
        return EPSILON * (abs(self.value) + float(np.abs(self.subgradient) @ np.abs(self.position)))


class SpaceDilation:
    """Minimises `function` over `x ≥ lower`. The objective must be defined below the bounds too.

    The bounds enter as an exact penalty, steeper than any slope seen. Each run also adds a faint proximal term around
    its start. Without it, rounding errors would carry the iterates ever further along a direction in which the
    objective is flat, as it is where features are collinear.
    """

    def __init__(
        self,
        run: Run,
        function: Subgradient,
        preconditioner: Preconditioner,
        lower: Array,
        start: Array,
        typical_loss: float,
    ) -> None:
        self._run, self._function, self._lower, self._anchor = run, function, lower, start
        self._tolerance, self._typical_loss = max(run.limits.tolerance, 1e-12), typical_loss
        self._proximal, self._penalty = _PROXIMAL * typical_loss, np.zeros(len(lower))
        self._axes = np.column_stack([preconditioner.forward(axis) for axis in np.eye(len(lower))])
        fixed = self._axes.diagonal() == 0  # the coefficient of a constant feature never moves
        self._to_preconditioned = np.linalg.inv(self._axes + np.diag(fixed))
        self._best = self._evaluate(start)

    @property
    def x(self) -> Array:
        """The best decision so far."""
        return np.maximum(self._best.position, self._lower)

    def minimize(self) -> Status:
        """One run may end early, so the status is `CONVERGED` only once a fresh run ends at the same value."""
        before = math.inf
        for _ in range(_RUNS):
            self._descend()
            self._anchor = self.x
            self._best = self._evaluate(self._anchor)
            if abs(before - self._best.objective) <= max(self._tolerance * self._size, self._best.rounding):
                self._land_on_bounds()
                return Status.CONVERGED
            before = self._best.objective
            self._proximal = _PROXIMAL * min(self._typical_loss, abs(before))
        return Status.STALLED

    @property
    def _size(self) -> float:
        """What the tolerance is relative to: the best value, unless the minimum may be 0."""
        return max(abs(self._best.value), 1e-6 * self._typical_loss)

    def _descend(self) -> None:
        """One run from the best point, with the preconditioner's own axes."""
        point, axes, step, quiet = self._best, self._axes.copy(), 1.0, 0
        while quiet < _WINDOW:
            self._run.step(self.x, self._best.objective)
            direction = -axes @ _normalised(point.subgradient @ axes)
            if not direction.any():
                return
            before = point
            point, step = self._pass_minimum(before, direction, step)
            point = self._cut_back(before, point)
            quiet = quiet + 1 if self._is_negligible(before, point) else 0
            jump = _normalised((point.subgradient - before.subgradient) @ axes)
            axes -= np.outer((1 - 1 / _DILATION) * (axes @ jump), jump)

    def _pass_minimum(self, point: _Point, direction: Array, step: float) -> tuple[_Point, float]:
        """Step along `direction` until the function stops falling. Returns that point, and the next step length."""
        steps, length = 0, step
        while not steps or point.subgradient @ direction < 0:
            if steps >= _GROWS_AFTER:
                length *= _GROWTH
            point = self._visit(point.position + length * direction)
            steps += 1
        # One long line search says little about the next, so the step keeps only a part of its growth.
        return point, step * (_SHRINKAGE if steps == 1 else (length / step) ** _KEPT)

    def _cut_back(self, before: _Point, after: _Point) -> _Point:
        """Shorten a move that climbed far up a steep side, from where the way down could lead ever further away.

        Newton's method aims at a level above the start, so on a convex function the point stays past the minimum.
        """
        for _ in range(_CUTS):
            move, rise = after.position - before.position, max(self._size, after.rounding)
            excess, slope = after.value - before.value - rise, float(after.subgradient @ move)
            if excess <= rise or slope <= 0:
                break
            after = self._visit(before.position + max(1 - excess / slope, _LEAST_SHARE) * move)
        return after

    def _is_negligible(self, before: _Point, after: _Point) -> bool:
        """Whether an iteration has changed neither the value nor the decision, or changed only rounding errors."""
        move = after.position - before.position
        # By convexity, the value varies along the move by no more than the slopes at its two ends allow.
        change = max(abs(before.subgradient @ move), abs(after.subgradient @ move))
        if change <= max(before.rounding, after.rounding):
            return True
        if change > _SETTLED * self._tolerance * self._size:
            return False
        return bool(np.abs(self._to_preconditioned @ move).max() <= self._tolerance)

    def _land_on_bounds(self) -> None:
        """The iterates end on either side of a bound that binds. Put them on it, where that costs nothing."""
        distances = self.x - self._lower
        for index in np.flatnonzero((distances > 0) & (distances <= self._tolerance * self._axes.diagonal())):
            landed = self.x
            landed[index] = self._lower[index]
            self._visit(landed)

    def _visit(self, position: Array) -> _Point:
        point = self._evaluate(position)
        if point.value <= self._best.value:
            self._best = point
        return point

    def _evaluate(self, position: Array) -> _Point:
        self._run.clock.check()
        objective, subgradient = self._function(position)
        offset, shortfall = (
            self._to_preconditioned @ (position - self._anchor),
            (self._lower - position).clip(0),
        )
        if not subgradient.any() and not shortfall.any():  # a minimum, which no proximal term should leave
            return _Point(position, objective, objective, subgradient)
        subgradient = subgradient + self._proximal * (offset @ self._to_preconditioned)
        self._penalty = np.maximum(self._penalty, 2 * np.abs(subgradient))
        value = objective + self._proximal / 2 * float(offset @ offset) + float(self._penalty @ shortfall)
        return _Point(position, objective, value, subgradient - self._penalty * (shortfall > 0))


def _normalised(vector: Array) -> Array:
    """Of length 1, or else 0. The squares of its entries may be beyond the range of floating point."""
    if not vector.any():
        return vector
    vector = vector / np.abs(vector).max()
    return vector / np.linalg.norm(vector)
