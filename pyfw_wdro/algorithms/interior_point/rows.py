"""The rows and bounds of a formulation, arranged so that a Newton system on them is only as large as the decision.

A bound, or an inequality with at most two entries, is short. It enters the normal equations. The few other rows are
long, and keep their multipliers as unknowns. An auxiliary variable whose short rows all share one other column, as
those of `d ≥ |z − c|` do, is eliminated by a Schur complement.
"""

from collections.abc import Callable

import numpy as np

from pyfw_wdro.arrays import Array, Indices, Mask
from pyfw_wdro.clock import first_use
from pyfw_wdro.linear.formulation import Formulation, Rows

_REGULARISATION = 1e-13  # of the multipliers of long rows, which may depend on each other

# From the right-hand sides of the columns and of the long rows to the steps of both.
Solve = Callable[[Array, Array], tuple[Array, Array]]


def are_short(rows: Rows) -> Mask:
    """For each row, whether it is an inequality with one or two entries."""
    counts = np.bincount(rows.row, minlength=len(rows.lower))
    return (counts > 0) & (counts <= 2) & (rows.lower < rows.upper)


class SplitRows:
    """`short·x ≤ short.upper` and `long·x ≤ limits`, where the first `equations` long rows hold with equality.

    The first `size` columns are the decision. Each row is scaled to a largest coefficient of 1.
    """

    def __init__(self, formulation: Formulation, size: int) -> None:
        rows, self.width = formulation.matrix, len(formulation.lower)
        self._count, is_short, is_equation = len(rows.lower), are_short(rows), rows.lower == rows.upper
        self.equations = int(is_equation.sum())
        sizes, blocks, origins, factors = rows.sizes(), [], [], []
        for kind, signs in ((is_equation, [1]), (~is_short & ~is_equation, [1, -1]), (is_short, [1, -1])):
            for sign in signs:
                ends = rows.upper if sign > 0 else rows.lower
                chosen = np.flatnonzero(kind & np.isfinite(ends))
                part, factor = rows.subset(chosen), sign / sizes[chosen]
                limits = factor * ends[chosen]
                blocks.append(Rows(part.row, part.column, part.value * factor[part.row], limits, limits))
                origins.append(chosen)
                factors.append(factor)
        self._origins, self._factors = np.concatenate(origins), np.concatenate(factors)
        for sign, ends in ((1, formulation.upper), (-1, formulation.lower)):
            bounded = np.flatnonzero(np.isfinite(ends))
            limits = sign * ends[bounded]
            blocks.append(
                Rows(np.arange(len(bounded)), bounded, np.full(len(bounded), 1.0 * sign), limits, limits)
            )
        long, self.short = Rows.stacked(blocks[:3]), Rows.stacked(blocks[3:])
        self.long, self.limits = np.zeros((len(long.upper), self.width)), long.upper
        self.long[long.row, long.column] = long.value
        self._find_eliminated(size)

    def _find_eliminated(self, size: int) -> None:
        """Write each short row as `a·x[first] + b·x[second]`, and find the columns that have one partner."""
        short, count = self.short, len(self.short.upper)
        order = np.lexsort((short.column, short.row))
        starts = np.searchsorted(short.row[order], np.arange(count + 1))
        low, high = order[starts[:-1]], order[starts[1:] - 1]
        is_pair = low != high
        first, second = short.column[low], short.column[high]
        self._a, self._b = np.where(is_pair, short.value[low], 0.0), short.value[high]
        partner = np.full(self.width, -1)
        partner[second[is_pair]] = first[is_pair]
        is_eliminated = (partner >= 0) & (partner < size) & (np.arange(self.width) >= size)
        is_eliminated[second[is_pair & (partner[second] != first)]] = False
        is_eliminated[first[is_pair]] = False
        self.kept, self._eliminated = np.flatnonzero(~is_eliminated), np.flatnonzero(is_eliminated)
        self._partners = partner[self._eliminated]
        self._second, self._is_own = second, is_eliminated[second]
        self._first = np.where(self._is_own, partner[second], first)
        place = np.cumsum(~is_eliminated) - 1
        self._links = links = np.flatnonzero(is_pair & ~self._is_own)  # between two columns that are kept
        self._linked = place[first[links]], place[second[links]]
        self._long_kept, self._long_eliminated = self.long[:, self.kept], self.long[:, self._eliminated]

    def places(self, columns: Indices) -> Indices:
        """Where `columns` are among those that are kept."""
        return np.searchsorted(self.kept, columns)

    def duals(self, long: Array, short: Array) -> Array:
        """The multipliers of the formulation's own rows, positive at a lower limit, from those of the rows here."""
        multipliers = np.concatenate([long, short])[: len(self._origins)]
        return -np.bincount(self._origins, multipliers * self._factors, self._count).astype(float)

    def factorised(self, hessian: Array, weights: Array, softness: Array) -> Solve:
        """A solver for `(hessian + shortᵀ·weights·short)·dx + longᵀ·dy = r` and `long·dx − softness·dy = t`.

        `hessian` is on the columns that are kept. `weights` and `softness` are diagonals.
        """
        lapack, kept, eliminated, partners = (
            first_use("scipy.linalg.lapack"),
            self.kept,
            self._eliminated,
            self._partners,
        )
        a, b, second, width, size = self._a, self._b, self._second, self.width, len(self.kept)
        diagonal = np.bincount(second, weights * b * b, width)
        pivots, ratios = diagonal[eliminated], np.zeros(width)
        ratios[eliminated] = slopes = np.bincount(second, weights * a * b, width)[eliminated] / pivots
        # As a sum of squares, the Schur complement suffers no cancellation.
        diagonal += np.bincount(self._first, weights * (a - b * ratios[second]) ** 2, width)
        long, scaled = self._long_kept.copy(), self._long_eliminated / pivots
        for row in np.flatnonzero(scaled.any(axis=1)):
            long[row] -= np.bincount(partners, self._long_eliminated[row] * slopes, size)
        matrix = np.empty((size + len(long),) * 2)
        matrix[:size, :size], matrix[size:, :size], matrix[:size, size:] = hessian, long, long.T
        matrix[size:, size:] = -scaled @ self._long_eliminated.T
        matrix.reshape(-1)[:: len(matrix) + 1] += np.concatenate(
            [diagonal[kept], -softness - _REGULARISATION]
        )
        if len(self._links):
            for cells in (self._linked, self._linked[::-1]):
                np.add.at(matrix, cells, (weights * a * b)[self._links])
        factors, order, _ = lapack.dgetrf(matrix.T, overwrite_a=True)  # it is symmetric, so this saves a copy

        def solve(of_columns: Array, of_rows: Array) -> tuple[Array, Array]:
            own = of_columns[eliminated]
            reduced = of_columns[kept] - np.bincount(partners, slopes * own, size)
            found = lapack.dgetrs(factors, order, np.concatenate([reduced, of_rows - scaled @ own]))[0]
            dx, dy = np.empty(width), found[size:]
            dx[kept] = found[:size]
            dx[eliminated] = own / pivots - slopes * found[partners] - dy @ scaled
            return dx, dy

        return solve
