"""A Wasserstein ball around the scenarios of one problem: its oracles, its reformulations and its notes."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from pyfw_wdro.ambiguity.base import AmbiguitySet, FittedSet
from pyfw_wdro.ambiguity.empirical import Empirical
from pyfw_wdro.ambiguity.protocols import MovesScenarios, Reformulable, Subsampled
from pyfw_wdro.ambiguity.reformulations import affine_reformulation, mean_risk_of, raises_each_number
from pyfw_wdro.ambiguity.wasserstein.fitting import resized
from pyfw_wdro.ambiguity.wasserstein.given import shares_of_moves
from pyfw_wdro.ambiguity.wasserstein.oracles import Request, choose_oracle
from pyfw_wdro.ambiguity.wasserstein.scales import default_sigma, lipschitz_estimate
from pyfw_wdro.ambiguity.wasserstein.support import clipped_to_support, without_slack_support
from pyfw_wdro.arrays import Array, Indices
from pyfw_wdro.losses.affine import AffineLoss, CoordinateCosts, PairCosts
from pyfw_wdro.losses.protocols import Labelled
from pyfw_wdro.oracles.base import Dual, Oracle, OracleOptions
from pyfw_wdro.reformulation import MeanRisk, Reformulation
from pyfw_wdro.sets.protocols import cardinality_of, is_nonnegative, solution_towards, without_constraints
from pyfw_wdro.transport.ball import TransportBall

if TYPE_CHECKING:
    from pyfw_wdro.ambiguity.wasserstein.set import Wasserstein

# The default ε, as a share of how much the loss varies over the draws around one scenario.
_EPSILON_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class FittedWasserstein(Reformulable, MovesScenarios, Subsampled):
    """`ball` is what `options` come to for these scenarios, in the coordinates of their loss."""

    ball: TransportBall
    options: "Wasserstein"

    def refitted(self, ambiguity: AmbiguitySet) -> FittedSet:
        if not ambiguity.size:
            return Empirical(self.scenarios, self.feasible)
        return replace(self, radius=ambiguity.size, ball=resized(self.ball, ambiguity.size, self.scenarios))

    @cached_property
    def binding_ball(self) -> TransportBall:
        """`ball`, without a support that no worst case of a feasible solution can reach."""
        return self._without_slack_support(self.ball)

    def oracle(self, options: OracleOptions) -> Oracle:
        entropic = options.entropic
        if entropic is None:
            entropic = options.estimator == "plain" or bool(self.options.epsilon)
        ball = self.ball if entropic or options.everywhere else self.binding_ball
        find_dual = partial(self._dual, entropic)
        return choose_oracle(Request(self.scenarios, self.feasible.shape, ball, options, entropic, find_dual))

    def _dual(self, entropic: bool) -> Dual:
        ball = self.ball
        sigma = self.options.sigma or default_sigma(ball)
        epsilon = (self.options.epsilon or _EPSILON_SHARE * sigma * self._lipschitz) if entropic else 0.0
        return Dual(ball.budget, ball.metric.dimension, epsilon, sigma)

    def scoring_oracle(self, oracle: Oracle, seed: int | None) -> Oracle:
        return self.oracle(OracleOptions(seed=seed, entropic=True)) if self.ball.gaussian else oracle

    def reformulation(self, oracle: Oracle) -> Reformulation | None:
        return affine_reformulation(self.scenarios, self.feasible, self.binding_ball)

    def mean_risk(self) -> MeanRisk | None:
        ball = self.binding_ball
        # Pair costs have many local minima, so tabu search on a close upper bound beats descent on the objective.
        if ball.support and not (isinstance(self.scenarios.loss, PairCosts) and self._binds_by_correlation()):
            return None
        return mean_risk_of(self.scenarios, ball)

    def _binds_by_correlation(self) -> bool:
        """Whether a number can reach a bound only because others pull it there, so that the support changes little."""
        ball = self.binding_ball.uncorrelated()
        return self._without_slack_support(ball).support is None

    def _without_slack_support(self, ball: TransportBall) -> TransportBall:
        return without_slack_support(ball, self.scenarios, partial(is_nonnegative, self.feasible))

    def is_conic(self) -> bool:
        ball = self.binding_ball
        return ball.support is None or raises_each_number(self.scenarios.loss, self.feasible, ball)

    def is_polyhedral(self) -> bool:
        ball = self.binding_ball
        if not isinstance(self.scenarios.loss, CoordinateCosts):
            return False
        if ball.support is None:
            return ball.norm != 2
        return ball.order == ball.norm == 1 or raises_each_number(self.scenarios.loss, self.feasible, ball)

    @property
    def multiplier_bound(self) -> float:
        """Four times the best `λ` of an affine loss with the same Lipschitz constant."""
        return 4 * self.ball.best_multiplier(self._lipschitz)

    @cached_property
    def _lipschitz(self) -> float:
        """About the largest `‖∇_ξ f‖` over the set."""
        feasible = without_constraints(self.feasible)
        directions = np.random.default_rng(0).standard_normal((4, feasible.dimension))
        decisions = (solution_towards(feasible, each) for each in directions)
        return lipschitz_estimate(self.scenarios, self.ball, decisions)

    @property
    def projects_often(self) -> bool:
        data, projection = self.scenarios, self.binding_ball.projection
        if projection is None:
            return False
        return bool(((data.lowest <= projection.lower) | (data.highest >= projection.upper)).any())

    def moved(self, origins: Indices, shifts: Array) -> Array:
        data, options = self.scenarios, self.options
        shares = shares_of_moves(options.metric, options.norm, data)
        scenarios = data.raw(origins) + data.loss.unfold(shifts, shares)
        if options.support is None:
            return scenarios
        return clipped_to_support(scenarios, options.support, data.loss)

    def default_radius(self, fewest: int) -> float:
        data, scales = self.scenarios, self.ball.scales
        default = data.loss.default_radius
        if self.ball.metric.is_estimated or data.effective_count < fewest:
            return default
        free = scales > 0
        unit = math.sqrt(np.mean((data.deviation[free] / scales[free]) ** 2))
        return float(f"{default * unit:.3g}") or default

    def notes(self) -> list[str]:
        loss, metric, notes = self.scenarios.loss, self.ball.metric, []
        variances = metric.variances[:-1] if isinstance(loss, Labelled) else metric.variances
        if fixed := np.count_nonzero(variances == 0):
            notes.append(f"{fixed} of the {loss.width} numbers in a scenario are constant, and stay fixed.")
        even = (
            isinstance(loss, AffineLoss)
            and not metric.factor.size
            and loss.has_constant_norm(metric.diagonal)
        )
        if even and not self.binding_ball.support and cardinality_of(self.feasible) is not None:
            notes.append(
                "Under this metric every decision has the same robust term, so the robust problem provably "
                "equals ERM. The default metric tells decisions apart."
            )
        return notes

    def worst_case_notes(self, oracle: Oracle, z: Array) -> list[str]:
        if self.ball.support or not oracle.turns_negative(z):
            return []
        data = self.scenarios
        if data.loss.fold(np.ones((1, *data.shape))).max() < 0:  # the points are the negated scenarios
            return [
                "The worst case gives positive values to data that is never positive. "
                "Wasserstein(support=(-numpy.inf, 0)) rules that out."
            ]
        return [
            "The worst case gives negative values to data that is never negative. "
            "Wasserstein(support=(0, numpy.inf)) rules that out."
        ]
