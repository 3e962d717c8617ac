"""The published estimator: softmax weights on draws from `N(ξ_k, σ²Σ)`."""

from collections.abc import Iterable, Iterator

import numpy as np

from pyfw_wdro.arrays import BLOCK, Array, blocks
from pyfw_wdro.errors import UnboundedError
from pyfw_wdro.oracles.base import Evaluation
from pyfw_wdro.oracles.wasserstein.log_sum_exp import LogSumExp
from pyfw_wdro.oracles.wasserstein.multiplier import Response
from pyfw_wdro.oracles.wasserstein.sampled import Respond, SampledOracle
from pyfw_wdro.scenarios.base import RowIndices, Scenarios
from pyfw_wdro.schedules import GrowingBatch

_KEPT = 2**21  # numbers kept between multipliers; beyond that the draws are made again from their seed
_FEWEST_EFFECTIVE = 5  # draws; with fewer, the largest weight decides the estimate

Draws = tuple[Array, Array, Array]  # values (k, s), costs (k, s), gradients (k, s, n)
Group = tuple[int, Array | None, Iterable[Draws]]  # k scenarios: k, their weights, and their draws in blocks


class PlainOracle(SampledOracle):
    title = "softmax weights on Gaussian draws around each scenario"
    estimator = "plain"
    default_samples = 32
    default_batch = GrowingBatch(128, 128)  # of one size, as published
    _cached: tuple[int, Group] | None = None  # all the draws, keyed by their seed

    def evaluate(
        self, z: Array, rows: RowIndices = None, multiplier: float | None = None, smoothing: float = 0.0
    ) -> Evaluation:
        if multiplier is None:
            self.check_budget()
        return super().evaluate(z, rows, multiplier, smoothing)

    def check_budget(self) -> None:
        noise, budget = self.dual.dimension * self.dual.sigma**2, self.dual.budget
        if self.ball.gaussian and noise > budget * (1 + 1e-9):
            raise UnboundedError(
                f"The plain estimator's draws cost D·sigma² = {noise:.4g} on average, above the budget "
                f"radius² = {budget:.4g}, so its sampled dual falls without end in λ. Use sigma ≤ "
                f"{self.dual.sigma * (budget / noise) ** 0.5:.4g}, or the exact or tilted estimator."
            )

    def sampling_notes(self, effective_samples: Array) -> list[str]:
        late = effective_samples[len(effective_samples) // 2 :]
        if not len(late) or not np.median(late) < min(_FEWEST_EFFECTIVE, self.samples / 2):
            return []
        return [
            f"The plain estimator's weights collapsed onto {np.median(late):.2g} of its {self.samples} draws, so its "
            "gradients and its multiplier λ are biased. Raise epsilon or samples, or use estimator='tilted'."
        ]

    def _responder(self, z: Array, rows: RowIndices, once: bool) -> tuple[Respond, float]:
        dual, seed = self.dual, int(self.generator.integers(2**63))

        def respond(u: float) -> Response:
            multiplier = u - dual.floor
            means = self.data.average(self._means, z, rows, seed, multiplier, once)
            value, cost, effective = means[:3].tolist()
            return Response(u, value + multiplier * cost, cost, means[3:], effective)

        return respond, dual.floor + dual.epsilon * dual.dimension / dual.budget

    def _means(
        self, part: Scenarios, z: Array, rows: RowIndices, seed: int, multiplier: float, once: bool
    ) -> Array:
        """The means over the scenarios of what `LogSumExp.totals` sums."""
        keep = not once and part.size(rows) * self.samples * (len(z) + 2) <= _KEPT
        groups = [self._kept(part, z, rows, seed)] if keep else self._groups(part, z, rows, seed)
        totals = np.zeros(len(z) + 3)
        for count, weights, draws in groups:
            softmax = LogSumExp(count, len(z), self.dual.epsilon)
            for values, costs, gradients in draws:
                softmax.add(values - multiplier * costs, costs, gradients)
            totals += softmax.totals(weights)
        return part.as_mean(totals, rows)

    def _kept(self, part: Scenarios, z: Array, rows: RowIndices, seed: int) -> Group:
        """All the draws as one group. Each evaluation has a fresh seed, so the seed identifies `z` and `rows` too."""
        if self._cached is None or self._cached[0] != seed:
            by_group = [_join(draws, axis=1) for _, _, draws in self._groups(part, z, rows, seed)]
            self._cached = seed, (part.size(rows), part.weights_of(rows), [_join(by_group, axis=0)])
        return self._cached[1]

    def _groups(self, part: Scenarios, z: Array, rows: RowIndices, seed: int) -> Iterator[Group]:
        """The scenarios, a few at a time, with their draws."""
        inner = self._inner(z)
        generator = np.random.default_rng(seed)
        # A low-rank metric is read once a block, so it wants wider blocks.
        size = BLOCK * (8 if self.metric.factor.size > BLOCK else 1)
        width = max(self.loss.width, len(z))

        def draw(points: Array) -> Iterator[Draws]:
            for block in blocks(self.samples, len(points) * width, size):
                shape = (len(points), block.stop - block.start)
                moves = generator.normal(0.0, self.dual.sigma, (*shape, self.metric.rank))
                moves = inner.confine(points[:, None], moves)
                costs = self.ball.cost(moves)
                if self.metric.idle:
                    # Noise in directions that the loss cannot see still has its cost.
                    idle = self.dual.sigma**2 * generator.chisquare(self.metric.idle, shape)
                    power = self.ball.order / 2
                    costs = (costs ** (1 / power) + idle) ** power
                moved = inner.move(points, moves)
                yield (
                    inner.values(moved).reshape(shape),
                    costs,
                    inner.grad_z(moved).reshape(*shape, -1),
                )

        for points, weights in part.weighted_chunks(rows, size * self.loss.width // (self.samples * width)):
            yield len(points), weights, draw(points)


def _join(parts: Iterable[Draws], axis: int) -> Draws:
    values, costs, gradients = (np.concatenate(column, axis=axis) for column in zip(*parts, strict=True))
    return values, costs, gradients
