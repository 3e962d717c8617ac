"""What every ambiguity set offers."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, Self

from pyfw_wdro.ambiguity.radius import Confidence, CrossValidation, Radius
from pyfw_wdro.ambiguity.sizing import resident_numbers
from pyfw_wdro.arrays import Indices
from pyfw_wdro.oracles.base import Oracle, OracleOptions
from pyfw_wdro.scenarios.base import Scenarios
from pyfw_wdro.sets.base import FeasibleSet


@dataclass(frozen=True, eq=False)
class FittedSet(ABC):
    """An ambiguity set around the scenarios of one problem. `protocols.py` has what else one may offer."""

    scenarios: Scenarios
    feasible: FeasibleSet
    radius: float

    @abstractmethod
    def oracle(self, options: OracleOptions) -> Oracle:
        """A new oracle for the worst case of `scenarios.loss`. Raises `UnsupportedError` if there is none."""

    def refitted(self, ambiguity: "AmbiguitySet") -> "FittedSet":
        """The fit of `ambiguity`, which is this set at another radius. It may reuse what this fit has estimated."""
        return ambiguity.fit(self.scenarios, self.feasible)

    def notes(self) -> list[str]:
        """What the summary of a result should say about this set."""
        return []


class AmbiguitySet(ABC):
    """A family of sets of distributions that grows with `radius`, from the scenarios alone at 0."""

    radius: Radius
    default_radius: ClassVar[float] = 1.0  # the radius to take until the data speaks against it
    largest_radius: ClassVar[float] = math.inf

    @abstractmethod
    def fit(self, scenarios: Scenarios, feasible: FeasibleSet) -> FittedSet:
        """This set around `scenarios`, at the radius `size`."""

    def workspace(self, scenarios: Scenarios) -> int:
        """About how many numbers its oracle holds beside the scenarios, for the check that a problem fits in memory."""
        return resident_numbers(scenarios)

    @property
    def rule(self) -> CrossValidation | Confidence | None:
        """How the radius is to be chosen, unless it is a number."""
        if isinstance(self.radius, str):
            return CrossValidation()
        return self.radius if isinstance(self.radius, CrossValidation | Confidence) else None

    @property
    def size(self) -> float:
        """The radius; while that is open, the usual one stands in."""
        return (
            self.default_radius
            if isinstance(self.radius, str | CrossValidation | Confidence)
            else float(self.radius)
        )

    def at(self, radius: Radius) -> Self:
        return replace(self, radius=radius)  # type: ignore[type-var]

    def on(self, rows: slice | Indices) -> Self:
        """The same set around some of the scenarios."""
        return self
