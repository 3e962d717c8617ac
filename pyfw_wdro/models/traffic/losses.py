"""The cost of traffic under the BPR link time `t₀·(1 + b·(flow/capacity)^power)`."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from pyfw_wdro.arrays import Array, Shape
from pyfw_wdro.errors import InputError, check_choice
from pyfw_wdro.labels import filled_in_order
from pyfw_wdro.losses.affine import AffineLoss
from pyfw_wdro.losses.base import FlatLoss, Labeller, Loss
from pyfw_wdro.losses.protocols import HasGradXi, Increasing, OnePerCoordinate, PositiveScenarios

OBJECTIVES = ("equilibrium", "system")


@dataclass(frozen=True, eq=False, kw_only=True)
class Traffic(Loss):
    """The cost of link flows under the BPR time `t₀·(1 + b·(flow/capacity)^power)`, with uncertain `t₀` and `b`.

    The scenarios have shape (N, 2, links): each link's `t₀`, and its `t₀·b`. The loss is affine in those, so its worst
    case is exact. `models.Roads` builds the whole problem.

    Parameters
    ----------
    capacity : float or array (links,)
        Above 0, in the unit of the flows.
    power : float or array (links,)
        The exponent of each link's congestion.
    fixed : float or array (links,)
        A further cost of one trip on each link, such as a toll, in the unit of time.
    objective : {"equilibrium", "system"}
        Beckmann's integral, whose minimum is the user equilibrium; or the total time of all trips.

    Examples
    --------
    >>> loss = fw.losses.Traffic(capacity=100, objective="system")
    >>> road = fw.sets.Flows([("a", "b")], {("a", "b"): 100})
    >>> fw.Problem(loss, road, [[[10], [1.5]]]).losses([100])
    array([1150.])
    """

    capacity: ArrayLike
    power: ArrayLike = 4.0
    fixed: ArrayLike = 0.0
    objective: str = "equilibrium"

    def flatten(self, decision: Shape, scenario: Shape) -> "_FlatTraffic":
        check_choice("objective", self.objective, OBJECTIVES)
        if len(decision) != 1 or scenario != (2, *decision):
            raise InputError(
                f"The Traffic loss needs scenarios of shape (N, 2, {decision[0]}), not {scenario} each."
            )
        capacity, power, fixed = (
            filled_in_order(name, getattr(self, name), decision) for name in ("capacity", "power", "fixed")
        )
        if capacity.min() <= 0 or min(power.min(), fixed.min()) < 0:
            raise InputError("Each capacity must be above 0, and no power or fixed cost below 0.")
        # The system optimum is the equilibrium under marginal costs, whose congestion is `power + 1` times as large.
        marginal = power + 1 if self.objective == "system" else np.ones(decision)
        return _FlatTraffic(capacity, power, fixed, marginal)


@dataclass(frozen=True, eq=False, kw_only=True)
class TrafficCapacities(Loss):
    """As `Traffic`, but with uncertain capacities: the scenarios (N, links) hold each link's capacity, above 0.

    The loss has no bound as a capacity nears 0, so a Wasserstein ball needs a `support` above 0.

    Parameters
    ----------
    free_flow_time : float or array (links,)
        Each link's time `t₀` when it is empty.
    b : float or array (links,)
        The share by which that time has grown when the flow equals the capacity.
    power : float or array (links,)
        The exponent of each link's congestion.
    fixed : float or array (links,)
        A further cost of one trip on each link, such as a toll, in the unit of time.
    objective : {"equilibrium", "system"}
        Beckmann's integral, whose minimum is the user equilibrium; or the total time of all trips.

    Examples
    --------
    >>> loss = fw.losses.TrafficCapacities(free_flow_time=10, objective="system")
    >>> road = fw.sets.Flows([("a", "b")], {("a", "b"): 100})
    >>> fw.Problem(loss, road, [[100], [50]]).losses([100])
    array([1150., 3400.])
    """

    free_flow_time: ArrayLike
    b: ArrayLike = 0.15
    power: ArrayLike = 4.0
    fixed: ArrayLike = 0.0
    objective: str = "equilibrium"

    def flatten(self, decision: Shape, scenario: Shape) -> FlatLoss:
        if scenario != decision:
            raise InputError(f"Each scenario must hold {decision[0]} capacities, not shape {scenario}.")
        unit = Traffic(capacity=1.0, power=self.power, fixed=self.fixed, objective=self.objective)
        times = filled_in_order("free_flow_time", self.free_flow_time, decision)
        b = filled_in_order("b", self.b, decision)
        if min(times.min(), b.min()) < 0:
            raise InputError("free_flow_time and b must not be negative.")
        return _FlatCapacities(unit.flatten(decision, (2, *decision)), times, times * b)


class _FlatTraffic(AffineLoss, Increasing):
    name = "The Traffic loss"
    convex = True
    offset: Array

    def __init__(self, capacity: Array, power: Array, fixed: Array, marginal: Array) -> None:
        self._capacity, self.power, self.offset, self.marginal = capacity, power, fixed, marginal
        self.width = 2 * len(capacity)

    def features(self, z: Array) -> Array:
        return np.concatenate([z, z * self._rates(z) / (self.power + 1)])

    def grad_z(self, z: Array, points: Array) -> Array:
        return points[:, : len(z)] + points[:, len(z) :] * self._rates(z) + self.offset

    def _rates(self, z: Array) -> Array:
        """The derivative of the second half of the features: the coefficient of `t₀·b` in the gradient."""
        return self.marginal * (np.maximum(z, 0) / self._capacity) ** self.power

    def label(self, entry: Shape, decision_label: Labeller) -> str:
        return f"the {('free-flow time', 'congestion')[entry[0]]} of {decision_label(entry[1])}"


class _FlatCapacities(HasGradXi, OnePerCoordinate, PositiveScenarios):
    name = "The TrafficCapacities loss"
    convex = True

    def __init__(self, unit: _FlatTraffic, times: Array, delays: Array) -> None:
        """`unit` is the `Traffic` loss at capacity 1, and `delays` holds each link's `t₀·b`."""
        self.width = len(times)
        self._free, self._power = times + unit.offset, unit.power
        self._delays = delays * unit.marginal

    def values(self, z: Array, points: Array) -> Array:
        return self._free @ z + self._congestion(z, points) @ (z / (self._power + 1))

    def grad_z(self, z: Array, points: Array) -> Array:
        return self._free + self._congestion(z, points)

    def grad_xi(self, z: Array, points: Array) -> Array:
        return self._congestion(z, points) / points * (-z * self._power / (self._power + 1))

    def _congestion(self, z: Array, capacities: Array) -> Array:
        return self._delays * (np.maximum(z, 0) / capacities) ** self._power
