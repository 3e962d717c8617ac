"""Facility location with uncertain demand."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from pyfw_wdro.ambiguity import AmbiguitySet
from pyfw_wdro.ambiguity.reweighting import federated_if_asked
from pyfw_wdro.arrays import Array, Indices, filled
from pyfw_wdro.errors import EmptySetError, InputError
from pyfw_wdro.models.facility.loss import Facility
from pyfw_wdro.models.noise import noisy
from pyfw_wdro.problem import Problem
from pyfw_wdro.scenarios.federation import refuse
from pyfw_wdro.scenarios.reading import as_rows
from pyfw_wdro.scenarios.shards import Shards
from pyfw_wdro.sets import Polytope


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Facilities:
    opening: Array  # (sites,)
    serving: Array  # (sites, customers), for one unit
    demand: Array  # (customers,)
    capacity: ArrayLike | None = None

    def problem(
        self, scenarios: Any = None, ambiguity: AmbiguitySet | None = None, unmet_price: float | None = None
    ) -> Problem:
        """The problem of which sites to open. Its decision (sites,) is 1 for an open site.

        `scenarios` (N, customers) has one row of demands each, in any form that `Problem` takes, and is by default
        `demand` alone. Its columns are the customers in order. `unmet_price` is the cost of a unit that is not served.
        Without it all the demand of each scenario must be met, so with capacities `ambiguity` needs a radius of 0.

            sites = Facilities(opening=[10, 4], serving=[[2, 8], [4, 2]], demand=[4, 2], capacity=[10, 5])
            result = fw.solve(sites.problem([[4, 2], [5, 3]], unmet_price=20))
        """
        demands = as_rows("scenarios", self.demand if scenarios is None else scenarios, np.size(self.demand))
        sites = len(self.opening)
        if self.capacity is not None and unmet_price is None:
            if ambiguity and ambiguity.radius:
                raise InputError("The worst case can exceed any capacity, so state an unmet_price.")
            capacity = filled("capacity", self.capacity, sites)
            feasible: Polytope = _EnoughCapacity(capacity, federated_if_asked(demands, ambiguity))
            unmet_price = float(np.max(self.serving))  # never paid while a site has room
        else:
            feasible = Polytope(-np.ones((1, sites)), [-float(unmet_price is None)], upper=1, integer=True)
        loss = Facility(
            opening=self.opening, serving=self.serving, capacity=self.capacity, unmet_price=unmet_price
        )
        return Problem(loss, feasible, demands, ambiguity)

    def uncapacitated(self) -> "Facilities":
        return replace(self, capacity=None)

    def noisy_scenarios(self, noise: float, count: int = 100, seed: int = 0) -> Array:
        """Each demand varies on its own, with a standard deviation of `noise` times its size."""
        return noisy(np.asarray(self.demand), noise, count, seed)


class _EnoughCapacity(Polytope):
    """The choices of sites whose capacity covers the total demand of every one of `scenarios`."""

    def __init__(self, capacity: Array, scenarios: Any) -> None:
        self._capacity, self.scenarios = capacity, scenarios
        if not isinstance(scenarios, Shards):
            need = _largest_total(scenarios)
        elif scenarios.federated:
            refuse("Meeting all demand needs the greatest demand of any row", "State an unmet_price.")
        else:
            need = max(scenarios.run(_largest_total, ()))
        if capacity.sum() < need:
            raise EmptySetError(f"All sites together serve {capacity.sum():g}, but demand reaches {need:g}.")
        super().__init__(-capacity[None], [-need], upper=1, integer=True)

    def rebuilt(self, scenarios: Any, rows: slice | Indices) -> Self:
        return type(self)(self._capacity, scenarios)


def _largest_total(demands: ArrayLike) -> float:
    """Rows that are not finite are left for `Problem` to name."""
    totals = np.asarray(demands).sum(axis=1, dtype=float)
    return float(totals.max(where=np.isfinite(totals), initial=0.0))
