"""The oracle of every reweighting set: losses go to the set, and its worst weights come back for the gradient."""

import math
from abc import abstractmethod
from typing import NamedTuple

import numpy as np

from pyfw_wdro.arrays import Array, Shape
from pyfw_wdro.clock import check_time
from pyfw_wdro.errors import UnsupportedError
from pyfw_wdro.losses.affine import is_nonsmooth
from pyfw_wdro.losses.base import SmoothedLosses, Tail
from pyfw_wdro.oracles.base import DiscreteDistribution, Evaluation, Oracle, finite
from pyfw_wdro.oracles.worst_weights import WorstWeights
from pyfw_wdro.scenarios.base import RowIndices, Scenarios
from pyfw_wdro.smoothing import larger

_ROUNDS = 100  # of the search for the CVaR threshold


class _Reweighting(NamedTuple):
    """The objective is `coefficients·losses + smoothing_error`. With a tail, that holds once `rate` is 0."""

    weights: Array  # the worst probabilities
    coefficients: Array  # how much each loss counts, which in the tail is more than its weight
    smoothing_error: float
    rate: float = 0.0  # the objective's derivative in the CVaR threshold


class _Probe(NamedTuple):
    """The objective at one CVaR threshold."""

    threshold: float
    value: float
    worst: _Reweighting


class ReweightingOracle(Oracle):
    """An exact oracle whose worst case gives the scenarios new weights, and moves none of them."""

    estimator = "exact"
    exact = True
    takes_batches = False

    def __init__(
        self, data: Scenarios, shape: Shape, generator: np.random.Generator, worst: WorstWeights
    ) -> None:
        super().__init__(data, shape, generator)
        self._worst = worst
        self.nonsmooth = worst.nonsmooth or bool(self.loss.tail) or is_nonsmooth(self.loss)

    def evaluate(
        self, z: Array, rows: RowIndices = None, multiplier: float | None = None, smoothing: float = 0.0
    ) -> Evaluation:
        if multiplier is not None:
            raise UnsupportedError("Only a Wasserstein ball has a multiplier.")
        return self._evaluate(z, smoothing)

    @abstractmethod
    def _evaluate(self, z: Array, smoothing: float) -> Evaluation:
        """The value and the gradient under the worst weights, on all the scenarios."""


class ReweightedOracle(ReweightingOracle):
    """The set may add `extra` scenarios of its own. Their losses and weights follow those of the data."""

    title = "the worst weights for the losses of the scenarios"
    _cached: tuple[tuple[bytes, float], SmoothedLosses] | None = None  # keyed by z and the smoothing

    def _evaluate(self, z: Array, smoothing: float) -> Evaluation:
        losses, worst, extra = self._solve(z, smoothing)
        own, others = self._split(worst.coefficients)
        sums = self.data.total(self._combined_gradient, z, smoothing, split=own)
        if extra:
            sums += _combined(extra, others)
        return Evaluation(
            float(worst.coefficients @ losses) + worst.smoothing_error,
            finite(self.loss, "grad_z", sums[1:]),
            smoothing_error=worst.smoothing_error + float(sums[0]),
        )

    def value(self, z: Array) -> float:
        losses, worst, _ = self._solve(z, 0.0)
        return float(worst.coefficients @ losses) + worst.smoothing_error

    def weigh(self, losses: Array) -> tuple[Array, Array]:
        """The worst weights for `losses`, and how much each loss then counts, which in a tail is more."""
        worst = self._reweighting(losses, 0.0)
        return worst.weights, worst.coefficients

    def minorant(self, z: Array) -> Array:
        own, others = self._split(self._solve(z, 0.0)[1].coefficients)
        point, extra = self.data.combine(own), self._worst.extra
        return point + extra.combine(others) if extra else point

    def worst_case(self, z: Array) -> DiscreteDistribution:
        own, others = self._split(self._solve(z, 0.0)[1].weights)
        parts = [self._nominal_distribution()._replace(weights=own)]
        if extra := self._worst.extra:
            # Each extra point is reported as a move of the scenario nearest to it.
            points, targets = self.data.all_points, extra.all_points
            origins = (np.vecdot(points, points) - 2 * targets @ points.T).argmin(axis=1)
            parts.append(DiscreteDistribution(origins, others, targets - points[origins]))
        return DiscreteDistribution.mixed([(1, part) for part in parts])

    def _solve(self, z: Array, smoothing: float) -> tuple[Array, _Reweighting, SmoothedLosses | None]:
        """All the losses, their worst weights, and the losses of the extra scenarios with their gradients."""
        losses, extra = self.data.joined(self._losses, z, smoothing), None
        if self._worst.extra:
            extra = self.loss.smoothed(z, self._worst.extra.all_points, smoothing)
            losses = np.concatenate([losses, extra.values])
        finite(self.loss, "value", losses)
        return losses, self._reweighting(losses, smoothing), extra

    def _reweighting(self, losses: Array, smoothing: float) -> _Reweighting:
        if self.loss.tail:
            return self._with_tail(losses, self.loss.tail, smoothing)
        weights, smoothing_error = self._worst.weigh(losses, smoothing)
        return _Reweighting(weights, weights, smoothing_error)

    def _split(self, values: Array) -> tuple[Array, Array]:
        """The entries of the data's scenarios, and those of the extra ones."""
        return values[: self.data.count], values[self.data.count :]

    def _smoothed(self, part: Scenarios, z: Array, smoothing: float) -> SmoothedLosses:
        check_time()
        key = z.tobytes(), smoothing
        if self._cached is None or self._cached[0] != key:
            self._cached = None  # so that two sets of losses are never held at once
            # The gradient is found later, and the caller may by then have overwritten its `z`.
            self._cached = key, self.loss.smoothed(z.copy(), part.all_points, smoothing)
        return self._cached[1]

    def _losses(self, part: Scenarios, z: Array, smoothing: float) -> Array:
        return self._smoothed(part, z, smoothing).values

    def _combined_gradient(self, part: Scenarios, z: Array, smoothing: float, coefficients: Array) -> Array:
        return _combined(self._smoothed(part, z, smoothing), coefficients)

    def _with_tail(self, losses: Array, tail: Tail, smoothing: float) -> _Reweighting:
        """Minimise over the CVaR threshold, in which the objective is convex, by cutting planes and secant steps.

        The weights on the two sides of the minimum are mixed so that their `rate` is 0, which makes the gradient in
        `z` a true subgradient.
        """

        def probe(threshold: float) -> _Probe:
            excess, in_tail, kink_error = larger(np.zeros(()), losses - threshold, smoothing)
            weights, error = self._worst.weigh(tail.mean * losses + tail.excess_weight * excess, smoothing)
            error += tail.excess_weight * float(weights @ kink_error)
            coefficients = weights * (tail.mean + tail.excess_weight * in_tail)
            rate = tail.weight - tail.excess_weight * float(weights @ in_tail)
            value = float(coefficients @ losses) + error + rate * threshold
            return _Probe(threshold, value, _Reweighting(weights, coefficients, error, rate))

        margin = smoothing + 1e-9 * float(np.ptp(losses) + np.abs(losses).max()) or 1.0
        low, high = probe(losses.min() - margin), probe(losses.max() + margin)
        gap = math.inf
        for _ in range(_ROUNDS):
            (left, left_value, below), (right, right_value, above) = low, high
            share = min(1.0, max(0.0, -below.rate / (above.rate - below.rate)))
            # Where the cuts from the two sides meet.
            meeting = right_value - left_value + below.rate * left - above.rate * right
            meeting /= below.rate - above.rate
            last_gap, gap = gap, min(left_value, right_value) - (left_value + below.rate * (meeting - left))
            if gap <= 1e-13 * (abs(left_value) + abs(right_value) + margin) or not left < meeting < right:
                break
            secant = left + share * (right - left)
            latest = probe(secant if smoothing and gap < last_gap / 4 and left < secant < right else meeting)
            low, high = (latest, high) if latest.worst.rate < 0 else (low, latest)
        return _Reweighting(
            below.weights + share * (above.weights - below.weights),
            below.coefficients + share * (above.coefficients - below.coefficients),
            below.smoothing_error + share * (above.smoothing_error - below.smoothing_error),
        )


def _combined(losses: SmoothedLosses, coefficients: Array) -> Array:
    """The smoothing error of `coefficients·losses`, followed by its gradient; shape (1 + n,)."""
    return np.concatenate(
        [[np.sum(coefficients * losses.smoothing_error)], losses.weighted_gradient(coefficients)]
    )
