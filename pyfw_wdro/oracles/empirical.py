"""The mean of a loss that declares no structure: its oracle without ambiguity."""

import numpy as np

from pyfw_wdro.arrays import BLOCK, Array
from pyfw_wdro.oracles.base import (
    GROWING,
    DiscreteDistribution,
    Evaluation,
    Oracle,
    finite,
    weighted_gradient,
)
from pyfw_wdro.scenarios.base import RowIndices, Scenarios, weighted_sum


class EmpiricalOracle(Oracle):
    title = "the mean over the scenarios"
    estimator = "exact"
    exact = True
    default_batch = GROWING

    def evaluate(
        self, z: Array, rows: RowIndices = None, multiplier: float | None = None, smoothing: float = 0.0
    ) -> Evaluation:
        means = self.data.average(self._mean_with_gradient, z, rows)
        return Evaluation(float(means[0]), means[1:])

    def worst_case(self, z: Array) -> DiscreteDistribution:
        return self._nominal_distribution()

    def value(self, z: Array) -> float:
        return self.data.average(self._mean, z)

    def _mean(self, part: Scenarios, z: Array) -> float:
        chunks = part.weighted_chunks(size=self._block(z))
        return part.as_mean(sum(self._summed_loss(z, points, weights) for points, weights in chunks))

    def _mean_with_gradient(self, part: Scenarios, z: Array, rows: RowIndices) -> Array:
        """The mean loss, followed by its gradient; shape (1 + n,)."""
        sums = np.zeros(1 + len(z))
        for points, weights in part.weighted_chunks(rows, self._block(z)):
            sums[0] += self._summed_loss(z, points, weights)
            sums[1:] += weighted_gradient(self.loss, z, points, weights)
        return part.as_mean(sums, rows)

    def _summed_loss(self, z: Array, points: Array, weights: Array | None) -> float:
        return float(weighted_sum(finite(self.loss, "value", self.loss.values(z, points)), weights))

    def _block(self, z: Array) -> int:
        """How many numbers to read at a time, so that their gradients fit in a block too."""
        return 4 * BLOCK * self.loss.width // max(self.loss.width, len(z))
