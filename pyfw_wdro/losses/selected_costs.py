"""The objective of a linear model in which only some variables have uncertain costs."""

from pyfw_wdro.arrays import Array, Indices, Shape
from pyfw_wdro.losses.affine import SelectedCosts
from pyfw_wdro.losses.base import Labeller


class ModelCosts(SelectedCosts):
    """`ξᵀz[columns] + offset·z + constant`.

    `columns` (width,) has no repeats. `offset` (n,) holds the certain costs, and is 0 in `columns`.
    """

    name = "The model's objective"
    convex = True

    def __init__(self, columns: Indices, offset: Array, constant: float) -> None:
        self.columns, self.offset, self.constant, self.width = columns, offset, constant, len(columns)

    def features(self, z: Array) -> Array:
        return z[self.columns]

    def grad_z(self, z: Array, points: Array) -> Array:
        gradients = self.offset[None].repeat(len(points), axis=0)
        gradients[:, self.columns] += points
        return gradients

    def label(self, entry: Shape, decision_label: Labeller) -> str:
        return decision_label(int(self.columns[entry[0]]))
