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
from pyfw_wdro.oracles.wasserstein.multiplier import Mixture, Response
from pyfw_wdro.oracles.wasserstein.sweeps import STALE, LocalModes, Sweeps
from pyfw_wdro.scenarios.base import Scenarios

_TOLERANCE = 3e-8  # on a move, relative to the radius; the gradient in z is about this accurate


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
        return not any(len(kernels.unsettled(each, u, radius, _TOLERANCE)) for each in self[:2])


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
                columns = kernels.unsettled(modes.table, u, inner.radius, _TOLERANCE)
                lengths = kernels.maxima(modes.table, u)[0]
                if len(self._rivals.rows):
                    contested = columns[np.isin(modes.rows[columns], self._rivals.rows, kind="table")]
                    modes.table[kernels.VALUE, contested] = sweeps.values(modes, contested, lengths)
                sweeps.step(modes, columns, lengths, u, same_loss=True)
        return Models(first.table, self._rivals.table, self._rivals.rows, part.weights)

    def finish(
        self, part: Scenarios, inner: InnerProblem, mixture: Mixture, start_slopes: Array | None
    ) -> Response | None:
        """The response of the distribution that the models give under `mixture`, from the loss itself.

        With `start_slopes` (P, rank) it first looks for second modes. If those change, there is no response yet.
        """
        first, sweeps, u = self._first, Sweeps(part, inner), mixture[0][1]
        (shares, self._lengths), (rival_shares, rival_lengths) = self._mixed(mixture)
        weights, rival_weights = shares * part.weights, rival_shares * part.weights[self._rivals.rows]
        totals = sweeps.totals(
            first, self._lengths, weights, None if start_slopes is None else start_slopes / (2 * u), u
        )
        if start_slopes is not None and (len(self._rivals.rows) or len(totals.contested)):
            self._set_rivals(totals.contested, start_slopes[totals.starts], u)
            return None
        of_rivals = sweeps.totals(self._rivals, rival_lengths, rival_weights)
        gain, gradient = totals.gain + of_rivals.gain, totals.gradient + of_rivals.gradient
        cost = weights @ self._lengths**2 + rival_weights @ rival_lengths**2
        lowest = min(totals.lowest, of_rivals.lowest)
        several_modes = len(self._rivals.rows) > 0
        return Response(u, gain, float(cost), gradient, math.nan, lowest, several_modes=several_modes)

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
