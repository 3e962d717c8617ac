"""Passes of the loss over moved scenarios, a block at a time, for `maximisers`."""

import math
from collections.abc import Callable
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
_BLOCK = (
    2 * BLOCK
)  # numbers; each block takes some thirty calls in Python, whose time a smaller one would not hide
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
    """What one pass finds after the moves of k modes, and after P trial moves of the same scenarios."""

    values: Array  # (k,): the loss
    gradient: Array  # (n,): the weighted sum of the gradients in z
    lowest: float  # as in `Response`
    trial_values: Array  # (P, k); not always finite
    overlaps: Array  # (P, k): the inner product of each trial move with each mode's slope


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

    def totals(
        self, modes: LocalModes, columns: Indices, lengths: Array, weights: Array | None, trials: Array
    ) -> Totals:
        """`trials` (P, rank) are whitened moves. Without `weights`, no gradient is taken."""
        loss, z = self._borrowing.loss, self._inner.z
        shifts = self._inner.metric.colour(trials) if len(trials) else trials

        def of_block(block: Indices) -> Totals:
            points, (trial_values, overlaps) = (
                self._points(modes, block),
                np.empty((2, len(trials), len(block))),
            )
            moved, gradient, lowest = self._moved(modes, block, lengths, points), np.zeros(len(z)), math.inf
            if weights is not None:
                lowest = moved[0].min()
                lowest = lowest if lowest < 0 else moved.min()
                gradient = loss.weighted_gradient(z, moved.copy(), weights[block])
            values = self._borrowing.values(moved).copy()
            with np.errstate(all="ignore"):
                for place, shift in enumerate(shifts):
                    trial_values[place] = loss.values(z, kernels.shifted(points, shift))
                    overlaps[place] = modes.slopes[_consecutive(block)] @ trials[place]
            return Totals(values, gradient, lowest, trial_values, overlaps)

        nothing = Totals(np.zeros(0), np.zeros(len(z)), math.inf, *np.zeros((2, len(trials), 0)))
        answers = self._each_block(of_block, columns, max(loss.width, len(z)))
        values, gradients, lowest, trial_values, overlaps = zip(nothing, *answers, strict=True)
        gradient = finite(loss, "grad_z", np.sum(gradients, axis=0))
        return Totals(
            np.concatenate(values), gradient, min(lowest), np.hstack(trial_values), np.hstack(overlaps)
        )

    def _each_block(self, function: Callable[[Indices], T], columns: Indices, width: int = 0) -> list[T]:
        pieces = [columns[block] for block in blocks(len(columns), width or self._inner.loss.width, _BLOCK)]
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
