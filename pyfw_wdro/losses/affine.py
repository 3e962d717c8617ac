"""Losses that are piecewise affine in the scenario, whose worst cases have closed forms."""

from abc import abstractmethod

import numpy as np

from pyfw_wdro.arrays import Array, Indices, as_numbers, check_count
from pyfw_wdro.errors import InputError, NonFiniteError
from pyfw_wdro.losses.base import FlatLoss, SmoothedLosses
from pyfw_wdro.losses.guards import guard, with_shape
from pyfw_wdro.losses.protocols import HasGradXi, Nonsmooth, OnePerCoordinate
from pyfw_wdro.smoothing import highest


class PiecewiseLoss(HasGradXi):
    """A loss that is piecewise affine in the scenario: `max_j ⟨φ_j(z), ξ⟩ + b_j(z)`. Its worst case is exact.

    A subclass gives `pieces` and `vector_jacobian_product`, and can then be passed to `Problem`. The slopes `φ` and the
    offsets `b` may depend on the decision in any way. The other attributes and the checks are those of `FlatLoss`.

    Attributes
    ----------
    groups : int
        G, which is 1 by default. With more, a scenario is cut into G runs of `d = width / G` numbers. Each run has its
        own J pieces, and the loss is the sum of the G maxima.
    convex : bool
        True promises that the loss is convex in `z` for every scenario that the ambiguity set reaches. With the exact
        worst case, that lets a solve end as "optimal".

    Examples
    --------
    >>> class Overrun(fw.losses.PiecewiseLoss):  # max(0, ξᵀz − 1)
    ...     convex = True
    ...     def pieces(self, z):
    ...         return [[0 * z, z]], [[0, -1]]
    ...     def vector_jacobian_product(self, z, moments, masses):
    ...         return moments[:, 0, 1]
    >>> costs = [[1.0, 3.0], [3.0, 1.0], [2.0, 2.5], [2.0, 1.5], [1.0, 1.0]]
    >>> print(fw.solve(fw.Problem(Overrun(), fw.sets.Simplex(2), costs, fw.Wasserstein(0.5))).status)
    optimal
    """

    groups = 1

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        guard(cls, "pieces", _checked_pieces)
        guard(cls, "vector_jacobian_product", _checked_product)

    @abstractmethod
    def pieces(self, z: Array) -> tuple[Array, Array]:
        """The slopes `φ(z)` in the scenario, of shape (G, J, d), and the offsets `b(z)`, of shape (G, J)."""

    @abstractmethod
    def vector_jacobian_product(self, z: Array, moments: Array, masses: Array) -> Array:
        """For each row `k`, the gradient in `z` of `sum(φ(z) * moments[k]) + sum(b(z) * masses[k])`.

        `moments` has shape (B, G, J, d), `masses` (B, G, J), and the result (B, n). A mass is the probability that a
        piece is the largest, and a moment is the weighted sum of the scenarios in which it is.
        """

    def piece_values(self, z: Array, points: Array) -> Array:
        """The value of each piece at each point; shape (B, G, J)."""
        slopes, offsets = self.pieces(z)
        grouped = points.reshape(len(points), self.groups, -1).swapaxes(0, 1)
        return (grouped @ slopes.swapaxes(1, 2)).swapaxes(0, 1) + offsets

    def values(self, z: Array, points: Array) -> Array:
        return self.piece_values(z, points).max(axis=2).sum(axis=1)

    def grad_z(self, z: Array, points: Array) -> Array:
        values = self.piece_values(z, points)
        masses = np.eye(values.shape[2])[values.argmax(axis=2)]
        moments = masses[..., None] * points.reshape(len(points), self.groups, 1, -1)
        return self.vector_jacobian_product(z, moments, masses)

    def smoothed(self, z: Array, points: Array, smoothing: float) -> SmoothedLosses:
        values, smoothing_error, shares = highest(self.piece_values(z, points), smoothing)

        def weighted_gradient(weights: Array) -> Array:
            masses = weights[:, None, None] * shares
            grouped = points.reshape(len(points), self.groups, -1)
            moments = masses.transpose(1, 2, 0) @ grouped.swapaxes(0, 1)
            return self.vector_jacobian_product(z, moments[None], masses.sum(axis=0)[None])[0]

        return SmoothedLosses(values, smoothing_error, weighted_gradient)

    def grad_xi(self, z: Array, points: Array) -> Array:
        active = self.piece_values(z, points).argmax(axis=2)
        return self.pieces(z)[0][np.arange(self.groups), active].reshape(points.shape)


def _checked_pieces(loss: PiecewiseLoss, pieces: object, z: Array) -> tuple[Array, Array]:
    if not isinstance(pieces, tuple | list) or len(pieces) != 2:
        raise InputError(f"{loss.name}: pieces must return a pair, the slopes and the offsets.")
    check_count(f"{loss.name}: groups", loss.groups)
    what = f"{loss.name}: the array of slopes from pieces"
    slopes = as_numbers(what, pieces[0])
    width = getattr(loss, "width", None)  # unknown until the loss is part of a problem
    if width is None:
        return slopes, as_numbers(what, pieces[1])
    if width % loss.groups:
        raise InputError(f"{loss.name}: {loss.groups} groups do not divide a scenario's {width} numbers.")
    shape = (loss.groups, max(1, slopes.size // width), width // loss.groups)
    slopes = with_shape(what, slopes, shape, "(groups, pieces, numbers in a group)")
    offsets = with_shape(
        f"{loss.name}: the array of offsets from pieces", pieces[1], shape[:2], "(groups, pieces)"
    )
    if not (np.isfinite(slopes).all() and np.isfinite(offsets).all()):
        raise NonFiniteError(f"{loss.name} returned a number that is not finite from pieces.")
    return slopes, offsets


def _checked_product(loss: PiecewiseLoss, product: object, z: Array, moments: Array, masses: Array) -> Array:
    what = f"{loss.name}: the return value of vector_jacobian_product"
    gradients = with_shape(what, product, (len(moments), len(z)), "a gradient for each row of moments")
    if not np.isfinite(gradients).all():
        raise NonFiniteError(f"{what} is not finite.")
    return gradients


class AffineLoss(PiecewiseLoss):
    """`⟨φ(z), ξ⟩ + offset·z + constant`: one piece, whose worst case has a closed form. `φ` is called the features."""

    offset: Array | None = None
    constant = 0.0

    @abstractmethod
    def features(self, z: Array) -> Array:
        """`φ(z)`, of shape (width,)."""

    @abstractmethod
    def grad_z(self, z: Array, points: Array) -> Array: ...

    def has_constant_norm(self, variances: Array) -> bool:
        """Whether `Σ variances·φ(z)²` is known to be the same for all 0/1 vectors that have the same number of ones.

        The robust term is then a constant, and cannot change the decision.
        """
        return False

    def constant_term(self, z: Array) -> float:
        """The part of the loss that does not depend on the scenario."""
        return self.constant + (0.0 if self.offset is None else float(self.offset @ z))

    def pieces(self, z: Array) -> tuple[Array, Array]:
        return self.features(z)[None, None], np.full((1, 1), self.constant_term(z))

    def vector_jacobian_product(self, z: Array, moments: Array, masses: Array) -> Array:
        gradients = self.grad_z(z, np.ascontiguousarray(moments[:, 0, 0]))
        if self.offset is None:
            return gradients
        return gradients + (masses[:, 0] - 1) * self.offset  # `grad_z` has counted the offset once

    def values(self, z: Array, points: Array) -> Array:
        return points @ self.features(z) + self.constant_term(z)

    def smoothed(self, z: Array, points: Array, smoothing: float) -> SmoothedLosses:
        def weighted_gradient(weights: Array) -> Array:
            moments, masses = (weights @ points)[None, None, None], np.full((1, 1, 1), weights.sum())
            return self.vector_jacobian_product(z, moments, masses)[0]

        return SmoothedLosses(self.values(z, points), 0.0, weighted_gradient)

    def grad_xi(self, z: Array, points: Array) -> Array:
        return np.broadcast_to(self.features(z), points.shape)


class LinearCosts(AffineLoss, OnePerCoordinate):
    """An affine loss whose features are the decision itself: `ξᵀz`."""


class SelectedCosts(AffineLoss):
    """An affine loss whose features are some coordinates of the decision. The others have certain costs."""

    columns: Indices  # (width,): the coordinate that each number of a scenario is the cost of
    offset: Array


# The losses for which each number of a scenario is the cost of one coordinate of the decision.
CoordinateCosts = LinearCosts | SelectedCosts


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
    """Whether the loss has kinks in the decision that its method `smoothed` removes."""
    return isinstance(loss, Nonsmooth) or (
        isinstance(loss, PiecewiseLoss) and not isinstance(loss, AffineLoss)
    )
