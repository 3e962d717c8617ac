"""The scenarios as the oracles read them: in blocks, in the loss's coordinates, never copied whole."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyfw_wdro.arrays import BLOCK, Array, Indices, blocks
from pyfw_wdro.losses.base import FlatLoss

Rows = Indices | None  # None is every scenario


class Data:
    def __init__(self, scenarios: NDArray[Any], loss: FlatLoss) -> None:
        self.scenarios, self.loss = scenarios, loss
        self.count = len(scenarios)

    def size(self, rows: Rows) -> int:
        return self.count if rows is None else len(rows)

    def points(self, rows: slice | Indices) -> Array:
        return self.loss.fold(np.asarray(self.scenarios[rows], dtype=float))

    def chunks(self, rows: Rows = None, size: int = BLOCK) -> Iterator[Array]:
        """The points of `rows`, about `size` numbers at a time."""
        for part in blocks(self.size(rows), self.loss.width, size):
            yield self.points(part if rows is None else rows[part])

    def mean_of(self, rows: Rows) -> Array:
        if rows is None:
            return self._summary[0]
        return np.sum([chunk.sum(axis=0) for chunk in self.chunks(rows)], axis=0) / len(rows)

    @property
    def lowest(self) -> Array:
        """Each coordinate's least value."""
        return self._summary[1]

    @property
    def highest(self) -> Array:
        return self._summary[2]

    @cached_property
    def all_points(self) -> Array:
        """(N, width), for objectives that weigh the scenarios against each other."""
        return self.points(slice(None)) if self.loss.width == self.scenarios[0].size else self.table().T

    def table(self) -> Array:
        """A fresh array (width, N): one row a coordinate."""
        table, done = np.empty((self.loss.width, self.count)), 0
        for chunk in self.chunks():
            table[:, done : done + len(chunk)] = chunk.T
            done += len(chunk)
        return table

    @cached_property
    def _summary(self) -> tuple[Array, Array, Array]:
        total, lowest, highest = (np.full(self.loss.width, start) for start in (0.0, np.inf, -np.inf))
        for chunk in self.chunks():
            total += chunk.sum(axis=0)
            np.minimum(lowest, chunk.min(axis=0), out=lowest)
            np.maximum(highest, chunk.max(axis=0), out=highest)
        return total / self.count, lowest, highest
