"""Linear costs that stand for an objective between vertices, learnt from the gradients that a search has seen."""

from typing import NamedTuple

import numpy as np

from pyfw_wdro.arrays import Array

# A change of a gradient entry by less than this share of it is a rounding error.
_ROUNDING = 1e-12
# The latest moves of a coordinate that give its curvature. More are steadier, and follow the search more slowly.
_WINDOW = 15


class Tangent(NamedTuple):
    """The objective's value and a subgradient at one point."""

    point: Array
    value: float
    gradient: Array


class SecantCosts:
    """A gradient prices small steps, but a coordinate of a vertex jumps from one end of its range to the other.

    For a quadratic with the diagonal `h`, that jump costs `gradient + h·(middle − point)` a unit. Here `h` is the
    slope of each gradient entry against its own coordinate. It is 0 until the coordinate has moved, so under a convex
    objective an untried element looks cheap, and gets tried.

    Medians and geometric means keep one move into a forbidding cost from spoiling the estimates.
    """

    def __init__(self, start: Array) -> None:
        size = len(start)
        self._lower, self._upper = start.copy(), start.copy()
        self._slopes, self._moves = np.full((size, _WINDOW), np.inf), np.zeros(size, int)
        self._curvature = np.zeros(size)
        # The geometric mean of each gradient entry's changes, and their number.
        self._mean_change, self._changes = np.zeros(size), np.zeros(size, int)

    def learn_curvature(self, before: Tangent, after: Tangent) -> None:
        """From two feasible solutions. The tiny steps to a point inside the hull would give wild slopes."""
        moved = np.flatnonzero(after.point != before.point)
        slopes = (after.gradient - before.gradient)[moved] / (after.point - before.point)[moved]
        self._slopes[moved, self._moves[moved] % _WINDOW] = slopes
        lower_median = np.minimum(self._moves[moved], _WINDOW - 1) // 2
        self._curvature[moved] = np.sort(self._slopes[moved])[np.arange(len(moved)), lower_median]
        self._moves[moved] += 1
        self._lower, self._upper = np.minimum(self._lower, after.point), np.maximum(self._upper, after.point)

    def learn_spread(self, before: Tangent, after: Tangent) -> None:
        """From any two points."""
        change = np.abs(after.gradient - before.gradient)
        changed = np.flatnonzero(change > _ROUNDING * np.abs(before.gradient))
        self._changes[changed] += 1
        change, count = change[changed], self._changes[changed]
        mean = np.where(count > 1, self._mean_change[changed], change)
        self._mean_change[changed] = mean * (change / mean) ** (1 / count)

    def at(self, point: Array, gradient: Array) -> Array:
        """The costs of moving each coordinate of `point` across its range; shape (n,)."""
        return gradient + self._curvature * ((self._lower + self._upper) / 2 - point)

    def spread(self, gradient: Array) -> Array:
        """How far each cost may be off; shape (n,), and positive.

        That is how much it changes in a move, plus a typical such change, so that a constant cost is perturbed too.
        A linear objective changes none, and takes a share of the costs themselves.
        """
        own = self._mean_change if self._changes.any() else 0.1 * np.abs(gradient)
        widths = self._upper - self._lower
        # Only coordinates that have moved count as typical, since most of the others may have forbidding costs.
        typical = _typical(own * widths) or _typical(own) or 1.0
        return own + typical / np.where(widths > 0, widths, _typical(widths) or 1.0)


def _typical(sizes: Array) -> float:
    """The median of those that are not 0, or 0 if all are."""
    positive = sizes[sizes > 0]
    return float(np.partition(positive, len(positive) // 2)[len(positive) // 2]) if len(positive) else 0.0
