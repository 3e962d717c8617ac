"""A Wasserstein ball in the loss's coordinates: what a move costs, and which move raises a linear loss most."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.losses.base import Tail
from pyfw_wdro.reformulation import NormTerm
from pyfw_wdro.smoothing import top_weights
from pyfw_wdro.transport.metric import Metric
from pyfw_wdro.transport.moves import best_lengths
from pyfw_wdro.transport.projection import Projection

DUAL_NORM = {1: np.inf, 2: 2, np.inf: 1}


@dataclass(frozen=True, eq=False)
class TransportBall:
    """A whitened move `w` costs `‖w‖^order` in `norm`. With another norm than 2, `Σ` is diagonal.

    At order ∞ no move is longer than `radius`. There is then no cost, budget or multiplier; see `neighbourhood`.
    """

    metric: Metric
    radius: float
    order: float
    norm: float
    support: tuple[Array, Array] | None  # each (width,)
    flip: float = 0.0  # the cost of changing a class label; at 0 none changes

    @property
    def budget(self) -> float:
        """`ρ`, the bound on the mean cost of the moves."""
        return self.radius**self.order

    @property
    def gaussian(self) -> bool:
        """Whether a Gaussian times `exp(−λc/ε)` is again a Gaussian, as the smoothed formulas need."""
        return self.order == 2 and self.norm == 2 and self.support is None

    @property
    def name(self) -> str:
        return f"order={self.order:g}, norm={self.norm:g}" + (" with a support" if self.support else "")

    @cached_property
    def scales(self) -> Array:
        """How far a move of length 1 can change each number; shape (width,)."""
        return np.sqrt(self.metric.variances)

    @cached_property
    def projection(self) -> Projection | None:
        """What keeps moves in the support. None where there is no support, or where clipping does that."""
        return Projection(self.metric, *self.support) if self.support and self.metric.factor.size else None

    def uncorrelated(self) -> "TransportBall":
        """The same ball under the diagonal of `Σ`."""
        variances = self.metric.variances
        return replace(self, metric=Metric("scaled", variances, np.zeros((len(variances), 0))))

    def cost(self, moves: Array) -> Array:
        """The cost of whitened moves along the last axis."""
        if self.norm == 2:
            squares = np.vecdot(moves, moves)
            return squares if self.order == 2 else np.sqrt(squares)
        return np.linalg.norm(moves, self.norm, axis=-1) ** self.order

    def cost_of_shifts(self, shifts: Array) -> Array:
        """The cost of displacements (B, width) that the metric allows."""
        return self.cost(self.metric.moves_of(shifts))

    def leverage(self, tail: Tail | None) -> float:
        """`κ`: without a support, the worst case of `⟨φ, ξ⟩` adds `radius·κ·‖φ‖_*`."""
        if tail is None:
            return 1.0
        if self.order == 1:
            return tail.factors[1]
        if self.order == np.inf:
            return tail.mass
        return math.sqrt(tail.mean**2 + tail.weight * (2 * tail.mean + tail.excess_weight))

    def robust_term(self, tail: Tail | None) -> NormTerm:
        """What the worst case adds to the objective of `⟨φ, ξ⟩` without a support, as a function of `φ`."""
        weight = self.radius * self.leverage(tail)
        return NormTerm(weight, DUAL_NORM[self.norm], self.metric.diagonal, self.metric.factor)

    def longest_move(self, tail: Tail | None) -> float:
        """How far the worst case of an affine loss moves a scenario, without a support. The tail moves furthest."""
        if tail is None or self.order == np.inf:
            return self.radius
        if self.order == 1:
            return self.radius * (1 / (1 - tail.level))
        return self.radius * (tail.factors[1] / self.leverage(tail))

    def best_multiplier(self, lipschitz: float) -> float:
        """The best multiplier `u` for an affine loss with this Lipschitz constant."""
        return lipschitz / (2 * self.radius if self.order == 2 else 1)

    def dual_norm(self, features: Array) -> float:
        """The dual norm `‖φ‖_*`."""
        if self.norm == 2:
            return math.sqrt(self.metric.quadratic_form(features)[0])
        slopes = self.scales * np.abs(features)
        return float(slopes.max() if self.norm == 1 else slopes.sum())

    def dual_norms(self, slopes: Array) -> Array:
        """`dual_norm` of each row of `slopes` (K, width)."""
        if self.norm == 2:
            loadings = slopes @ self.metric.factor
            return np.sqrt(slopes**2 @ self.metric.diagonal + np.vecdot(loadings, loadings))
        return np.linalg.norm(self.scales * slopes, DUAL_NORM[self.norm], axis=1)

    def best_direction(self, features: Array, smoothing: float = 0.0) -> tuple[Array, float]:
        """The displacement of length 1 that raises `⟨φ, ξ⟩` most, and the smoothing error of the dual norm."""
        if self.norm == 2:
            spread, loading = self.metric.quadratic_form(features)
            direction = self.metric.times(features, loading)
            direction *= 1 / math.sqrt(spread) if spread else 0.0
            return direction, 0.0
        slopes = self.scales * features
        if self.norm == 1:
            weights, smoothing_error = top_weights(np.concatenate([slopes, -slopes]), 1, smoothing)
            return self.scales * (weights[: len(slopes)] - weights[len(slopes) :]), smoothing_error
        signs = (slopes / smoothing).clip(-1, 1) if smoothing else np.sign(slopes)
        return self.scales * signs, smoothing / 2 * float((1 - signs**2) @ (self.scales > 0))

    def best_moves(self, slopes: Array, points: Array, u: float) -> tuple[Array, Array]:
        """For slopes (G, J, d), the displacement that maximises `⟨φ, δ⟩ − u·cost` from each point, and its cost.

        Shapes (N, G, J, d) and (N, G, J), with N = 1 where there is no support to tell the points apart.
        These are the closed forms, for a ball without a `projection`.
        """
        groups, count, _ = slopes.shape
        if self.support is None and self.order == 1:  # only called at multipliers that stop every move
            return np.zeros((1, *slopes.shape)), np.zeros((1, groups, count))
        if self.metric.factor.size:
            shifts = self.metric.times(slopes[0], slopes[0] @ self.metric.factor) / (2 * u)
            return shifts[None, None], np.vecdot(shifts, slopes)[None] / (2 * u)
        scales, limits = self.scales.reshape(groups, 1, -1), np.full((1, *slopes.shape), np.inf)
        if self.support:
            lower, upper = (np.abs(end - points).reshape(len(points), groups, 1, -1) for end in self.support)
            limits = np.where(slopes > 0, upper, lower) / np.where(scales > 0, scales, 1)
        gains = np.abs(slopes) * scales
        lengths = best_lengths(gains, np.where(gains > 0, limits, 0), u, self.order, self.norm)
        return lengths * (np.sign(slopes) * scales), self.cost(lengths)

    def distances_to_bounds(self, points: Array, directions: Array) -> Array:
        """For a diagonal `Σ`: the longest whitened move of each number of `points`, with the sign of `directions`."""
        assert self.support
        lower, upper = self.support
        distances = np.where(directions > 0, upper - points, points - lower)
        return np.maximum(distances, 0.0) / np.where(self.scales > 0, self.scales, 1)

    def open_slopes(self, slopes: Array) -> Array:
        """`slopes` (G, J, d), kept only where the support lets the loss rise without end. `Σ` is diagonal."""
        if self.support is None:
            return slopes
        lower, upper = (end.reshape(len(slopes), 1, -1) for end in self.support)
        return slopes * np.isinf(np.where(slopes > 0, upper, lower))
