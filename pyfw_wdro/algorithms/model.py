"""What the algorithms know of the thing that they minimise. The planner builds it from a problem or a function."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pyfw_wdro.algorithms.decomposition import Decomposition
from pyfw_wdro.algorithms.preconditioner import Preconditioner
from pyfw_wdro.algorithms.subproblems import Subproblems
from pyfw_wdro.arrays import Array
from pyfw_wdro.reformulation import MeanRisk, Reformulation
from pyfw_wdro.sets.base import FeasibleSet

_ESTIMATE_COST = 50  # how many times more a worst case costs when it must be searched for

Subgradient = Callable[[Array], tuple[float, Array]]  # from a point to the value and a subgradient there
# From a point and a smoothing parameter to the smoothed value, its gradient and the smoothing error.
SmoothFunction = Callable[[Array, float], tuple[float, Array, float]]


@dataclass(frozen=True)
class Subsamples:
    """Cheaper versions of an objective that is a function of `count` scenarios."""

    count: int
    # The same on about that many random scenarios.
    objective: Callable[[int, np.random.Generator], Subgradient]


class Surrogate(ABC):
    """The function that the continuous relaxation minimises in place of the true objective.

    It may be that objective itself, a noisy or an entropically smoothed version, or one with further variables.
    None of its methods may change or keep `x`.
    """

    domain: FeasibleSet  # the feasible set, followed by any further variables
    noise: str | None = None  # what makes its gradients noisy, in words
    exact = True  # its values come from a formula, and not from a search or from samples
    entropic = False  # it differs from the true objective, so its gaps bound nothing
    columns: tuple[str, ...] = ()  # what it adds to the history
    subsamples: Subsamples | None = None

    @abstractmethod
    def evaluate(self, x: Array) -> tuple[float, Array]:
        """The value and a gradient, from all the data."""

    @abstractmethod
    def sample(self, x: Array, iteration: int) -> tuple[float, Array]:
        """The value and a gradient for one iteration of a stochastic method. The value may be NaN."""

    def smoothed(self, x: Array, smoothing: float) -> tuple[float, Array, float]:
        """`evaluate` with the kinks rounded off, and the smoothing error."""
        return *self.evaluate(x), 0.0

    def details(self) -> tuple[float, ...]:
        """The values of `columns` at the latest call."""
        return ()


@dataclass(frozen=True, kw_only=True)
class Structure:
    """What reading the data reveals about the objective. Each entry is optional, and serves some algorithms."""

    reformulation: Reformulation | None = None  # for cutting planes and branch and bound
    mean_risk: MeanRisk | None = None  # for tabu search
    preconditioner: Preconditioner | None = None  # for L-BFGS
    # The costs of a linear loss on average. The objective is nowhere below `mean_costs·z + constant`.
    mean_costs: Array | None = None
    constant: float = 0.0
    mean_gradient: Callable[[Array], Array] | None = None  # of the mean loss, where that may be linear too
    # From a feasible solution to pair costs that are nowhere above the objective, and equal it there.
    pair_costs: Callable[[Array], Array] | None = None
    smoothing: float = 0.0  # the first smoothing parameter; 0 if the objective has no kinks
    # The size of the objective on most of the data, where outliers may inflate how much it varies.
    typical_value: float = math.inf
    iteration_cost: float = 200.0  # roughly in microseconds


@dataclass(frozen=True, kw_only=True)
class Model:
    """An objective on a feasible set, with what is known of both. Only `structure` reads the data."""

    feasible: FeasibleSet
    name: str  # of the objective, for messages
    value: Callable[[Array], float]  # the true objective
    subgradient: Subgradient | None  # of the true objective; None where only a noisy gradient is known
    smoothed: SmoothFunction | None = None  # the true objective, with its kinks rounded off
    surrogate: Surrogate
    convex: bool
    exact: bool = True  # `value` is not an estimate
    is_proved: Callable[[], bool] = lambda: True  # nor has any value so far been too hard to prove
    polyhedral: bool = False  # it is piecewise linear, and not linear
    conic: bool = (
        False  # its reformulation has no auxiliary variables: linear costs, a CVaR, a norm and a distance
    )
    far_from_vertices: bool = False  # its minimum is likely to be a mixture of very many vertices
    solves_programs: bool = False  # an evaluation takes a linear program for each scenario
    # Its value at a point of the hull is that of drawing one of the vertices at random.
    has_lottery: bool = False
    hull_by_default: bool = False  # a set that does not say whether it is convex stands for its convex hull
    largest_gap: float = math.inf  # an absolute gap must also be below this many tolerances
    decomposition: Decomposition | None = None
    subproblems: Subproblems | None = None  # of a two-stage program
    # For when time is up: ever quicker stand-ins for `value`, each with the words that describe its figure.
    estimates: Sequence[tuple[Callable[[Array], float], str]] = ()
    find_structure: Callable[[], Structure] = Structure

    @cached_property
    def structure(self) -> Structure:
        """Found at first use, which is inside the solve, so that the time limit holds while it reads the data."""
        return self.find_structure()

    def is_continuous(self, feasible: FeasibleSet) -> bool:
        """Whether every point in the hull of `feasible`, which is the set or a part of it, is a feasible solution."""
        return self.hull_by_default if feasible.convex is None else feasible.convex

    @property
    def discrete(self) -> bool:
        """Whether the relaxation's answer must still be turned into a feasible solution."""
        return not self.is_continuous(self.feasible)

    @property
    def is_linear(self) -> bool:
        """Whether the objective itself is linear, and not only the loss."""
        reformulation = self.structure.reformulation
        return reformulation is not None and reformulation.is_linear

    @property
    def uses_benders_cuts(self) -> bool:
        reformulation = self.structure.reformulation
        return reformulation is not None and reformulation.benders is not None

    @property
    def evaluation_cost(self) -> float:
        """Of one iteration on the true objective, roughly in microseconds."""
        return self.structure.iteration_cost * (1 if self.exact else _ESTIMATE_COST)
