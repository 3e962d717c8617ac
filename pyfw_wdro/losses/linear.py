"""The linear loss."""

import math
from dataclasses import dataclass

import numpy as np

from pyfw_wdro.arrays import Array, Shape
from pyfw_wdro.errors import InputError
from pyfw_wdro.losses.affine import LinearCosts
from pyfw_wdro.losses.base import FlatLoss, Loss


@dataclass(frozen=True)
class Linear(Loss):
    """The cost `ξᵀz`: a scenario holds one cost for each coordinate of the decision.

    The scenarios have shape (N, n), or (N, *shape) for a set of matrices.

    Examples
    --------
    >>> fw.Problem(fw.losses.Linear(), fw.sets.Simplex(2), [[1, 3], [2, 6]]).losses([0.5, 0.5])
    array([2., 4.])
    """

    def flatten(self, decision: Shape, scenario: Shape) -> FlatLoss:
        size = math.prod(decision)
        if scenario not in (decision, (size,)):
            raise InputError(
                f"The Linear loss needs scenarios of shape (N, {size}), one row a scenario and one column "
                f"for each coordinate of the decision; each of these has shape {scenario}."
            )
        return _FlatLinear(size)


class _FlatLinear(LinearCosts):
    name = "The Linear loss"
    convex = True

    def __init__(self, size: int) -> None:
        self.width = size

    def features(self, z: Array) -> Array:
        return z

    def grad_z(self, z: Array, points: Array) -> Array:
        return points

    def has_constant_norm(self, variances: Array) -> bool:
        return bool(np.ptp(variances) == 0)
