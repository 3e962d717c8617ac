"""The exact oracle for an affine loss with a support, which tries the worst case without the support first."""

from dataclasses import replace

import numpy as np

from pyfw_wdro.arrays import Array, Shape
from pyfw_wdro.losses.affine import AffineLoss
from pyfw_wdro.oracles.base import DiscreteDistribution, Dual, Evaluation, Oracle
from pyfw_wdro.oracles.wasserstein.affine import AffineOracle
from pyfw_wdro.oracles.wasserstein.piecewise import PiecewiseOracle
from pyfw_wdro.scenarios.base import RowIndices, Scenarios
from pyfw_wdro.transport.ball import TransportBall


class BoundedAffineOracle(Oracle):
    """For norm 2. A support only removes distributions, so a worst case that stays inside it is still the worst."""

    title = "the closed form for an affine loss, or projections where the support binds"
    estimator = "exact"
    exact = True
    takes_batches = False
    loss: AffineLoss

    def __init__(
        self, data: Scenarios, shape: Shape, generator: np.random.Generator, ball: TransportBall, dual: Dual
    ) -> None:
        super().__init__(data, shape, generator)
        self.ball = ball
        self._free = AffineOracle(data, shape, generator, replace(ball, support=None), dual)
        self._confined = PiecewiseOracle(data, shape, generator, ball, dual)
        self.nonsmooth = self._free.nonsmooth

    def evaluate(
        self, z: Array, rows: RowIndices = None, multiplier: float | None = None, smoothing: float = 0.0
    ) -> Evaluation:
        # `_fits` goes by the radius, which says nothing about the length of a move at a fixed multiplier.
        if multiplier is None and self._fits(z):
            return self._free.evaluate(z, rows, None, smoothing)
        # One oracle ranks the scenarios by their losses, and the other by `excess_weight` times those. Scaling
        # the smoothing
        # alike keeps the function continuous where it switches between them.
        if self.loss.tail:
            smoothing *= self.loss.tail.excess_weight
        return self._confined.evaluate(z, rows, multiplier, smoothing)

    def value(self, z: Array) -> float:
        return self._oracle(z).value(z)

    def minorant(self, z: Array) -> Array:
        return self._oracle(z).minorant(z)

    def worst_case(self, z: Array) -> DiscreteDistribution:
        return self._oracle(z).worst_case(z)

    def _fits(self, z: Array) -> bool:
        """Whether every scenario could make the longest move of the worst case without a support."""
        ball = self.ball
        assert ball.support
        shift = ball.longest_move(self.loss.tail) * ball.best_direction(self.loss.features(z))[0]
        lower, upper = ball.support
        return bool((self.data.lowest + shift >= lower).all() and (self.data.highest + shift <= upper).all())

    def _oracle(self, z: Array) -> Oracle:
        return self._free if self._fits(z) else self._confined
