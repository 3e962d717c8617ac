"""The exact oracle for a maximum of affine pieces, with or without a tail or a support.

At a price `u` each piece has a best move in closed form, each scenario takes its highest piece, and the tail
goes to the scenarios that gain most by joining it. `best_response` then finds the price.
"""

import math
from dataclasses import replace

import numpy as np

from pyfw_wdro.ambiguity.geometry import Geometry
from pyfw_wdro.arrays import Array, Shape
from pyfw_wdro.data.scenarios import Data, Rows
from pyfw_wdro.errors import UnboundedError
from pyfw_wdro.losses.base import PiecewiseLoss
from pyfw_wdro.oracles.base import Dual, Evaluation, Moved, Oracle
from pyfw_wdro.oracles.multiplier import Response, best_response, pooled
from pyfw_wdro.softening import highest, top_weights

Role = tuple[Array, Array, Array, Array, Array]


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
        self._factors = self.loss.tail.factors if self.loss.tail else (1.0,)
        self._values: Array | None = None  # of the pieces at the latest z
        self._latest: tuple[float, list[Role]] | None = None  # the roles there, at the latest price

    def evaluate(self, z: Array, rows: Rows = None, multiplier: float | None = None) -> Evaluation:
        found, masses = self._attack(z, multiplier)
        found.grad_z = self.loss.pull_back(z, found.grad_z[None], masses[None])[0]
        return found

    def minorant(self, z: Array) -> Array:
        return self._attack(z, None)[0].grad_z.reshape(-1)

    def turns_negative(self, z: Array) -> bool:
        return self.data.lowest.min() >= 0 and self._best(z, None)[0].lowest < 0

    def worst_case(self, z: Array) -> Moved:
        (response, _, escape), slopes, count = self._best(z, None), self.loss.pieces(z)[0], self.data.count
        parts, each = [], np.arange(count)
        for share, u in response.prices:
            inside = self._in_tail(z, slopes, u)[0]
            for held, role in zip(_shares(inside, count), self._roles(z, slopes, u), strict=True):
                pieces, shifts = role[2].argmax(axis=2), np.broadcast_to(role[3], (count, *slopes.shape))
                chosen = shifts[each[:, None], np.arange(len(slopes)), pieces].reshape(count, -1)
                parts.append((share, Moved(each, held / count, chosen)))
        moved, left = Moved.mixed(parts), self.dual.budget - response.cost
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
        price = response.u - self.dual.floor if self.geometry else math.nan
        found = Evaluation(value, moments, price, left, slack=float(response.gradient[0]))
        return found, masses.reshape(escape.shape[:2])

    def _best(self, z: Array, multiplier: float | None) -> tuple[Response, float, Array]:
        """The response, the least `u` at which `F` is finite, and where unspent budget goes at that `u`."""
        geometry, dual = self.geometry, self.dual
        slopes = self.loss.pieces(z)[0]
        self._values = self._latest = None
        floor, escape = self._escape(slopes) if geometry and geometry.order == 1 else (dual.floor, 0 * slopes)

        def respond(u: float) -> Response:
            inside, slack = self._in_tail(z, slopes, u)
            parts = self.over_parts(PiecewiseOracle._respond, z, slopes, u, floor, split=inside)
            found = pooled(parts, self.data.counts)
            found.gradient[0] += slack
            return replace(found, gain=found.gain + slack) if slack else found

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

    def _in_tail(self, z: Array, slopes: Array, u: float) -> tuple[Array | None, float]:
        """Each scenario's share in the tail, and the mean slack of that choice."""
        tail, count = self.loss.tail, self.data.count
        if tail is None:
            return None, 0.0
        gains = np.concatenate(self.over_parts(PiecewiseOracle._gains, z, slopes, u))
        weights, slack = top_weights(gains, (1 - tail.level) * count, self.dual.epsilon or self.temperature)
        return weights, slack / count

    def _gains(self, z: Array, slopes: Array, u: float) -> Array:
        body, tail = self._roles(z, slopes, u)
        return tail[0] - body[0]

    def _roles(self, z: Array, slopes: Array, u: float) -> list[Role]:
        if (
            self._values is None
        ):  # the pieces are few, so reductions over them are quick only if they lie far apart
            self._values = np.asfortranarray(self.loss.piece_values(z, self.data.all_points))
        if self._latest is None or self._latest[0] != u:
            heat = self.dual.epsilon or self.temperature
            self._latest = (
                u,
                [self._role(each * slopes, each * self._values, u, heat) for each in self._factors],
            )
        return self._latest[1]

    def _respond(
        self, z: Array, slopes: Array, u: float, floor: float, inside: Array | None = None
    ) -> Response:
        """Its `gradient` holds the slack, the masses and the moments, all of which mix linearly."""
        points, count = self.data.all_points, self.data.count
        roles, shares = self._roles(z, slopes, u), _shares(inside, count)
        soft, slack, cost, lowest = 0.0, 0.0, 0.0, math.inf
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

    def _role(self, slopes: Array, values: Array, u: float, heat: float) -> Role:
        """In the body or the tail: each scenario's height and slack (N,), its choice of pieces, and their moves."""
        if self.geometry:
            # Just above the price at which a move to infinity breaks even, so that rounding cannot start one.
            price = max(u * (1 + 1e-13), 1e-150)
            shifts, costs = self.geometry.best_moves(slopes, self.data.all_points, price)
        else:
            shifts, costs = np.zeros((1, *slopes.shape)), np.zeros((1, *slopes.shape[:2]))
        return *highest(values + (np.vecdot(shifts, slopes) - u * costs), heat), shifts, costs


def _shares(inside: Array | None, count: int) -> list[Array]:
    return [np.ones(count)] if inside is None else [1 - inside, inside]
