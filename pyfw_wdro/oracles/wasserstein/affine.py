"""Closed forms for a loss that is affine in the scenario, with or without a tail, where no support binds.

With `n = κ·‖φ‖_*`, the robust part of `F` is `constant(u) + n²/(4u)` at order 2, and `radius·n` at order 1.
"""

import numpy as np

from pyfw_wdro.arrays import Array, Shape
from pyfw_wdro.errors import UnboundedError
from pyfw_wdro.losses.affine import AffineLoss
from pyfw_wdro.losses.base import Tail
from pyfw_wdro.oracles.base import DiscreteDistribution, Dual, Evaluation, Oracle
from pyfw_wdro.scenarios.base import RowIndices, Scenarios
from pyfw_wdro.smoothing import top_weights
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

    def evaluate(self, z: Array, rows: RowIndices = None, multiplier: float | None = None) -> Evaluation:
        found = self._attack(z, rows, multiplier)
        found.grad_z = self.loss.vector_jacobian_product(z, found.grad_z[None, None, None], self._mass)[0]
        return found

    def minorant(self, z: Array) -> Array:
        return self._attack(z, None, None).grad_z

    def _attack(self, z: Array, rows: RowIndices, multiplier: float | None) -> Evaluation:
        """The evaluation, with its gradient in `φ`."""
        features, ball = self.loss.features(z), self.ball
        centre, smoothing_error = self._centre(features, rows)
        value = float(features @ centre) + smoothing_error + self._mass.item() * self.loss.certain(z)
        if ball is None:
            return Evaluation(value, centre, smoothing_error=smoothing_error)
        worst, corner = ball.steepest(features, self.smoothing / (ball.radius * self._leverage))
        size = self._leverage * (float(features @ worst) + corner)
        robust, reach, u, spent = self._robust(size, multiplier)
        worst *= reach * self._leverage
        worst += centre
        smoothing_error += reach * self._leverage * corner
        return Evaluation(
            value + robust,
            worst,
            u - self.dual.floor,
            self.dual.budget - spent,
            smoothing_error=smoothing_error,
        )

    def value(self, z: Array) -> float:
        features = self.loss.features(z)
        centre, smoothing_error = self._centre(features, None)
        robust = self._robust(self._leverage * self.ball.size(features), None)[0] if self.ball else 0.0
        return float(features @ centre) + smoothing_error + self._mass.item() * self.loss.certain(z) + robust

    def worst_case(self, z: Array) -> DiscreteDistribution:
        """All move one way. The tail, which counts for more, goes further; at order 1 it alone moves."""
        still, ball, tail = super().worst_case(z), self.ball, self.loss.tail
        if ball is None:
            return still
        features = self.loss.features(z)
        step = ball.radius * ball.steepest(features)[0]
        if tail is None:
            return still._replace(shifts=still.shifts + step)
        inside = self._in_tail(features, tail)[0]
        lengths = np.array(tail.factors) / self._leverage if ball.order == 2 else [0, 1 / (1 - tail.level)]
        roles = zip((1 - inside, inside), lengths, strict=True)
        return DiscreteDistribution.mixed(
            [
                (1, DiscreteDistribution(still.origins, share * still.weights, still.shifts + length * step))
                for share, length in roles
            ]
        )

    def turns_negative(self, z: Array) -> bool:
        if self.ball is None or self.data.lowest.min() < 0:
            return False
        shift = self.ball.steepest(self.loss.features(z))[0] * (self.ball.radius / self._leverage)
        return bool((self.data.lowest + shift).min() < 0)

    def _centre(self, features: Array, rows: RowIndices) -> tuple[Array, float]:
        """The scenarios, weighted as the objective weights them at `features`; and the slack."""
        tail, mean = self.loss.tail, self.data.mean_of(rows)
        if tail is None:
            return mean, 0.0
        share = tail.boost / self.data.count
        weights, smoothing_error = self._in_tail(features, tail)
        return tail.mean * mean + share * self.data.combine(weights), share * smoothing_error

    def _in_tail(self, features: Array, tail: Tail) -> tuple[Array, float]:
        return top_weights(self.data.project(features), (1 - tail.level) * self.data.count, self.smoothing)

    def _robust(self, size: float, multiplier: float | None) -> tuple[float, float, float, float]:
        """The robust part, its derivative in `size`, `u`, and the transport cost."""
        assert self.ball
        dual = self.dual
        if self.ball.order == 1:
            if multiplier is None:
                return dual.budget * size, dual.budget, size, dual.budget
            if multiplier >= size:
                return dual.budget * multiplier, 0.0, multiplier, 0.0
        else:
            u = dual.best(size) if multiplier is None else multiplier + dual.floor
            if u or not size:
                reach = size / (2 * u) if u else 0.0
                return (
                    dual.constant(u) + size * reach / 2,
                    reach,
                    u,
                    dual.dimension * dual.variance(u) + reach**2,
                )
        raise UnboundedError(
            f"F is infinite at multiplier={multiplier:g}. Raise it, or leave it to the oracle."
        )
