"""What is solved."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from pyfw_wdro.ambiguity import Wasserstein
from pyfw_wdro.ambiguity.estimation import FEWEST_SCENARIOS, estimate_metric
from pyfw_wdro.ambiguity.given import given_metric
from pyfw_wdro.ambiguity.metric import Metric
from pyfw_wdro.arrays import Array, as_numbers, as_vector, blocks, check_count
from pyfw_wdro.errors import InputError, NonFiniteError, UnsupportedError
from pyfw_wdro.losses import Loss
from pyfw_wdro.oracles.base import Dual, Oracle
from pyfw_wdro.oracles.data import Data
from pyfw_wdro.oracles.empirical import EmpiricalOracle
from pyfw_wdro.oracles.factory import build_oracle, choose_estimator, steepness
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
    constraints: Sequence[object] = ()
    data: Data = field(init=False, repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.loss, Loss):
            raise InputError(
                f"loss must be a value such as losses.Linear() or losses.Custom(…), not {self.loss!r}."
            )
        check_set(self.feasible)
        if not isinstance(self.ambiguity, Wasserstein | None):
            raise InputError(f"ambiguity must be Wasserstein(radius) or None, not {self.ambiguity!r}.")
        if self.constraints:
            raise UnsupportedError("No set takes extra constraints; build them into a sets.Callback.")
        object.__setattr__(self, "data", self._read(self.scenarios))
        if self._estimated and self.data.count < FEWEST_SCENARIOS:
            raise InputError(
                f"A metric cannot be estimated from {self.data.count} scenario(s); that takes "
                f"{FEWEST_SCENARIOS}. Pass Wasserstein(radius, metric=variances), or metric='identity' "
                "with the radius in the data's own units."
            )
        if not self._estimated:
            _ = self.metric  # refuses a wrong one now

    @property
    def radius(self) -> float:
        return float(self.ambiguity.radius) if self.ambiguity else 0.0

    @cached_property
    def metric(self) -> Metric | None:
        """`Σ`, or None where nothing can move."""
        if self.ambiguity is None or not self.radius:
            return None
        if self._estimated:
            metric = estimate_metric(self._estimated, self.data.table())
        else:
            metric = given_metric(self.ambiguity.metric, self.data.scenarios.shape[1:], self.data.loss.fold)
        return metric if metric.rank else None

    def oracle(
        self,
        estimator: str = "auto",
        samples: int | None = None,
        batch_size: int | None = None,
        seed: int | None = None,
    ) -> Oracle:
        """A function of `z` that gives the value and gradients of `F`, over all scenarios or a batch."""
        for name, count in (("samples", samples), ("batch_size", batch_size)):
            if count is not None:
                check_count(name, count)
        oracle = self.build_oracle(estimator, samples, seed)
        oracle.batch_size = batch_size
        return oracle

    def losses(self, decision: ArrayLike, scenarios: ArrayLike | None = None) -> Array:
        """The loss of `decision` in each scenario: the problem's own, or others of the same shape."""
        z = as_vector("The decision", decision, self.feasible.shape)
        data = self.data if scenarios is None else self._read(scenarios)
        return np.concatenate([data.loss.values(z, points) for points in data.chunks()])

    def build_oracle(
        self, estimator: str, samples: int | None, seed: int | None, *, smooth: bool | None = None
    ) -> Oracle:
        """`smooth` forces `ε > 0` or `ε = 0`; None takes the user's, or what the estimator needs."""
        if seed is not None:
            check_count("seed", seed, least=0)
        estimator = choose_estimator(estimator, self.data.loss, self.metric)
        generator, shape = np.random.default_rng(seed), self.feasible.shape
        if self.ambiguity is None or self.metric is None:
            return EmpiricalOracle(self.data, shape, generator)
        # With this σ the reference draws spend just the budget, and λ ≥ 0 never binds.
        sigma = self.ambiguity.sigma or self.radius / math.sqrt(self.metric.dimension)
        if smooth is None:
            smooth = estimator == "plain" or self.ambiguity.epsilon is not None
        epsilon = (self.ambiguity.epsilon or _SMOOTHING * sigma * self.steepness) if smooth else 0.0
        dual = Dual(self.radius**2, self.metric.dimension, epsilon, sigma)
        return build_oracle(estimator, self.data, shape, generator, self.metric, dual, samples)

    @property
    def multiplier_bound(self) -> float:
        """The default upper end for a joint `λ`: four times the best `λ` of an affine loss this steep."""
        return 2 * self.steepness / self.radius

    @cached_property
    def steepness(self) -> float:
        """About the largest `‖∇_ξ f‖` over the set."""
        assert self.metric is not None
        directions = np.random.default_rng(0).standard_normal((4, self.feasible.dimension))
        return steepness(self.data, self.metric, self.radius, map(self.feasible.vertex, directions))

    @property
    def _estimated(self) -> str | None:
        """The name of the metric, if it comes from the data."""
        name = self.ambiguity.metric if self.ambiguity and self.radius else None
        if not isinstance(name, str) or name == "identity":
            return None
        return "mahalanobis" if name == "auto" else name

    def _read(self, given: ArrayLike) -> Data:
        scenarios = as_numbers("scenarios", given)
        if scenarios.ndim == 0 or scenarios.size == 0:
            raise InputError(f"scenarios must hold at least one scenario; its shape is {scenarios.shape}.")
        loss = self.loss.flatten(self.feasible.shape, scenarios.shape[1:])
        for rows in blocks(len(scenarios), scenarios[0].size):
            valid = np.isfinite(scenarios[rows])
            if not valid.all():
                row, *entry = (int(index) for index in np.argwhere(~valid)[0])
                place = f" for {loss.label(tuple(entry), self.feasible.label)}" if entry else ""
                raise NonFiniteError(
                    f"Scenario {rows.start + row} holds {scenarios[rows][row, *entry]}{place}. "
                    "Fill it in, or drop the scenario."
                )
        return Data(scenarios, loss)
