"""The exact oracle for a loss of one inner product: only the move along `Σw` matters, so each row has a scalar problem.

With `G = WΣWᵀ`, a row with the slope `q` moves by `ΣWᵀq/(2u)` at the price `u`, and that costs `qᵀGq/(4u²)`. At order 1
no row moves, and the budget buys the loss's steepest slope. A class label may flip at its own cost.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pyfw_wdro.ambiguity.geometry import Geometry
from pyfw_wdro.arrays import Array, Shape
from pyfw_wdro.data.scenarios import Data, Rows
from pyfw_wdro.errors import UnboundedError
from pyfw_wdro.losses.inner import InnerLoss, Lift
from pyfw_wdro.oracles.base import Dual, Evaluation, Moved, Oracle
from pyfw_wdro.oracles.multiplier import Response, best_response, pooled
from pyfw_wdro.softening import larger, top_weights

_APEX = 0.01  # of the temperature: how near to w = 0 the term `radius·‖w‖` is rounded off
_TIES = 10.0  # times that: how near two pairs of classes must be in steepness to share the budget


class _Reach(NamedTuple):
    """What the ball lets the adversary do to the scores, and how that changes with the directions."""

    gram: Array  # (K, K); 0 at order 1
    stretched: Array  # (K, width): half the gradient of `gram`
    floor: float  # the least price at which F is finite
    rise: Array  # (K, width): the gradient of `floor`
    slack: float  # what softening has added to `gram`, by half, or at order 1 to `floor`


class InnerOracle(Oracle):
    """Without a `geometry` it is the empirical objective."""

    estimator = "exact"
    splits = False
    loss: InnerLoss

    def __init__(
        self, data: Data, shape: Shape, generator: np.random.Generator, geometry: Geometry | None, dual: Dual
    ) -> None:
        super().__init__(data, shape, generator)
        self.geometry, self.dual = geometry, dual
        self.kinked = self.loss.cornered or geometry is not None
        self.exact = self.loss.outputs == 1 or geometry is None or geometry.order == 1
        self._scores: Array | None = None  # at the latest z
        self._excess = 1.0  # of the latest price over its guess, where each response is dear

    def evaluate(self, z: Array, rows: Rows = None, multiplier: float | None = None) -> Evaluation:
        response, reach = self._best(z, multiplier)
        count, width, budget = self.loss.outputs, self.loss.width, self.dual.budget
        slack, intercepts, directions, moments = _unpacked(response.gradient, count, width)
        if self.geometry is None:
            return Evaluation(response.gain, self.loss.packed(directions, intercepts), slack=slack)
        left = budget - response.cost
        spare = left if multiplier is None else 0.0
        directions = directions + moments @ reach.stretched + spare * reach.rise
        slack += reach.slack * (
            spare if self.geometry.order == 1 else moments.trace() + 2 * self.loss.growth * spare
        )
        value = response.gain if multiplier is None else response.value(budget, reach.floor)
        return Evaluation(value, self.loss.packed(directions, intercepts), response.u, left, slack=slack)

    def worst_case(self, z: Array) -> Moved:
        (response, reach), still, parts = self._best(z, None), super().worst_case(z), []
        labels = self.data.all_points[:, -1]
        for share, u in response.prices:
            for held, lift, taken in self._choices(z, reach.gram, u):
                shifts = lift.slopes @ reach.stretched / (2 * u or 1.0)
                shifts[:, -1] += taken - labels
                parts.append((share, Moved(still.origins, held * still.weights, shifts)))
        moved, left = Moved.mixed(parts), self.dual.budget - response.cost
        if self.geometry is None or self.geometry.order == 2 or left <= 0:
            return moved
        assert self.loss.extremes is not None
        steepest = max(self.loss.extremes @ self.loss.directions(z), key=self.geometry.size)
        way, points = (
            left * self.geometry.steepest(steepest)[0],
            self.data.points(moved.origins) + moved.shifts,
        )
        gains = np.array([self.loss.values(z, points + far * way) for far in (1e9, -1e9)])
        side, atom = np.unravel_index(gains.argmax(), gains.shape)
        return moved.escaping(int(atom), -way if side else way)

    def _best(self, z: Array, multiplier: float | None) -> tuple[Response, _Reach]:
        reach, geometry, budget = self._reach(self.loss.directions(z)), self.geometry, self.dual.budget
        self._scores = None

        def respond(u: float) -> Response:
            return pooled(
                self.over_parts(InnerOracle._respond, z, reach.gram, u, reach.floor), self.data.counts
            )

        if multiplier is not None and geometry:
            if multiplier < reach.floor or (geometry.order == 2 and multiplier == reach.floor):
                raise UnboundedError(
                    f"F is infinite at multiplier={multiplier:g}. Raise it, or leave it to the oracle."
                )
            return respond(multiplier), reach
        if geometry is None or not (reach.gram.any() or geometry.flip):
            return respond(reach.floor), reach
        guess = reach.floor or 1.0
        if reach.gram.any():  # exact for the squared loss, and for any other as the radius shrinks
            moments = sum(self.over_parts(InnerOracle._moments, z)) / self.data.count
            guess = reach.floor + geometry.price(math.sqrt(max(float(np.vdot(moments, reach.gram)), 0.0)))
        if self.exact:
            return best_response(respond, budget, reach.floor, guess * (1 + 1e-12) or 1.0), reach
        found = best_response(respond, budget, reach.floor, self._excess * guess or 1.0, tolerance=1e-7)
        self._excess = found.u / guess if guess and found.u else 1.0
        return found, reach

    def _reach(self, directions: Array) -> _Reach:
        geometry, loss, none = self.geometry, self.loss, np.zeros(directions.shape)
        still = np.zeros((len(directions),) * 2)
        if geometry is None:
            return _Reach(still, none, 0.0, none, 0.0)
        if geometry.order == 1:
            assert loss.extremes is not None
            sizes, ways, slacks = map(
                np.array, zip(*map(self._size, loss.extremes @ directions), strict=True)
            )
            weights, slack = top_weights(sizes, 1, _TIES * self._apex)
            rise = (loss.extremes.T * weights) @ ways
            return _Reach(still, none, weights @ sizes + slack, rise, weights @ slacks + slack)
        if len(directions) > 1:
            stretched = geometry.metric.stretch(directions, directions @ geometry.metric.factor)
            return _Reach(directions @ stretched.T, stretched, 0.0, none, 0.0)
        size, way, slack = self._size(directions[0])
        stretched = size * way[None]
        return _Reach(
            still + size**2, stretched, loss.growth * size**2, 2 * loss.growth * stretched, size * slack
        )

    @property
    def _apex(self) -> float:
        """The smoothing parameter of `‖w‖`. The radius converts it from the units of the scores."""
        assert self.geometry
        in_scores = math.sqrt(self.temperature) if self.loss.growth else self.temperature
        return _APEX * in_scores / self.geometry.radius

    def _size(self, direction: Array) -> tuple[float, Array, float]:
        """The softened dual norm, its gradient, and the slack."""
        assert self.geometry
        apex = self._apex
        way, slack = self.geometry.steepest(direction, apex)
        size = float(direction @ way)
        if self.geometry.norm == 2 and size < apex:
            way, slack, size = way * (size / apex), (apex - size**2 / apex) / 2, size**2 / apex
        return size + slack, way, slack

    def _scored(self, z: Array) -> Array:
        if self._scores is None:
            self._scores = self.loss.scores(z, self.data.all_points)
        return self._scores

    def _moments(self, z: Array) -> Array:
        still = np.zeros((self.loss.outputs,) * 2)
        slopes = self.loss.lift(self._scored(z), self.data.all_points[:, -1], still, self.temperature).slopes
        return slopes.T @ slopes

    def _choices(self, z: Array, gram: Array, u: float) -> Iterator[tuple[Array, Lift, Array]]:
        """For each label that a row may take: its share of the row, its lift, and the label."""
        points, loss, flip = self.data.all_points, self.loss, self.geometry.flip if self.geometry else 0.0
        scores = self._scored(z)
        # Just above the price at which a move to infinity breaks even, so that rounding cannot start one.
        reach, labels = gram / (2 * u * (1 + 1e-13) or 1e-150), points[:, -1]
        lift = loss.lift(scores, labels, reach, self.temperature)
        found: list[tuple[Array, Lift, Array]] = [(np.ones(len(points)), lift, labels)]
        top, blur = lift.heights, np.zeros(())
        for step in range(1, loss.classes if flip else 0):
            taken = (labels.clip(0) + step) % loss.classes
            lift = loss.lift(scores, taken, reach, self.temperature)
            top, share, slack = larger(top, lift.heights - u * flip, self.temperature)
            found = [(held * (1 - share), own, label) for held, own, label in found] + [(share, lift, taken)]
            blur = blur * (1 - share) + slack
        for held, lift, taken in found:
            yield (
                held,
                lift._replace(heights=lift.heights + blur, slack=lift.slack + blur) if flip else lift,
                taken,
            )

    def _respond(self, z: Array, gram: Array, u: float, floor: float) -> Response:
        """Its `gradient` holds what `_unpacked` takes apart, all of which mixes linearly."""
        points, count = self.data.all_points, self.data.count
        height = slack = flipped = 0.0
        pulls, moments = np.zeros(()), np.zeros(gram.shape)
        for place, (held, lift, _) in enumerate(self._choices(z, gram, u)):
            weighted = lift.slopes.T * held
            pulls = pulls + weighted
            moments += weighted @ lift.slopes + _dot(held, lift.spread)
            height, slack = height + float(held @ lift.heights), slack + _dot(held, lift.slack)
            flipped += float(held.sum()) * self.geometry.flip if place and self.geometry else 0.0
        moments /= 2 * u or 1.0
        cost = (float(np.vdot(moments, gram)) / (2 * u or 1.0) + flipped) / count
        gradient = np.concatenate(
            [[slack], pulls.sum(axis=1), (pulls @ points).reshape(-1), moments.reshape(-1)]
        )
        budget = self.dual.budget
        value = u * budget + (height - u * flipped) / count
        return Response(u, value - (u - floor) * (budget - cost), cost, gradient / count, math.nan)


def _dot(weights: Array, values: Array | float) -> float:
    return float(weights @ values) if isinstance(values, np.ndarray) else 0.0


def _unpacked(gradient: Array, count: int, width: int) -> tuple[float, Array, Array, Array]:
    """The slack; the gradients in the intercepts and the directions; and the mean of `qqᵀ/(2u)`."""
    middle = 1 + count * (1 + width)
    return (
        float(gradient[0]),
        gradient[1 : 1 + count],
        gradient[1 + count : middle].reshape(count, width),
        gradient[middle:].reshape(count, count),
    )
