"""The oracle for a random right-hand side or technology matrix, under which the loss is convex in the scenario.

It alternates between the multiplier that spends the budget on the known pieces, and a search for missing pieces.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pyfw_wdro.arrays import Array, Shape
from pyfw_wdro.losses.protocols import Increasing
from pyfw_wdro.losses.two_stage import FlatRecourse
from pyfw_wdro.oracles.base import DiscreteDistribution, Evaluation, Oracle, infinite_at
from pyfw_wdro.oracles.wasserstein.multiplier import MultiplierSearch, Response, best_response
from pyfw_wdro.oracles.wasserstein.recourse.inner import InnerProblems, Moves
from pyfw_wdro.oracles.wasserstein.recourse.pool import PoolSearch
from pyfw_wdro.oracles.wasserstein.recourse.recession import Recession, check_corners, recession_of
from pyfw_wdro.oracles.wasserstein.recourse.separable import EveryPiece
from pyfw_wdro.oracles.wasserstein.recourse.vertices import VertexSearch
from pyfw_wdro.scenarios.base import RowIndices, Scenarios
from pyfw_wdro.scenarios.kept import Kept, restarting
from pyfw_wdro.scenarios.tails import tail_shares
from pyfw_wdro.transport.ball import TransportBall
from pyfw_wdro.transport.projection import ACCURACY

# Moves are found this far above the multiplier, so that rounding cannot start an unbounded move of zero gain.
_MARGIN = 1e-12
# The search ends once a round gains less than this share of `u·ρ`: between two steps of a method, and for a score.
_ROUGH, _FINE = 1e-3, 1e-9
_ROUGH_ROUNDS, _FINE_ROUNDS = 3, 200
_ESCAPING_SHARE = 1e-10  # of an atom; a cut misses the supremum by about this share of the recourse's cost
_REMEMBERED = 8  # evaluations
TITLES: dict[type[InnerProblems], str] = {
    EveryPiece: "the best move on each piece of the recourse, number by number",
    VertexSearch: "a search over the dual vertices, checked against all the vertices of each scenario's moves",
    PoolSearch: "a search over the pool of dual vertices, which gives an estimate from below",
}


class _Found(NamedTuple):
    """A worst case on the known pieces."""

    response: Response
    floor: float  # the least multiplier
    escape: Array  # (D,): where unspent budget goes at that multiplier, as a move of length 1


class RecourseOracle(Oracle):
    """`kind` says how the inner problems are solved. `effort` is that of a proof, as a multiple of the default."""

    takes_batches = False
    loss: FlatRecourse

    def __init__(
        self,
        data: Scenarios,
        shape: Shape,
        generator: np.random.Generator,
        ball: TransportBall,
        kind: type[InnerProblems],
        effort: float,
    ) -> None:
        super().__init__(data, shape, generator)
        self.ball, self._kind, self._effort, self.title = ball, kind, effort, TITLES[kind]
        self.exact = kind is not PoolSearch
        self.estimator = "exact" if self.exact else "tilted"
        self._factors = self.loss.tail.factors if self.loss.tail else (1.0,)
        # A multiplier, its moves and their proof hold only together with the pieces on which they were found.
        self._inner: Kept[InnerProblems] = Kept(essential=True)
        self._latest: tuple[bytes, _Found] | None = None
        self._evaluations: dict[bytes, Evaluation] = {}

    def evaluate(
        self, z: Array, rows: RowIndices = None, multiplier: float | None = None, smoothing: float = 0.0
    ) -> Evaluation:
        def evaluation() -> Evaluation:
            return self._evaluation(z, self._settled(z, multiplier), multiplier)

        if multiplier is not None:
            return restarting(evaluation)
        if z.tobytes() not in self._evaluations:
            kept = list(self._evaluations.items())[1 - _REMEMBERED :]
            self._evaluations = dict([*kept, (z.tobytes(), restarting(evaluation))])
        found = self._evaluations[z.tobytes()]
        return replace(found, grad_z=found.grad_z.copy())

    def rough_value(self, z: Array) -> float:
        found = restarting(lambda: self._searched(z, None, _ROUGH, 0))
        return found.response.value(self.ball.budget, 0.0)

    def worst_case(self, z: Array) -> DiscreteDistribution:
        return self._distribution(z, self._settled(z, None))

    def likely_worst_case(self, z: Array) -> DiscreteDistribution:
        is_known = self._latest and self._latest[0] == z.tobytes()
        found = (
            self._latest[1] if self._latest and is_known else self._searched(z, None, _ROUGH, _ROUGH_ROUNDS)
        )
        return self._distribution(z, found)

    def turns_negative(self, z: Array) -> bool:
        if not self.data.local or self.data.lowest.min() < 0 or isinstance(self.loss, Increasing):
            return False
        origins, _, shifts = self.likely_worst_case(z)
        return bool((self.data.all_points[origins] + shifts).min() < 0)

    def _settled(self, z: Array, multiplier: float | None) -> _Found:
        """Search until nothing more is found, and then prove that if it can be done."""
        self.data.each(self._widen, z)
        for _ in range(_FINE_ROUNDS):
            found = self._searched(z, multiplier, _FINE, _FINE_ROUNDS)
            if not self.exact or not self.is_proved:
                return found
            gains = [self.data.each(self._prove, z, u) for u in self._inner_multipliers(found.response.u)]
            if any(gain is None for of_parts in gains for gain in of_parts):
                break
            if self._is_negligible(float(np.sum(np.array(gains) @ self.data.part_weights)), found, _FINE):
                return found
        self.is_proved = False
        return found

    def _searched(self, z: Array, multiplier: float | None, tolerance: float, rounds: int) -> _Found:
        found = self._on_known_pieces(z, multiplier)
        for _ in range(rounds if self._kind is not EveryPiece else 0):
            gain = sum(
                self.data.average(self._improve, z, u) for u in self._inner_multipliers(found.response.u)
            )
            if gain > 0:
                found = self._on_known_pieces(z, multiplier)
            if self._is_negligible(gain, found, tolerance):
                break
        self._latest = (z.tobytes(), found) if multiplier is None else None
        return found

    def _is_negligible(self, gain: float, found: _Found, tolerance: float) -> bool:
        response = found.response
        return self._factors[-1] * gain <= tolerance * response.u * self.ball.budget + 1e-12 * abs(
            response.gain
        )

    def _inner_multipliers(self, u: float) -> list[float]:
        """A scenario whose loss counts `factor` times moves as it would at the multiplier `u/factor`."""
        return [max(u * (1 + _MARGIN) / factor, 1e-150) for factor in self._factors if factor]

    def _on_known_pieces(self, z: Array, multiplier: float | None) -> _Found:
        ball, (rate, escape) = self.ball, max(self.data.each(self._escape, z), key=lambda each: each[0])
        floor = rate * self._factors[-1]

        def respond(u: float) -> Response:
            masses, outcomes = self._masses(z, u)
            factors = np.array([factor for factor in self._factors if factor])
            gain, cost = (
                np.vecdot(masses, outcomes[..., 0]) @ factors,
                np.vecdot(masses, outcomes[..., 1]).sum(),
            )
            # Budget that is left at the least multiplier escapes, at that rate.
            return Response(u, float(gain + floor * (ball.budget - cost)), float(cost), np.zeros(0), math.nan)

        if multiplier is not None:
            if multiplier < floor or (not multiplier and ball.order == 2):
                raise infinite_at(multiplier)
            return _Found(respond(multiplier), floor, escape)
        guess = floor or (self._latest[1].response.u if self._latest else 0.0)
        if guess <= 1e-6 * (first_guess := self._first_guess(z)):
            guess = floor or first_guess
        search = MultiplierSearch(accuracy=2 * _MARGIN)
        if ball.order == 1 and ball.projection:
            search = MultiplierSearch(accuracy=ACCURACY, pole=floor * (1 - 1e-9), stride=0.5)
        return _Found(best_response(respond, ball.budget, floor, guess, 0.1 * _FINE, search), floor, escape)

    def _first_guess(self, z: Array) -> float:
        lipschitz = max(self.data.each(self._lipschitz, z)) * self.ball.leverage(self.loss.tail)
        return self.ball.best_multiplier(lipschitz) or 1.0

    def _masses(self, z: Array, u: float) -> tuple[Array, Array]:
        """For the body and any tail: the probability (branches, N) of each scenario there, and its value and cost."""
        data, tail = self.data, self.loss.tail
        outcomes = np.array([data.joined(self._outcomes, z, each) for each in self._inner_multipliers(u)])
        if tail is None:
            return data.weights[None], outcomes
        heights = np.array(self._factors)[-len(outcomes) :, None] * outcomes[..., 0] - u * outcomes[..., 1]
        gains = heights[-1] - heights[0] if tail.mean else heights[-1]
        in_tail = tail_shares(gains, tail.level, data.relative_weights)[0]
        return (data.weights * np.array([1 - in_tail, in_tail]))[-len(outcomes) :], outcomes

    def _branches(self, z: Array, found: _Found) -> list[tuple[float, float, Array]]:
        """The parts of the worst case: how much the loss counts in each, its inner multiplier, and its masses (N,)."""
        factors = [factor for factor in self._factors if factor]
        return [
            (factor, inner, share * masses)
            for share, u in found.response.mixture
            for factor, inner, masses in zip(
                factors, self._inner_multipliers(u), self._masses(z, u)[0], strict=True
            )
        ]

    def _evaluation(self, z: Array, found: _Found, multiplier: float | None) -> Evaluation:
        """From linear programs at the atoms, so that the value and the gradient belong to one distribution."""
        response, left = found.response, self.ball.budget - found.response.cost
        sums = np.zeros(1 + len(z))
        for factor, inner, masses in self._branches(z, found):
            sums += factor * self.data.total(self._value_and_gradient, z, inner, split=masses)
        if multiplier is not None:
            sums[0] += multiplier * left
        elif left > 0 and found.floor:
            ray = self.loss.solver.solve(z, found.escape[None], scale=0.0)
            sums += left * self._factors[-1] * np.r_[ray.values, ray.grad_z[0]]
        return Evaluation(float(sums[0]), sums[1:], response.u, left)

    def _distribution(self, z: Array, found: _Found) -> DiscreteDistribution:
        nominal, branches = self._nominal_distribution(), self._branches(z, found)
        parts = [
            nominal._replace(weights=masses, shifts=self._best(self.data, z, u).shifts)
            for _, u, masses in branches
        ]
        # A body that does not count stays where it is.
        if not self._factors[0]:
            parts.append(nominal._replace(weights=nominal.weights - sum(part.weights for part in parts)))
        moved = _merged(DiscreteDistribution.mixed([(1.0, part) for part in parts]))
        left = self.ball.budget - found.response.cost
        if left <= 0 or not found.floor:
            return moved
        return moved.escaping(int(moved.weights.argmax()), left * found.escape, _ESCAPING_SHARE)

    # The methods below run where the scenarios lie.

    def _problems(self, part: Scenarios, z: Array) -> InnerProblems:
        known, loss = self._inner.value, self.loss
        if known and np.array_equal(known.z, z):
            return known
        centre = part.mean_of(None)
        if known and not loss.stage.slopes_depend_on_decision:
            recession = known.recession
        elif self.ball.order == 2 and isinstance(loss, Increasing) and self._kind is PoolSearch and known:
            recession = Recession(np.array([[0.0], [1.0]]) + 0 * centre, np.zeros((0, loss.width)))
        else:
            recession = recession_of(loss, self.ball, z, centre)
        check_corners(loss, self.ball, z, centre, recession)
        self._inner.value = problems = self._kind(part, self.ball, z, recession, known)
        return problems

    def _best(self, part: Scenarios, z: Array, u: float) -> Moves:
        return self._problems(part, z).best(u)

    def _outcomes(self, part: Scenarios, z: Array, u: float) -> Array:
        return np.column_stack(self._best(part, z, u)[:2])

    def _escape(self, part: Scenarios, z: Array) -> tuple[float, Array]:
        return self._problems(part, z).escape() if self.ball.order == 1 else (0.0, np.zeros(self.loss.width))

    def _lipschitz(self, part: Scenarios, z: Array) -> float:
        return float(self.ball.dual_norms(self._problems(part, z).recession.slopes).max(initial=0.0))

    def _improve(self, part: Scenarios, z: Array, u: float) -> float:
        return self._problems(part, z).improve(u)

    def _widen(self, part: Scenarios, z: Array) -> None:
        self._problems(part, z).widen()

    def _prove(self, part: Scenarios, z: Array, u: float) -> float | None:
        return self._problems(part, z).prove(u, self._effort)

    def _value_and_gradient(self, part: Scenarios, z: Array, u: float, masses: Array) -> Array:
        points = part.all_points + self._best(part, z, u).shifts
        points = points.clip(*self.ball.support) if self.ball.support else points
        return np.r_[masses @ self.loss.values(z, points), masses @ self.loss.grad_z(z, points)]


def _merged(distribution: DiscreteDistribution) -> DiscreteDistribution:
    """With one atom for those of a scenario that make the same move, up to rounding, and in the order of their rows."""
    origins, weights, shifts = distribution.by_origin()
    differs = (np.abs(np.diff(shifts, axis=0)) > 1e-4 * np.abs(shifts[1:])).any(axis=1)
    firsts = np.flatnonzero(np.r_[True, differs | (np.diff(origins) > 0)])
    totals = np.add.reduceat(weights, firsts)
    return DiscreteDistribution(
        origins[firsts], totals, np.add.reduceat(weights[:, None] * shifts, firsts) / totals[:, None]
    )
