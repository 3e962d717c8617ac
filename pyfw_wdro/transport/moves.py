"""`max gains·w − u·‖w‖^order` over `0 ≤ w ≤ rooms`, along the last axis, for each order and norm.

Each case is a path of one parameter with a corner wherever a coordinate runs out of room, so a sort solves it.
At order 1, `u` must be at least the dual norm of the gains that have infinite room.
"""

import numpy as np

from pyfw_wdro.arrays import Array


def best_lengths(gains: Array, rooms: Array, u: float, order: float, norm: float) -> Array:
    if order == norm:  # the cost is a sum over coordinates
        return np.minimum(gains / (2 * u), rooms) if order == 2 else np.where(gains > u, rooms, 0.0)
    gains = np.broadcast_to(gains, rooms.shape)
    return (_filled if norm == 1 else _proportional if norm == 2 else _level)(gains, rooms, u, order)


def _sorted(key: Array, *arrays: Array) -> list[Array]:
    order = key.argsort(axis=-1)
    return [np.take_along_axis(array, order, axis=-1) for array in arrays]


def _from_here_on(values: Array) -> Array:
    return values[..., ::-1].cumsum(axis=-1)[..., ::-1]


def _before(values: Array) -> Array:
    return np.concatenate([np.zeros_like(values[..., :1]), values[..., :-1].cumsum(axis=-1)], axis=-1)


def _filled(gains: Array, rooms: Array, u: float, order: float) -> Array:
    """Norm 1, order 2: fill the steepest coordinates first, until the gain falls to `2u` times the total."""
    ranks = (-gains).argsort(axis=-1)
    gain, room = (np.take_along_axis(array, ranks, axis=-1) for array in (gains, rooms))
    lengths = np.empty_like(room)
    np.put_along_axis(lengths, ranks, (gain / (2 * u) - _before(room)).clip(0, room), axis=-1)
    return lengths


def _level(gains: Array, rooms: Array, u: float, order: float) -> Array:
    """Norm ∞: all coordinates rise to one level, until those with room left no longer pay for it."""
    gain, room = _sorted(rooms, gains, rooms)
    pull = _from_here_on(gain)
    levels = np.minimum(room, pull / (2 * u)) if order == 2 else np.where(pull > u, room, 0.0)
    return np.minimum(rooms, levels.max(axis=-1, keepdims=True))


def _proportional(gains: Array, rooms: Array, u: float, order: float) -> Array:
    """Norm 2, order 1: `w = min(rooms, t·gains)` with `‖w‖ = u·t`."""
    gain, room = _sorted(rooms / np.where(gains > 0, gains, 1), gains, rooms)
    spare = u**2 - _from_here_on(gain**2)
    squares = np.where(spare > 0, _before(room**2) / np.where(spare > 0, spare, 1), np.inf).min(axis=-1)
    squares = np.minimum(squares, np.vecdot(room, room) / u**2)
    return np.minimum(rooms, np.sqrt(squares)[..., None] * gains)
