"""The newsvendor's loss."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from pyfw_wdro.arrays import Array, Shape
from pyfw_wdro.errors import InputError
from pyfw_wdro.labels import Labels, NamesDecision, entry_labels, filled_in_order, first_labels
from pyfw_wdro.losses.affine import PiecewiseLoss
from pyfw_wdro.losses.base import FlatLoss, Loss
from pyfw_wdro.losses.protocols import Location, OnePerCoordinate


@dataclass(frozen=True, eq=False, kw_only=True)
class Newsvendor(Loss, NamesDecision):
    """The cost of ordering `z` and then meeting the demand `ξ`. With several items, their costs add up.

    The scenarios have shape (N, items). Costs in a Series or a dict are matched to the items by label.

    Parameters
    ----------
    overage : float or array (items,)
        The cost of each unit that is left over. Not negative.
    underage : float or array (items,)
        The cost of each unit of demand that is not met. Not negative.

    Examples
    --------
    >>> loss = fw.losses.Newsvendor(overage=1, underage=4)
    >>> fw.Problem(loss, fw.sets.Box([0], [20]), [[7], [12]]).losses([10])
    array([3., 8.])
    """

    overage: ArrayLike
    underage: ArrayLike

    def decision_labels(self, shape: Shape) -> Labels | None:
        return first_labels(entry_labels(self.overage), entry_labels(self.underage))

    def flatten(self, decision: Shape, scenario: Shape) -> FlatLoss:
        size = math.prod(decision)
        if math.prod(scenario) != size:
            raise InputError(
                f"The Newsvendor loss needs one demand for each of {size} item(s), not {scenario}."
            )
        over, under = (
            filled_in_order("overage", self.overage, decision),
            filled_in_order("underage", self.underage, decision),
        )
        if min(over.min(), under.min()) < 0:
            raise InputError("overage and underage must not be negative.")
        return _FlatNewsvendor(np.column_stack([-over, under]))


class _FlatNewsvendor(PiecewiseLoss, OnePerCoordinate, Location):
    """For each item, the larger of `rate·(ξ − z)` over its two rates."""

    name = "The Newsvendor loss"
    convex = True
    default_radius = 0.1

    def __init__(self, rates: Array) -> None:
        self._rates = rates  # (items, 2)
        self.width = self.groups = len(rates)

    def pieces(self, z: Array) -> tuple[Array, Array]:
        return self._rates[:, :, None], -self._rates * z[:, None]

    def piece_values(self, z: Array, points: Array) -> Array:
        """Subtracts before it multiplies, since `rate·ξ − rate·z` cancels badly under a huge rate."""
        return (points - z)[:, :, None] * self._rates

    def vector_jacobian_product(self, z: Array, moments: Array, masses: Array) -> Array:
        return -(masses * self._rates).sum(axis=2)
