"""What an ambiguity set or its fit may offer beyond an oracle. It declares each by inheriting from its class."""

from abc import abstractmethod
from dataclasses import replace
from typing import Self

from pyfw_wdro.ambiguity.base import AmbiguitySet, FittedSet
from pyfw_wdro.arrays import Array, Indices
from pyfw_wdro.oracles.base import Oracle
from pyfw_wdro.reformulation import MeanRisk, Reformulation
from pyfw_wdro.scenarios.base import Scenarios
from pyfw_wdro.transport.ball import TransportBall


class TranslationInvariant(AmbiguitySet):
    """A set that moves along with its scenarios, so that a linear model may centre them first."""

    def is_translation_invariant(self) -> bool:
        """Whether adding one vector to all the scenarios shifts every distribution in the set by it."""
        return True


class Nominal(FittedSet):
    """A set that holds only the empirical distribution, or whose other distributions cannot change the objective."""


class Reformulable(FittedSet):
    """A set under which the worst case of some losses can be written down as a function of the decision."""

    @abstractmethod
    def reformulation(self, oracle: Oracle) -> Reformulation | None:
        """The objective as terms that a linear program can model. `oracle` is that of the true objective."""

    @abstractmethod
    def mean_risk(self) -> MeanRisk | None:
        """The objective on 0/1 vectors as a mean plus a multiple of a deviation, or a close upper bound on it."""

    @abstractmethod
    def is_polyhedral(self) -> bool:
        """Whether the objective is piecewise linear and not linear, so that minimising it is a linear program."""

    def is_conic(self) -> bool:
        """Whether the reformulation of a linear loss is sure to exist, and to need no auxiliary variables."""
        return True


class Subsampled(FittedSet):
    """A set that holds nothing for each scenario, so that it means the same around any other scenarios."""

    def around(self, scenarios: Scenarios) -> Self:
        return replace(self, scenarios=scenarios)


class MovesScenarios(FittedSet):
    """A set that moves the scenarios at a cost of transport, whose budget has a multiplier `λ`."""

    ball: TransportBall

    @property
    @abstractmethod
    def multiplier_bound(self) -> float:
        """The default upper bound for `λ`, where that is a variable of the method."""

    @property
    @abstractmethod
    def projects_often(self) -> bool:
        """Whether most evaluations project moves onto the support, which makes them far slower."""

    @abstractmethod
    def default_radius(self, fewest: int) -> float:
        """The loss's default radius in the units of the metric, if `fewest` scenarios are enough to convert it."""

    @abstractmethod
    def scoring_oracle(self, oracle: Oracle, seed: int | None) -> Oracle:
        """The most accurate oracle for the function that the entropic `oracle` estimates."""

    @abstractmethod
    def moved(self, origins: Indices, shifts: Array) -> Array:
        """The scenarios `origins` in the user's shape and sign, after the `shifts` (B, width) of their points."""

    @abstractmethod
    def worst_case_notes(self, oracle: Oracle, z: Array) -> list[str]:
        """What the summary should say about the worst case for the decision `z`."""
