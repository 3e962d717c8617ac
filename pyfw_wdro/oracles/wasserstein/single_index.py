"""The exact oracle for a loss of one inner product: only the move along `Σw` matters, so each row has a scalar problem.

With `G = WΣWᵀ`, a row with the slope `q` moves by `ΣWᵀq/(2u)` at the multiplier `u`, and that costs `qᵀGq/(4u²)`.
At order 1 no row moves, and the worst case adds the budget times the Lipschitz constant. A class label may flip at
its own cost.
"""

import math
from typing import NamedTuple

import numpy as np

from pyfw_wdro.arrays import Array, Shape
from pyfw_wdro.losses.affine import is_nonsmooth
from pyfw_wdro.losses.protocols import class_count
from pyfw_wdro.losses.single_index import InnerSolution, SingleIndexLoss
from pyfw_wdro.oracles.base import DiscreteDistribution, Dual, Evaluation, Oracle, infinite_at
from pyfw_wdro.oracles.wasserstein.multiplier import Response, best_response, pooled
from pyfw_wdro.scenarios.base import RowIndices, Scenarios
from pyfw_wdro.smoothing import larger, top_weights
from pyfw_wdro.transport.ball import TransportBall

_APEX = 0.01  # times the smoothing parameter: how near to w = 0 the term `radius·‖w‖` is rounded off
# Times that: how near the Lipschitz constants of two pairs of classes must be for them to share the budget.
_TIES = 10.0


class _ScoreBall(NamedTuple):
    """The ball as the K scores see it, and how it changes with their directions `W`."""

    gram: Array  # (K, K): `G`, or 0 at order 1
    stretched: Array  # (K, width): half the gradient of `gram`
    floor: float  # the least multiplier at which F is finite
    rise: Array  # (K, width): the gradient of `floor`
    # Half of what smoothing has added to `gram`. At order 1, what it has added to `floor`.
    smoothing_error: float


class _Label(NamedTuple):
    """One of the labels that each row may take."""

    shares: Array  # (N,): how much of each row takes it
    inner: InnerSolution  # the best move of the scores under that label
    labels: Array  # (N,)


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
        self._cached: tuple[bytes, Array] | None = None  # the scores, keyed by z
        # The latest multiplier over its first guess, which warm-starts an inexact search.
        self._correction = 1.0

    def evaluate(
        self, z: Array, rows: RowIndices = None, multiplier: float | None = None, smoothing: float = 0.0
    ) -> Evaluation:
        response, score_ball = self._best(z, multiplier, smoothing)
        count, width, budget = self.loss.outputs, self.loss.width, self.dual.budget
        smoothing_error, intercepts, directions, moments = _unpacked(response.gradient, count, width)
        if self.ball is None:
            return Evaluation(
                response.gain, self.loss.packed(directions, intercepts), smoothing_error=smoothing_error
            )
        left = budget - response.cost
        spare = left if multiplier is None else 0.0
        directions = directions + moments @ score_ball.stretched + spare * score_ball.rise
        sensitivity = spare if self.ball.order == 1 else moments.trace() + 2 * self.loss.growth * spare
        smoothing_error += score_ball.smoothing_error * sensitivity
        value = response.gain if multiplier is None else response.value(budget, score_ball.floor)
        return Evaluation(
            value, self.loss.packed(directions, intercepts), response.u, left, smoothing_error=smoothing_error
        )

    def worst_case(self, z: Array) -> DiscreteDistribution:
        response, score_ball = self._best(z, None, 0.0)
        nominal, labels = self._nominal_distribution(), self.data.all_points[:, -1]
        parts = []
        for share, u in response.mixture:
            for held, inner, taken in self._labels(self.data, z, score_ball.gram, u, 0.0):
                shifts = inner.slopes @ score_ball.stretched / (2 * u or 1.0)
                shifts[:, -1] += taken - labels
                parts.append((share, DiscreteDistribution(nominal.origins, held * nominal.weights, shifts)))
        moved, left = DiscreteDistribution.mixed(parts), self.dual.budget - response.cost
        if self.ball is None or self.ball.order == 2 or left <= 0:
            return moved
        # The rest of the budget sends a little mass far along the steepest direction, whichever way gains more.
        assert self.loss.extreme_slopes is not None
        steepest = max(self.loss.extreme_slopes @ self.loss.directions(z), key=self.ball.dual_norm)
        move = left * self.ball.best_direction(steepest)[0]
        points = self.data.points(moved.origins) + moved.shifts
        gains = np.array([self.loss.values(z, points + far * move) for far in (1e9, -1e9)])
        backwards, atom = np.unravel_index(gains.argmax(), gains.shape)
        return moved.escaping(int(atom), -move if backwards else move)

    def _best(self, z: Array, multiplier: float | None, smoothing: float) -> tuple[Response, _ScoreBall]:
        """The response at `multiplier`, or else at the best one."""
        ball, budget, data = self.ball, self.dual.budget, self.data
        score_ball = self._score_ball(self.loss.directions(z), smoothing)
        gram, floor = score_ball.gram, score_ball.floor

        def respond(u: float) -> Response:
            return pooled(data.each(self._respond, z, gram, u, floor, smoothing), data.part_weights)

        if multiplier is not None and ball:
            if multiplier < floor or (ball.order == 2 and multiplier == floor):
                raise infinite_at(multiplier)
            return respond(multiplier), score_ball
        if ball is None or not (gram.any() or ball.flip):
            return respond(floor), score_ball
        guess = floor or 1.0
        if gram.any():
            # This guess is exact for the squared loss, and for any other as the radius shrinks.
            moments = data.average(self._slope_moments, z, smoothing)
            guess = floor + ball.best_multiplier(math.sqrt(max(float(np.vdot(moments, gram)), 0.0)))
        if self.exact:
            return best_response(respond, budget, floor, guess * (1 + 1e-12) or 1.0), score_ball
        found = best_response(respond, budget, floor, self._correction * guess or 1.0, tolerance=1e-7)
        self._correction = found.u / guess if guess and found.u else 1.0
        return found, score_ball

    def _score_ball(self, directions: Array, smoothing: float) -> _ScoreBall:
        ball, loss = self.ball, self.loss
        no_gram, no_gradient = np.zeros((len(directions),) * 2), np.zeros(directions.shape)
        if ball is None:
            return _ScoreBall(no_gram, no_gradient, 0.0, no_gradient, 0.0)
        # The smoothing parameter of `‖w‖`. The radius converts it from the units of the scores.
        apex = _APEX * (math.sqrt(smoothing) if loss.growth else smoothing) / ball.radius
        if ball.order == 1:
            assert loss.extreme_slopes is not None
            norms = [_smoothed_norm(ball, direction, apex) for direction in loss.extreme_slopes @ directions]
            sizes, gradients, errors = map(np.array, zip(*norms, strict=True))
            weights, tie_error = top_weights(sizes, 1, _TIES * apex)
            rise = (loss.extreme_slopes.T * weights) @ gradients
            return _ScoreBall(
                no_gram, no_gradient, weights @ sizes + tie_error, rise, weights @ errors + tie_error
            )
        if len(directions) > 1:
            stretched = ball.metric.times(directions, directions @ ball.metric.factor)
            return _ScoreBall(directions @ stretched.T, stretched, 0.0, no_gradient, 0.0)
        size, gradient, error = _smoothed_norm(ball, directions[0], apex)
        stretched = size * gradient[None]
        return _ScoreBall(
            gram=np.full((1, 1), size**2),
            stretched=stretched,
            floor=loss.growth * size**2,
            rise=2 * loss.growth * stretched,
            smoothing_error=size * error,
        )

    def _scores(self, part: Scenarios, z: Array) -> Array:
        key = z.tobytes()
        if self._cached is None or self._cached[0] != key:
            self._cached = key, self.loss.scores(z, part.all_points)
        return self._cached[1]

    def _slope_moments(self, part: Scenarios, z: Array, smoothing: float) -> Array:
        """The mean of `qqᵀ` before any move; shape (K, K)."""
        no_move = np.zeros((self.loss.outputs,) * 2)
        slopes = self.loss.solve_inner(
            self._scores(part, z), part.all_points[:, -1], no_move, smoothing
        ).slopes
        return part.as_mean(part.weighted(slopes.T) @ slopes)

    def _labels(self, part: Scenarios, z: Array, gram: Array, u: float, smoothing: float) -> list[_Label]:
        """The labels that the rows may take at the multiplier `u`, their own first."""
        loss, scores, labels = self.loss, self._scores(part, z), part.all_points[:, -1]
        # Solve just above `u`, so that rounding cannot start an unbounded move of zero gain.
        reach = gram / (2 * u * (1 + 1e-13) or 1e-150)
        inner = loss.solve_inner(scores, labels, reach, smoothing)
        found = [_Label(np.ones(len(labels)), inner, labels)]
        if not (self.ball and self.ball.flip):
            return found
        # A running smoothed maximum over the other labels.
        top, error = inner.heights, np.zeros(())
        for step in range(1, class_count(loss)):
            taken = (labels.clip(0) + step) % class_count(loss)
            inner = loss.solve_inner(scores, taken, reach, smoothing)
            top, share, step_error = larger(top, inner.heights - u * self.ball.flip, smoothing)
            found = [each._replace(shares=each.shares * (1 - share)) for each in found]
            found.append(_Label(share, inner, taken))
            error = error * (1 - share) + step_error
        return [
            _Label(
                held,
                own._replace(heights=own.heights + error, smoothing_error=own.smoothing_error + error),
                taken,
            )
            for held, own, taken in found
        ]

    def _respond(
        self, part: Scenarios, z: Array, gram: Array, u: float, floor: float, smoothing: float
    ) -> Response:
        """Its `gradient` holds what `_unpacked` takes apart, all of which mixes linearly."""
        total = smoothing_error = flip_cost = 0.0
        slopes, moments = np.zeros(()), np.zeros(gram.shape)
        for flips, (shares, inner, _) in enumerate(self._labels(part, z, gram, u, smoothing)):
            weights = part.weighted(shares)
            weighted_slopes = inner.slopes.T * weights
            slopes = slopes + weighted_slopes
            moments += weighted_slopes @ inner.slopes + _dot(weights, inner.spread)
            total += float(weights @ inner.heights)
            smoothing_error += _dot(weights, inner.smoothing_error)
            if flips and self.ball:
                flip_cost += float(weights.sum()) * self.ball.flip
        moments /= 2 * u or 1.0
        cost = part.as_mean(float(np.vdot(moments, gram)) / (2 * u or 1.0) + flip_cost)
        gradient = np.concatenate(
            [
                [smoothing_error],
                slopes.sum(axis=1),
                (slopes @ part.all_points).reshape(-1),
                moments.reshape(-1),
            ]
        )
        budget = self.dual.budget
        value = u * budget + part.as_mean(total - u * flip_cost)
        return Response(u, value - (u - floor) * (budget - cost), cost, part.as_mean(gradient), math.nan)


def _smoothed_norm(ball: TransportBall, direction: Array, apex: float) -> tuple[float, Array, float]:
    """The dual norm, its gradient and its smoothing error. Within `apex` of 0, norm 2 becomes Huber's function."""
    gradient, smoothing_error = ball.best_direction(direction, apex)
    size = float(direction @ gradient)
    if ball.norm == 2 and size < apex:
        gradient = gradient * (size / apex)
        size = size**2 / apex
        smoothing_error = (apex - size) / 2
    return size + smoothing_error, gradient, smoothing_error


def _dot(weights: Array, values: Array | float) -> float:
    """`values` is the scalar 0 where a loss has nothing to report."""
    return float(weights @ values) if isinstance(values, np.ndarray) else 0.0


def _unpacked(gradient: Array, count: int, width: int) -> tuple[float, Array, Array, Array]:
    """The smoothing error; the gradients in the intercepts and the directions; and the mean of `qqᵀ/(2u)`."""
    middle = 1 + count * (1 + width)
    return (
        float(gradient[0]),
        gradient[1 : 1 + count],
        gradient[1 + count : middle].reshape(count, width),
        gradient[middle:].reshape(count, count),
    )
