"""The oracle of a federated fit: each client sends its summed loss and gradient, and the clients are weighed here."""

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.data.federation import sums_over_rows
from pyfw_wdro.data.scenarios import Data
from pyfw_wdro.oracles.base import Evaluation, Moved
from pyfw_wdro.oracles.reweighted import WeighingOracle
from pyfw_wdro.oracles.surface import finite


class FederatedOracle(WeighingOracle):
    """Its weigher gives all the rows of one client the same weight."""

    def _evaluate(self, z: Array) -> Evaluation:
        sums = np.array(self.data.each(_summed_outcome, z, self.temperature))
        weights, slack = self._weigh(sums[:, 0])
        weighted = weights @ sums
        gradient = finite(self.loss, "grad_z", weighted[2:])
        return Evaluation(float(weighted[0]) + slack, gradient, slack=float(weighted[1]) + slack)

    def minorant(self, z: Array) -> Array:
        return self._weigh(self.data.summed_losses(z))[0] @ self.data.summed_points

    def worst_case(self, z: Array) -> Moved:
        weights = np.repeat(self._weigh(self.data.summed_losses(z))[0], self.data.counts)
        return Moved.mixed([(1, super().worst_case(z)._replace(weights=weights))])

    def _weigh(self, summed_losses: Array) -> tuple[Array, float]:
        """The weight of one row of each client, and the slack."""
        counts = self.data.counts
        means = finite(self.loss, "value", summed_losses) / counts
        weights, slack = self._weigher.weigh(np.repeat(means, counts), self.temperature)
        return weights[counts.cumsum() - 1], slack


@sums_over_rows
def _summed_outcome(client: Data, z: Array, temperature: float) -> Array:
    """The loss, its slack and then its gradient."""
    found, ones = client.loss.softened(z, client.all_points, temperature), np.ones(client.count)
    return np.concatenate([[found.values.sum(), np.sum(ones * found.slack)], found.pull(ones)])
