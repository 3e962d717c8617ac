"""The oracle for random costs, under which the loss is concave in the scenario."""

import math

import numpy as np

from pyfw_wdro.arrays import Array, Shape
from pyfw_wdro.errors import UnboundedError, UnsupportedError
from pyfw_wdro.linear.formulation import Formulation
from pyfw_wdro.losses.two_stage import FlatRecourse
from pyfw_wdro.oracles.base import DiscreteDistribution, Evaluation, Oracle
from pyfw_wdro.oracles.wasserstein.recourse.cost_program import Saddle, saddle_point
from pyfw_wdro.scenarios.base import RowIndices, Scenarios
from pyfw_wdro.scenarios.tails import tail_shares
from pyfw_wdro.transport.ball import TransportBall

# The relative gap between the conic program and its distribution, for a value that counts as exact.
_ACCURATE = 2e-7
_REMEMBERED = 8  # decisions
# The worst costs may lie where the recourse just stays bounded. The moves then shrink by the first of these that works.
_RETREATS = (0.0, 1e-9, 1e-7, 1e-4, 1.0)


class RandomCostOracle(Oracle):
    title = "a conic program over the reactions, whose multipliers are the worst moves"
    estimator = "exact"
    exact = True
    takes_batches = False
    loss: FlatRecourse

    def __init__(
        self, data: Scenarios, shape: Shape, generator: np.random.Generator, ball: TransportBall
    ) -> None:
        super().__init__(data, shape, generator)
        self.ball = ball
        self._known: dict[bytes, Saddle] = {}

    def evaluate(
        self, z: Array, rows: RowIndices = None, multiplier: float | None = None, smoothing: float = 0.0
    ) -> Evaluation:
        if multiplier is not None:
            raise UnsupportedError("With random costs, a fixed multiplier needs estimator='tilted'.")
        saddle = self._at(z)
        value, gradient = self._under(z, saddle.distribution)
        self.is_proved &= _is_accurate(saddle, value)
        return Evaluation(value, gradient, saddle.multiplier, 0.0)

    def worst_case(self, z: Array) -> DiscreteDistribution:
        return self._at(z).distribution

    def turns_negative(self, z: Array) -> bool:
        origins, _, shifts = self.worst_case(z)
        return bool(self.data.lowest.min() >= 0 and (self.data.all_points[origins] + shifts).min() < 0)

    def best_decision(self, first: Formulation, start: Array) -> Array | None:
        if self.loss.reactions(start, self.data.all_points).infeasible.any():
            return None
        saddle = saddle_point(self.loss, self.ball, self.data.all_points, self.data.weights, first, start)
        if saddle.value == math.inf:
            return None
        z = saddle.decision.clip(first.lower[: len(start)], first.upper[: len(start)])
        if not self.loss.reactions(z, self.data.all_points).infeasible.any():
            saddle = self._bounded(z, saddle)
            if _is_accurate(saddle, self._under(z, saddle.distribution)[0]):
                self._remember(z, saddle)
        return z

    def _at(self, z: Array) -> Saddle:
        if z.tobytes() not in self._known:
            data = self.data
            self.loss.values(z, data.all_points)  # refuses a decision without recourse
            fixed = Formulation(z.copy(), z.copy(), np.zeros(len(z), bool))
            self._remember(
                z,
                self._bounded(z, saddle_point(self.loss, self.ball, data.all_points, data.weights, fixed, z)),
            )
        return self._known[z.tobytes()]

    def _remember(self, z: Array, saddle: Saddle) -> None:
        self._known = dict([*list(self._known.items())[1 - _REMEMBERED :], (z.tobytes(), saddle)])

    def _bounded(self, z: Array, saddle: Saddle) -> Saddle:
        for retreat in _RETREATS:
            distribution = saddle.distribution._replace(shifts=(1 - retreat) * saddle.distribution.shifts)
            try:
                self._under(z, distribution)
                break
            except UnboundedError:
                continue
        return saddle._replace(distribution=distribution)

    def _under(self, z: Array, distribution: DiscreteDistribution) -> tuple[float, Array]:
        """The objective and its gradient under one distribution, from linear programs."""
        (origins, weights, shifts), tail = distribution, self.loss.tail
        points = self.data.all_points[origins] + shifts
        values = self.loss.values(z, points)
        if tail:
            weights = weights * (tail.mean + tail.excess_weight * tail_shares(values, tail.level, weights)[0])
        return float(weights @ values), weights @ self.loss.grad_z(z, points)


def _is_accurate(saddle: Saddle, value: float) -> bool:
    return abs(saddle.value - value) <= _ACCURATE * max(abs(value), 0.1 * saddle.unit)
