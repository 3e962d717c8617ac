"""The losses of a routing. The decision holds the share on each route, and a scenario each pair's demand."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pyfw_wdro.arrays import Array, Shape
from pyfw_wdro.errors import InputError
from pyfw_wdro.losses import FlatLoss, PiecewiseLoss
from pyfw_wdro.sets import Splits


@dataclass(frozen=True, eq=False)
class RouteIncidence:
    """Which routes belong to each pair, and which links to each route."""

    splits: Splits
    use: Array  # (routes, links): the share of the link's capacity that one unit on the route takes

    def unit_loads(self, z: Array) -> Array:
        """The load that one unit of each pair's demand puts on each link; shape (pairs, links)."""
        return np.add.reduceat(z[:, None] * self.use, self.splits.firsts)


@dataclass(frozen=True)
class Congestion:
    """The functions of a `Custom` loss that sums `cost(load)` over the links. As methods, they can be pickled."""

    incidence: RouteIncidence
    cost: Callable[[Array], Array]
    derivative: Callable[[Array], Array]

    def congestion(self, z: Array, demands: Array) -> Array:
        return self.cost(demands @ self.incidence.unit_loads(z)).sum(axis=1)

    def grad_z(self, z: Array, demands: Array) -> Array:
        marginal_costs = self.derivative(demands @ self.incidence.unit_loads(z))
        return marginal_costs @ self.incidence.use.T * demands[:, self.incidence.splits.owners]

    def grad_xi(self, z: Array, demands: Array) -> Array:
        unit_loads = self.incidence.unit_loads(z)
        return self.derivative(demands @ unit_loads) @ unit_loads.T


class WorstLoad(PiecewiseLoss):
    """The largest load of any link: one affine piece for each."""

    name = "The worst load"
    convex = True

    def __init__(self, incidence: RouteIncidence) -> None:
        self._incidence = incidence
        self.width = len(incidence.splits.firsts)

    def flatten(self, decision: Shape, scenario: Shape) -> FlatLoss:
        if (decision, scenario) != (self._incidence.splits.shape, (self.width,)):
            raise InputError("worst_load() needs its routing's splits, and a demand for each of its pairs.")
        return super().flatten(decision, scenario)

    def pieces(self, z: Array) -> tuple[Array, Array]:
        slopes = np.ascontiguousarray(self._incidence.unit_loads(z).T)
        return slopes[None], np.zeros((1, len(slopes)))

    def vector_jacobian_product(self, z: Array, moments: Array, masses: Array) -> Array:
        by_route = moments[:, 0][:, :, self._incidence.splits.owners]
        return np.einsum("blr,rl->br", by_route, self._incidence.use)
