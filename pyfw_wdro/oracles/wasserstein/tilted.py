"""The tilted estimator: draw where the adversary goes, and weight by the density ratio.

At `ε = 0` the draws shrink onto the modes, and the estimate has no noise at all.
"""

import math
from collections.abc import Iterator
from itertools import chain

import numpy as np

from pyfw_wdro.arrays import BLOCK, Array, blocks
from pyfw_wdro.losses.affine import AffineLoss
from pyfw_wdro.losses.base import Tail
from pyfw_wdro.oracles.base import DiscreteDistribution, finite
from pyfw_wdro.oracles.wasserstein.growth_check import GrowthCheck, joined, survey
from pyfw_wdro.oracles.wasserstein.inner_problem import InnerProblem
from pyfw_wdro.oracles.wasserstein.log_sum_exp import LogSumExp
from pyfw_wdro.oracles.wasserstein.modes import Modes, find_modes
from pyfw_wdro.oracles.wasserstein.multiplier import Response, pooled
from pyfw_wdro.oracles.wasserstein.sampled import Respond, SampledOracle
from pyfw_wdro.scenarios.base import RowIndices
from pyfw_wdro.smoothing import top_weights

_SURVEYED = 64  # scenarios


class TiltedOracle(SampledOracle):
    title = "a search for the modes around each scenario, which gives an estimate from below"
    estimator = "tilted"
    default_samples = 8

    def _adversary(self, z: Array, rows: RowIndices, once: bool) -> tuple[Respond, float]:
        dual, seen = self.dual, self._surveyed(z, rows)
        seed = int(self.generator.integers(2**63)) if self.noisy else 0

        def respond(u: float) -> Response:
            if self.loss.tail:
                return self._with_tail(z, u, seen.rivals, self.loss.tail)[0]
            return pooled(
                self.over_parts(TiltedOracle._respond, z, rows, u, seen.rivals, seed), self.data.counts
            )

        noise = dual.epsilon * dual.dimension / (2 * dual.budget)
        return respond, self.ball.price(seen.steepness * self.ball.leverage(self.loss.tail)) + noise or 1.0

    def _respond(self, z: Array, rows: RowIndices, u: float, rivals: Array, seed: int) -> Response:
        dual, count, size = self.dual, self.data.size(rows), len(z)
        surface, generator = self._surface(z), np.random.default_rng(seed)
        totals, lowest, escaped = np.zeros(size + 3), math.inf, False
        for points in self.data.chunks(rows, BLOCK * self.loss.width // max(self.loss.width, size)):
            modes = find_modes(surface, points, u, rivals, dual.epsilon)
            escaped |= modes.escaped
            if self.noisy:
                totals += self._scatter(surface, points, modes, u, generator)
                continue
            moves = modes.highest
            moved = surface.move(points, moves)
            totals[:3] += modes.heights.max(axis=1).sum(), self.ball.cost(moves).sum(), math.nan
            totals[3:] += finite(self.loss, "grad_z", self.loss.summed_gradient(z, moved))
            lowest = min(lowest, moved.min())
        soft, cost, effective = (totals[:3] / count).tolist()
        gain = soft + dual.constant(u) - (u - dual.floor) * (dual.budget - cost)
        return Response(u, gain, cost, totals[3:] / count, effective, lowest, escaped)

    def _with_tail(self, z: Array, u: float, rivals: Array, tail: Tail) -> tuple[Response, Array]:
        """And each row's share in the tail. A row that counts `factor` times moves as at the price `u/factor`."""
        count = self.data.count
        body, inner = (
            self.moved(z, u / factor, rivals)
            if factor
            else (np.zeros(count), np.zeros((count, len(z))), np.zeros(count))
            for factor in tail.factors
        )
        gains = tail.factors[1] * inner[0] - tail.mean * body[0] - u * (inner[2] - body[2])
        inside = top_weights(gains, (1 - tail.level) * count, 0.0)[0]
        roles = list(zip(((1 - inside) / count, inside / count), tail.factors, (body, inner), strict=True))
        gain, gradient = (sum(factor * held @ role[at] for held, factor, role in roles) for at in (0, 1))
        cost = float(sum(held @ role[2] for held, _, role in roles))
        return Response(u, float(gain), cost, np.asarray(gradient), math.nan), inside

    def moved(self, z: Array, u: float, rivals: Array | None = None) -> tuple[Array, Array, Array]:
        """Each scenario after its best move at the price `u`: the loss, its gradient, and the cost of the move."""
        parts = self.over_parts(
            TiltedOracle._outcomes, z, u, self._surveyed(z, None).rivals if rivals is None else rivals
        )
        values, gradients, costs = (np.concatenate(each) for each in zip(*chain(*parts), strict=True))
        return values, gradients, costs

    def _outcomes(self, z: Array, u: float, rivals: Array) -> list[tuple[Array, Array, Array]]:
        surface = self._surface(z)
        return [
            (surface.values(moved), surface.grad_z(moved), self.ball.cost(moves))
            for _, moves, moved in self._best_moves(surface, u, rivals)
        ]

    def worst_case(self, z: Array) -> DiscreteDistribution:
        still, surface, rivals, parts = (
            super().worst_case(z),
            self._surface(z),
            self._surveyed(z, None).rivals,
            [],
        )
        tail = self.loss.tail
        for share, u in self._best(z, None).prices:
            inside = self._with_tail(z, u, rivals, tail)[1] if tail else 0.0
            for held, factor in zip((1 - inside, inside), tail.factors if tail else (1.0,), strict=False):
                shifts = [
                    moved - points for points, _, moved in self._best_moves(surface, u / factor, rivals)
                ]
                parts.append(
                    (share, DiscreteDistribution(still.origins, held * still.weights, np.concatenate(shifts)))
                )
        return DiscreteDistribution.mixed(parts)

    def _best_moves(
        self, surface: InnerProblem, u: float, rivals: Array
    ) -> Iterator[tuple[Array, Array, Array]]:
        for points in self.data.chunks():
            moves = find_modes(surface, points, u, rivals, 0.0).highest
            yield points, moves, surface.move(points, moves)

    def _surveyed(self, z: Array, rows: RowIndices) -> GrowthCheck:
        return joined(
            self.over_parts(TiltedOracle._survey, z, rows, max(8, _SURVEYED // len(self.data.counts)))
        )

    def _survey(self, z: Array, rows: RowIndices, most: int) -> GrowthCheck:
        surface = self._surface(z)
        if isinstance(self.loss, AffineLoss):
            slope = surface.grad_xi(self.data.points(slice(1)))
            return GrowthCheck(float(np.linalg.norm(slope)), slope)
        count = self.data.size(rows)
        spaced = np.linspace(0, count - 1, min(count, most)).astype(np.int64)
        return survey(surface, self.data.points(spaced if rows is None else rows[spaced]))

    def _scatter(
        self, surface: InnerProblem, points: Array, modes: Modes, u: float, generator: np.random.Generator
    ) -> Array:
        """`Cloud.totals` from antithetic pairs around every mode, weighted against their mixture."""
        epsilon, variance = self.dual.epsilon, self.dual.variance(u)
        count, centres, rank = modes.moves.shape
        pairs = (self.samples + 1) // 2
        apart = modes.moves[:, :, None] - modes.moves[:, None]  # (k, M, M, rank)
        distances = np.vecdot(apart, apart)[:, :, None]
        cloud, noise = LogSumExp(count, len(surface.z), epsilon), 0.0
        for part in blocks(pairs, 2 * count * centres * max(points.shape[1], len(surface.z))):
            half = generator.normal(0.0, math.sqrt(variance), (count, 1, part.stop - part.start, rank))
            offsets = np.concatenate([half, -half], axis=2)  # (k, 1, s, rank)
            squares = np.vecdot(offsets, offsets)
            moves = modes.moves[:, :, None] + offsets  # (k, M, s, rank)
            costs = np.vecdot(moves, moves)
            moved = surface.move(points, moves)
            heights = surface.values(moved).reshape(costs.shape) - u * (costs - squares)
            if centres > 1:
                others = -u / epsilon * (distances + 2 * offsets @ apart.swapaxes(2, 3))  # (k, M, s, M)
                heights -= epsilon * (np.logaddexp.reduce(others, axis=3) - math.log(centres))
            gradients = surface.grad_z(moved).reshape(count, -1, len(surface.z))
            cloud.add(heights.reshape(count, -1), costs.reshape(count, -1), gradients)
            noise += float(squares.sum()) / (2 * pairs)
        totals = cloud.totals()
        totals[1] += count * self.dual.dimension * variance - noise  # the offsets' own cost is known exactly
        return totals
