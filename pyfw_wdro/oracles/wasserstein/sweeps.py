"""Passes of the loss over moved scenarios, a block at a time, for `maximisers`."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np

from pyfw_wdro.arrays import BLOCK, Array, Indices, blocks
from pyfw_wdro.clock import check_time
from pyfw_wdro.losses.protocols import HasGradXi
from pyfw_wdro.oracles.base import finite
from pyfw_wdro.oracles.wasserstein import move_kernels as kernels
from pyfw_wdro.oracles.wasserstein.inner_problem import InnerProblem
from pyfw_wdro.scenarios.base import Scenarios

T = TypeVar("T")
# Numbers in a block. Each block takes some thirty calls in Python, whose time a smaller one would not hide.
_BLOCK = 2 * BLOCK
STALE = 2.0  # a contraction above 1 makes a maximiser unsettled, however short its step is


class LocalModes:
    """One local maximiser for each of some `rows`, which ascend. `slopes` (k, rank) are the gradients in `w` there."""

    def __init__(self, rows: Indices, slopes: Array) -> None:
        self.rows, self.slopes, self.table = rows, slopes, np.zeros((kernels.FIELDS, len(rows)))

    @classmethod
    def towards(cls, rows: Indices, slopes: Array, u: float) -> "LocalModes":
        """Start each at the best move of an affine loss with its slope."""
        modes = cls(rows, slopes)
        modes.table[kernels.NORM] = np.linalg.norm(slopes, axis=1)
        modes.table[kernels.ALONG] = modes.table[kernels.NORM] / (2 * u)
        modes.table[kernels.CONTRACTION] = STALE
        return modes


class Totals(NamedTuple):
    """Weighted sums over some modes, after their moves."""

    gain: float
    gradient: Array  # (n,): in z
    lowest: float  # as in `Response`


class Trials(NamedTuple):
    """What P trial moves of k scenarios show."""

    own_values: Array  # (k,): the loss after each scenario's own move
    values: Array  # (P, k): the loss after each trial move; not always finite
    overlaps: Array  # (P, k): the inner product of each trial move with the slope of each scenario's mode


class Sweeps:
    """`lengths` and `weights` always have an entry for each of the modes, and `columns` picks some of those."""

    def __init__(self, part: Scenarios, inner: InnerProblem) -> None:
        self._part, self._inner = part, inner
        # Each block of moved points is made for one call, and its result is used at once, so neither needs a copy.
        self._borrowing = replace(inner, loss=inner.loss.without_copies())
        # The kernels apply a diagonal metric themselves. Any other takes a matrix product for each block.
        metric = inner.metric
        self._is_diagonal = not metric.factor.size and metric.rank == inner.loss.width

    def step(self, modes: LocalModes, columns: Indices, lengths: Array, u: float, same_loss: bool) -> None:
        """Move the modes by `lengths`, take their gradients there, and refit their models."""
        inner, loss = self._inner, self._borrowing.loss

        def refit(block: Indices) -> None:
            points = self._moved(modes, block, lengths)
            if self._is_diagonal and isinstance(loss, HasGradXi):
                gradients, scales = loss.grad_xi(inner.z, points), inner.ball.scales
            else:
                gradients, scales = self._borrowing.grad_xi(points), np.ones(inner.metric.rank)
            gradients = np.ascontiguousarray(gradients)
            arguments = gradients, scales, u, inner.radius, same_loss
            kernels.update(modes.table, modes.slopes, block, lengths, *arguments)

        self._each_block(refit, columns)
        finite(loss, "grad_xi", modes.table[kernels.NORM])

    def values(self, modes: LocalModes, columns: Indices, lengths: Array) -> Array:
        """The loss after each move; shape (len(columns),)."""

        def of_block(block: Indices) -> Array:
            return self._borrowing.values(self._moved(modes, block, lengths)).copy()

        return np.concatenate([np.zeros(0), *self._each_block(of_block, columns)])

    def totals(self, modes: LocalModes, columns: Indices, lengths: Array, weights: Array) -> Totals:
        def of_block(block: Indices) -> Totals:
            return self._evaluated(self._moved(modes, block, lengths), weights[block])[0]

        return self._summed(self._each_block(of_block, columns, len(self._inner.z)))

    def totals_with_trials(
        self, modes: LocalModes, columns: Indices, lengths: Array, weights: Array | None, moves: Array
    ) -> tuple[Totals, Trials]:
        """One pass for both, while each block is in the cache. `moves` are (P, rank). No `weights` skips the totals."""
        shifts = self._inner.metric.colour(moves)

        def of_block(block: Indices) -> tuple[Totals, Trials]:
            points, slopes = self._points(modes, block), modes.slopes[_consecutive(block)]
            moved = self._moved(modes, block, lengths, points)
            totals, own_values = self._evaluated(moved, None if weights is None else weights[block])
            values, overlaps = np.empty((2, len(moves), len(block)))
            with np.errstate(all="ignore"):
                for place, (move, shift) in enumerate(zip(moves, shifts, strict=True)):
                    # The loss may overflow after a trial move, but not at the scenario that goes first.
                    values[place] = self._borrowing.values(kernels.shifted(points, shift), trusted=1)[1:]
                    overlaps[place] = slopes @ move
            return totals, Trials(own_values, values, overlaps)

        totals, trials = zip(*self._each_block(of_block, columns, len(self._inner.z)), strict=True)
        return self._summed(totals), Trials(*map(np.hstack, zip(*trials, strict=True)))

    def _evaluated(self, moved: Array, weights: Array | None) -> tuple[Totals, Array]:
        """The totals of one block of moved points, and the loss at each."""
        if weights is None:
            return self._summed([]), self._borrowing.values(moved).copy()
        # Most data has a negative number in its first row, which saves a pass.
        lowest = moved[0].min()
        lowest = lowest if lowest < 0 else moved.min()
        gradient = self._borrowing.loss.weighted_gradient(self._inner.z, moved.copy(), weights)
        values = self._borrowing.values(moved).copy()
        return Totals(float(weights @ values), gradient, lowest), values

    def _summed(self, totals: Sequence[Totals]) -> Totals:
        gradient = sum((each.gradient for each in totals), np.zeros(len(self._inner.z)))
        lowest = min((each.lowest for each in totals), default=math.inf)
        return Totals(
            math.fsum(each.gain for each in totals), finite(self._inner.loss, "grad_z", gradient), lowest
        )

    def _each_block(self, function: Callable[[Indices], T], columns: Indices, width: int = 0) -> list[T]:
        pieces = [
            columns[block] for block in blocks(len(columns), max(width, self._inner.loss.width), _BLOCK)
        ]
        return self._part.map(function, pieces)

    def _points(self, modes: LocalModes, block: Indices) -> Array:
        check_time()
        return np.ascontiguousarray(self._part.points(_consecutive(modes.rows[block])))

    def _moved(self, modes: LocalModes, block: Indices, lengths: Array, points: Array | None = None) -> Array:
        points = self._points(modes, block) if points is None else points
        if self._is_diagonal:
            directions, scales = modes.slopes, self._inner.ball.scales
        else:
            directions = np.ascontiguousarray(self._inner.metric.colour(modes.slopes[block]))
            scales = np.ones(points.shape[1])
        return kernels.moved(points, directions, scales, modes.table, block, lengths)


def _consecutive(indices: Indices) -> slice | Indices:
    """Ascending `indices` as a slice if they are one, since that is read without a copy."""
    return slice(indices[0], indices[-1] + 1) if indices[-1] - indices[0] + 1 == len(indices) else indices
