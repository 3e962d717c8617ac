"""Unit commitment under uncertain demand."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyfw_wdro.ambiguity import AmbiguitySet
from pyfw_wdro.arrays import Array, as_vector, check_count, check_number, check_share, filled
from pyfw_wdro.memory import check_memory
from pyfw_wdro.models.power.dispatch import Dispatch
from pyfw_wdro.models.power.generator import Generator
from pyfw_wdro.models.power.schedules import Schedules
from pyfw_wdro.problem import Problem
from pyfw_wdro.sets import Product


@dataclass(frozen=True, eq=False)
class Operation:
    """One scenario's dispatch. The first two have a row for each generator, and all a column for each period."""

    output: Array
    reserve: Array
    renewable: Array
    unmet_demand: Array
    surplus: Array
    unmet_reserve: Array


class _Fleet(Product):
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
    """Generators and, for each period, the demand, the spinning reserve and the range of renewable output."""

    generators: Sequence[Generator]
    demand: Array
    reserve: ArrayLike = 0.0
    renewable_least: ArrayLike = 0.0
    renewable_most: ArrayLike = 0.0
    shortfall_price: float = Dispatch.shortfall_price

    @property
    def loss(self) -> Dispatch:
        names = ("generators", "reserve", "renewable_least", "renewable_most", "shortfall_price")
        return Dispatch(**{name: getattr(self, name) for name in names})

    def problem(self, scenarios: Any = None, ambiguity: AmbiguitySet | None = None) -> Problem:
        """`scenarios` has one row of demands each; without them the system is solved as it stands."""
        fleet = _Fleet(self.generators, len(self.demand))
        return Problem(self.loss, fleet, [self.demand] if scenarios is None else scenarios, ambiguity)

    def noisy_scenarios(self, noise: float, count: int = 50, seed: int = 0, memory: float = 0.9) -> Array:
        """Normal errors of `noise` times the demand, whose correlation from one period to the next is `memory`."""
        check_number("noise", noise)
        check_count("count", count)
        check_share("memory", memory, "0.9")
        check_memory(f"Drawing {count:,} scenarios", 3 * count * len(self.demand), "Draw fewer.")
        errors = np.random.default_rng(seed).standard_normal((count, len(self.demand)))
        for period in range(1, len(self.demand)):
            errors[:, period] = memory * errors[:, period - 1] + np.sqrt(1 - memory**2) * errors[:, period]
        return np.asarray(self.demand) * (1 + noise * errors).clip(0)

    def schedule(self, decision: ArrayLike) -> dict[str, list[int]]:
        """For each generator, 1 in the periods in which it is on."""
        rows = as_vector("The decision", decision, (len(self.generators), len(self.demand))).reshape(
            len(self.generators), -1
        )
        return {unit.name: row for unit, row in zip(self.generators, rows.astype(int).tolist(), strict=True)}

    def dispatch(self, decision: ArrayLike, demand: ArrayLike | None = None) -> Operation:
        """The cheapest operation of a schedule, for the system's own demand or another."""
        periods = len(self.demand)
        z = as_vector("The decision", decision, (len(self.generators), periods))
        needed = filled("demand", self.demand if demand is None else demand, periods)
        output, reserve, (unmet, surplus, lacking) = self.loss.flatten(z.shape, (periods,)).outcome(z, needed)
        return Operation(
            output, reserve, needed - output.sum(axis=0) - unmet + surplus, unmet, surplus, lacking
        )
