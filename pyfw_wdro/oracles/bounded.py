"""The exact oracle for an affine loss with a support, which tries the worst case without the support first."""

from dataclasses import replace

import numpy as np

from pyfw_wdro.ambiguity.geometry import Geometry
from pyfw_wdro.arrays import Array, Shape
from pyfw_wdro.data.scenarios import Data, Rows
from pyfw_wdro.losses.base import AffineLoss
from pyfw_wdro.oracles.base import Dual, Evaluation, Moved, Oracle
from pyfw_wdro.oracles.exact import AffineOracle
from pyfw_wdro.oracles.piecewise import PiecewiseOracle


class BoundedAffineOracle(Oracle):
    """For norm 2. A support only removes distributions, so a worst case that stays inside it is still the worst."""

    estimator = "exact"
    exact = True
    splits = False
    loss: AffineLoss

    def __init__(
        self, data: Data, shape: Shape, generator: np.random.Generator, geometry: Geometry, dual: Dual
    ) -> None:
        super().__init__(data, shape, generator)
        self.geometry = geometry
        self._free = AffineOracle(data, shape, generator, replace(geometry, support=None), dual)
        self._bound = PiecewiseOracle(data, shape, generator, geometry, dual)
        self.kinked = self._free.kinked

    def evaluate(self, z: Array, rows: Rows = None, multiplier: float | None = None) -> Evaluation:
        # The length of a move at a fixed multiplier has nothing to do with the radius, which `_fits` goes by.
        return self._oracle(multiplier is None and self._fits(z)).evaluate(z, rows, multiplier)

    def value(self, z: Array) -> float:
        return self._oracle(self._fits(z)).value(z)

    def minorant(self, z: Array) -> Array:
        return self._oracle(self._fits(z)).minorant(z)

    def worst_case(self, z: Array) -> Moved:
        return self._oracle(self._fits(z)).worst_case(z)

    def _fits(self, z: Array) -> bool:
        """Whether every scenario could make the longest move of the worst case without a support."""
        geometry = self.geometry
        assert geometry.support
        shift = geometry.longest_move(self.loss.tail) * geometry.steepest(self.loss.features(z))[0]
        lower, upper = geometry.support
        return bool((self.data.lowest + shift >= lower).all() and (self.data.highest + shift <= upper).all())

    def _oracle(self, free: bool) -> Oracle:
        """The one without the support, or the one with it. Both smooth the tail alike, so that they join up."""
        oracle, tail = self._free if free else self._bound, self.loss.tail
        # One ranks the scenarios by their losses, and the other by `boost` times those.
        oracle.temperature = self.temperature if free or not tail else self.temperature * tail.boost
        return oracle
