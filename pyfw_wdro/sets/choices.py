"""Choosing k of n, and assignments."""

from functools import partial

import numpy as np

from pyfw_wdro.arrays import Array, Indices, check_count
from pyfw_wdro.clock import first_use, in_background
from pyfw_wdro.errors import EmptySetError
from pyfw_wdro.linear.formulation import Formulation, Rows
from pyfw_wdro.sets.base import BinarySet
from pyfw_wdro.sets.protocols import FixedCardinality, HasFaces, HasNeighbourhood

_QUICK_CELLS = 250_000  # up to here an assignment takes about 0.1 s at most, and need not be interruptible


class ChooseK(BinarySet, FixedCardinality, HasFaces, HasNeighbourhood):
    """The 0/1 vectors of length `n` with exactly `k` ones.

    Parameters
    ----------
    n : int
        The number of items.
    k : int
        How many of them to choose, from 0 to `n`.

    Examples
    --------
    >>> fw.sets.ChooseK(4, 2).minimize([3, 1, 4, 2])
    array([0., 1., 0., 1.])
    """

    def __init__(self, n: int, k: int) -> None:
        check_count("n", n)
        check_count("k", k, least=0)
        if k > n:
            raise EmptySetError(f"The set is empty: {k} cannot be chosen out of {n}.")
        self.shape, self.cardinality = (int(n),), int(k)

    def vertex(self, direction: Array) -> Array:
        chosen = np.zeros(len(direction))
        chosen[np.argpartition(direction, self.cardinality - 1)[: self.cardinality]] = 1.0
        return chosen

    def exchanges(self, solution: Array) -> Indices:
        leaving, entering = np.flatnonzero(solution), np.flatnonzero(solution == 0)
        return np.column_stack([np.repeat(leaving, len(entering)), np.tile(entering, len(leaving))])

    def formulation(self) -> Formulation:
        count = Rows.sparse(1, [(0, np.arange(self.dimension), 1)], self.cardinality, self.cardinality)
        return Formulation.binary(self.dimension, [count])


class Assignments(BinarySet, FixedCardinality, HasFaces):
    """The 0/1 matrices that pair rows with columns: each at most once, and every one on the shorter side.

    Parameters
    ----------
    rows : int
        The number of rows, such as workers.
    columns : int, optional
        The number of columns, such as jobs. By default there are as many as rows.

    Examples
    --------
    >>> fw.sets.Assignments(2, 3).minimize([[1, 2, 9], [1, 5, 9]])
    array([[0., 1., 0.],
           [1., 0., 0.]])
    """

    def __init__(self, rows: int, columns: int | None = None) -> None:
        columns = rows if columns is None else columns
        check_count("rows", rows)
        check_count("columns", columns)
        self.shape = int(rows), int(columns)
        self.cardinality = min(self.shape)

    def vertex(self, direction: Array) -> Array:
        solve = partial(first_use("scipy.optimize").linear_sum_assignment, direction.reshape(self.shape))
        matched = np.zeros(self.shape)
        matched[in_background(solve) if self.dimension > _QUICK_CELLS else solve()] = 1.0
        return matched.reshape(-1)

    def checked(self, point: Array) -> Array | None:
        matrix = point.reshape(self.shape)
        at_most_once = max(matrix.sum(axis=0).max(), matrix.sum(axis=1).max()) <= 1
        complete = np.count_nonzero(point) == np.count_nonzero(point == 1) == self.cardinality
        return point if at_most_once and complete else None

    def formulation(self) -> Formulation:
        cells = np.arange(self.dimension).reshape(self.shape)
        sides = [
            Rows.sparse(count, [(line, cells, 1)], 1.0 if count == self.cardinality else 0.0, 1)
            for count, line in zip(self.shape, np.indices(self.shape), strict=True)
        ]
        return Formulation.binary(self.dimension, sides)
