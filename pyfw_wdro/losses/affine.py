"""Losses that are piecewise affine in the scenario, whose worst cases have closed forms."""

from abc import abstractmethod

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.losses.base import FlatLoss, SmoothedLosses
from pyfw_wdro.losses.protocols import HasGradXi, Nonsmooth, OnePerCoordinate
from pyfw_wdro.smoothing import highest


class PiecewiseLoss(HasGradXi):
    """`Σ_g max_j ⟨φ_gj(z), ξ_g⟩ + b_gj(z)`, over G groups of d numbers and J pieces."""

    groups = 1  # G: the terms of the sum, each of which sees its own `width / groups` numbers

    @abstractmethod
    def pieces(self, z: Array) -> tuple[Array, Array]:
        """`φ` (G, J, d) and `b` (G, J)."""

    @abstractmethod
    def vector_jacobian_product(self, z: Array, moments: Array, masses: Array) -> Array:
        """The gradient in `z` of `Σ ⟨φ, moments⟩ + b·masses`: (B, G, J, d) and (B, G, J) give (B, n)."""

    def piece_values(self, z: Array, points: Array) -> Array:
        """Shape (B, G, J)."""
        slopes, offsets = self.pieces(z)
        grouped = points.reshape(len(points), self.groups, -1).swapaxes(0, 1)
        return (grouped @ slopes.swapaxes(1, 2)).swapaxes(0, 1) + offsets

    def values(self, z: Array, points: Array) -> Array:
        return self.piece_values(z, points).max(axis=2).sum(axis=1)

    def grad_z(self, z: Array, points: Array) -> Array:
        values = self.piece_values(z, points)
        masses = np.eye(values.shape[2])[values.argmax(axis=2)]
        return self.vector_jacobian_product(
            z, masses[..., None] * points.reshape(len(points), self.groups, 1, -1), masses
        )

    def smoothed(self, z: Array, points: Array, smoothing: float) -> SmoothedLosses:
        pieces = self.piece_values(z, points)
        values, smoothing_error, choice = highest(pieces, smoothing)

        def pull(weights: Array) -> Array:
            mass, grouped = weights[:, None, None] * choice, points.reshape(len(points), self.groups, -1)
            return self.vector_jacobian_product(
                z, (mass.transpose(1, 2, 0) @ grouped.swapaxes(0, 1))[None], mass.sum(axis=0)[None]
            )[0]

        return SmoothedLosses(values, smoothing_error, pull)

    def grad_xi(self, z: Array, points: Array) -> Array:
        active = self.piece_values(z, points).argmax(axis=2)
        return self.pieces(z)[0][np.arange(self.groups), active].reshape(points.shape)


class AffineLoss(PiecewiseLoss):
    """`⟨φ(z), ξ⟩ + offset·z`: a single piece, whose worst case has a formula."""

    offset: Array | None = None

    @abstractmethod
    def features(self, z: Array) -> Array:
        """`φ(z)`, of shape (width,)."""

    @abstractmethod
    def grad_z(self, z: Array, points: Array) -> Array: ...

    def is_even(self, variances: Array) -> bool:
        """Whether `Σ variances·φ(z)²` is known to be the same for all 0/1 vectors with as many ones."""
        return False

    def certain(self, z: Array) -> float:
        return 0.0 if self.offset is None else float(self.offset @ z)

    def pieces(self, z: Array) -> tuple[Array, Array]:
        return self.features(z)[None, None], np.full((1, 1), self.certain(z))

    def vector_jacobian_product(self, z: Array, moments: Array, masses: Array) -> Array:
        gradients = self.grad_z(z, np.ascontiguousarray(moments[:, 0, 0]))
        return gradients if self.offset is None else gradients + (masses[:, 0] - 1) * self.offset

    def values(self, z: Array, points: Array) -> Array:
        return points @ self.features(z) + self.certain(z)

    def smoothed(self, z: Array, points: Array, smoothing: float) -> SmoothedLosses:
        def pull(weights: Array) -> Array:
            return self.vector_jacobian_product(
                z, (weights @ points)[None, None, None], np.full((1, 1, 1), weights.sum())
            )[0]

        return SmoothedLosses(self.values(z, points), 0.0, pull)

    def grad_xi(self, z: Array, points: Array) -> Array:
        return np.broadcast_to(self.features(z), points.shape)


class LinearCosts(AffineLoss, OnePerCoordinate):
    """An affine loss whose features are the decision itself: `ξᵀz`."""


class PairCosts(AffineLoss):
    """An affine loss whose features are the products `z_e·z_f`, laid out as in `pair_kernels`."""


class HasFeatureCuts(AffineLoss):
    """An affine loss whose features are convex and piecewise linear in the decision."""

    @abstractmethod
    def cuts(self, z: Array) -> tuple[Array, Array]:
        """A linear function below each feature that touches it at `z`: offsets (width,) and slopes (width, n)."""


def group_count(loss: FlatLoss) -> int:
    return loss.groups if isinstance(loss, PiecewiseLoss) else 1


def is_nonsmooth(loss: FlatLoss) -> bool:
    """Whether the loss has kinks in the decision that its `smoothed` rounds off."""
    return isinstance(loss, Nonsmooth) or (
        isinstance(loss, PiecewiseLoss) and not isinstance(loss, AffineLoss)
    )
