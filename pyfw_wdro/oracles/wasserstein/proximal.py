"""The proximal step of the cost at order 1: the `w` in the support that minimises `‖w − move‖²/2 + by·‖w‖`."""

import numpy as np

from pyfw_wdro.arrays import Array, Indices
from pyfw_wdro.oracles.wasserstein.inner_problem import InnerProblem

_ROUNDS = 40
_SMALLEST_SHARE = 1e-12  # of a move; a step that keeps less of it stays at the scenario


def proximal_moves(inner: InnerProblem, points: Array, moves: Array, by: Array) -> Array:
    """For `points` (k, width), whitened `moves` (k, rank) and weights `by` (k,)."""
    shrunk = _shrink(moves, by[:, None], inner.ball.norm)
    confined = inner.confine(points, shrunk)
    # At norm 1 the problem separates by coordinate, so clipping is already exact.
    if inner.ball.support and inner.ball.norm == 2:
        rows = np.flatnonzero((confined != shrunk).any(axis=1) & confined.any(axis=1))
        if len(rows):
            confined[rows] = _shrink_within(inner, points[rows], moves[rows], by[rows])
    return confined


def _shrink(moves: Array, by: Array, norm: float) -> Array:
    """The proximal map of `by·‖w‖`, without a support."""
    if norm == 2:
        return moves * (1 - by / np.maximum(np.linalg.norm(moves, axis=1, keepdims=True), by))
    if norm == 1:
        return moves - moves.clip(-by, by)
    tops = np.sort(np.abs(moves), axis=1)[:, ::-1].cumsum(axis=1)
    level = ((tops - by) / np.arange(1, moves.shape[1] + 1)).max(axis=1, keepdims=True).clip(0)
    return moves.clip(-level, level)


def _shrink_within(inner: InnerProblem, points: Array, moves: Array, by: Array) -> Array:
    """At norm 2, the answer is the projection `w` of `move·t/(1 + t)` for which `‖w‖ = by·t`.

    The Illinois method finds `log t`, between a tiny value and its value without the support.
    """
    answers = np.empty_like(moves)

    def residual(rows: Indices, log_t: Array) -> Array:
        answers[rows] = inner.confine(points[rows], moves[rows] / (1 + np.exp(-log_t[:, None])))
        lengths = np.maximum(np.linalg.norm(answers[rows], axis=1), np.finfo(float).tiny)
        return np.log(lengths) - np.log(by[rows]) - log_t

    rows = np.arange(len(moves))
    unconstrained = np.maximum(np.linalg.norm(moves, axis=1) / by - 1, _SMALLEST_SHARE)
    kept, latest = np.log(_SMALLEST_SHARE * np.minimum(unconstrained, 1)), np.log(unconstrained)
    kept_residual, latest_residual = residual(rows, kept), residual(rows, latest)
    answers[kept_residual <= 0] = 0
    rows = np.flatnonzero((kept_residual > 0) & (latest_residual < 0))
    for _ in range(_ROUNDS):
        if not len(rows):
            break
        share = latest_residual[rows] / (latest_residual[rows] - kept_residual[rows])
        trial = latest[rows] + share * (kept[rows] - latest[rows])
        found = residual(rows, trial)
        crossed = found * latest_residual[rows] < 0
        kept[rows] = np.where(crossed, latest[rows], kept[rows])
        kept_residual[rows] = np.where(crossed, latest_residual[rows], kept_residual[rows] / 2)
        latest[rows], latest_residual[rows] = trial, found
        rows = rows[np.abs(found) > 1e-10]
    return answers
