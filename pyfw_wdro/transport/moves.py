"""The best move for a linear loss under a diagonal metric, in closed form.

Along the last axis, coordinate `i` gains `gains_i ≥ 0` for each unit of its whitened move `w_i`, which the support
keeps in `[0, limits_i]`. In every case the solutions form a path in one parameter, with a breakpoint wherever a
coordinate reaches its limit, so one sort finds the answer.
"""

import math

import numpy as np

from pyfw_wdro.arrays import Array

_NEGLIGIBLE = 1e-100  # a gain this much below the largest counts as 0, since its square may underflow


def best_lengths(gains: Array, limits: Array, u: float, order: float, norm: float) -> Array:
    """Maximise `gains·w − u·‖w‖^order`. At order 1, `u` must be at least the dual norm of the gains with no limit."""
    if order == norm:  # the cost is a sum over coordinates
        return np.minimum(gains / (2 * u), limits) if order == 2 else np.where(gains > u, limits, 0.0)
    gains = np.broadcast_to(gains, limits.shape)
    if norm == 1:
        return _penalised_norm_one(gains, limits, u)
    if norm == 2:
        return _penalised_norm_two(gains, limits, u)
    return _penalised_max_norm(gains, limits, u, order)


def lengths_within_radius(
    gains: Array, limits: Array | None, radius: float, norm: float, step: float
) -> Array:
    """Maximise `gains·w − ‖w‖₂²/(2·step)` under `‖w‖ ≤ radius`. At a finite `step`, that projects `step·gains`."""
    if norm == 2 and limits is None:
        norms = np.linalg.norm(gains, axis=-1, keepdims=True)
        return gains * np.minimum(radius / np.where(norms > 0, norms, np.inf), step)
    limits = np.where(gains > 0, radius if limits is None else np.minimum(limits, radius), 0.0)
    if norm == 1:
        return _within_norm_one(gains, limits, radius, step)
    if norm == 2:
        return _within_norm_two(gains, limits, radius, step)
    return limits if step == math.inf else np.minimum(step * gains, limits)


def _penalised_norm_one(gains: Array, limits: Array, u: float) -> Array:
    """Order 2: fill the coordinates in order of gain, until the gain falls to `2u` times the total."""
    ranks = (-gains).argsort(axis=-1)
    gain, limit = (np.take_along_axis(array, ranks, axis=-1) for array in (gains, limits))
    lengths = np.empty_like(limit)
    np.put_along_axis(lengths, ranks, (gain / (2 * u) - _sums_before(limit)).clip(0, limit), axis=-1)
    return lengths


def _penalised_max_norm(gains: Array, limits: Array, u: float, order: float) -> Array:
    """All coordinates rise to one level, until those below their limits no longer gain what it costs."""
    gain, limit = _sorted(limits, gains, limits)
    rates = _sums_from(gain)
    levels = np.minimum(limit, rates / (2 * u)) if order == 2 else np.where(rates > u, limit, 0.0)
    return np.minimum(limits, levels.max(axis=-1, keepdims=True))


def _penalised_norm_two(gains: Array, limits: Array, u: float) -> Array:
    """Order 1: `w = min(limits, t·gains)` with `‖w‖ = u·t`."""
    gain, limit = _sorted(limits / np.where(gains > 0, gains, 1), gains, limits)
    spare = u**2 - _sums_from(gain**2)
    squares = np.where(spare > 0, _sums_before(limit**2) / np.where(spare > 0, spare, 1), np.inf).min(axis=-1)
    squares = np.minimum(squares, np.vecdot(limit, limit) / u**2)
    return np.minimum(limits, np.sqrt(squares)[..., None] * gains)


def _within_norm_two(gains: Array, limits: Array, radius: float, step: float) -> Array:
    """`w = min(limits, t·gains)`, for the largest `t` up to `step` at which `‖w‖ ≤ radius`.

    `‖w‖²` is concave and piecewise linear in `t²`, so `t²` is the largest of the roots of its pieces.
    """
    largest = gains.max(axis=-1, keepdims=True)
    gains = gains / np.where(largest > 0, largest, 1)
    gains[gains < _NEGLIGIBLE] = 0.0
    gain, limit = _sorted(limits / np.where(gains > 0, gains, 1), gains, limits)
    rates = _sums_from(gain**2)
    squares = (radius**2 - _sums_before(limit**2)) / np.where(rates > 0, rates, np.inf)
    longest = step * np.where(largest > 0, largest, 1)
    return np.minimum(limits, np.minimum(np.sqrt(squares.max(axis=-1, keepdims=True)), longest) * gains)


def _within_norm_one(gains: Array, limits: Array, radius: float, step: float) -> Array:
    """A continuous knapsack, or at a finite step `clip(step·gains − θ, 0, limits)` for the least `θ ≥ 0` that fits."""
    ranks = (-gains).argsort(axis=-1)
    gain, limit = (np.take_along_axis(array, ranks, axis=-1) for array in (gains, limits))
    filled = (radius - _sums_before(limit)).clip(0, limit)
    if step == math.inf:
        lengths = np.empty_like(limit)
        np.put_along_axis(lengths, ranks, filled, axis=-1)
        return lengths
    # Measured from the last gain that the knapsack takes, θ lies in [−radius, 0], and a long step loses no digits.
    last = np.where(filled > 0, gain, gain[..., :1]).min(axis=-1, keepdims=True)
    targets = (step * (gains - last)).clip(-radius, radius)
    # As θ falls, the total is piecewise linear. A coordinate starts at its target, and stops one limit below that.
    breakpoints = np.concatenate([targets, targets - limits], axis=-1)
    changes = np.concatenate([np.ones(gains.shape), -np.ones(gains.shape)], axis=-1)
    breakpoints, changes = _sorted(-breakpoints, breakpoints, changes)
    rates, widths = changes.cumsum(axis=-1)[..., :-1], -np.diff(breakpoints, axis=-1)
    left = radius - _sums_before(rates * widths)
    falls = np.where(
        rates > 0, (left / np.maximum(rates, 1)).clip(0, widths), np.where(left > 0, widths, 0.0)
    )
    threshold = breakpoints[..., :1] - falls.sum(axis=-1, keepdims=True)
    return (targets - np.maximum(threshold, -step * last)).clip(0, limits)


def _sorted(key: Array, *arrays: Array) -> list[Array]:
    order = key.argsort(axis=-1)
    return [np.take_along_axis(array, order, axis=-1) for array in arrays]


def _sums_from(values: Array) -> Array:
    """For each place, the sum of the values from there to the end."""
    return values[..., ::-1].cumsum(axis=-1)[..., ::-1]


def _sums_before(values: Array) -> Array:
    return np.concatenate([np.zeros_like(values[..., :1]), values[..., :-1].cumsum(axis=-1)], axis=-1)
