"""A maximum of affine pieces. The two maxima commute, so each piece gets its own best move."""

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.losses.affine import PiecewiseLoss
from pyfw_wdro.oracles.wasserstein.infinity.robust_loss import RobustLoss, WorstLosses
from pyfw_wdro.smoothing import highest
from pyfw_wdro.transport.ball import TransportBall
from pyfw_wdro.transport.neighbourhood import LinearMaximiser

_NEGLIGIBLE = (
    40  # smoothing parameters below the highest piece, a piece's share in the softmax is lost in rounding
)


class RobustPieces(RobustLoss):
    """For a loss with one group of pieces."""

    title = "each scenario's best move on each affine piece"
    loss: PiecewiseLoss

    def __init__(self, loss: PiecewiseLoss, ball: TransportBall, z: Array, smoothing: float) -> None:
        super().__init__(loss, ball, z, smoothing)
        self._maximiser = LinearMaximiser(ball, loss.pieces(z)[0][0], smoothing)

    def at(self, points: Array) -> WorstLosses:
        nominal = self.loss.piece_values(self.z, points)[:, 0]
        wanted = None
        if self.ball.support:
            # A support only lowers a piece's gain, so most pieces are out of the running before it is looked at.
            to_beat = nominal.max(axis=1, keepdims=True) - _NEGLIGIBLE * self.smoothing
            wanted = nominal + self._maximiser.free_gains >= to_beat
        moves = self._maximiser.at(points, wanted)
        values, smoothing_errors, choice = highest(
            np.asfortranarray(nominal + moves.gains)[:, None], self.smoothing
        )
        shares = choice[:, 0]

        def gradient(weights: Array) -> Array:
            masses = weights[:, None] * shares
            moments = masses.T @ points + moves.total(masses)
            return self.loss.vector_jacobian_product(
                self.z, moments[None, None], masses.sum(axis=0)[None, None]
            )[0]

        smoothing_errors += (shares * moves.smoothing_errors).sum(axis=1)
        return WorstLosses(values, smoothing_errors, gradient, lambda: moves.chosen(shares.argmax(axis=1)))
