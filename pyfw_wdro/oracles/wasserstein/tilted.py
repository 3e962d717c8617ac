"""The tilted estimator: importance sampling around the modes of each scenario's inner problem.

At `ε = 0` the draws shrink onto the modes, and the estimate has no noise at all.
"""

import math
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from pyfw_wdro.arrays import Array, blocks
from pyfw_wdro.losses.affine import AffineLoss
from pyfw_wdro.losses.base import Tail
from pyfw_wdro.oracles.base import SLOWLY_GROWING, DiscreteDistribution, weighted_gradient
from pyfw_wdro.oracles.wasserstein.growth_check import GrowthCheck, check_growth, merged
from pyfw_wdro.oracles.wasserstein.inner_problem import InnerProblem
from pyfw_wdro.oracles.wasserstein.log_sum_exp import LogSumExp
from pyfw_wdro.oracles.wasserstein.modes import Modes, find_modes
from pyfw_wdro.oracles.wasserstein.multiplier import Response, pooled
from pyfw_wdro.oracles.wasserstein.sampled import Respond, SampledOracle
from pyfw_wdro.scenarios.base import RowIndices, Scenarios, weighted_sum
from pyfw_wdro.scenarios.tails import tail_shares

CHECKED = 64  # scenarios that the growth check reads


class Outcomes(NamedTuple):
    """Each scenario after its best move."""

    values: Array  # (N,): the loss
    gradients: Array  # (N, n): its gradient in z
    costs: Array  # (N,): the transport cost of the move


class TiltedOracle(SampledOracle):
    title = "a search for the modes around each scenario, which gives an estimate from below"
    estimator = "tilted"
    default_samples = 8
    default_batch = SLOWLY_GROWING

    def moved(self, z: Array, u: float, growth: GrowthCheck | None = None) -> Outcomes:
        """Each scenario after its best move at the multiplier `u`."""
        start_slopes = (growth or self._growth(z, None)).start_slopes_at(u)
        chunks = chain(*self.data.each(self._outcomes, z, u, start_slopes))
        return Outcomes(*(np.concatenate(each) for each in zip(*chunks, strict=True)))

    def worst_case(self, z: Array) -> DiscreteDistribution:
        nominal, inner, tail = self._nominal_distribution(), self._inner(z), self.loss.tail
        growth = self._growth(z, None)
        parts = []
        for share, u in self._best(z, None).mixture:
            branches = [(nominal.weights, 1.0)]
            if tail:
                in_tail = self._with_tail(z, u, growth, tail)[1]
                masses = (1 - in_tail) * nominal.weights, in_tail * nominal.weights
                branches = list(zip(masses, tail.factors, strict=True))
            for weights, factor in branches:
                shifts = nominal.shifts
                if factor:
                    chunks = _best_moves(self.data, inner, u / factor, growth.start_slopes_at(u / factor))
                    shifts = np.concatenate([moved - points for points, _, moved in chunks])
                parts.append((share, DiscreteDistribution(nominal.origins, weights, shifts)))
        return DiscreteDistribution.mixed(parts)

    def _responder(self, z: Array, rows: RowIndices, once: bool) -> tuple[Respond, float]:
        growth = self._growth(z, rows)
        return self._cold_responder(z, rows, growth), self._affine_multiplier(growth)

    def _cold_responder(self, z: Array, rows: RowIndices, growth: GrowthCheck) -> Respond:
        """Each response takes a safeguarded ascent that starts from the scenarios."""
        data, seed = self.data, int(self.generator.integers(2**63)) if self.noisy else 0

        def respond(u: float) -> Response:
            if self.loss.tail:
                return self._with_tail(z, u, growth, self.loss.tail)[0]
            start_slopes = growth.start_slopes_at(u)
            return pooled(data.each(self._respond, z, rows, u, start_slopes, seed), data.part_weights)

        return respond

    def _affine_multiplier(self, growth: GrowthCheck) -> float:
        """About the best `u` of an affine loss with the same slopes."""
        dual, lipschitz = self.dual, growth.slope_norm * self.ball.leverage(self.loss.tail)
        return self.ball.best_multiplier(lipschitz) + dual.epsilon * dual.dimension / (2 * dual.budget) or 1.0

    def _respond(
        self, part: Scenarios, z: Array, rows: RowIndices, u: float, start_slopes: Array, seed: int
    ) -> Response:
        dual, inner, batch = self.dual, self._inner(z), part.batch(rows)

        def of_block(block: slice) -> tuple[Array, float, bool]:
            """`LogSumExp.totals`, the least number in a moved scenario, and whether a move escaped."""
            points, weights = batch.weighted_points(block)
            modes = find_modes(inner, points, u, start_slopes, dual.epsilon)
            if self.noisy:
                generator = np.random.default_rng([seed, block.start])
                return (
                    self._sample_around(inner, points, weights, modes, u, generator),
                    math.inf,
                    modes.escaped,
                )
            moved = inner.move(points, modes.highest)
            sums = (
                weighted_sum(each, weights)
                for each in (modes.heights.max(axis=1), self.ball.cost(modes.highest))
            )
            gradient = weighted_gradient(self.loss, z, moved, weights)
            return np.concatenate([[*sums, math.nan], gradient]), moved.min(), modes.escaped

        answers = batch.map(of_block, blocks(batch.count, max(self.loss.width, len(z))))
        totals, lowest, escaped = zip(*answers, strict=True)
        means = batch.as_mean(np.sum(totals, axis=0))
        value, cost, effective = means[:3].tolist()
        gain = value + dual.constant(u) - (u - dual.floor) * (dual.budget - cost)
        return Response(u, gain, cost, means[3:], effective, min(lowest), any(escaped))

    def _with_tail(self, z: Array, u: float, growth: GrowthCheck, tail: Tail) -> tuple[Response, Array]:
        """The response for a mean-CVaR objective, and each scenario's share in the tail.

        A scenario whose loss counts `factor` times moves as it would at the multiplier `u/factor`.
        """
        data, (body_factor, tail_factor) = self.data, tail.factors
        if body_factor:
            body = self.moved(z, u / body_factor, growth)
        else:
            body = Outcomes(np.zeros(data.count), np.zeros((data.count, len(z))), np.zeros(data.count))
        top = self.moved(z, u / tail_factor, growth)
        gains = tail_factor * top.values - body_factor * body.values - u * (top.costs - body.costs)
        in_tail, _ = tail_shares(gains, tail.level, data.relative_weights)
        gain, cost, gradient = 0.0, 0.0, np.zeros(len(z))
        for shares, factor, outcomes in ((1 - in_tail, body_factor, body), (in_tail, tail_factor, top)):
            weights = data.as_mean(data.weighted(shares))
            gain += float(factor * weights @ outcomes.values)
            gradient += factor * weights @ outcomes.gradients
            cost += float(weights @ outcomes.costs)
        return Response(u, gain, cost, gradient, math.nan), in_tail

    def _outcomes(self, part: Scenarios, z: Array, u: float, start_slopes: Array) -> list[Outcomes]:
        inner = self._inner(z)
        return [
            Outcomes(inner.values(moved), inner.grad_z(moved), self.ball.cost(moves))
            for _, moves, moved in _best_moves(part, inner, u, start_slopes)
        ]

    def _growth(self, z: Array, rows: RowIndices) -> GrowthCheck:
        most = max(8, self.data.per_part(CHECKED))
        return merged(self.data.each(self._growth_of_part, z, rows, most), self.data.part_weights)

    def _growth_of_part(self, part: Scenarios, z: Array, rows: RowIndices, most: int) -> GrowthCheck:
        inner = self._inner(z)
        if isinstance(self.loss, AffineLoss):
            slope = inner.grad_xi(part.points(slice(1)))
            return GrowthCheck(float(np.linalg.norm(slope)), slope, slope)
        return check_growth(inner, *part.spaced(most, rows))

    def _sample_around(
        self,
        inner: InnerProblem,
        points: Array,
        weights: Array | None,
        modes: Modes,
        u: float,
        generator: np.random.Generator,
    ) -> Array:
        """`LogSumExp.totals` from antithetic pairs around every mode, with the importance weights of their mixture."""
        epsilon, variance = self.dual.epsilon, self.dual.variance(u)
        count, centres, rank = modes.moves.shape
        pairs = (self.samples + 1) // 2
        apart = modes.moves[:, :, None] - modes.moves[:, None]  # (k, M, M, rank)
        distances = np.vecdot(apart, apart)[:, :, None]
        softmax = LogSumExp(count, len(inner.z), epsilon)
        drawn_cost = 0.0
        for block in blocks(pairs, 2 * count * centres * max(points.shape[1], len(inner.z))):
            half = generator.normal(0.0, math.sqrt(variance), (count, 1, block.stop - block.start, rank))
            offsets = np.concatenate([half, -half], axis=2)  # (k, 1, s, rank)
            squares = np.vecdot(offsets, offsets)
            moves = modes.moves[:, :, None] + offsets  # (k, M, s, rank)
            costs = np.vecdot(moves, moves)
            moved = inner.move(points, moves)
            heights = inner.values(moved).reshape(costs.shape) - u * (costs - squares)
            if centres > 1:
                others = -u / epsilon * (distances + 2 * offsets @ apart.swapaxes(2, 3))  # (k, M, s, M)
                heights -= epsilon * (np.logaddexp.reduce(others, axis=3) - math.log(centres))
            gradients = inner.grad_z(moved).reshape(count, -1, len(inner.z))
            softmax.add(heights.reshape(count, -1), costs.reshape(count, -1), gradients)
            drawn_cost += float(np.sum(squares if weights is None else weighted_sum(squares, weights))) / (
                2 * pairs
            )
        totals = softmax.totals(weights)
        # A control variate: the expected cost of the offsets themselves is known exactly.
        mass = count if weights is None else weights.sum()
        totals[1] += mass * self.dual.dimension * variance - drawn_cost
        return totals


def _best_moves(
    part: Scenarios, inner: InnerProblem, u: float, start_slopes: Array
) -> Iterator[tuple[Array, Array, Array]]:
    """For each chunk: its points, their best whitened moves, and the moved points."""
    for points in part.chunks():
        moves = find_modes(inner, points, u, start_slopes, 0.0).highest
        yield points, moves, inner.move(points, moves)
