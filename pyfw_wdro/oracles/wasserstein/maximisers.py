"""The local maximisers of `f(z, ξ + Lw) − u‖w‖²` for the scenarios of one part, kept from one gradient to the next.

A maximiser `w` is parallel to the gradient there. So each is held as that gradient and a quadratic model along it,
and the model gives its length at any multiplier `u` without a call of the loss. docs/method.md has the iteration.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pyfw_wdro.arrays import BLOCK, Array, Indices, blocks
from pyfw_wdro.oracles.wasserstein import move_kernels as kernels
from pyfw_wdro.oracles.wasserstein.inner_problem import InnerProblem
from pyfw_wdro.oracles.wasserstein.modes import other_mode_heights
from pyfw_wdro.oracles.wasserstein.multiplier import Mixture, Response
from pyfw_wdro.oracles.wasserstein.sweeps import STALE, LocalModes, Sweeps, Totals, Trials
from pyfw_wdro.scenarios.base import Scenarios

# On each move, relative to its length and the radius. The error in the value is about the square of this. Rounding
# hides a step across the gradient that is much shorter.
_TOLERANCE = 1e-7


class Models(NamedTuple):
    """The quadratic models of one part: all that the search for the multiplier needs. See `move_kernels`."""

    table: Array  # (FIELDS, N): the mode that ascent from each scenario reaches
    rivals: Array  # (FIELDS, M): a second mode, for some of them
    contested: Indices  # (M,): those scenarios, in ascending order
    weights: Array  # (N,): probabilities within the part

    def expected(self, u: float) -> tuple[float, float]:
        """The expected loss, up to a constant, and the expected cost of the best moves."""
        if not len(self.contested):
            return kernels.expected(self.table, self.weights, u)
        wins = kernels.rivals_win(self.table, self.rivals, self.contested, u)
        weights, rival_weights = self.weights.copy(), self.weights[self.contested] * wins
        weights[self.contested] -= rival_weights
        loss, cost = kernels.expected(self.table, weights, u)
        rival_loss, rival_cost = kernels.expected(self.rivals, rival_weights, u)
        return loss + rival_loss, cost + rival_cost

    def are_settled(self, u: float, radius: float) -> bool:
        return not any(kernels.unsettled(each, u, radius, _TOLERANCE).any() for each in self[:2])


class Maximisers:
    """They start at the scenarios themselves. The part and the inner problem are arguments, and are never kept."""

    def __init__(self, count: int, rank: int) -> None:
        self._first = LocalModes(np.arange(count), np.zeros((count, rank)))
        self._rivals = LocalModes(np.zeros(0, np.int64), np.zeros((0, rank)))
        self._lengths = np.zeros(count)  # of the moves in the latest answer
        self.z: Array | None = None  # the decision that the models belong to

    def advance(self, part: Scenarios, inner: InnerProblem, u: float) -> Models:
        """Take one step with each maximiser that has not settled at `u`. At a new decision, take every gradient."""
        first, sweeps = self._first, Sweeps(part, inner)
        if self.z is None or not np.array_equal(self.z, inner.z):
            self.z = None  # in case the sweep is cut short
            self._set_rivals(self._rivals.rows[:0], self._rivals.slopes[:0], u)
            sweeps.step(first, first.rows, self._lengths, u, same_loss=False)
            self.z = inner.z
        else:
            for modes in (first, self._rivals):
                columns = np.flatnonzero(kernels.unsettled(modes.table, u, inner.radius, _TOLERANCE))
                lengths = kernels.best_lengths(modes.table, u)
                if len(self._rivals.rows):
                    contested = columns[np.isin(modes.rows[columns], self._rivals.rows, kind="table")]
                    modes.table[kernels.VALUE, contested] = sweeps.values(modes, contested, lengths)
                sweeps.step(modes, columns, lengths, u, same_loss=True)
        return Models(first.table, self._rivals.table, self._rivals.rows, part.weights)

    def finish(
        self,
        part: Scenarios,
        inner: InnerProblem,
        mixture: Mixture,
        start_slopes: Array | None,
        expects_rivals: bool = False,
    ) -> Response | None:
        """The response of the distribution that the models give under `mixture`, from the loss itself.

        With `start_slopes` (P, rank) it first looks for second modes. If those change, there is no response yet.
        `expects_rivals` says that this is likely, so that the search should not take the gradient along the way.
        """
        first, rivals, sweeps, u = self._first, self._rivals, Sweeps(part, inner), mixture[0][1]
        (shares, self._lengths), (rival_shares, rival_lengths) = self._mixed(mixture)
        weights, rival_weights = shares * part.weights, rival_shares * part.weights[rivals.rows]
        has_rivals = len(rivals.rows) > 0
        if start_slopes is None:
            totals = [sweeps.totals(first, np.flatnonzero(weights), self._lengths, weights)]
            totals += [sweeps.totals(rivals, np.flatnonzero(rival_weights), rival_lengths, rival_weights)]
        else:
            totals = self._look_for_rivals(sweeps, None if expects_rivals else weights, start_slopes, u)
            if has_rivals or len(self._rivals.rows):
                return None
            if expects_rivals:
                return self.finish(part, inner, mixture, None)
        gain, gradient = (
            math.fsum(each.gain for each in totals),
            np.sum([each.gradient for each in totals], axis=0),
        )
        cost = float(weights @ self._lengths**2 + rival_weights @ rival_lengths**2)
        lowest = min(each.lowest for each in totals)
        return Response(u, gain, cost, gradient, math.nan, lowest, several_modes=has_rivals)

    def _look_for_rivals(
        self, sweeps: Sweeps, weights: Array | None, start_slopes: Array, u: float
    ) -> list[Totals]:
        """Try the best move for each slope in each scenario. Where one leads towards another mode, start a rival."""
        first, moves = self._first, start_slopes / (2 * u)
        totals, contested, starts = [], [], []
        for span in blocks(len(first.rows), len(moves), 8 * BLOCK):
            total, trials = sweeps.totals_with_trials(first, first.rows[span], self._lengths, weights, moves)
            heights = self._heights(span, trials, moves, u)
            rows = np.flatnonzero(heights.max(axis=0) > -np.inf)
            totals.append(total)
            contested.append(span.start + rows)
            starts.append(heights[:, rows].argmax(axis=0))
        self._set_rivals(np.concatenate(contested), start_slopes[np.concatenate(starts)], u)
        return totals

    def _heights(self, span: slice, trials: Trials, moves: Array, u: float) -> Array:
        """`other_mode_heights` for each of the trial `moves` and each scenario in `span`; shape (P, k)."""
        table, lengths = self._first.table[:, span], self._lengths[span]
        norms, penalties, own = table[kernels.NORM], u * np.vecdot(moves, moves)[:, None], u * lengths**2
        # A loss that curves upwards along its gradient makes `h` drop more slowly, without any other mode.
        curvatures = table[kernels.CURVATURE].clip(0, kernels.MOST_CURVATURE * 2 * u)
        with np.errstate(all="ignore"):
            along = trials.overlaps * np.where(norms > 0, 1 / norms, 0.0)
            expected = penalties + own - 2 * u * lengths * along - curvatures / 2 * (along - lengths) ** 2
            return other_mode_heights(
                trials.values - penalties, trials.own_values - own, expected, penalties, 0.0
            )

    def _set_rivals(self, rows: Indices, slopes: Array, u: float) -> None:
        self._first.table[kernels.VALUE, self._rivals.rows] = 0.0
        self._rivals = LocalModes.towards(rows, slopes, u)
        # Their first modes need a value to compare, so they take one more step.
        self._first.table[kernels.CONTRACTION, rows] = STALE

    def _mixed(self, mixture: Mixture) -> Sequence[tuple[Array, Array]]:
        """For the first modes and the rivals: the share of its scenario that each gets, and the length of its move.

        A mode that is taken at both multipliers moves once, by the length that has the same expected cost.
        """
        contested = self._rivals.rows
        shares, squares = np.zeros((2, len(self._first.rows)))
        rival_shares, rival_squares = np.zeros((2, len(contested)))
        for share, u in mixture:
            lengths, rival_lengths = (
                kernels.best_lengths(each.table, u) for each in (self._first, self._rivals)
            )
            won = kernels.rivals_win(self._first.table, self._rivals.table, contested, u)
            taken = np.full(len(lengths), share)
            taken[contested[won]] = 0.0
            shares += taken
            squares += taken * lengths**2
            rival_shares += share * won
            rival_squares += share * won * rival_lengths**2
        return [
            (shares, _root_mean_square(squares, shares, lengths)),
            (rival_shares, _root_mean_square(rival_squares, rival_shares, rival_lengths)),
        ]


def _root_mean_square(squares: Array, shares: Array, otherwise: Array) -> Array:
    return np.sqrt(np.divide(squares, shares, out=otherwise**2, where=shares > 0))
