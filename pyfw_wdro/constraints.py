"""Constraints for `Problem`. The linear ones lie below the sets; a chance constraint holds a problem of its own."""

import math
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from pyfw_wdro.ambiguity import MMD, AmbiguitySet, Wasserstein, check_ambiguity
from pyfw_wdro.ambiguity.protocols import MovesScenarios
from pyfw_wdro.ambiguity.wasserstein.calibration import CONFIDENCE, calibrated_radius, fewest_rows
from pyfw_wdro.ambiguity.wasserstein.estimation import FEWEST_SCENARIOS
from pyfw_wdro.arrays import Array, Indices, Shape, check_share, rounding_error
from pyfw_wdro.errors import InputError, UnsupportedError
from pyfw_wdro.linear.constraints import Cardinality, Constraint, Lazy, Linear, holds
from pyfw_wdro.linear.formulation import Formulation, Rows
from pyfw_wdro.losses.base import FlatLoss, Loss, Tail
from pyfw_wdro.oracles.base import Oracle, OracleOptions
from pyfw_wdro.problem import Problem
from pyfw_wdro.scenarios.reading import arranged
from pyfw_wdro.sets import Box

__all__ = ["Cardinality", "Chance", "Constraint", "Lazy", "Linear"]

_DEFAULT = Wasserstein("auto")


@dataclass(frozen=True, eq=False)
class Chance(Constraint):
    """`P[g(z, ξ) ≤ 0] ≥ 1 − alpha` for every distribution that `ambiguity` allows around `scenarios`.

    What is enforced is that the worst CVaR of `g` at `1 − alpha` is at most 0, which implies the above.

    Args:
        g: Any loss that is convex in the decision `z`. The constraint is broken where it is above 0.
        scenarios: N values of `ξ`, one on each index of the first axis, in any form that `Problem` takes.
        alpha: The probability with which the constraint may be broken.
        ambiguity: By default, a Wasserstein ball whose radius is calibrated on the scenarios, so that the constraint
            holds under their true distribution for an estimated 90% of data sets. That takes
            `(1 − alpha)^N ≤ 0.1`. A radius that is a number is taken as it is, for any N. None is the empirical
            CVaR, and `alpha=0` with it is the scenario approach.

    Example:
        >>> weights = np.random.default_rng(0).uniform(0.2, 0.4, (100, 3))
        >>> too_heavy = fw.losses.MaxAffine([fw.losses.Piece(matrix=1, constant=-1)])
        >>> chance = fw.constraints.Chance(too_heavy, weights)
        >>> chance.worst([1, 1, 0]) <= 0, chance.worst([1, 1, 1]) <= 0
        (True, False)
    """

    g: Loss
    scenarios: Any = field(repr=False)
    _: KW_ONLY
    alpha: float = 0.05
    ambiguity: AmbiguitySet | None = _DEFAULT
    _fitted: dict[Shape, Problem] = field(default_factory=dict, init=False, repr=False)

    curved = True

    def __post_init__(self) -> None:
        check_share("alpha", self.alpha, "0.05")
        ambiguity = self.ambiguity
        if not isinstance(self.g, Loss):
            raise InputError(f"Chance takes a loss, such as losses.Custom(…), not {self.g!r}.")
        check_ambiguity(ambiguity)
        if not self.alpha and ambiguity and (ambiguity.rule or ambiguity.size):
            raise InputError("alpha=0 is the scenario approach, and needs ambiguity=None.")
        if (
            ambiguity
            and ambiguity.rule
            and not (isinstance(ambiguity, Wasserstein) and ambiguity.radius == "auto")
        ):
            raise UnsupportedError(
                "A chance constraint needs a radius that is a number, or Wasserstein('auto')."
            )
        if isinstance(ambiguity, MMD) and ambiguity.support is None and not np.ndim(ambiguity.points):
            raise InputError(
                "On the data alone, MMD does no more than the scenario approach. State its support."
            )

    def impose(self, formulation: Formulation, shape: Shape) -> Formulation:
        oracle, size = self._oracle(shape), math.prod(shape)

        def separate(point: Array) -> Iterator[Rows]:
            z = point[:size].copy()
            value, gradient = oracle.subgradient(z)
            rounding = rounding_error(value, gradient, z)
            cut = Rows.dense(gradient[None], -np.inf, gradient @ z - value + rounding)
            if not holds(cut, point):
                yield cut

        return formulation.having(separators=[separate])

    def is_exact(self, shape: Shape) -> bool:
        return self._oracle(shape).exact

    def notes(self, decision: Array) -> list[str]:
        notes, problem = [], self._problem(decision.shape)
        if self._is_calibrated:
            notes.append(
                f"A chance constraint's radius, {problem.radius:g}, was calibrated on its {problem.data.count:,} "
                f"scenarios. Its confidence of {CONFIDENCE:.0%} is an estimate, for independent scenarios that "
                "are like the future."
            )
        if not self.is_exact(decision.shape):
            notes.append(
                "A chance constraint's worst case comes from a search, so that it holds is no proof."
            )
        return notes

    def rebuilt(self, scenarios: Any, rows: slice | Indices) -> Self:
        """The same constraint on the `scenarios` of a fold. If they are too few to calibrate on, all must be met."""
        if self._is_calibrated and len(scenarios) < fewest_rows(self.alpha):
            return replace(self, scenarios=scenarios, alpha=0.0, ambiguity=None)
        return replace(self, scenarios=scenarios, ambiguity=self.ambiguity and self.ambiguity.on(rows))

    def radius(self, decision: ArrayLike) -> float:
        """The radius that is enforced: the one given, or the calibrated one. Only the shape of `decision` counts.

        Example: `Wasserstein(chance.radius(result.decision))` gives the default constraint again.
        """
        return self._problem(np.shape(decision)).radius

    def worst(self, decision: ArrayLike) -> float:
        """The worst CVaR of `g` at `decision`, which has the shape of the feasible set. It is in the units of `g`.

        The constraint admits the decisions at which it is at most 0. Example: `chance.worst(result.decision)`.
        """
        return self._oracle(np.shape(decision))(decision).value

    def violated(self, decision: ArrayLike, scenarios: Any = None) -> float:
        """The share of `scenarios` in which `g` is above 0 at `decision`, which has the shape of the feasible set.

        `scenarios` are by default the constraint's own. Example: `chance.violated(result.decision, later_rows)`.
        """
        return float(np.mean(self._problem(np.shape(decision)).losses(decision, scenarios) > 0))

    @property
    def _is_calibrated(self) -> bool:
        return self.ambiguity is not None and self.ambiguity.rule is not None

    def _oracle(self, shape: Shape) -> Oracle:
        """A new one each time, since an oracle and a fitted set start each search from their last answer."""
        return self._problem(shape).fitted.oracle(OracleOptions(seed=0))

    def _problem(self, shape: Shape) -> Problem:
        """The problem whose objective is the worst CVaR of `g`, at the radius that is enforced."""
        if shape not in self._fitted:
            self._fitted[shape] = self._fit(Box(-np.ones(shape), 1))
        return self._fitted[shape]

    def _fit(self, box: Box) -> Problem:
        count, ambiguity = len(arranged(self.scenarios, box)[0]), self.ambiguity
        level, largest_alone = 1 - self.alpha, 1 - 0.5 / count
        if self._is_calibrated:
            self._check_rows(count)
        if not self.alpha or (self._is_calibrated and count < FEWEST_SCENARIOS):
            # So few rows give no metric. The largest of them is itself a confidence limit on the quantile.
            level, ambiguity = largest_alone, None
        problem = Problem(_TailOf(self.g, level), box, self.scenarios, ambiguity)
        if not problem.data.loss.convex:
            raise UnsupportedError(
                f"{problem.data.loss.name} is not declared convex in the decision, which a chance constraint needs."
            )
        if not self._is_calibrated:
            return problem
        if not isinstance(problem.fitted, MovesScenarios):
            return problem.at(0)
        return problem.at(calibrated_radius(problem.data, problem.fitted.ball, self.alpha, box.dimension))

    def _check_rows(self, count: int) -> None:
        if count < (needed := fewest_rows(self.alpha)):
            raise InputError(
                f"A chance constraint at alpha={self.alpha:g} needs {needed} scenarios to calibrate its radius, "
                f"and has {count}. Add scenarios, raise alpha, or give a radius: ambiguity=Wasserstein(0.2)."
            )


@dataclass(frozen=True)
class _TailOf(Loss):
    """The CVaR alone. Only oracles see it."""

    loss: Loss
    level: float

    def flatten(self, decision: Shape, scenario: Shape) -> FlatLoss:
        flat = self.loss.flatten(decision, scenario)
        if flat.tail:
            raise UnsupportedError("A chance constraint takes its own tail; leave out MeanCVaR.")
        flat.tail = Tail(self.level, 1.0, mean=0.0)
        return flat
