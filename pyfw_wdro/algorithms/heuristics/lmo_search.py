"""Local search on a set that offers nothing but its LMO."""

import math
from dataclasses import dataclass

import numpy as np

from pyfw_wdro.algorithms.base import Algorithm
from pyfw_wdro.algorithms.heuristics.rounding import decision_from
from pyfw_wdro.algorithms.heuristics.secant_costs import SecantCosts, Tangent
from pyfw_wdro.algorithms.incumbent import VertexPool
from pyfw_wdro.algorithms.model import Model
from pyfw_wdro.algorithms.state import SolveState
from pyfw_wdro.arrays import Array
from pyfw_wdro.result import Status
from pyfw_wdro.sets.protocols import (
    factors_of,
    lmo_is_mip,
    lmo_is_relaxed,
    needs_nonnegative_costs,
    vertex_or_any,
)

# The noise is a multiple of each cost's spread. It starts small, since a large set needs little, and then adapts.
_FIRST_NOISE, _LEAST_NOISE, _MOST_NOISE = 0.1, 1e-6, 1e6
# It settles where this share of the answers is new. More noise wastes fewer calls, but lands further away.
_NEW_SHARE = 0.6
_ADAPTATION = 0.2  # the step in its logarithm
_RESTART_NOISE = 15.0  # a restart takes up to this many times the noise
_TRIES = 10  # calls that fail in a row before a restart


@dataclass(frozen=True)
class LmoSearch(Algorithm):
    """Iterated local search (Lourenço, Martin and Stützle), in which each move is the LMO's answer to perturbed costs.

    Effort is counted in LMO calls and in scores, never in seconds, so that a seed fixes the answer.
    """

    # Calls without a better incumbent that end the search, for each coordinate and in all.
    patience_per_coordinate: int = 3
    patience: int = 300
    nonconvex: int = 5  # times the patience, for an objective that may have good solutions far apart
    calls: int = 3000  # at most
    mip_calls: int = 20  # at most, where each is a MIP
    work: float = 1.5e6  # of all the scores, in the units of `Model.evaluation_cost`
    least_scores: int = 20  # however expensive they are

    def describe(self) -> str:
        return "local search by calling the LMO on perturbed costs"

    def unsupported(self, model: Model) -> str | None:
        if not model.discrete:
            return "the set is convex"
        return "the gradient may be noisy" if model.subgradient is None else None

    def run(self, model: Model, state: SolveState) -> None:
        if state.proved or not state.can_improve or state.status == Status.INTERRUPTED:
            return
        effort = state.options.effort
        calls = math.ceil(effort * (self.mip_calls if lmo_is_mip(model.feasible) else self.calls))
        scores = effort * max(self.least_scores, self.work / model.evaluation_cost)
        for_size = min(self.patience, self.patience_per_coordinate * model.feasible.dimension)
        patience = max(_TRIES, effort * for_size * (1 if model.convex else self.nonconvex))
        walk, stale = _Walk(model, state), 0
        for _ in range(calls):
            state.clock.check()
            stale = 0 if walk.move() else stale + 1
            if state.proved or stale >= patience or walk.scores >= scores:
                return


class _Walk:
    """Descends by noisy secant costs. Once stuck, it restarts between the incumbent and the relaxed point.

    The objective is evaluated only at feasible solutions and at the relaxed point, so never outside the hull.
    """

    def __init__(self, model: Model, state: SolveState) -> None:
        self._model, self._state, self.scores = model, state, 0
        self._best = self._current = self._tangent(state.best.decision)
        self._relaxed = self._tangent(state.relaxed) if state.relaxation else self._best
        self._costs = SecantCosts(self._best.point)
        self._costs.learn_spread(self._best, self._relaxed)
        self._seen = VertexPool(model.feasible.dimension)
        self._seen.add(self._best.point)
        self._noise, self._failures = _FIRST_NOISE, 0
        # A relaxed LMO, such as that of paths, turns to a linear program when noise makes a negative cycle.
        parts = factors_of(model.feasible)
        self._keeps_sign = np.repeat(
            [needs_nonnegative_costs(part) or lmo_is_relaxed(part) for part in parts],
            [part.dimension for part in parts],
        )

    def move(self) -> bool:
        """Call the LMO once, and say whether that gave a better incumbent."""
        restarts = self._failures >= _TRIES
        origin = self._best if restarts else self._current
        direction = self._restart_direction() if restarts else self._direction(origin.point, origin.gradient)
        decision = decision_from(
            self._model, vertex_or_any(self._model.feasible, direction), self._best.point
        )
        is_new = decision not in self._seen
        self._failures += 1
        # A restart that finds something new says nothing of the noise that a descent needs.
        if not (restarts and is_new):
            noise = self._noise * math.exp(_ADAPTATION * (_NEW_SHARE - is_new))
            self._noise = min(max(noise, _LEAST_NOISE), _MOST_NOISE)
        if not is_new:
            return False
        self._seen.add(decision)
        found = self._tangent(decision)
        self._costs.learn_curvature(origin, found)
        self._costs.learn_spread(origin, found)
        if restarts or found.value < origin.value:
            self._current, self._failures = found, 0
        if found.value < self._best.value and self._state.offer(decision):
            self._best = found
            return True
        return False

    def _restart_direction(self) -> Array:
        """For a quadratic, the mixture of two gradients is the gradient at the same mixture of their points."""
        best, relaxed = self._best, self._relaxed
        share, exponent = self._state.generator.random(2)
        point = (1 - share) * best.point + share * relaxed.point
        gradient = (1 - share) * best.gradient + share * relaxed.gradient
        return self._direction(point, gradient, _RESTART_NOISE**exponent)

    def _direction(self, point: Array, gradient: Array, times: float = 1.0) -> Array:
        """The secant costs at `point`, with `times` the present noise."""
        draws = self._state.generator.standard_normal(len(point))
        costs = self._costs.at(point, gradient) + times * self._noise * self._costs.spread(gradient) * draws
        return np.where(self._keeps_sign & (gradient >= 0), np.maximum(costs, 0.0), costs)

    def _tangent(self, point: Array) -> Tangent:
        assert self._model.subgradient
        self._state.clock.check()
        self.scores += 1
        value, gradient = self._model.subgradient(point)
        # An oracle or a user's function may write its next gradient into the same array.
        return Tangent(point, value, gradient.copy())
