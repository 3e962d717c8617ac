"""Moves within a support, under a metric with correlations. Clipping would not give the nearest or the best move."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from pyfw_wdro.arrays import BLOCK, Array, Indices, blocks
from pyfw_wdro.clock import check_time
from pyfw_wdro.errors import SolverError
from pyfw_wdro.transport.metric import Metric

if TYPE_CHECKING:
    from pyfw_wdro.transport.projection_kernels import Region

ACCURACY = 1e-10  # at order 1, a move is the best one at a multiplier at most this much higher, relatively
_NEGLIGIBLE = 1e-12  # a move this much shorter than the radius, or than its target, counts as none


@dataclass(frozen=True, eq=False)
class PieceMoves:
    """The best move of each scenario on one affine piece. All but `rows` make the unconstrained move `shift`."""

    shift: Array  # (width,)
    gains: Array  # (N,), or (1,) where `rows` is empty
    costs: Array  # as `gains`
    rows: Indices  # (n,), ascending
    steps: Array  # (n,): the row's move is the projection of `step·Σφ`
    pulls: Array  # (n, width): that move is `Metric.times(pull, loading)`
    loadings: Array  # (n, r)


@dataclass(frozen=True, eq=False)
class Projection:
    """The projection onto `lower ≤ point + δ ≤ upper`, in the norm `‖Σ^(−1/2) δ‖₂`."""

    metric: Metric
    lower: Array  # (width,)
    upper: Array

    def nearest(self, points: Array, moves: Array) -> Array:
        """For whitened moves (k, rank), the nearest ones that keep `points` (k, width) in the support."""
        shifts, nearest = self.metric.colour(moves), moves.copy()
        rows = self._outside(points + shifts)
        if not len(rows):
            return nearest
        points, shifts, targets = points[rows], shifts[rows], moves[rows]
        pulls, loadings = self._as_pairs(targets)
        lengths = np.linalg.norm(targets, axis=1)
        for part in self._blocks(len(rows)):
            target = pulls[part].copy(), loadings[part].copy(), shifts[part], lengths[part]
            self._project(points[part], target, pulls[part], loadings[part])
        nearest[rows] = self._as_whitened(pulls, loadings)
        return nearest

    def nearest_within_radius(self, points: Array, targets: Array, free: Array, radius: float) -> Array:
        """`nearest`, among the moves no longer than `radius`. `free` has the answers without the support."""
        rows, nearest = self._outside(points + self.metric.colour(free)), free.copy()
        if len(rows):
            own = targets[rows]
            fields = *self._as_pairs(own), self.metric.colour(own), np.linalg.norm(own, axis=1)
            nearest[rows] = self._as_whitened(*self._within_radius(points[rows], fields, radius, 1.0)[:2])
        return nearest

    def best_within_radius(
        self, points: Array, slopes: Array, radius: float, step: float
    ) -> tuple[Array, Array]:
        """Maximise `⟨slope, δ⟩ − ‖δ‖²/(2·step)` under `‖δ‖ ≤ radius`, row by row. Returns `δ` and `‖δ‖²`."""
        loadings = slopes @ self.metric.factor
        stretched = self.metric.times(slopes, loadings)
        lengths = np.sqrt(slopes**2 @ self.metric.diagonal + np.vecdot(loadings, loadings))
        pulls, loadings, squares = self._within_radius(
            points, (slopes, loadings, stretched, lengths), radius, step
        )
        return self.metric.times(pulls, loadings), squares

    def receding(self, moves: Array) -> Array:
        """For whitened moves (k, rank), the nearest ones that can go on without end, as displacements (k, width)."""
        cone = self._recession_cone
        nearest = cone.nearest(np.zeros((len(moves), len(self.lower))), moves)
        significant = np.linalg.norm(nearest, axis=1) > _NEGLIGIBLE * np.linalg.norm(moves, axis=1)
        return self.metric.colour(nearest * significant[:, None]).clip(cone.lower, cone.upper)

    def best_at_order_two(
        self, slope: Array, points: Array, span: tuple[Array, Array], u: float, start: PieceMoves | None
    ) -> PieceMoves:
        """Maximise `⟨slope, δ⟩ − u·‖δ‖²`. `span` has each coordinate's least and greatest value among `points`."""
        step = 1 / (2 * u)
        pull = step * slope
        square, loading = self.metric.quadratic_form(pull)
        shift = self.metric.times(pull, loading)
        rows = self._leaving(points, span, shift)
        steps, pulls = np.full(len(rows), step), np.empty((len(rows), len(slope)))
        loadings, squares = np.tile(loading, (len(rows), 1)), np.empty(len(rows))
        if start is not None:
            _, now, before = np.intersect1d(rows, start.rows, assume_unique=True, return_indices=True)
            loadings[now] = start.loadings[before] * (step / start.steps[before, None])
        target = pull[None], loading[None], shift[None], np.sqrt([square])
        for part in self._blocks(len(rows)):
            squares[part] = self._project(points[rows[part]], target, pulls[part], loadings[part])
        gains, costs = (np.full(len(points) if len(rows) else 1, each) for each in (square / step, square))
        gains[rows], costs[rows] = self._gains(slope, pulls, loadings), squares
        return PieceMoves(shift, gains, costs, rows, steps, pulls, loadings)

    def best_at_order_one(
        self, slope: Array, points: Array, radius: float, u: float, start: PieceMoves | None
    ) -> PieceMoves:
        """Maximise `⟨slope, δ⟩ − u·‖δ‖`. No move that can go on without end may gain more than `u` a unit."""
        square, loading = self.metric.quadratic_form(slope)
        count = len(points) if math.sqrt(square) > u else 0  # of the rows that may move
        no_shift = np.zeros(len(slope))
        steps = np.zeros(count)
        pulls, loadings = np.empty((count, len(slope))), np.empty((count, len(loading)))
        if not count:
            return PieceMoves(no_shift, np.zeros(1), np.zeros(1), np.arange(0), steps, pulls, loadings)
        from pyfw_wdro.transport.projection_kernels import Target, order_one_rows

        if start is not None and len(start.rows):
            steps, loadings = start.steps.copy(), start.loadings.copy()
        target = Target(np.array(slope), loading, self.metric.times(slope, loading), math.sqrt(square))
        rows, squares, shortest = np.arange(count), np.empty(count), _NEGLIGIBLE * radius
        for part in self._blocks(count):
            moves = steps[part], pulls[part], loadings[part]
            squares[part] = order_one_rows(
                self._region, points[rows[part]], target, u, ACCURACY, shortest, *moves
            )
        gains = self._gains(slope, pulls, loadings)
        return PieceMoves(no_shift, gains, np.sqrt(_solved(squares)), rows, steps, pulls, loadings)

    def _outside(self, moved: Array) -> Indices:
        return np.flatnonzero(((moved < self.lower) | (moved > self.upper)).any(axis=1))

    def _as_pairs(self, moves: Array) -> tuple[Array, Array]:
        """Whitened moves as the pulls and loadings in which the kernels hold them."""
        if not self.metric.diagonal.any():
            return np.zeros((len(moves), len(self.lower))), moves
        pulls = self.metric.unwhiten(moves)
        return pulls, pulls @ self.metric.factor

    def _as_whitened(self, pulls: Array, loadings: Array) -> Array:
        return self.metric.whiten(pulls) if self.metric.diagonal.any() else loadings

    def _within_radius(
        self, points: Array, targets: tuple[Array, Array, Array, Array], radius: float, step: float
    ) -> tuple[Array, Array, Array]:
        """The pulls, loadings and squared lengths of the allowed moves nearest to `step` times each target."""
        from pyfw_wdro.transport.projection_kernels import within_radius_rows

        pulls, loadings, squares = np.empty(points.shape), np.empty(targets[1].shape), np.empty(len(points))
        for part in self._blocks(len(points)):
            rows, *fields = (np.require(each[part], float, ["C", "W"]) for each in (points, *targets))
            own = fields[0], fields[1], fields[2], fields[3]
            squares[part] = within_radius_rows(
                self._region, rows, own, float(radius), step, pulls[part], loadings[part]
            )
        return pulls, loadings, _solved(squares)

    def _leaving(self, points: Array, span: tuple[Array, Array], shift: Array) -> Indices:
        """The rows that `shift` carries out of the support."""
        least, most = self.lower - shift, self.upper - shift
        falling, rising = np.flatnonzero(span[0] < least), np.flatnonzero(span[1] > most)
        outside = (points[:, falling] < least[falling]).any(axis=1)
        return np.flatnonzero(outside | (points[:, rising] > most[rising]).any(axis=1))

    def _gains(self, slope: Array, pulls: Array, loadings: Array) -> Array:
        return pulls @ (self.metric.diagonal * slope) + loadings @ (slope @ self.metric.factor)

    def _project(
        self, points: Array, targets: tuple[Array, Array, Array, Array], pulls: Array, loadings: Array
    ) -> Array:
        from pyfw_wdro.transport.projection_kernels import project_rows

        return _solved(project_rows(self._region, points, targets, pulls, loadings))

    def _blocks(self, count: int) -> Iterator[slice]:
        """Few enough rows at a time for the time limit to hold. A row's work grows with the size of the factor."""
        for part in blocks(count, self.metric.factor.size, 2 * BLOCK):
            check_time()
            yield part

    @cached_property
    def _region(self) -> "Region":
        from pyfw_wdro.transport.projection_kernels import Region

        metric = self.metric
        arrays = self.lower, self.upper, metric.diagonal, metric.factor
        # One layout for every caller, so that the kernels are compiled once.
        lower, upper, diagonal, factor = (np.require(each, float, ["C", "W"]) for each in arrays)
        row_norms = np.sqrt(np.vecdot(factor, factor))
        return Region(
            lower, upper, diagonal, factor, row_norms, np.sqrt(metric.variances), bool(diagonal.any())
        )

    @cached_property
    def _recession_cone(self) -> "Projection":
        lower, upper = (np.where(np.isinf(end), end, 0.0) for end in (self.lower, self.upper))
        return Projection(self.metric, lower, upper)


def _solved(squares: Array) -> Array:
    if np.isnan(squares).any():
        raise SolverError(
            "The worst move within the support was not found, because the metric is too close to singular. "
            "Add a little to the diagonal of the metric, or use metric='scaled'."
        )
    return squares
