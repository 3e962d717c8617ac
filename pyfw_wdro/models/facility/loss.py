"""Facility location: `z` says which sites are open, and a scenario holds each customer's demand."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from pyfw_wdro.arrays import Array, Shape, as_vector, check_number, filled
from pyfw_wdro.errors import InputError
from pyfw_wdro.highs.model import HighsModel
from pyfw_wdro.losses.affine import HasFeatureCuts
from pyfw_wdro.losses.base import FlatLoss, Loss
from pyfw_wdro.losses.protocols import Increasing
from pyfw_wdro.losses.recourse import FlatRecourse, Recourse


@dataclass(frozen=True, eq=False, kw_only=True)
class Facility(Loss):
    """The `opening` costs, plus those of serving the demand: `serving[i, j]` a unit, from site i to customer j.

    Demand may be split between sites. It may go unmet at `unmet_price` a unit, which a `capacity` needs.
    """

    opening: ArrayLike
    serving: ArrayLike
    capacity: ArrayLike | None = None
    unmet_price: float | None = None

    def flatten(self, decision: Shape, scenario: Shape) -> FlatLoss:
        if len(decision) != 1 or len(scenario) != 1:
            raise InputError("The Facility loss needs one coordinate a site, and one column a customer.")
        shape = (*decision, *scenario)
        opening, serving = (
            filled("opening", self.opening, shape[0]),
            as_vector("serving", self.serving, shape),
        )
        if serving.min() < 0:
            raise InputError("serving must not be negative.")
        if self.unmet_price is not None:
            check_number("unmet_price", self.unmet_price, zero=True)
        if self.capacity is None:
            return _Uncapacitated(opening, serving.reshape(shape), self.unmet_price)
        capacity = filled("capacity", self.capacity, shape[0])
        if self.unmet_price is None or capacity.min() < 0:
            raise InputError(
                "Capacities must not be negative, and need an unmet_price for demand beyond them."
            )
        return _Capacitated(opening, serving.reshape(shape), capacity, self.unmet_price)


class _Uncapacitated(HasFeatureCuts, Increasing):
    """`φ_j` is what a unit of customer j costs when it fills up from its nearest sites, `z_i` from each."""

    name = "The Facility loss"
    convex = True
    offset: Array

    def __init__(self, opening: Array, serving: Array, price: float | None) -> None:
        self.offset, self.width = opening, serving.shape[1]
        self._serving = np.minimum(serving.T, np.inf if price is None else price)
        self._order = self._serving.argsort(axis=1)
        last = self._serving.max(axis=1) if price is None else np.full(self.width, price)
        self._levels = np.column_stack([np.sort(self._serving, axis=1), last])

    def cuts(self, z: Array) -> tuple[Array, Array]:
        full = (z[self._order].cumsum(axis=1) < 1 - 1e-12).sum(axis=1)
        level = self._levels[np.arange(self.width), full]  # the cost of the last unit
        return level, np.minimum(self._serving - level[:, None], 0)

    def features(self, z: Array) -> Array:
        level, slopes = self.cuts(z)
        return level + slopes @ z

    def grad_z(self, z: Array, points: Array) -> Array:
        return points @ self.cuts(z)[1] + self.offset


class _Capacitated(FlatRecourse, Increasing):
    """Columns are shipments (site, customer) and then unmet demand; rows are customers and then sites."""

    name = "The Facility loss"

    def __init__(self, opening: Array, serving: Array, capacity: Array, price: float) -> None:
        from scipy.sparse import block_array, eye_array, kron

        (sites, customers), self._serving = serving.shape, serving
        gather, spend = (
            kron(np.ones((1, sites)), eye_array(customers)),
            kron(eye_array(sites), np.ones((1, customers))),
        )
        recourse = Recourse(
            cost=np.append(serving, np.full(customers, price)),
            matrix=block_array([[gather, eye_array(customers)], [-spend, None]]),
            decision=np.vstack([np.zeros((customers, sites)), np.diag(capacity)]),
            scenario=eye_array(customers + sites, customers),
            first_stage=opening,
        )
        super().__init__(recourse, sites, customers)

    def _set_upper_bounds(self, program: HighsModel, z: Array, point: Array, size: float) -> None:
        """A half-open site serves at most half of each customer. Without that, bounds between members are weak."""
        limits = np.outer(np.maximum(z, 0), np.maximum(point, 0) / size).reshape(-1)
        program.set_bounds(np.arange(len(limits)), np.zeros(len(limits)), limits)

    def _add_bound_gradients(
        self, duals: Array, z: Array, point: Array, gradient: Array, in_point: Array
    ) -> None:
        savings = np.minimum(self._serving / self._unit - duals[: self.width] + duals[self.width :, None], 0)
        gradient += savings @ np.maximum(point, 0)
        in_point += z @ savings
