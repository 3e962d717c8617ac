"""The local maximisers of `f(z, ξ + Lw) − u‖w‖²` for the scenarios of one part, kept from one gradient to the next.

A maximiser `w` is parallel to the gradient there. So each is held as that gradient and a quadratic model along it,
and the model gives its length at any multiplier `u` without a call of the loss. docs/method.md has the iteration.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pyfw_wdro.arrays import Array, Indices
from pyfw_wdro.oracles.wasserstein import move_kernels as kernels
from pyfw_wdro.oracles.wasserstein.inner_problem import InnerProblem
from pyfw_wdro.oracles.wasserstein.modes import other_mode_heights
from pyfw_wdro.oracles.wasserstein.multiplier import Mixture, Response
from pyfw_wdro.oracles.wasserstein.sweeps import STALE, LocalModes, Sweeps, Totals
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
        return kernels.expected(*self, u)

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
            self._set_rivals(self._rivals.rows[:0], self._rivals.slopes[:0], u)
            sweeps.step(first, first.rows, self._lengths, u, same_loss=False)
            self.z = inner.z
        else:
            for modes in (first, self._rivals):
                columns = np.flatnonzero(kernels.unsettled(modes.table, u, inner.radius, _TOLERANCE))
                lengths = kernels.maxima(modes.table, u)[0]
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
        no_trials, has_rivals = np.zeros((0, inner.metric.rank)), len(rivals.rows) > 0
        if start_slopes is None:
            columns = np.flatnonzero(weights)
            totals = sweeps.totals(first, columns, self._lengths, weights, no_trials)
        else:
            columns, trials = first.rows, start_slopes / (2 * u)
            totals = sweeps.totals(first, columns, self._lengths, None if expects_rivals else weights, trials)
            rows, starts = self._other_modes(totals, trials, u)
            self._set_rivals(rows, start_slopes[starts], u)
            if has_rivals or len(rows):
                return None
            if expects_rivals:
                return self.finish(part, inner, mixture, None)
        gain, gradient, lowest = weights[columns] @ totals.values, totals.gradient, totals.lowest
        cost = weights @ self._lengths**2 + rival_weights @ rival_lengths**2
        if rival_weights.any():
            columns = np.flatnonzero(rival_weights)
            totals = sweeps.totals(rivals, columns, rival_lengths, rival_weights, no_trials)
            gain += rival_weights[columns] @ totals.values
            gradient, lowest = gradient + totals.gradient, min(lowest, totals.lowest)
        return Response(u, float(gain), float(cost), gradient, math.nan, lowest, several_modes=has_rivals)

    def _other_modes(self, totals: Totals, trials: Array, u: float) -> tuple[Indices, Indices]:
        """The scenarios in which one of the `trials` leads towards another mode, and the most promising for each."""
        norms, lengths = self._first.table[kernels.NORM], self._lengths
        penalties, own = u * np.vecdot(trials, trials)[:, None], u * lengths**2
        # A loss that curves upwards along its gradient makes `h` drop more slowly, without any other mode.
        curvatures = self._first.table[kernels.CURVATURE].clip(0, kernels.MOST_CURVATURE * 2 * u)
        with np.errstate(all="ignore"):
            along = totals.overlaps * np.where(norms > 0, 1 / norms, 0.0)
            expected = penalties + own - 2 * u * lengths * along - curvatures / 2 * (along - lengths) ** 2
            heights = other_mode_heights(
                totals.trial_values - penalties, totals.values - own, expected, penalties, 0.0
            )
        rows = np.flatnonzero(heights.max(axis=0) > -np.inf)
        return rows, heights[:, rows].argmax(axis=0)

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
            lengths, losses = kernels.maxima(self._first.table, u)
            rival_lengths, rival_losses = kernels.maxima(self._rivals.table, u)
            won = rival_losses - u * rival_lengths**2 > losses[contested] - u * lengths[contested] ** 2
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
