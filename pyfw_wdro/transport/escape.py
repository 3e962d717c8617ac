"""At order 1, a vanishing mass that is sent ever further up an affine piece gains its slope per unit of budget."""

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.transport.ball import TransportBall


def steepest_escape(ball: TransportBall, slopes: Array) -> tuple[float, Array]:
    """The highest such rate for `slopes` (G, J, d), which is the least multiplier; and its move of length 1.

    The move has the shape of `slopes`, and is 0 except on the steepest piece of each group.
    """
    escape = np.zeros(slopes.shape)
    if ball.projection:
        # The projection δ of Σφ onto a cone has ⟨φ, δ⟩ = ‖δ‖².
        rays = ball.projection.receding(ball.metric.whiten(slopes[0]))
        rates = np.sqrt(np.vecdot(rays, slopes[0]).clip(0))
        piece = rates.argmax()
        if rates[piece]:
            escape[0, piece] = rays[piece] / rates[piece]
        return float(rates[piece]), escape
    open_slopes, groups = ball.open_slopes(slopes), np.arange(len(slopes))
    if len(slopes) == 1:
        pieces = ball.dual_norms(open_slopes[0]).argmax(axis=0, keepdims=True)
    else:
        pieces = np.abs(open_slopes).sum(axis=2).argmax(axis=1)
    steepest = open_slopes[groups, pieces].reshape(-1)
    direction = ball.best_direction(steepest)[0]
    escape[groups, pieces] = direction.reshape(len(slopes), -1)
    return float(steepest @ direction), escape
