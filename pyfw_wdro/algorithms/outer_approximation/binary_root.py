"""The root of `s = Σ d_i·z_i`, which is the 2-norm of 0/1 variables once `z` is written for `z²`.

That is far tighter between 0 and 1, but concave. So it is modelled by its secants, and HiGHS branches on which of them
applies. They need span only the values of `s` at which a decision can beat the incumbent.
"""

import math
from contextlib import suppress
from itertools import pairwise

import numpy as np

from pyfw_wdro.algorithms.outer_approximation.points import Accuracy
from pyfw_wdro.arrays import ROUNDING, Array, Indices
from pyfw_wdro.errors import EmptySetError, SolverError
from pyfw_wdro.highs.model import HighsModel
from pyfw_wdro.linear.builder import ProgramBuilder
from pyfw_wdro.linear.formulation import Rows

_MOST_SECANTS = 8  # that are evenly spaced. Each takes a 0/1 variable.
_NARROWINGS = 3  # rounds in which the interval and its secant tighten each other
_MARGIN = 1e-6  # a share of the largest root. No secant is narrower, and the interval is this much wider than proved.


class BinaryRoot:
    """A column that lies above the secants of the root, once they have been added."""

    def __init__(self, program: ProgramBuilder, binaries: Indices, variances: Array) -> None:
        self._program, self._binaries, self._variances = program, binaries, variances
        self.column = program.add_columns(0.0, 0.0, np.inf)

    def add_secants(self, exact_at: Array, accuracy: Accuracy, cost: float) -> None:
        """They meet the root at each of its values `exact_at`. A unit of it adds about `cost` to the objective."""
        if not len(self._binaries):
            return
        low, high = self._interval(accuracy.cutoff)
        # A secant of width `h` is at most `h²/(8·root)` below the root.
        width = math.sqrt(8 * max(low, high / 4) * accuracy.error / cost)
        count = _MOST_SECANTS if high - low > _MOST_SECANTS * width else math.ceil((high - low) / width) or 1
        even = np.linspace(low, high, count + 1)[1:-1]
        visited = exact_at[(exact_at > low) & (exact_at < high)]
        is_apart = np.abs(even[:, None] - visited).min(axis=1, initial=np.inf) > 0.3 * (high - low) / count
        inner = np.unique(np.r_[even[is_apart], visited])
        inner = inner[(np.diff(inner, prepend=low) > _MARGIN * high) & (high - inner > _MARGIN * high)]
        self._add_incremental_model(np.r_[low, inner, high])

    def _add_incremental_model(self, roots: Array) -> None:
        """`fills` say how much of each secant is used. A secant is used only once the one before it is `full`."""
        program, count, high = self._program, len(roots) - 1, roots[-1]
        fills = program.add_columns(0.0, np.zeros(count), 1.0)
        full, each = program.add_binaries(count - 1), np.arange(count - 1)
        squares = [(0, self._binaries, self._variances / high), (0, fills, -np.diff(roots**2) / high)]
        program.add_rows(Rows.sparse(1, squares, -np.inf, roots[0] ** 2 / high * (1 + ROUNDING)))
        program.add_rows(
            Rows.sparse(1, [(0, fills, np.diff(roots)), (0, self.column, -1)], -np.inf, -roots[0])
        )
        for lesser, greater in pairwise((fills[1:], full, fills[:-1])):
            program.add_rows(Rows.sparse(count - 1, [(each, lesser, 1), (each, greater, -1)], -np.inf, 0))

    def _interval(self, cutoff: float) -> tuple[float, float]:
        """Proven bounds on the root over the linear relaxation, among the points whose objective is below `cutoff`."""
        program, total = self._program, float(self._variances.sum())
        relaxation = HighsModel(program.formulation)
        if cutoff < math.inf:
            relaxation.add_rows(Rows.dense(program.costs[None], -np.inf, cutoff - program.constant))
        low, high = 0.0, math.sqrt(total)
        # Whatever the linear programs have proved before one of them fails still holds.
        with suppress(EmptySetError, SolverError):
            for _ in range(_NARROWINGS):
                for sign in (1.0, -1.0):
                    relaxation.add_rows(self._secant(low, high))
                    relaxation.set_costs(self._binaries, sign * self._variances / self._variances.max())
                    proved = math.sqrt(max(0.0, sign * relaxation.solve().bound * self._variances.max()))
                    if sign > 0:
                        low = max(low, min(proved, high) * (1 - _MARGIN))
                    else:
                        high = min(high, max(proved, low, _MARGIN * high) * (1 + _MARGIN))
        return low, high

    def _secant(self, low: float, high: float) -> Rows:
        terms = [(0, self._binaries, self._variances / (low + high)), (0, self.column, -1)]
        return Rows.sparse(1, terms, -np.inf, ROUNDING * high - low * high / (low + high))
