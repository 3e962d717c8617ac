"""What every ambiguity set offers."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from pyfw_wdro.ambiguity.radius import CrossValidation, Radius, RadiusRule, check_radius
from pyfw_wdro.ambiguity.sizing import resident_numbers
from pyfw_wdro.arrays import Indices, is_ours
from pyfw_wdro.errors import InputError, UnsupportedError
from pyfw_wdro.labels import LabelledShape, in_order, is_labelled
from pyfw_wdro.oracles.base import Oracle, OracleOptions
from pyfw_wdro.scenarios.base import Scenarios
from pyfw_wdro.scenarios.shards import Shards
from pyfw_wdro.sets.base import FeasibleSet


@dataclass(frozen=True)
class ColumnLabels:
    """The labels of a problem's scenario columns, to which an ambiguity set matches its own input."""

    columns: LabelledShape  # of one scenario
    has_target: bool  # whether the last column is a target or a class, and not a feature

    @property
    def features(self) -> LabelledShape:
        """The columns that a metric is stated on."""
        if not self.has_target:
            return self.columns
        labels = self.columns.labels
        return LabelledShape((self.columns.size - 1,), labels and labels[:-1], "features")

    def support(self, given: Any) -> Any:
        """`(lower, upper)` with each labelled side in the order of the columns; `given` itself if neither is."""
        if not isinstance(given, tuple | list) or not any(map(is_labelled, given)):
            return given
        return tuple(in_order("A side of support", side, self.columns) for side in given)


@dataclass(frozen=True, eq=False)
class FittedSet(ABC):
    """An ambiguity set around the scenarios of one problem, as `AmbiguitySet.fit` returns it.

    A subclass supplies the `oracle`; `AmbiguitySet` has an example. The oracle must `evaluate` the worst case and a
    subgradient. It also needs `worst_case` for `fw.worst_case` and the report, and `minorant` for the Quadratic loss.
    A subclass may offer more to the planner by inheriting from the classes in `pyfw_wdro.ambiguity.protocols`.

    Parameters
    ----------
    scenarios
        The problem's scenarios, with their `weights` (N,) and their `loss`.
    feasible
        The problem's feasible set, under its constraints.
    radius
        The radius as a number, in the set's own unit. `AmbiguitySet.at` must give the same set at this radius.

    Examples
    --------
    >>> costs = [[1.0, 2.0], [3.0, 1.0], [2.0, 2.0]]
    >>> problem = fw.Problem(fw.losses.Linear(), fw.sets.Simplex(2), costs, fw.ChiSquared(0.1))
    >>> isinstance(problem.fitted, fw.ambiguity.FittedSet), problem.fitted.radius
    (True, 0.1)
    """

    scenarios: Scenarios
    feasible: FeasibleSet
    radius: float

    @abstractmethod
    def oracle(self, options: OracleOptions) -> Oracle:
        """A new oracle for the worst case of `scenarios.loss`. Raises `UnsupportedError` if there is none."""

    def refitted(self, ambiguity: "AmbiguitySet") -> "FittedSet":
        """The fit of `ambiguity`, which is this set at another radius. It may reuse what this fit has estimated."""
        return ambiguity.fit(self.scenarios, self.feasible)

    def takes_tail(self) -> bool:
        """Whether the oracle honours `scenarios.loss.tail`, as `MeanCVaR` and chance constraints need.

        They are refused under a set of your own, unless it overrides this to return True.
        """
        return is_ours(type(self).oracle)

    def notes(self) -> list[str]:
        """What the summary of a result should say about this set."""
        return []


class AmbiguitySet(ABC):
    """The base class of ambiguity sets: the distributions that a decision must hold up against.

    A subclass has a `radius` and writes `fit`. A set that only changes the weights of the scenarios is quicker to write
    as a `Reweighting`.

    A set must hold the scenarios' own distribution, since the planner takes their mean loss as a lower bound. It holds
    nothing else at radius 0, and grows with its radius. Its oracle must be right for any loss, or `fit` must refuse the
    loss with an `UnsupportedError`.

    Attributes
    ----------
    radius
        A number in the set's own unit, or a rule for choosing one: "auto", `CrossValidation` or `Confidence`.
    default_radius
        The radius around which such a rule searches.
    largest_radius
        The largest radius that `Confidence` may try.

    Examples
    --------
    All the scenarios may be too high by `radius`, or too low:

    >>> class BiasOracle(fw.ambiguity.Oracle):
    ...     title, estimator, exact, takes_batches = "the worst of three shifts", "exact", True, False
    ...     def __init__(self, fitted, options):
    ...         super().__init__(fitted.scenarios, fitted.feasible.shape, options.generator())
    ...         self.shifted = [self.data.all_points + shift for shift in (-fitted.radius, 0, fitted.radius)]
    ...     def evaluate(self, z, rows=None, multiplier=None, smoothing=0.0):
    ...         means = [self.data.weights @ self.loss.values(z, points) for points in self.shifted]
    ...         gradients = self.loss.grad_z(z, self.shifted[np.argmax(means)])
    ...         return fw.ambiguity.Evaluation(float(max(means)), self.data.weights @ gradients)
    >>> class FittedBias(fw.ambiguity.FittedSet):
    ...     def oracle(self, options):
    ...         return BiasOracle(self, options)
    >>> class Bias(fw.ambiguity.AmbiguitySet):
    ...     def __init__(self, radius):
    ...         self.radius = radius
    ...     def fit(self, scenarios, feasible):
    ...         return FittedBias(scenarios, feasible, self.size)
    >>> costs = [[1.0, 2.0], [3.0, 1.0]]
    >>> result = fw.solve(fw.Problem(fw.losses.Linear(), fw.sets.ChooseK(2, 1), costs, Bias(0.5)))
    >>> print(result.status, result.objective)
    optimal 2.0
    """

    radius: Radius
    default_radius: ClassVar[float] = 1.0
    largest_radius: ClassVar[float] = math.inf

    @abstractmethod
    def fit(self, scenarios: Scenarios, feasible: FeasibleSet) -> FittedSet:
        """This set around `scenarios`, at the radius `size`."""

    @property
    def rule(self) -> RadiusRule | None:
        """How the radius is to be chosen; None if it is a number."""
        if isinstance(self.radius, str):
            return CrossValidation()
        return self.radius if isinstance(self.radius, RadiusRule) else None

    @property
    def size(self) -> float:
        """The radius as a number. While a rule has yet to choose it, this is `default_radius`."""
        if isinstance(self.radius, str | RadiusRule):
            return self.default_radius
        return float(self.radius)

    def at(self, radius: Radius) -> "AmbiguitySet":
        """The same set at another radius."""
        if "__dataclass_fields__" in vars(type(self)):  # a dataclass itself, and not only by inheritance
            return replace(self, radius=radius)  # type: ignore[type-var]
        check_radius(radius)
        other = copy.copy(self)
        vars(other)["radius"] = radius
        return other

    def on(self, rows: slice | Indices) -> "AmbiguitySet":
        """The same set around some of the scenarios. A set that holds an entry for each scenario overrides this."""
        return self

    def matched_to_columns(self, labels: ColumnLabels) -> "AmbiguitySet":
        """The same set, with what it holds for each scenario column in the order of those."""
        return self

    def matched_to_rows(self, in_row_order: Callable[[str, Any], Any]) -> "AmbiguitySet":
        """The same set, with what it holds for each scenario passed through `in_row_order(name, entries)`."""
        return self

    def check_rows(self, count: int) -> None:  # noqa: B027 (most sets hold nothing for each scenario)
        """Raise an error if the set holds an entry for each scenario, and not for `count` of them."""

    def workspace(self, scenarios: Scenarios) -> int:
        """About how many numbers its oracle holds beside the scenarios, for the check that a problem fits in memory."""
        return resident_numbers(scenarios)

    def federates(self, shards: Shards) -> bool:
        """Whether the set asks for a federated fit, in which only sums over the rows of a part leave its worker."""
        return False

    def check_for_chance(self) -> None:
        """Raise an error, with the remedy, if a chance constraint cannot use this set."""
        if self.rule:
            raise UnsupportedError(
                "A chance constraint needs a radius that is a number, or Wasserstein('auto')."
            )


def check_exact_estimator(options: OracleOptions) -> None:
    if options.estimator not in ("auto", "exact"):
        raise UnsupportedError(
            f"estimator={options.estimator!r} moves scenarios, so it needs a Wasserstein ball."
        )


def check_ambiguity(ambiguity: object) -> None:
    if not isinstance(ambiguity, AmbiguitySet | None):
        raise InputError(f"ambiguity must be None or a set such as Wasserstein(radius), not {ambiguity!r}.")
    if ambiguity is not None and not hasattr(ambiguity, "radius"):
        raise InputError(f"{type(ambiguity).__name__} needs an attribute `radius`, which is 0 only for ERM.")
    if ambiguity is not None and (ambiguity.rule or not isinstance(ambiguity.radius, str)):
        check_radius(ambiguity.radius)
