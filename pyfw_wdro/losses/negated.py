"""The negative of a loss: `Problem(sense="max")` maximises a gain `f` by minimising `−f`.

Negation turns a maximum of pieces into a minimum, and a convex function into a concave one. So `−f` starts out with no
structure, and inherits only the protocols that are listed here as independent of the sign.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from pyfw_wdro.arrays import Array, Shape
from pyfw_wdro.labels import Labels, NamesDecision, decision_labels
from pyfw_wdro.losses.affine import AffineLoss, CoordinateCosts, LinearCosts, PairCosts, SelectedCosts
from pyfw_wdro.losses.base import FlatLoss, Loss, SmoothedLosses
from pyfw_wdro.losses.charged import Charged, charged
from pyfw_wdro.losses.protocols import (
    HasGradXi,
    Labelled,
    Location,
    MayBeThreadSafe,
    Negatable,
    NonnegativeScenarios,
    OnePerCoordinate,
    PositiveScenarios,
    SolvesPrograms,
)
from pyfw_wdro.losses.wrappers import Wrapper, class_with

_SIGN_FREE = (
    LinearCosts,
    SelectedCosts,
    PairCosts,
    OnePerCoordinate,
    NonnegativeScenarios,
    PositiveScenarios,
    Location,
    Labelled,
    SolvesPrograms,
    MayBeThreadSafe,
)


@dataclass(frozen=True)
class Negated(Loss, NamesDecision):
    """`−loss`. The tail of a `MeanCVaR` becomes that of `−loss`, which is the low end of the gain."""

    loss: Loss

    def decision_labels(self, shape: Shape) -> Labels | None:
        return decision_labels(self.loss, shape)

    def flatten(self, decision: Shape, scenario: Shape) -> FlatLoss:
        gain = self.loss.flatten(decision, scenario)
        if isinstance(gain, Charged):  # transaction costs are costs in either sense
            return charged(_negative(gain.inner, decision, scenario), gain.charge).with_tail(gain.tail)
        return _negative(gain, decision, scenario).with_tail(gain.tail)


def _negative(gain: FlatLoss, decision: Shape, scenario: Shape) -> FlatLoss:
    if isinstance(gain, Negatable):
        return gain.negated().flatten(decision, scenario)
    return negation_of(gain, convex=isinstance(gain, CoordinateCosts))


def negation_of(gain: FlatLoss, *, convex: bool) -> FlatLoss:
    """`−gain`, from the gain's own values and gradients. `convex` declares that the gain is concave in the decision."""
    if isinstance(gain, AffineLoss):
        bases: list[type] = [_AffineNegation]
    else:
        bases = [_GeneralNegationWithGradXi if isinstance(gain, HasGradXi) else _GeneralNegation]
    bases += [protocol for protocol in _SIGN_FREE if isinstance(gain, protocol)]
    return class_with(*bases)(gain, convex)


class _Negation(Wrapper, Negatable):
    """`−inner`, where `inner` is the gain."""

    def negated(self) -> FlatLoss:
        return self.inner


class _AffineNegation(_Negation, AffineLoss):
    """`⟨φ(z), −ξ⟩ − offset·z − constant`. The points are the negated scenarios, so the features stay as they are."""

    inner: AffineLoss

    def __init__(self, gain: AffineLoss, convex: bool) -> None:
        super().__init__(gain, convex)
        self.offset = None if gain.offset is None else -gain.offset
        self.constant = -gain.constant
        if isinstance(gain, SelectedCosts):
            self.columns = gain.columns

    def fold(self, batch: Array) -> Array:
        return -self.inner.fold(batch)

    def unfold(self, shifts: Array, shares: Array) -> Array:
        return self.inner.unfold(-shifts, shares)

    def features(self, z: Array) -> Array:
        return self.inner.features(z)

    def grad_z(self, z: Array, points: Array) -> Array:
        if self.offset is None:  # the gradient is linear in the points, so the two signs cancel
            return self.inner.grad_z(z, points)
        return -self.inner.grad_z(z, -points)

    def has_constant_norm(self, variances: Array) -> bool:
        return self.inner.has_constant_norm(variances)

    def notes(self, z: Array, chunks: Iterable[Array]) -> list[str]:
        return self.inner.notes(z, (-chunk for chunk in chunks))


class _GeneralNegation(_Negation):
    """The points are those of the gain. The values and the gradients change sign."""

    def values(self, z: Array, points: Array) -> Array:
        return -self.inner.values(z, points)

    def grad_z(self, z: Array, points: Array) -> Array:
        return -self.inner.grad_z(z, points)

    def summed_gradient(self, z: Array, points: Array) -> Array:
        return -self.inner.summed_gradient(z, points)

    def weighted_gradient(self, z: Array, points: Array, weights: Array) -> Array:
        return -self.inner.weighted_gradient(z, points, weights)

    def without_copies(self) -> FlatLoss:
        return self._replaced(inner=self.inner.without_copies())

    def smoothed(self, z: Array, points: Array, smoothing: float) -> SmoothedLosses:
        """Not smoothed: the gain's smoothing error has the wrong sign for its negative."""
        gains = self.inner.smoothed(z, points, 0.0)
        return SmoothedLosses(-gains.values, 0.0, lambda weights: -gains.weighted_gradient(weights))


class _GeneralNegationWithGradXi(_GeneralNegation, HasGradXi):
    inner: HasGradXi

    def grad_xi(self, z: Array, points: Array) -> Array:
        return -self.inner.grad_xi(z, points)
