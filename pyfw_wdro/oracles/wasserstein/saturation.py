"""A loss that levels off, such as a sigmoid or a capped loss: when that matters, and where to look for its modes.

The usual start for another mode is `g/(2u)`, the best move of an affine loss with a slope `g` seen elsewhere. If the
loss has levelled off before the end of that move, the start costs more than it gains, and hides a shorter move that
pays.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.oracles.wasserstein.inner_problem import InnerProblem

_DISTANCES: Array = np.logspace(-6, 9, 16, base=2)  # in radii
# The loss has levelled off where its mean slope along a ray falls below this share of the highest so far.
_SATURATED = 0.75
_ROUNDING = 1e-12  # relative error allowed for in a value of the loss
# Starts along one direction. Each costs a pass; with fewer, more of the modes that win only narrowly are missed.
_LENGTHS = 16
_BISECTIONS = 70  # enough to come from the end of the growth check's rays to a millionth of the radius


@dataclass(frozen=True)
class Saturation:
    multiplier: float = (
        0.0  # below this, the usual starts overshoot; 0 for a loss that is convex in the scenario
    )
    rise: float = 0.0  # from the lowest loss at a scenario to where the loss is level

    def matters_at(self, u: float) -> bool:
        return u < self.multiplier

    def start_slopes(self, directions: Array, u: float) -> Array:
        """Slopes whose best moves are evenly spaced along the unit `directions` (k, rank); shape (k·_LENGTHS, rank).

        A move that costs more than `rise` cannot pay, so they end there.
        """
        lengths = math.sqrt(self.rise / u) * np.arange(1, _LENGTHS + 1) / _LENGTHS
        return (2 * u * lengths[:, None, None] * directions).reshape(-1, directions.shape[1])


class _Ascent(NamedTuple):
    """What the loss does along its gradient at one point."""

    rises: bool  # by more than rounding error
    multiplier: float  # as in `Saturation`
    top: Array  # (width,): where it is level, if `multiplier` is not 0


def find_saturation(
    inner: InnerProblem, points: Array, slopes: Array, farthest: Array
) -> tuple[Saturation, Array]:
    """The saturation, and any slope that was met on the way to it; shape (0 or 1, rank).

    `slopes` (k, rank) are the gradients at the scenarios `points` (k, width). `farthest` (width,) is a distant point
    with a high loss, towards which to look for a step if the loss is flat at all of those.
    """
    steepest = np.vecdot(slopes, slopes).argmax()
    first, nothing = _ascent(inner, points[steepest], slopes[steepest]), (Saturation(), slopes[:0])
    if first.rises and not first.multiplier:
        return nothing
    # Every scenario may lie on a level stretch, so the loss is followed again from halfway up its step.
    values = inner.values(points)
    lowest, bottom = points[values.argmin()], float(values.min())
    middle = _halfway_up(inner, lowest, first.top if first.multiplier else farthest)
    slope = inner.grad_xi(middle[None], trusted=0).copy()
    if not np.isfinite(slope).all():
        slope = np.zeros_like(slope)
    level = [each for each in (first, _ascent(inner, middle, slope[0])) if each.multiplier]
    if not level:
        return nothing
    rise = max(_value(inner, each.top) for each in level) - bottom
    return Saturation(max(each.multiplier for each in level), max(rise, 0.0)), slope


def widest(parts: list[Saturation]) -> Saturation:
    """One that covers those of all the parts."""
    return Saturation(max(part.multiplier for part in parts), max(part.rise for part in parts))


def _ascent(inner: InnerProblem, point: Array, slope: Array) -> _Ascent:
    norm, distances = np.linalg.norm(slope), inner.radius * _DISTANCES
    if not norm:
        return _Ascent(False, 0.0, point)
    ray = inner.move(point[None], np.outer(np.r_[0.0, distances], slope / norm)[None])
    values = inner.values(ray, trusted=0)
    gains, errors = values[1:] - values[0], _ROUNDING * (np.abs(values[1:]) + abs(values[0]))
    # The mean slope of a convex loss never falls along a ray.
    highest = np.maximum.accumulate((gains - errors) / distances)
    is_level = (highest > 0) & ((gains + errors) / distances < _SATURATED * highest)
    if not is_level.any():
        return _Ascent(bool((highest > 0).any()), 0.0, point)
    last_steep = int(is_level.argmax()) - 1
    # A smooth loss still gains a little after its mean slope has fallen, so two more distances count.
    top = 1 + np.nan_to_num(gains[: last_steep + 4], posinf=0.0).argmax()
    return _Ascent(True, float(highest[last_steep] / (2 * distances[last_steep])), ray[top])


def _halfway_up(inner: InnerProblem, low: Array, high: Array) -> Array:
    """By bisection, a point between `low` and `high` whose loss is in the middle half of the range of theirs."""
    bottom = _value(inner, low)
    rise = _value(inner, high) - bottom
    if not 0 < rise < math.inf:
        return low
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        share = (_value(inner, middle) - bottom) / rise
        if 0.25 <= share <= 0.75:
            break
        low, high = (middle, high) if share < 0.5 else (low, middle)
    return middle


def _value(inner: InnerProblem, point: Array) -> float:
    return float(inner.values(point[None], trusted=0)[0])
