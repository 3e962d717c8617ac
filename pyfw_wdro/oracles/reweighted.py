"""The oracle of every reweighting set: losses go to the set, and its worst weights come back for the gradient."""

import math
from abc import abstractmethod
from typing import Any, NamedTuple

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

_ROUNDS = 100


class _Attack(NamedTuple):
    """The objective is `counted·losses + slack`. With a tail, that holds once `rate` is 0."""

    weights: Array
    counted: Array  # how much each loss counts, which in the tail is more than its weight
    smoothing_error: float
    rate: float = 0.0  # the objective's derivative in the tail's threshold


class ReweightingOracle(Oracle):
    """An exact oracle whose worst case gives the scenarios new weights, and moves none of them."""

    estimator = "exact"
    exact = True
    takes_batches = False

    def __init__(
        self, data: Scenarios, shape: Shape, generator: np.random.Generator, weigher: WorstWeights
    ) -> None:
        super().__init__(data, shape, generator)
        self._weigher = weigher
        self.nonsmooth = weigher.nonsmooth or bool(self.loss.tail) or is_nonsmooth(self.loss)

    def evaluate(self, z: Array, rows: RowIndices = None, multiplier: float | None = None) -> Evaluation:
        if multiplier is not None:
            raise UnsupportedError("Only a Wasserstein ball has a multiplier.")
        return self._evaluate(z)

    @abstractmethod
    def _evaluate(self, z: Array) -> Evaluation:
        """The value and the gradient under the worst weights, on all the scenarios."""


class ReweightedOracle(ReweightingOracle):
    title = "the worst weights for the losses of the scenarios"
    _found: SmoothedLosses | None = None  # at the latest z

    def _evaluate(self, z: Array) -> Evaluation:
        (losses, attack, extra), count = self._attack(z), self.data.count
        pulled = self.over_parts(ReweightedOracle._pulled, z, split=attack.counted[:count])
        gradient, blur = np.sum([each for each, _ in pulled], axis=0), sum(each for _, each in pulled)
        if extra:
            gradient += extra.pull(attack.counted[count:])
            blur += float(np.sum(attack.counted[count:] * extra.smoothing_error))
        value = float(attack.counted @ losses) + attack.smoothing_error
        return Evaluation(
            value, finite(self.loss, "grad_z", gradient), smoothing_error=attack.smoothing_error + blur
        )

    def value(self, z: Array) -> float:
        losses, attack, _ = self._attack(z)
        return float(attack.counted @ losses) + attack.smoothing_error

    def minorant(self, z: Array) -> Array:
        counted, extra, count = self._attack(z)[1].counted, self._weigher.extra, self.data.count
        return self.data.combine(counted[:count]) + (extra.combine(counted[count:]) if extra else 0)

    def worst_case(self, z: Array) -> DiscreteDistribution:
        weights, still, extra = self._attack(z)[1].weights, super().worst_case(z), self._weigher.extra
        parts = [still._replace(weights=weights[: self.data.count])]
        if extra:  # each of its points stands as the nearest scenario, moved
            own, others = self.data.all_points, extra.all_points
            origins = (np.vecdot(own, own) - 2 * others @ own.T).argmin(axis=1)
            parts.append(DiscreteDistribution(origins, weights[self.data.count :], others - own[origins]))
        return DiscreteDistribution.mixed([(1, part) for part in parts])

    def _attack(self, z: Array) -> tuple[Array, _Attack, SmoothedLosses | None]:
        self._found, weigher, tail = None, self._weigher, self.loss.tail
        extra = self.loss.smoothed(z, weigher.extra.all_points, self.smoothing) if weigher.extra else None
        losses = np.concatenate(
            [*self.over_parts(ReweightedOracle._losses, z), *(extra[:1] if extra else ())]
        )
        finite(self.loss, "value", losses)
        if tail:
            return losses, self._with_tail(losses, tail), extra
        weights, smoothing_error = weigher.weigh(losses, self.smoothing)
        return losses, _Attack(weights, weights, smoothing_error), extra

    def _smoothed(self, z: Array) -> SmoothedLosses:
        if self._found is None:
            check_time()
            self._found = self.loss.smoothed(z, self.data.all_points, self.smoothing)
        return self._found

    def _losses(self, z: Array) -> Array:
        return self._smoothed(z).values

    def _pulled(self, z: Array, counted: Array) -> tuple[Array, float]:
        found = self._smoothed(z)
        return found.pull(counted), float(np.sum(counted * found.smoothing_error))

    def _with_tail(self, losses: Array, tail: Tail) -> _Attack:
        """The best threshold, by a search on its convex objective. Mixing the two sides of it keeps a true tangent."""
        smoothing = self.smoothing

        def attack(threshold: float) -> tuple[float, float, _Attack]:
            excess, inside, blur = larger(np.zeros(()), losses - threshold, smoothing)
            weights, smoothing_error = self._weigher.weigh(
                tail.mean * losses + tail.boost * excess, smoothing
            )
            counted, rate = (
                weights * (tail.mean + tail.boost * inside),
                tail.weight - tail.boost * float(weights @ inside),
            )
            found = _Attack(weights, counted, smoothing_error + tail.boost * float(weights @ blur), rate)
            return threshold, float(counted @ losses) + found.smoothing_error + rate * threshold, found

        reach = smoothing + 1e-9 * float(np.ptp(losses) + np.abs(losses).max()) or 1.0
        low, high = attack(losses.min() - reach), attack(losses.max() + reach)
        gap = math.inf
        for _ in range(_ROUNDS):
            (left, left_value, first), (right, right_value, second) = low, high
            share = min(1.0, max(0.0, -first.rate / (second.rate - first.rate)))
            meeting = (right_value - left_value + first.rate * left - second.rate * right) / (
                first.rate - second.rate
            )
            last, gap = gap, min(left_value, right_value) - (left_value + first.rate * (meeting - left))
            if gap <= 1e-13 * (abs(left_value) + abs(right_value) + reach) or not left < meeting < right:
                break
            secant = left + share * (right - left)
            latest = attack(secant if smoothing and gap < last / 4 and left < secant < right else meeting)
            low, high = (latest, high) if latest[2].rate < 0 else (low, latest)
        sides: Any = zip(first, second, strict=True)
        return _Attack(*(one + share * (other - one) for one, other in sides))
