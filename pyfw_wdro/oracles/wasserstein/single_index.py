"""The exact oracle for a loss of one inner product: only the move along `Σw` matters, so each row has a scalar problem.

With `G = WΣWᵀ`, a row with the slope `q` moves by `ΣWᵀq/(2u)` at the price `u`, and that costs `qᵀGq/(4u²)`. At order 1
no row moves, and the budget buys the loss's steepest slope. A class label may flip at its own cost.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pyfw_wdro.arrays import Array, Shape
from pyfw_wdro.errors import UnboundedError
from pyfw_wdro.losses.affine import is_nonsmooth
from pyfw_wdro.losses.protocols import class_count
from pyfw_wdro.losses.single_index import Lift, SingleIndexLoss
from pyfw_wdro.oracles.base import DiscreteDistribution, Dual, Evaluation, Oracle
from pyfw_wdro.oracles.wasserstein.multiplier import Response, best_response, pooled
from pyfw_wdro.scenarios.base import RowIndices, Scenarios
from pyfw_wdro.smoothing import larger, top_weights
from pyfw_wdro.transport.ball import TransportBall

_APEX = 0.01  # of the temperature: how near to w = 0 the term `radius·‖w‖` is rounded off
_TIES = 10.0  # times that: how near two pairs of classes must be in steepness to share the budget


class _Reach(NamedTuple):
    """What the ball lets the adversary do to the scores, and how that changes with the directions."""

    gram: Array  # (K, K); 0 at order 1
    stretched: Array  # (K, width): half the gradient of `gram`
    floor: float  # the least price at which F is finite
    rise: Array  # (K, width): the gradient of `floor`
    smoothing_error: float  # what softening has added to `gram`, by half, or at order 1 to `floor`


class SingleIndexOracle(Oracle):
    """Without a `ball` it is the empirical objective."""

    title = "one scalar problem for each scenario"
    estimator = "exact"
    takes_batches = False
    loss: SingleIndexLoss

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
        self.nonsmooth = is_nonsmooth(self.loss) or ball is not None
        self.exact = self.loss.outputs == 1 or ball is None or ball.order == 1
        self._scores: Array | None = None  # at the latest z
        self._excess = 1.0  # of the latest price over its guess, where each response is dear

    def evaluate(self, z: Array, rows: RowIndices = None, multiplier: float | None = None) -> Evaluation:
        response, reach = self._best(z, multiplier)
        count, width, budget = self.loss.outputs, self.loss.width, self.dual.budget
        smoothing_error, intercepts, directions, moments = _unpacked(response.gradient, count, width)
        if self.ball is None:
            return Evaluation(
                response.gain, self.loss.packed(directions, intercepts), smoothing_error=smoothing_error
            )
        left = budget - response.cost
        spare = left if multiplier is None else 0.0
        directions = directions + moments @ reach.stretched + spare * reach.rise
        smoothing_error += reach.smoothing_error * (
            spare if self.ball.order == 1 else moments.trace() + 2 * self.loss.growth * spare
        )
        value = response.gain if multiplier is None else response.value(budget, reach.floor)
        return Evaluation(
            value, self.loss.packed(directions, intercepts), response.u, left, smoothing_error=smoothing_error
        )

    def worst_case(self, z: Array) -> DiscreteDistribution:
        (response, reach), still, parts = self._best(z, None), super().worst_case(z), []
        labels = self.data.all_points[:, -1]
        for share, u in response.prices:
            for held, lift, taken in self._choices(z, reach.gram, u):
                shifts = lift.slopes @ reach.stretched / (2 * u or 1.0)
                shifts[:, -1] += taken - labels
                parts.append((share, DiscreteDistribution(still.origins, held * still.weights, shifts)))
        moved, left = DiscreteDistribution.mixed(parts), self.dual.budget - response.cost
        if self.ball is None or self.ball.order == 2 or left <= 0:
            return moved
        assert self.loss.extremes is not None
        steepest = max(self.loss.extremes @ self.loss.directions(z), key=self.ball.size)
        way, points = (
            left * self.ball.steepest(steepest)[0],
            self.data.points(moved.origins) + moved.shifts,
        )
        gains = np.array([self.loss.values(z, points + far * way) for far in (1e9, -1e9)])
        side, atom = np.unravel_index(gains.argmax(), gains.shape)
        return moved.escaping(int(atom), -way if side else way)

    def _best(self, z: Array, multiplier: float | None) -> tuple[Response, _Reach]:
        reach, ball, budget = self._reach(self.loss.directions(z)), self.ball, self.dual.budget
        self._scores = None

        def respond(u: float) -> Response:
            return pooled(
                self.over_parts(SingleIndexOracle._respond, z, reach.gram, u, reach.floor), self.data.counts
            )

        if multiplier is not None and ball:
            if multiplier < reach.floor or (ball.order == 2 and multiplier == reach.floor):
                raise UnboundedError(
                    f"F is infinite at multiplier={multiplier:g}. Raise it, or leave it to the oracle."
                )
            return respond(multiplier), reach
        if ball is None or not (reach.gram.any() or ball.flip):
            return respond(reach.floor), reach
        guess = reach.floor or 1.0
        if reach.gram.any():  # exact for the squared loss, and for any other as the radius shrinks
            moments = sum(self.over_parts(SingleIndexOracle._moments, z)) / self.data.count
            guess = reach.floor + ball.price(math.sqrt(max(float(np.vdot(moments, reach.gram)), 0.0)))
        if self.exact:
            return best_response(respond, budget, reach.floor, guess * (1 + 1e-12) or 1.0), reach
        found = best_response(respond, budget, reach.floor, self._excess * guess or 1.0, tolerance=1e-7)
        self._excess = found.u / guess if guess and found.u else 1.0
        return found, reach

    def _reach(self, directions: Array) -> _Reach:
        ball, loss, none = self.ball, self.loss, np.zeros(directions.shape)
        still = np.zeros((len(directions),) * 2)
        if ball is None:
            return _Reach(still, none, 0.0, none, 0.0)
        if ball.order == 1:
            assert loss.extremes is not None
            sizes, ways, slacks = map(
                np.array, zip(*map(self._size, loss.extremes @ directions), strict=True)
            )
            weights, smoothing_error = top_weights(sizes, 1, _TIES * self._apex)
            rise = (loss.extremes.T * weights) @ ways
            return _Reach(
                still, none, weights @ sizes + smoothing_error, rise, weights @ slacks + smoothing_error
            )
        if len(directions) > 1:
            stretched = ball.metric.stretch(directions, directions @ ball.metric.factor)
            return _Reach(directions @ stretched.T, stretched, 0.0, none, 0.0)
        size, way, smoothing_error = self._size(directions[0])
        stretched = size * way[None]
        return _Reach(
            still + size**2,
            stretched,
            loss.growth * size**2,
            2 * loss.growth * stretched,
            size * smoothing_error,
        )

    @property
    def _apex(self) -> float:
        """The smoothing parameter of `‖w‖`. The radius converts it from the units of the scores."""
        assert self.ball
        in_scores = math.sqrt(self.smoothing) if self.loss.growth else self.smoothing
        return _APEX * in_scores / self.ball.radius

    def _size(self, direction: Array) -> tuple[float, Array, float]:
        """The softened dual norm, its gradient, and the slack."""
        assert self.ball
        apex = self._apex
        way, smoothing_error = self.ball.steepest(direction, apex)
        size = float(direction @ way)
        if self.ball.norm == 2 and size < apex:
            way, smoothing_error, size = way * (size / apex), (apex - size**2 / apex) / 2, size**2 / apex
        return size + smoothing_error, way, smoothing_error

    def _scored(self, z: Array) -> Array:
        if self._scores is None:
            self._scores = self.loss.scores(z, self.data.all_points)
        return self._scores

    def _moments(self, z: Array) -> Array:
        still = np.zeros((self.loss.outputs,) * 2)
        slopes = self.loss.lift(self._scored(z), self.data.all_points[:, -1], still, self.smoothing).slopes
        return slopes.T @ slopes

    def _choices(self, z: Array, gram: Array, u: float) -> Iterator[tuple[Array, Lift, Array]]:
        """For each label that a row may take: its share of the row, its lift, and the label."""
        points, loss, flip = self.data.all_points, self.loss, self.ball.flip if self.ball else 0.0
        scores = self._scored(z)
        # Just above the price at which a move to infinity breaks even, so that rounding cannot start one.
        reach, labels = gram / (2 * u * (1 + 1e-13) or 1e-150), points[:, -1]
        lift = loss.lift(scores, labels, reach, self.smoothing)
        found: list[tuple[Array, Lift, Array]] = [(np.ones(len(points)), lift, labels)]
        top, blur = lift.heights, np.zeros(())
        for step in range(1, class_count(loss) if flip else 0):
            taken = (labels.clip(0) + step) % class_count(loss)
            lift = loss.lift(scores, taken, reach, self.smoothing)
            top, share, smoothing_error = larger(top, lift.heights - u * flip, self.smoothing)
            found = [(held * (1 - share), own, label) for held, own, label in found] + [(share, lift, taken)]
            blur = blur * (1 - share) + smoothing_error
        for held, lift, taken in found:
            yield (
                held,
                lift._replace(heights=lift.heights + blur, smoothing_error=lift.smoothing_error + blur)
                if flip
                else lift,
                taken,
            )

    def _respond(self, z: Array, gram: Array, u: float, floor: float) -> Response:
        """Its `gradient` holds what `_unpacked` takes apart, all of which mixes linearly."""
        points, count = self.data.all_points, self.data.count
        height = smoothing_error = flipped = 0.0
        pulls, moments = np.zeros(()), np.zeros(gram.shape)
        for place, (held, lift, _) in enumerate(self._choices(z, gram, u)):
            weighted = lift.slopes.T * held
            pulls = pulls + weighted
            moments += weighted @ lift.slopes + _dot(held, lift.spread)
            height, smoothing_error = (
                height + float(held @ lift.heights),
                smoothing_error + _dot(held, lift.smoothing_error),
            )
            flipped += float(held.sum()) * self.ball.flip if place and self.ball else 0.0
        moments /= 2 * u or 1.0
        cost = (float(np.vdot(moments, gram)) / (2 * u or 1.0) + flipped) / count
        gradient = np.concatenate(
            [[smoothing_error], pulls.sum(axis=1), (pulls @ points).reshape(-1), moments.reshape(-1)]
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
