"""A sum over items, each the larger of two pieces in its own number, as in the newsvendor with several items.

Under norm ∞ the items move independently. Under norm 2 they share the radius, and choosing their pieces is a
knapsack problem, which `item_kernels` solves by enumeration under a Lagrangian bound.
"""

import numpy as np

from pyfw_wdro.arrays import Array, blocks
from pyfw_wdro.clock import check_time
from pyfw_wdro.losses.affine import PiecewiseLoss
from pyfw_wdro.oracles.wasserstein.infinity.robust_loss import RobustLoss, WorstLosses
from pyfw_wdro.smoothing import highest
from pyfw_wdro.transport.ball import TransportBall

MOST_EXACT_ITEMS = 12  # up to here the enumeration always runs to its end
_MOST_PATTERNS = 256  # for one scenario with more items; the bound seldom leaves as many


class RobustItems(RobustLoss):
    title = "each scenario's worst piece for each item"
    loss: PiecewiseLoss

    def __init__(self, loss: PiecewiseLoss, ball: TransportBall, z: Array, smoothing: float) -> None:
        super().__init__(loss, ball, z, smoothing)
        slopes = loss.pieces(z)[0][:, :, 0]  # (G, 2)
        self._gains = np.abs(slopes) * ball.scales[:, None]  # of a whitened move of length 1
        self._directions = np.sign(slopes) * ball.scales[:, None]  # that move

    def at(self, points: Array) -> WorstLosses:
        nominal, limits = self.loss.piece_values(self.z, points), self._limits(points)
        if self.ball.norm == 2:
            values, smoothing_errors, shares, lengths = self._with_shared_radius(nominal, limits)
        else:
            heights = np.asfortranarray(nominal + self._gains * limits)
            values, smoothing_errors, shares = highest(heights, self.smoothing)
            lengths = shares * limits

        def gradient(weights: Array) -> Array:
            moments = np.tensordot(weights, shares * points[:, :, None] + lengths * self._directions, 1)
            masses = np.tensordot(weights, shares, 1)
            return self.loss.vector_jacobian_product(self.z, moments[None, :, :, None], masses[None])[0]

        def shifts() -> Array:
            best = shares.argmax(axis=2)[:, :, None]
            moves, chosen = (
                np.take_along_axis(each, best, 2) for each in (lengths * self._directions, shares)
            )
            return (moves / chosen)[:, :, 0]

        return WorstLosses(values, smoothing_errors, gradient, shifts)

    def _limits(self, points: Array) -> Array:
        """The longest whitened move (B, G, 2) of each item in the direction that raises each of its pieces."""
        ball = self.ball
        if ball.support is None:
            return np.full((len(points), *self._gains.shape), ball.radius)
        distances = ball.distances_to_bounds(points[:, None], self._directions.T).swapaxes(1, 2)
        return np.minimum(distances, ball.radius)

    def _with_shared_radius(self, nominal: Array, limits: Array) -> tuple[Array, Array, Array, Array]:
        """The values and their smoothing errors (B,); each piece's share, and that times its move's length."""
        from pyfw_wdro.oracles.wasserstein.infinity.item_kernels import worst_patterns

        count, items, _ = nominal.shape
        most = 2**items if items <= MOST_EXACT_ITEMS else _MOST_PATTERNS
        # Every pattern within the smoothing parameter of the best is enumerated, so that must shrink with the items.
        smoothing, radius = self.smoothing / items, float(self.ball.radius)
        found = np.empty(count), np.empty(count), np.zeros(nominal.shape), np.zeros(nominal.shape)
        for rows in blocks(count, items * most // 256 + 1):
            check_time()
            values, longest = np.ascontiguousarray(nominal[rows]), np.ascontiguousarray(limits[rows])
            worst_patterns(
                values, self._gains, longest, radius, smoothing, most, *(each[rows] for each in found)
            )
        return found
