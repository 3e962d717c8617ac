"""The base class of the oracles, and what they take and return.

`F(z, λ)` is the dual of the worst-case objective, at the decision `z` and the multiplier `λ`; see docs/method.md.
"""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from pyfw_wdro.arrays import Array, Indices, Shape, check_count, check_number
from pyfw_wdro.errors import NonFiniteError, UnboundedError, UnsupportedError, check_choice
from pyfw_wdro.labels import as_decision, is_labelled
from pyfw_wdro.linear.formulation import Formulation
from pyfw_wdro.losses.base import FlatLoss
from pyfw_wdro.scenarios.base import RowIndices, Scenarios
from pyfw_wdro.schedules import GrowingBatch

_ESCAPING_SHARE = 1e-7  # of an atom; a smaller one is nearer to the supremum, and moves further
# Default mini-batches. At a fixed size, the noise stalls a stochastic method above the optimum. The second is for an
# oracle that takes many calls of the loss for each scenario.
GROWING, SLOWLY_GROWING = GrowingBatch(128, 8192, 4), GrowingBatch(128, 512, 1)


@dataclass(slots=True)
class Evaluation:
    """The worst-case objective `F` and its gradients, at one decision `z` and one multiplier `λ`.

    Attributes
    ----------
    value
        `F`, in the units of the loss.
    grad_z
        Its gradient in the decision, or a subgradient; shape (n,), or that of `z` from `oracle(z)`.
    multiplier
        The `λ` that was used, in loss per unit of transport cost. NaN unless the set is a Wasserstein ball.
    grad_multiplier
        The derivative in `λ`, which is the budget less the transport cost.
    effective_samples
        For a sampling estimator, the mean effective number of draws around one scenario. Otherwise NaN.
    smoothing_error
        What smoothing has added. `value − smoothing_error` and `grad_z` give a cut below the unsmoothed `F`.

    Examples
    --------
    >>> problem = fw.Problem(fw.losses.Linear(), fw.sets.Simplex(2), [[1.0, 2.0], [3.0, 4.0]])
    >>> found = problem.oracle()([0.5, 0.5])
    >>> found.value, found.grad_z
    (2.5, array([2., 3.]))
    """

    value: float
    grad_z: Array
    multiplier: float = math.nan
    grad_multiplier: float = math.nan
    effective_samples: float = math.nan
    smoothing_error: float = 0.0


class DiscreteDistribution(NamedTuple):
    """A distribution whose atoms are scenarios, each moved by a shift."""

    origins: Indices  # (atoms,): the row of each atom's scenario
    weights: Array  # (atoms,): probabilities
    shifts: Array  # (atoms, width)

    @classmethod
    def mixed(cls, parts: Sequence[tuple[float, "DiscreteDistribution"]]) -> "DiscreteDistribution":
        """The mixture of `parts`, each with its share. Atoms of weight 0 are dropped."""
        origins, _, shifts = (np.concatenate(each) for each in zip(*(part for _, part in parts), strict=True))
        weights = np.concatenate([share * part.weights for share, part in parts])
        return cls(origins[weights > 0], weights[weights > 0], shifts[weights > 0])

    def by_origin(self) -> "DiscreteDistribution":
        """The same atoms in the order of their scenarios."""
        order = np.argsort(self.origins, kind="stable")
        return DiscreteDistribution(self.origins[order], self.weights[order], self.shifts[order])

    def escaping(self, atom: int, move: Array, share: float = _ESCAPING_SHARE) -> "DiscreteDistribution":
        """At order 1 the supremum may send ever less mass ever further. Approximate that limit.

        A tiny `share` of `atom` goes so far that the mean of the distribution shifts by `move`.
        """
        weights, mass = self.weights.copy(), share * self.weights[atom]
        weights[atom] -= mass
        shifts = np.vstack([self.shifts, self.shifts[atom] + move / mass])
        return DiscreteDistribution(
            np.append(self.origins, self.origins[atom]), np.append(weights, mass), shifts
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
        """The best `u` at order 2, for an affine loss whose slope has the dual norm `size`."""
        half = self.epsilon * self.dimension / 2
        return max(self.floor, (half + math.sqrt(half**2 + self.budget * size**2)) / (2 * self.budget))

    def constant(self, u: float) -> float:
        """The terms of `F` that do not depend on the loss."""
        entropy = self.epsilon * self.dimension / 2 * math.log(u / self.floor) if self.epsilon else 0.0
        return (u - self.floor) * self.budget - entropy


NO_DUAL = Dual(budget=0.0, dimension=0, epsilon=0.0, sigma=1.0)


def finite(loss: FlatLoss, role: str, rows: Array, count: int | None = None) -> Array:
    """Return `rows`, or raise if one of the first `count` (all, by default) is not finite.

    `role` names the function of `loss` that gave them.
    """
    valid = np.isfinite(rows[:count])
    if not valid.all():
        raise NonFiniteError(f"{loss.name} returned {rows[:count][~valid][0]} from {role}")
    return rows


def weighted_gradient(loss: FlatLoss, z: Array, points: Array, weights: Array | None) -> Array:
    """The sum of the gradients in `z` at `points`, under `weights` from `Scenarios.weighted_chunks`."""
    total = loss.summed_gradient(z, points) if weights is None else loss.weighted_gradient(z, points, weights)
    return finite(loss, "grad_z", total)


def infinite_at(multiplier: float) -> UnboundedError:
    return UnboundedError(f"F is infinite at multiplier={multiplier:g}. Raise it, or leave it to the oracle.")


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
    # For an oracle whose proof is a search: how much work that may take, as a multiple of the default.
    effort: float = 1.0

    def __post_init__(self) -> None:
        check_choice("estimator", self.estimator, ("auto", "exact", "tilted", "plain"))
        for name, count, least in (("seed", self.seed, 0), ("samples", self.samples, 1)):
            if count is not None:
                check_count(name, count, least=least)

    def generator(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)


class Oracle(ABC):
    """The worst-case objective and its gradient. Call it as `oracle(z)`, or `oracle(z, multiplier=λ)` to fix `λ`.

    An oracle has no settable state. It reads the scenarios through `Scenarios.each` and `Scenarios.average`, in methods
    that take a `part`; those may run on a worker, where `self.data` does not exist. A subclass defines `evaluate`, and
    sets `title`, `estimator` and `exact`.

    Parameters
    ----------
    data
        The N scenarios, with their weights and their loss.
    shape
        The shape of a decision. Every method but the call itself takes it flattened, as `z` of shape (n,).
    generator
        The source of any random draws.

    Examples
    --------
    >>> ball = fw.Wasserstein(0.5, metric="identity")
    >>> oracle = fw.Problem(fw.losses.Linear(), fw.sets.Simplex(2), [[1.0, 2.0], [3.0, 4.0]], ball).oracle()
    >>> oracle([1.0, 0.0]).value
    2.5
    """

    title: str  # how it finds the worst case, as a phrase for `explain`
    estimator: str
    exact: bool  # the value comes from a formula, and is not an estimate
    is_proved = True  # an exact oracle sets this to False once a value has turned out too hard to prove
    nonsmooth = False  # F has kinks in z, which a positive `smoothing` rounds off
    takes_batches = True  # F is a mean over scenarios that a mini-batch can estimate
    entropic = False  # ε > 0
    noisy = False  # it adds random noise to the scenarios
    default_batch: GrowingBatch | None = None  # of a stochastic method; None is all the scenarios

    def __init__(self, data: Scenarios, shape: Shape, generator: np.random.Generator) -> None:
        self.data, self.loss, self.shape, self.generator = data, data.loss, shape, generator
        self.takes_batches &= data.can_draw
        self._batch_size: int | None = None

    def __call__(self, z: ArrayLike, multiplier: float | None = None) -> Evaluation:
        if multiplier is not None:
            check_number("multiplier", multiplier, zero=True)
        result = self.evaluate(as_decision("z", z, self.shape), self.pick(self._batch_size), multiplier)
        return replace(
            result, grad_z=result.grad_z.reshape(self.shape if is_labelled(z) else np.shape(z)).copy()
        )

    def with_batches(self, batch_size: int | None) -> Self:
        """A copy that draws a mini-batch of this size each time it is called as `oracle(z)`."""
        batched = copy.copy(self)
        batched._batch_size = batch_size
        return batched

    def pick(self, batch_size: int | None) -> RowIndices:
        """A mini-batch, or None for all the scenarios."""
        return self.data.draw(batch_size, self.generator) if self.takes_batches else None

    @abstractmethod
    def evaluate(
        self, z: Array, rows: RowIndices = None, multiplier: float | None = None, smoothing: float = 0.0
    ) -> Evaluation:
        """`F` over the mini-batch `rows`, at `multiplier` or else at the best one.

        A positive `smoothing`, in the units of the loss, rounds off the kinks of a `nonsmooth` oracle.
        """

    def smoothed(self, z: Array, smoothing: float) -> Evaluation:
        """`F` over all the scenarios, with its kinks rounded off."""
        return self.evaluate(z, None, None, smoothing)

    def track(self, z: Array, rows: RowIndices, iteration: int) -> Evaluation:
        """`F` for one iteration of a stochastic method, which may settle for a `λ` near the best."""
        return self.evaluate(z, rows)

    def subgradient(self, z: Array) -> tuple[float, Array]:
        """The value at `z`, and a subgradient there."""
        found = self.evaluate(z)
        return found.value, found.grad_z

    def value(self, z: Array) -> float:
        """The unsmoothed `F` over all the scenarios, at the best `λ`."""
        return self.evaluate(z).value

    def minorant(self, z: Array) -> Array:
        """For an affine loss: the worst case for `z` as one scenario `A`. `⟨φ, A⟩` is a lower bound at any `z`."""
        raise UnsupportedError(f"{type(self).__name__} does not define minorant(z), which this method needs.")

    def worst_case(self, z: Array) -> DiscreteDistribution:
        """A distribution in the ambiguity set that attains the unsmoothed objective."""
        raise UnsupportedError(
            f"{type(self).__name__} does not define worst_case(z), so there is none to show."
        )

    def likely_worst_case(self, z: Array) -> DiscreteDistribution:
        """`worst_case`, without the slow proof that no distribution is worse."""
        return self.worst_case(z)

    def best_decision(self, first: Formulation, start: Array) -> Array | None:
        """The minimiser over the linear relaxation of `first`, if one program gives that. `start` is a guess."""
        return None

    def _nominal_distribution(self) -> DiscreteDistribution:
        """The scenarios as they are, with their weights."""
        count = self.data.count
        return DiscreteDistribution(np.arange(count), self.data.weights, np.zeros((count, self.loss.width)))

    def rough_value(self, z: Array) -> float:
        """A lower estimate of `value(z)`, from a few calls of the loss."""
        return self.value(z)

    def check_budget(self) -> None:  # noqa: B027 (most oracles have nothing to check)
        """Refuse settings under which the best `λ` does not exist."""

    def sampling_notes(self, effective_samples: Array) -> list[str]:
        """What a result should say of a run whose iterations had these effective numbers of draws."""
        return []

    def turns_negative(self, z: Array) -> bool:
        """Whether the worst case for `z` holds a negative number though the data holds none."""
        return False
