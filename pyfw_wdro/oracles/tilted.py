"""The tilted estimator: draw where the adversary goes, and weight by the density ratio.

At `ε = 0` the draws shrink onto the modes, and the estimate has no noise at all.
"""

import math

import numpy as np

from pyfw_wdro.arrays import BLOCK, Array, blocks
from pyfw_wdro.losses.base import AffineLoss
from pyfw_wdro.oracles.cloud import Cloud
from pyfw_wdro.oracles.data import Rows
from pyfw_wdro.oracles.modes import Modes, find_modes
from pyfw_wdro.oracles.multiplier import Response
from pyfw_wdro.oracles.sampled import Respond, SampledOracle
from pyfw_wdro.oracles.surface import Surface
from pyfw_wdro.oracles.survey import Survey, survey

_SURVEYED = 64  # scenarios


class TiltedOracle(SampledOracle):
    estimator = "tilted"
    default_samples = 8

    def _adversary(self, surface: Surface, rows: Rows, once: bool) -> tuple[Respond, float]:
        dual, count, size = self.dual, self.data.size(rows), len(surface.z)
        seed = int(self.generator.integers(2**63)) if self.draws else 0
        seen = self._survey(surface, rows)

        def respond(u: float) -> Response:
            generator = np.random.default_rng(seed)
            totals, lowest, escaped = np.zeros(size + 3), math.inf, False
            for points in self.data.chunks(rows, BLOCK * self.loss.width // max(self.loss.width, size)):
                modes = find_modes(surface, points, u, seen.rivals, dual.epsilon)
                escaped |= modes.escaped
                if self.draws:
                    totals += self._scatter(surface, points, modes, u, generator)
                    continue
                moves = modes.highest
                moved = surface.move(points, moves)
                totals[:3] += modes.heights.max(axis=1).sum(), self.geometry.cost(moves).sum(), math.nan
                totals[3:] += surface.gradients(moved).sum(axis=0)
                lowest = min(lowest, moved.min())
            soft, cost, effective = (totals[:3] / count).tolist()
            gain = soft + dual.constant(u) - (u - dual.floor) * (dual.budget - cost)
            return Response(u, gain, cost, totals[3:] / count, effective, lowest, escaped)

        noise = dual.epsilon * dual.dimension / (2 * dual.budget)
        return respond, self.geometry.price(seen.steepness) + noise or 1.0

    def moved(self, z: Array, u: float) -> tuple[Array, Array, Array]:
        """Each scenario after its best move at the price `u`: the loss, its gradient, and the cost of the move."""
        surface, found = self._surface(z), []
        rivals = self._survey(surface, None).rivals
        for points in self.data.chunks():
            moves = find_modes(surface, points, u, rivals, 0.0).highest
            moved = surface.move(points, moves)
            found.append((surface.values(moved), surface.gradients(moved), self.geometry.cost(moves)))
        values, gradients, costs = (np.concatenate(each) for each in zip(*found, strict=True))
        return values, gradients, costs

    def _survey(self, surface: Surface, rows: Rows) -> Survey:
        if isinstance(self.loss, AffineLoss):
            slope = surface.slopes(self.data.points(slice(1)))
            return Survey(float(np.linalg.norm(slope)), slope)
        count = self.data.size(rows)
        spaced = np.linspace(0, count - 1, min(count, _SURVEYED)).astype(np.int64)
        return survey(surface, self.data.points(spaced if rows is None else rows[spaced]))

    def _scatter(
        self, surface: Surface, points: Array, modes: Modes, u: float, generator: np.random.Generator
    ) -> Array:
        """`Cloud.totals` from antithetic pairs around every mode, weighted against their mixture."""
        epsilon, variance = self.dual.epsilon, self.dual.variance(u)
        count, centres, rank = modes.moves.shape
        pairs = (self.samples + 1) // 2
        apart = modes.moves[:, :, None] - modes.moves[:, None]  # (k, M, M, rank)
        distances = np.vecdot(apart, apart)[:, :, None]
        cloud, noise = Cloud(count, len(surface.z), epsilon), 0.0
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
            gradients = surface.gradients(moved).reshape(count, -1, len(surface.z))
            cloud.add(heights.reshape(count, -1), costs.reshape(count, -1), gradients)
            noise += float(squares.sum()) / (2 * pairs)
        totals = cloud.totals()
        totals[1] += count * self.dual.dimension * variance - noise  # the offsets' own cost is known exactly
        return totals
