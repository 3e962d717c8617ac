"""What the three estimators share."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from pyfw_wdro.arrays import Array, Shape, as_vector, check_number
from pyfw_wdro.clock import Clock
from pyfw_wdro.oracles.data import Data, Rows


@dataclass(slots=True)
class Evaluation:
    """`F` and its gradients at one `z` and one `λ`."""

    value: float
    grad_z: Array
    multiplier: float = math.nan
    grad_multiplier: float = math.nan
    effective_samples: float = math.nan  # of the draws around one scenario, on average
    slack: float = 0.0  # what softening has added to the value; see `softening`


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

    def constant(self, u: float) -> float:
        """The terms of `F` that hold no loss."""
        entropy = self.epsilon * self.dimension / 2 * math.log(u / self.floor) if self.epsilon else 0.0
        return (u - self.floor) * self.budget - entropy


class Oracle(ABC):
    """Call it as `oracle(z)`, or `oracle(z, multiplier=λ)` to hold `λ` fixed."""

    estimator: str
    exact: bool  # the value is a formula's, not an estimate
    kinked = False  # F has corners in z, which a positive `temperature` rounds off
    temperature = 0.0
    splits = True  # F is a mean over scenarios that a mini-batch can estimate
    smooths = False  # ε > 0
    draws = False  # it adds random noise to the scenarios

    def __init__(self, data: Data, shape: Shape, generator: np.random.Generator) -> None:
        self.data, self.loss, self.shape, self.generator = data, data.loss, shape, generator
        self.batch_size: int | None = None
        self.clock = Clock()

    def __call__(self, z: ArrayLike, multiplier: float | None = None) -> Evaluation:
        if multiplier is not None:
            check_number("multiplier", multiplier, zero=True)
        result = self.evaluate(as_vector("z", z, self.shape), self.pick(self.batch_size), multiplier)
        return replace(result, grad_z=result.grad_z.reshape(np.shape(z)).copy())

    def pick(self, batch_size: int | None) -> Rows:
        """A mini-batch, drawn without replacement."""
        if batch_size is None or not self.splits or batch_size >= self.data.count:
            return None
        return self.generator.choice(self.data.count, batch_size, replace=False)

    @abstractmethod
    def evaluate(self, z: Array, rows: Rows = None, multiplier: float | None = None) -> Evaluation:
        """`F` over `rows`, at `multiplier` or else at the best one."""

    def track(self, z: Array, rows: Rows, iteration: int) -> Evaluation:
        """One iteration of a stochastic method, which may settle for a `λ` near the best."""
        return self.evaluate(z, rows)

    def tangent(self, z: Array) -> tuple[float, Array]:
        found = self.evaluate(z)
        return found.value, found.grad_z

    def value(self, z: Array) -> float:
        return self.evaluate(z).value

    def minorant(self, z: Array) -> Array:
        """For an affine loss: the worst case for `z` as one scenario `A`. `⟨φ, A⟩` is a lower bound at any `z`."""
        raise NotImplementedError

    def rough_value(self, z: Array) -> float:
        """At most `value(z)`, from a few calls of the loss."""
        return self.value(z)

    def check_budget(self) -> None:  # noqa: B027 (most oracles have nothing to check)
        """Refuse settings under which the best `λ` does not exist."""

    def turns_negative(self, z: Array) -> bool:
        """Whether the worst case for `z` holds a negative number though the data holds none."""
        return False
