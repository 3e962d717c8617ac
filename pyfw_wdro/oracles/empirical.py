"""The mean of a loss that declares no structure: its oracle without ambiguity."""

import numpy as np

from pyfw_wdro.arrays import BLOCK, Array
from pyfw_wdro.oracles.base import Evaluation, Oracle
from pyfw_wdro.oracles.data import Rows
from pyfw_wdro.oracles.surface import finite


class EmpiricalOracle(Oracle):
    estimator = "exact"
    exact = True

    def evaluate(self, z: Array, rows: Rows = None, multiplier: float | None = None) -> Evaluation:
        loss, total, gradient = self.loss, 0.0, np.zeros(len(z))
        for points in self.data.chunks(rows, 4 * BLOCK * loss.width // max(loss.width, len(z))):
            self.clock.check()
            total += finite(loss, "value", loss.values(z, points)).sum()
            gradient += finite(loss, "grad_z", loss.gradients(z, points)).sum(axis=0)
        return Evaluation(float(total) / self.data.size(rows), gradient / self.data.size(rows))
