"""A loss given by the user's own functions."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from numpy.typing import ArrayLike

from pyfw_wdro.arrays import Array, Shape, as_numbers, check_callable, name_of
from pyfw_wdro.clock import check_time
from pyfw_wdro.errors import InputError
from pyfw_wdro.losses.base import FlatLoss, Loss
from pyfw_wdro.losses.negated import negation_of
from pyfw_wdro.losses.protocols import HasGradXi, MayBeThreadSafe, Negatable

Batched = Callable[[Array, Array], ArrayLike]


@dataclass(frozen=True)
class Custom(Loss):
    """Any loss, given by functions of the decision `z` and a `batch` of scenarios.

    `z` has the shape of the set, and `batch` has B scenarios on its first axis. Both are copies. The Wasserstein worst
    case comes from a search, so it is an estimate; `PiecewiseLoss` gets an exact one. `check_loss` tests the functions.

    Parameters
    ----------
    value : callable
        `value(z, batch)` gives the loss in each scenario; shape (B,).
    grad_z : callable
        `grad_z(z, batch)` gives each scenario's gradient in `z`; shape (B, *z.shape).
    grad_xi : callable, optional
        `grad_xi(z, batch)` gives each scenario's gradient in itself, in the shape of `batch`. Without it, finite
        differences stand in while a scenario has at most 100 uncertain numbers.
    convex : bool
        True promises that the loss is convex in `z` for every scenario, and earns a `lower_bound`.
    concave : bool
        The same promise for a gain under `sense="max"`, which then earns an `upper_bound`.
    thread_safe : bool
        True promises that the functions may run in several threads at once, as plain NumPy code does that reuses no
        array. The search for a worst case then uses every core.

    Examples
    --------
    >>> loss = fw.losses.Custom(
    ...     lambda z, batch: ((z - batch) ** 2).sum(axis=1), lambda z, batch: 2 * (z - batch), convex=True
    ... )
    >>> fw.solve(fw.Problem(loss, fw.sets.Box([0], [9]), [[1], [5]])).decision.round(2)
    array([3.])
    """

    value: Batched
    grad_z: Batched
    grad_xi: Batched | None = None
    convex: bool = False
    concave: bool = False
    thread_safe: bool = False

    def __post_init__(self) -> None:
        check_callable("value", self.value)
        check_callable("grad_z", self.grad_z)
        if self.grad_xi is not None:
            check_callable("grad_xi", self.grad_xi)

    def flatten(self, decision: Shape, scenario: Shape) -> FlatLoss:
        return (_FlatCustom if self.grad_xi is None else _FlatCustomWithGradXi)(self, decision, scenario)


class _FlatCustom(Negatable, MayBeThreadSafe):
    # Arguments and results are copied, since a function may change or keep the first, and reuse the second.
    _copies = True

    def __init__(self, loss: Custom, decision: Shape, scenario: Shape) -> None:
        self._loss, self._decision, self._scenario = loss, decision, scenario
        self.name = f"The Custom loss {name_of(loss.value)}"
        self.width = math.prod(scenario)
        self.convex, self.thread_safe = loss.convex, loss.thread_safe

    def values(self, z: Array, points: Array) -> Array:
        return self._call("value", z, points, ())[:, 0]

    def grad_z(self, z: Array, points: Array) -> Array:
        return self._call("grad_z", z, points, self._decision)

    def weighted_gradient(self, z: Array, points: Array, weights: Array) -> Array:
        return weights @ self.grad_z(z, points)

    def without_copies(self) -> FlatLoss:
        return self._replaced(_copies=False)

    def negated(self) -> FlatLoss:
        return negation_of(self, convex=self._loss.concave)

    def _call(self, role: str, z: Array, points: Array, row: Shape) -> Array:
        check_time()
        batch = points.reshape(-1, *self._scenario).astype(float, order="C", copy=self._copies)
        what = f"{self.name}: the return value of {role}"
        rows = as_numbers(what, getattr(self._loss, role)(z.reshape(self._decision).copy(), batch))
        count = len(points)
        if rows.shape not in ((count, *row), (count, math.prod(row))):
            raise InputError(f"{what} has shape {rows.shape}; expected {(count, *row)}, one row a scenario.")
        return rows.astype(float, copy=self._copies).reshape(count, -1)


class _FlatCustomWithGradXi(_FlatCustom, HasGradXi):
    def grad_xi(self, z: Array, points: Array) -> Array:
        return self._call("grad_xi", z, points, self._scenario)
