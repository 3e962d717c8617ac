"""The oracle of a federated fit: each client sends its mean loss and gradient, and the clients are reweighted here."""

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.oracles.base import DiscreteDistribution, Evaluation, finite
from pyfw_wdro.oracles.reweighted import ReweightingOracle
from pyfw_wdro.scenarios.base import Scenarios
from pyfw_wdro.scenarios.federation import sums_over_rows


class FederatedOracle(ReweightingOracle):
    """Its set reweights whole clients, so each client's mean loss can stand in for the losses of its rows."""

    title = "the worst weights for the summed losses of the clients"

    def _evaluate(self, z: Array, smoothing: float) -> Evaluation:
        means = np.array(self.data.each(_client_means, z, smoothing))
        weights, smoothing_error = self._row_weights(means[:, 0], smoothing)
        mixed = self.data.sum_by_part(weights) @ means
        return Evaluation(
            float(mixed[0]) + smoothing_error,
            finite(self.loss, "grad_z", mixed[2:]),
            smoothing_error=float(mixed[1]) + smoothing_error,
        )

    def minorant(self, z: Array) -> Array:
        weights, _ = self._row_weights(self.data.mean_losses(z), 0.0)
        return self.data.sum_by_part(weights) @ self.data.part_means

    def worst_case(self, z: Array) -> DiscreteDistribution:
        weights, _ = self._row_weights(self.data.mean_losses(z), 0.0)
        return DiscreteDistribution.mixed([(1, self._nominal_distribution()._replace(weights=weights))])

    def _row_weights(self, mean_losses: Array, smoothing: float) -> tuple[Array, float]:
        """The worst weights (N,), and the smoothing error."""
        losses = self.data.repeat_by_part(finite(self.loss, "value", mean_losses))
        return self._worst.weigh(losses, smoothing)


@sums_over_rows
def _client_means(client: Scenarios, z: Array, smoothing: float) -> Array:
    """The means of the loss, of its smoothing error and of its gradient; shape (2 + n,)."""
    found, weights = client.loss.smoothed(z, client.all_points, smoothing), client.weights
    scalars = [weights @ found.values, np.sum(weights * found.smoothing_error)]
    return np.concatenate([scalars, found.weighted_gradient(weights)])
