"""What the three estimators share."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from pyfw_wdro.arrays import Array, Indices, Shape, as_vector, check_count, check_number
from pyfw_wdro.errors import NonFiniteError, check_choice
from pyfw_wdro.losses.base import FlatLoss
from pyfw_wdro.scenarios.base import RowIndices, Scenarios

T = TypeVar("T")
_SPECK = 1e-7


@dataclass(slots=True)
class Evaluation:
    """`F` and its gradients at one `z` and one `λ`."""

    value: float
    grad_z: Array
    multiplier: float = math.nan
    grad_multiplier: float = math.nan
    effective_samples: float = math.nan  # of the draws around one scenario, on average
    smoothing_error: float = 0.0  # what softening has added to the value; see `smoothing`


class DiscreteDistribution(NamedTuple):
    """A distribution: each atom is a scenario, moved."""

    origins: Indices
    weights: Array
    shifts: Array  # (atoms, width)

    @classmethod
    def mixed(cls, parts: Sequence[tuple[float, "DiscreteDistribution"]]) -> "DiscreteDistribution":
        origins, _, shifts = (np.concatenate(each) for each in zip(*(part for _, part in parts), strict=True))
        weights = np.concatenate([share * part.weights for share, part in parts])
        return cls(origins[weights > 0], weights[weights > 0], shifts[weights > 0])

    def escaping(self, atom: int, move: Array) -> "DiscreteDistribution":
        """At order 1 the supremum may send ever less mass ever further. A speck of `atom` carries the mean `move`."""
        weights, speck = self.weights.copy(), _SPECK * self.weights[atom]
        weights[atom] -= speck
        shifts = np.vstack([self.shifts, self.shifts[atom] + move / speck])
        return DiscreteDistribution(
            np.append(self.origins, self.origins[atom]), np.append(weights, speck), shifts
        )


@dataclass(frozen=True)
class Dual:
    """The constants of `F`, which is written in `u = λ + ε/(2σ²)`. `ε = 0` is the unsmoothed problem."""

    budget: float  # ρ
    dimension: int  # D
    epsilon: float
    sigma: float

    @property
    def floor(self) -> float:
        """`u` at `λ = 0`."""
        return self.epsilon / (2 * self.sigma**2)

    def variance(self, u: float) -> float:
        """`s²`, the variance of the draws once `exp(−λc/ε)` has narrowed them."""
        return self.epsilon / (2 * u) if self.epsilon else 0.0

    def best(self, size: float) -> float:
        """The best `u` at order 2, for an affine loss this steep."""
        half = self.epsilon * self.dimension / 2
        return max(self.floor, (half + math.sqrt(half**2 + self.budget * size**2)) / (2 * self.budget))

    def constant(self, u: float) -> float:
        """The terms of `F` that hold no loss."""
        entropy = self.epsilon * self.dimension / 2 * math.log(u / self.floor) if self.epsilon else 0.0
        return (u - self.floor) * self.budget - entropy


NO_DUAL = Dual(budget=0.0, dimension=0, epsilon=0.0, sigma=1.0)


def finite(loss: FlatLoss, role: str, rows: Array, count: int | None = None) -> Array:
    """`rows`, once the first `count` of them (all, by default) are known to be finite."""
    valid = np.isfinite(rows[:count])
    if not valid.all():
        raise NonFiniteError(f"{loss.name} returned {rows[:count][~valid][0]} from {role}")
    return rows


@dataclass(frozen=True, kw_only=True)
class OracleOptions:
    """Which oracle is wanted of an ambiguity set. The defaults ask for the best one of the true objective."""

    estimator: str = "auto"
    samples: int | None = None
    seed: int | None = None
    # Whether to add entropic smoothing. None leaves that to the set's own `epsilon` and to the estimator.
    entropic: bool | None = False
    # Whether it must be right at any point and any multiplier, and not only on the feasible set at the best one.
    everywhere: bool = False

    def __post_init__(self) -> None:
        check_choice("estimator", self.estimator, ("auto", "exact", "tilted", "plain"))
        for name, count, least in (("seed", self.seed, 0), ("samples", self.samples, 1)):
            if count is not None:
                check_count(name, count, least=least)

    def generator(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)


class Oracle(ABC):
    """Call it as `oracle(z)`, or `oracle(z, multiplier=λ)` to hold `λ` fixed."""

    title: str  # how it finds the worst case, as a phrase for `explain`
    estimator: str
    exact: bool  # the value is a formula's, not an estimate
    nonsmooth = False  # F has corners in z, which a positive `smoothing` rounds off
    smoothing = 0.0
    takes_batches = True  # F is a mean over scenarios that a mini-batch can estimate
    entropic = False  # ε > 0
    noisy = False  # it adds random noise to the scenarios

    def __init__(self, data: Scenarios, shape: Shape, generator: np.random.Generator) -> None:
        self.data, self.loss, self.shape, self.generator = data, data.loss, shape, generator
        self.batch_size: int | None = None
        self.takes_batches &= data.local

    def __call__(self, z: ArrayLike, multiplier: float | None = None) -> Evaluation:
        if multiplier is not None:
            check_number("multiplier", multiplier, zero=True)
        result = self.evaluate(as_vector("z", z, self.shape), self.pick(self.batch_size), multiplier)
        return replace(result, grad_z=result.grad_z.reshape(np.shape(z)).copy())

    def pick(self, batch_size: int | None) -> RowIndices:
        """A mini-batch, drawn without replacement."""
        if batch_size is None or not self.takes_batches or batch_size >= self.data.count:
            return None
        return self.generator.choice(self.data.count, batch_size, replace=False)

    def over_parts(self, method: Callable[..., T], *arguments: Any, split: Any = None) -> list[T]:
        """`method` of this oracle, on each part of the data and where that lies. See `Data.each`."""
        if self.data.local:
            return [method(self, *arguments, *(() if split is None else (split,)))]
        return self.data.each(_as_part, self._sent, self.smoothing, method, *arguments, split=split)

    @cached_property
    def _sent(self) -> object:
        bare = copy.copy(self)
        del bare.data, bare.loss
        return self.data.send(bare)

    @abstractmethod
    def evaluate(self, z: Array, rows: RowIndices = None, multiplier: float | None = None) -> Evaluation:
        """`F` over `rows`, at `multiplier` or else at the best one."""

    def smoothed(self, z: Array, smoothing: float) -> Evaluation:
        """`F` with its kinks rounded off, more so for a larger `smoothing` parameter."""
        self.smoothing = smoothing
        try:
            return self.evaluate(z)
        finally:
            self.smoothing = 0.0

    def track(self, z: Array, rows: RowIndices, iteration: int) -> Evaluation:
        """One iteration of a stochastic method, which may settle for a `λ` near the best."""
        return self.evaluate(z, rows)

    def subgradient(self, z: Array) -> tuple[float, Array]:
        found = self.evaluate(z)
        return found.value, found.grad_z

    def value(self, z: Array) -> float:
        return self.evaluate(z).value

    def minorant(self, z: Array) -> Array:
        """For an affine loss: the worst case for `z` as one scenario `A`. `⟨φ, A⟩` is a lower bound at any `z`."""
        raise NotImplementedError

    def worst_case(self, z: Array) -> DiscreteDistribution:
        """A distribution in the ambiguity set at which the unsmoothed objective is reached."""
        count = self.data.count
        return DiscreteDistribution(
            np.arange(count), np.full(count, 1 / count), np.zeros((count, self.loss.width))
        )

    def rough_value(self, z: Array) -> float:
        """At most `value(z)`, from a few calls of the loss."""
        return self.value(z)

    def check_budget(self) -> None:  # noqa: B027 (most oracles have nothing to check)
        """Refuse settings under which the best `λ` does not exist."""

    def turns_negative(self, z: Array) -> bool:
        """Whether the worst case for `z` holds a negative number though the data holds none."""
        return False


def _as_part(part: Scenarios, bare: Oracle, smoothing: float, method: Callable[..., T], *arguments: Any) -> T:
    oracle = copy.copy(bare)
    oracle.data, oracle.loss, oracle.smoothing = part, part.loss, smoothing
    return method(oracle, *arguments)
