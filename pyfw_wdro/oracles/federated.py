"""The oracle of a federated fit: each client sends its summed loss and gradient, and the clients are weighed here."""

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.oracles.base import DiscreteDistribution, Evaluation, finite
from pyfw_wdro.oracles.reweighted import ReweightingOracle
from pyfw_wdro.scenarios.base import Scenarios
from pyfw_wdro.scenarios.federation import sums_over_rows


class FederatedOracle(ReweightingOracle):
    """Its weigher gives all the rows of one client the same weight."""

    title = "the worst weights for the summed losses of the clients"

    def _evaluate(self, z: Array) -> Evaluation:
        sums = np.array(self.data.each(_summed_outcome, z, self.smoothing))
        weights, smoothing_error = self._weigh(sums[:, 0])
        weighted = weights @ sums
        gradient = finite(self.loss, "grad_z", weighted[2:])
        return Evaluation(
            float(weighted[0]) + smoothing_error,
            gradient,
            smoothing_error=float(weighted[1]) + smoothing_error,
        )

    def minorant(self, z: Array) -> Array:
        return self._weigh(self.data.summed_losses(z))[0] @ (self.data.part_means * self.data.counts[:, None])

    def worst_case(self, z: Array) -> DiscreteDistribution:
        weights = np.repeat(self._weigh(self.data.summed_losses(z))[0], self.data.counts)
        return DiscreteDistribution.mixed([(1, super().worst_case(z)._replace(weights=weights))])

    def _weigh(self, summed_losses: Array) -> tuple[Array, float]:
        """The weight of one row of each client, and the slack."""
        counts = self.data.counts
        means = finite(self.loss, "value", summed_losses) / counts
        weights, smoothing_error = self._weigher.weigh(np.repeat(means, counts), self.smoothing)
        return weights[counts.cumsum() - 1], smoothing_error


@sums_over_rows
def _summed_outcome(client: Scenarios, z: Array, smoothing: float) -> Array:
    """The loss, its slack and then its gradient."""
    found, ones = client.loss.smoothed(z, client.all_points, smoothing), np.ones(client.count)
    return np.concatenate([[found.values.sum(), np.sum(ones * found.smoothing_error)], found.pull(ones)])
