"""What the oracle of a reweighting set asks of that set."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from pyfw_wdro.arrays import Array
from pyfw_wdro.scenarios.base import Scenarios


class WorstWeights(ABC):
    """Finds the distribution on the scenarios, among those of one set, under which the mean loss is highest."""

    radius = 0.0
    nonsmooth = False  # the worst weights jump as the losses change, unless they are smoothed
    extra: Scenarios | None = None  # further scenarios that may get weight; their losses follow the others

    @abstractmethod
    def weigh(self, losses: Array, smoothing: float) -> tuple[Array, float]:
        """The worst weights, which sum to 1, and the smoothing error; see `pyfw_wdro.smoothing`."""


@dataclass
class NominalWeights(WorstWeights):
    """The set that holds only the scenarios' own `probabilities`."""

    probabilities: Array

    def weigh(self, losses: Array, smoothing: float) -> tuple[Array, float]:
        return self.probabilities, 0.0
