"""The published estimator: softmax weights on draws from `N(ξ_k, σ²Σ)`."""

from collections.abc import Iterable, Iterator

import numpy as np

from pyfw_wdro.arrays import BLOCK, Array, blocks
from pyfw_wdro.errors import UnboundedError
from pyfw_wdro.oracles.base import Evaluation
from pyfw_wdro.oracles.wasserstein.inner_problem import InnerProblem
from pyfw_wdro.oracles.wasserstein.log_sum_exp import LogSumExp
from pyfw_wdro.oracles.wasserstein.multiplier import Response
from pyfw_wdro.oracles.wasserstein.sampled import Respond, SampledOracle
from pyfw_wdro.scenarios.base import RowIndices

_KEPT = 2**21  # numbers kept between prices; beyond that the draws are made again from their seed

Draws = tuple[Array, Array, Array]  # values (k, s), costs (k, s), gradients (k, s, n)


class PlainOracle(SampledOracle):
    title = "softmax weights on Gaussian draws around each scenario"
    estimator = "plain"
    default_samples = 32

    def evaluate(self, z: Array, rows: RowIndices = None, multiplier: float | None = None) -> Evaluation:
        if multiplier is None:
            self.check_budget()
        return super().evaluate(z, rows, multiplier)

    def check_budget(self) -> None:
        noise, budget = self.dual.dimension * self.dual.sigma**2, self.dual.budget
        if self.ball.gaussian and noise > budget * (1 + 1e-9):
            raise UnboundedError(
                f"The plain estimator's draws cost D·sigma² = {noise:.4g} on average, above the budget "
                f"radius² = {budget:.4g}, so its sampled dual falls without end in λ. Use sigma ≤ "
                f"{self.dual.sigma * (budget / noise) ** 0.5:.4g}, or the exact or tilted estimator."
            )

    def _adversary(self, z: Array, rows: RowIndices, once: bool) -> tuple[Respond, float]:
        dual, count, seed = self.dual, self.data.size(rows), int(self.generator.integers(2**63))
        kept = None
        if not once and self.data.local and count * self.samples * (len(z) + 2) <= _KEPT:
            groups = [_join(group, axis=1) for _, group in self._groups(self._surface(z), rows, seed)]
            kept = [(count, [_join(groups, axis=0)])]

        def respond(u: float) -> Response:
            price = u - dual.floor
            totals = np.sum(self.over_parts(PlainOracle._totals, z, rows, seed, price, kept), axis=0)
            soft, cost, effective = (totals[:3] / count).tolist()
            return Response(u, soft + price * cost, cost, totals[3:] / count, effective)

        return respond, dual.floor + dual.epsilon * dual.dimension / dual.budget

    def _totals(
        self, z: Array, rows: RowIndices, seed: int, price: float, kept: list[tuple[int, list[Draws]]] | None
    ) -> Array:
        totals = np.zeros(len(z) + 3)
        for scenarios, group in kept or self._groups(self._surface(z), rows, seed):
            cloud = LogSumExp(scenarios, len(z), self.dual.epsilon)
            for values, costs, gradients in group:
                cloud.add(values - price * costs, costs, gradients)
            totals += cloud.totals()
        return totals

    def _groups(
        self, surface: InnerProblem, rows: RowIndices, seed: int
    ) -> Iterator[tuple[int, Iterable[Draws]]]:
        """For each few scenarios, their draws in blocks."""
        generator = np.random.default_rng(seed)
        # A low-rank metric is read once a block, so it wants wider blocks.
        size = BLOCK * (8 if self.metric.factor.size > BLOCK else 1)
        width = max(self.loss.width, len(surface.z))

        def draw(points: Array) -> Iterator[Draws]:
            for part in blocks(self.samples, len(points) * width, size):
                shape = (len(points), part.stop - part.start)
                moves = generator.normal(0.0, self.dual.sigma, (*shape, self.metric.rank))
                moves = surface.confine(points[:, None], moves)
                costs = self.ball.cost(moves)
                if self.metric.idle:
                    idle, power = (
                        self.dual.sigma**2 * generator.chisquare(self.metric.idle, shape),
                        self.ball.order / 2,
                    )
                    costs = (costs ** (1 / power) + idle) ** power
                moved = surface.move(points, moves)
                yield (
                    surface.values(moved).reshape(shape),
                    costs,
                    surface.grad_z(moved).reshape(*shape, -1),
                )

        for points in self.data.chunks(rows, size * self.loss.width // (self.samples * width)):
            yield len(points), draw(points)


def _join(parts: Iterable[Draws], axis: int) -> Draws:
    values, costs, gradients = (np.concatenate(column, axis=axis) for column in zip(*parts, strict=True))
    return values, costs, gradients
