"""Pairwise Frank-Wolfe with an active set for each block of a set that is a sum of many small ones.

One step for the whole set must suit every block at once, and crawls. Here each block takes its own steps, on a
quadratic model with a diagonal Hessian, and one line search on the function itself guards their sum.
"""

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.methods.line_search import Probe, Searcher
from pyfw_wdro.methods.run import Run
from pyfw_wdro.sets.base import FeasibleSet

_SWEEPS = 25  # between two calls of the LMO
_ENOUGH = 0.05  # of the gap, left among the known atoms
_PROBE = 1e-2  # of each coordinate


class BlockwiseEngine:
    """Where `start` does not tell its pieces, each block starts from its vertex for `direction` or the gradient."""

    def __init__(self, run: Run, feasible: FeasibleSet, start: Array, direction: Array | None) -> None:
        self._run, self._feasible, self.x, self._direction = run, feasible, start, direction

    def descend(self) -> None:
        from pyfw_wdro.methods import block_kernels as kernels

        run, size, search = self._run, len(self.x), Searcher(self._run)
        pieces = self._feasible.pieces(self.x)
        if pieces is None:
            direction = run.evaluate(self.x)[1] if self._direction is None else self._direction
            pieces = self._feasible.summands(direction, None)[1]
        starts, columns, values = pieces
        atoms = starts[:-1].copy(), starts[1:].copy(), columns, values
        firsts, weights = np.arange(len(starts)), np.ones(len(starts) - 1)
        while True:
            self.x = kernels.combine(atoms, weights, size)
            here = Probe(0.0, self.x, *run.evaluate(self.x))
            bars = kernels.least_scores(firsts, atoms, weights, here.gradient)
            bars -= 1e-14 * np.abs(bars)
            scores, fresh = self._feasible.summands(here.gradient, bars)
            gap = float(here.gradient @ self.x - scores.sum())
            run.scale = run.scale if run.iteration or self._direction is None else gap or 1.0
            run.observe(self.x, here.value, gap, None)
            firsts, atoms, weights = kernels.renew(
                firsts, atoms, weights, fresh, np.flatnonzero(scores < bars)
            )
            mixed = np.flatnonzero(np.diff(firsts) > 1)
            for _ in range(_SWEEPS):
                target, curvature = weights.copy(), self._curvature(here)
                shift, left = kernels.sweep(mixed, firsts, atoms, target, here.gradient.copy(), curvature)
                here = search(here, shift, 1.0, 1.0)
                weights = target if here.step == 1 else weights + here.step * (target - weights)
                if left <= _ENOUGH * gap:
                    break

    def _curvature(self, here: Probe) -> Array:
        """From one more gradient. It is the diagonal of a separable function, and the row sums of any other."""
        length = np.abs(here.point)
        step = _PROBE * (length + 0.01 * (length.mean() or 1.0))
        return np.abs(self._run.evaluate(here.point + step)[1] - here.gradient) / step

    def active_set(self) -> None:
        return None
