"""The best move at a multiplier, where each scenario has affine pieces of its own."""

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.transport.ball import TransportBall
from pyfw_wdro.transport.moves import best_lengths


def penalised_moves(ball: TransportBall, points: Array, slopes: Array, u: float) -> tuple[Array, Array]:
    """Maximise `⟨slope, δ⟩ − u·cost(δ)` from `points` (N, D), for `slopes` (N, J, D) or shared ones (1, J, D).

    Returns the displacements (N, J, D) and their costs (N, J), with N = 1 where all the points move alike. At order 1,
    `u` must be above the rate of `steepest_escape`.
    """
    if ball.projection:
        return _projected(ball, points, np.broadcast_to(slopes, (len(points), *slopes.shape[1:])), u)
    if ball.support is None and ball.order == 1:
        return np.zeros(slopes.shape), np.zeros(slopes.shape[:2])
    if ball.metric.factor.size:
        shifts = ball.metric.times(slopes, slopes @ ball.metric.factor) / (2 * u)
        return shifts, np.vecdot(shifts, slopes) / (2 * u)
    gains = np.abs(slopes) * ball.scales
    limits = ball.distances_to_bounds(points[:, None], slopes) if ball.support else np.inf
    lengths = best_lengths(gains, np.where(gains > 0, limits, 0), u, ball.order, ball.norm)
    return lengths * (np.sign(slopes) * ball.scales), ball.cost(lengths)


def _projected(ball: TransportBall, points: Array, slopes: Array, u: float) -> tuple[Array, Array]:
    projection, metric, (count, pieces, width) = ball.projection, ball.metric, slopes.shape
    assert projection
    points, slopes = points.repeat(pieces, axis=0), slopes.reshape(-1, width)
    if ball.order == 2:
        moves = projection.nearest(points, metric.whiten(slopes) / (2 * u))
        shifts, costs = metric.colour(moves), ball.cost(moves)
    else:
        shifts, costs = np.zeros(slopes.shape), np.zeros(len(slopes))
        steep = np.flatnonzero(ball.dual_norms(slopes) > u)
        distinct, kind = np.unique(slopes[steep], axis=0, return_inverse=True)
        for number, slope in enumerate(distinct):
            rows = steep[kind.reshape(-1) == number]
            found = projection.best_at_order_one(slope, points[rows], ball.radius, u, None)
            shifts[rows[found.rows]], costs[rows] = metric.times(found.pulls, found.loadings), found.costs
    return shifts.reshape(count, pieces, width), costs.reshape(count, pieces)
