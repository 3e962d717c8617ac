"""Unit commitment under uncertain demand."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyfw_wdro.ambiguity import AmbiguitySet
from pyfw_wdro.arrays import Array, check_count, check_number, check_share
from pyfw_wdro.labels import (
    LabelledShape,
    as_decision,
    entry_labels,
    filled_in_order,
    first_labels,
    in_order,
    is_labelled,
)
from pyfw_wdro.memory import check_memory
from pyfw_wdro.models.power.dispatch import BY_PERIOD, Dispatch
from pyfw_wdro.models.power.generator import Generator
from pyfw_wdro.models.power.schedules import Schedules
from pyfw_wdro.models.weight_rules import taking_rules
from pyfw_wdro.problem import Problem
from pyfw_wdro.scenarios.given_weights import checked_weights
from pyfw_wdro.scenarios.reading import as_scenarios
from pyfw_wdro.scenarios.shards import Shards
from pyfw_wdro.scenarios.stacking import stacked
from pyfw_wdro.scenarios.table import Table
from pyfw_wdro.sets import Product
from pyfw_wdro.weights.rules import Weights


@dataclass(frozen=True, eq=False)
class Operation:
    """One scenario's dispatch, in the unit of the output."""

    output: Array  # (generators, periods)
    reserve: Array  # (generators, periods)
    renewable: Array  # (periods,), as are the rest
    unmet_demand: Array
    surplus: Array
    unmet_reserve: Array


class _Fleet(Product):
    """The product of the generators' schedules. Each coordinate is labelled with a name and a period from 1."""

    def __init__(self, generators: Sequence[Generator], periods: int) -> None:
        super().__init__(
            *(
                Schedules(
                    periods,
                    unit.min_up,
                    unit.min_down,
                    on=unit.was_on,
                    held=unit.held,
                    must_run=unit.must_run,
                )
                for unit in generators
            )
        )
        self._labels = [(unit.name, period + 1) for unit in generators for period in range(periods)]

    @property
    def labels(self) -> Sequence[Hashable]:
        return self._labels


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PowerSystem:
    """A unit commitment problem: which generators to run in each period, before the demand is known.

    `read_pglib` reads one from a file. Series and dicts label the periods, in the order of `demand`, and scenario
    columns are then matched to those labels.

    Parameters
    ----------
    generators : sequence of losses.Generator
        With their costs, limits and ramps.
    demand : array (periods,)
        The nominal demand, in the unit of the output.
    reserve : float or array (periods,)
        The spinning reserve that each period needs, in the unit of the output.
    renewable_least, renewable_most : float or array (periods,)
        Renewables give anything between these two, at no cost.
    shortfall_price : float
        The cost of each unit of demand or reserve that is not met, and of output that cannot be shed.

    Examples
    --------
    >>> gas = fw.losses.Generator(name="gas", curve=[(10, 300), (50, 1500)], startup=[(1, 200)])
    >>> system = fw.models.PowerSystem(generators=[gas], demand=[0, 20, 40])
    >>> system.schedule(fw.solve(system.problem()).decision)
    {'gas': [0, 1, 1]}
    """

    generators: Sequence[Generator]
    demand: Array
    reserve: ArrayLike = 0.0
    renewable_least: ArrayLike = 0.0
    renewable_most: ArrayLike = 0.0
    shortfall_price: float = Dispatch.shortfall_price

    @property
    def loss(self) -> Dispatch:
        """The cost of a schedule in this system."""
        ordered = {name: in_order(name, getattr(self, name), self._periods) for name in BY_PERIOD}
        return Dispatch(generators=self.generators, shortfall_price=self.shortfall_price, **ordered)

    @property
    def _periods(self) -> LabelledShape:
        labels = first_labels(*(entry_labels(getattr(self, name)) for name in ("demand", *BY_PERIOD)))
        return LabelledShape((len(labels or self.demand),), labels, "periods")

    @property
    def _nominal(self) -> Array:
        return np.asarray(in_order("demand", self.demand, self._periods))

    def _decision(self, given: Any) -> Array:
        """Shape (generators, periods)."""
        shape = len(self.generators), len(self.demand)
        labels = _Fleet(self.generators, shape[1]).labels if is_labelled(given) else None
        return as_decision("The decision", given, LabelledShape(shape, labels)).reshape(shape)

    @taking_rules
    def problem(
        self, scenarios: Any = None, ambiguity: AmbiguitySet | None = None, weights: Weights | None = None
    ) -> Problem:
        """The commitment problem. Its decision holds each generator's periods in turn, with 1 where it is on.

        Parameters
        ----------
        scenarios : array (N, periods), optional
            One row of demands each, in any form that `Problem` takes. By default it is `demand` alone.
        ambiguity : ambiguity set, optional
            Such as `Wasserstein(1.0)`. Without one, the mean over the scenarios is minimised.
        weights : array (N,), optional
            The probabilities of the scenarios, up to scale, as for `Problem`.

        Returns
        -------
        Problem

        Examples
        --------
        >>> gas = fw.losses.Generator(name="gas", curve=[(10, 300), (50, 1500)], startup=[(1, 200)])
        >>> system = fw.models.PowerSystem(generators=[gas], demand=[0, 20, 40])
        >>> system.problem([[0, 20, 40], [0, 30, 50]], weights=[3, 1]).losses([0, 1, 1])
        array([2000., 2600.])
        """
        fleet = _Fleet(self.generators, len(self.demand))
        periods = self._periods
        if scenarios is None:
            scenarios = Table(self._nominal[None], periods.labels) if periods.labels else [self._nominal]
        elif periods.labels:
            rows = as_scenarios("scenarios", stacked(scenarios, periods)[0], periods.size, periods.labels)
            if isinstance(rows, Table | Shards) and rows.names:
                weights = checked_weights(
                    "weights", weights, scenarios, len(rows), rows if isinstance(rows, Table) else None
                )
                scenarios = rows.columns(
                    periods.order("The header of the scenarios", tuple(rows.names)).tolist()
                )
        return Problem(self.loss, fleet, scenarios, ambiguity, weights=weights)

    def noisy_scenarios(self, noise: float, count: int = 50, seed: int = 0, memory: float = 0.9) -> Array:
        """Demands with normal errors that persist from period to period, as an AR(1) process. None falls below 0.

        Parameters
        ----------
        noise : float
            The standard deviation of each demand, as a share of its size.
        count : int
            The number of scenarios.
        seed : int
            The same seed gives the same scenarios.
        memory : float
            The correlation of the errors in consecutive periods, from 0 up to, and not including, 1.

        Returns
        -------
        array (count, periods)

        Examples
        --------
        >>> gas = fw.losses.Generator(name="gas", curve=[(10, 300), (50, 1500)], startup=[(1, 200)])
        >>> system = fw.models.PowerSystem(generators=[gas], demand=[0, 20, 40])
        >>> system.noisy_scenarios(0.03, 20).shape
        (20, 3)
        """
        check_number("noise", noise)
        check_count("count", count)
        check_share("memory", memory, "0.9")
        check_memory(f"Drawing {count:,} scenarios", 3 * count * len(self.demand), "Draw fewer.")
        errors = np.random.default_rng(seed).standard_normal((count, len(self.demand)))
        for period in range(1, len(self.demand)):
            errors[:, period] = memory * errors[:, period - 1] + np.sqrt(1 - memory**2) * errors[:, period]
        return self._nominal * (1 + noise * errors).clip(0)

    def schedule(self, decision: ArrayLike) -> dict[str, list[int]]:
        """A decision by generator.

        Parameters
        ----------
        decision : array (generators·periods,)
            A 0/1 decision of `problem`.

        Returns
        -------
        dict
            From each generator's name to a list that is 1 in the periods in which it is on.

        Examples
        --------
        >>> gas = fw.losses.Generator(name="gas", curve=[(10, 300), (50, 1500)], startup=[(1, 200)])
        >>> system = fw.models.PowerSystem(generators=[gas], demand=[0, 20, 40])
        >>> system.schedule([0, 1, 1])
        {'gas': [0, 1, 1]}
        """
        rows = self._decision(decision)
        return {unit.name: row for unit, row in zip(self.generators, rows.astype(int).tolist(), strict=True)}

    def dispatch(self, decision: ArrayLike, demand: ArrayLike | None = None) -> Operation:
        """The cheapest operation of a schedule in one scenario.

        Parameters
        ----------
        decision : array (generators·periods,)
            A 0/1 decision of `problem`.
        demand : array (periods,), optional
            By default, the system's own.

        Returns
        -------
        Operation
            Its `output` and `reserve` have shape (generators, periods). Its `renewable`, `unmet_demand`, `surplus` and
            `unmet_reserve` have shape (periods,).

        Examples
        --------
        >>> gas = fw.losses.Generator(name="gas", curve=[(10, 300), (50, 1500)], startup=[(1, 200)])
        >>> system = fw.models.PowerSystem(generators=[gas], demand=[0, 20, 40])
        >>> system.dispatch([0, 1, 1], demand=[0, 20, 55]).unmet_demand
        array([0., 0., 5.])
        """
        periods = len(self.demand)
        z = self._decision(decision).reshape(-1)
        needed = filled_in_order("demand", self._nominal if demand is None else demand, self._periods)
        output, reserve, (unmet, surplus, lacking) = self.loss.flatten(z.shape, (periods,)).outcome(z, needed)
        renewable = needed - output.sum(axis=0) - unmet + surplus
        return Operation(output, reserve, renewable, unmet, surplus, lacking)
