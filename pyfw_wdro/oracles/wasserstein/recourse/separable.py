"""A recourse that is a sum of functions of one number each, as simple recourse is. All of its pieces can be listed."""

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.losses.two_stage import FlatRecourse, check_feasible
from pyfw_wdro.oracles.wasserstein.infinity.robust_loss import RobustLoss, WorstLosses
from pyfw_wdro.oracles.wasserstein.recourse.inner import InnerProblems, Moves
from pyfw_wdro.oracles.wasserstein.recourse.recession import Recession
from pyfw_wdro.scenarios.base import Scenarios
from pyfw_wdro.transport.ball import TransportBall
from pyfw_wdro.transport.escape import steepest_escape

_SAME = 1e-10  # two values or slopes that differ by this share of their terms


def by_number(loss: FlatRecourse, z: Array, points: Array) -> tuple[Array, Array, Array]:
    """The term of each number (B, D) at `points`, its slope (B, D), and the rest of the loss (B,)."""
    stage, numbers = loss.stage, loss.stage.number_of_column
    assert numbers is not None
    paid = np.flatnonzero((stage.costs != 0) & (numbers >= 0))
    found = loss.solver.solve(z, points, columns=paid)
    check_feasible(found.values, points)
    cells = loss.width * np.arange(len(points))[:, None] + numbers[paid]
    sums = np.bincount(cells.reshape(-1), (found.solutions * stage.costs[paid]).reshape(-1), points.size)
    terms = sums.reshape(points.shape).astype(float)
    return terms, found.grad_xi, found.values - terms.sum(axis=1) + loss.first_stage_cost(z)[0]


class EveryPiece(InnerProblems):
    """Where the cost of transport is a sum over the numbers too, each of them moves by itself."""

    def __init__(
        self,
        part: Scenarios,
        ball: TransportBall,
        z: Array,
        recession: Recession,
        earlier: InnerProblems | None,
    ) -> None:
        super().__init__(part, ball, z, recession, earlier)
        slopes, intercepts, self._rest = self._sandwich()
        self._slopes = slopes.T[:, :, None]  # (D, J, 1)
        self._heights = intercepts.T + slopes.T * self.points[:, :, None]  # (N, D, J)

    def best(self, u: float) -> Moves:
        shifts, costs = self.ball.best_moves(self._slopes, self.points, u)
        values = self._heights + (shifts * self._slopes)[..., 0]
        count, width, _ = values.shape
        each, numbers = np.arange(count)[:, None], np.arange(width)
        chosen, rows = (values - u * costs).argmax(axis=2), each % len(shifts)
        totals = values[each, numbers, chosen].sum(axis=1) + self._rest
        return Moves(totals, costs[rows, numbers, chosen].sum(axis=1), shifts[rows, numbers, chosen, 0])

    def escape(self) -> tuple[float, Array]:
        rate, escape = steepest_escape(self.ball, self._slopes)
        return rate, escape.sum(axis=(1, 2))

    def prove(self, u: float, effort: float) -> float:
        return 0.0

    def _sandwich(self) -> tuple[Array, Array, float]:
        """The slopes and intercepts (J, D) of each number's pieces, and the rest of the loss.

        Where two neighbouring tangents cross, the function is on them or has a new piece (Eisner and Severance, 1976).
        """
        points, (terms, slopes, rest) = self._ends()
        numbers = np.arange(self.loss.width)
        while True:
            intercepts, rise = terms - slopes * points, np.diff(slopes, axis=0)
            is_kink = rise > _SAME * np.abs(slopes).max(axis=0)
            crossings = np.divide(-np.diff(intercepts, axis=0), rise, out=points[:-1].copy(), where=is_kink)
            crossings = crossings.clip(points[:-1], points[1:])
            new_terms, new_slopes, _ = by_number(self.loss, self.z, crossings)
            sizes = np.abs(new_terms) + np.abs(intercepts[:-1]) + np.abs(slopes[:-1] * crossings)
            tangents = np.maximum(
                intercepts[:-1] + slopes[:-1] * crossings, intercepts[1:] + slopes[1:] * crossings
            )
            is_new = is_kink & (new_terms - tangents > _SAME * sizes)
            margins = np.minimum(new_slopes - slopes[:-1], slopes[1:] - new_slopes)
            is_new &= margins > _SAME * np.abs(slopes).max(axis=0)
            if not is_new.any():
                return slopes, intercepts, float(rest[0])
            # Each number keeps its points in order. One that has fewer than the others repeats its last.
            stacked = [
                np.vstack(pair) for pair in ((points, crossings), (terms, new_terms), (slopes, new_slopes))
            ]
            is_kept = np.vstack([np.ones((1, len(numbers)), bool), is_kink, is_new])
            order = np.argsort(np.where(is_kept, stacked[2], np.inf), axis=0, kind="stable")
            counts = is_kept.sum(axis=0)
            order = order[np.minimum(np.arange(counts.max())[:, None], counts - 1), numbers]
            points, terms, slopes = (each[order, numbers] for each in stacked)

    def _ends(self) -> tuple[Array, tuple[Array, Array, Array]]:
        """Two points (2, D) between which lie all the kinks that the ball can reach, and `by_number` at them."""
        ball, span = self.ball, np.array([self.points.min(axis=0), self.points.max(axis=0)])
        bounds = np.array(ball.support) if ball.support else np.array([[-np.inf], [np.inf]]) + 0 * span
        bounds = np.where(ball.scales > 0, bounds, span)
        signs = np.array([[-1.0], [1.0]])
        reach = (np.ptp(span, axis=0) + ball.radius * ball.scales) * np.ones((2, 1))
        while True:
            points = np.where(np.isfinite(bounds), bounds, span + signs * reach)
            found, rates = by_number(self.loss, self.z, points), self.recession.rates
            is_short = np.isinf(bounds) & (rates - signs * found[1] > _SAME * np.abs(rates).max(axis=0))
            if not is_short.any() or reach.max() > 1e100:
                return points, found
            reach = np.where(is_short, 8 * reach, reach)


class RobustByNumber(RobustLoss):
    """At order and norm ∞, each number goes to whichever of its two ends costs more."""

    title = "the worse end of each number's range"

    def at(self, points: Array) -> WorstLosses:
        loss, reach = self.loss, self.ball.radius * self.ball.scales
        assert isinstance(loss, FlatRecourse)
        low, high = (points + sign * reach for sign in (-1, 1))
        if self.ball.support:
            low, high = (end.clip(*self.ball.support) for end in (low, high))
        moved = np.where(by_number(loss, self.z, high)[0] >= by_number(loss, self.z, low)[0], high, low)
        values, gradients = loss.values(self.z, moved), loss.grad_z(self.z, moved)
        return WorstLosses(
            values, np.zeros(len(points)), lambda weights: weights @ gradients, lambda: moved - points
        )
