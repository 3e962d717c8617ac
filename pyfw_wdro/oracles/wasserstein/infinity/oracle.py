"""The mean, or the mean-CVaR, of a robust loss."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from pyfw_wdro.arrays import BLOCK, Array, Shape
from pyfw_wdro.errors import UnsupportedError
from pyfw_wdro.oracles.base import SLOWLY_GROWING, DiscreteDistribution, Evaluation, Oracle, finite
from pyfw_wdro.oracles.wasserstein.infinity.robust_loss import RobustLoss, WorstLosses
from pyfw_wdro.scenarios.base import RowIndices, Scenarios
from pyfw_wdro.scenarios.tails import mean_cvar, tail_shares
from pyfw_wdro.transport.ball import TransportBall

_Block = tuple[Array, WorstLosses]  # some points, and their robust losses
# From a block and a coefficient for each of its scenarios to a sum over them.
_Term = Callable[[Array, WorstLosses, Array], Array]


def refuse_multiplier(multiplier: float | None) -> None:
    if multiplier is not None:
        raise UnsupportedError(
            "At order=inf the scenarios share no budget, so there is no multiplier to fix."
        )


class RobustLossOracle(Oracle):
    """The CVaR increases with each loss, so with a tail too every scenario makes its own worst move."""

    def __init__(
        self,
        data: Scenarios,
        shape: Shape,
        generator: np.random.Generator,
        ball: TransportBall,
        robust: type[RobustLoss],
        exact: bool,
    ) -> None:
        super().__init__(data, shape, generator)
        self.ball, self._robust = ball, robust
        self.title, self.estimator, self.exact = robust.title, robust.estimator, exact
        self.nonsmooth = robust.estimator == "exact" or bool(self.loss.tail)  # an ascent cannot be smoothed
        self.takes_batches &= not self.loss.tail
        self.default_batch = None if exact else SLOWLY_GROWING
        # Two evaluations, since the incumbent alternates with a candidate.
        self._latest: list[tuple[bytes, Evaluation]] = []

    def evaluate(
        self, z: Array, rows: RowIndices = None, multiplier: float | None = None, smoothing: float = 0.0
    ) -> Evaluation:
        refuse_multiplier(multiplier)
        repeatable = rows is None and not smoothing
        if repeatable and (known := self._known(z)):
            return replace(known, grad_z=known.grad_z.copy())
        sums, tail_error = self._objective(_value_and_gradient, z, rows, smoothing)
        gradient = finite(self.loss, "grad_z", sums[2:])
        found = Evaluation(float(sums[0]) + tail_error, gradient, smoothing_error=float(sums[1]) + tail_error)
        if repeatable:
            self._latest = [(z.tobytes(), replace(found, grad_z=gradient.copy())), *self._latest[:1]]
        return found

    def value(self, z: Array) -> float:
        if not self.exact:  # the gradient costs little beside the search, and is often asked for next
            return self.evaluate(z).value
        return float(self._objective(_value, z, None, 0.0)[0])

    def rough_value(self, z: Array) -> float:
        values = self.data.joined(self._rough_values, z)
        return float(mean_cvar(values, self.loss.tail, self.data.given_weights))

    def minorant(self, z: Array) -> Array:
        return self._objective(_moved_point, z, None, 0.0)[0]

    def worst_case(self, z: Array) -> DiscreteDistribution:
        return self._nominal_distribution()._replace(shifts=self.data.joined(self._shifts, z))

    def turns_negative(self, z: Array) -> bool:
        return bool(self.data.lowest.min() >= 0 and min(self.data.each(self._lowest, z)) < 0)

    def _known(self, z: Array) -> Evaluation | None:
        key = z.tobytes()
        return next((found for point, found in self._latest if point == key), None)

    def _objective(self, term: _Term, z: Array, rows: RowIndices, smoothing: float) -> tuple[Array, float]:
        """`term`, with each scenario counted as the objective counts it; and the smoothing error of the tail."""
        data, tail = self.data, self.loss.tail
        if tail is None:
            return data.average(self._mean_of_part, term, z, rows, smoothing), 0.0
        # The tail needs all the values first. Local blocks are kept for the second pass, and workers solve again.
        kept = list(self._blocks(data, z, None, smoothing)) if data.local else []
        values = _values(kept) if kept else data.joined(self._values_of_part, z, smoothing)
        shares, smoothing_error = tail_shares(values, tail.level, data.relative_weights, smoothing)
        coefficients = data.weights * (tail.mean + tail.excess_weight * shares)
        if kept:
            return _summed(term, kept, coefficients), tail.excess_weight * smoothing_error
        return data.total(
            self._sum_of_part, term, z, smoothing, split=coefficients
        ), tail.excess_weight * smoothing_error

    def _blocks(self, part: Scenarios, z: Array, rows: RowIndices, smoothing: float) -> Iterator[_Block]:
        robust, width = self._robust(part.loss, self.ball, z, smoothing), part.loss.width
        for points in part.chunks(rows, 2 * BLOCK * width // max(width, len(z))):
            worst = robust.at(points)
            finite(part.loss, "value", worst.values)
            yield points, worst

    def _mean_of_part(
        self, part: Scenarios, term: _Term, z: Array, rows: RowIndices, smoothing: float
    ) -> Array:
        weights = part.weights if rows is None else np.full(len(rows), 1 / len(rows))
        return _summed(term, self._blocks(part, z, rows, smoothing), weights)

    def _sum_of_part(
        self, part: Scenarios, term: _Term, z: Array, smoothing: float, coefficients: Array
    ) -> Array:
        return _summed(term, self._blocks(part, z, None, smoothing), coefficients)

    def _values_of_part(self, part: Scenarios, z: Array, smoothing: float) -> Array:
        return _values(self._blocks(part, z, None, smoothing))

    def _rough_values(self, part: Scenarios, z: Array) -> Array:
        robust = self._robust(part.loss, self.ball, z, 0.0)
        return np.concatenate([robust.rough_values(points) for points in part.chunks()])

    def _shifts(self, part: Scenarios, z: Array) -> Array:
        return np.concatenate([worst.shifts() for _, worst in self._blocks(part, z, None, 0.0)])

    def _lowest(self, part: Scenarios, z: Array) -> float:
        return min(
            float((points + worst.shifts()).min()) for points, worst in self._blocks(part, z, None, 0.0)
        )


def _values(blocks: Iterable[_Block]) -> Array:
    return np.concatenate([worst.values for _, worst in blocks])


def _summed(term: _Term, blocks: Iterable[_Block], coefficients: Array) -> Array:
    total, done = np.zeros(()), 0
    for points, worst in blocks:
        total = total + term(points, worst, coefficients[done : done + len(points)])
        done += len(points)
    return total


def _value(points: Array, worst: WorstLosses, coefficients: Array) -> Array:
    return coefficients @ worst.values


def _value_and_gradient(points: Array, worst: WorstLosses, coefficients: Array) -> Array:
    """The value, its smoothing error, and then the gradient."""
    figures = coefficients @ worst.values, coefficients @ worst.smoothing_errors
    return np.concatenate([figures, worst.gradient(coefficients)])


def _moved_point(points: Array, worst: WorstLosses, coefficients: Array) -> Array:
    return coefficients @ (points + worst.shifts())
