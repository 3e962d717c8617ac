"""Facility location: `z` says which sites are open, and a scenario holds each customer's demand."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from pyfw_wdro.arrays import Array, Mask, Shape, as_vector, check_number, filled
from pyfw_wdro.errors import InputError
from pyfw_wdro.labels import Labels, NamesDecision, labelled
from pyfw_wdro.losses.affine import HasFeatureCuts
from pyfw_wdro.losses.base import FlatLoss, Labeller, Loss
from pyfw_wdro.losses.protocols import Increasing
from pyfw_wdro.losses.recourse import Recourse
from pyfw_wdro.losses.two_stage import FlatRecourse
from pyfw_wdro.models.facility.labels import aligned
from pyfw_wdro.recourse.reactions import Reactions


@dataclass(frozen=True, eq=False, kw_only=True)
class Facility(Loss, NamesDecision):
    """The cost of opening sites and of serving the demand from them. Demand may be split between sites.

    The decision (sites,) is 1 for an open site, and the scenarios (N, customers) hold demands from 0 up. Without
    capacities the loss is affine in the demand, so its worst case is exact. Labelled arguments are matched to each
    other, to the labels of the sites, and to the named columns of the scenarios.

    Parameters
    ----------
    opening : float or array (sites,)
        The cost of opening each site.
    serving : array (sites, customers)
        The cost of serving one unit of each customer's demand from each site. Not negative.
    capacity : float or array (sites,), optional
        The most that each site can serve, in the unit of the demand. It needs an `unmet_price`.
    unmet_price : float, optional
        The cost of each unit of demand that is not served.

    Examples
    --------
    >>> loss = fw.losses.Facility(opening=[10, 4], serving=[[2, 8], [4, 2]])
    >>> fw.Problem(loss, fw.sets.ChooseK(2, 1), [[4, 2], [1, 1]]).losses([0, 1])
    array([24., 10.])
    """

    opening: ArrayLike
    serving: ArrayLike
    capacity: ArrayLike | None = None
    unmet_price: float | None = None

    @property
    def _arguments(self) -> dict[str, ArrayLike | None]:
        return {"opening": self.opening, "serving": self.serving, "capacity": self.capacity}

    def decision_labels(self, shape: Shape) -> Labels | None:
        return aligned(self._arguments)["sites"]

    def flatten(self, decision: Shape, scenario: Shape) -> FlatLoss:
        if len(decision) != 1 or len(scenario) != 1:
            raise InputError("The Facility loss needs one coordinate a site, and one column a customer.")
        shape = (*decision, *scenario)
        sites = None if labelled(decision).presumed else labelled(decision).labels
        given = aligned(self._arguments, sites, labelled(scenario).labels)
        opening = filled("opening", given["opening"], shape[0])
        serving = as_vector("serving", given["serving"], shape).reshape(shape)
        if serving.min() < 0:
            raise InputError("serving must not be negative.")
        if self.unmet_price is not None:
            check_number("unmet_price", self.unmet_price, zero=True)
        if self.capacity is None:
            return _Uncapacitated(opening, serving, self.unmet_price)
        capacity = filled("capacity", given["capacity"], shape[0])
        if self.unmet_price is None or capacity.min() < 0:
            raise InputError(
                "Capacities must not be negative, and need an unmet_price for demand beyond them."
            )
        return _Capacitated(opening, serving, capacity, self.unmet_price)


class _Uncapacitated(HasFeatureCuts, Increasing):
    """The feature `φ_j` is the cost of one unit of customer j's demand.

    The customer takes a share of at most `z_i` from each site i, cheapest first, which is convex in a fractional `z`.
    """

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
        exhausted = np.count_nonzero(z[self._order].cumsum(axis=1) < 1 - 1e-12, axis=1)  # sites
        level = self._levels[np.arange(self.width), exhausted]  # the cost of each customer's last share
        return level, np.minimum(self._serving - level[:, None], 0)

    def features(self, z: Array) -> Array:
        level, slopes = self.cuts(z)
        return level + slopes @ z

    def grad_z(self, z: Array, points: Array) -> Array:
        return points @ self.cuts(z)[1] + self.offset

    def label(self, entry: Shape, decision_label: Labeller) -> str:
        return _demand_label(entry)


class _Capacitated(FlatRecourse, Increasing):
    """A transportation problem, whose variables are the shipments (site, customer) and then the unmet demands.

    Its rows are the customers, the sites, and then the shipments: site i serves at most the share `z_i` of each
    customer. The last change nothing at a 0/1 decision, but the bounds at fractional ones are weak without them.
    """

    name = "The Facility loss"

    def __init__(self, opening: Array, serving: Array, capacity: Array, price: float) -> None:
        from scipy.sparse import block_array, coo_array, eye_array, kron

        sites, customers = serving.shape
        count, (site, customer) = customers + sites + serving.size, np.indices(serving.shape).reshape(2, -1)
        received = kron(np.ones((1, sites)), eye_array(customers))
        shipped = kron(eye_array(sites), np.ones((1, customers)))
        shares = [np.arange(customers + sites, count), site, customer, np.ones(serving.size)]
        recourse = Recourse(
            cost=np.append(serving, np.full(customers, price)),
            matrix=block_array(
                [[received, eye_array(customers)], [-shipped, None], [-eye_array(serving.size), None]]
            ),
            decision=coo_array((capacity, (customers + np.arange(sites), np.arange(sites))), (count, sites)),
            scenario=eye_array(count, customers),
            random_decision=np.column_stack(shares),
            first_stage=opening,
        )
        super().__init__(*recourse.arguments(sites, customers))

    def _second_stage(self, z: Array, points: Array, binary: Mask | None) -> Reactions:
        """A negative demand, which a search may try, counts as none."""
        found = super()._second_stage(z, np.maximum(points, 0), binary)
        found.grad_xi[points < 0] = 0.0
        return found

    def label(self, entry: Shape, decision_label: Labeller) -> str:
        return _demand_label(entry)


def _demand_label(entry: Shape) -> str:
    """Customers without names are numbered from 1, as in instance files."""
    return f"the demand of customer {entry[0] + 1}"
