"""What the tilted and plain estimators share: the search for `λ`."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pyfw_wdro.arrays import Array, Shape
from pyfw_wdro.errors import UnboundedError
from pyfw_wdro.losses.protocols import program_cost
from pyfw_wdro.oracles.base import Dual, Evaluation, Oracle
from pyfw_wdro.oracles.wasserstein.inner_problem import InnerProblem
from pyfw_wdro.oracles.wasserstein.multiplier import Response, best_response, next_multiplier
from pyfw_wdro.scenarios.base import RowIndices, Scenarios, weighted_sum
from pyfw_wdro.transport.ball import TransportBall

Respond = Callable[[float], Response]
_SAME_POINT = 1e-13  # a relative distance that only rounding explains, as between an iterate and its mixture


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
        self._shared_u: float | None = None  # carried from one mini-batch to the next
        # The last two decisions with their responses, since a search alternates between its incumbent and a candidate.
        self._latest: list[tuple[Array, Response]] = []

    @abstractmethod
    def _responder(self, z: Array, rows: RowIndices, once: bool) -> tuple[Respond, float]:
        """The response as a function of `u`, always from the same draws, and a guess at the best `u`.

        `once` says that the function will be called only once, so that nothing is worth keeping.
        """

    def evaluate(
        self, z: Array, rows: RowIndices = None, multiplier: float | None = None, smoothing: float = 0.0
    ) -> Evaluation:
        if multiplier is None:
            best = self._best(z, rows)
            return self._report(best, best.gain)
        u = multiplier + self.dual.floor
        response = self._responder(z, rows, True)[0](u) if u else None
        if response is None or response.escaped:
            raise UnboundedError(
                f"F is infinite at multiplier={multiplier:g}: the loss grows faster than the cost of "
                "transport. Raise the multiplier, leave it to the oracle, or pass a support."
            )
        return self._report(response, response.value(self.dual.budget, self.dual.floor))

    def track(self, z: Array, rows: RowIndices, iteration: int) -> Evaluation:
        if self.ball.order == 1:
            # The cost jumps from 0 to infinity at the best multiplier, so small updates cannot find that.
            return self.evaluate(z, rows)
        # A batch's own best λ would give each batch the whole budget, so one λ is updated across batches.
        if self._shared_u is not None:
            response = self._responder(z, rows, True)[0](self._shared_u)
        if self._shared_u is None or response.escaped:
            response = self._best(z, rows)
        self._shared_u = next_multiplier(response.u, response.cost, self.dual, iteration)
        return self._report(response, response.value(self.dual.budget, self.dual.floor))

    def rough_value(self, z: Array) -> float:
        """The mean loss once each block of scenarios has spent its share of the budget along its gradients."""
        mean = self.data.average(self._mean_after_one_step, z)
        return self.loss.tail.mass * mean if self.loss.tail else mean  # a CVaR is at least the mean

    def _mean_after_one_step(self, part: Scenarios, z: Array) -> float:
        inner, total = self._inner(z), 0.0
        for points, weights in part.weighted_chunks():
            slopes = inner.grad_xi(points)
            length = float(np.average(self.ball.cost(slopes), weights=weights)) ** (1 / self.ball.order)
            moves = inner.confine(points, slopes * (inner.radius / (length or 1.0)))
            total += float(weighted_sum(inner.values(inner.move(points, moves)), weights))
        return part.as_mean(total)

    def turns_negative(self, z: Array) -> bool:
        return bool(self.data.lowest.min() >= 0 and self._best(z, None).lowest < 0)

    def _best(self, z: Array, rows: RowIndices) -> Response:
        if rows is not None or self.noisy:
            return self._search(z, rows)
        for point, response in self._latest:
            if is_same_point(z, point):
                return replace(response, gain=response.gain + float(response.gradient @ (z - point)))
        return self._remember(z, self._search(z, None))

    def _remember(self, z: Array, response: Response) -> Response:
        others = [each for each in self._latest if not is_same_point(z, each[0])]
        self._latest = [(z.copy(), response), *others[:1]]
        return response

    def _search(self, z: Array, rows: RowIndices) -> Response:
        """The response at the best multiplier."""
        return self._search_with(*self._responder(z, rows, False))

    def _search_with(self, respond: Respond, guess: float) -> Response:
        # At order 1 a move may be so long that its value keeps fewer digits. A loss that solves a linear program
        # for each scenario settles for as few, to save calls.
        tolerance = 1e-11 if self.ball.order == 2 and not program_cost(self.loss) else 1e-7
        return best_response(respond, self.dual.budget, self.dual.floor, guess, tolerance)

    def _inner(self, z: Array) -> InnerProblem:
        return InnerProblem(self.loss, self.ball, z)

    def _report(self, response: Response, value: float) -> Evaluation:
        return Evaluation(
            value=value,
            grad_z=response.gradient,
            multiplier=response.u - self.dual.floor,
            grad_multiplier=self.dual.budget - response.cost,
            effective_samples=response.effective_samples,
        )


def is_same_point(z: Array, other: Array) -> bool:
    return bool(np.abs(z - other).sum() <= _SAME_POINT * np.abs(z).sum())
