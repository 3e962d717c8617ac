"""A loss that is affine in the scenario. Unless a support stops some, all scenarios make the same move."""

import math

import numpy as np

from pyfw_wdro.arrays import Array, Shape
from pyfw_wdro.oracles.base import NO_DUAL, DiscreteDistribution, Evaluation
from pyfw_wdro.oracles.wasserstein.affine import AffineOracle
from pyfw_wdro.oracles.wasserstein.infinity.oracle import RobustLossOracle, refuse_multiplier
from pyfw_wdro.oracles.wasserstein.infinity.pieces import RobustPieces
from pyfw_wdro.scenarios.base import RowIndices, Scenarios
from pyfw_wdro.transport.ball import TransportBall


class CommonMoveOracle(AffineOracle):
    """The closed form, which ignores any support."""

    ball: TransportBall

    def __init__(
        self, data: Scenarios, shape: Shape, generator: np.random.Generator, ball: TransportBall
    ) -> None:
        super().__init__(data, shape, generator, ball, NO_DUAL)

    def worst_case(self, z: Array) -> DiscreteDistribution:
        nominal = self._nominal_distribution()
        return nominal._replace(shifts=nominal.shifts + self._shift(z))

    def turns_negative(self, z: Array) -> bool:
        return bool(self.data.lowest.min() >= 0 and (self.data.lowest + self._shift(z)).min() < 0)

    def _shift(self, z: Array) -> Array:
        return self.ball.radius * self.ball.best_direction(self.loss.features(z))[0]

    def _robust(self, size: float, multiplier: float | None) -> tuple[float, float, float, float]:
        refuse_multiplier(multiplier)
        return self.ball.radius * size, self.ball.radius, math.nan, math.nan


class BoundedCommonMoveOracle(CommonMoveOracle):
    """For norm 2 with a support. The closed form holds at a decision whose common move keeps every scenario inside."""

    title = "the closed form for an affine loss, or projections where the support binds"

    def __init__(
        self, data: Scenarios, shape: Shape, generator: np.random.Generator, ball: TransportBall
    ) -> None:
        super().__init__(data, shape, generator, ball)
        self.nonsmooth = True
        self._bounded = RobustLossOracle(data, shape, generator, ball, RobustPieces, exact=True)

    def evaluate(
        self, z: Array, rows: RowIndices = None, multiplier: float | None = None, smoothing: float = 0.0
    ) -> Evaluation:
        evaluate = super().evaluate if self._fits(z, smoothing) else self._bounded.evaluate
        return evaluate(z, rows, multiplier, smoothing)

    def value(self, z: Array) -> float:
        return super().value(z) if self._fits(z) else self._bounded.value(z)

    def minorant(self, z: Array) -> Array:
        return super().minorant(z) if self._fits(z) else self._bounded.minorant(z)

    def worst_case(self, z: Array) -> DiscreteDistribution:
        return super().worst_case(z) if self._fits(z) else self._bounded.worst_case(z)

    def turns_negative(self, z: Array) -> bool:
        return self._bounded.turns_negative(z)

    def _fits(self, z: Array, smoothing: float = 0.0) -> bool:
        """Whether the two oracles agree at `z`. Only the bounded one smooths a robust term below `smoothing`."""
        assert self.ball.support
        lower, upper = self.ball.support
        shift = self._shift(z)
        if smoothing and self.loss.features(z) @ shift < smoothing:
            return False
        return bool((self.data.lowest + shift >= lower).all() and (self.data.highest + shift <= upper).all())
