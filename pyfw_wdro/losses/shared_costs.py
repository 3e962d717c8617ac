"""A linear cost in which several coordinates of the decision share one number of a scenario."""

import numpy as np

from pyfw_wdro.arrays import Array, Indices, Shape
from pyfw_wdro.losses.affine import AffineLoss
from pyfw_wdro.losses.base import FlatLoss, Labeller
from pyfw_wdro.losses.negated import negation_of
from pyfw_wdro.losses.protocols import Negatable


class SharedCosts(AffineLoss, Negatable):
    """`Σ_i ξ[columns[i]]·z_i`, as where both arcs of a two-way edge have the edge's cost.

    `columns` (n,) holds each of 0, …, width − 1. Repeating columns of the scenarios would give the same losses, but
    another ball, since the metric is estimated from the columns.
    """

    name = "The Linear loss"
    convex = True

    def __init__(self, columns: Indices) -> None:
        self._columns, self.width = columns, int(columns.max()) + 1

    def features(self, z: Array) -> Array:
        return np.bincount(self._columns, z, self.width).astype(float)

    def grad_z(self, z: Array, points: Array) -> Array:
        return points[:, self._columns]

    def negated(self) -> FlatLoss:
        return negation_of(self, convex=True)

    def label(self, entry: Shape, decision_label: Labeller) -> str:
        return decision_label(int(np.argmax(self._columns == entry[0])))
