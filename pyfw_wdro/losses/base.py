"""What a loss is to users, and the flat forms in which oracles see it."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from pyfw_wdro.arrays import BLOCK, Array, Shape, blocks

Labeller = Callable[[int], str]


@dataclass(frozen=True)
class Tail:
    """The objective is `mean` times the mean, plus `weight` times the mean of the worst `1 − level`."""

    level: float
    weight: float
    mean: float = 1.0

    @property
    def boost(self) -> float:
        """How much more a scenario in the tail counts."""
        return self.weight / (1 - self.level)

    @property
    def mass(self) -> float:
        """What a constant added to the loss adds to the objective, for each unit."""
        return self.mean + self.weight

    @property
    def factors(self) -> tuple[float, float]:
        """How much a scenario counts in the body, and in the tail."""
        return self.mean, self.mean + self.boost


class SmoothedLosses(NamedTuple):
    """The losses of some scenarios with their corners rounded off; see `smoothing`."""

    values: Array
    smoothing_error: Array | float
    pull: Callable[[Array], Array]  # from a weight for each scenario, the weighted sum of the gradients in z


class FlatLoss(ABC):
    """A loss fitted to one problem's shapes: `z` is (n,), and a scenario is a point of `width` numbers."""

    name: str
    width: int
    convex: bool  # in z, for every scenario
    default_radius = 1.0  # in standard deviations; it holds until held-out data speaks against it
    tail: Tail | None = None  # set by a risk measure that wraps the loss, such as `MeanCVaR`

    def with_tail(self, tail: Tail | None) -> Self:
        """A copy of this loss under another risk measure."""
        other = copy.copy(self)
        other.tail = tail
        return other

    def fold(self, batch: Array) -> Array:
        """Scenarios (B, …) as points (B, width). Linear: it adds up entries that the loss cannot tell apart."""
        return batch.reshape(len(batch), -1)

    def fold_largest(self, scenario: Array) -> Array:
        """One scenario as a point (width,), taking the largest of the entries that `fold` adds up."""
        return scenario.reshape(-1)

    def unfold(self, shifts: Array, shares: Array) -> Array:
        """Moves (B, width) as moves of scenarios. Entries that `fold` adds up divide theirs by `shares`."""
        return shifts.reshape(len(shifts), *shares.shape)

    @abstractmethod
    def values(self, z: Array, points: Array) -> Array:
        """Shape (B,)."""

    @abstractmethod
    def grad_z(self, z: Array, points: Array) -> Array:
        """In `z`; shape (B, n)."""

    def summed_gradient(self, z: Array, points: Array) -> Array:
        return self.grad_z(z, points).sum(axis=0)

    def smoothed(self, z: Array, points: Array, smoothing: float) -> SmoothedLosses:
        return SmoothedLosses(self.values(z, points), 0.0, lambda weights: self._weighted(z, points, weights))

    def _weighted(self, z: Array, points: Array, weights: Array) -> Array:
        used, total = np.flatnonzero(weights), np.zeros(len(z))
        for part in blocks(len(used), max(self.width, len(z)), 4 * BLOCK):
            total += weights[used[part]] @ self.grad_z(z, points[used[part]])
        return total

    def notes(self, z: Array, chunks: Iterable[Array]) -> list[str]:
        """What a result should say about the decision `z`, which has been scored on the points in `chunks`."""
        return []

    def label(self, entry: Shape, decision_label: Labeller) -> str:
        """What to call one entry of a scenario in a message."""
        return f"entry {entry[0] if len(entry) == 1 else entry}"


class Loss(ABC):
    """The cost `f(z, ξ)` of decision `z` in scenario `ξ`."""

    @abstractmethod
    def flatten(self, decision: Shape, scenario: Shape) -> FlatLoss:
        """A fresh flat form for these shapes. Refuses shapes that do not fit."""
