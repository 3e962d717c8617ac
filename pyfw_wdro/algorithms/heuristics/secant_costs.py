"""Linear costs that stand for an objective between vertices, learnt from the gradients that a search has seen."""

from typing import NamedTuple

import numpy as np

from pyfw_wdro.arrays import Array

# A change of a gradient entry by less than this share of it is a rounding error.
_ROUNDING = 1e-12
# The weight of a prior curvature of 0, in moves over a coordinate's whole range. It keeps small moves from deciding.
_PRIOR = 0.1


class Tangent(NamedTuple):
    """The objective's value and a subgradient at one point."""

    point: Array
    value: float
    gradient: Array


class SecantCosts:
    """A gradient prices small steps, but a coordinate of a vertex jumps from one end of its range to the other.

    For a quadratic with the diagonal `h`, that jump costs `gradient + h·(middle − point)` a unit. Here `h` is the
    least-squares slope of each gradient entry against its own coordinate. It is 0 until the coordinate has moved, so
    under a convex objective an untried element looks cheap, and gets tried.
    """

    def __init__(self, start: Array) -> None:
        self._lower, self._upper = start.copy(), start.copy()
        # Sums over the moves, of Δpoint·Δgradient, Δpoint² and |Δgradient|.
        self._products, self._squares, self._changes = np.zeros((3, len(start)))
        self._moves = 0

    def learn(self, before: Tangent, after: Tangent) -> None:
        step, change = after.point - before.point, after.gradient - before.gradient
        change[np.abs(change) <= _ROUNDING * np.abs(before.gradient)] = 0.0
        self._lower, self._upper = np.minimum(self._lower, after.point), np.maximum(self._upper, after.point)
        self._products += step * change
        self._squares += step**2
        self._changes += np.abs(change)
        self._moves += 1

    def at(self, point: Array, gradient: Array) -> Array:
        """The costs of moving each coordinate of `point` across its range; shape (n,)."""
        weights = self._squares + _PRIOR * (self._upper - self._lower) ** 2
        curvature = np.divide(self._products, weights, out=np.zeros(len(point)), where=weights > 0)
        return gradient + curvature * ((self._lower + self._upper) / 2 - point)

    def spread(self, gradient: Array) -> Array:
        """How far each cost may be off; shape (n,), and positive.

        That is how much it changes in a move, plus a typical such change, so that a constant cost is perturbed too.
        A linear objective changes none, and takes a share of the costs themselves.
        """
        own = self._changes / self._moves if self._changes.any() else 0.1 * np.abs(gradient)
        widths = self._upper - self._lower
        # Only coordinates that have moved count as typical, since most of the others may have forbidding costs.
        typical = _typical(own * widths) or _typical(own) or 1.0
        return own + typical / np.where(widths > 0, widths, _typical(widths) or 1.0)


def _typical(sizes: Array) -> float:
    """The median of those that are not 0, or 0 if all are."""
    positive = sizes[sizes > 0]
    return float(np.partition(positive, len(positive) // 2)[len(positive) // 2]) if len(positive) else 0.0
