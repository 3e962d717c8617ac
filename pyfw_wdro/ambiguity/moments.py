"""Delage and Ye's set: the distributions whose first two moments are near those of the scenarios."""

import math
from dataclasses import dataclass, replace

import numpy as np

from pyfw_wdro.ambiguity.base import AmbiguitySet, FittedSet, check_exact_estimator
from pyfw_wdro.ambiguity.benders import by_feature
from pyfw_wdro.ambiguity.covariance import covariance_factor, split_diagonal
from pyfw_wdro.ambiguity.empirical import Empirical
from pyfw_wdro.ambiguity.protocols import Reformulable, TranslationInvariant
from pyfw_wdro.ambiguity.radius import Radius, RadiusRule
from pyfw_wdro.ambiguity.sizing import nominal_workspace
from pyfw_wdro.arrays import Array, check_number
from pyfw_wdro.errors import InputError, UnsupportedError
from pyfw_wdro.losses.affine import (
    AffineLoss,
    CoordinateCosts,
    HasFeatureCuts,
    LinearCosts,
    PairCosts,
    PiecewiseLoss,
)
from pyfw_wdro.losses.base import FlatLoss
from pyfw_wdro.losses.protocols import Increasing
from pyfw_wdro.oracles.base import Oracle, OracleOptions
from pyfw_wdro.oracles.moments import AffineMomentOracle, PiecewiseMomentOracle, linear_atoms, sees_one_form
from pyfw_wdro.oracles.scalar_moments import MomentBounds
from pyfw_wdro.reformulation import MeanRisk, NormTerm, Reformulation
from pyfw_wdro.scenarios.base import Scenarios
from pyfw_wdro.sets.base import FeasibleSet


@dataclass(frozen=True, eq=False)
class Moments(TranslationInvariant):
    """All distributions whose mean and covariance are near those of the scenarios (Delage and Ye, 2010).

    With `μ` and `Σ` the mean and the covariance of the scenarios, under their weights and divided by N, the set is

        (Eξ − μ)ᵀΣ⁻¹(Eξ − μ) ≤ mean_radius²   and   E(ξ − μ)(ξ − μ)ᵀ ⪯ covariance_factor·Σ.

    It has no support, and holds the scenarios' own distribution. Nothing varies outside the range of a singular `Σ`.
    The loss must be piecewise linear in one linear form of the scenario: `Linear`, `Quadratic`, `Traffic`, `Facility`
    without capacities, `Newsvendor` for one item, `MaxAffine` with slopes that are multiples of one vector, or
    `MeanCVaR` of those. Any other is refused.

    Parameters
    ----------
    mean_radius
        How far the mean may move, in standard deviations. It is their `√γ₁`. No mean can move by more than
        `√covariance_factor`.
    covariance_factor
        How many times as large the second moment about `μ` may be, from 1 up. It is their `γ₂`.

    Examples
    --------
    Scarf's order, for a demand with mean 100 and standard deviation 20:

    >>> loss = fw.losses.Newsvendor(overage=1, underage=4)
    >>> result = fw.solve(fw.Problem(loss, fw.sets.Box([0], [200]), [[80], [120]], fw.Moments()))
    >>> print(result.decision.round(), round(result.objective, 3))
    [115.] 40.0
    """

    mean_radius: float = 0.0
    covariance_factor: float = 1.0

    def __post_init__(self) -> None:
        check_number("mean_radius", self.mean_radius, zero=True)
        check_number("covariance_factor", self.covariance_factor)
        if self.covariance_factor < 1:
            raise InputError(
                "covariance_factor must be at least 1, so that the set holds the scenarios themselves, "
                f"not {self.covariance_factor!r}."
            )

    @property
    def radius(self) -> float:  # type: ignore[override]
        """`√covariance_factor`: the largest root mean square distance from `μ`, in standard deviations."""
        return math.sqrt(self.covariance_factor)

    def at(self, radius: Radius) -> AmbiguitySet:
        """The set scaled about `μ` to a `radius` from 1 up, with `mean_radius` in proportion. Radius 0 is ERM."""
        if isinstance(radius, str | RadiusRule):
            raise UnsupportedError(
                "Moments has no rule for its size. Give mean_radius and covariance_factor."
            )
        check_number("radius", radius, zero=True)
        if radius == 0:
            return NoAmbiguity(self)
        if radius < 1:
            raise InputError(
                f"The radius of Moments is √covariance_factor, so it is at least 1, or 0 for ERM; not {radius:g}."
            )
        return self if radius == self.radius else Moments(self.mean_radius * radius / self.radius, radius**2)

    def fit(self, scenarios: Scenarios, feasible: FeasibleSet) -> FittedSet:
        loss = scenarios.loss
        if not isinstance(loss, PiecewiseLoss):
            raise _unsupported(
                loss, "is not a maximum of affine pieces (a minimum, if it is maximised), or has labels"
            )
        if loss.groups > 1:
            raise _unsupported(loss, f"is a sum over {loss.groups} items")
        if isinstance(loss, AffineLoss) and not loss.tail and not self.mean_radius:
            remark = "The loss depends only on the mean, which mean_radius=0 fixes, so the robust problem equals ERM."
            return Empirical(scenarios, feasible, self.radius, (remark,))
        factor = covariance_factor(scenarios)
        if not factor.size:
            remark = "The scenarios do not vary, so the robust problem equals ERM."
            return Empirical(scenarios, feasible, self.radius, (remark,))
        if not isinstance(loss, AffineLoss) and not sees_one_form(loss, factor, feasible.dimension):
            raise _unsupported(loss, "has pieces whose slopes are not multiples of one vector")
        return FittedMoments(scenarios, feasible, self.radius, self.mean_radius, factor)

    def workspace(self, scenarios: Scenarios) -> int:
        width = scenarios.loss.width
        return (
            nominal_workspace(scenarios)
            + (2 * scenarios.count if scenarios.count <= width else 5 * width) * width
        )


@dataclass(frozen=True, eq=False)
class NoAmbiguity(AmbiguitySet):
    """ERM, as radius 0 of a `family` whose own smallest set holds more than the scenarios."""

    family: AmbiguitySet
    radius = 0.0

    def at(self, radius: Radius) -> AmbiguitySet:
        return self.family.at(radius)

    def fit(self, scenarios: Scenarios, feasible: FeasibleSet) -> FittedSet:
        return Empirical(scenarios, feasible)


@dataclass(frozen=True, eq=False)
class FittedMoments(Reformulable):
    mean_radius: float
    factor: Array  # (width, r), with factor·factorᵀ = Σ

    def __post_init__(self) -> None:
        if isinstance(self.scenarios.loss, Increasing):
            self._check_convex()

    def refitted(self, ambiguity: AmbiguitySet) -> FittedSet:
        if not ambiguity.size:
            return Empirical(self.scenarios, self.feasible)
        return replace(
            self, radius=ambiguity.size, mean_radius=self.mean_radius * (ambiguity.size / self.radius)
        )

    def oracle(self, options: OracleOptions) -> Oracle:
        check_exact_estimator(options)
        kind = AffineMomentOracle if isinstance(self.scenarios.loss, AffineLoss) else PiecewiseMomentOracle
        return kind(self.scenarios, self.feasible.shape, options.generator(), self.factor, self._bounds)

    def reformulation(self, oracle: Oracle) -> Reformulation | None:
        loss = self.scenarios.loss
        if not isinstance(loss, CoordinateCosts | HasFeatureCuts):
            return None
        costs, weight = self._affine_terms()
        if isinstance(loss, HasFeatureCuts):
            over_features = Reformulation(costs, None, NormTerm(weight, 2, np.zeros(loss.width), self.factor))
            return by_feature(loss, self.feasible.dimension, over_features)
        return Reformulation(costs, None, NormTerm(weight, 2, *split_diagonal(self.factor)))

    def mean_risk(self) -> MeanRisk | None:
        loss = self.scenarios.loss
        if not isinstance(loss, LinearCosts | PairCosts):
            return None
        costs, weight = self._affine_terms()
        return MeanRisk(costs, np.zeros(loss.width), self.factor, weight, isinstance(loss, PairCosts))

    def is_polyhedral(self) -> bool:
        return False

    def notes(self) -> list[str]:
        notes = [
            f"The mean may move by {self._bounds.mean:g} standard deviations, and the second moment about it may be "
            f"{self.radius**2:g} times the covariance. The radius is the square root of that factor."
        ]
        count, varying = self.scenarios.count, np.count_nonzero(self.scenarios.deviation)
        if count <= varying:
            notes.append(
                f"{count} scenarios cannot show how {varying} numbers vary, so some decisions may look free of risk. "
                "Wasserstein's default metric shrinks the covariance."
            )
        return notes

    @property
    def _bounds(self) -> MomentBounds:
        return MomentBounds(min(float(self.mean_radius), self.radius), self.radius)

    def _affine_terms(self) -> tuple[Array, float]:
        """The worst case of an affine loss is `costs·φ + weight·‖φ‖_Σ`, apart from its certain costs."""
        atoms = linear_atoms(self.scenarios.loss.tail, self._bounds)
        return atoms.masses.item() * self.scenarios.mean_of(None), atoms.first_moments.item()

    def _check_convex(self) -> None:
        """The objective is a maximum of `⟨φ(z), A⟩` over an ellipsoid of `A`, so it is convex if no `A` is negative."""
        costs, weight = self._affine_terms()
        if (costs < weight * np.linalg.norm(self.factor, axis=1)).any():
            raise UnsupportedError(
                f"{self.scenarios.loss.name} is convex only while no number of a scenario is negative, and under "
                f"{Moments(self.mean_radius, self.radius**2)} the worst case can make one so. Lower mean_radius, "
                "covariance_factor or the weight of a tail, or take Wasserstein."
            )


def _unsupported(loss: FlatLoss, reason: str) -> UnsupportedError:
    return UnsupportedError(
        f"Moments needs a loss that is piecewise linear in one linear form of the scenario. {loss.name} {reason}. "
        "Wasserstein and the reweighting sets take it."
    )
