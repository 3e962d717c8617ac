"""The scenarios as the oracles read them: in blocks, in the loss's coordinates, never copied whole."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from pyfw_wdro.arrays import BLOCK, EPSILON, Array, Indices, Mask, blocks
from pyfw_wdro.clock import check_time
from pyfw_wdro.losses.base import FlatLoss
from pyfw_wdro.scenarios.federation import refuse, sums_over_rows
from pyfw_wdro.scenarios.shards import Shards

T = TypeVar("T")
RowIndices = Indices | None  # None is every scenario


class Scenarios:
    """The rows are here (`local`), or in parts on other machines. Only a part's own code reads its points."""

    def __init__(
        self, scenarios: NDArray[Any] | Shards, loss: FlatLoss, weights: Array | None = None
    ) -> None:
        """`weights` (N,) are positive, and are probabilities up to scale. None makes the scenarios equally likely."""
        self.source, self.loss = scenarios, loss
        self.given_weights = None if weights is None or not np.ptp(weights) else weights / weights.sum()
        self.count, self.shape = len(scenarios), scenarios.shape[1:]
        self.local = not isinstance(scenarios, Shards)
        self.federated = isinstance(scenarios, Shards) and scenarios.federated
        self.counts = scenarios.counts if isinstance(scenarios, Shards) else np.array([self.count])

    def on(self, rows: slice | Indices) -> "Scenarios":
        """Some of the scenarios, under the same loss."""
        weights = None if self.given_weights is None else self.given_weights[rows]
        return Scenarios(self.source[rows], self.loss, weights)

    @cached_property
    def weights(self) -> Array:
        """The probability of each scenario; shape (N,)."""
        return np.full(self.count, 1 / self.count) if self.given_weights is None else self.given_weights

    @property
    def effective_count(self) -> float:
        """Kish's effective sample size, which is N under equal weights."""
        return self.count if self.given_weights is None else 1 / float(self.weights @ self.weights)

    def each(self, function: Callable[..., T], *arguments: Any, split: Any = None) -> list[T]:
        """`function(part, *arguments)` where each part lies. `split` adds its share of an array over the rows.

        On federated data, `function` must be declared with `sums_over_rows`.
        """
        if isinstance(self.source, Shards):
            return self.source.run(_OnPart(function), (self._sent_loss, *arguments), split)
        return [function(self, *arguments, *(() if split is None else (split,)))]

    def total(self, function: Callable[..., Any], *arguments: Any, split: Any = None) -> Any:
        first, *others = self.each(function, *arguments, split=split)
        return sum(others, first)

    def joined(self, function: Callable[..., Array], *arguments: Any) -> Array:
        return np.concatenate(self.each(function, *arguments))

    def send(self, constant: object) -> object:
        """What to pass to `each` for an argument that should travel only once."""
        return self.source.send(constant) if isinstance(self.source, Shards) else constant

    def losses(self, z: Array) -> Array:
        if self.federated:
            refuse("This needs each row's loss", "problem.mean_losses(decision) gives each client's mean.")
        if not self.local:
            return self.joined(Scenarios.losses, z)
        return np.concatenate([self.loss.values(z, points) for points in self.chunks()])

    def summed_losses(self, z: Array) -> Array:
        """Shape (parts,)."""
        return np.array(self.each(Scenarios._loss_moments, z))[:, 0]

    def loss_spread(self, z: Array) -> float:
        """How much the loss varies over the scenarios at `z`. It is never 0, so that it can serve as a unit."""
        totals, squares = np.array(self.each(Scenarios._loss_moments, z)).T
        mean = totals.sum() / self.count
        between = self.counts @ (totals / self.counts - mean) ** 2
        spread = math.sqrt((squares.sum() + between) / self.count)
        return spread if spread > 1e-12 * abs(mean) else float(abs(mean)) or 1.0  # rounding is not variation

    def project(self, features: Array) -> Array:
        return self.all_points @ features if self.local else self.joined(Scenarios.project, features)

    def combine(self, weights: Array) -> Array:
        if not self.local:
            return self.total(Scenarios.combine, split=weights)
        used = weights.nonzero()[0]
        return (
            weights[used] @ self.all_points[used] if 3 * len(used) < self.count else weights @ self.all_points
        )

    def size(self, rows: RowIndices) -> int:
        return self.count if rows is None else len(rows)

    def raw(self, rows: slice | Indices) -> NDArray[Any]:
        assert not isinstance(self.source, Shards)
        return self.source[rows]

    def points(self, rows: slice | Indices) -> Array:
        return self.loss.fold(np.asarray(self.raw(rows), dtype=float))

    def chunks(self, rows: RowIndices = None, size: int = BLOCK) -> Iterator[Array]:
        """The points of `rows`, about `size` numbers at a time."""
        for part in blocks(self.size(rows), self.loss.width, size):
            check_time()
            yield self.points(part if rows is None else rows[part])

    def first_fault(
        self, test: Callable[..., NDArray[Any]], *arguments: Any
    ) -> tuple[list[int], float] | None:
        """The first place in the scenarios where `test(block, *arguments)` holds, and the number there."""
        if not self.local:
            starts = self.counts.cumsum() - self.counts
            for start, found in zip(starts, self.each(Scenarios.first_fault, test, *arguments), strict=True):
                if found:
                    return [int(start) + found[0][0], *found[0][1:]], found[1]
            return None
        for rows in blocks(self.count, int(np.prod(self.shape))):
            faulty = test(self.raw(rows), *arguments)
            if faulty.any():
                row, *entry = np.argwhere(faulty)[0].tolist()
                return [rows.start + row, *entry], self.raw(rows)[row, *entry]
        return None

    def fault_counts(self, test: Callable[..., NDArray[Any]], *arguments: Any) -> list[int]:
        """For each part, in how many places `test(block, *arguments)` holds."""
        return self.each(Scenarios._fault_count, test, *arguments)

    def mean_of(self, rows: RowIndices) -> Array:
        if rows is None:
            return self._mean
        return np.sum([chunk.sum(axis=0) for chunk in self.chunks(rows)], axis=0) / len(rows)

    @cached_property
    def summed_points(self) -> Array:
        """Shape (parts, width). Where extremes may be known too, one pass over the rows finds both."""
        return np.array(self.each(Scenarios._total)) if self.federated else self._summary[0]

    @property
    def lowest(self) -> Array:
        """Each coordinate's least value."""
        return self._summary[1]

    @property
    def highest(self) -> Array:
        return self._summary[2]

    @cached_property
    def deviation(self) -> Array:
        """Each coordinate's sample deviation. Rounding is not variation."""
        squares = self.total(Scenarios._squares, self.mean_of(None))
        return np.sqrt(squares / max(1, self.count - 1)) * self._varies(squares)

    @cached_property
    def all_points(self) -> Array:
        """(N, width), for objectives that weigh the scenarios against each other."""
        return self.points(slice(None)) if self.loss.width == np.prod(self.shape) else self.table().T

    def table(self) -> Array:
        """A fresh array (width, N): one row a coordinate."""
        table, done = np.empty((self.loss.width, self.count)), 0
        for chunk in self.chunks():
            table[:, done : done + len(chunk)] = chunk.T
            done += len(chunk)
        return table

    @sums_over_rows
    def _loss_moments(self, z: Array) -> tuple[float, float]:
        """The sum of the losses, and that of their squared distances from their own mean."""
        losses = self.losses(z)
        return float(losses.sum()), float(losses.var()) * self.count

    @sums_over_rows
    def _fault_count(self, test: Callable[..., NDArray[Any]], *arguments: Any) -> int:
        pieces = blocks(self.count, math.prod(self.shape))
        return sum(int(test(self.raw(rows), *arguments).sum()) for rows in pieces)

    def _varies(self, squares: Array) -> Mask:
        """Whether each coordinate varies by more than rounding, given its summed `squares` about the mean."""
        rounding = 8 * EPSILON
        if not self.federated:
            return self.highest - self.lowest > rounding * np.abs(self.highest)
        # The corrected two-pass formula (Chan, Golub and LeVeque) takes out the rounding error of the mean.
        mean = self.mean_of(None)
        corrected = squares - self.total(Scenarios._total, mean) ** 2 / self.count
        return corrected > self.count * (rounding / 2 * mean) ** 2

    @sums_over_rows
    def _total(self, origin: Array | float = 0.0) -> Array:
        return sum(((chunk - origin).sum(axis=0) for chunk in self.chunks()), np.zeros(self.loss.width))

    @sums_over_rows
    def _squares(self, mean: Array) -> Array:
        total = np.zeros(self.loss.width)
        for chunk in self.chunks():
            centred = chunk - mean
            total += np.einsum("ij,ij->j", centred, centred)
        return total

    def _total_and_range(self) -> tuple[Array, Array, Array]:
        total, lowest, highest = (np.full(self.loss.width, start) for start in (0.0, np.inf, -np.inf))
        for chunk in self.chunks():
            total += chunk.sum(axis=0)
            np.minimum(lowest, chunk.min(axis=0), out=lowest)
            np.maximum(highest, chunk.max(axis=0), out=highest)
        return total, lowest, highest

    @cached_property
    def _summary(self) -> tuple[Array, Array, Array]:
        totals, lowest, highest = zip(*self.each(Scenarios._total_and_range), strict=True)
        return np.array(totals), np.min(lowest, axis=0), np.max(highest, axis=0)

    @cached_property
    def _mean(self) -> Array:
        return self.summed_points.sum(axis=0) / self.count

    @cached_property
    def _sent_loss(self) -> object:
        return self.send(self.loss)


class _OnPart:
    """A function of a part's `Scenarios`, as one of its rows and the loss."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.__wrapped__ = function  # where `inspect.unwrap` looks

    def __call__(self, rows: NDArray[Any], loss: FlatLoss, *arguments: Any) -> Any:
        return self.__wrapped__(Scenarios(rows, loss), *arguments)
