"""The quadratic loss."""

import math
from dataclasses import dataclass

import numpy as np

from pyfw_wdro.arrays import Array, Shape
from pyfw_wdro.errors import InputError
from pyfw_wdro.losses.affine import PairCosts
from pyfw_wdro.losses.base import FlatLoss, Labeller, Loss


@dataclass(frozen=True)
class Quadratic(Loss):
    """The cost `zᵀξz`: a scenario is an n×n matrix, symmetric or not, so the scenarios have shape (N, n, n).

    On 0/1 decisions the diagonal holds each element's own cost, and the pair of e and f costs `ξ_ef + ξ_fe`.

    Examples
    --------
    >>> costs = np.array([[1, 9, 0], [0, 1, 2], [0, 0, 3]])
    >>> fw.solve(fw.Problem(fw.losses.Quadratic(), fw.sets.ChooseK(3, 2), costs[None])).decision
    array([1., 0., 1.])
    """

    def flatten(self, decision: Shape, scenario: Shape) -> FlatLoss:
        size = math.prod(decision)
        if scenario != (size, size):
            raise InputError(
                f"The Quadratic loss needs scenarios of shape (N, {size}, {size}); each of these has shape "
                f"{scenario}. Pass a single matrix as matrix[None]."
            )
        return _FlatQuadratic(size)


class _FlatQuadratic(PairCosts):
    """A point has one number for each unordered pair, so triangular and symmetric storage give the same problem."""

    name = "The Quadratic loss"
    convex = False

    def __init__(self, size: int) -> None:
        self.size = size
        self.width = size * (size + 1) // 2

    def fold(self, batch: Array) -> Array:
        from pyfw_wdro.losses import pair_kernels

        return pair_kernels.fold(np.array(batch, order="C"))

    def fold_largest(self, scenario: Array) -> Array:
        return self.fold(np.tril(np.maximum(scenario, scenario.T))[None])[0]

    def unfold(self, shifts: Array, shares: Array) -> Array:
        each = np.arange(self.size)
        high, low = np.maximum.outer(each, each), np.minimum.outer(each, each)
        pair = high * (high + 1) // 2 + low
        totals = self.fold(shares[None])[0]
        return shifts[:, pair] * (shares / np.where(totals > 0, totals, 1)[pair])

    def features(self, z: Array) -> Array:
        from pyfw_wdro.losses import pair_kernels

        return pair_kernels.products(z)

    def grad_z(self, z: Array, points: Array) -> Array:
        from pyfw_wdro.losses import pair_kernels

        return pair_kernels.gradients(z, points)

    def has_constant_norm(self, variances: Array) -> bool:
        diagonal = self.fold(np.eye(self.size)[None])[0] > 0
        return all(len(np.unique(group)) <= 1 for group in (variances[diagonal], variances[~diagonal]))

    def label(self, entry: Shape, decision_label: Labeller) -> str:
        return " with ".join(decision_label(index) for index in dict.fromkeys(entry))
