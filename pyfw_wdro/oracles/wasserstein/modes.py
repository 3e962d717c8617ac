"""The modes of `h(w) = f(z, ξ + Lw) − u·cost(w)`, for many scenarios at once."""

from dataclasses import dataclass

import numpy as np

from pyfw_wdro.arrays import Array, blocks
from pyfw_wdro.losses.protocols import program_cost
from pyfw_wdro.oracles.wasserstein.inner_problem import InnerProblem
from pyfw_wdro.oracles.wasserstein.proximal import proximal_moves

_STEPS = 60  # of one ascent
_HORIZON = 1e7  # in radii; a search that passes it has escaped
_ROUNDING = 8 * np.finfo(float).eps


@dataclass(frozen=True)
class Modes:
    moves: Array  # (k, M, rank); a scenario with fewer modes repeats its first
    heights: Array  # (k, M): `h` at each
    escaped: bool  # some move passed the horizon

    @property
    def highest(self) -> Array:
        return self.moves[np.arange(len(self.moves)), self.heights.argmax(axis=1)]


def find_modes(inner: InnerProblem, points: Array, u: float, slopes: Array, epsilon: float) -> Modes:
    """Multi-start local ascent: from each scenario, and again wherever one of `slopes` points towards another mode.

    `slopes` (P, rank) come from the growth check.
    """
    first, heights, escaped = _ascend(inner, points, np.zeros((len(points), inner.metric.rank)), u)
    moves, tops = [first], [heights]
    if len(slopes) > 1:
        starts = _starts(inner, slopes, u)
        candidates = _start_values(inner, points, u, starts, first, heights, epsilon)
        for _ in range(3):
            choice = candidates.argmax(axis=1)
            rows = np.flatnonzero(candidates.max(axis=1) > -np.inf)
            if not len(rows):
                break
            candidates[rows, choice[rows]] = -np.inf
            other, top = first.copy(), heights.copy()
            begin = inner.confine(points[rows], starts[choice[rows]])
            other[rows], top[rows], other_escaped = _ascend(inner, points[rows], begin, u)
            escaped |= other_escaped
            moves.append(other)
            tops.append(top)
            if not epsilon:  # only the highest mode counts
                break
    return Modes(np.stack(moves, axis=1), np.stack(tops, axis=1), escaped)


def _starts(inner: InnerProblem, slopes: Array, u: float) -> Array:
    """The best move for each slope. At order 1 that has no length of its own, so several are tried."""
    ball = inner.ball
    if ball.order == 2:
        return slopes / (2 * u)
    slopes = slopes[slopes.any(axis=1)]
    size = np.abs(slopes)
    directions = {
        1: np.sign(slopes) * (size == size.max(axis=1, keepdims=True)),
        2: slopes,
        np.inf: np.sign(slopes),
    }
    directions = directions[ball.norm] * (ball.radius / ball.cost(directions[ball.norm]))[:, None]
    lengths = [3, 30, 1e3, _HORIZON]
    # A bound bends a long ray, so some ray should end near the bound.
    if ball.support and ball.norm == 2:
        lengths += [300, 1e4, 1e5, 1e6]
    starts = [directions * length for length in lengths]
    if ball.support and ball.norm == 1:
        # Each coordinate whose slope exceeds the multiplier goes to its bound.
        starts.append(np.sign(slopes) * (size > u) * (_HORIZON * ball.radius))
    return np.concatenate(starts)


def _start_values(
    inner: InnerProblem, points: Array, u: float, starts: Array, mode: Array, top: Array, epsilon: float
) -> Array:
    """`other_mode_heights` for each of the scenarios `points` and each start; shape (k, P)."""
    candidates, cost = np.empty((len(points), len(starts))), inner.ball.cost
    with np.errstate(all="ignore"):
        for rows in blocks(len(points), len(starts) * points.shape[1]):
            trial = inner.confine(points[rows, None], starts[None])
            values = inner.values(np.concatenate([points[:1], inner.move(points[rows], trial)]), trusted=1)
            heights = values[1:].reshape(-1, len(starts)) - u * cost(trial)
            expected = u * cost(trial - mode[rows, None])
            candidates[rows] = other_mode_heights(
                heights, top[rows, None], expected, u * cost(trial), epsilon
            )
    return candidates


def other_mode_heights(heights: Array, top: Array, expected: Array, penalty: Array, epsilon: float) -> Array:
    """`heights`, which are `h` at some starts, or −∞ where a start lies in the basin of the known mode `top`.

    On one affine piece, `h` drops by the `expected` amount: `u` times the cost of the step from the mode. A much
    smaller drop is the sign of another mode. `penalty` is `u` times the cost of the start itself.
    """
    drop = top - heights
    elsewhere = drop < 0.5 * expected
    if epsilon:
        elsewhere |= (drop < 0.95 * expected) & (drop < 12 * epsilon)
    return np.where(elsewhere & np.isfinite(heights) & (expected > 1e-8 * penalty), heights, -np.inf)


def _ascend(inner: InnerProblem, points: Array, moves: Array, u: float) -> tuple[Array, Array, bool]:
    """Proximal ascent with Barzilai-Borwein step sizes: the moves, `h` there, and whether any escaped.

    At order 2 the first step, `∇f/(2u)`, is exact on an affine piece.
    """
    ball, moved = inner.ball, inner.move(points, moves)
    # At order 2 the cost is part of the gradient step. At order 1 the proximal step handles it.
    curvature = 2 * u if ball.order == 2 else 0.0
    heights = inner.values(moved) - u * ball.cost(moves)
    gradients = inner.grad_xi(moved) - curvature * moves
    step_sizes = np.full(len(points), 1 / curvature if curvature else ball.radius / u)
    active, horizon = np.arange(len(points)), (0.99 * _HORIZON * ball.radius) ** 2
    for _ in range(_STEPS):
        trial = moves[active] + step_sizes[active, None] * gradients[active]
        if curvature:
            trial = inner.confine(points[active], trial)
        else:
            trial = proximal_moves(inner, points[active], trial, u * step_sizes[active])
        steps = trial - moves[active]
        lengths = np.vecdot(moves[active], moves[active])
        moving = (np.vecdot(steps, steps) > 1e-15 * (lengths + ball.radius**2)) & (lengths < horizon)
        active, steps = active[moving], steps[moving]
        if not len(active):
            break
        trial = moves[active] + steps
        moved = inner.move(points[active], trial)
        values = inner.values(moved)
        reached = values - u * ball.cost(trial)
        better = reached >= heights[active] - _ROUNDING * np.abs(values)
        step_sizes[active[~better]] /= 4
        if better.any():
            rows, steps, trial = active[better], steps[better], trial[better]
            gradient = inner.grad_xi(moved[better]) - curvature * trial
            squares, bend = np.vecdot(steps, steps), np.vecdot(steps, gradients[rows] - gradient)
            # The value of a linear program is piecewise affine, so the first step size stays exact.
            if not (curvature and program_cost(inner.loss)):
                step_sizes[rows] = squares / np.maximum(bend, squares / (8 * step_sizes[rows]))
            moves[rows], heights[rows], gradients[rows] = trial, reached[better], gradient
    return moves, heights, bool((np.vecdot(moves, moves) >= horizon).any())
