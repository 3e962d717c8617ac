"""The negative of a loss: `Problem(sense="max")` maximises a gain `f` by minimising `−f`.

Negation turns a maximum of pieces into a minimum, and a convex function into a concave one. So `−f` starts out with no
structure, and inherits only the protocols that are listed here as independent of the sign.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any

from pyfw_wdro.arrays import Array, Shape
from pyfw_wdro.labels import Labels, NamesDecision, decision_labels
from pyfw_wdro.losses.affine import AffineLoss, CoordinateCosts, LinearCosts, PairCosts, SelectedCosts
from pyfw_wdro.losses.base import FlatLoss, Labeller, Loss, SmoothedLosses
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
    class_count,
    is_thread_safe,
    program_cost,
)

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
        if isinstance(gain, Negatable):
            return gain.negated().flatten(decision, scenario).with_tail(gain.tail)
        return negation_of(gain, convex=isinstance(gain, CoordinateCosts)).with_tail(gain.tail)


def negation_of(gain: FlatLoss, *, convex: bool) -> FlatLoss:
    """`−gain`, from the gain's own values and gradients. `convex` declares that the gain is concave in the decision."""
    if isinstance(gain, AffineLoss):
        bases: list[type] = [_AffineNegation]
    else:
        bases = [_GeneralNegationWithGradXi if isinstance(gain, HasGradXi) else _GeneralNegation]
    bases += [protocol for protocol in _SIGN_FREE if isinstance(gain, protocol)]
    return _class_with(*bases)(gain, convex)


@cache
def _class_with(*bases: type) -> type:
    """A loss declares its protocols by inheritance, so each combination of them needs a class."""
    return type("Negation", bases, {})


class _Negation(Negatable):
    """What `−f` shares with `f`: its names, its sizes and the layout of its points."""

    def __init__(self, gain: FlatLoss, convex: bool) -> None:
        self._gain, self.convex = gain, convex
        self.name, self.width, self.default_radius = gain.name, gain.width, gain.default_radius
        self.classes, self.program_cost = class_count(gain), program_cost(gain)
        self.thread_safe = is_thread_safe(gain)

    def negated(self) -> FlatLoss:
        return self._gain

    def fold_largest(self, scenario: Array) -> Array:
        return self._gain.fold_largest(scenario)

    def notes(self, z: Array, chunks: Iterable[Array]) -> list[str]:
        return self._gain.notes(z, chunks)

    def label(self, entry: Shape, decision_label: Labeller) -> str:
        return self._gain.label(entry, decision_label)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle cannot find a class of `_class_with` by name, so it stores the bases."""
        return _blank, type(self).__bases__, vars(self)


def _blank(*bases: type) -> object:
    return object.__new__(_class_with(*bases))


class _AffineNegation(_Negation, AffineLoss):
    """`⟨φ(z), −ξ⟩ − offset·z − constant`. The points are the negated scenarios, so the features stay as they are."""

    _gain: AffineLoss

    def __init__(self, gain: AffineLoss, convex: bool) -> None:
        super().__init__(gain, convex)
        self.offset = None if gain.offset is None else -gain.offset
        self.constant = -gain.constant
        if isinstance(gain, SelectedCosts):
            self.columns = gain.columns

    def fold(self, batch: Array) -> Array:
        return -self._gain.fold(batch)

    def unfold(self, shifts: Array, shares: Array) -> Array:
        return self._gain.unfold(-shifts, shares)

    def features(self, z: Array) -> Array:
        return self._gain.features(z)

    def grad_z(self, z: Array, points: Array) -> Array:
        if self.offset is None:  # the gradient is linear in the points, so the two signs cancel
            return self._gain.grad_z(z, points)
        return -self._gain.grad_z(z, -points)

    def has_constant_norm(self, variances: Array) -> bool:
        return self._gain.has_constant_norm(variances)

    def notes(self, z: Array, chunks: Iterable[Array]) -> list[str]:
        return self._gain.notes(z, (-chunk for chunk in chunks))


class _GeneralNegation(_Negation):
    """The points are those of the gain. The values and the gradients change sign."""

    def fold(self, batch: Array) -> Array:
        return self._gain.fold(batch)

    def unfold(self, shifts: Array, shares: Array) -> Array:
        return self._gain.unfold(shifts, shares)

    def values(self, z: Array, points: Array) -> Array:
        return -self._gain.values(z, points)

    def grad_z(self, z: Array, points: Array) -> Array:
        return -self._gain.grad_z(z, points)

    def summed_gradient(self, z: Array, points: Array) -> Array:
        return -self._gain.summed_gradient(z, points)

    def weighted_gradient(self, z: Array, points: Array, weights: Array) -> Array:
        return -self._gain.weighted_gradient(z, points, weights)

    def without_copies(self) -> FlatLoss:
        return self._replaced(_gain=self._gain.without_copies())

    def smoothed(self, z: Array, points: Array, smoothing: float) -> SmoothedLosses:
        """Not smoothed: the gain's smoothing error has the wrong sign for its negative."""
        gains = self._gain.smoothed(z, points, 0.0)
        return SmoothedLosses(-gains.values, 0.0, lambda weights: -gains.weighted_gradient(weights))


class _GeneralNegationWithGradXi(_GeneralNegation, HasGradXi):
    _gain: HasGradXi

    def grad_xi(self, z: Array, points: Array) -> Array:
        return -self._gain.grad_xi(z, points)
