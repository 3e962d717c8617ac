"""What the ambiguity sets share that move no scenario, and only change how much each counts."""

import copy
from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from pyfw_wdro.ambiguity.base import AmbiguitySet, FittedSet, check_exact_estimator
from pyfw_wdro.ambiguity.empirical import Empirical
from pyfw_wdro.ambiguity.protocols import TranslationInvariant
from pyfw_wdro.ambiguity.radius import Radius, check_radius
from pyfw_wdro.arrays import ROUNDING, Array, as_vector
from pyfw_wdro.errors import InputError
from pyfw_wdro.oracles.base import Oracle, OracleOptions
from pyfw_wdro.oracles.federated import FederatedOracle
from pyfw_wdro.oracles.reweighted import ReweightedOracle
from pyfw_wdro.oracles.worst_weights import WorstWeights
from pyfw_wdro.scenarios.base import Scenarios
from pyfw_wdro.scenarios.reading import check_values
from pyfw_wdro.scenarios.shards import Shards
from pyfw_wdro.sets.base import FeasibleSet

Given = TypeVar("Given")
_ACCURACY = 1e-6  # that is asked of a user's worst weights, which may come from an iterative solver


class SetOfWeights(AmbiguitySet):
    """A set of distributions on finitely many scenarios, which is known through its `WorstWeights`."""

    @abstractmethod
    def _inner_problem(self, scenarios: Scenarios) -> WorstWeights: ...

    def fit(self, scenarios: Scenarios, feasible: FeasibleSet) -> FittedSet:
        inner = self._inner_problem(scenarios)
        if inner.extra:
            check_values(inner.extra, feasible)
        # The reformulations of plain ERM may read single rows, so a federated fit keeps its weights at level 0 too.
        if inner.radius > 0 or scenarios.federated:
            return FittedReweighting(scenarios, feasible, inner.radius, inner)
        return Empirical(scenarios, feasible)


@dataclass(frozen=True, eq=False)
class FittedReweighting(FittedSet):
    worst_weights: WorstWeights

    def oracle(self, options: OracleOptions) -> Oracle:
        check_exact_estimator(options)
        kind = FederatedOracle if self.scenarios.federated else ReweightedOracle
        # A copy, since the search for the worst weights may start from its last answer.
        return kind(self.scenarios, self.feasible.shape, options.generator(), copy.copy(self.worst_weights))


@dataclass(frozen=True, eq=False)
class Reweighting(SetOfWeights, TranslationInvariant):
    """The base class for an ambiguity set of your own that only changes the weights of the scenarios.

    A subclass writes `worst_weights`. It then works with every loss and feasible set, with scenario weights and with
    `radius="auto"`, and its solves come with proofs. It may set `default_radius`, around which "auto" searches.

    A constructor of its own passes the radius to `super().__init__`. If it holds an entry for each scenario, it
    overrides `on`, since folds and weights of 0 leave scenarios out.

    Parameters
    ----------
    radius
        A number from 0 up, in the set's own unit, or a rule: "auto", `CrossValidation` or `Confidence`.

    Examples
    --------
    Huber's contamination, in which a share `radius` of the probability may go anywhere:

    >>> class Contamination(fw.ambiguity.Reweighting):
    ...     def worst_weights(self, losses, probabilities, radius):
    ...         weights = (1 - min(radius, 1)) * probabilities
    ...         weights[losses.argmax()] += min(radius, 1)
    ...         return weights
    >>> costs = [[1.0, 2.0], [3.0, 1.0], [2.0, 2.0]]
    >>> result = fw.solve(fw.Problem(fw.losses.Linear(), fw.sets.ChooseK(2, 1), costs, Contamination(0.25)))
    >>> print(result.status, round(result.objective, 6))
    optimal 1.75
    """

    radius: Radius
    default_radius: ClassVar[float] = 0.1

    def __post_init__(self) -> None:
        check_radius(self.radius)

    @abstractmethod
    def worst_weights(self, losses: Array, probabilities: Array, radius: float) -> ArrayLike:
        """The weights in the set under which the mean of `losses` is highest.

        The set must hold `probabilities`, and must not depend on `losses`. An answer is refused if it is not a
        probability vector, or if `probabilities` or the previous answer give a higher mean.

        Parameters
        ----------
        losses
            The loss in each scenario; shape (N,). It is a copy, and so are the probabilities.
        probabilities
            The centre of the set: positive numbers that sum to 1; shape (N,).
        radius
            A number above 0.

        Returns
        -------
        array
            Numbers from 0 up that sum to 1; shape (N,).
        """

    def _inner_problem(self, scenarios: Scenarios) -> WorstWeights:
        return _CheckedWeights(self, scenarios.weights)


class _CheckedWeights(WorstWeights):
    """A user's `worst_weights`, with the checks that keep a mistake from becoming a false bound."""

    nonsmooth = True  # it is not smoothed, so cutting planes take over where Frank-Wolfe stalls on a kink

    def __init__(self, ambiguity: Reweighting, probabilities: Array) -> None:
        self.radius, self._function = ambiguity.size, ambiguity.worst_weights
        self._probabilities = self._previous = probabilities
        self._what = f"The return value of {type(ambiguity).__name__}.worst_weights"

    def weigh(self, losses: Array, smoothing: float) -> tuple[Array, float]:
        returned = self._function(losses.copy(), self._probabilities.copy(), self.radius)
        weights = as_vector(self._what, returned, losses.shape)
        if weights.min() < -_ACCURACY or abs(weights.sum() - 1) > _ACCURACY:
            raise InputError(
                f"{self._what} must be numbers from 0 up that sum to 1. "
                f"Its least is {weights.min():.8g}, and its sum {weights.sum():.8g}."
            )
        weights = np.maximum(weights, 0)
        weights /= weights.sum()
        allowance = _ACCURACY * np.ptp(losses) + ROUNDING * np.abs(losses).max()
        for name, known in (
            ("the probabilities", self._probabilities),
            ("an earlier answer", self._previous),
        ):
            if (known - weights) @ losses > allowance:
                raise InputError(
                    f"{self._what} is not the worst case: the mean loss is {weights @ losses:.8g} under it, "
                    f"and {known @ losses:.8g} under {name}."
                )
        self._previous = weights
        return weights, 0.0


def federated_if_asked(scenarios: Given, ambiguity: AmbiguitySet | None) -> Given | Shards:
    """`scenarios`, as federated shards where `ambiguity` asks for that."""
    if isinstance(scenarios, Shards) and ambiguity is not None and ambiguity.federates(scenarios):
        return scenarios.as_federated()
    return scenarios
