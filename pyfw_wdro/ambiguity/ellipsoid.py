"""The worst weights in `(p − p̂)ᵀK(p − p̂) ≤ radius²`, by an active-set method that starts from its last answer."""

import math

import numpy as np

from pyfw_wdro.arrays import Array, Indices
from pyfw_wdro.clock import check_time, first_use
from pyfw_wdro.oracles.worst_weights import WorstWeights
from pyfw_wdro.scenarios.base import Scenarios

_JITTER = 1e-10  # keeps K invertible. It shrinks the set, so the weights found lie in the true one.


class Ellipsoid(WorstWeights):
    """`p̂` is even on the first `count` points."""

    def __init__(self, gram: Array, count: int, radius: float, extra: Scenarios | None) -> None:
        self.radius, self.extra = radius, extra
        self._gram = gram + _JITTER * gram.diagonal().max() * np.eye(len(gram))
        self._pull = self._gram[:count].mean(axis=0)  # Kp̂
        self._length = float(self._pull[:count].mean())  # p̂ᵀKp̂
        self._weights = self._few_points(count)

    def _few_points(self, count: int) -> Array:
        """A member on few points, by kernel herding. Each point that must leave the face costs one factorisation."""
        picks, total = np.zeros(len(self._pull)), np.zeros(len(self._pull))
        for taken in range(1, count):
            chosen = (total + self._gram.diagonal() / 2 - taken * self._pull).argmin()
            picks[chosen] += 1
            total += self._gram[chosen]
            if picks @ (total / taken - 2 * self._pull) / taken + self._length < self.radius**2:
                return picks / taken
        return (np.arange(len(picks)) < count) / count

    def weigh(self, losses: Array, smoothing: float) -> tuple[Array, float]:
        weights, spread = self._weights.copy(), float(np.ptp(losses))
        if not spread:
            return weights, 0.0
        gains, face = (losses - losses.max()) / spread, np.flatnonzero(weights)
        for _ in range(50 * len(weights)):
            check_time()
            target, promise = self._on_face(face, gains, weights[face])
            leaving = np.flatnonzero(target < 0)
            if len(leaving):
                shares = weights[face[leaving]] / (weights[face[leaving]] - target[leaving])
                if not shares.min() and leaving[shares.argmin()] == len(face) - 1:
                    break  # only rounding had made the newcomer look good
                weights[face] = np.maximum(weights[face] + shares.min() * (target - weights[face]), 0)
                weights[face[leaving[shares.argmin()]]] = 0
                face = np.delete(face, leaving[shares.argmin()])
                continue
            weights[face], promise[face] = target, 0
            if promise.max() <= 1e-9:
                break
            face = np.append(face, promise.argmax())
        self._weights = weights / weights.sum()
        return self._weights, 0.0

    def _on_face(self, face: Indices, gains: Array, now: Array) -> tuple[Array, Array]:
        """The best weights on `face` if they may be negative, and what a unit of weight on each point would add."""
        linalg = first_use("scipy.linalg")
        rows = self._gram[face]
        own, sides = rows[:, face], np.column_stack([np.ones(len(face)), self._pull[face], gains[face]])
        even, pulled, rising = linalg.cho_solve(
            linalg.cho_factor(own, check_finite=False), sides, check_finite=False
        ).T
        shift, level = (1 - pulled.sum()) / even.sum(), rising.sum() / even.sum()
        centre, way = pulled + shift * even, rising - level * even
        room = self.radius**2 - (centre @ (own @ centre - 2 * self._pull[face]) + self._length)
        length = float(way @ own @ way)
        if np.ptp(gains[face]) <= 1e-14 or length <= 0:
            return now, gains - gains[face].max()
        step = math.sqrt(max(room, 1e-16 * self.radius**2) / length)
        target = centre + step * way
        return target, gains - level - (target @ rows - self._pull - shift) / step
