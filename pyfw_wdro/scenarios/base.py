"""The scenarios as the oracles read them: in blocks, in the loss's coordinates, never copied whole."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from pyfw_wdro.arrays import BLOCK, EPSILON, Array, Indices, Mask, blocks
from pyfw_wdro.clock import check_time
from pyfw_wdro.losses.base import FlatLoss
from pyfw_wdro.losses.protocols import is_thread_safe
from pyfw_wdro.scenarios.federation import refuse, sums_over_rows
from pyfw_wdro.scenarios.remote import MiniBatch, RemoteParts
from pyfw_wdro.scenarios.sample_size import effective_count
from pyfw_wdro.scenarios.shards import Shards
from pyfw_wdro.threads import on_every_core

T = TypeVar("T")
Block = TypeVar("Block")
Total = TypeVar("Total", float, Array)
# A mini-batch from `Scenarios.draw`, or None for every scenario. A part gets the numbers of its own rows.
RowIndices = Indices | None


class Scenarios:
    """The empirical distribution: the only owner of the scenarios' weights, and of where their rows lie.

    The rows are in this process (`local`), or in parts on Dask workers. Code that reads rows is written for one part
    and passed to `each` or `average`. A part is itself a local `Scenarios`, with weights that sum to 1 over its own
    rows. Local data is its own only part.
    """

    def __init__(
        self,
        scenarios: NDArray[Any] | Shards,
        loss: FlatLoss,
        weights: Array | None = None,
        row_numbers: Indices | None = None,
    ) -> None:
        """`weights` (N,) are positive, and are probabilities up to scale. None makes the scenarios equally likely.

        `row_numbers` (N,) are what messages call the rows, where the user's rows of weight 0 have been left out.
        """
        self.source, self.loss, self.row_numbers = scenarios, loss, row_numbers
        self.given_weights = None if weights is None or not np.ptp(weights) else weights / weights.sum()
        self.count, self.shape = len(scenarios), scenarios.shape[1:]
        self.local, self.federated, self.counts = True, False, np.array([self.count])
        self._remote = None
        if isinstance(scenarios, Shards):
            self.local, self.federated, self.counts = False, scenarios.federated, scenarios.counts
            weighted = scenarios.with_weights(self.given_weights, some_left_out=row_numbers is not None)
            self._remote = RemoteParts(weighted, loss, Scenarios)

    def on(self, rows: slice | Indices) -> "Scenarios":
        """Some of the scenarios, under the same loss, with their weights renormalised."""
        weights = None if self.given_weights is None else self.given_weights[rows]
        numbers = None if self.row_numbers is None else self.row_numbers[rows]
        return Scenarios(self.source[rows], self.loss, weights, numbers)

    def batch(self, rows: RowIndices) -> "Scenarios":
        """A local mini-batch as scenarios of their own, which are equally likely."""
        return self if rows is None else Scenarios(self.raw(rows), self.loss)

    # Weights

    def probability(self, rows: slice) -> float:
        """The total probability of consecutive rows."""
        if self.given_weights is None:
            return len(range(self.count)[rows]) / self.count
        return float(self.given_weights[rows].sum())

    @cached_property
    def weights(self) -> Array:
        """The probability of each scenario; shape (N,)."""
        return np.full(self.count, 1 / self.count) if self.given_weights is None else self.given_weights

    @cached_property
    def relative_weights(self) -> Array | None:
        """N times the probabilities, so that they average 1; shape (N,). None when they are equal."""
        return None if self.given_weights is None else self.count * self.given_weights

    @cached_property
    def part_weights(self) -> Array:
        """The probability of each part; shape (parts,)."""
        if self.given_weights is None:
            return self.counts / self.count
        return self.sum_by_part(self.given_weights)

    @property
    def effective_count(self) -> float:
        """Kish's effective sample size, which is N under equal weights."""
        return self.count if self.given_weights is None else effective_count(self.given_weights)

    @cached_property
    def degrees_of_freedom(self) -> float:
        """What a sum of squares under `relative_weights` is divided by for an unbiased variance: `N·(1 − Σp²)`."""
        if self.given_weights is None:
            return max(1, self.count - 1)
        # Σp(1 − p), with 1 − p added up from the other weights for the largest, where the difference would cancel.
        others, heaviest = 1 - self.weights, self.weights.argmax()
        others[heaviest] = np.delete(self.weights, heaviest).sum()
        return self.count * float(self.weights @ others)

    def weights_of(self, rows: RowIndices) -> Array | None:
        """The relative weights of `rows`. They are None where all count alike, as in any mini-batch."""
        return self.relative_weights if rows is None else None

    def weighted(self, values: Array) -> Array:
        """`values` (…, N) times `relative_weights`. `as_mean` turns a sum of such terms into an expectation."""
        return values if self.relative_weights is None else values * self.relative_weights

    def as_mean(self, total: Total, rows: RowIndices = None) -> Total:
        """The expectation, from a `total` over `rows` in which each row counts by its relative weight."""
        return total / self.size(rows)

    def sum_by_part(self, values: Array) -> Array:
        """The sum of `values` (N,) over each part; shape (parts,)."""
        return np.add.reduceat(values, self.counts.cumsum() - self.counts)

    def repeat_by_part(self, values: Array) -> Array:
        """For each row, its part's entry of `values` (parts,); shape (N,)."""
        return np.repeat(values, self.counts)

    # Subsamples

    @property
    def can_draw(self) -> bool:
        """Whether mini-batches may be used. In a federated fit, sums over them could give single rows away."""
        return not self.federated

    def draw(self, size: int | None, generator: np.random.Generator) -> RowIndices:
        """A mini-batch whose plain mean is an unbiased estimate of the expectation. None stands for all the rows.

        Equally likely rows are drawn without replacement. Others are drawn by stratified sampling in proportion to
        their weights, so a heavy row may repeat. On shards, each part gives its share of the rows, and at least one.
        """
        if size is None or size >= self.count or not self.can_draw:
            return None
        if self.local:
            return self._draw_from(slice(0, self.count), size, generator)
        ends, sizes = self.counts.cumsum(), np.ceil(size * self.part_weights).astype(np.int64)
        spans = map(slice, ends - self.counts, ends)
        drawn = [
            self._draw_from(span, int(count), generator) for span, count in zip(spans, sizes, strict=True)
        ]
        return np.sort(np.concatenate(drawn)).view(MiniBatch)

    def subsample(self, size: int, generator: np.random.Generator) -> "Scenarios":
        """About `size` random rows, the same however they are sharded. Local ones are read into memory."""
        rows, repeats = np.unique(self._draw_from(slice(0, self.count), size, generator), return_counts=True)
        return Scenarios(self.source[rows], self.loss, repeats.astype(float))

    def spaced(self, most: int, rows: RowIndices = None) -> tuple[Array, Array | None]:
        """Up to `most` evenly spaced points of local `rows`, and their weights as `weighted_chunks` gives them.

        Under unequal weights as many again are spaced evenly by probability, so that no heavy row is missed.
        """
        count = self.size(rows)
        chosen = np.linspace(0, count - 1, min(count, most)).astype(np.int64)
        if rows is not None:
            return self.points(rows[chosen]), None
        if self.relative_weights is None:
            return self.points(chosen), None
        chosen = np.union1d(chosen, self._rows_at((np.arange(most) + 0.5) / most))
        return self.points(chosen), self.relative_weights[chosen]

    def per_part(self, count: int) -> int:
        """How many rows each part should read, for about `count` in all."""
        return count // len(self.counts)

    # Running code where the rows lie

    def each(self, function: Callable[..., T], *arguments: Any, split: Any = None) -> list[T]:
        """`function(part, *arguments)` for each part. `split` adds an argument: the part's rows of an array (N, …).

        `function` may be a bound method. Its object then travels to the workers once, without these scenarios, and
        each call gets a fresh shallow copy of it. What a part needs again in a later call belongs in a `Kept`. On
        federated data, `function` must be declared with `sums_over_rows`.
        """
        if self._remote:
            return self._remote.run(function, arguments, split)
        return [function(self, *arguments) if split is None else function(self, *arguments, split)]

    def renew_remote_losses(self) -> None:
        """Drop what earlier calls have left in the workers' copies of the loss."""
        if self._remote:
            self._remote.renew_losses()

    def expectation(self, function: Callable[..., Array], *arguments: Any) -> Any:
        """The weighted mean of `function(points, *arguments)`, which maps points (B, width) to values (B, …).

        On federated data, `function` must be declared with `sums_over_rows`.
        """
        return self.average(_Expectation(function), *arguments)

    def average(self, function: Callable[..., Any], *arguments: Any, split: Any = None) -> Any:
        """The expectation over all the rows, where `function(part, *arguments)` gives that over one part."""
        means = self.each(function, *arguments, split=split)
        if len(means) == 1:
            return means[0]
        return sum(weight * mean for weight, mean in zip(self.part_weights.tolist(), means, strict=True))

    def total(self, function: Callable[..., Any], *arguments: Any, split: Any = None) -> Any:
        """The plain sum of what `each` returns. For a weighted mean, use `average`."""
        first, *others = self.each(function, *arguments, split=split)
        return sum(others, first)

    def weighted_total(self, function: Callable[..., Array], *arguments: Any) -> Array:
        """The sum over all the rows under `relative_weights`, where `function` gives that over one part."""
        if self.local or self.given_weights is None:
            return self.total(function, *arguments)
        # A part's own relative weights average 1, whatever its probability.
        return np.tensordot(self.count * self.part_weights / self.counts, self.each(function, *arguments), 1)

    def joined(self, function: Callable[..., Array], *arguments: Any) -> Array:
        """What `each` returns, concatenated along the rows."""
        return np.concatenate(self.each(function, *arguments))

    # Reading local rows

    def size(self, rows: RowIndices) -> int:
        return self.count if rows is None else len(rows)

    def raw(self, rows: slice | Indices) -> NDArray[Any]:
        assert not isinstance(self.source, Shards)
        return self.source[rows]

    def points(self, rows: slice | Indices) -> Array:
        return self.loss.fold(np.asarray(self.raw(rows), dtype=float))

    def weighted_points(self, rows: slice) -> tuple[Array, Array | None]:
        """`points`, with their `relative_weights`."""
        return self.points(rows), None if self.relative_weights is None else self.relative_weights[rows]

    def map(self, function: Callable[[Block], T], pieces: Iterable[Block]) -> list[T]:
        """`function` of each block of rows, in order. It uses every core if the loss is declared thread-safe."""
        pieces = list(pieces)
        if len(pieces) > 1 and is_thread_safe(self.loss):
            return on_every_core(function, pieces)
        return [function(piece) for piece in pieces]

    def chunks(self, rows: RowIndices = None, size: int = BLOCK) -> Iterator[Array]:
        """The points of `rows`, about `size` numbers at a time."""
        return (points for points, _ in self.weighted_chunks(rows, size))

    def weighted_chunks(
        self, rows: RowIndices = None, size: int = BLOCK
    ) -> Iterator[tuple[Array, Array | None]]:
        """`chunks`, each with its share of `weights_of(rows)`."""
        weights = self.weights_of(rows)
        for part in blocks(self.size(rows), self.loss.width, size):
            check_time()
            yield (
                self.points(part if rows is None else rows[part]),
                None if weights is None else weights[part],
            )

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

    # Losses and statistics, local or sharded

    def losses(self, z: Array) -> Array:
        """The loss of `z` in each scenario; shape (N,)."""
        if self.federated:
            refuse("This needs each row's loss", "problem.mean_losses(decision) gives each client's mean.")
        if not self.local:
            return self.joined(Scenarios.losses, z)
        return np.concatenate([self.loss.values(z, points) for points in self.chunks()])

    def mean_losses(self, z: Array) -> Array:
        """The weighted mean loss of `z` within each part; shape (parts,)."""
        return np.array(self.each(Scenarios._loss_moments, z))[:, 0]

    def loss_spread(self, z: Array) -> float:
        """The standard deviation of the loss at `z`, or a stand-in where that is 0, so that it can serve as a unit."""
        means, variances = np.array(self.each(Scenarios._loss_moments, z)).T
        mean = self.part_weights @ means
        spread = math.sqrt(self.part_weights @ (variances + (means - mean) ** 2))
        return spread if spread > 1e-12 * abs(mean) else float(abs(mean)) or 1.0  # rounding is not variation

    def project(self, features: Array) -> Array:
        """The inner product of each point with `features`; shape (N,)."""
        return self.all_points @ features if self.local else self.joined(Scenarios.project, features)

    def combine(self, coefficients: Array) -> Array:
        """The sum of the points, each times its coefficient (N,). The scenarios' own weights play no part."""
        if not self.local:
            return self.total(Scenarios.combine, split=coefficients)
        used = coefficients.nonzero()[0]
        if 3 * len(used) < self.count:
            return coefficients[used] @ self.all_points[used]
        return coefficients @ self.all_points

    def first_fault(
        self, test: Callable[..., NDArray[Any]], *arguments: Any
    ) -> tuple[list[int], float] | None:
        """The first place in the scenarios where `test(block, *arguments)` holds, and the number there."""
        if not self.local:
            starts = self.counts.cumsum() - self.counts
            for start, found in zip(starts, self.each(Scenarios.first_fault, test, *arguments), strict=True):
                if found:
                    return [self._row_number(start + found[0][0]), *found[0][1:]], found[1]
            return None
        for rows in blocks(self.count, int(np.prod(self.shape))):
            faulty = test(self.raw(rows), *arguments)
            if faulty.any():
                row, *entry = np.argwhere(faulty)[0].tolist()
                return [self._row_number(rows.start + row), *entry], self.raw(rows)[row, *entry]
        return None

    def fault_counts(self, test: Callable[..., NDArray[Any]], *arguments: Any) -> list[int]:
        """For each part, in how many places `test(block, *arguments)` holds."""
        return self.each(Scenarios._fault_count, test, *arguments)

    def mean_of(self, rows: RowIndices) -> Array:
        """The weighted mean point, or a mini-batch's estimate of it; shape (width,)."""
        if rows is None:
            return self._mean
        if not self.local:
            return self.average(Scenarios.mean_of, rows)
        return np.sum([chunk.sum(axis=0) for chunk in self.chunks(rows)], axis=0) / len(rows)

    @cached_property
    def part_means(self) -> Array:
        """The weighted mean point of each part; shape (parts, width)."""
        # Where the extremes may be known too, one pass over the rows finds both.
        return np.array(self.each(Scenarios._mean_offset)) if self.federated else self._summary[0]

    @property
    def lowest(self) -> Array:
        """Each coordinate's least value."""
        return self._summary[1]

    @property
    def highest(self) -> Array:
        """Each coordinate's greatest value."""
        return self._summary[2]

    @cached_property
    def deviation(self) -> Array:
        """Each coordinate's sample standard deviation, which is 0 where it varies only by rounding."""
        squares = self.weighted_total(Scenarios._squares, self._mean)
        return np.where(self._varies(squares), np.sqrt(squares / self.degrees_of_freedom), 0.0)

    def _draw_from(self, span: slice, size: int, generator: np.random.Generator) -> Indices:
        if self.given_weights is None:
            count = span.stop - span.start
            return span.start + generator.choice(count, min(size, count), replace=False)
        low = self._cumulative_weights[span.start - 1] if span.start else 0.0
        mass = self._cumulative_weights[span.stop - 1] - low
        rows = self._rows_at(low + mass * (np.arange(size) + generator.random(size)) / size)
        return rows.clip(span.start, span.stop - 1)

    def _rows_at(self, quantiles: Array) -> Indices:
        """The inverse of the distribution function of the row number."""
        return self._cumulative_weights[:-1].searchsorted(quantiles, side="right")

    def _row_number(self, row: int) -> int:
        return int(row if self.row_numbers is None else self.row_numbers[row])

    def _varies(self, squares: Array) -> Mask:
        """Whether each coordinate varies by more than rounding, given its summed `squares` about the mean."""
        rounding = 8 * EPSILON
        if not self.federated:
            return self.highest - self.lowest > rounding * np.abs(self.highest)
        # The corrected two-pass formula (Chan, Golub and LeVeque) takes out the rounding error of the mean.
        corrected = squares / self.count - self.average(Scenarios._mean_offset, self._mean) ** 2
        return corrected > (rounding / 2 * self._mean) ** 2

    @sums_over_rows
    def _loss_moments(self, z: Array) -> tuple[float, float]:
        """The mean and the variance of the loss."""
        losses = self.losses(z)
        mean = weighted_sum(losses, self.relative_weights) / self.count
        return float(mean), float(weighted_sum((losses - mean) ** 2, self.relative_weights)) / self.count

    @sums_over_rows
    def _fault_count(self, test: Callable[..., NDArray[Any]], *arguments: Any) -> int:
        pieces = blocks(self.count, math.prod(self.shape))
        return sum(int(test(self.raw(rows), *arguments).sum()) for rows in pieces)

    @sums_over_rows
    def _mean_offset(self, origin: Array | float = 0.0) -> Array:
        return self.expectation(np.subtract, origin)

    @sums_over_rows
    def _squares(self, mean: Array) -> Array:
        total = np.zeros(self.loss.width)
        for chunk, weights in self.weighted_chunks():
            centred = chunk - mean
            total += np.einsum("ij,ij->j", centred, centred) if weights is None else weights @ centred**2
        return total

    def _mean_and_range(self) -> tuple[Array, Array, Array]:
        total, lowest, highest = (np.full(self.loss.width, start) for start in (0.0, np.inf, -np.inf))
        for chunk, weights in self.weighted_chunks():
            total += weighted_sum(chunk, weights)
            np.minimum(lowest, chunk.min(axis=0), out=lowest)
            np.maximum(highest, chunk.max(axis=0), out=highest)
        return total / self.count, lowest, highest

    @cached_property
    def _summary(self) -> tuple[Array, Array, Array]:
        means, lowest, highest = zip(*self.each(Scenarios._mean_and_range), strict=True)
        return np.array(means), np.min(lowest, axis=0), np.max(highest, axis=0)

    @cached_property
    def _mean(self) -> Array:
        return self.part_means[0] if self.local else self.part_weights @ self.part_means

    @cached_property
    def _cumulative_weights(self) -> Array:
        return self.weights.cumsum()


def weighted_sum(values: Array, weights: Array | None) -> Any:
    """The sum of `values` (B, …) over their rows, under `weights` (B,) from `Scenarios.weighted_chunks`."""
    if weights is None:
        return values.sum(axis=0)
    return weights @ values if values.ndim <= 2 else np.tensordot(weights, values, 1)


class _Expectation:
    """The weighted mean over one part of a function of its points."""

    def __init__(self, function: Callable[..., Array]) -> None:
        self.__wrapped__ = function  # where a federated fit looks for the function's declaration

    def __call__(self, part: Scenarios, *arguments: Any) -> Any:
        chunks = part.weighted_chunks()
        totals = (weighted_sum(self.__wrapped__(points, *arguments), weights) for points, weights in chunks)
        return sum(totals) / part.count
