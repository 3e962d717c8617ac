"""What a loss is to users, and the flat forms in which oracles see it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from pyfw_wdro.arrays import BLOCK, Array, Shape, blocks
from pyfw_wdro.smoothing import highest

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
    has_grad_xi = True
    aligned = False  # each number of a scenario belongs to the decision's coordinate in the same place
    rising = False  # it rises with each number of a scenario, and is convex only while none is negative
    positive = False  # it is defined only for scenarios above 0
    costly = 0.0  # where each scenario is a linear program, roughly its microseconds
    nonsmooth = False  # in z, with corners that `smoothed` rounds off
    placed = False  # the decision is a point among the scenarios, in their units
    labelled = False  # the last number of a scenario is a label, which the metric leaves out
    classes = 0  # where that label is a class, how many there are
    usual = 1.0  # the radius, in standard deviations, to take until the data speaks against it
    tail: Tail | None = None
    groups = 1  # terms of a sum, each of which sees its own `width / groups` numbers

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

    @abstractmethod
    def grad_xi(self, z: Array, points: Array) -> Array:
        """In the point; shape (B, width)."""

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
        if self.aligned and len(entry) == 1:
            return decision_label(entry[0])
        return f"entry {entry[0] if len(entry) == 1 else entry}"


class PiecewiseLoss(FlatLoss):
    """`Σ_g max_j ⟨φ_gj(z), ξ_g⟩ + b_gj(z)`, over G groups of d numbers and J pieces."""

    nonsmooth = True

    @abstractmethod
    def pieces(self, z: Array) -> tuple[Array, Array]:
        """`φ` (G, J, d) and `b` (G, J)."""

    @abstractmethod
    def vector_jacobian_product(self, z: Array, moments: Array, masses: Array) -> Array:
        """The gradient in `z` of `Σ ⟨φ, moments⟩ + b·masses`: (B, G, J, d) and (B, G, J) give (B, n)."""

    def piece_values(self, z: Array, points: Array) -> Array:
        """Shape (B, G, J)."""
        slopes, offsets = self.pieces(z)
        grouped = points.reshape(len(points), self.groups, -1).swapaxes(0, 1)
        return (grouped @ slopes.swapaxes(1, 2)).swapaxes(0, 1) + offsets

    def values(self, z: Array, points: Array) -> Array:
        return self.piece_values(z, points).max(axis=2).sum(axis=1)

    def grad_z(self, z: Array, points: Array) -> Array:
        values = self.piece_values(z, points)
        masses = np.eye(values.shape[2])[values.argmax(axis=2)]
        return self.vector_jacobian_product(
            z, masses[..., None] * points.reshape(len(points), self.groups, 1, -1), masses
        )

    def smoothed(self, z: Array, points: Array, smoothing: float) -> SmoothedLosses:
        pieces = self.piece_values(z, points)
        values, smoothing_error, choice = highest(pieces, smoothing)

        def pull(weights: Array) -> Array:
            mass, grouped = weights[:, None, None] * choice, points.reshape(len(points), self.groups, -1)
            return self.vector_jacobian_product(
                z, (mass.transpose(1, 2, 0) @ grouped.swapaxes(0, 1))[None], mass.sum(axis=0)[None]
            )[0]

        return SmoothedLosses(values, smoothing_error, pull)

    def grad_xi(self, z: Array, points: Array) -> Array:
        active = self.piece_values(z, points).argmax(axis=2)
        return self.pieces(z)[0][np.arange(self.groups), active].reshape(points.shape)


class AffineLoss(PiecewiseLoss):
    """`⟨φ(z), ξ⟩ + offset·z`: a single piece, whose worst case has a formula."""

    nonsmooth = False
    linear = False  # φ(z) is z itself
    pairwise = False  # φ(z) is the products z_e·z_f, laid out as in `pair_kernels`
    offset: Array | None = None

    @abstractmethod
    def features(self, z: Array) -> Array:
        """`φ(z)`, of shape (width,)."""

    @abstractmethod
    def grad_z(self, z: Array, points: Array) -> Array: ...

    def is_even(self, variances: Array) -> bool:
        """Whether `Σ variances·φ(z)²` is known to be the same for all 0/1 vectors with as many ones."""
        return False

    def certain(self, z: Array) -> float:
        return 0.0 if self.offset is None else float(self.offset @ z)

    def pieces(self, z: Array) -> tuple[Array, Array]:
        return self.features(z)[None, None], np.full((1, 1), self.certain(z))

    def vector_jacobian_product(self, z: Array, moments: Array, masses: Array) -> Array:
        gradients = self.grad_z(z, np.ascontiguousarray(moments[:, 0, 0]))
        return gradients if self.offset is None else gradients + (masses[:, 0] - 1) * self.offset

    def values(self, z: Array, points: Array) -> Array:
        return points @ self.features(z) + self.certain(z)

    def smoothed(self, z: Array, points: Array, smoothing: float) -> SmoothedLosses:
        def pull(weights: Array) -> Array:
            return self.vector_jacobian_product(
                z, (weights @ points)[None, None, None], np.full((1, 1, 1), weights.sum())
            )[0]

        return SmoothedLosses(self.values(z, points), 0.0, pull)

    def grad_xi(self, z: Array, points: Array) -> Array:
        return np.broadcast_to(self.features(z), points.shape)


@runtime_checkable
class HasFeatureCuts(Protocol):
    """An affine loss whose features are convex and piecewise linear."""

    def cuts(self, z: Array) -> tuple[Array, Array]:
        """Each feature's tangent at `z`: offsets (width,) and slopes (width, n)."""


class Subproblems(ABC):
    """A loss on weighted scenarios, whose blocks of `z` meet only in rows. At a price on each, they decide alone."""

    least: Array  # (rows,): a supply below this pays `highest` a unit
    most: Array  # and one above this pays `−lowest`
    lowest: Array
    highest: Array
    weights: Array
    guess: Array  # of the prices
    exact: bool
    sizes: Array  # (blocks,): the most that each supplies in a row

    @abstractmethod
    def run_costs(self, block: int, prices: Array) -> tuple[Array, Array]:
        """The block's cost less its earnings, for each run and each start; see `sets.base.HasRuns`."""

    @abstractmethod
    def supply(self, block: int, prices: Array, solution: Array) -> Array:
        """What it then supplies in each row."""


@runtime_checkable
class BlockSeparable(Protocol):
    def market(self, points: Array, weights: Array, cautious: bool = False) -> Subproblems:
        """Where it cannot be `exact` it is a relaxation or, if `cautious`, a restriction."""


class Loss(ABC):
    """The cost `f(z, ξ)` of decision `z` in scenario `ξ`."""

    @abstractmethod
    def flatten(self, decision: Shape, scenario: Shape) -> FlatLoss:
        """A fresh flat form for these shapes. Refuses shapes that do not fit."""
