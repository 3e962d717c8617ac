"""What a loss may declare about itself. It declares each property by inheriting from its class."""

from abc import ABC, abstractmethod

from pyfw_wdro.arrays import Array, Shape
from pyfw_wdro.losses.base import FlatLoss, Labeller, Loss


class HasGradXi(FlatLoss):
    """A `FlatLoss` that knows its gradient in the scenario, which the search for a Wasserstein worst case follows.

    Without it, finite differences stand in while a scenario has at most 100 uncertain numbers.

    Examples
    --------
    >>> class Exponential(fw.losses.HasGradXi):  # exp(ξᵀz)
    ...     convex = True
    ...     def values(self, z, points):
    ...         return np.exp(points @ z)
    ...     def grad_z(self, z, points):
    ...         return self.values(z, points)[:, None] * points
    ...     def grad_xi(self, z, points):
    ...         return self.values(z, points)[:, None] * z
    >>> fw.check_loss(Exponential(), [0.3, 0.7], [[1.0, 2.0], [0.5, -1.0]])
    """

    @abstractmethod
    def grad_xi(self, z: Array, points: Array) -> Array:
        """The gradient in each point; shape (B, width)."""


class OnePerCoordinate(FlatLoss):
    """Each number of a scenario belongs to the decision's coordinate in the same place, and shares its name."""

    def label(self, entry: Shape, decision_label: Labeller) -> str:
        return decision_label(entry[0]) if len(entry) == 1 else super().label(entry, decision_label)


class Negatable(FlatLoss):
    """A `FlatLoss` that is a gain, and knows its own negative. That is what `Problem(sense="max")` minimises.

    Any loss can be maximised without this, but its negative then counts as neither convex nor piecewise affine, so
    there is no bound. `check_loss` tests that the two agree.

    Examples
    --------
    >>> class Sales(fw.losses.Negatable):  # min(z, ξ): the stock, or the demand if that is less
    ...     def values(self, z, points):
    ...         return np.minimum(z, points)[:, 0]
    ...     def grad_z(self, z, points):
    ...         return 1.0 * (z < points)
    ...     def negated(self):  # max(−z, −ξ)
    ...         return fw.losses.MaxAffine([fw.losses.Piece(linear=-1), fw.losses.Piece(slope=-1)])
    >>> fw.check_loss(Sales(), [3.0], [[2.0], [5.0]])
    """

    @abstractmethod
    def negated(self) -> Loss:
        """The loss `−f`, with whatever structure and convexity it has."""


class MayBeThreadSafe(FlatLoss):
    """A `FlatLoss` whose methods may run in several threads at once. The search for a worst case then uses every core.

    Attributes
    ----------
    thread_safe : bool
        True by default. Set it to False on an instance that is not safe after all.

    Examples
    --------
    >>> class Softplus(fw.losses.MayBeThreadSafe):  # it keeps nothing between calls
    ...     def values(self, z, points):
    ...         return np.logaddexp(0, points @ z)
    ...     def grad_z(self, z, points):
    ...         return points / (1 + np.exp(-points @ z))[:, None]
    >>> fw.check_loss(Softplus(), [0.3, 0.7], [[1.0, 2.0], [0.5, -1.0]])
    """

    thread_safe = True


class NonnegativeScenarios(FlatLoss):
    """The loss takes only scenarios from 0 up."""


class Increasing(NonnegativeScenarios):
    """The loss increases with each number of a scenario, and is convex only while none of them is negative."""


class PositiveScenarios(FlatLoss):
    """The loss is defined only for scenarios above 0."""


class Nonsmooth(FlatLoss):
    """The loss has kinks in the decision, which its method `smoothed` removes."""


class Location(FlatLoss):
    """The decision is a point among the scenarios, in their units."""


class Labelled(FlatLoss):
    """The last number of a scenario is a label, which the metric leaves out."""

    classes = 0  # how many classes the label stands for; 0 where it is a number


class SolvesPrograms(FlatLoss):
    """Each scenario takes a linear program, so the algorithms save on evaluations."""

    program_cost: float  # of one scenario, roughly in microseconds


class Subproblems(ABC):
    """The Lagrangian relaxation of a loss on weighted scenarios, whose blocks of `z` are coupled only by some rows.

    Each block supplies an amount to each row. Given a multiplier for each row, every block can be solved alone.
    """

    least: Array  # (rows,): each unit of total supply below this costs `highest`
    most: Array  # (rows,): each unit above this costs `−lowest`
    lowest: Array  # (rows,): the lower bound of each multiplier
    highest: Array  # (rows,): its upper bound
    weights: Array  # (rows,): the probability of the row's scenario
    guess: Array  # (rows,): the multipliers to start from
    exact: bool  # whether the subproblems model the blocks exactly
    sizes: Array  # (blocks,): the most that each block can supply to one row

    @abstractmethod
    def run_costs(self, block: int, multipliers: Array) -> tuple[Array, Array]:
        """The block's cost less the multipliers times its supply, for each run and each start; see `HasRuns`."""

    @abstractmethod
    def supply(self, block: int, multipliers: Array, solution: Array) -> Array:
        """What the block supplies to each row, under these multipliers and its 0/1 `solution`."""


class BlockSeparable(FlatLoss):
    """A loss that Lagrangian decomposition splits into one subproblem for each block of the decision."""

    @abstractmethod
    def subproblems(self, points: Array, weights: Array, restricted: bool = False) -> Subproblems:
        """Where the subproblems cannot be `exact`, they are a relaxation or, if `restricted`, a restriction."""


def is_thread_safe(loss: FlatLoss) -> bool:
    return isinstance(loss, MayBeThreadSafe) and loss.thread_safe


def class_count(loss: FlatLoss) -> int:
    """How many classes the last number of a scenario stands for; 0 if it is not a class."""
    return loss.classes if isinstance(loss, Labelled) else 0


def program_cost(loss: FlatLoss) -> float:
    """What the linear program of one scenario takes, roughly in microseconds; 0 if there is none."""
    return loss.program_cost if isinstance(loss, SolvesPrograms) else 0.0
