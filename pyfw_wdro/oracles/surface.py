"""The loss at one `z`, as a function of the whitened move `w` of a scenario. The move costs `‖w‖²`."""

from dataclasses import dataclass

import numpy as np

from pyfw_wdro.ambiguity.metric import Metric
from pyfw_wdro.arrays import Array, blocks
from pyfw_wdro.clock import Clock
from pyfw_wdro.errors import NonFiniteError
from pyfw_wdro.losses.base import FlatLoss

MOST_DIFFERENCES = 100  # uncertain numbers for which finite differences are affordable


def finite(loss: FlatLoss, role: str, rows: Array, count: int | None = None) -> Array:
    """`rows`, once the first `count` of them (all, by default) are known to be finite."""
    valid = np.isfinite(rows[:count])
    if not valid.all():
        raise NonFiniteError(f"{loss.name} returned {rows[:count][~valid][0]} from {role}")
    return rows


@dataclass(frozen=True)
class Surface:
    """`trusted` counts the leading rows that must be finite; the rest probe where the loss may overflow."""

    loss: FlatLoss
    metric: Metric
    z: Array
    radius: float
    clock: Clock

    def move(self, points: Array, moves: Array) -> Array:
        """Points (k, width) and moves (k, …, rank) as moved points (k·…, width)."""
        shifts = self.metric.colour(moves.reshape(-1, moves.shape[-1]))
        grouped = shifts.reshape(len(points), -1, points.shape[1])
        grouped += points[:, None]
        return grouped.reshape(shifts.shape)

    def values(self, points: Array, trusted: int | None = None) -> Array:
        self.clock.check()
        return finite(self.loss, "value", self.loss.values(self.z, points), trusted)

    def gradients(self, points: Array) -> Array:
        self.clock.check()
        return finite(self.loss, "grad_z", self.loss.gradients(self.z, points))

    def slopes(self, points: Array, trusted: int | None = None) -> Array:
        """Gradients in `w`; shape (k, rank)."""
        if not self.loss.has_slopes:
            return finite(self.loss, "value", self._differences(points), trusted)
        self.clock.check()
        return self.metric.whiten(finite(self.loss, "grad_xi", self.loss.slopes(self.z, points), trusted))

    def _differences(self, points: Array) -> Array:
        rank, step = self.metric.rank, 1e-4 * self.radius
        shifts = self.metric.colour(step * np.eye(rank))
        stencil = np.concatenate([shifts, -shifts])
        slopes = np.empty((len(points), rank))
        for rows in blocks(len(points), stencil.size):
            around = (points[rows, None] + stencil).reshape(-1, points.shape[1])
            values = self.values(around, trusted=0).reshape(-1, 2, rank)
            slopes[rows] = (values[:, 0] - values[:, 1]) / (2 * step)
        return slopes
