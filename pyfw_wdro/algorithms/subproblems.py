"""A two-stage problem as Benders decomposition sees it."""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from pyfw_wdro.arrays import Array, Indices, Mask
from pyfw_wdro.linear.formulation import Formulation
from pyfw_wdro.recourse.extensive import ScenarioProgram


class Cuts(NamedTuple):
    """What the subproblems say at one decision. Without a feasible recourse, these are feasibility cuts.

    The objective is `min Σ multipliers + Σ θ` over the L multipliers, with a variable `θ` for each of G groups of
    scenarios. An optimality cut is `θ ≥ offset + slope·z − usage·multipliers`, and there is one for each group. A
    feasibility cut is `0 ≥ offset + slope·z`.
    """

    value: float  # under one distribution of the ambiguity set; infinite without a feasible recourse
    offsets: Array  # (cuts,)
    slopes: Array  # (cuts, n)
    usage: Array  # (cuts, L): the group's share of each budget that limits the distribution

    @classmethod
    def of_feasibility(cls, offsets: Array, slopes: Array) -> "Cuts":
        return cls(math.inf, offsets, slopes, np.zeros((len(offsets), 0)))

    @property
    def is_feasible(self) -> bool:
        return self.value < math.inf


class Weighing(NamedTuple):
    """The objective at some values of the scenarios. At any others it is at least `coefficients·values`."""

    coefficients: Array  # (N,)
    usage: Array  # (N, L), as in `Cuts`
    groups: Indices  # (N,): the finest groups for which cuts hold


class Subproblems(ABC):
    """The second stage in every scenario, under the worst distribution."""

    count: int  # of the scenarios
    is_integer: bool  # the cuts are then those of the linear relaxation
    is_signed: Mask  # (L,): the multipliers that cannot be negative, since their budgets need not be spent
    least_cost: float  # of a variable of either stage, among those that have any
    cost: float  # of one call of `cuts`, roughly in microseconds

    @abstractmethod
    def cuts(self, z: Array) -> Cuts:
        """Under the worst distribution for `z`, as far as a search finds it."""

    @abstractmethod
    def no_recourse(self) -> Exception:
        """The error to raise once the feasibility cuts have left no decision."""

    @abstractmethod
    def sample(self, count: int) -> ScenarioProgram | None:
        """The problem on about `count` scenarios, or on their mean for 1. Its solution is a good start.

        None if it cannot be written."""


class FixedScenarios(Subproblems):
    """Only the weights of the scenarios depend on the decision, so the value of the cuts is the objective itself."""

    is_linear: bool  # nor do the weights
    infeasible_row: int  # the latest scenario that was found to have no feasible recourse

    @abstractmethod
    def weigh(self, values: Array, least_weight: float = 0.0) -> Weighing:
        """Where each scenario is a group, one whose worst weight is below `least_weight` gets none."""

    @abstractmethod
    def whole(self) -> ScenarioProgram | None:
        """The problem on all the scenarios, under their own weights. None if it cannot be written."""

    @abstractmethod
    def integer_value(self, z: Array, cutoff: float, nodes: float = math.inf) -> tuple[float, float]:
        """The objective with its integer variables, and a proven bound on it.

        The work ends once that bound reaches `cutoff`, or after `nodes` nodes in each scenario. An objective that is
        then still open is given as infinite.
        """


class MovedScenarios(Subproblems):
    """The worst case moves the scenarios, and finding it takes far more than solving them once."""

    @abstractmethod
    def best_decision(self, first: Formulation, start: Array) -> Array | None:
        """The minimiser over the linear relaxation of `first`, if one program gives that. `start` is a guess."""

    @abstractmethod
    def quick_cuts(self, z: Array) -> Cuts | None:
        """Under the latest distribution, or None if there is none. They hold, but need not touch the objective."""
