"""The loss of the Weber point."""

from dataclasses import dataclass

import numpy as np

from pyfw_wdro.arrays import Array, Shape
from pyfw_wdro.errors import InputError
from pyfw_wdro.losses.base import FlatLoss, Loss
from pyfw_wdro.losses.protocols import HasGradXi, Labelled, Location


@dataclass(frozen=True)
class Distance(Loss):
    """The weighted Euclidean distance `weight·‖z − place‖`, whose minimiser is the Weber point.

    A scenario is the n coordinates of a place and then its weight, so the scenarios have shape (N, n + 1). A negative
    weight counts as 0.

    Examples
    --------
    >>> fw.Problem(fw.losses.Distance(), fw.sets.Space(2), [[3, 4, 1], [0, 1, 2]]).losses([0, 0])
    array([5., 2.])
    """

    def flatten(self, decision: Shape, scenario: Shape) -> FlatLoss:
        if len(decision) != 1 or scenario != (decision[0] + 1,):
            raise InputError(
                f"The Distance loss needs rows of {decision[0]} coordinate(s) and a weight, not {scenario}."
            )
        return _FlatDistance(scenario[0])


class _FlatDistance(HasGradXi, Labelled, Location):
    name = "The Distance loss"
    convex = True
    default_radius = 0.1

    def __init__(self, width: int) -> None:
        self.width = width

    def values(self, z: Array, points: Array) -> Array:
        return points[:, -1].clip(0) * np.linalg.norm(z - points[:, :-1], axis=1)

    def grad_z(self, z: Array, points: Array) -> Array:
        return -self.grad_xi(z, points)[:, :-1]

    def grad_xi(self, z: Array, points: Array) -> Array:
        offsets = points[:, :-1] - z
        lengths = np.linalg.norm(offsets, axis=1, keepdims=True)
        offsets[lengths[:, 0] == 0, 0] = 1  # where the place is `z`, any unit vector is a subgradient
        weights = points[:, -1:]
        in_place = offsets * (weights.clip(0) / np.where(lengths > 0, lengths, 1))
        in_weight = np.where(weights >= 0, lengths, 0.0)
        return np.hstack([in_place, in_weight])
