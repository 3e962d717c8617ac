"""What is solved."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from pyfw_wdro.ambiguity import Wasserstein
from pyfw_wdro.ambiguity.fitting import fit_geometry
from pyfw_wdro.ambiguity.geometry import Geometry
from pyfw_wdro.arrays import Array, as_numbers, as_vector, blocks, check_count
from pyfw_wdro.constraints import Constraint
from pyfw_wdro.errors import InputError, NonFiniteError
from pyfw_wdro.losses import Loss
from pyfw_wdro.losses.base import AffineLoss
from pyfw_wdro.oracles.base import Dual, Oracle
from pyfw_wdro.oracles.data import Data
from pyfw_wdro.oracles.factory import NO_DUAL, build_oracle, choose_estimator, default_sigma, steepness
from pyfw_wdro.sets import Constrained
from pyfw_wdro.sets.base import FeasibleSet, check_set

# The default ε, as a share of how much the loss varies over the draws around one scenario.
_SMOOTHING = 0.1


@dataclass(frozen=True, eq=False)
class Problem:
    """Minimise the worst mean of `loss` over `feasible`, among the distributions that `ambiguity` allows.

    `scenarios` has one scenario on each index of its first axis. It is read, never changed, and not
    copied, so do not change it afterwards. No ambiguity, or radius 0, is empirical risk minimisation.
    """

    loss: Loss
    feasible: FeasibleSet
    scenarios: ArrayLike = field(repr=False)
    ambiguity: Wasserstein | None = None
    constraints: Sequence[Constraint] = ()
    domain: FeasibleSet = field(init=False, repr=False)  # `feasible` under the constraints
    data: Data = field(init=False, repr=False)
    geometry: Geometry | None = field(init=False, repr=False)  # None where nothing can move

    def __post_init__(self) -> None:
        if not isinstance(self.loss, Loss):
            raise InputError(
                f"loss must be a value such as losses.Linear() or losses.Custom(…), not {self.loss!r}."
            )
        check_set(self.feasible)
        if not isinstance(self.ambiguity, Wasserstein | None):
            raise InputError(f"ambiguity must be Wasserstein(radius) or None, not {self.ambiguity!r}.")
        data = self._read(self.scenarios)
        derived = {
            "data": data,
            "domain": Constrained(self.feasible, self.constraints) if self.constraints else self.feasible,
            "geometry": self.ambiguity
            and fit_geometry(self.ambiguity, data.loss, data.scenarios, data.table),
        }
        for name, value in derived.items():
            object.__setattr__(self, name, value)

    @property
    def radius(self) -> float:
        return float(self.ambiguity.radius) if self.ambiguity else 0.0

    def oracle(
        self,
        estimator: str = "auto",
        samples: int | None = None,
        batch_size: int | None = None,
        seed: int | None = None,
    ) -> Oracle:
        """A function of `z` that gives the value and gradients of `F`, over all scenarios or a batch."""
        if batch_size is not None:
            check_count("batch_size", batch_size)
        oracle = self.build_oracle(self.geometry, estimator, samples, seed)
        oracle.batch_size = batch_size
        return oracle

    def losses(self, decision: ArrayLike, scenarios: ArrayLike | None = None) -> Array:
        """The loss of `decision` in each scenario: the problem's own, or others of the same shape."""
        z = as_vector("The decision", decision, self.feasible.shape)
        data = self.data if scenarios is None else self._read(scenarios)
        return np.concatenate([data.loss.values(z, points) for points in data.chunks()])

    def smooths(self, estimator: str) -> bool:
        """Whether the user's `epsilon`, or the estimator, asks for `ε > 0`."""
        return estimator == "plain" or bool(self.ambiguity and self.ambiguity.epsilon)

    def build_oracle(
        self,
        geometry: Geometry | None,
        estimator: str = "auto",
        samples: int | None = None,
        seed: int | None = None,
        *,
        smooth: bool | None = None,
    ) -> Oracle:
        """`smooth` forces `ε > 0` or `ε = 0`; None takes the user's, or what the estimator needs."""
        for name, count, least in (("seed", seed, 0), ("samples", samples, 1)):
            if count is not None:
                check_count(name, count, least=least)
        ball, dual = self.ambiguity, NO_DUAL
        if smooth is None:
            smooth = self.smooths(estimator)
        estimator = choose_estimator(estimator, self.data.loss, geometry, smooth)
        if ball and geometry:
            sigma = ball.sigma or default_sigma(geometry)
            epsilon = (ball.epsilon or _SMOOTHING * sigma * self.steepness) if smooth else 0.0
            dual = Dual(geometry.budget, geometry.metric.dimension, epsilon, sigma)
        generator = np.random.default_rng(seed)
        return build_oracle(estimator, self.data, self.feasible.shape, generator, geometry, dual, samples)

    @cached_property
    def binding_geometry(self) -> Geometry | None:
        """`geometry`, without a support that the worst case of no member can reach."""
        geometry, loss = self.geometry, self.data.loss
        if geometry is None or geometry.support is None or not isinstance(loss, AffineLoss):
            return geometry
        reach = geometry.radius * geometry.scales
        if loss.tail:  # the tail alone spends the budget, or most of it
            reach *= (
                1 / (1 - loss.tail.level)
                if geometry.order == 1
                else (1 + loss.tail.boost) / geometry.leverage(loss.tail)
            )
        room_above = (self.data.highest + reach <= geometry.support[1]).all()
        room_below = (
            loss.rising or self.nonnegative or (self.data.lowest - reach >= geometry.support[0]).all()
        )
        return replace(geometry, support=None) if room_above and room_below else geometry

    @property
    def nonnegative(self) -> bool:
        """Whether it is known that no member has a negative coordinate."""
        if self.domain.binary:
            return True
        description = self.domain.describe()
        return description is not None and bool(description.lower[: self.domain.dimension].min() >= 0)

    @property
    def multiplier_bound(self) -> float:
        """The default upper end for a joint `λ`: four times the best `λ` of an affine loss this steep."""
        assert self.geometry
        return 4 * self.geometry.price(self.steepness)

    @cached_property
    def steepness(self) -> float:
        """About the largest `‖∇_ξ f‖` over the set."""
        assert self.geometry
        directions = np.random.default_rng(0).standard_normal((4, self.feasible.dimension))
        directions = np.abs(directions) if self.feasible.rising else directions
        return steepness(self.data, self.geometry, map(self.feasible.vertex, directions))

    def _read(self, given: ArrayLike) -> Data:
        scenarios = as_numbers("scenarios", given)
        if scenarios.ndim == 0 or scenarios.size == 0:
            raise InputError(f"scenarios must hold at least one scenario; its shape is {scenarios.shape}.")
        loss = self.loss.flatten(self.feasible.shape, scenarios.shape[1:])
        for rows in blocks(len(scenarios), scenarios[0].size):
            valid = finite = np.isfinite(scenarios[rows])
            if finite.all() and (loss.rising or loss.positive):
                valid = scenarios[rows] > 0 if loss.positive else scenarios[rows] >= 0
            if not valid.all():
                row, *entry = (int(index) for index in np.argwhere(~valid)[0])
                place = f" for {loss.label(tuple(entry), self.feasible.label)}" if entry else ""
                found = f"Scenario {rows.start + row} holds {scenarios[rows][row, *entry]}{place}."
                if finite.all():
                    raise InputError(
                        f"{found} {loss.name} needs numbers {'above 0' if loss.positive else 'from 0 up'}."
                    )
                raise NonFiniteError(f"{found} Fill it in, or drop the scenario.")
        return Data(scenarios, loss)
