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
    """A road network and the trips on it. A trip on a link costs `t₀·(1 + b·(flow/capacity)^power) + fixed`.

    `read_tntp` reads one from files.

    Parameters
    ----------
    links : list of (tail, head)
        The directed links. A decision has one flow for each.
    capacity : array (links,)
        Above 0, in the unit of the trips.
    free_flow_time : array (links,)
        Each link's time `t₀` when it is empty.
    b, power : array (links,)
        The other parameters of each link's BPR function.
    demand : mapping
        From (origin, destination) to a number of trips.
    fixed : float or array (links,)
        Weighted tolls and distances, in the unit of time.
    closed : frozenset of nodes
        The nodes that no trip passes through.

    Examples
    --------
    >>> roads = fw.models.Roads(
    ...     links=[(1, 2), (1, 2)], capacity=[50, 50], free_flow_time=[10, 12], b=[1, 1], power=[1, 1],
    ...     demand={(1, 2): 100},
    ... )
    >>> fw.solve(roads.problem()).decision.round()
    array([59., 41.])
    """

    links: list[tuple[int, int]]
    capacity: Array
    free_flow_time: Array
    b: Array
    power: Array
    demand: Mapping[tuple[int, int], float]
    fixed: ArrayLike = 0.0
    closed: frozenset[int] = field(default_factory=frozenset)

    @cached_property
    def flows(self) -> Flows:
        """The feasible set: the link flows that carry the demand."""
        return Flows(self.links, self.demand, self.closed)

    def problem(
        self,
        scenarios: ArrayLike | None = None,
        ambiguity: AmbiguitySet | None = None,
        objective: str = "equilibrium",
        weights: ArrayLike | None = None,
    ) -> Problem:
        """The assignment under uncertain times. Its decision (links,) is the flow on each link.

        Parameters
        ----------
        scenarios : array (N, 2, links), optional
            From `scenarios` or `noisy_scenarios`. By default, the network as it stands.
        ambiguity : ambiguity set, optional
            Such as `Wasserstein(1.0)`. Without one, the mean over the scenarios is minimised.
        objective : {"equilibrium", "system"}
            The user equilibrium, or the least total time.
        weights : array (N,), optional
            The probabilities of the scenarios, up to scale, as for `Problem`.

        Returns
        -------
        Problem

        Examples
        --------
        >>> roads = fw.models.Roads(
        ...     links=[(1, 2), (1, 2)], capacity=[50, 50], free_flow_time=[10, 12], b=[1, 1], power=[1, 1],
        ...     demand={(1, 2): 100},
        ... )
        >>> fw.solve(roads.problem(roads.scenarios([[10, 12], [18, 12]]), weights=[3, 1])).decision.round()
        array([50., 50.])
        """
        loss = Traffic(capacity=self.capacity, power=self.power, fixed=self.fixed, objective=objective)
        scenarios = self.scenarios() if scenarios is None else scenarios
        return Problem(loss, self.flows, scenarios, ambiguity, weights=weights)

    def capacity_problem(
        self,
        capacities: ArrayLike,
        ambiguity: AmbiguitySet | None = None,
        objective: str = "equilibrium",
        weights: ArrayLike | None = None,
    ) -> Problem:
        """The assignment under uncertain capacities. Its decision (links,) is the flow on each link.

        Parameters
        ----------
        capacities : array (N, links)
            One scenario a row, above 0.
        ambiguity : ambiguity set, optional
            A Wasserstein ball needs a `support` above 0.
        objective : {"equilibrium", "system"}
            The user equilibrium, or the least total time.
        weights : array (N,), optional
            The probabilities of the scenarios, up to scale, as for `Problem`.

        Returns
        -------
        Problem

        Examples
        --------
        >>> roads = fw.models.Roads(
        ...     links=[(1, 2), (1, 2)], capacity=[50, 50], free_flow_time=[10, 12], b=[1, 1], power=[1, 1],
        ...     demand={(1, 2): 100},
        ... )
        >>> fw.solve(roads.capacity_problem([[50, 50], [25, 50]])).decision.round()
        array([48., 52.])
        """
        loss = TrafficCapacities(
            free_flow_time=self.free_flow_time,
            b=self.b,
            power=self.power,
            fixed=self.fixed,
            objective=objective,
        )
        return Problem(loss, self.flows, capacities, ambiguity, weights=weights)

    def scenarios(self, free_flow_time: ArrayLike | None = None, b: ArrayLike | None = None) -> Array:
        """Scenarios for `problem`, from observed free-flow times, factors `b`, or both.

        Parameters
        ----------
        free_flow_time, b : array (N, links), optional
            One scenario a row. By default, the network's own in every scenario.

        Returns
        -------
        array (N, 2, links)
            Each link's `t₀` and `t₀·b`, the coefficients in which the loss is affine.

        Examples
        --------
        >>> roads = fw.models.Roads(
        ...     links=[(1, 2), (1, 2)], capacity=[50, 50], free_flow_time=[10, 12], b=[1, 1], power=[1, 1],
        ...     demand={(1, 2): 100},
        ... )
        >>> roads.scenarios(b=[[0.5, 2]]).tolist()
        [[[10.0, 12.0], [5.0, 24.0]]]
        """
        given = {"free_flow_time": free_flow_time, "b": b}
        times, factors = (
            np.atleast_2d(as_numbers(name, getattr(self, name) if rows is None else rows))
            for name, rows in given.items()
        )
        columns_fit = times.shape[1:] == factors.shape[1:] == (len(self.links),)
        rows_fit = len(times) == len(factors) or 1 in (len(times), len(factors))
        if not (columns_fit and rows_fit):
            raise InputError(f"free_flow_time and b need one scenario a row, and {len(self.links)} columns.")
        check_memory("This set of scenarios", 4 * max(times.size, factors.size), "Use fewer.")
        return np.stack(np.broadcast_arrays(times.astype(float), times * factors), axis=1)

    def noisy_scenarios(self, noise: float, count: int = 100, seed: int = 0) -> Array:
        """Scenarios for `problem` in which every `t₀` and every `b` is an independent log-normal draw.

        Parameters
        ----------
        noise : float
            The standard deviation of each, as a share of its size.
        count : int
            The number of scenarios.
        seed : int
            The same seed gives the same scenarios.

        Returns
        -------
        array (count, 2, links)

        Examples
        --------
        >>> roads = fw.models.Roads(
        ...     links=[(1, 2), (1, 2)], capacity=[50, 50], free_flow_time=[10, 12], b=[1, 1], power=[1, 1],
        ...     demand={(1, 2): 100},
        ... )
        >>> roads.noisy_scenarios(0.2, 30).shape
        (30, 2, 2)
        """
        drawn = noisy(np.array([self.free_flow_time, self.b]), noise, count, seed)
        return self.scenarios(drawn[:, 0], drawn[:, 1])

    def link_costs(self, flows: ArrayLike) -> Array:
        """What one trip costs on each link of the network as it stands.

        Parameters
        ----------
        flows : array (links,)
            The flow on each link.

        Returns
        -------
        array (links,)
            In the unit of time, with `fixed` included.

        Examples
        --------
        >>> roads = fw.models.Roads(
        ...     links=[(1, 2), (1, 2)], capacity=[50, 50], free_flow_time=[10, 12], b=[1, 1], power=[1, 1],
        ...     demand={(1, 2): 100},
        ... )
        >>> roads.link_costs([100, 0])
        array([30., 12.])
        """
        shape = (len(self.links),)
        loss = Traffic(capacity=self.capacity, power=self.power, fixed=self.fixed).flatten(shape, (2, *shape))
        return loss.grad_z(as_vector("flows", flows, shape), loss.fold(self.scenarios()))[0]
