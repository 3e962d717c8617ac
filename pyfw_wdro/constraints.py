"""Constraints for `Problem`. The linear ones lie below the sets; a chance constraint holds a problem of its own."""

import math
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyfw_wdro.ambiguity import MMD, Ambiguity, Wasserstein
from pyfw_wdro.arrays import Array, Shape, as_numbers, check_share
from pyfw_wdro.errors import InputError, UnsupportedError
from pyfw_wdro.linear.constraints import Cardinality, Constraint, Lazy, Linear, holds
from pyfw_wdro.linear.description import Description, Rows
from pyfw_wdro.losses.base import FlatLoss, Loss, Tail
from pyfw_wdro.oracles.base import Oracle
from pyfw_wdro.problem import Problem
from pyfw_wdro.sets import Box

__all__ = ["Cardinality", "Chance", "Constraint", "Lazy", "Linear"]

# A radius of 1/√N raises the CVaR of a linear function by about the standard error of a mean over its tail.
_ERRORS = 0.9
_DEFAULT = Wasserstein("auto")


@dataclass(frozen=True, eq=False)
class Chance(Constraint):
    """`P[g(z, ξ) ≤ 0] ≥ 1 − alpha` for every distribution that `ambiguity` allows around `scenarios`.

    `g` is any loss that is convex in `z`. What is enforced is that its worst CVaR at `1 − alpha` is at most 0, which
    implies the above. `ambiguity=None` is the empirical CVaR, and `alpha=0` with it the scenario approach.
    """

    g: Loss
    scenarios: Any = field(repr=False)
    _: KW_ONLY
    alpha: float = 0.05
    ambiguity: Ambiguity | None = _DEFAULT
    _fitted: dict[Shape, tuple[Problem, Oracle]] = field(default_factory=dict, init=False, repr=False)

    curved = True

    def __post_init__(self) -> None:
        check_share("alpha", self.alpha, "0.05")
        ambiguity = self.ambiguity
        if not isinstance(self.g, Loss) or not isinstance(ambiguity, Ambiguity | None):
            raise InputError("Chance takes a loss, such as losses.Custom(…), and an ambiguity set or None.")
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

    def impose(self, description: Description, shape: Shape) -> Description:
        oracle, size = self._fit(shape)[1], math.prod(shape)

        def separate(point: Array) -> Iterator[Rows]:
            value, gradient = oracle.tangent(point[:size].copy())
            cut = Rows.dense(gradient[None], -np.inf, gradient @ point[:size] - value)
            if not holds(cut, point):
                yield cut

        return description.having(separators=[separate])

    def is_exact(self, shape: Shape) -> bool:
        return self._fit(shape)[1].exact

    def notes(self, decision: Array) -> list[str]:
        if self.is_exact(decision.shape):
            return []
        return ["A chance constraint's worst case comes from a search, so that it holds is no proof."]

    def worst(self, decision: ArrayLike) -> float:
        """The worst CVaR of `g`. The constraint holds where it is at most 0."""
        return self._fit(np.shape(decision))[1](decision).value

    def violated(self, decision: ArrayLike, scenarios: Any = None) -> float:
        """The share of `scenarios` (by default, its own) in which `g` is above 0."""
        return float(np.mean(self._fit(np.shape(decision))[0].losses(decision, scenarios) > 0))

    def _fit(self, shape: Shape) -> tuple[Problem, Oracle]:
        if shape not in self._fitted:
            count = (
                len(self.scenarios)
                if hasattr(self.scenarios, "__len__")
                else as_numbers("scenarios", self.scenarios).size
            )
            loss = _TailOf(self.g, 1 - (self.alpha or 0.5 / max(count, 1)))
            problem = Problem(loss, Box(-np.ones(shape), 1), self.scenarios, self.ambiguity)
            if not problem.data.loss.convex:
                raise UnsupportedError(
                    f"{problem.data.loss.name} is not declared convex in the decision, which a chance constraint needs."
                )
            if isinstance(self.ambiguity, Wasserstein) and self.ambiguity.rule:
                reach = _ERRORS * math.sqrt((self.alpha if self.ambiguity.order == 1 else 1) / count)
                problem = problem.at(reach * problem.usual_radius / problem.data.loss.usual)
            self._fitted[shape] = problem, problem.build_oracle(problem.adversary, smooth=False)
        return self._fitted[shape]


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
