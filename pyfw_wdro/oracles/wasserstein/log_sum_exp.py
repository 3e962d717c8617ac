"""Softmax means over the draws around each scenario, gathered a block of draws at a time."""

import math

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.scenarios.base import weighted_sum


class LogSumExp:
    """Running sums for `count` scenarios, weighted by `exp(value/ε)`."""

    def __init__(self, count: int, size: int, epsilon: float) -> None:
        self._epsilon, self._draws = epsilon, 0
        self._top = np.full(count, -np.inf)
        self._mass, self._squares, self._cost = np.zeros(count), np.zeros(count), np.zeros(count)
        self._gradient = np.zeros((count, size))

    def add(self, values: Array, costs: Array, gradients: Array) -> None:
        """Shapes (count, draws), (count, draws) and (count, draws, size)."""
        top = np.maximum(self._top, values.max(axis=1))
        kept = np.exp((self._top - top) / self._epsilon)
        weights = np.exp((values - top[:, None]) / self._epsilon)
        self._mass = kept * self._mass + weights.sum(axis=1)
        self._squares = kept**2 * self._squares + np.vecdot(weights, weights)
        self._cost = kept * self._cost + np.vecdot(weights, costs)
        self._gradient = kept[:, None] * self._gradient + (weights[:, None] @ gradients)[:, 0]
        self._top, self._draws = top, self._draws + values.shape[1]

    def totals(self, weights: Array | None) -> Array:
        """`ε·log mean exp(value/ε)`, the cost, the effective draws and the gradient; shape (3 + size,).

        Each is summed over the scenarios, under their `weights` from `Scenarios.weighted_chunks`.
        """
        values = self._top + self._epsilon * (np.log(self._mass) - math.log(self._draws))
        scalars = values, self._cost / self._mass, self._mass**2 / self._squares
        gradient = ((1 if weights is None else weights) / self._mass) @ self._gradient
        return np.concatenate([[weighted_sum(each, weights) for each in scalars], gradient])
