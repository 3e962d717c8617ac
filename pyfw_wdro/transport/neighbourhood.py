"""The moves that one scenario may make at order ∞: those no longer than the radius that keep it in the support."""

import math
from typing import NamedTuple

import numpy as np

from pyfw_wdro.arrays import Array, Indices, Mask, blocks
from pyfw_wdro.transport.ball import TransportBall
from pyfw_wdro.transport.moves import lengths_within_radius


def nearest_moves(ball: TransportBall, points: Array, targets: Array) -> Array:
    """The allowed whitened moves of `points` (k, width) that are nearest to `targets` (k, rank), in the 2-norm."""
    if ball.support is None or ball.projection:
        moves = np.copysign(
            lengths_within_radius(np.abs(targets), None, ball.radius, ball.norm, 1.0), targets
        )
        return (
            ball.projection.nearest_within_radius(points, targets, moves, ball.radius)
            if ball.projection
            else moves
        )
    free, directions = ball.scales > 0, np.zeros(points.shape)
    directions[:, free] = targets
    limits = ball.distances_to_bounds(points, directions)[:, free]
    return np.copysign(lengths_within_radius(np.abs(targets), limits, ball.radius, ball.norm, 1.0), targets)


class LinearMoves(NamedTuple):
    """The best move of each of B points for each of J slopes. All but the listed pairs make the slope's free move."""

    gains: Array  # (B or 1, J): `⟨φ, δ⟩` plus the smoothing error
    smoothing_errors: Array  # as `gains`
    free_shifts: Array  # (J, width)
    rows: Indices  # (n,)
    slopes: Indices  # (n,), ascending
    shifts: Array  # (n, width)

    def total(self, masses: Array) -> Array:
        """For each slope, the sum (J, width) of its moves under `masses` (B, J)."""
        if not len(self.rows):
            return masses.sum(axis=0)[:, None] * self.free_shifts
        others = masses.copy()
        others[self.rows, self.slopes] = 0.0
        totals = others.sum(axis=0)[:, None] * self.free_shifts
        listed, firsts = np.unique(self.slopes, return_index=True)
        totals[listed] += np.add.reduceat(masses[self.rows, self.slopes, None] * self.shifts, firsts)
        return totals

    def chosen(self, choice: Indices) -> Array:
        """Each point's move (B, width) for its `choice` (B,) of slope."""
        shifts, listed = self.free_shifts[choice], choice[self.rows] == self.slopes
        shifts[self.rows[listed]] = self.shifts[listed]
        return shifts


class LinearMaximiser:
    """Maximises `⟨φ, δ⟩` over the allowed moves, for each row `φ` of `slopes` (J, width).

    The maximum has kinks in `φ`. Nesterov's smoothing adds `smoothing/2·(1 − ‖w‖₂²/radius²)` for the whitened move `w`,
    or under norm ∞ one such term for each coordinate. The best move is then the projection of a finite step along `Σφ`.
    """

    def __init__(self, ball: TransportBall, slopes: Array, smoothing: float) -> None:
        self._ball, self._slopes, self._smoothing = ball, slopes, smoothing
        self._step = ball.radius**2 / smoothing if smoothing else math.inf
        if ball.metric.factor.size:
            stretched = ball.metric.times(slopes, slopes @ ball.metric.factor)
            norms = np.sqrt(np.vecdot(stretched, slopes).clip(0))
            steps = np.minimum(ball.radius / np.where(norms > 0, norms, np.inf), self._step)
            self._free_shifts, squares = steps[:, None] * stretched, (steps * norms) ** 2
        else:
            self._free_shifts, squares = self._under_diagonal_metric(slopes, None)
        self._free_errors = self._smoothing_errors(squares)
        # What each piece gains without the support; shape (J,).
        self.free_gains = np.vecdot(slopes, self._free_shifts) + self._free_errors

    def at(self, points: Array, wanted: Mask | None = None) -> LinearMoves:
        """For `points` (B, width). A pair of point and slope that is not `wanted` (B, J) may ignore the support."""
        gains, errors = self.free_gains[None], self._free_errors[None]
        rows, slopes = self._stopped(points, wanted)
        shifts = np.empty((len(rows), points.shape[1]))
        if len(rows):
            gains, errors = (np.repeat(each, len(points), axis=0) for each in (gains, errors))
        for part in blocks(*shifts.shape):
            pairs, own = (rows[part], slopes[part]), self._slopes[slopes[part]]
            shifts[part], squares = self._within_support(points[rows[part]], own)
            errors[pairs] = self._smoothing_errors(squares)
            gains[pairs] = np.vecdot(own, shifts[part]) + errors[pairs]
        return LinearMoves(gains, errors, self._free_shifts, rows, slopes, shifts)

    def _stopped(self, points: Array, wanted: Mask | None) -> tuple[Indices, Indices]:
        """The `wanted` pairs of a point and a slope whose free move leaves the support."""
        if self._ball.support is None:
            return np.arange(0), np.arange(0)
        lower, upper = self._ball.support
        if wanted is None:
            wanted = np.ones((len(points), len(self._slopes)), bool)
        slopes, rows = np.nonzero(wanted.T)
        outside = np.empty(len(rows), bool)
        for part in blocks(len(rows), points.shape[1]):
            moved = points[rows[part]] + self._free_shifts[slopes[part]]
            outside[part] = ((moved < lower) | (moved > upper)).any(axis=1)
        return rows[outside], slopes[outside]

    def _within_support(self, points: Array, slopes: Array) -> tuple[Array, Array]:
        """The best move of each point for its own slope, and its `‖w‖₂²`."""
        ball = self._ball
        if ball.projection:
            return ball.projection.best_within_radius(points, slopes, ball.radius, self._step)
        return self._under_diagonal_metric(slopes, ball.distances_to_bounds(points, slopes))

    def _under_diagonal_metric(self, slopes: Array, limits: Array | None) -> tuple[Array, Array]:
        ball = self._ball
        lengths = lengths_within_radius(
            np.abs(slopes) * ball.scales, limits, ball.radius, ball.norm, self._step
        )
        return np.copysign(lengths * ball.scales, slopes), np.vecdot(lengths, lengths)

    def _smoothing_errors(self, squares: Array) -> Array:
        ball = self._ball
        terms = ball.metric.rank if ball.norm == np.inf else 1
        return self._smoothing / 2 * np.maximum(terms - squares / ball.radius**2, 0.0)
