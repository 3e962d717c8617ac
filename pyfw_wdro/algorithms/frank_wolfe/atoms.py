"""The active set of the embedded corrective method, with a model of the curvature among its vertices.

`julia/src/corrective.jl` is its twin for FrankWolfe.jl; `docs/method.md` derives the updates.
"""

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.result import ActiveSet

_NEGLIGIBLE = 1e-13  # a weight


class Atoms:
    """Vertices live in slots; a free slot has weight 0 and a zero row in `_inverse`."""

    def __init__(self, start: ActiveSet) -> None:
        self._size = start.point.size
        self._columns, self._entries = start.columns.copy(), start.entries.copy()
        self._weights = start.weights.copy()
        # The inverse Hessian of the function in the weights, on changes that sum to zero.
        self._inverse = np.zeros((len(self._weights),) * 2)
        self._width = len(self._columns)
        self._admitted = 0

    def scores(self, gradient: Array) -> Array:
        return self._entries[:, : self._width] @ gradient[self._columns]

    def imbalance(self, gradient: Array) -> float:
        """The pairwise gap among the active vertices."""
        scores = self.scores(gradient)[self._weights > 0]
        return float(scores.max() - scores.min())

    def combine(self, weights: Array) -> Array:
        point = np.zeros(self._size)
        point[self._columns] = weights @ self._entries[:, : self._width]
        return point

    def admit(self, vertex: Array) -> None:
        """Find `vertex` among the atoms, or give it a free slot.

        Arrays that must agree in size change in one statement, since `export` may follow a Ctrl-C at any moment.
        """
        outside = vertex.copy()
        outside[self._columns] = 0
        fresh = outside.nonzero()[0]
        if len(fresh):
            width = self._width + len(fresh)
            if width > self._entries.shape[1]:
                self._entries = np.pad(self._entries, ((0, 0), (0, len(fresh) + width // 4)))
            self._columns, self._width = np.concatenate([self._columns, fresh]), width
        row = vertex[self._columns]
        if not len(fresh):
            same = np.flatnonzero((self._entries[:, : self._width] == row).all(axis=1) & (self._weights > 0))
            if len(same):
                self._admitted = int(same[0])
                return
        if self._weights.all():
            more = (0, 8 + len(self._weights) // 8)
            grown = (
                np.pad(self._weights, more),
                np.pad(self._inverse, more),
                np.pad(self._entries, (more, (0, 0))),
            )
            self._weights, self._inverse, self._entries = grown
        self._admitted = int(self._weights.argmin())
        self._entries[self._admitted, : self._width] = row

    def towards_admitted(self, scores: Array) -> tuple[Array, float]:
        """A change of weights and its longest step: Frank-Wolfe for a new vertex, pairwise for a known one."""
        if self._weights[self._admitted]:
            worst = np.where(self._weights > 0, scores, -np.inf).argmax()
            change = np.zeros(len(scores))
            change[worst], limit = -1.0, float(self._weights[worst])
        else:
            change, limit = -self._weights, 1.0
        change[self._admitted] += 1
        return change, limit

    def newton(self, scores: Array) -> tuple[Array, float]:
        """Follow the model's Newton path, dropping each vertex whose weight runs out on the way."""
        slope = scores - self._weights @ scores
        target, pull = self._weights.copy(), -(self._inverse @ slope)
        dropped = np.zeros((0, len(slope)))  # the model without them is inverse − droppedᵀ·dropped
        while True:
            blocking = ((target + pull < 0) & (target > 0)).nonzero()[0]
            if not len(blocking):
                break
            shares = -target[blocking] / pull[blocking]
            first, share = blocking[shares.argmin()], shares.min()
            target += share * pull
            target[first] = 0
            column = self._inverse[first] - dropped[:, first] @ dropped
            if column[first] <= 0:
                pull[:] = 0
                break
            pull = (1 - share) * (pull - column * (pull[first] / column[first]))
            pull[target <= 0] = 0
            dropped = np.vstack([dropped, column / np.sqrt(column[first])])
        target = np.maximum(target + pull, 0)
        if not 0.5 < target.sum() < 2:  # rounding has ruined the model, as it can where the function is flat
            self._inverse[:], target = 0, self._weights
        change = target / target.sum() - self._weights
        change -= self._weights * change.sum()
        shrinking = change < 0
        return change, float((self._weights[shrinking] / -change[shrinking]).min(initial=1e6))

    def move(self, change: Array, step: float, response: Array) -> None:
        """Take the step, learn from how the scores responded, and drop the vertices it emptied."""
        live = (self._weights > 0) | (change > 0)
        self._learn(step * change, (response - self._weights @ response) * live)
        weights = self._weights + step * change
        for slot in (live & (weights <= _NEGLIGIBLE)).nonzero()[0]:
            column = self._inverse[slot].copy()
            if column[slot] > 0:
                self._inverse -= column[:, None] * (column / column[slot])
            self._inverse[slot] = self._inverse[:, slot] = weights[slot] = 0
        self._weights = weights / weights.sum()

    def export(self) -> ActiveSet:
        used = self._weights > 0
        entries = self._entries[used, : self._width]
        needed = entries.any(axis=0)
        return ActiveSet(self._weights[used], self._columns[needed], entries[:, needed], (self._size,))

    def _learn(self, step: Array, response: Array) -> None:
        """The rank-one update, exact on a quadratic, wherever it keeps the model convex; BFGS elsewhere."""
        curvature = float(step @ response)
        if curvature <= 0:
            return
        predicted = self._inverse @ response
        explained = float(predicted @ response)
        if curvature - explained > 1e-8 * curvature:
            missed = step - predicted
            self._inverse += missed[:, None] * (missed / (curvature - explained))
        elif explained - curvature > 1e-8 * curvature or np.abs(step - predicted).max() > 1e-6 * step.max():
            other = (step * ((1 + explained / curvature) / 2) - predicted) / curvature
            self._inverse += np.array([step, other]).T @ np.array([other, step])
