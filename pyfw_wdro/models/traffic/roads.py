"""Traffic assignment on a road network."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyfw_wdro.ambiguity import AmbiguitySet
from pyfw_wdro.arrays import Array, Mask, as_numbers, as_vector
from pyfw_wdro.errors import InputError
from pyfw_wdro.memory import check_memory
from pyfw_wdro.models.noise import noisy
from pyfw_wdro.models.traffic.flows import Flows
from pyfw_wdro.models.traffic.links import (
    LinkTimes,
    has_labels,
    link_table,
    link_vector,
    table_width,
    trips_by_pair,
    with_stand_in,
)
from pyfw_wdro.models.traffic.losses import Traffic, TrafficCapacities
from pyfw_wdro.models.weight_rules import taking_rules
from pyfw_wdro.problem import Problem
from pyfw_wdro.scenarios.given_weights import checked_weights
from pyfw_wdro.scenarios.reading import as_scenarios
from pyfw_wdro.scenarios.shards import is_sharded
from pyfw_wdro.scenarios.table import Table
from pyfw_wdro.weights.rules import Weights


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Roads:
    """A road network and the trips on it. A trip on a link costs `t₀·(1 + b·(flow/capacity)^power) + fixed`.

    `read_tntp` reads one from files. A link of capacity 0 or of infinite time is closed, and its flow is 0.

    Numbers for the links, here and in the methods, are matched by label if they are a pandas Series, a frame or a
    mapping. A label is (tail, head), text such as "3-7", or the link's number. Arrays follow the order of `links`.

    Parameters
    ----------
    links : list of (tail, head)
        The directed links. A decision has one flow for each.
    capacity : array (links,)
        In the unit of the trips.
    free_flow_time : array (links,)
        Each link's time `t₀` when it is empty.
    b, power : array (links,)
        The other parameters of each link's BPR function.
    demand : mapping
        From (origin, destination) to a number of trips. A frame has a row for each origin, and a column for each
        destination.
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

    def __post_init__(self) -> None:
        for name in ("capacity", "free_flow_time", "b", "power", "fixed"):
            vars(self)[name] = link_vector(name, getattr(self, name), self.links)
        vars(self)["demand"] = trips_by_pair(self.demand)

    @cached_property
    def is_open(self) -> Mask:
        """Shape (links,): whether each link can be used. It cannot at a capacity of 0, or an infinite time."""
        return (self._per_link("capacity") != 0) & (self._per_link("free_flow_time") != np.inf)

    @cached_property
    def flows(self) -> Flows:
        """The feasible set: the link flows that carry the demand."""
        return Flows(self.links, self.demand, self.closed, np.flatnonzero(~self.is_open).tolist())

    @taking_rules
    def problem(
        self,
        scenarios: Any = None,
        ambiguity: AmbiguitySet | None = None,
        objective: str = "equilibrium",
        weights: Weights | None = None,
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
        scenarios = self.scenarios() if scenarios is None else scenarios
        return Problem(self._loss(objective), self.flows, scenarios, ambiguity, weights=weights)

    @taking_rules
    def capacity_problem(
        self,
        capacities: Any,
        ambiguity: AmbiguitySet | None = None,
        objective: str = "equilibrium",
        weights: Weights | None = None,
    ) -> Problem:
        """The assignment under uncertain capacities. Its decision (links,) is the flow on each link.

        Parameters
        ----------
        capacities : array (N, links)
            One scenario a row, in any form that `Problem` takes. Those of the open links are above 0.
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
            free_flow_time=self._usable("free_flow_time"),
            b=self._usable("b"),
            power=self.power,
            fixed=self.fixed,
            objective=objective,
        )
        rows = (
            capacities
            if is_sharded(capacities) or isinstance(capacities, str)
            else self.capacities(capacities)
        )
        if isinstance(rows, Table):
            weights = checked_weights("weights", weights, capacities, len(rows))
        return Problem(loss, self.flows, rows, ambiguity, weights=weights)

    def capacities(self, given: Any) -> Array | Table:
        """Scenarios of the capacities as `capacity_problem` holds them. They can serve as its test data.

        Parameters
        ----------
        given : array (N, links)
            One scenario a row. A table may leave out the closed links.

        Returns
        -------
        array (N, links), or a table if `given` has labels
            In the order of `links`. A closed link, whose capacity does not matter, has 1.

        Examples
        --------
        >>> roads = fw.models.Roads(
        ...     links=[(1, 2), (2, 1)], capacity=[50, 0], free_flow_time=[10, 12], b=[1, 1], power=[1, 1],
        ...     demand={(1, 2): 100},
        ... )
        >>> np.asarray(roads.capacities({"2-1": [0, 0], "1-2": [40, 60]})).tolist()
        [[40.0, 1.0], [60.0, 1.0]]
        """
        return self._rows("capacities", given, 1.0)

    def scenarios(self, free_flow_time: Any = None, b: Any = None) -> Array | LinkTimes:
        """Scenarios for `problem`, from observed free-flow times, factors `b`, or both.

        Parameters
        ----------
        free_flow_time, b : array (N, links), optional
            One scenario a row, as an array, a frame, a mapping or a table. By default, the network's own in every
            scenario.

        Returns
        -------
        array (N, 2, links)
            Each link's `t₀` and `t₀·b`, the coefficients in which the loss is affine. From labelled input, it is a
            table that converts to that array, and keeps the dates and the probabilities of the rows.

        Examples
        --------
        >>> roads = fw.models.Roads(
        ...     links=[(1, 2), (1, 2)], capacity=[50, 50], free_flow_time=[10, 12], b=[1, 1], power=[1, 1],
        ...     demand={(1, 2): 100},
        ... )
        >>> roads.scenarios(b=[[0.5, 2]]).tolist()
        [[[10.0, 12.0], [5.0, 24.0]]]
        """
        times, factors = (
            self._usable(name)[None] if given is None else self._rows(name, given, 0.0)
            for name, given in (("free_flow_time", free_flow_time), ("b", b))
        )
        if len(times) != len(factors) and 1 not in (len(times), len(factors)):
            raise InputError(f"free_flow_time has {len(times):,} scenarios, but b has {len(factors):,}.")
        tables = [each for each in (times, factors) if isinstance(each, Table)]
        if isinstance(times, Table) and isinstance(factors, Table) and len(times) == len(factors) > 1:
            factors = _rows_like(factors, times)
        values = _coefficients(np.asarray(times), np.asarray(factors))
        if not tables:
            return values
        longest = max(tables, key=len)
        of_rows = ("labels", "order", "weights") if len(longest) == len(values) else ()
        return LinkTimes(values, origins=tuple(tables), **{name: getattr(longest, name) for name in of_rows})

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
        drawn = noisy(np.array([self._usable("free_flow_time"), self._usable("b")]), noise, count, seed)
        return _coefficients(drawn[:, 0], drawn[:, 1])

    def link_costs(self, flows: ArrayLike) -> Array:
        """What one trip costs on each link of the network as it stands.

        Parameters
        ----------
        flows : array (links,)
            The flow on each link.

        Returns
        -------
        array (links,)
            In the unit of time, with `fixed` included. It is infinite on a closed link.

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
        loss = self._loss("equilibrium").flatten(shape, (2, *shape))
        z = as_vector("flows", link_vector("flows", flows, self.links), shape)
        return with_stand_in(loss.grad_z(z, loss.fold(np.asarray(self.scenarios())))[0], self.is_open, np.inf)

    def _loss(self, objective: str) -> Traffic:
        capacity = self._usable("capacity", 1.0)
        return Traffic(capacity=capacity, power=self.power, fixed=self.fixed, objective=objective)

    def _per_link(self, name: str) -> Array:
        values = as_numbers(name, getattr(self, name))
        if values.shape not in ((), (len(self.links),)):
            raise InputError(f"{name} has shape {values.shape}; expected {(len(self.links),)}.")
        return np.broadcast_to(values, len(self.links))

    def _usable(self, name: str, stand_in: float = 0.0) -> Array:
        """The network's own numbers, with `stand_in` for each closed link."""
        return with_stand_in(self._per_link(name), self.is_open, stand_in)

    def _rows(self, what: str, given: Any, stand_in: float) -> Array | Table:
        """Scenarios (N, links) in the order of the links, with `stand_in` for each closed link."""
        is_vector = has_labels(given) and all(np.ndim(value) == 0 for _, value in given.items())
        rows = (
            link_vector(what, given, self.links)
            if is_vector
            else as_scenarios(what, given, table_width(self.is_open))
        )
        if isinstance(rows, Table):
            table = link_table(rows.source or what, rows, self.links, self.is_open)
            return replace(table, values=with_stand_in(table.values, self.is_open, stand_in))
        array = np.atleast_2d(as_numbers(what, rows))
        if array.shape[1:] != (len(self.links),):
            raise InputError(f"{what} needs one scenario a row, and {len(self.links):,} columns.")
        return with_stand_in(array, self.is_open, stand_in)


def _coefficients(times: Array, factors: Array) -> Array:
    check_memory("This set of scenarios", 4 * max(times.size, factors.size), "Use fewer.")
    return np.stack(np.broadcast_arrays(times.astype(float), times * factors), axis=1)


def _rows_like(factors: Table, times: Table) -> Array:
    """The values of `factors`, with their rows matched to those of `times` if both have labels."""
    if not (factors.labels and times.labels):
        return factors.values
    if sorted(factors.labels) != sorted(times.labels):
        raise InputError(
            "free_flow_time and b label their rows differently. Pass b as an array to match by position."
        )
    order = np.empty(len(times), int)
    order[np.argsort(times.labels, kind="stable")] = np.argsort(factors.labels, kind="stable")
    return factors.values[order]
