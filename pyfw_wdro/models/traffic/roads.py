"""Traffic assignment on a road network."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from pyfw_wdro.ambiguity import AmbiguitySet
from pyfw_wdro.arrays import Array, as_numbers, as_vector
from pyfw_wdro.errors import InputError
from pyfw_wdro.memory import check_memory
from pyfw_wdro.models.noise import noisy
from pyfw_wdro.models.traffic.flows import Flows
from pyfw_wdro.models.traffic.losses import Traffic, TrafficCapacities
from pyfw_wdro.problem import Problem


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Roads:
    """Links with BPR times, one number a link in each array, and the trips between nodes."""

    links: list[tuple[int, int]]
    capacity: Array
    free_flow_time: Array
    b: Array
    power: Array
    demand: Mapping[tuple[int, int], float]
    fixed: ArrayLike = 0.0  # weighted tolls and distances
    closed: frozenset[int] = field(default_factory=frozenset)  # nodes that no trip passes through

    @cached_property
    def flows(self) -> Flows:
        return Flows(self.links, self.demand, self.closed)

    def problem(
        self,
        scenarios: ArrayLike | None = None,
        ambiguity: AmbiguitySet | None = None,
        objective: str = "equilibrium",
    ) -> Problem:
        """`scenarios` come from the methods below; without them the network is solved as it stands."""
        loss = Traffic(capacity=self.capacity, power=self.power, fixed=self.fixed, objective=objective)
        return Problem(loss, self.flows, self.scenarios() if scenarios is None else scenarios, ambiguity)

    def capacity_problem(
        self, capacities: ArrayLike, ambiguity: AmbiguitySet | None = None, objective: str = "equilibrium"
    ) -> Problem:
        """`capacities` has one scenario a row, and `ambiguity` a support above 0."""
        loss = TrafficCapacities(
            free_flow_time=self.free_flow_time,
            b=self.b,
            power=self.power,
            fixed=self.fixed,
            objective=objective,
        )
        return Problem(loss, self.flows, capacities, ambiguity)

    def scenarios(self, free_flow_time: ArrayLike | None = None, b: ArrayLike | None = None) -> Array:
        """Rows of `t₀`, of `b` or of both, as the coefficients (N, 2, links) in which the loss is affine."""
        given = {"free_flow_time": free_flow_time, "b": b}
        times, factors = (
            np.atleast_2d(as_numbers(name, getattr(self, name) if rows is None else rows))
            for name, rows in given.items()
        )
        if {times.shape[1:], factors.shape[1:]} != {(len(self.links),)} or len(
            {1, len(times), len(factors)}
        ) > 2:
            raise InputError(f"free_flow_time and b need one scenario a row, and {len(self.links)} columns.")
        check_memory("This set of scenarios", 4 * max(times.size, factors.size), "Use fewer.")
        return np.stack(np.broadcast_arrays(times * 1.0, times * factors), axis=1)

    def noisy_scenarios(self, noise: float, count: int = 100, seed: int = 0) -> Array:
        """Each `t₀` and each `b` varies on its own, with a standard deviation of `noise` times its size."""
        drawn = noisy(np.array([self.free_flow_time, self.b]), noise, count, seed)
        return self.scenarios(drawn[:, 0], drawn[:, 1])

    def link_costs(self, flows: ArrayLike) -> Array:
        """What one trip costs on each link of the network as it stands."""
        shape = (len(self.links),)
        loss = Traffic(capacity=self.capacity, power=self.power, fixed=self.fixed).flatten(shape, (2, *shape))
        return loss.grad_z(as_vector("flows", flows, shape), loss.fold(self.scenarios()))[0]
