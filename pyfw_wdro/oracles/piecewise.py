"""The exact oracle for a maximum of affine pieces, with or without a tail or a support.

At a price `u` each piece has a best move in closed form, each scenario takes its highest piece, and the tail
goes to the scenarios that gain most by joining it. `best_response` then finds the price.
"""

import math

import numpy as np

from pyfw_wdro.ambiguity.geometry import Geometry
from pyfw_wdro.arrays import Array, Shape
from pyfw_wdro.errors import UnboundedError
from pyfw_wdro.losses.base import PiecewiseLoss
from pyfw_wdro.oracles.base import Dual, Evaluation, Oracle
from pyfw_wdro.oracles.data import Data, Rows
from pyfw_wdro.oracles.multiplier import Response, best_response
from pyfw_wdro.softening import top_weights


class PiecewiseOracle(Oracle):
    """Without a `geometry` it is the empirical objective."""

    estimator = "exact"
    exact = True
    kinked = True
    splits = False
    loss: PiecewiseLoss

    def __init__(
        self, data: Data, shape: Shape, generator: np.random.Generator, geometry: Geometry | None, dual: Dual
    ) -> None:
        super().__init__(data, shape, generator)
        self.geometry, self.dual = geometry, dual
        self.smooths = dual.epsilon > 0
        self._factors = (1.0, 1 + self.loss.tail.boost) if self.loss.tail else (1.0,)

    def evaluate(self, z: Array, rows: Rows = None, multiplier: float | None = None) -> Evaluation:
        found, masses = self._attack(z, multiplier)
        found.grad_z = self.loss.pull_back(z, found.grad_z[None], masses[None])[0]
        return found

    def minorant(self, z: Array) -> Array:
        return self._attack(z, None)[0].grad_z.reshape(-1)

    def turns_negative(self, z: Array) -> bool:
        return self.data.lowest.min() >= 0 and self._best(z, None)[0].lowest < 0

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
        price = response.u - self.dual.floor if self.geometry else math.nan
        found = Evaluation(value, moments, price, left, slack=float(response.gradient[0]))
        return found, masses.reshape(escape.shape[:2])

    def _best(self, z: Array, multiplier: float | None) -> tuple[Response, float, Array]:
        """The response, the least `u` at which `F` is finite, and where unspent budget goes at that `u`."""
        geometry, dual = self.geometry, self.dual
        slopes = self.loss.pieces(z)[0]
        # The pieces are few, so reductions over them are quick only if they lie far apart in memory.
        values = np.asfortranarray(self.loss.piece_values(z, self.data.all_points))
        floor, escape = self._escape(slopes) if geometry and geometry.order == 1 else (dual.floor, 0 * slopes)

        def respond(u: float) -> Response:
            return self._respond(slopes, values, u, floor)

        if geometry is None:
            return respond(0.0), 0.0, escape
        if multiplier is not None:
            if multiplier + dual.floor < floor or not (multiplier or dual.floor or geometry.order == 1):
                raise UnboundedError(
                    f"F is infinite at multiplier={multiplier:g}. Raise it, or leave it to the oracle."
                )
            return respond(multiplier + dual.floor), floor, escape
        steepness = geometry.size(np.abs(slopes).max(axis=1).reshape(-1)) * geometry.leverage(self.loss.tail)
        if geometry.order == 2:
            guess = geometry.price(steepness) + dual.epsilon * dual.dimension / (2 * dual.budget)
        else:
            guess = floor or steepness
        return best_response(respond, dual.budget, floor, guess or 1.0), floor, escape

    def _escape(self, slopes: Array) -> tuple[float, Array]:
        """At order 1, a vanishing mass sent ever further up the steepest piece gains its slope per unit of budget."""
        assert self.geometry
        open_slopes, groups = self.geometry.unbounded(slopes), np.arange(len(slopes))
        if len(slopes) == 1:
            pieces = np.argmax([self.geometry.size(row) for row in open_slopes[0]], keepdims=True)
        else:
            pieces = np.abs(open_slopes).sum(axis=2).argmax(axis=1)
        steepest, escape = open_slopes[groups, pieces].reshape(-1), np.zeros(slopes.shape)
        direction = self._factors[-1] * self.geometry.steepest(steepest)[0]
        escape[groups, pieces] = direction.reshape(len(slopes), -1)
        return float(steepest @ direction), escape

    def _respond(self, slopes: Array, values: Array, u: float, floor: float) -> Response:
        """Its `gradient` holds the slack, the masses and the moments, all of which mix linearly."""
        points, tail, count = self.data.all_points, self.loss.tail, self.data.count
        heat = self.dual.epsilon or self.temperature
        roles = [self._role(factor * slopes, factor * values, u, heat) for factor in self._factors]
        shares, slack = [np.ones(count)], 0.0
        if tail:
            weights, slack = top_weights(roles[1][0] - roles[0][0], (1 - tail.level) * count, heat)
            shares = [1 - weights, weights]
        soft, cost, lowest = slack, 0.0, math.inf
        masses, moments = np.zeros(slopes.shape[:2]), np.zeros(slopes.shape)
        grouped = points.reshape(count, len(slopes), -1)
        for factor, share, (height, blur, choice, shifts, costs) in zip(
            self._factors, shares, roles, strict=True
        ):
            mass = share[:, None, None] * choice
            soft += float(share @ height)
            slack += float(share @ blur)
            cost += float((mass * costs).sum())
            masses += factor * mass.sum(axis=0)
            moments += factor * (mass.transpose(1, 2, 0) @ grouped.swapaxes(0, 1))
            carried = mass if len(shifts) > 1 else mass.sum(axis=0, keepdims=True)
            moments += factor * np.einsum("kgj,kgjd->gjd", carried, shifts)
            if self.geometry and not self.geometry.support:
                reached = self.data.lowest.reshape(len(slopes), 1, -1) + shifts[0]
                lowest = min(lowest, reached[mass.any(axis=0)].min(initial=math.inf))
        soft, cost = soft / count, cost / count
        gain = soft + self.dual.constant(u) if self.geometry else soft
        cost += self.dual.dimension * self.dual.variance(u)
        gradient = np.concatenate([[slack], masses.reshape(-1), moments.reshape(-1)]) / count
        return Response(u, gain - (u - floor) * (self.dual.budget - cost), cost, gradient, math.nan, lowest)

    def _role(
        self, slopes: Array, values: Array, u: float, heat: float
    ) -> tuple[Array, Array, Array, Array, Array]:
        """In the body or the tail: each scenario's height and slack (N,), its choice of pieces, and their moves."""
        if self.geometry:
            # Just above the price at which a move to infinity breaks even, so that rounding cannot start one.
            price = max(u * (1 + 1e-13), 1e-150)
            shifts, costs = self.geometry.best_moves(slopes, self.data.all_points, price)
        else:
            shifts, costs = np.zeros((1, *slopes.shape)), np.zeros((1, *slopes.shape[:2]))
        heights = values + (np.vecdot(shifts, slopes) - u * costs)
        top = heights.max(axis=2, keepdims=True)
        choice = np.exp((heights - top) / heat) if heat else (heights == top) * 1.0
        total = choice.sum(axis=2, keepdims=True)
        choice /= total
        excess = heat * np.log(total).sum(axis=(1, 2))
        return (
            top.sum(axis=(1, 2)) + excess,
            excess - (choice * (heights - top)).sum(axis=(1, 2)),
            choice,
            shifts,
            costs,
        )
