"""Passes of the loss over moved scenarios, a block at a time, for `maximisers`."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np

from pyfw_wdro.arrays import Array, Indices, blocks
from pyfw_wdro.clock import check_time
from pyfw_wdro.losses.protocols import HasGradXi
from pyfw_wdro.oracles.base import finite
from pyfw_wdro.oracles.wasserstein import move_kernels as kernels
from pyfw_wdro.oracles.wasserstein.inner_problem import InnerProblem
from pyfw_wdro.oracles.wasserstein.modes import other_mode_heights
from pyfw_wdro.scenarios.base import Scenarios

T = TypeVar("T")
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
    gradient: Array  # in z; unfinished if there are `contested` rows
    lowest: float  # as in `Response`
    contested: Indices  # the rows in which a start leads towards another mode
    starts: Indices  # for each of those, the most promising start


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
        self, modes: LocalModes, lengths: Array, weights: Array, starts: Array | None = None, u: float = 0.0
    ) -> Totals:
        """With whitened `starts` (P, rank), it also tries each as the move of every scenario, at the multiplier `u`."""
        loss, z = self._borrowing.loss, self._inner.z
        shifts = None if starts is None else self._inner.metric.colour(starts)

        def of_block(block: Indices) -> Totals:
            points = self._points(modes, block)
            values = self._borrowing.values(self._moved(modes, block, lengths, points)).copy()
            if starts is not None and shifts is not None:
                heights = self._other_modes(modes, block, points, lengths[block], values, starts, shifts, u)
                if heights.max() > -np.inf:
                    rows = np.flatnonzero(heights.max(axis=0) > -np.inf)
                    return Totals(
                        0.0, np.zeros(len(z)), math.inf, block[rows], heights[:, rows].argmax(axis=0)
                    )
            points, shares = self._moved(modes, block, lengths, points), weights[block]
            lowest = points[0].min()
            lowest = lowest if lowest < 0 else points.min()
            return Totals(
                float(shares @ values),
                loss.weighted_gradient(z, points, shares),
                lowest,
                block[:0],
                block[:0],
            )

        columns = np.flatnonzero(weights) if starts is None else modes.rows
        nothing = Totals(0.0, np.zeros(len(z)), math.inf, columns[:0], columns[:0])
        answers = self._each_block(of_block, columns, max(loss.width, len(z)))
        gains, gradients, lowest, contested, chosen = zip(nothing, *answers, strict=True)
        gradient = finite(loss, "grad_z", np.sum(gradients, axis=0))
        return Totals(
            math.fsum(gains), gradient, min(lowest), np.concatenate(contested), np.concatenate(chosen)
        )

    def _other_modes(
        self,
        modes: LocalModes,
        block: Indices,
        points: Array,
        lengths: Array,
        values: Array,
        starts: Array,
        shifts: Array,
        u: float,
    ) -> Array:
        """`other_mode_heights` for each start and each of the consecutive scenarios in `block`; shape (P, k)."""
        rows, costs = slice(block[0], block[-1] + 1), np.vecdot(starts, starts)[:, None]
        losses, norms = np.empty((len(starts), len(block))), modes.table[kernels.NORM, rows]
        with np.errstate(all="ignore"):
            for place, shift in enumerate(shifts):
                losses[place] = self._borrowing.values(kernels.shifted(points, shift), trusted=0)
            overlaps = (modes.slopes[rows] @ starts.T).T * np.where(norms > 0, lengths / norms, 0.0)
            penalties, own = u * costs, u * lengths**2
            return other_mode_heights(
                losses - penalties, values - own, penalties + own - 2 * u * overlaps, penalties, 0.0
            )

    def _each_block(self, function: Callable[[Indices], T], columns: Indices, width: int = 0) -> list[T]:
        pieces = [columns[block] for block in blocks(len(columns), width or self._inner.loss.width)]
        return self._part.map(function, pieces)

    def _points(self, modes: LocalModes, block: Indices) -> Array:
        """The scenarios of the modes in `block`. Consecutive ones are read in place."""
        check_time()
        first, last = modes.rows[block[0]], modes.rows[block[-1]]
        rows = slice(first, last + 1) if last - first + 1 == len(block) else modes.rows[block]
        return np.ascontiguousarray(self._part.points(rows))

    def _moved(self, modes: LocalModes, block: Indices, lengths: Array, points: Array | None = None) -> Array:
        points = self._points(modes, block) if points is None else points
        if self._is_diagonal:
            directions, scales = modes.slopes, self._inner.ball.scales
        else:
            directions = np.ascontiguousarray(self._inner.metric.colour(modes.slopes[block]))
            scales = np.ones(points.shape[1])
        return kernels.moved(points, directions, scales, modes.table, block, lengths)
