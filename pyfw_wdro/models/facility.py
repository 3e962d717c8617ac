"""Facility location with uncertain demand."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from pyfw_wdro.ambiguity import Ambiguity
from pyfw_wdro.arrays import Array, as_numbers, filled
from pyfw_wdro.errors import EmptySetError, InputError
from pyfw_wdro.losses import Facility
from pyfw_wdro.models.noise import noisy
from pyfw_wdro.problem import Problem
from pyfw_wdro.sets import Polytope


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Facilities:
    opening: Array  # (sites,)
    serving: Array  # (sites, customers), for one unit
    demand: Array  # (customers,)
    capacity: ArrayLike | None = None

    def problem(
        self,
        scenarios: ArrayLike | None = None,
        ambiguity: Ambiguity | None = None,
        unmet_price: float | None = None,
    ) -> Problem:
        """`scenarios` has one row of demands each. Without `unmet_price`, all the demand of each must be met."""
        demands = np.atleast_2d(as_numbers("scenarios", self.demand if scenarios is None else scenarios))
        cover, need = np.ones(len(self.opening)), float(unmet_price is None)
        if self.capacity is not None and unmet_price is None:
            if ambiguity and ambiguity.radius:
                raise InputError("The worst case can exceed any capacity, so state an unmet_price.")
            cover, need = (
                filled("capacity", self.capacity, len(cover)),
                float(np.nansum(demands, axis=1).max()),
            )
            if cover.sum() < need < np.inf:
                raise EmptySetError(f"All sites together serve {cover.sum():g}, but demand reaches {need:g}.")
            unmet_price = float(np.max(self.serving))  # never paid while a site has room
        loss = Facility(
            opening=self.opening, serving=self.serving, capacity=self.capacity, unmet_price=unmet_price
        )
        return Problem(loss, Polytope(-cover[None], [-need], upper=1, integer=True), demands, ambiguity)

    def uncapacitated(self) -> "Facilities":
        return replace(self, capacity=None)

    def noisy_scenarios(self, noise: float, count: int = 100, seed: int = 0) -> Array:
        """Each demand varies on its own, with a standard deviation of `noise` times its size."""
        return noisy(np.asarray(self.demand), noise, count, seed)
