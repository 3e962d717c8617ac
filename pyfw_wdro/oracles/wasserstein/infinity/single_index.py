"""A convex loss of one inner product. The moves span an interval of scores, and one of its two ends is the worst."""

import math

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.losses.single_index import SingleIndexLoss
from pyfw_wdro.oracles.wasserstein.infinity.robust_loss import RobustLoss, WorstLosses
from pyfw_wdro.smoothing import larger
from pyfw_wdro.transport.ball import TransportBall
from pyfw_wdro.transport.neighbourhood import LinearMaximiser

# The kinks of the interval's width in the coefficients are rounded off over this share of the smoothing parameter.
_WIDTH_SMOOTHING = 0.01
_SIDES = np.array([1.0, -1.0])


class RobustScore(RobustLoss):
    title = "the worse end of the interval over which each scenario's score can move"
    loss: SingleIndexLoss

    def __init__(self, loss: SingleIndexLoss, ball: TransportBall, z: Array, smoothing: float) -> None:
        super().__init__(loss, ball, z, smoothing)
        in_scores = math.sqrt(smoothing) if loss.growth else smoothing
        self._maximiser = LinearMaximiser(
            ball, _SIDES[:, None] * loss.directions(z), _WIDTH_SMOOTHING * in_scores
        )

    def at(self, points: Array) -> WorstLosses:
        loss, moves = self.loss, self._maximiser.at(points)
        scores, labels = loss.scores(self.z, points), points[:, -1]
        ends = scores + _SIDES * moves.gains
        top, bottom = (
            loss.solve_inner(ends[:, side, None], labels, np.zeros((1, 1)), self.smoothing) for side in (0, 1)
        )
        # A classifier's loss is monotone in the score, so the same end always wins and the choice needs no smoothing.
        values, share, smoothing_errors = larger(
            top.heights, bottom.heights, 0.0 if loss.classes else self.smoothing
        )
        slopes = np.column_stack([(1 - share) * top.slopes[:, 0], share * bottom.slopes[:, 0]])
        if self.smoothing:
            smoothing_errors += (1 - share) * top.smoothing_error + share * bottom.smoothing_error
            smoothing_errors += (np.abs(slopes) * moves.smoothing_errors).sum(axis=1)

        def gradient(weights: Array) -> Array:
            weighted = weights[:, None] * slopes
            in_scores = weighted[:, 0] + weighted[:, 1]
            in_direction = in_scores @ points + moves.total(weighted).sum(axis=0)
            return loss.packed(in_direction[None], in_scores.sum(keepdims=True))

        return WorstLosses(
            values, smoothing_errors, gradient, lambda: moves.chosen((share > 0.5).astype(int))
        )
