"""Softmax means over the draws around each scenario, gathered a block of draws at a time."""

import math

import numpy as np

from pyfw_wdro.arrays import Array


class LogSumExp:
    """Running sums for `count` scenarios, weighted by `exp(height/ε)`."""

    def __init__(self, count: int, size: int, epsilon: float) -> None:
        self._epsilon, self._draws = epsilon, 0
        self._top = np.full(count, -np.inf)
        self._mass, self._squares, self._cost = np.zeros(count), np.zeros(count), np.zeros(count)
        self._gradient = np.zeros((count, size))

    def add(self, heights: Array, costs: Array, gradients: Array) -> None:
        """Shapes (count, draws), (count, draws) and (count, draws, size)."""
        top = np.maximum(self._top, heights.max(axis=1))
        kept = np.exp((self._top - top) / self._epsilon)
        weights = np.exp((heights - top[:, None]) / self._epsilon)
        self._mass = kept * self._mass + weights.sum(axis=1)
        self._squares = kept**2 * self._squares + np.vecdot(weights, weights)
        self._cost = kept * self._cost + np.vecdot(weights, costs)
        self._gradient = kept[:, None] * self._gradient + (weights[:, None] @ gradients)[:, 0]
        self._top, self._draws = top, self._draws + heights.shape[1]

    def totals(self) -> Array:
        """Summed over scenarios: `ε·log mean exp(height/ε)`, the cost, the effective draws, the gradient."""
        soft = self._top + self._epsilon * (np.log(self._mass) - math.log(self._draws))
        scalars = [soft.sum(), (self._cost / self._mass).sum(), (self._mass**2 / self._squares).sum()]
        return np.concatenate([scalars, (1 / self._mass) @ self._gradient])
