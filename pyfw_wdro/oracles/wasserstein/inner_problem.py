"""The inner problem of the dual: the loss at one `z`, as a function of the whitened move `w` of a scenario."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from pyfw_wdro.arrays import Array, blocks
from pyfw_wdro.clock import check_time
from pyfw_wdro.losses.base import FlatLoss
from pyfw_wdro.losses.protocols import HasGradXi
from pyfw_wdro.oracles.base import finite
from pyfw_wdro.oracles.differences import finite_differences
from pyfw_wdro.transport.ball import TransportBall
from pyfw_wdro.transport.metric import Metric

MOST_DIFFERENCES = 100  # uncertain numbers for which finite differences are affordable


@dataclass(frozen=True)
class InnerProblem:
    """`trusted` counts the leading rows that must be finite; the rest probe where the loss may overflow."""

    loss: FlatLoss
    ball: TransportBall
    z: Array

    @property
    def metric(self) -> Metric:
        return self.ball.metric

    @property
    def radius(self) -> float:
        return self.ball.radius

    def confine(self, points: Array, moves: Array) -> Array:
        """`moves` (…, rank), or the nearest ones that keep `points` (…, width) in the support."""
        if self.ball.support is None:
            return moves
        if self.ball.projection:
            shape = np.broadcast_shapes(points.shape[:-1], moves.shape[:-1])
            points, moves = (
                np.broadcast_to(each, (*shape, each.shape[-1])).reshape(-1, each.shape[-1])
                for each in (points, moves)
            )
            return self.ball.projection.nearest(points, moves).reshape(*shape, moves.shape[-1])
        free = self.ball.scales > 0
        lower, upper = ((end - points)[..., free] / self.ball.scales[free] for end in self.ball.support)
        return np.clip(moves, lower, upper)

    def inside(self, points: Array) -> Array:
        """`points`, moved into the support in place."""
        return points if self.ball.support is None else np.clip(points, *self.ball.support, out=points)

    def move(self, points: Array, moves: Array) -> Array:
        """Points (k, width) and moves (k or 1, …, rank) as moved points (k·…, width)."""
        shifts = self.metric.colour(moves.reshape(-1, moves.shape[-1])).reshape(
            len(moves), -1, points.shape[1]
        )
        moved = np.add(shifts, points[:, None], out=shifts if len(moves) == len(points) else None)
        return self.inside(moved.reshape(-1, points.shape[1]))

    def values(self, points: Array, trusted: int | None = None) -> Array:
        check_time()
        return finite(self.loss, "value", self.loss.values(self.z, points), trusted)

    def grad_z(self, points: Array) -> Array:
        check_time()
        return finite(self.loss, "grad_z", self.loss.grad_z(self.z, points))

    def grad_xi(self, points: Array, trusted: int | None = None) -> Array:
        """Gradients in `w`; shape (k, rank)."""
        if not isinstance(self.loss, HasGradXi):
            return finite(self.loss, "value", self._differences(points), trusted)
        check_time()
        return self.metric.whiten(finite(self.loss, "grad_xi", self.loss.grad_xi(self.z, points), trusted))

    def _differences(self, points: Array) -> Array:
        if self.ball.projection:
            return self._differences_along_axes(points)
        rank = self.metric.rank
        steps, slopes = 1e-4 * self.radius * np.eye(rank), np.empty((len(points), rank))
        for rows in blocks(len(points), 2 * rank * points.shape[1]):
            after_moves = partial(self._values_after, points[rows])
            slopes[rows] = finite_differences(
                after_moves, steps, partial(self.confine, points[rows, None])
            ).central()
        return slopes

    def _values_after(self, points: Array, moves: Array) -> Array:
        return self.values(self.move(points, moves), trusted=0)

    def _differences_along_axes(self, points: Array) -> Array:
        """On a bound, a correlated direction may leave the support both ways. A coordinate's own axis does not."""
        scales, axes = self.ball.scales, self.ball.uncorrelated()
        slopes, free = np.zeros(points.shape), scales > 0
        slopes[:, free] = replace(self, ball=axes)._differences(points) / scales[free]
        return self.metric.whiten(slopes)
