"""The worst weights in `(p − q)ᵀK(p − q) ≤ radius²`, by an active-set method that starts from its last answer."""

import math

import numpy as np

from pyfw_wdro.arrays import Array, Indices
from pyfw_wdro.clock import check_time, first_use
from pyfw_wdro.oracles.worst_weights import WorstWeights
from pyfw_wdro.scenarios.base import Scenarios

_JITTER = 1e-10  # keeps K invertible. It shrinks the set, so the weights found lie in the true one.


class Ellipsoid(WorstWeights):
    """The centre `q` is `probabilities` on the first points of `gram`, and 0 on those of `extra`."""

    def __init__(self, gram: Array, probabilities: Array, radius: float, extra: Scenarios | None) -> None:
        self.radius, self.extra = radius, extra
        self._gram = gram + _JITTER * gram.diagonal().max() * np.eye(len(gram))
        self._embedding = probabilities @ self._gram[: len(probabilities)]  # Kq
        self._centre_square = float(probabilities @ self._embedding[: len(probabilities)])  # qᵀKq
        self._weights = self._sparse_start(probabilities)

    def _sparse_start(self, probabilities: Array) -> Array:
        """Weights in the set on few points, by kernel herding. Each point that has to leave costs a factorisation."""
        picks, total = np.zeros((2, len(self._gram)))
        for taken in range(1, len(probabilities)):
            chosen = (total + self._gram.diagonal() / 2 - taken * self._embedding).argmin()
            picks[chosen] += 1
            total += self._gram[chosen]
            if picks @ (total / taken - 2 * self._embedding) / taken + self._centre_square < self.radius**2:
                return picks / taken
        return np.pad(probabilities, (0, len(picks) - len(probabilities)))

    def weigh(self, losses: Array, smoothing: float) -> tuple[Array, float]:
        weights, spread = self._weights.copy(), float(np.ptp(losses))
        if not spread:
            return weights, 0.0
        gains = (losses - losses.max()) / spread
        face = np.flatnonzero(weights)  # the points that may have weight
        for _ in range(50 * len(weights)):
            check_time()
            target, reduced_gains = self._on_face(face, gains, weights[face])
            negative = np.flatnonzero(target < 0)
            if len(negative):  # go towards the target until a weight reaches 0, and drop that point
                steps = weights[face[negative]] / (weights[face[negative]] - target[negative])
                leaving = negative[steps.argmin()]
                if not steps.min() and leaving == len(face) - 1:
                    break  # the point that has just entered looked good only through rounding
                weights[face] = np.maximum(weights[face] + steps.min() * (target - weights[face]), 0)
                weights[face[leaving]] = 0
                face = np.delete(face, leaving)
                continue
            weights[face] = target
            reduced_gains[face] = 0
            if reduced_gains.max() <= 1e-9:
                break
            face = np.append(face, reduced_gains.argmax())
        self._weights = weights / weights.sum()
        return self._weights, 0.0

    def _on_face(self, face: Indices, gains: Array, current: Array) -> tuple[Array, Array]:
        """The best weights on `face` if they may be negative, and what a unit of weight on each point would add."""
        linalg = first_use("scipy.linalg")
        rows = self._gram[face]
        own, embedding = rows[:, face], self._embedding[face]
        sides = np.column_stack([np.ones(len(face)), embedding, gains[face]])
        cholesky = linalg.cho_factor(own, check_finite=False)
        for_ones, for_embedding, for_gains = linalg.cho_solve(cholesky, sides, check_finite=False).T
        # Among the weights on the face that sum to 1: the nearest to q, and the direction of steepest ascent.
        shift, level = (1 - for_embedding.sum()) / for_ones.sum(), for_gains.sum() / for_ones.sum()
        nearest, ascent = for_embedding + shift * for_ones, for_gains - level * for_ones
        unused = self.radius**2 - (nearest @ (own @ nearest - 2 * embedding) + self._centre_square)
        length = float(ascent @ own @ ascent)
        if np.ptp(gains[face]) <= 1e-14 or length <= 0:
            return current, gains - gains[face].max()
        step = math.sqrt(max(unused, 1e-16 * self.radius**2) / length)
        target = nearest + step * ascent
        return target, gains - level - (target @ rows - self._embedding - shift) / step
