"""What a loss is to users, and the flat form in which oracles see it."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from pyfw_wdro.arrays import BLOCK, Array, Shape, blocks
from pyfw_wdro.errors import InputError
from pyfw_wdro.losses.guards import guard, with_shape

Labeller = Callable[[int], str]  # names a coordinate of the decision


@dataclass(frozen=True)
class Tail:
    """The risk measure `mean·E[f] + weight·CVaR[f]`, where CVaR is the mean of the worst `1 − level` share."""

    level: float
    weight: float
    mean: float = 1.0

    @classmethod
    def cvar(cls, level: float) -> "Tail":
        """The CVaR alone."""
        return cls(level, weight=1.0, mean=0.0)

    @property
    def excess_weight(self) -> float:
        """The extra weight of a scenario in the tail, as a multiple of its probability."""
        return self.weight / (1 - self.level)

    @property
    def mass(self) -> float:
        """The total weight: adding 1 to the loss adds this much to the objective."""
        return self.mean + self.weight

    @property
    def factors(self) -> tuple[float, float]:
        """The weight of a scenario outside the tail and inside it, as multiples of its probability."""
        return self.mean, self.mean + self.excess_weight


class SmoothedLosses(NamedTuple):
    """The losses of B scenarios, with their kinks smoothed as in `smoothing`."""

    values: Array  # (B,)
    smoothing_error: Array | float  # what must come off each value before its gradient gives a valid cut
    # The vector-Jacobian product: from weights (B,) to a gradient in z.
    weighted_gradient: Callable[[Array], Array]


def _checked_flat_form(loss: "Loss", flat: object, decision: Shape, scenario: Shape) -> "FlatLoss":
    if not isinstance(flat, FlatLoss):
        raise InputError(
            f"{type(loss).__name__}.flatten must return a losses.FlatLoss, not {type(flat).__name__}."
        )
    return FlatLoss.flatten(flat, decision, scenario)


def _checked_values(loss: "FlatLoss", values: object, z: Array, points: Array) -> Array:
    return with_shape(
        f"{loss.name}: the return value of values", values, (len(points),), "one number a scenario"
    )


def _checked_grad_z(loss: "FlatLoss", gradients: object, z: Array, points: Array) -> Array:
    what = f"{loss.name}: the return value of grad_z"
    return with_shape(what, gradients, (len(points), len(z)), "one row a scenario")


def _checked_grad_xi(loss: "FlatLoss", gradients: object, z: Array, points: Array) -> Array:
    what = f"{loss.name}: the return value of grad_xi"
    return with_shape(what, gradients, np.shape(points), "one row a scenario")


class Loss(ABC):
    """The cost `f(z, ξ)` of decision `z` in scenario `ξ`: the base class of all losses.

    For a loss of your own, use `Custom`, or subclass `PiecewiseLoss` or `FlatLoss`. Subclass `Loss` itself only to
    build one of those from the problem's shapes.

    Examples
    --------
    >>> class Excess(fw.losses.Loss):  # by how much a linear cost exceeds the number of coordinates
    ...     def flatten(self, decision, scenario):
    ...         pieces = [fw.losses.Piece(), fw.losses.Piece(matrix=1, constant=-decision[0])]
    ...         return fw.losses.MaxAffine(pieces).flatten(decision, scenario)
    >>> fw.Problem(Excess(), fw.sets.Simplex(2), [[1, 5], [3, 0]]).losses([1, 0])
    array([0., 1.])
    """

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        guard(cls, "flatten", _checked_flat_form)

    @abstractmethod
    def flatten(self, decision: Shape, scenario: Shape) -> "FlatLoss":
        """The loss on flat vectors, for a decision and one scenario of these shapes.

        It raises `InputError` if the shapes do not fit the loss.
        """


class FlatLoss(Loss):
    """A loss on flat vectors: the decision `z` is (n,), and a batch of scenarios is `points` (B, width).

    A subclass gives `values` and `grad_z`, and can then be passed to `Problem`. It declares whatever else it can do by
    also inheriting from `HasGradXi` or `Negatable`. The arguments of its methods are read-only, and the shapes of their
    results are checked at each call. `check_loss` tests the gradients.

    Attributes
    ----------
    convex : bool
        True promises that the loss is convex in `z` for every scenario, and earns a lower bound. False by default.
    name : str
        What messages call the loss. By default it comes from the name of the class.
    width : int
        How many numbers a point has. By default, as many as one of the problem's scenarios.
    default_radius : float
        The Wasserstein radius to take until held-out data speaks against it, in standard deviations.

    Examples
    --------
    >>> class SquaredDistance(fw.losses.FlatLoss):
    ...     convex = True
    ...     def values(self, z, points):
    ...         return ((z - points) ** 2).sum(axis=1)
    ...     def grad_z(self, z, points):
    ...         return 2 * (z - points)
    >>> fw.solve(fw.Problem(SquaredDistance(), fw.sets.Box([0], [9]), [[1], [5]])).decision.round(2)
    array([3.])
    """

    width: int
    convex = False
    default_radius = 1.0
    tail: Tail | None = None  # the risk measure, where that is not the plain mean; see `with_tail`

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        guard(cls, "values", _checked_values)
        guard(cls, "grad_z", _checked_grad_z)
        guard(cls, "grad_xi", _checked_grad_xi)

    @cached_property
    def name(self) -> str:
        """What messages call the loss, at the start of a sentence."""
        return f"The {type(self).__name__} loss"

    @abstractmethod
    def values(self, z: Array, points: Array) -> Array:
        """The loss of `z` (n,) at each of `points` (B, width); shape (B,)."""

    @abstractmethod
    def grad_z(self, z: Array, points: Array) -> Array:
        """The gradient in `z` at each of `points`, or a subgradient at a kink; shape (B, n)."""

    def flatten(self, decision: Shape, scenario: Shape) -> "FlatLoss":
        """A copy of this loss that knows its `width`. Override it to check the shapes further."""
        width = self.fold(np.zeros((1, *scenario))).shape[1]
        if getattr(self, "width", width) != width:
            raise InputError(f"{self.name} has width {self.width}, but a scenario has {width} number(s).")
        return self._replaced(width=width)

    def with_tail(self, tail: Tail | None) -> Self:
        """A copy of this loss under another risk measure."""
        return self._replaced(tail=tail)

    def named(self, name: str) -> Self:
        """A copy of this loss that messages call `name`."""
        return self._replaced(name=name)

    def fold(self, batch: Array) -> Array:
        """Scenarios (B, …) as points (B, width).

        The map is linear. It may add up entries that the loss cannot tell apart, and it negates a maximised gain.
        """
        return batch.reshape(len(batch), -1)

    def fold_largest(self, scenario: Array) -> Array:
        """One scenario as a point (width,), taking the largest of the entries that `fold` adds up."""
        return scenario.reshape(-1)

    def unfold(self, shifts: Array, shares: Array) -> Array:
        """Moves of points (B, width) as moves of scenarios (B, …).

        Entries that `fold` adds up split their move in proportion to `shares`, which has the shape of a scenario.
        """
        return shifts.reshape(len(shifts), *shares.shape)

    def summed_gradient(self, z: Array, points: Array) -> Array:
        """The sum of the rows of `grad_z`; shape (n,)."""
        return self.grad_z(z, points).sum(axis=0)

    def weighted_gradient(self, z: Array, points: Array, weights: Array) -> Array:
        """The sum of the rows of `grad_z` under `weights` (B,); shape (n,)."""
        return self.smoothed(z, points, 0.0).weighted_gradient(weights)

    def without_copies(self) -> "FlatLoss":
        """This loss for a caller that gives up its points, and uses each result before it calls again."""
        return self

    def smoothed(self, z: Array, points: Array, smoothing: float) -> SmoothedLosses:
        """The values and their vector-Jacobian product. A loss with known kinks smooths them by `smoothing`."""
        return SmoothedLosses(
            self.values(z, points), 0.0, lambda weights: self._sum_grad_z_in_blocks(z, points, weights)
        )

    def notes(self, z: Array, chunks: Iterable[Array]) -> list[str]:
        """What a result should say about the decision `z`, which has been scored on the points in `chunks`."""
        return []

    def label(self, entry: Shape, decision_label: Labeller) -> str:
        """What a message calls the number at the index `entry` of a scenario."""
        return f"entry {entry[0] if len(entry) == 1 else entry}"

    def _sum_grad_z_in_blocks(self, z: Array, points: Array, weights: Array) -> Array:
        used, total = np.flatnonzero(weights), np.zeros(len(z))
        for part in blocks(len(used), max(self.width, len(z)), 4 * BLOCK):
            total += weights[used[part]] @ self.grad_z(z, points[used[part]])
        return total

    def _replaced(self, **changes: object) -> Self:
        other = copy.copy(self)
        vars(other).update(changes)  # a user's loss may be a frozen dataclass
        return other
