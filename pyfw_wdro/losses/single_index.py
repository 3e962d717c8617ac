"""Losses that see a scenario through one inner product, its score, or through one score for each class.

A scenario is a row of features and then a label.
"""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np

from pyfw_wdro.arrays import Array, Shape
from pyfw_wdro.errors import InputError
from pyfw_wdro.losses.base import SmoothedLosses
from pyfw_wdro.losses.protocols import HasGradXi, Labelled


class InnerSolution(NamedTuple):
    """For each row, the largest value of `loss(scores + d) − dᵀA⁻¹d/2` over the moves `d` of its scores.

    This is the inner problem of the Wasserstein dual at order 2. The best move is `d = A·slopes`.
    """

    heights: Array  # (N,): the largest values
    slopes: Array  # (N, K): the gradient of the loss at the moved scores
    spread: Array | float = 0.0  # the variance of that gradient, where smoothing mixes two moves
    smoothing_error: Array | float = 0.0


class SingleIndexLoss(HasGradXi, Labelled):
    """The decision is K rows of coefficients, and then perhaps K intercepts."""

    convex = True
    default_radius = 0.1
    outputs = 1  # K
    # The extreme gradients in the scores, one a row and up to sign. None if the loss is not Lipschitz.
    extreme_slopes: Array | None = np.ones((1, 1))
    growth = 0.0  # the limit of the loss over the square of its score

    def __init__(self, decision: Shape, scenario: Shape) -> None:
        if len(scenario) != 1 or scenario[0] < 2:
            raise InputError(f"{self.name} needs one row a scenario: its features, and then its label.")
        self.width = scenario[0]
        size = int(np.prod(decision))
        self.intercept = size == self.outputs * self.width
        if not self.intercept and size != self.outputs * (self.width - 1):
            raise InputError(
                f"{self.name} on {self.width - 1} feature(s) needs {self.outputs * (self.width - 1)} coefficients, "
                f"or {self.outputs * self.width} with intercepts; the set has {size}."
            )

    @abstractmethod
    def solve_inner(self, scores: Array, labels: Array, reach: Array, smoothing: float) -> InnerSolution:
        """Solve the inner problem for `scores` (N, K) and `labels` (N,).

        `reach` is the matrix `A`, of shape (K, K). At 0 no score moves, and the result is the loss itself. Kinks are
        smoothed by `smoothing`.
        """

    def directions(self, z: Array) -> Array:
        """The scores' gradients in the scenario; shape (K, width). A regression's score is its residual."""
        directions = np.empty((self.outputs, self.width))
        directions[:, :-1] = z[: self.outputs * (self.width - 1)].reshape(self.outputs, -1)
        directions[:, -1] = 0.0 if self.classes else -1.0
        return directions

    def scores(self, z: Array, points: Array) -> Array:
        """Shape (B, K)."""
        scores = points @ self.directions(z).T
        return scores + z[-self.outputs :] if self.intercept else scores

    def packed(self, in_directions: Array, in_intercepts: Array) -> Array:
        """A gradient in `z`, from the gradients in `directions` (K, width) and in the intercepts (K,)."""
        coefficients = in_directions[:, :-1].reshape(-1)
        return np.concatenate([coefficients, in_intercepts]) if self.intercept else coefficients

    def _unmoved(self, z: Array, points: Array, smoothing: float = 0.0) -> InnerSolution:
        return self.solve_inner(
            self.scores(z, points), points[:, -1], np.zeros((self.outputs,) * 2), smoothing
        )

    def values(self, z: Array, points: Array) -> Array:
        return self._unmoved(z, points).heights

    def grad_z(self, z: Array, points: Array) -> Array:
        slopes = self._unmoved(z, points).slopes
        coefficients = (slopes[:, :, None] * points[:, None, :-1]).reshape(len(points), -1)
        return np.hstack([coefficients, slopes]) if self.intercept else coefficients

    def grad_xi(self, z: Array, points: Array) -> Array:
        return self._unmoved(z, points).slopes @ self.directions(z)

    def smoothed(self, z: Array, points: Array, smoothing: float) -> SmoothedLosses:
        found = self._unmoved(z, points, smoothing)
        return SmoothedLosses(
            found.heights,
            found.smoothing_error,
            lambda weights: self.packed((found.slopes.T * weights) @ points, weights @ found.slopes),
        )

    def summed_gradient(self, z: Array, points: Array) -> Array:
        return self.smoothed(z, points, 0.0).weighted_gradient(np.ones(len(points)))
