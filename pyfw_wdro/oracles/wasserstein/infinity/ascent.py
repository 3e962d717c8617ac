"""Any other loss: a spectral projected gradient ascent in each scenario's move, from several starts.

It may miss the highest local maximum, so its value is an estimate from below. Every move that it returns is allowed,
so the gradient at the moved scenario still gives a valid cut of a loss that is convex in the decision.
"""

from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from pyfw_wdro.arrays import Array, Indices, blocks
from pyfw_wdro.losses.protocols import HasGradXi, program_cost
from pyfw_wdro.losses.single_index import SingleIndexLoss
from pyfw_wdro.oracles.wasserstein.infinity.robust_loss import RobustLoss, WorstLosses
from pyfw_wdro.oracles.wasserstein.inner_problem import InnerProblem
from pyfw_wdro.transport.ball import DUAL_NORM
from pyfw_wdro.transport.neighbourhood import nearest_moves

_STEPS = 100
_ACCURACY = 1e-12  # an ascent ends once a step promises less than this share of what a move can gain
_FAR = 1e8  # in radii; a target this far away projects onto the move that maximises the linear model
# More probes, starts and rounds miss fewer maxima, and cost more calls of the loss.
_MOST_CORNERS, _RANDOM_CORNERS = 16, 3
_MOST_BOX_CORNERS = 64  # under norm ∞, where a convex loss is highest at one of them
_STARTS = 2
_MOST_REVERSED, _ROUNDS = 32, 4


class _Moves(NamedTuple):
    whitened: Array  # (B, rank)
    values: Array  # (B,), of the loss after them


class RobustByAscent(RobustLoss):
    title = "an ascent from several starts around each scenario, which gives an estimate from below"
    estimator = "tilted"

    @cached_property
    def _inner(self) -> InnerProblem:
        return InnerProblem(self.loss, self.ball, self.z)

    def at(self, points: Array) -> WorstLosses:
        moved, values = self.worst_points(points)

        def gradient(weights: Array) -> Array:
            return self.loss.smoothed(self.z, moved, 0.0).weighted_gradient(weights)

        return WorstLosses(values, np.zeros(len(points)), gradient, lambda: moved - points)

    def worst_points(self, points: Array) -> tuple[Array, Array]:
        """The moved points (B, width), and their losses."""
        best = self._search(points)
        return self._inner.move(points, best.whitened), best.values

    def rough_values(self, points: Array) -> Array:
        return self._ascend(points, np.zeros((len(points), self.ball.metric.rank)), steps=1).values

    def _search(self, points: Array) -> _Moves:
        """Ascend from the scenario, then from the opposite move and from corners, then with one coordinate reversed."""
        rank, rows = self.ball.metric.rank, np.arange(len(points))
        best = self._ascend(points, np.zeros((len(points), rank)))
        exhaustive = self.ball.norm == np.inf and not program_cost(self.loss)
        corners = self.ball.radius * _corners(rank, _MOST_BOX_CORNERS if exhaustive else _MOST_CORNERS)
        for part in blocks(len(points), len(corners) * points.shape[1]):
            opposite = -best.whitened[part, None]
            targets = np.concatenate(
                [opposite, np.broadcast_to(corners, (len(opposite), *corners.shape))], axis=1
            )
            starts, promises = self._probe(points[part], targets)
            for choice in np.argsort(-promises, axis=1)[:, :_STARTS].T:
                self._improve(best, points, rows[part], starts[np.arange(len(starts)), choice])
        self._local_search(best, points)
        return best

    def _local_search(self, best: _Moves, points: Array) -> None:
        rank, rows = self.ball.metric.rank, np.arange(len(points))
        for _ in range(_ROUNDS if 1 < rank <= _MOST_REVERSED else 0):
            parts = blocks(len(rows), rank * points.shape[1])
            rows = np.concatenate([self._reverse_a_coordinate(best, points, rows[part]) for part in parts])
            if not len(rows):
                break

    def _reverse_a_coordinate(self, best: _Moves, points: Array, rows: Indices) -> Indices:
        """One round of local search, which suits a sum of terms in single numbers. Returns the rows that gained."""
        moves = best.whitened[rows]
        each = np.arange(moves.shape[1])
        targets = np.repeat(moves[:, None], len(each), axis=1)
        targets[:, each, each] = np.where(moves > 0, -self.ball.radius, self.ball.radius)
        starts, promises = self._probe(points[rows], targets)
        before = best.values[rows]
        hopeful = np.flatnonzero(promises.max(axis=1) > before + 1e-9 * np.abs(before))
        if not len(hopeful):
            return hopeful
        return self._improve(best, points, rows[hopeful], starts[hopeful, promises[hopeful].argmax(axis=1)])

    def _probe(self, points: Array, targets: Array) -> tuple[Array, Array]:
        """The allowed moves nearest to `targets` (B, P, rank), and what an ascent from each promises (B, P).

        That is the maximum of the loss's linear model there, or just the loss if it has no gradient in the scenario.
        """
        inner, repeated = self._inner, np.repeat(points, targets.shape[1], axis=0)
        moves = nearest_moves(self.ball, repeated, targets.reshape(-1, targets.shape[2]))
        moved = inner.move(repeated, moves)
        promises = inner.values(moved)
        if isinstance(self.loss, HasGradXi):
            gradients = inner.grad_xi(moved)
            promises = promises + np.vecdot(gradients, self._highest(repeated, gradients) - moves)
        return moves.reshape(targets.shape), promises.reshape(targets.shape[:2])

    def _improve(self, best: _Moves, points: Array, rows: Indices, starts: Array) -> Indices:
        """Ascend from `starts` for these `rows`, and keep in `best` what is higher. Returns the rows that gained."""
        found = self._ascend(points[rows], starts)
        higher = found.values > best.values[rows]
        best.whitened[rows[higher]], best.values[rows[higher]] = found.whitened[higher], found.values[higher]
        return rows[higher]

    def _ascend(self, points: Array, moves: Array, steps: int = _STEPS) -> _Moves:
        """Barzilai-Borwein steps where the loss is concave along the way, and else steps to the linear model's top."""
        inner, moves = self._inner, moves.copy()
        moved = inner.move(points, moves)
        values, gradients = np.array(inner.values(moved)), np.array(inner.grad_xi(moved))
        sizes, live = self._longest_steps(gradients), np.arange(len(points))
        for _ in range(steps):
            trials = nearest_moves(self.ball, points[live], moves[live] + sizes[live, None] * gradients[live])
            changes, lengths = trials - moves[live], np.linalg.norm(gradients[live], axis=1)
            negligible = _ACCURACY * self.ball.radius * lengths + np.spacing(np.abs(values[live]))
            going = (np.vecdot(gradients[live], changes) > negligible) & (lengths > 0)
            live, trials, changes, lengths = live[going], trials[going], changes[going], lengths[going]
            if not len(live):
                break
            moved, squares = inner.move(points[live], trials), np.vecdot(changes, changes)
            reached = inner.values(moved)
            better = reached > values[live]
            sizes[live[~better]] = (np.sqrt(squares) / (4 * lengths))[~better]
            if better.any():
                rows, latest = live[better], inner.grad_xi(moved if better.all() else moved[better])
                curvatures = np.vecdot(changes[better], gradients[rows] - latest) / squares[better]
                sizes[rows] = 1 / np.maximum(curvatures, 1 / self._longest_steps(latest))
                moves[rows], values[rows], gradients[rows] = trials[better], reached[better], latest
        return _Moves(moves, values)

    def _highest(self, points: Array, gradients: Array) -> Array:
        """The allowed moves that maximise the linear functions with these `gradients` (B, rank)."""
        return nearest_moves(self.ball, points, self._longest_steps(gradients)[:, None] * gradients)

    def _longest_steps(self, gradients: Array) -> Array:
        lengths = np.linalg.norm(gradients, axis=1)
        return _FAR * self.ball.radius / np.where(lengths > 0, lengths, 1.0)


class RobustClassesByAscent(RobustByAscent):
    """For a score for each class. The local maxima lie in the directions that raise one other class most."""

    loss: SingleIndexLoss

    def _search(self, points: Array) -> _Moves:
        ball, rows, labels = self.ball, np.arange(len(points)), points[:, -1].astype(int)
        directions, leads = ball.metric.whiten(self.loss.directions(self.z)), self.loss.scores(self.z, points)
        for label in np.unique(labels):
            # Without a support, a move raises another class's lead by the radius times a dual norm.
            gains = ball.radius * np.linalg.norm(directions - directions[label], DUAL_NORM[ball.norm], axis=1)
            leads[labels == label] += gains
        leads[rows, labels] = -np.inf
        best = self._ascend(points, np.zeros((len(points), ball.metric.rank)))
        for others in np.argsort(-leads, axis=1)[:, :_STARTS].T:
            self._improve(best, points, rows, self._highest(points, directions[others] - directions[labels]))
        if ball.norm != 2:  # the corners of a polytope add local maxima
            self._local_search(best, points)
        return best


def _corners(rank: int, most: int) -> Array:
    """Vectors of ±1: all of them if that is at most `most`, and else the diagonal and a few fixed ones, both ways."""
    if 2**rank <= most:
        return np.array(list(product([-1.0, 1.0], repeat=rank)))
    some = np.vstack([np.ones(rank), np.random.default_rng(0).choice([-1.0, 1.0], (_RANDOM_CORNERS, rank))])
    return np.vstack([some, -some])
