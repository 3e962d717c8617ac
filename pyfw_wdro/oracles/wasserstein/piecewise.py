"""The exact oracle for a maximum of affine pieces, with or without a tail or a support.

At a multiplier `u` each scenario has a best move on each piece and takes its highest piece. The tail goes to
the scenarios that gain most by joining it. `best_response` then finds the multiplier.
"""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np

from pyfw_wdro.arrays import Array, Shape
from pyfw_wdro.errors import UnboundedError
from pyfw_wdro.losses.affine import PiecewiseLoss
from pyfw_wdro.oracles.base import DiscreteDistribution, Dual, Evaluation, Oracle
from pyfw_wdro.oracles.wasserstein.best_moves import BestMoves, best_moves
from pyfw_wdro.oracles.wasserstein.multiplier import MultiplierSearch, Response, best_response, pooled
from pyfw_wdro.scenarios.base import RowIndices, Scenarios
from pyfw_wdro.smoothing import highest, top_weights
from pyfw_wdro.transport.ball import TransportBall
from pyfw_wdro.transport.projection import ACCURACY

Role = tuple[Array, Array, Array, BestMoves]

# Moves are found this far above the multiplier, so that rounding cannot start an endless one that breaks even.
_MARGIN = 1e-13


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
        self._values: Array | None = None  # of the pieces at the latest z
        self._latest: tuple[float, list[Role]] | None = None  # the roles there, at the latest price

    def evaluate(self, z: Array, rows: RowIndices = None, multiplier: float | None = None) -> Evaluation:
        found, masses = self._attack(z, multiplier)
        found.grad_z = self.loss.vector_jacobian_product(z, found.grad_z[None], masses[None])[0]
        return found

    def minorant(self, z: Array) -> Array:
        return self._attack(z, None)[0].grad_z.reshape(-1)

    def turns_negative(self, z: Array) -> bool:
        return self.data.lowest.min() >= 0 and self._best(z, None)[0].lowest < 0

    def worst_case(self, z: Array) -> DiscreteDistribution:
        # At order 1 a whole range of moves may be best, so the responses are kept and not found again.
        sides: dict[bool, list[tuple[Array, Role]]] = {}
        response, _, escape = self._best(z, None, sides)
        mixed = [sides[True], sides[False]] if response.sides else [sides[False]]
        parts = [
            (share, _atoms(held / self.data.count, choice, moves.shifts))
            for (share, _), side in zip(response.prices, mixed, strict=True)
            for held, (_, _, choice, moves) in side
        ]
        moved, left = DiscreteDistribution.mixed(parts), self.dual.budget - response.cost
        if not (left > 0 and escape.any()):
            return moved
        return moved.escaping(0, escape.sum(axis=1).reshape(-1) * (left / self._factors[-1]))

    def _attack(self, z: Array, multiplier: float | None) -> tuple[Evaluation, Array]:
        """The evaluation with the moments (G, J, d) as its gradient, and the masses (G, J)."""
        response, floor, escape = self._best(z, multiplier)
        count, left = escape.shape[0] * escape.shape[1], self.dual.budget - response.cost
        masses, moments = (
            response.gradient[1 : 1 + count],
            response.gradient[1 + count :].reshape(escape.shape),
        )
        if multiplier is None:
            value, moments = response.gain, moments + left * escape
        else:
            value = response.value(self.dual.budget, floor)
        price = response.u - self.dual.floor if self.ball else math.nan
        found = Evaluation(value, moments, price, left, smoothing_error=float(response.gradient[0]))
        return found, masses.reshape(escape.shape[:2])

    def _best(
        self, z: Array, multiplier: float | None, sides: dict[bool, list[tuple[Array, Role]]] | None = None
    ) -> tuple[Response, float, Array]:
        """The response, the least `u` at which `F` is finite, and where unspent budget goes at that `u`.

        `sides` receives the shares and roles of the last response over the budget (True) and within it (False).
        """
        ball, dual = self.ball, self.dual
        slopes = self.loss.pieces(z)[0]
        self._values = self._latest = None
        floor, escape = self._escape(slopes) if ball and ball.order == 1 else (dual.floor, 0 * slopes)

        def respond(u: float) -> Response:
            inside, smoothing_error = self._in_tail(z, slopes, u)
            parts = self.over_parts(PiecewiseOracle._respond, z, slopes, u, floor, split=inside)
            found = pooled(parts, self.data.counts)
            if sides is not None:
                roles = zip(_shares(inside, self.data.count), self._roles(z, slopes, u), strict=True)
                sides[found.cost > dual.budget] = list(roles)
            found.gradient[0] += smoothing_error
            return replace(found, gain=found.gain + smoothing_error) if smoothing_error else found

        if ball is None:
            return respond(0.0), 0.0, escape
        if multiplier is not None:
            if multiplier + dual.floor < floor or not (multiplier or dual.floor or ball.order == 1):
                raise UnboundedError(
                    f"F is infinite at multiplier={multiplier:g}. Raise it, or leave it to the oracle."
                )
            return respond(multiplier + dual.floor), floor, escape
        guess = self._guess(slopes, floor) or 1.0
        return (
            best_response(respond, dual.budget, floor, guess, search=_search(ball, floor)),
            floor,
            escape,
        )

    def _guess(self, slopes: Array, floor: float) -> float:
        """A first multiplier, from the Lipschitz constant of the objective."""
        ball, dual = self.ball, self.dual
        assert ball
        if ball.projection:
            lipschitz = max(ball.size(slope) for slope in slopes[0])
        else:
            lipschitz = ball.size(np.abs(slopes).max(axis=1).reshape(-1))
        lipschitz *= ball.leverage(self.loss.tail)
        if ball.order == 2:
            return ball.price(lipschitz) + dual.epsilon * dual.dimension / (2 * dual.budget)
        if ball.projection:
            # Just below the constant, moves go straight to the first bound. Often that already spends the budget.
            return lipschitz * (1 - ACCURACY / 2)
        return floor or lipschitz

    def _escape(self, slopes: Array) -> tuple[float, Array]:
        """At order 1, a vanishing mass sent ever further up the steepest piece gains its slope per unit of budget."""
        assert self.ball
        if self.ball.projection:
            # The projection δ of Σφ onto a cone has ⟨φ, δ⟩ = ‖δ‖².
            rays = self.ball.projection.receding(self.ball.metric.whiten(slopes[0]))
            rates, escape = np.sqrt(np.vecdot(rays, slopes[0]).clip(0)), np.zeros(slopes.shape)
            piece = rates.argmax()
            if rates[piece]:
                escape[0, piece] = rays[piece] * (self._factors[-1] / rates[piece])
            return float(self._factors[-1] * rates[piece]), escape
        open_slopes, groups = self.ball.unbounded(slopes), np.arange(len(slopes))
        if len(slopes) == 1:
            pieces = np.argmax([self.ball.size(row) for row in open_slopes[0]], keepdims=True)
        else:
            pieces = np.abs(open_slopes).sum(axis=2).argmax(axis=1)
        steepest, escape = open_slopes[groups, pieces].reshape(-1), np.zeros(slopes.shape)
        direction = self._factors[-1] * self.ball.steepest(steepest)[0]
        escape[groups, pieces] = direction.reshape(len(slopes), -1)
        return float(steepest @ direction), escape

    def _in_tail(self, z: Array, slopes: Array, u: float) -> tuple[Array | None, float]:
        """Each scenario's share in the tail, and the mean slack of that choice."""
        tail, count = self.loss.tail, self.data.count
        if tail is None:
            return None, 0.0
        gains = np.concatenate(self.over_parts(PiecewiseOracle._gains, z, slopes, u))
        weights, smoothing_error = top_weights(
            gains, (1 - tail.level) * count, self.dual.epsilon or self.smoothing
        )
        return weights, smoothing_error / count

    def _gains(self, z: Array, slopes: Array, u: float) -> Array:
        body, tail = self._roles(z, slopes, u)
        return tail[0] - body[0]

    def _roles(self, z: Array, slopes: Array, u: float) -> list[Role]:
        # The pieces are few, so reductions over them are quick only if they lie far apart.
        if self._values is None:
            self._values = np.asfortranarray(self.loss.piece_values(z, self.data.all_points))
        if self._latest is None or self._latest[0] != u:
            smoothing = self.dual.epsilon or self.smoothing
            starts = [role[3] for role in self._latest[1]] if self._latest else [None] * len(self._factors)
            roles = [
                self._role(factor * slopes, factor * self._values, u, smoothing, start)
                for factor, start in zip(self._factors, starts, strict=True)
            ]
            self._latest = u, roles
        return self._latest[1]

    def _respond(
        self, z: Array, slopes: Array, u: float, floor: float, inside: Array | None = None
    ) -> Response:
        """Its `gradient` holds the slack, the masses and the moments, all of which mix linearly."""
        points, count = self.data.all_points, self.data.count
        roles, shares = self._roles(z, slopes, u), _shares(inside, count)
        soft, smoothing_error, cost, lowest = 0.0, 0.0, 0.0, math.inf
        masses, moments = np.zeros(slopes.shape[:2]), np.zeros(slopes.shape)
        grouped = points.reshape(count, len(slopes), -1)
        for factor, share, (height, blur, choice, moves) in zip(self._factors, shares, roles, strict=True):
            mass = share[:, None, None] * choice
            soft += float(share @ height)
            smoothing_error += float(share @ blur)
            cost += float((mass * moves.costs).sum())
            masses += factor * mass.sum(axis=0)
            moments += factor * (mass.transpose(1, 2, 0) @ grouped.swapaxes(0, 1))
            moments += factor * moves.total(mass)
            if self.ball and not self.ball.support:
                reached = self.data.lowest.reshape(len(slopes), 1, -1) + moves.shifts[0]
                lowest = min(lowest, reached[mass.any(axis=0)].min(initial=math.inf))
        soft, cost = soft / count, cost / count
        gain = soft + self.dual.constant(u) if self.ball else soft
        cost += self.dual.dimension * self.dual.variance(u)
        gradient = np.concatenate([[smoothing_error], masses.reshape(-1), moments.reshape(-1)]) / count
        return Response(u, gain - (u - floor) * (self.dual.budget - cost), cost, gradient, math.nan, lowest)

    def _role(
        self, slopes: Array, values: Array, u: float, smoothing: float, start: BestMoves | None
    ) -> Role:
        """In the body or the tail: each scenario's height and slack (N,), its choice of pieces, and their moves."""
        moves = best_moves(self.ball, self.data, slopes, max(u * (1 + _MARGIN), 1e-150), start)
        return *highest(values + (moves.gains - u * moves.costs), smoothing), moves


def _search(ball: TransportBall, floor: float) -> MultiplierSearch:
    if ball.order == 2:
        return MultiplierSearch()
    if ball.projection is None:
        return MultiplierSearch(accuracy=2 * _MARGIN)
    # Moves grow without end as `u` nears the floor, and long ones are slow to project. So come down gently.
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


def _shares(inside: Array | None, count: int) -> list[Array]:
    return [np.ones(count)] if inside is None else [1 - inside, inside]
