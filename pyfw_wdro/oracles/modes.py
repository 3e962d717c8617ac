"""The modes of `h(w) = f(z, ξ + Lw) − u‖w‖²`, for many scenarios at once."""

from dataclasses import dataclass

import numpy as np

from pyfw_wdro.arrays import Array, blocks
from pyfw_wdro.oracles.surface import Surface

_STEPS = 60
_HORIZON = 1e5  # in radii; a search that passes it has escaped
_ROUNDING = 8 * np.finfo(float).eps


@dataclass(frozen=True)
class Modes:
    moves: Array  # (k, M, rank); a scenario with fewer modes repeats its first
    heights: Array  # (k, M)
    escaped: bool


def find_modes(surface: Surface, points: Array, u: float, rivals: Array, epsilon: float) -> Modes:
    """Climb from each scenario, and again from those `rivals/(2u)` that lie towards another mode."""
    first, heights, escaped = _climb(surface, points, np.zeros((len(points), surface.metric.rank)), u)
    moves, tops = [first], [heights]
    if len(rivals) > 1:
        starts = rivals / (2 * u)
        promise = _promise(surface, points, u, starts, first, heights, epsilon)
        for _ in range(3):
            choice = promise.argmax(axis=1)
            rows = np.flatnonzero(promise.max(axis=1) > -np.inf)
            if not len(rows):
                break
            promise[rows, choice[rows]] = -np.inf
            other, top = first.copy(), heights.copy()
            other[rows], top[rows], gone = _climb(surface, points[rows], starts[choice[rows]], u)
            escaped |= gone
            moves.append(other)
            tops.append(top)
            if not epsilon:  # only the highest mode counts
                break
    return Modes(np.stack(moves, axis=1), np.stack(tops, axis=1), escaped)


def _promise(
    surface: Surface, points: Array, u: float, starts: Array, mode: Array, top: Array, epsilon: float
) -> Array:
    """The height of each start (k, P), or −∞ where it is just the flank of the known mode.

    On one affine piece the height drops by `u·distance²` from the mode. A much smaller drop is another hill.
    """
    shifts, heights = surface.metric.colour(starts), np.empty((len(points), len(starts)))
    lengths = np.vecdot(starts, starts)
    with np.errstate(all="ignore"):
        for rows in blocks(len(points), shifts.size):
            trial = np.concatenate([points[:1], (points[rows, None] + shifts).reshape(-1, points.shape[1])])
            heights[rows] = surface.values(trial, trusted=1)[1:].reshape(-1, len(starts)) - u * lengths
        distances = lengths + np.vecdot(mode, mode)[:, None] - 2 * mode @ starts.T
        drop = top[:, None] - heights
        hill = (drop < 0.5 * u * distances) | ((drop < 0.95 * u * distances) & (drop < 12 * epsilon))
    return np.where(hill & np.isfinite(heights) & (distances > 1e-8 * lengths), heights, -np.inf)


def _climb(surface: Surface, points: Array, moves: Array, u: float) -> tuple[Array, Array, bool]:
    """Ascent with secant step sizes. The first step is `w ← ∇f/(2u)`, which is exact on an affine piece."""
    moved = surface.move(points, moves)
    heights = surface.values(moved) - u * np.vecdot(moves, moves)
    pulls = surface.slopes(moved) / (2 * u) - moves
    strides, live = np.ones(len(points)), np.arange(len(points))
    horizon = (_HORIZON * surface.radius) ** 2
    for _ in range(_STEPS):
        steps = strides[live, None] * pulls[live]
        lengths = np.vecdot(moves[live], moves[live])
        going = (np.vecdot(steps, steps) > 1e-15 * (lengths + surface.radius**2)) & (lengths < horizon)
        live, steps = live[going], steps[going]
        if not len(live):
            break
        trial = moves[live] + steps
        moved = surface.move(points[live], trial)
        values = surface.values(moved)
        reached = values - u * np.vecdot(trial, trial)
        better = reached >= heights[live] - _ROUNDING * np.abs(values)
        strides[live[~better]] /= 4
        if better.any():
            rows, steps, trial = live[better], steps[better], trial[better]
            pull = surface.slopes(moved[better]) / (2 * u) - trial
            squares, bend = np.vecdot(steps, steps), np.vecdot(steps, pulls[rows] - pull)
            strides[rows] = squares / np.maximum(bend, squares / (8 * strides[rows]))
            moves[rows], heights[rows], pulls[rows] = trial, reached[better], pull
    return moves, heights, bool((np.vecdot(moves, moves) >= horizon).any())
