"""Pairwise Frank-Wolfe with an active set for each block of a set that is a sum of many small ones.

One step size for the whole set must suit every block at once, which makes it tiny. Here each block takes its own
steps, on a quadratic model with a diagonal Hessian, and one line search on the function itself guards their sum.
"""

from dataclasses import dataclass

import numpy as np

from pyfw_wdro.algorithms.descent import Descent, Iterate
from pyfw_wdro.algorithms.frank_wolfe.line_search import Probe, SecantSearch
from pyfw_wdro.algorithms.model import Model
from pyfw_wdro.algorithms.run import Run
from pyfw_wdro.algorithms.start import StartingPoint, first_direction
from pyfw_wdro.arrays import Array, Indices, Sparse
from pyfw_wdro.result import ActiveSet
from pyfw_wdro.sets.base import FeasibleSet
from pyfw_wdro.sets.protocols import HasBlocks, MinkowskiSum

_SWEEPS = 12  # over the blocks, at most, between two calls of the LMO
_ENOUGH = 0.1  # sweeps end once the gap among the known vertices is this share of the Frank-Wolfe gap
_PROBE = 1e-2  # the relative step of the finite difference that gives the curvature


@dataclass(frozen=True, kw_only=True)
class BlockwiseFrankWolfe(Descent):
    name: str = "blockwise"
    title: str = "pairwise Frank-Wolfe with an active set for each block"

    def unsuited(self, model: Model) -> str | None:
        return (
            None
            if isinstance(model.surrogate.domain, MinkowskiSum)
            else "the set is not a sum of many small ones"
        )

    def _find_start(self, run: Run, model: Model, feasible: FeasibleSet, start: StartingPoint) -> None:
        if start.warm:  # a cold start is found block by block, in the loop
            super()._find_start(run, model, feasible, start)

    def _iterate(self, run: Run, model: Model, feasible: FeasibleSet, start: ActiveSet | None) -> Iterate:
        return _BlockwiseLoop(run, feasible, start.point.reshape(-1) if start else None)


class _BlockwiseLoop:
    """A block starts from its piece of `start` if the set can tell it, and else from a vertex."""

    def __init__(self, run: Run, feasible: FeasibleSet, start: Array | None) -> None:
        self._run, self._feasible, self._cold = run, feasible, start is None
        pieces = None if start is None else _pieces(feasible, start)
        if pieces is None:
            pieces = _summands(
                feasible, first_direction(run, feasible) if start is None else run.evaluate(start)[1], None
            )[1]
        starts, columns, values = pieces
        atoms = starts[:-1].copy(), starts[1:].copy(), columns, values
        self._state = np.arange(len(starts)), atoms, np.ones(len(starts) - 1)  # firsts, atoms, weights

    @property
    def x(self) -> Array:
        """The point is summed afresh from the vertices, so that rounding errors do not build up."""
        from pyfw_wdro.algorithms.frank_wolfe.block_kernels import combine

        return combine(*self._state[1:], self._feasible.dimension)

    def descend(self) -> None:
        from pyfw_wdro.algorithms.frank_wolfe import block_kernels as kernels

        run, search, x = self._run, SecantSearch(self._run, flatness=0.9), self.x
        here = Probe(0.0, x, *run.evaluate(x))
        while True:
            bars = kernels.least_scores(*self._state, here.gradient)
            bars -= 1e-14 * np.abs(bars)
            scores, fresh = _summands(self._feasible, here.gradient, bars)
            gap = float(here.gradient @ here.point - scores.sum())
            if self._cold and not run.iteration:
                run.scale = gap or 1.0
            run.frank_wolfe_step(self._feasible, here.point, here.value, here.gradient, gap, None)
            firsts, atoms, weights = self._state = kernels.renew(
                *self._state, fresh, np.flatnonzero(scores < bars)
            )
            mixed = np.flatnonzero(np.diff(firsts) > 1)
            for _ in range(_SWEEPS):
                target, curvature = weights.copy(), self._curvature(here)
                shift, left = kernels.sweep(mixed, firsts, atoms, target, here.gradient.copy(), curvature)
                here = search(here, shift, 1.0, 1.0)
                weights = target if here.step == 1 else weights + here.step * (target - weights)
                self._state = firsts, atoms, weights
                if left <= _ENOUGH * gap:
                    break

    def _curvature(self, here: Probe) -> Array:
        """From one more gradient: the Hessian's diagonal if the function is separable, and else its row sums."""
        length = np.abs(here.point)
        step = _PROBE * (length + 0.01 * (length.mean() or 1.0))
        return np.abs(self._run.evaluate(here.point + step)[1] - here.gradient) / step

    def active_set(self) -> None:
        return None


def _summands(feasible: FeasibleSet, direction: Array, bars: Array | None) -> tuple[Array, Sparse]:
    """The least score in each block, and its vertex; see `MinkowskiSum.summands`."""
    if isinstance(feasible, MinkowskiSum):
        return feasible.summands(direction, bars)
    vertex = feasible.vertex(direction)
    pieces = _pieces(feasible, vertex)
    assert pieces
    return np.add.reduceat(direction * vertex, _firsts(feasible)), pieces


def _pieces(feasible: FeasibleSet, point: Array) -> Sparse | None:
    """Each block's share of `point`. Where blocks overlap, their sum does not tell, and this is None."""
    if isinstance(feasible, MinkowskiSum):
        return None
    used = np.flatnonzero(point)
    starts = np.searchsorted(used, np.append(_firsts(feasible), len(point)))
    return starts, used.astype(np.uint32), point[used]


def _firsts(feasible: FeasibleSet) -> Indices:
    """The first coordinate of each block. A set that declares no blocks is a single one."""
    return feasible.firsts if isinstance(feasible, HasBlocks) else np.zeros(1, np.int64)
