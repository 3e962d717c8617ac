"""Ambiguity sets that move no scenario, and only change how much each counts."""

import copy
import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from pyfw_wdro.ambiguity.base import AmbiguitySet, FittedSet
from pyfw_wdro.ambiguity.empirical import Empirical
from pyfw_wdro.ambiguity.radius import Radius, check_radius
from pyfw_wdro.arrays import Array, Indices, check_share
from pyfw_wdro.errors import InputError, UnsupportedError
from pyfw_wdro.oracles.base import Oracle, OracleOptions
from pyfw_wdro.oracles.federated import FederatedOracle
from pyfw_wdro.oracles.reweighted import ReweightedOracle
from pyfw_wdro.oracles.worst_weights import NominalWeights, WorstWeights
from pyfw_wdro.scenarios.base import Scenarios
from pyfw_wdro.scenarios.federation import refuse
from pyfw_wdro.scenarios.reading import check_values
from pyfw_wdro.scenarios.shards import Shards
from pyfw_wdro.sets.base import FeasibleSet
from pyfw_wdro.smoothing import top_weights

Given = TypeVar("Given")
_ROUNDS = 100


class Reweighting(AmbiguitySet, ABC):
    @abstractmethod
    def weigher(self, data: Scenarios) -> WorstWeights: ...

    def fit(self, scenarios: Scenarios, feasible: FeasibleSet) -> FittedSet:
        weigher = self.weigher(scenarios)
        if weigher.extra:
            check_values(weigher.extra, feasible)
        # The reformulations of plain ERM may read single rows, so a federated fit keeps its weights at level 0 too.
        if weigher.radius > 0 or scenarios.federated:
            return FittedReweighting(scenarios, feasible, weigher.radius, weigher)
        return Empirical(scenarios, feasible)


@dataclass(frozen=True, eq=False)
class FittedReweighting(FittedSet):
    weigher: WorstWeights

    def oracle(self, options: OracleOptions) -> Oracle:
        if options.estimator not in ("auto", "exact"):
            raise UnsupportedError(
                f"estimator={options.estimator!r} moves scenarios, so it needs a Wasserstein ball."
            )
        kind = FederatedOracle if self.scenarios.federated else ReweightedOracle
        # A copy, since the search for the worst weights may start from its last answer.
        return kind(self.scenarios, self.feasible.shape, options.generator(), copy.copy(self.weigher))


@dataclass(frozen=True, eq=False)
class KullbackLeibler(Reweighting):
    """All weights `p` on the N scenarios with `Σ p·log(N·p) ≤ radius`."""

    radius: Radius
    default_radius: ClassVar[float] = 0.1

    def __post_init__(self) -> None:
        check_radius(self.radius)

    def weigher(self, data: Scenarios) -> WorstWeights:
        return _Exponential(self.size)


@dataclass(frozen=True, eq=False)
class ChiSquared(Reweighting):
    """All weights `p` with `mean (N·p − 1)² ≤ radius`. While none is 0, that adds `√radius` deviations to the mean."""

    radius: Radius
    default_radius: ClassVar[float] = 0.2

    def __post_init__(self) -> None:
        check_radius(self.radius)

    def weigher(self, data: Scenarios) -> WorstWeights:
        return _Linear(self.size)


@dataclass(frozen=True, eq=False)
class Superquantile(Reweighting):
    """The mean over the worst `1 − level` of the groups, each of which counts by its number of scenarios.

    `level` is from 0, which is the mean, up to but not including 1. `groups` (N,) has a label for each scenario, such
    as its client, region or day. Without it each is a group of its own.

    Where the groups are the parts of `Shards`, under any labels, the fit is federated: only sums over a client's rows
    leave its worker, and what would need more is refused.

        fw.Superquantile(0.5, groups=["north", "north", "south", "south"])  # the worse of two regions
    """

    level: Radius
    groups: Any = field(default=None, repr=False)
    default_radius: ClassVar[float] = 0.3
    largest_radius: ClassVar[float] = 0.999

    def __post_init__(self) -> None:
        if self.rule is None:
            check_share("level", self.level, "0.8")
        check_radius(self.level)

    @property
    def radius(self) -> Radius:  # type: ignore[override]
        return self.level

    def at(self, radius: Radius) -> Self:
        return replace(self, level=radius)

    def on(self, rows: slice | Indices) -> Self:
        return self if self.groups is None else replace(self, groups=np.asarray(self.groups)[rows])

    def weigher(self, data: Scenarios) -> WorstWeights:
        if data.federated and self.rule:
            refuse("Choosing the level needs each held-out row's loss", "Give the level as a number.")
        groups = self.group_numbers(data.count)
        return _Capped(self.size, groups) if self.size else NominalWeights(data.weights)

    def group_numbers(self, count: int) -> Indices | None:
        """The group of each of `count` scenarios, numbered from 0 in the order in which they first appear."""
        if self.groups is None:
            return None
        labels = np.asarray(self.groups)
        if labels.shape != (count,):
            raise InputError(
                f"groups has shape {labels.shape}; expected a label for each of {count} scenarios."
            )
        numbers: dict[object, int] = {}
        groups = np.array([numbers.setdefault(label, len(numbers)) for label in labels.tolist()])
        if any(label is None or label != label for label in numbers):
            raise InputError("groups has a missing label.")
        return groups


def federated_if_asked(scenarios: Given, ambiguity: AmbiguitySet | None) -> Given | Shards:
    """`scenarios`, as federated shards where the groups of `ambiguity` are their owners."""
    if isinstance(scenarios, Shards) and isinstance(ambiguity, Superquantile):
        groups = ambiguity.group_numbers(len(scenarios))
        if groups is not None and np.array_equal(groups, scenarios.owners):
            return scenarios.as_federated()
    return scenarios


@dataclass
class _Exponential(WorstWeights):
    """`p ∝ exp(β·loss)`. Heat caps `β`, and the budget that is then left is the slack."""

    radius: float
    nonsmooth = True

    def weigh(self, losses: Array, smoothing: float) -> tuple[Array, float]:
        below, spread = losses - losses.max(), float(losses.std())
        if not spread:
            return np.full(len(losses), 1 / len(losses)), smoothing * self.radius
        top = below == 0
        cap = 1 / smoothing if smoothing else math.inf
        if not smoothing and self.radius >= math.log(len(losses) / top.sum()):
            return top / top.sum(), 0.0
        low, high, rate = 0.0, math.inf, min(cap, math.sqrt(2 * self.radius) / spread)
        for _ in range(_ROUNDS):
            weights = np.exp(rate * below)
            total = float(weights.sum())
            weights /= total
            mean = float(weights @ below)
            left = self.radius - (rate * mean - math.log(total / len(losses)))
            if abs(left) <= 1e-12 * self.radius + 1e-15 or (left > 0 and rate == cap):
                break
            low, high = (rate, high) if left > 0 else (low, rate)
            step = rate + left / max(rate * float(weights @ (below - mean) ** 2), 1e-300)
            rate = min(
                cap,
                step
                if low < step < min(high, 8 * rate)
                else 8 * rate
                if high == math.inf
                else (low + high) / 2,
            )
        return weights, smoothing * left if rate == cap else 0.0


@dataclass
class _Linear(WorstWeights):
    """`p` is `b·loss`, projected onto the simplex. Heat caps `b`."""

    radius: float
    nonsmooth = True

    def weigh(self, losses: Array, smoothing: float) -> tuple[Array, float]:
        ranked, counts = np.sort(losses - losses.max())[::-1], np.arange(1, len(losses) + 1)
        means, squares = ranked.cumsum() / counts, (1 + self.radius) / len(losses)  # the limit on Σp²
        spreads, room = (ranked**2).cumsum() - counts * means**2, squares - 1 / counts
        # With the k largest in play, b² = room/spread; the last of them must keep a weight from 0 up.
        last = np.flatnonzero(room * (counts * (means - ranked)) ** 2 <= spreads)[-1]
        width = math.sqrt(spreads[last] / room[last]) if room[last] > 0 else 0.0  # 1/b
        floor = smoothing * len(losses) / 10
        weights = top_weights(losses, 1, max(width, floor))[0]
        return weights, floor / 2 * max(0.0, squares - float(weights @ weights)) if floor > width else 0.0


@dataclass
class _Capped(WorstWeights):
    radius: float
    groups: Indices | None = None
    nonsmooth = True

    def weigh(self, losses: Array, smoothing: float) -> tuple[Array, float]:
        mass = (1 - self.radius) * len(losses)
        if self.groups is None:
            weights, smoothing_error = top_weights(losses, mass, smoothing)
            return weights / mass, smoothing_error / mass
        sizes = np.bincount(self.groups).astype(float)
        weights, smoothing_error = top_weights(
            np.bincount(self.groups, losses) / sizes, mass, smoothing, sizes
        )
        return weights[self.groups] / mass, smoothing_error / mass
