"""The closed form for a loss that is affine in the scenario: `F = constant(u) + mean f + φᵀΣφ/(4u)`."""

import math

import numpy as np

from pyfw_wdro.ambiguity.metric import Metric
from pyfw_wdro.arrays import Array, Shape
from pyfw_wdro.errors import UnboundedError
from pyfw_wdro.losses.base import AffineLoss
from pyfw_wdro.oracles.base import Dual, Evaluation, Oracle
from pyfw_wdro.oracles.data import Data, Rows


class ExactOracle(Oracle):
    estimator = "exact"
    exact = True
    loss: AffineLoss

    def __init__(
        self, data: Data, shape: Shape, generator: np.random.Generator, metric: Metric, dual: Dual
    ) -> None:
        super().__init__(data, shape, generator)
        self.metric, self.dual = metric, dual
        self.smooths = dual.epsilon > 0

    def evaluate(self, z: Array, rows: Rows = None, multiplier: float | None = None) -> Evaluation:
        dual, mean, features = self.dual, self.data.mean_of(rows), self.loss.features(z)
        spread, loading = self.metric.spread(features)
        u = self._best(spread) if multiplier is None else multiplier + dual.floor
        if spread and not u:
            raise UnboundedError(
                "Without epsilon, F is infinite at multiplier=0. Pass a positive multiplier."
            )
        reach = 1 / (2 * u) if u else 0.0
        worst = self.metric.stretch(features, loading)
        worst *= reach
        worst += mean
        return Evaluation(
            value=dual.constant(u) + float(features @ mean) + spread * reach / 2,
            grad_z=self.loss.gradients(z, worst[None])[0],
            multiplier=u - dual.floor,
            grad_multiplier=dual.budget - dual.dimension * dual.variance(u) - spread * reach**2,
        )

    def value(self, z: Array) -> float:
        features = self.loss.features(z)
        spread, _ = self.metric.spread(features)
        u = self._best(spread)
        return self.dual.constant(u) + float(features @ self.data.mean_of(None)) + (u and spread / (4 * u))

    def turns_negative(self, z: Array) -> bool:
        features = self.loss.features(z)
        spread, loading = self.metric.spread(features)
        if not spread or self.data.lowest.min() < 0:
            return False
        shift = self.metric.stretch(features, loading) * math.sqrt(self.dual.budget / spread)
        return bool((self.data.lowest + shift).min() < 0)

    def _best(self, spread: float) -> float:
        half = self.dual.epsilon * self.dual.dimension / 2
        best = (half + math.sqrt(half**2 + self.dual.budget * spread)) / (2 * self.dual.budget)
        return max(best, self.dual.floor)
