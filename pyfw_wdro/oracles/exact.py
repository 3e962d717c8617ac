"""Closed forms for a loss that is affine in the scenario, with or without a tail, where no support binds.

With `n = κ·‖φ‖_*`, the robust part of `F` is `constant(u) + n²/(4u)` at order 2, and `radius·n` at order 1.
"""

import numpy as np

from pyfw_wdro.ambiguity.geometry import Geometry
from pyfw_wdro.arrays import Array, Shape
from pyfw_wdro.data.scenarios import Data, Rows
from pyfw_wdro.errors import UnboundedError
from pyfw_wdro.losses.base import AffineLoss, Tail
from pyfw_wdro.oracles.base import Dual, Evaluation, Moved, Oracle
from pyfw_wdro.softening import top_weights


class AffineOracle(Oracle):
    """Without a `geometry` it is the empirical objective."""

    estimator = "exact"
    exact = True
    loss: AffineLoss

    def __init__(
        self, data: Data, shape: Shape, generator: np.random.Generator, geometry: Geometry | None, dual: Dual
    ) -> None:
        super().__init__(data, shape, generator)
        self.geometry, self.dual = geometry, dual
        self.smooths = dual.epsilon > 0
        self.kinked = bool(self.loss.tail) or (geometry is not None and geometry.norm != 2)
        self._mass = np.full((1, 1, 1), self.loss.tail.mass if self.loss.tail else 1.0)
        self.splits &= not self.loss.tail
        self._leverage = geometry.leverage(self.loss.tail) if geometry else 0.0

    def evaluate(self, z: Array, rows: Rows = None, multiplier: float | None = None) -> Evaluation:
        found = self._attack(z, rows, multiplier)
        found.grad_z = self.loss.pull_back(z, found.grad_z[None, None, None], self._mass)[0]
        return found

    def minorant(self, z: Array) -> Array:
        return self._attack(z, None, None).grad_z

    def _attack(self, z: Array, rows: Rows, multiplier: float | None) -> Evaluation:
        """The evaluation, with its gradient in `φ`."""
        features, geometry = self.loss.features(z), self.geometry
        centre, slack = self._centre(features, rows)
        value = float(features @ centre) + slack + self._mass.item() * self.loss.certain(z)
        if geometry is None:
            return Evaluation(value, centre, slack=slack)
        worst, corner = geometry.steepest(features, self.temperature / (geometry.radius * self._leverage))
        size = self._leverage * (float(features @ worst) + corner)
        robust, reach, u, spent = self._robust(size, multiplier)
        worst *= reach * self._leverage
        worst += centre
        slack += reach * self._leverage * corner
        return Evaluation(value + robust, worst, u - self.dual.floor, self.dual.budget - spent, slack=slack)

    def value(self, z: Array) -> float:
        features = self.loss.features(z)
        centre, slack = self._centre(features, None)
        robust = (
            self._robust(self._leverage * self.geometry.size(features), None)[0] if self.geometry else 0.0
        )
        return float(features @ centre) + slack + self._mass.item() * self.loss.certain(z) + robust

    def worst_case(self, z: Array) -> Moved:
        """All move one way. The tail, which counts for more, goes further; at order 1 it alone moves."""
        still, geometry, tail = super().worst_case(z), self.geometry, self.loss.tail
        if geometry is None:
            return still
        features = self.loss.features(z)
        step = geometry.radius * geometry.steepest(features)[0]
        if tail is None:
            return still._replace(shifts=still.shifts + step)
        inside = self._in_tail(features, tail)[0]
        lengths = (
            np.array(tail.factors) / self._leverage if geometry.order == 2 else [0, 1 / (1 - tail.level)]
        )
        roles = zip((1 - inside, inside), lengths, strict=True)
        return Moved.mixed(
            [
                (1, Moved(still.origins, share * still.weights, still.shifts + length * step))
                for share, length in roles
            ]
        )

    def turns_negative(self, z: Array) -> bool:
        if self.geometry is None or self.data.lowest.min() < 0:
            return False
        shift = self.geometry.steepest(self.loss.features(z))[0] * (self.geometry.radius / self._leverage)
        return bool((self.data.lowest + shift).min() < 0)

    def _centre(self, features: Array, rows: Rows) -> tuple[Array, float]:
        """The scenarios, weighted as the objective weights them at `features`; and the slack."""
        tail, mean = self.loss.tail, self.data.mean_of(rows)
        if tail is None:
            return mean, 0.0
        share = tail.boost / self.data.count
        weights, slack = self._in_tail(features, tail)
        return tail.mean * mean + share * self.data.combine(weights), share * slack

    def _in_tail(self, features: Array, tail: Tail) -> tuple[Array, float]:
        return top_weights(self.data.project(features), (1 - tail.level) * self.data.count, self.temperature)

    def _robust(self, size: float, multiplier: float | None) -> tuple[float, float, float, float]:
        """The robust part, its derivative in `size`, `u`, and the transport cost."""
        assert self.geometry
        dual = self.dual
        if self.geometry.order == 1:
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
