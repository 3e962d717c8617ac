"""The general case, which is NP-hard: a search over the dual vertices that have been seen so far.

Each scenario has a few pieces of its own. It moves to the best point on one of those or of a shared pool, where a
linear program then finds any piece that is missing.
"""

import numpy as np

from pyfw_wdro.arrays import Array, blocks
from pyfw_wdro.oracles.wasserstein.recourse.inner import InnerProblems, Moves, Pieces
from pyfw_wdro.oracles.wasserstein.recourse.recession import Recession
from pyfw_wdro.scenarios.base import Scenarios
from pyfw_wdro.transport.ball import TransportBall
from pyfw_wdro.transport.escape import steepest_escape
from pyfw_wdro.transport.penalised import penalised_moves

# Scenarios times shared pieces times numbers, in one search of the pool.
_SHARED_NUMBERS, _FEWEST_SHARED = (2**21, 16)
_PROBED_LENGTHS = (3.0, 30.0)  # in radii, along each axis
_RAYS, _RAY_ROUNDS = 8, 4  # of the ascent towards the steepest direction


class PoolSearch(InnerProblems):
    def __init__(
        self,
        part: Scenarios,
        ball: TransportBall,
        z: Array,
        recession: Recession,
        earlier: InnerProblems | None,
    ) -> None:
        super().__init__(part, ball, z, recession, earlier)
        count, width = self.points.shape
        # Each scenario's own pieces.
        self._slopes, self._heights = (np.zeros((count, 0, width)), np.zeros((count, 0)))
        self._probes = Pieces(np.zeros((0, width)), np.zeros(0))
        self._steep, self._is_wide = recession.slopes, False
        self._solved: list[Array] = []  # the shifts at which the pieces were taken
        self.visited: list[Array] = earlier.visited if isinstance(earlier, PoolSearch) else []
        for shifts in self.visited:
            self._add(shifts)
        if ball.order == 1:  # most scenarios stay where they are
            self._add(np.zeros(self.points.shape))
        if not self.visited:
            self.widen()

    def best(self, u: float) -> Moves:
        return _best_of(self.ball, self.points, self._slopes, self._heights, u)

    def escape(self) -> tuple[float, Array]:
        slopes = np.vstack([self._steep, self._probes.slopes, self._slopes.reshape(-1, self.loss.width)])
        rate, escape = steepest_escape(self.ball, slopes[None])
        return rate, escape.sum(axis=(0, 1))

    def improve(self, u: float) -> float:
        own, shared = self.best(u), self._best_shared(u)
        is_better = shared.heights(u) > own.heights(u)
        return self.gain_from(np.where(is_better[:, None], shared.shifts, own.shifts), own, u)

    def gain_from(self, shifts: Array, known: Moves, u: float) -> float:
        """Add the pieces at `shifts`, and return how far they raise the mean above that of the `known` moves."""
        self._add(shifts)
        after = self.best(u)
        self.visited = [after.shifts, *self.visited[: 1 if self.loss.tail else 0]]
        return float(self.weights @ (after.heights(u) - known.heights(u)))

    def widen(self) -> None:
        if self._is_wide:
            return
        self._add(np.zeros(self.points.shape))
        ball, centre = self.ball, self.weights @ self.points
        if ball.order == 1 and ball.norm != 1 and not ball.support:
            self._climb_rays()
        if ball.order == 2 or ball.support:
            axes = ball.metric.colour(np.eye(ball.metric.rank))
            directions = np.vstack([axes, -axes])
            if self.recession.rates.any():  # leave out those along which the loss never rises
                rising = (directions > 0) @ (self.recession.rates[1] > 0) | (directions < 0) @ (
                    self.recession.rates[0] > 0
                )
                directions = directions[rising]
            lengths = ball.radius * np.array(_PROBED_LENGTHS)[:, None, None]
            self._probes = self.pieces_at((centre + lengths * directions).reshape(-1, len(centre)))
        self._is_wide = True

    def _add(self, shifts: Array) -> None:
        """Give each scenario the piece at its row of `shifts`."""
        if any(np.array_equal(shifts, known) for known in self._solved):
            return
        slopes, intercepts = self.pieces_at(self.points + shifts)
        self._slopes = np.concatenate([self._slopes, slopes[:, None]], axis=1)
        self._heights = np.column_stack([self._heights, intercepts + np.vecdot(slopes, self.points)])
        # Only now, since a time limit may end the solves above, and the decision is then still to be scored.
        self._solved.append(shifts)

    def _best_shared(self, u: float) -> Moves:
        """On the steepest distinct pieces of all the scenarios, and of the probes."""
        count, width = self.points.shape
        intercepts = self._heights - np.vecdot(self._slopes, self.points[:, None])
        slopes = np.vstack([self._probes.slopes, self._slopes.reshape(-1, width)])
        intercepts, norms = (
            np.r_[self._probes.intercepts, intercepts.reshape(-1)],
            self.ball.dual_norms(slopes),
        )
        # Pieces count as the same if they agree in their norm and in a mixture of their slopes.
        keys = (slopes @ np.sqrt(np.arange(2, width + 2))).astype(np.float32) * 1j - norms.astype(np.float32)
        by_height = np.argsort(-intercepts)
        kept = by_height[np.unique(keys[by_height], return_index=True)[1]]
        numbers = count * width if self.ball.support else count
        kept = kept[: max(_FEWEST_SHARED, _SHARED_NUMBERS // numbers)]
        slopes, intercepts = slopes[kept], intercepts[kept]
        parts = [
            _best_of(self.ball, self.points[rows], slopes[None], intercepts + self.points[rows] @ slopes.T, u)
            for rows in blocks(count, len(kept) * numbers // count, _SHARED_NUMBERS // 8)
        ]
        return Moves(*map(np.concatenate, zip(*parts, strict=True)))

    def _climb_rays(self) -> None:
        """Alternate between the best direction of a piece and the piece that is steepest in that direction."""
        slopes = np.vstack([self._steep, self._slopes[:, -1]])
        for _ in range(_RAY_ROUNDS):
            slopes = np.unique(slopes, axis=0)
            steepest = slopes[np.argsort(-self.ball.dual_norms(slopes))[:_RAYS]]
            directions = np.array([self.ball.best_direction(slope)[0] for slope in steepest])
            found = self.loss.solver.solve(self.z, directions, scale=0.0)
            slopes = np.vstack([steepest, found.grad_xi[~found.infeasible]])
        self._steep = np.vstack([self._steep, slopes])


def _best_of(ball: TransportBall, points: Array, slopes: Array, heights: Array, u: float) -> Moves:
    """`slopes` is (N, J, D), or (1, J, D) for pieces that all share. `heights` (N, J) has their values at `points`."""
    shifts, costs = penalised_moves(ball, points, slopes, u)
    values, each = heights + np.vecdot(shifts, slopes), np.arange(len(points))
    chosen, rows = (values - u * costs).argmax(axis=1), each % len(shifts)
    return Moves(values[each, chosen], costs[rows, chosen], shifts[rows, chosen])
