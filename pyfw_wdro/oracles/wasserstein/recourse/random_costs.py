"""The oracle for random costs, under which the loss is concave in the scenario."""

import numpy as np

from pyfw_wdro.arrays import Array, Shape
from pyfw_wdro.errors import UnsupportedError
from pyfw_wdro.losses.two_stage import FlatRecourse
from pyfw_wdro.oracles.base import DiscreteDistribution, Evaluation, Oracle
from pyfw_wdro.oracles.wasserstein.recourse.conic import ConicWorstCase
from pyfw_wdro.scenarios.base import RowIndices, Scenarios
from pyfw_wdro.scenarios.tails import tail_shares
from pyfw_wdro.transport.ball import TransportBall

_ACCURATE = (
    1e-7  # the relative gap between the conic program's bound and the distribution, for an exact value
)
_REMEMBERED = 8  # decisions


class RandomCostOracle(Oracle):
    title = "a conic program over the moves and the duals of the recourse"
    estimator = "exact"
    exact = True
    takes_batches = False
    loss: FlatRecourse

    def __init__(
        self, data: Scenarios, shape: Shape, generator: np.random.Generator, ball: TransportBall
    ) -> None:
        super().__init__(data, shape, generator)
        self.ball = ball
        self._program: ConicWorstCase | None = None
        self._known: dict[bytes, tuple[DiscreteDistribution, float, float]] = {}

    def evaluate(
        self, z: Array, rows: RowIndices = None, multiplier: float | None = None, smoothing: float = 0.0
    ) -> Evaluation:
        if multiplier is not None:
            raise UnsupportedError("With random costs, a fixed multiplier needs estimator='tilted'.")
        (origins, weights, shifts), bound, used = self._solved(z)
        points, tail = self.data.all_points[origins] + shifts, self.loss.tail
        values = self.loss.values(z, points)
        if tail:
            weights = weights * (tail.mean + tail.excess_weight * tail_shares(values, tail.level, weights)[0])
        value = float(weights @ values)
        self.is_proved &= bound - value <= _ACCURATE * (abs(value) + float(weights @ np.abs(values - value)))
        return Evaluation(value, weights @ self.loss.grad_z(z, points), used, 0.0)

    def worst_case(self, z: Array) -> DiscreteDistribution:
        return self._solved(z)[0]

    def turns_negative(self, z: Array) -> bool:
        origins, _, shifts = self.worst_case(z)
        return bool(self.data.lowest.min() >= 0 and (self.data.all_points[origins] + shifts).min() < 0)

    def _solved(self, z: Array) -> tuple[DiscreteDistribution, float, float]:
        """The worst distribution, an upper bound on the objective, and the multiplier of the budget."""
        if z.tobytes() not in self._known:
            nominal = self.loss.values(z, self.data.all_points)  # refuses a decision without recourse
            self._program = self._program or ConicWorstCase(
                self.loss, self.ball, self.data.all_points, self.data.weights, z
            )
            kept = list(self._known.items())[1 - _REMEMBERED :]
            self._known = dict([*kept, (z.tobytes(), self._program.solve(z, nominal))])
        return self._known[z.tobytes()]
