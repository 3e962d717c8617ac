"""How the loss changes with each number of a scenario."""

from functools import partial

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.losses.base import FlatLoss
from pyfw_wdro.losses.protocols import HasGradXi
from pyfw_wdro.losses.two_stage import IntegerRecourse
from pyfw_wdro.oracles.differences import finite_differences


def scenario_gradients(loss: FlatLoss, z: Array, points: Array, steps: Array) -> Array:
    """The gradient of the loss in each of `points` (B, width).

    A loss without `grad_xi` gets one-sided differences. `steps` broadcasts to the points, and its signs choose the
    side, so that the caller can stay within the loss's domain. The entries of a column differ only in sign, and a
    column of zeros gets a gradient of 0.
    """
    if isinstance(loss, HasGradXi):
        return loss.grad_xi(z, points)
    if isinstance(loss, IntegerRecourse):  # it jumps, and its linear relaxation shows the trend
        return loss.reactions(z, points).grad_xi.copy()
    steps, gradients = np.broadcast_to(steps, points.shape), np.zeros(points.shape)

    def values(moves: Array) -> Array:
        return loss.values(z, (points[:, None] + moves).reshape(-1, loss.width)).reshape(len(points), -1)

    for column in np.flatnonzero(steps[0]).tolist():
        step = abs(steps[0, column]) * np.eye(1, loss.width, column)
        one_side = partial(_towards, np.sign(steps[:, column]))
        gradients[:, column] = finite_differences(values, step, one_side).central()[:, 0]
    return gradients


def _towards(signs: Array, moves: Array) -> Array:
    """`moves` for each scenario, without those that go against its sign."""
    return np.where(signs[:, None, None] * moves > 0, moves, 0.0)
