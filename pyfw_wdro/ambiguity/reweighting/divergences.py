"""Balls of weights in a φ-divergence."""

from dataclasses import dataclass
from typing import ClassVar

from pyfw_wdro.ambiguity.protocols import TranslationInvariant
from pyfw_wdro.ambiguity.radius import Radius, check_radius
from pyfw_wdro.ambiguity.reweighting.base import SetOfWeights
from pyfw_wdro.oracles.worst_weights import ChiSquaredWeights, KullbackLeiblerWeights, WorstWeights
from pyfw_wdro.scenarios.base import Scenarios


@dataclass(frozen=True, eq=False)
class KullbackLeibler(SetOfWeights, TranslationInvariant):
    """All weights `p` on the scenarios with `Σ p·log(p/q) ≤ radius`, where `q` are their probabilities.

    The worst weights grow exponentially with the loss, so the very worst scenarios count most.

    Parameters
    ----------
    radius
        The divergence in nats, from 0 up, or a rule: "auto", `CrossValidation` or `Confidence`.

    Examples
    --------
    >>> problem = fw.Problem(fw.losses.Linear(), fw.sets.Simplex(1), [[0.0], [1.0]], fw.KullbackLeibler(0.1))
    >>> fw.worst_case(problem, [1.0]).weights.round(2)
    array([0.28, 0.72])
    """

    radius: Radius
    default_radius: ClassVar[float] = 0.1

    def __post_init__(self) -> None:
        check_radius(self.radius)

    def _inner_problem(self, scenarios: Scenarios) -> WorstWeights:
        return KullbackLeiblerWeights(self.size, scenarios.weights / scenarios.weights.max())


@dataclass(frozen=True, eq=False)
class ChiSquared(SetOfWeights, TranslationInvariant):
    """All weights `p` on the scenarios with `Σ (p − q)²/q ≤ radius`, where `q` are their probabilities.

    While no weight is 0, the worst case is the mean loss plus `√radius` of its standard deviations.

    Parameters
    ----------
    radius
        The variance of `p/q`, from 0 up, or a rule: "auto", `CrossValidation` or `Confidence`.

    Examples
    --------
    >>> problem = fw.Problem(fw.losses.Linear(), fw.sets.Simplex(1), [[0.0], [1.0]], fw.ChiSquared(0.25))
    >>> fw.worst_case(problem, [1.0]).weights
    array([0.25, 0.75])
    """

    radius: Radius
    default_radius: ClassVar[float] = 0.2

    def __post_init__(self) -> None:
        check_radius(self.radius)

    def _inner_problem(self, scenarios: Scenarios) -> WorstWeights:
        return ChiSquaredWeights(self.size, scenarios.weights)
