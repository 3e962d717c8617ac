"""The flat form of a loss plus a certain cost that depends only on the decision. It keeps the loss's structure."""

from collections.abc import Iterable

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.errors import UnsupportedError
from pyfw_wdro.linear.distance import WeightedDistance
from pyfw_wdro.losses.affine import AffineLoss, LinearCosts, PairCosts, PiecewiseLoss, SelectedCosts
from pyfw_wdro.losses.base import FlatLoss, SmoothedLosses
from pyfw_wdro.losses.protocols import (
    HasGradXi,
    Labelled,
    MayBeThreadSafe,
    NonnegativeScenarios,
    Nonsmooth,
    OnePerCoordinate,
    PositiveScenarios,
    SolvesPrograms,
)
from pyfw_wdro.losses.wrappers import Wrapper, class_with

_KEPT = (LinearCosts, SelectedCosts, OnePerCoordinate, MayBeThreadSafe)
# These have oracles or algorithms of their own, which read the loss's data and would miss the charge.
_REFUSED = (PairCosts, Labelled, SolvesPrograms, NonnegativeScenarios, PositiveScenarios)


def charged(loss: FlatLoss, charge: WeightedDistance) -> FlatLoss:
    """`loss + charge` in every scenario."""
    if isinstance(loss, _REFUSED):
        raise UnsupportedError(
            f"{loss.name} takes no TransactionCosts. Limit the change with constraints.Turnover instead."
        )
    kinds = (
        (AffineLoss, _ChargedAffine),
        (PiecewiseLoss, _ChargedPiecewise),
        (HasGradXi, _ChargedWithGradXi),
        (FlatLoss, Charged),
    )
    kind = next(wrapper for structure, wrapper in kinds if isinstance(loss, structure))
    return class_with(kind, *(each for each in _KEPT if isinstance(loss, each)))(loss, charge)


class Charged(Wrapper, Nonsmooth):
    """`inner + charge`."""

    def __init__(self, inner: FlatLoss, charge: WeightedDistance) -> None:
        super().__init__(inner, inner.convex)
        self.charge = charge

    def values(self, z: Array, points: Array) -> Array:
        return self.inner.values(z, points) + self.charge.value(z)

    def grad_z(self, z: Array, points: Array) -> Array:
        return self.inner.grad_z(z, points) + self.charge.subgradient(z)

    def summed_gradient(self, z: Array, points: Array) -> Array:
        return self.inner.summed_gradient(z, points) + len(points) * self.charge.subgradient(z)

    def smoothed(self, z: Array, points: Array, smoothing: float) -> SmoothedLosses:
        losses = self.inner.smoothed(z, points, smoothing)
        cost, gradient, error = self.charge.smoothed(z, smoothing)
        return SmoothedLosses(
            losses.values + cost,
            losses.smoothing_error + error,
            lambda weights: losses.weighted_gradient(weights) + weights.sum() * gradient,
        )

    def notes(self, z: Array, chunks: Iterable[Array]) -> list[str]:
        turnover = np.abs(z - self.charge.centre).sum()
        cost = (
            f"A turnover of {turnover:.4g} costs {self.charge.value(z):.4g}, which counts in every scenario."
        )
        return [*self.inner.notes(z, chunks), cost]


class _ChargedWithGradXi(Charged, HasGradXi):
    inner: HasGradXi

    def grad_xi(self, z: Array, points: Array) -> Array:
        return self.inner.grad_xi(z, points)


class _ChargedPiecewise(_ChargedWithGradXi, PiecewiseLoss):
    """Each piece of the first group carries the charge."""

    inner: PiecewiseLoss

    def __init__(self, inner: PiecewiseLoss, charge: WeightedDistance) -> None:
        super().__init__(inner, charge)
        self.groups = inner.groups

    def pieces(self, z: Array) -> tuple[Array, Array]:
        slopes, offsets = self.inner.pieces(z)
        offsets = np.array(offsets, float)
        offsets[0] += self.charge.value(z)
        return slopes, offsets

    def vector_jacobian_product(self, z: Array, moments: Array, masses: Array) -> Array:
        charges = np.outer(masses[:, 0].sum(axis=1), self.charge.subgradient(z))
        return self.inner.vector_jacobian_product(z, moments, masses) + charges


class _ChargedAffine(_ChargedPiecewise, AffineLoss):
    inner: AffineLoss

    def __init__(self, inner: AffineLoss, charge: WeightedDistance) -> None:
        super().__init__(inner, charge)
        self.offset, self.constant = inner.offset, inner.constant
        if isinstance(inner, SelectedCosts):
            self.columns = inner.columns

    def features(self, z: Array) -> Array:
        return self.inner.features(z)

    def constant_term(self, z: Array) -> float:
        return self.inner.constant_term(z) + self.charge.value(z)

    def has_constant_norm(self, variances: Array) -> bool:
        return self.inner.has_constant_norm(variances)
