"""What a loss is to users, and the flat form in which oracles see it."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from pyfw_wdro.arrays import Array, Shape

Labeller = Callable[[int], str]


class FlatLoss(ABC):
    """A loss fitted to one problem's shapes: `z` is (n,), and a scenario is a point of `width` numbers."""

    name: str
    width: int
    convex: bool  # in z, for every scenario
    has_slopes = True

    def fold(self, batch: Array) -> Array:
        """Scenarios (B, …) as points (B, width). Linear: it adds up entries that the loss cannot tell apart."""
        return batch.reshape(len(batch), -1)

    @abstractmethod
    def values(self, z: Array, points: Array) -> Array:
        """Shape (B,)."""

    @abstractmethod
    def gradients(self, z: Array, points: Array) -> Array:
        """In `z`; shape (B, n)."""

    @abstractmethod
    def slopes(self, z: Array, points: Array) -> Array:
        """In the point; shape (B, width)."""

    def label(self, entry: Shape, decision_label: Labeller) -> str:
        """What to call one entry of a scenario in a message."""
        return f"entry {entry[0] if len(entry) == 1 else entry}"


class AffineLoss(FlatLoss):
    """`f(z, ξ) = ⟨φ(z), ξ⟩`, whose worst case has a formula."""

    pairwise = False  # φ(z) is z itself or, if true, the products z_e·z_f laid out as in `pair_kernels`

    @abstractmethod
    def features(self, z: Array) -> Array:
        """`φ(z)`, of shape (width,)."""

    def values(self, z: Array, points: Array) -> Array:
        return points @ self.features(z)

    def slopes(self, z: Array, points: Array) -> Array:
        return np.broadcast_to(self.features(z), points.shape)

    @abstractmethod
    def is_even(self, variances: Array) -> bool:
        """Whether `Σ variances·φ(z)²` is the same for all 0/1 vectors with as many ones."""


class Loss(ABC):
    """The cost `f(z, ξ)` of decision `z` in scenario `ξ`."""

    @abstractmethod
    def flatten(self, decision: Shape, scenario: Shape) -> FlatLoss:
        """The flat form for these shapes. Refuses shapes that do not fit."""
