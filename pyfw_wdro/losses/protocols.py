"""What a loss may declare about itself. It declares each property by inheriting from its class."""

from abc import ABC, abstractmethod

from pyfw_wdro.arrays import Array, Shape
from pyfw_wdro.losses.base import FlatLoss, Labeller


class HasGradXi(FlatLoss):
    """A loss that knows its gradient in the scenario."""

    @abstractmethod
    def grad_xi(self, z: Array, points: Array) -> Array:
        """The gradient in each point; shape (B, width)."""


class OnePerCoordinate(FlatLoss):
    """Each number of a scenario belongs to the decision's coordinate in the same place, and shares its name."""

    def label(self, entry: Shape, decision_label: Labeller) -> str:
        return decision_label(entry[0]) if len(entry) == 1 else super().label(entry, decision_label)


class Negatable(FlatLoss):
    """A gain that knows its own negative, which `Problem(sense="max")` minimises."""

    @abstractmethod
    def negated(self) -> FlatLoss:
        """`−f`, with whatever structure and convexity it has."""


class NonnegativeScenarios(FlatLoss):
    """The loss takes only scenarios from 0 up."""


class Increasing(NonnegativeScenarios):
    """The loss increases with each number of a scenario, and is convex only while none of them is negative."""


class PositiveScenarios(FlatLoss):
    """The loss is defined only for scenarios above 0."""


class Nonsmooth(FlatLoss):
    """The loss has kinks in the decision, and its `smoothed` rounds them off."""


class Location(FlatLoss):
    """The decision is a point among the scenarios, in their units."""


class Labelled(FlatLoss):
    """The last number of a scenario is a label, which the metric leaves out."""

    classes = 0  # how many classes the label stands for; 0 where it is a number


class SolvesPrograms(FlatLoss):
    """Each scenario takes a linear program, so the algorithms save on evaluations."""

    program_cost: float  # of one scenario, roughly in microseconds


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
        """The block's cost less its earnings, for each run and each start; see `sets.protocols.HasRuns`."""

    @abstractmethod
    def supply(self, block: int, prices: Array, solution: Array) -> Array:
        """What it then supplies in each row."""


class BlockSeparable(FlatLoss):
    """A loss that Lagrangian decomposition splits into one subproblem for each block of the decision."""

    @abstractmethod
    def subproblems(self, points: Array, weights: Array, restricted: bool = False) -> Subproblems:
        """Where the subproblems cannot be `exact`, they are a relaxation or, if `restricted`, a restriction."""


def class_count(loss: FlatLoss) -> int:
    """How many classes the last number of a scenario stands for; 0 if it is not a class."""
    return loss.classes if isinstance(loss, Labelled) else 0


def program_cost(loss: FlatLoss) -> float:
    """What the linear program of one scenario takes, roughly in microseconds; 0 if there is none."""
    return loss.program_cost if isinstance(loss, SolvesPrograms) else 0.0
