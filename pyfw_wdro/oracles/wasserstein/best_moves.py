"""Each scenario's best move on each affine piece, at one multiplier."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.scenarios.base import Scenarios
from pyfw_wdro.transport.ball import TransportBall
from pyfw_wdro.transport.metric import Metric
from pyfw_wdro.transport.projection import PieceMoves


class BestMoves(Protocol):
    """For N scenarios, and G groups of J pieces in d numbers. N is 1 where all scenarios move alike."""

    @property
    def gains(self) -> Array:
        """`⟨φ, δ⟩`, of shape (N, G, J)."""

    @property
    def costs(self) -> Array:
        """Shape (N, G, J)."""

    @property
    def shifts(self) -> Array:
        """`δ`, of shape (N, G, J, d)."""

    @property
    def pieces(self) -> Sequence[PieceMoves]:
        """The projection of each piece, which warm-starts the next one. Empty where nothing is projected."""

    def total(self, mass: Array) -> Array:
        """The sum (G, J, d) of the shifts, weighted by `mass` (scenarios, G, J)."""


def best_moves(
    ball: TransportBall | None, data: Scenarios, slopes: Array, u: float, start: BestMoves | None
) -> BestMoves:
    """For `slopes` (G, J, d). `start` is the answer for the same slopes at another multiplier."""
    if ball is None:
        nothing = np.zeros((1, *slopes.shape[:2]))
        return _ExplicitMoves(nothing, nothing, np.zeros((1, *slopes.shape)))
    points, projection = data.all_points, ball.projection
    if projection is None:
        shifts, costs = ball.best_moves(slopes, points, u)
        return _ExplicitMoves(np.vecdot(shifts, slopes), costs, shifts)
    starts = start.pieces if start else [None] * slopes.shape[1]
    pieces = [
        projection.best_at_order_one(slope, points, ball.radius, u, known)
        if ball.order == 1
        else projection.best_at_order_two(slope, points, (data.lowest, data.highest), u, known)
        for slope, known in zip(slopes[0], starts, strict=True)
    ]
    gains = np.column_stack(np.broadcast_arrays(*(piece.gains for piece in pieces)))
    costs = np.column_stack(np.broadcast_arrays(*(piece.costs for piece in pieces)))
    return _ProjectedMoves(gains[:, None], costs[:, None], pieces, ball.metric)


class _ExplicitMoves(NamedTuple):
    gains: Array
    costs: Array
    shifts: Array
    pieces: Sequence[PieceMoves] = ()

    def total(self, mass: Array) -> Array:
        carried = mass if len(self.shifts) > 1 else mass.sum(axis=0, keepdims=True)
        return np.einsum("kgj,kgjd->gjd", carried, self.shifts)


class _ProjectedMoves(NamedTuple):
    """One group. The moves are summed before the metric's factor multiplies them, which saves one product a row."""

    gains: Array
    costs: Array
    pieces: list[PieceMoves]
    metric: Metric

    @property
    def shifts(self) -> Array:
        shifts = np.empty((*self.gains.shape, len(self.metric.diagonal)))
        for at, piece in enumerate(self.pieces):
            shifts[:, 0, at] = piece.shift
            shifts[piece.rows, 0, at] = self.metric.times(piece.pulls, piece.loadings)
        return shifts

    def total(self, mass: Array) -> Array:
        totals = []
        for weights, piece in zip(mass[:, 0].T, self.pieces, strict=True):
            own, others = weights[piece.rows], np.delete(weights, piece.rows).sum()
            totals.append(others * piece.shift + self.metric.times(own @ piece.pulls, own @ piece.loadings))
        return np.array([totals])
