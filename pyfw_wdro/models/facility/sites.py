"""Facility location with uncertain demand."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from pyfw_wdro.ambiguity import AmbiguitySet
from pyfw_wdro.ambiguity.reweighting.base import federated_if_asked
from pyfw_wdro.arrays import Array, Indices, filled
from pyfw_wdro.errors import EmptySetError, InputError
from pyfw_wdro.models.facility.labels import aligned, by_customer, has_names
from pyfw_wdro.models.facility.loss import Facility
from pyfw_wdro.models.noise import noisy
from pyfw_wdro.models.weight_rules import taking_rules
from pyfw_wdro.problem import Problem
from pyfw_wdro.scenarios.federation import refuse
from pyfw_wdro.scenarios.given_weights import checked_weights, positive_rows
from pyfw_wdro.scenarios.reading import as_rows, as_scenarios
from pyfw_wdro.scenarios.shards import Shards, is_sharded
from pyfw_wdro.scenarios.table import Table
from pyfw_wdro.sets import Polytope
from pyfw_wdro.spelling import Names, heading_text
from pyfw_wdro.weights.rules import Weights

_NO_CAPACITIES = (
    "solved without capacities, which the instance's file leaves out; replace(sites, capacity=…) sets them"
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Facilities:
    """A facility location problem: which sites to open before the customers' demand is known.

    `read_orlib` reads one from a file. A pandas Series, a frame or a mapping is matched by its labels, and an array
    by position.

    Parameters
    ----------
    opening : array (sites,)
        The cost of opening each site.
    serving : array (sites, customers)
        The cost of serving one unit of each customer's demand from each site.
    demand : array (customers,)
        The nominal demand.
    capacity : float or array (sites,), optional
        The most that each site can serve, in the unit of the demand.
    sites, customers : sequence, optional
        Their names, in order. By default they are the labels of `serving`, or else of the first argument that has any.
    capacity_missing : bool
        Whether the sites have capacities that their file leaves out. A solve without any then says so in its summary.

    Examples
    --------
    >>> sites = fw.models.Facilities(opening=[10, 4], serving=[[2, 8], [4, 2]], demand=[4, 2], capacity=[10, 5])
    >>> fw.solve(sites.problem()).decision
    array([1., 1.])
    """

    opening: Array
    serving: Array
    demand: Array
    capacity: ArrayLike | None = None
    sites: Sequence[Hashable] | None = None
    customers: Sequence[Hashable] | None = None
    capacity_missing: bool = False

    def __post_init__(self) -> None:
        given = {name: getattr(self, name) for name in ("opening", "serving", "demand", "capacity")}
        vars(self).update(aligned(given, self.sites, self.customers))

    @taking_rules
    def problem(
        self,
        scenarios: Any = None,
        ambiguity: AmbiguitySet | None = None,
        unmet_price: float | None = None,
        weights: Weights | None = None,
    ) -> Problem:
        """The problem of which sites to open. Its decision (sites,) is 1 for an open site.

        Parameters
        ----------
        scenarios : array (N, customers), optional
            One row of demands each, in any form that `Problem` takes. Named columns are matched to the customers by
            name or, where those have none, by a number such as that in "customer 3". By default it is `demand` alone.
        ambiguity : ambiguity set, optional
            Such as `Wasserstein(1.0)`. Without one, the mean over the scenarios is minimised.
        unmet_price : float, optional
            The cost of a unit that is not served. Without it, all the demand of every scenario of positive weight must
            be met, so with capacities `ambiguity` needs a radius of 0.
        weights : array (N,), optional
            The probabilities of the scenarios, up to scale, as for `Problem`.

        Returns
        -------
        Problem

        Examples
        --------
        >>> sites = fw.models.Facilities(opening=[10, 4], serving=[[2, 8], [4, 2]], demand=[4, 2], capacity=5)
        >>> fw.solve(sites.problem([[2, 2], [5, 3]], weights=[99, 1], unmet_price=20)).decision
        array([0., 1.])
        """
        demands = self._demands(self.demand if scenarios is None else scenarios)
        weights = checked_weights("weights", weights, scenarios, len(demands))
        sites = len(self.opening)
        if self.capacity is not None and unmet_price is None:
            if ambiguity and ambiguity.radius:
                raise InputError("The worst case can exceed any capacity, so state an unmet_price.")
            capacity = filled("capacity", self.capacity, sites)
            counting = demands.weights if weights is None and isinstance(demands, Table) else weights
            feasible: Polytope = _EnoughCapacity(capacity, federated_if_asked(demands, ambiguity), counting)
            unmet_price = float(np.max(self.serving))  # never paid while a site has room
        else:
            fewest_open = 1.0 if unmet_price is None else 0.0
            feasible = Polytope(-np.ones((1, sites)), [-fewest_open], upper=1, integer=True)
        loss = Facility(
            opening=self.opening, serving=self.serving, capacity=self.capacity, unmet_price=unmet_price
        )
        return Problem(loss, feasible, demands, ambiguity, weights=weights)

    def uncapacitated(self) -> "Facilities":
        """The same sites without their capacities. The loss is then affine in the demand, so its worst case is exact.

        Returns
        -------
        Facilities

        Examples
        --------
        >>> sites = fw.models.Facilities(opening=[10, 4], serving=[[2, 8], [4, 2]], demand=[4, 2], capacity=5)
        >>> fw.solve(sites.uncapacitated().problem()).decision
        array([0., 1.])
        """
        return replace(self, capacity=None, capacity_missing=False)

    def noisy_scenarios(self, noise: float, count: int = 100, seed: int = 0) -> Array:
        """Independent log-normal demands around `demand`.

        Parameters
        ----------
        noise : float
            The standard deviation of each demand, as a share of its size.
        count : int
            The number of scenarios.
        seed : int
            The same seed gives the same scenarios.

        Returns
        -------
        array (count, customers)

        Examples
        --------
        >>> sites = fw.models.Facilities(opening=[10, 4], serving=[[2, 8], [4, 2]], demand=[4, 2], capacity=5)
        >>> sites.noisy_scenarios(0.2, 30).shape
        (30, 2)
        """
        return noisy(np.asarray(self.demand), noise, count, seed)

    def _demands(self, given: Any) -> Any:
        """The scenarios, with a column for each customer in their order."""
        if hasattr(type(given), "to_frame") and not is_sharded(given):  # a Series is one scenario
            given = given.to_frame().T
        names = self.customers if has_names(self.customers) else None
        width, known = np.size(self.demand), Names([heading_text(name) for name in names or ()])
        rows = as_rows("scenarios", as_scenarios("scenarios", given, width, known), width)
        if not isinstance(rows, np.ndarray):
            rows = by_customer("The table of scenarios", rows, self.customers)
        if has_names(self.customers) and not isinstance(rows, Shards) and not getattr(rows, "names", None):
            # Test data is matched to these names.
            rows = replace(rows if isinstance(rows, Table) else Table(rows), names=self.customers)
        if self.capacity_missing and self.capacity is None and not isinstance(rows, Shards):
            return (rows if isinstance(rows, Table) else Table(rows, source="The demand")).noting(
                _NO_CAPACITIES
            )
        return rows


class _EnoughCapacity(Polytope):
    """The choices of sites whose capacity covers the total demand of every scenario of positive weight."""

    def __init__(self, capacity: Array, scenarios: Any, weights: Array | None) -> None:
        self._capacity, self.scenarios, self._weights = capacity, scenarios, weights
        present = positive_rows(weights)
        if not isinstance(scenarios, Shards):
            need = _largest_total(scenarios if present is None else np.asarray(scenarios)[present])
        elif scenarios.federated:
            refuse("Meeting all demand needs the greatest demand of any row", "State an unmet_price.")
        else:
            need = max((scenarios if present is None else scenarios[present]).run(_largest_total, ()))
        if capacity.sum() < need:
            raise EmptySetError(f"All sites together serve {capacity.sum():g}, but demand reaches {need:g}.")
        super().__init__(-capacity[None], [-need], upper=1, integer=True)

    def rebuilt(self, scenarios: Any, rows: slice | Indices) -> Self:
        return type(self)(self._capacity, scenarios, None if self._weights is None else self._weights[rows])


def _largest_total(demands: ArrayLike) -> float:
    """Rows that are not finite are left for `Problem` to name."""
    totals = np.asarray(demands).sum(axis=1, dtype=float)
    return float(totals.max(where=np.isfinite(totals), initial=0.0))
