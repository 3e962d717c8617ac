"""What the tilted and plain estimators share: the handling of `λ`."""

from abc import abstractmethod
from collections.abc import Callable

import numpy as np

from pyfw_wdro.arrays import Array, Shape
from pyfw_wdro.errors import UnboundedError
from pyfw_wdro.losses.protocols import program_cost
from pyfw_wdro.oracles.base import Dual, Evaluation, Oracle
from pyfw_wdro.oracles.wasserstein.inner_problem import InnerProblem
from pyfw_wdro.oracles.wasserstein.multiplier import Response, best_response, steer
from pyfw_wdro.scenarios.base import RowIndices, Scenarios
from pyfw_wdro.transport.ball import TransportBall

Respond = Callable[[float], Response]


class SampledOracle(Oracle):
    exact = False
    default_samples: int

    def __init__(
        self,
        data: Scenarios,
        shape: Shape,
        generator: np.random.Generator,
        ball: TransportBall,
        dual: Dual,
        samples: int | None,
    ) -> None:
        super().__init__(data, shape, generator)
        self.ball, self.metric, self.dual = ball, ball.metric, dual
        self.samples = samples or self.default_samples
        self.entropic = self.noisy = dual.epsilon > 0
        self.takes_batches &= not self.loss.tail
        self._steered: float | None = None
        self._latest: list[tuple[Array, Response]] = []  # two, as the incumbent alternates with a rival

    @abstractmethod
    def _adversary(self, z: Array, rows: RowIndices, once: bool) -> tuple[Respond, float]:
        """Its response to each price, always from the same draws, and a guess at the best price."""

    def evaluate(self, z: Array, rows: RowIndices = None, multiplier: float | None = None) -> Evaluation:
        if multiplier is None:
            best = self._best(z, rows)
            return self._report(best, best.gain)
        u = multiplier + self.dual.floor
        response = self._adversary(z, rows, True)[0](u) if u else None
        if response is None or response.escaped:
            raise UnboundedError(
                f"F is infinite at multiplier={multiplier:g}: the loss grows faster than the price of "
                "transport. Raise the multiplier, leave it to the oracle, or pass a support."
            )
        return self._report(response, response.value(self.dual.budget, self.dual.floor))

    def track(self, z: Array, rows: RowIndices, iteration: int) -> Evaluation:
        if self.ball.order == 1:  # the cost jumps from nothing to endless, and cannot be steered
            return self.evaluate(z, rows)
        # A batch's own best λ would give each batch the whole budget, so one λ is steered across batches.
        if self._steered is not None:
            response = self._adversary(z, rows, True)[0](self._steered)
        if self._steered is None or response.escaped:
            response = self._best(z, rows)
        self._steered = steer(response.u, response.cost, self.dual, iteration)
        return self._report(response, response.value(self.dual.budget, self.dual.floor))

    def rough_value(self, z: Array) -> float:
        """Each block of scenarios spends its share of the budget straight up its slopes."""
        return sum(self.over_parts(SampledOracle._rough_total, z)) / self.data.count

    def _rough_total(self, z: Array) -> float:
        surface, total = self._surface(z), 0.0
        for points in self.data.chunks():
            slopes = surface.grad_xi(points)
            length = float(self.ball.cost(slopes).mean()) ** (1 / self.ball.order)
            moves = surface.confine(points, slopes * (surface.radius / (length or 1.0)))
            total += float(surface.values(surface.move(points, moves)).sum())
        return total

    def turns_negative(self, z: Array) -> bool:
        return bool(self.data.lowest.min() >= 0 and self._best(z, None).lowest < 0)

    def _best(self, z: Array, rows: RowIndices) -> Response:
        repeatable = rows is None and not self.noisy
        for point, response in self._latest if repeatable else ():
            if np.array_equal(z, point):
                return response
        respond, guess = self._adversary(z, rows, False)
        # At order 1 the adversary may go so far that its value keeps fewer digits. A dear loss settles for those.
        tolerance = 1e-11 if self.ball.order == 2 and not program_cost(self.loss) else 1e-7
        response = best_response(respond, self.dual.budget, self.dual.floor, guess, tolerance)
        if repeatable:
            self._latest = [(z.copy(), response), *self._latest[:1]]
        return response

    def _surface(self, z: Array) -> InnerProblem:
        return InnerProblem(self.loss, self.ball, z)

    def _report(self, response: Response, value: float) -> Evaluation:
        return Evaluation(
            value=value,
            grad_z=response.gradient,
            multiplier=response.u - self.dual.floor,
            grad_multiplier=self.dual.budget - response.cost,
            effective_samples=response.effective_samples,
        )
