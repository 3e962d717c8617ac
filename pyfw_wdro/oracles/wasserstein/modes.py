"""The modes of `h(w) = f(z, ξ + Lw) − u·cost(w)`, for many scenarios at once."""

from dataclasses import dataclass

import numpy as np

from pyfw_wdro.arrays import Array, blocks
from pyfw_wdro.losses.protocols import program_cost
from pyfw_wdro.oracles.wasserstein.inner_problem import InnerProblem
from pyfw_wdro.oracles.wasserstein.proximal import proximal_moves

_STEPS = 60
_HORIZON = 1e7  # in radii; a search that passes it has escaped
_ROUNDING = 8 * np.finfo(float).eps


@dataclass(frozen=True)
class Modes:
    moves: Array  # (k, M, rank); a scenario with fewer modes repeats its first
    heights: Array  # (k, M)
    escaped: bool

    @property
    def highest(self) -> Array:
        return self.moves[np.arange(len(self.moves)), self.heights.argmax(axis=1)]


def find_modes(surface: InnerProblem, points: Array, u: float, rivals: Array, epsilon: float) -> Modes:
    """Climb from each scenario, and again from wherever a rival slope points towards another mode."""
    first, heights, escaped = _climb(surface, points, np.zeros((len(points), surface.metric.rank)), u)
    moves, tops = [first], [heights]
    if len(rivals) > 1:
        starts = _starts(surface, rivals, u)
        promise = _promise(surface, points, u, starts, first, heights, epsilon)
        for _ in range(3):
            choice = promise.argmax(axis=1)
            rows = np.flatnonzero(promise.max(axis=1) > -np.inf)
            if not len(rows):
                break
            promise[rows, choice[rows]] = -np.inf
            other, top = first.copy(), heights.copy()
            begin = surface.confine(points[rows], starts[choice[rows]])
            other[rows], top[rows], gone = _climb(surface, points[rows], begin, u)
            escaped |= gone
            moves.append(other)
            tops.append(top)
            if not epsilon:  # only the highest mode counts
                break
    return Modes(np.stack(moves, axis=1), np.stack(tops, axis=1), escaped)


def _starts(surface: InnerProblem, rivals: Array, u: float) -> Array:
    """The best move for each slope. At order 1 that has no length of its own, so several are tried."""
    ball = surface.ball
    if ball.order == 2:
        return rivals / (2 * u)
    rivals = rivals[rivals.any(axis=1)]
    size = np.abs(rivals)
    ways = {
        1: np.sign(rivals) * (size == size.max(axis=1, keepdims=True)),
        2: rivals,
        np.inf: np.sign(rivals),
    }
    ways = ways[ball.norm] * (ball.radius / ball.cost(ways[ball.norm]))[:, None]
    lengths = [3, 30, 1e3, _HORIZON]
    # A bound bends a long ray, so some ray should end near the bound.
    if ball.support and ball.norm == 2:
        lengths += [300, 1e4, 1e5, 1e6]
    starts = [ways * length for length in lengths]
    if ball.support and ball.norm == 1:  # every coordinate that pays its way goes to the wall
        starts.append(np.sign(rivals) * (size > u) * (_HORIZON * ball.radius))
    return np.concatenate(starts)


def _promise(
    surface: InnerProblem, points: Array, u: float, starts: Array, mode: Array, top: Array, epsilon: float
) -> Array:
    """The height of each start (k, P), or −∞ where it is just the flank of the known mode.

    On one affine piece the height drops by about the price of the way from the mode. A much smaller drop is
    another hill.
    """
    promise, cost = np.empty((len(points), len(starts))), surface.ball.cost
    with np.errstate(all="ignore"):
        for rows in blocks(len(points), len(starts) * points.shape[1]):
            trial = surface.confine(points[rows, None], starts[None])
            values = surface.values(
                np.concatenate([points[:1], surface.move(points[rows], trial)]), trusted=1
            )
            heights = values[1:].reshape(-1, len(starts)) - u * cost(trial)
            way, drop = u * cost(trial - mode[rows, None]), top[rows, None] - heights
            hill = (drop < 0.5 * way) | ((drop < 0.95 * way) & (drop < 12 * epsilon))
            promise[rows] = np.where(
                hill & np.isfinite(heights) & (way > 1e-8 * u * cost(trial)), heights, -np.inf
            )
    return promise


def _climb(surface: InnerProblem, points: Array, moves: Array, u: float) -> tuple[Array, Array, bool]:
    """Proximal ascent with secant step sizes. At order 2 the first step, `∇f/(2u)`, is exact on an affine piece."""
    ball, moved = surface.ball, surface.move(points, moves)
    smooth = 2 * u * (ball.order == 2)  # the curvature of the cost, where it has a gradient
    heights = surface.values(moved) - u * ball.cost(moves)
    pulls = surface.grad_xi(moved) - smooth * moves
    strides = np.full(len(points), 1 / smooth if smooth else ball.radius / u)
    live, horizon = np.arange(len(points)), (0.99 * _HORIZON * ball.radius) ** 2
    for _ in range(_STEPS):
        trial = moves[live] + strides[live, None] * pulls[live]
        if smooth:
            trial = surface.confine(points[live], trial)
        else:
            trial = proximal_moves(surface, points[live], trial, u * strides[live])
        steps = trial - moves[live]
        lengths = np.vecdot(moves[live], moves[live])
        going = (np.vecdot(steps, steps) > 1e-15 * (lengths + ball.radius**2)) & (lengths < horizon)
        live, steps = live[going], steps[going]
        if not len(live):
            break
        trial = moves[live] + steps
        moved = surface.move(points[live], trial)
        values = surface.values(moved)
        reached = values - u * ball.cost(trial)
        better = reached >= heights[live] - _ROUNDING * np.abs(values)
        strides[live[~better]] /= 4
        if better.any():
            rows, steps, trial = live[better], steps[better], trial[better]
            pull = surface.grad_xi(moved[better]) - smooth * trial
            squares, bend = np.vecdot(steps, steps), np.vecdot(steps, pulls[rows] - pull)
            # A linear program is flat between corners, so its step is exact.
            if not (smooth and program_cost(surface.loss)):
                strides[rows] = squares / np.maximum(bend, squares / (8 * strides[rows]))
            moves[rows], heights[rows], pulls[rows] = trial, reached[better], pull
    return moves, heights, bool((np.vecdot(moves, moves) >= horizon).any())
