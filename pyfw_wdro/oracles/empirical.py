"""The mean of a loss that declares no structure: its oracle without ambiguity."""

import numpy as np

from pyfw_wdro.arrays import BLOCK, Array
from pyfw_wdro.oracles.base import Evaluation, Oracle, finite
from pyfw_wdro.scenarios.base import RowIndices


class EmpiricalOracle(Oracle):
    title = "the mean over the scenarios"
    estimator = "exact"
    exact = True

    def evaluate(self, z: Array, rows: RowIndices = None, multiplier: float | None = None) -> Evaluation:
        sums = np.sum(self.over_parts(EmpiricalOracle._sums, z, rows), axis=0) / self.data.size(rows)
        return Evaluation(float(sums[0]), sums[1:])

    def value(self, z: Array) -> float:
        return sum(self.over_parts(EmpiricalOracle._total, z)) / self.data.count

    def _total(self, z: Array) -> float:
        chunks = self.data.chunks(size=4 * BLOCK * self.loss.width // max(self.loss.width, len(z)))
        return float(sum(finite(self.loss, "value", self.loss.values(z, points)).sum() for points in chunks))

    def _sums(self, z: Array, rows: RowIndices) -> Array:
        loss, sums = self.loss, np.zeros(1 + len(z))
        for points in self.data.chunks(rows, 4 * BLOCK * loss.width // max(loss.width, len(z))):
            sums[0] += finite(loss, "value", loss.values(z, points)).sum()
            sums[1:] += finite(loss, "grad_z", loss.summed_gradient(z, points))
        return sums
