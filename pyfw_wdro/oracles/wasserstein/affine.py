"""Closed forms for a loss that is affine in the scenario, with or without a tail, where no support binds.

With `n = κ·‖φ‖_*`, the robust part of `F` is `constant(u) + n²/(4u)` at order 2, and `radius·n` at order 1.
"""

import numpy as np

from pyfw_wdro.arrays import Array, Shape
from pyfw_wdro.losses.affine import AffineLoss
from pyfw_wdro.oracles.base import DiscreteDistribution, Dual, Evaluation, Oracle, infinite_at
from pyfw_wdro.scenarios.base import RowIndices, Scenarios
from pyfw_wdro.scenarios.tails import mean_cvar_gradient, tail_shares
from pyfw_wdro.transport.ball import TransportBall


class AffineOracle(Oracle):
    """Without a `ball` it is the empirical objective."""

    title = "the closed form for a loss that is affine in the scenario"
    estimator = "exact"
    exact = True
    loss: AffineLoss

    def __init__(
        self,
        data: Scenarios,
        shape: Shape,
        generator: np.random.Generator,
        ball: TransportBall | None,
        dual: Dual,
    ) -> None:
        super().__init__(data, shape, generator)
        self.ball, self.dual = ball, dual
        self.entropic = dual.epsilon > 0
        self.nonsmooth = bool(self.loss.tail) or (ball is not None and ball.norm != 2)
        self._mass = np.full((1, 1, 1), self.loss.tail.mass if self.loss.tail else 1.0)
        self.takes_batches &= not self.loss.tail
        self._leverage = ball.leverage(self.loss.tail) if ball else 0.0

    def evaluate(
        self, z: Array, rows: RowIndices = None, multiplier: float | None = None, smoothing: float = 0.0
    ) -> Evaluation:
        found = self._in_features(z, rows, multiplier, smoothing)
        found.grad_z = self.loss.vector_jacobian_product(z, found.grad_z[None, None, None], self._mass)[0]
        return found

    def minorant(self, z: Array) -> Array:
        return self._in_features(z, None, None, 0.0).grad_z

    def _in_features(
        self, z: Array, rows: RowIndices, multiplier: float | None, smoothing: float
    ) -> Evaluation:
        """The evaluation, with its gradient in the features `φ` and not yet in `z`."""
        features, ball = self.loss.features(z), self.ball
        centre, smoothing_error = self._nominal(features, rows, smoothing)
        value = float(features @ centre) + smoothing_error + self._mass.item() * self.loss.constant_term(z)
        if ball is None:
            return Evaluation(value, centre, smoothing_error=smoothing_error)
        worst, norm_error = ball.best_direction(features, smoothing / (ball.radius * self._leverage))
        size = self._leverage * (float(features @ worst) + norm_error)
        robust, length, u, spent = self._robust(size, multiplier)
        worst *= length * self._leverage
        worst += centre
        smoothing_error += length * self._leverage * norm_error
        return Evaluation(
            value + robust,
            worst,
            u - self.dual.floor,
            self.dual.budget - spent,
            smoothing_error=smoothing_error,
        )

    def value(self, z: Array) -> float:
        features = self.loss.features(z)
        centre, smoothing_error = self._nominal(features, None, 0.0)
        robust = self._robust(self._leverage * self.ball.dual_norm(features), None)[0] if self.ball else 0.0
        return (
            float(features @ centre)
            + smoothing_error
            + self._mass.item() * self.loss.constant_term(z)
            + robust
        )

    def worst_case(self, z: Array) -> DiscreteDistribution:
        """All scenarios move in one direction. Those in the tail go further, and at order 1 only they move."""
        nominal, ball, tail = self._nominal_distribution(), self.ball, self.loss.tail
        if ball is None:
            return nominal
        features = self.loss.features(z)
        step = ball.radius * ball.best_direction(features)[0]
        if tail is None:
            return nominal._replace(shifts=nominal.shifts + step)
        in_tail = tail_shares(self.data.project(features), tail.level, self.data.relative_weights)[0]
        lengths = np.array(tail.factors) / self._leverage if ball.order == 2 else [0, 1 / (1 - tail.level)]
        body_and_tail = [
            nominal._replace(weights=share * nominal.weights, shifts=nominal.shifts + length * step)
            for share, length in zip((1 - in_tail, in_tail), lengths, strict=True)
        ]
        return DiscreteDistribution.mixed([(1, each) for each in body_and_tail])

    def turns_negative(self, z: Array) -> bool:
        if self.ball is None or self.data.lowest.min() < 0:
            return False
        shift = self.ball.best_direction(self.loss.features(z))[0] * (self.ball.radius / self._leverage)
        return bool((self.data.lowest + shift).min() < 0)

    def _nominal(self, features: Array, rows: RowIndices, smoothing: float) -> tuple[Array, float]:
        """The gradient in `features` of the objective without ambiguity, and its smoothing error."""
        if self.loss.tail is None:
            return self.data.mean_of(rows), 0.0
        return mean_cvar_gradient(self.data, features, self.loss.tail, smoothing)

    def _robust(self, size: float, multiplier: float | None) -> tuple[float, float, float, float]:
        """The robust part, its derivative in `size`, `u`, and the transport cost."""
        assert self.ball
        dual = self.dual
        if self.ball.order == 1:
            if multiplier is None:
                return dual.budget * size, dual.budget, size, dual.budget
            if multiplier < size:
                raise infinite_at(multiplier)
            return dual.budget * multiplier, 0.0, multiplier, 0.0
        u = dual.best(size) if multiplier is None else multiplier + dual.floor
        if size and not u:
            raise infinite_at(u)
        length = size / (2 * u) if u else 0.0
        return dual.constant(u) + size * length / 2, length, u, dual.dimension * dual.variance(u) + length**2
