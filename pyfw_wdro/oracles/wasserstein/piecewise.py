"""The exact oracle for a maximum of affine pieces, with or without a tail or a support.

At a multiplier `u` each scenario has a best move on each piece and takes its highest piece. The tail goes to
the scenarios that gain most by joining it. `best_response` then finds the multiplier.
"""

import math
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pyfw_wdro.arrays import Array, Shape
from pyfw_wdro.losses.affine import PiecewiseLoss
from pyfw_wdro.oracles.base import DiscreteDistribution, Dual, Evaluation, Oracle, infinite_at
from pyfw_wdro.oracles.wasserstein.best_moves import BestMoves, best_moves
from pyfw_wdro.oracles.wasserstein.multiplier import MultiplierSearch, Response, best_response, pooled
from pyfw_wdro.scenarios.base import RowIndices, Scenarios
from pyfw_wdro.scenarios.tails import tail_shares
from pyfw_wdro.smoothing import highest
from pyfw_wdro.transport.ball import TransportBall
from pyfw_wdro.transport.escape import steepest_escape
from pyfw_wdro.transport.projection import ACCURACY

# Moves are found this far above the multiplier, so that rounding cannot start an unbounded move of zero gain.
_MARGIN = 1e-13


class _Query(NamedTuple):
    """What stays fixed during one search for the multiplier."""

    z: Array
    slopes: Array  # (G, J, d): G groups of J pieces in d numbers
    smoothing: float


class _Branch(NamedTuple):
    """What each scenario would do in the body of the distribution, or in its tail."""

    values: Array  # (N,): the loss after the best move, less the multiplier times its cost
    smoothing_error: Array  # (N,)
    choice: Array  # (N, G, J): the share of each piece
    moves: BestMoves


class _Cache(NamedTuple):
    """The latest branches of a query, which also warm-start those at the next multiplier."""

    query: _Query
    piece_values: Array  # (N, G, J)
    u: float
    branches: list[_Branch]


# For a response over the budget (True) and one within it (False): each branch, with its share of each scenario.
_Sides = dict[bool, list[tuple[Array, _Branch]]]


class PiecewiseOracle(Oracle):
    """Without a `ball` it is the empirical objective."""

    title = "the best move on each affine piece, at the multiplier that spends the budget"
    estimator = "exact"
    exact = True
    nonsmooth = True
    takes_batches = False
    loss: PiecewiseLoss

    def __init__(
        self,
        data: Scenarios,
        shape: Shape,
        generator: np.random.Generator,
        ball: TransportBall | None,
        dual: Dual,
    ) -> None:
        super().__init__(data, shape, generator)
        self.ball, self.dual = ball, dual
        self.entropic = dual.epsilon > 0
        self._factors = self.loss.tail.factors if self.loss.tail else (1.0,)
        self._cache: _Cache | None = None

    def evaluate(
        self, z: Array, rows: RowIndices = None, multiplier: float | None = None, smoothing: float = 0.0
    ) -> Evaluation:
        found, masses = self._in_pieces(z, multiplier, smoothing)
        found.grad_z = self.loss.vector_jacobian_product(z, found.grad_z[None], masses[None])[0]
        return found

    def minorant(self, z: Array) -> Array:
        return self._in_pieces(z, None, 0.0)[0].grad_z.reshape(-1)

    def turns_negative(self, z: Array) -> bool:
        return self.data.lowest.min() >= 0 and self._best(z, None, 0.0)[0].lowest < 0

    def worst_case(self, z: Array) -> DiscreteDistribution:
        # At order 1 a whole range of moves may be best, so the responses are kept and not found again.
        sides: _Sides = {}
        response, _, escape = self._best(z, None, 0.0, sides)
        mixed = [sides[True], sides[False]] if response.sides else [sides[False]]
        parts = [
            (share, _atoms(held * self.data.weights, branch.choice, branch.moves.shifts))
            for (share, _), side in zip(response.mixture, mixed, strict=True)
            for held, branch in side
        ]
        moved, left = DiscreteDistribution.mixed(parts), self.dual.budget - response.cost
        if not (left > 0 and escape.any()):
            return moved
        likeliest = int(self.data.weights[moved.origins].argmax())
        return moved.escaping(likeliest, escape.sum(axis=1).reshape(-1) * (left / self._factors[-1]))

    def _in_pieces(self, z: Array, multiplier: float | None, smoothing: float) -> tuple[Evaluation, Array]:
        """The evaluation with its gradient in the slopes (G, J, d), and the gradient in the intercepts (G, J)."""
        response, floor, escape = self._best(z, multiplier, smoothing)
        count, left = escape.shape[0] * escape.shape[1], self.dual.budget - response.cost
        masses = response.gradient[1 : 1 + count]
        moments = response.gradient[1 + count :].reshape(escape.shape)
        if multiplier is None:
            value, moments = response.gain, moments + left * escape
        else:
            value = response.value(self.dual.budget, floor)
        used = response.u - self.dual.floor if self.ball else math.nan
        found = Evaluation(value, moments, used, left, smoothing_error=float(response.gradient[0]))
        return found, masses.reshape(escape.shape[:2])

    def _best(
        self, z: Array, multiplier: float | None, smoothing: float, sides: _Sides | None = None
    ) -> tuple[Response, float, Array]:
        """The response, the least `u` at which `F` is finite, and where unspent budget goes at that `u`.

        `sides` receives the last response on each side of the budget.
        """
        ball, dual, data = self.ball, self.dual, self.data
        slopes = self.loss.pieces(z)[0]
        query = _Query(z, slopes, dual.epsilon or smoothing)
        floor, escape = self._escape(slopes) if ball and ball.order == 1 else (dual.floor, 0 * slopes)

        def respond(u: float) -> Response:
            in_tail, smoothing_error = self._in_tail(query, u)
            found = pooled(data.each(self._respond, query, u, floor, split=in_tail), data.part_weights)
            if sides is not None:
                branches = zip(_shares(in_tail, data.count), self._branches(data, query, u), strict=True)
                sides[found.cost > dual.budget] = list(branches)
            found.gradient[0] += smoothing_error
            return replace(found, gain=found.gain + smoothing_error) if smoothing_error else found

        if ball is None:
            return respond(0.0), 0.0, escape
        if multiplier is not None:
            u = multiplier + dual.floor
            if u < floor or (not u and ball.order == 2):
                raise infinite_at(multiplier)
            return respond(u), floor, escape
        guess = self._guess(slopes, floor) or 1.0
        return best_response(respond, dual.budget, floor, guess, search=_search(ball, floor)), floor, escape

    def _guess(self, slopes: Array, floor: float) -> float:
        """A first multiplier, from the Lipschitz constant of the objective."""
        ball, dual = self.ball, self.dual
        assert ball
        if ball.projection:
            lipschitz = max(ball.dual_norm(slope) for slope in slopes[0])
        else:
            lipschitz = ball.dual_norm(np.abs(slopes).max(axis=1).reshape(-1))
        lipschitz *= ball.leverage(self.loss.tail)
        if ball.order == 2:
            return ball.best_multiplier(lipschitz) + dual.epsilon * dual.dimension / (2 * dual.budget)
        if ball.projection:
            # Just below the constant, moves go straight to the first bound. Often that already spends the budget.
            return lipschitz * (1 - ACCURACY / 2)
        return floor or lipschitz

    def _escape(self, slopes: Array) -> tuple[float, Array]:
        """The least multiplier at order 1, and the shift of the moments for each unit of budget that escapes."""
        assert self.ball
        rate, escape = steepest_escape(self.ball, slopes)
        return self._factors[-1] * rate, self._factors[-1] * escape

    def _in_tail(self, query: _Query, u: float) -> tuple[Array | None, float]:
        """Each scenario's share in the tail, and the smoothing error of that choice."""
        if self.loss.tail is None:
            return None, 0.0
        gains = self.data.joined(self._tail_gains, query, u)
        return tail_shares(gains, self.loss.tail.level, self.data.relative_weights, query.smoothing)

    def _tail_gains(self, part: Scenarios, query: _Query, u: float) -> Array:
        """What each scenario would add to the dual by joining the tail."""
        body, tail = self._branches(part, query, u)
        return tail.values - body.values

    def _branches(self, part: Scenarios, query: _Query, u: float) -> list[_Branch]:
        """The body, followed by the tail if there is one."""
        known = self._cache
        starts: list[BestMoves | None]
        if known and known.query is query:
            if known.u == u:
                return known.branches
            values, starts = known.piece_values, [branch.moves for branch in known.branches]
        else:
            self._cache = known = None  # free its memory first
            # There are few pieces, so reductions over them are quick only in column-major order.
            values = np.asfortranarray(self.loss.piece_values(query.z, part.all_points))
            starts = [None] * len(self._factors)
        branches = []
        for factor, start in zip(self._factors, starts, strict=True):
            moves = best_moves(self.ball, part, factor * query.slopes, max(u * (1 + _MARGIN), 1e-150), start)
            after_moves = factor * values + (moves.gains - u * moves.costs)
            branches.append(_Branch(*highest(after_moves, query.smoothing), moves))
        self._cache = _Cache(query, values, u, branches)
        return branches

    def _respond(
        self, part: Scenarios, query: _Query, u: float, floor: float, in_tail: Array | None = None
    ) -> Response:
        """Its `gradient` holds the smoothing error, the pieces' masses and their first moments, which mix linearly."""
        slopes, branches = query.slopes, self._branches(part, query, u)
        value, smoothing_error, cost, lowest = 0.0, 0.0, 0.0, math.inf
        masses, moments = np.zeros(slopes.shape[:2]), np.zeros(slopes.shape)
        grouped = part.all_points.reshape(part.count, len(slopes), -1)
        for factor, share, branch in zip(self._factors, _shares(in_tail, part.count), branches, strict=True):
            weights, moves = part.weighted(share), branch.moves
            mass = weights[:, None, None] * branch.choice
            value += float(weights @ branch.values)
            smoothing_error += float(weights @ branch.smoothing_error)
            cost += float((mass * moves.costs).sum())
            masses += factor * mass.sum(axis=0)
            moments += factor * (mass.transpose(1, 2, 0) @ grouped.swapaxes(0, 1))
            moments += factor * moves.total(mass)
            if self.ball and not self.ball.support:
                reached = part.lowest.reshape(len(slopes), 1, -1) + moves.shifts[0]
                lowest = min(lowest, reached[mass.any(axis=0)].min(initial=math.inf))
        value, cost = part.as_mean(value), part.as_mean(cost)
        if self.ball:
            value += self.dual.constant(u)
        cost += self.dual.dimension * self.dual.variance(u)
        gradient = part.as_mean(np.concatenate([[smoothing_error], masses.reshape(-1), moments.reshape(-1)]))
        return Response(u, value - (u - floor) * (self.dual.budget - cost), cost, gradient, math.nan, lowest)


def _search(ball: TransportBall, floor: float) -> MultiplierSearch:
    if ball.order == 2:
        return MultiplierSearch()
    if ball.projection is None:
        return MultiplierSearch(accuracy=2 * _MARGIN)
    # Moves grow without end as `u` nears the floor, and long ones are slow to project. So approach it in short steps.
    return MultiplierSearch(accuracy=ACCURACY, pole=floor * (1 - 1e-9), stride=0.5)


def _atoms(weights: Array, choice: Array, shifts: Array) -> DiscreteDistribution:
    """Each scenario on its chosen pieces. Where pieces tie it is split, since their moves may differ in cost."""
    shifts, groups = np.broadcast_to(shifts, (*choice.shape, shifts.shape[-1])), np.arange(choice.shape[1])
    cumulative, tied = choice.cumsum(axis=2), (choice.max(axis=2) < 1).any(axis=1)
    parts = []
    for rows in (np.flatnonzero(~tied), np.flatnonzero(tied)):
        # One quantile picks the piece in every group, which gives each piece its share.
        for low, high in pairwise(np.union1d(cumulative[rows].round(12), [0, 1])):
            pieces = (cumulative[rows] > (low + high) / 2).argmax(axis=2)
            chosen = shifts[rows[:, None], groups, pieces].reshape(len(rows), shifts[0, :, 0].size)
            parts.append((high - low, DiscreteDistribution(rows, weights[rows], chosen)))
    return DiscreteDistribution.mixed(parts)


def _shares(in_tail: Array | None, count: int) -> list[Array]:
    """The share of each scenario in each branch."""
    return [np.ones(count)] if in_tail is None else [1 - in_tail, in_tail]
