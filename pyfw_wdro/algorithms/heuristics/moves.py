"""Local search on a set that has moves of its own, such as 2-opt and Or-opt on tours."""

import math
from dataclasses import dataclass
from itertools import islice

import numpy as np

from pyfw_wdro.algorithms.base import Algorithm
from pyfw_wdro.algorithms.heuristics.secant_costs import SecantCosts, Tangent
from pyfw_wdro.algorithms.incumbent import VertexPool
from pyfw_wdro.algorithms.model import Model
from pyfw_wdro.algorithms.state import CUT_SHORT, SolveState
from pyfw_wdro.arrays import Array, rounding_error
from pyfw_wdro.linear.constraints import HasRows
from pyfw_wdro.linear.formulation import Rows
from pyfw_wdro.sets.moves import HasMoves
from pyfw_wdro.sets.protocols import constraints_of, without_constraints

_LATEST_SHARE = (
    0.3  # of the latest gradient in the running mean; less is steadier at a kink, and slower to follow
)
_NOISE = 0.01, 1.0  # the least and the most, as multiples of each cost's spread
# A row's penalty grows by the first factor while the row is violated, and decays by the second while it is met.
_GROWTH, _DECAY = 2.0, 0.85


@dataclass(frozen=True)
class MoveSearch(Algorithm):
    """Iterated local search. The set's own search on linear costs proposes a solution, and moves then improve it on
    the true objective.

    It needs no incumbent. Effort is counted in rounds and in scores, never in seconds, so that a seed fixes the answer.
    """

    patience: float = 0.2  # rounds without a better incumbent that end it, for each element of a solution
    least_patience: int = 5
    first_effort: float = 10.0  # of the set's search, for the first proposal
    effort: float = 1.0  # and for each later one
    candidates: int = 12  # moves of a proposal that are scored in vain before it is left
    last_candidates: int = 200  # likewise, of the best solution at the end
    work: float = 3e6  # of all the scores, in the units of `Model.evaluation_cost`
    least_scores: int = 60  # however expensive they are

    def describe(self) -> str:
        return "local search by the set's own moves, screened by the subgradient"

    def unsupported(self, model: Model) -> str | None:
        if not isinstance(without_constraints(model.feasible), HasMoves):
            return "the set has no moves"
        return "the gradient may be noisy" if model.subgradient is None else None

    def run(self, model: Model, state: SolveState) -> None:
        if state.proved or state.status in CUT_SHORT:
            return
        effort = state.options.effort
        scores = effort * max(self.least_scores, self.work / model.evaluation_cost)
        walk = _Walk.begun(model, state, effort * self.first_effort, scores)
        if walk is None:
            return
        patience, stale = max(self.least_patience, effort * self.patience * walk.current.point.sum()), 0
        while stale < patience and walk.scores_left > 0 and not state.proved:
            before = state.best.value
            walk.propose(self.effort, self.candidates)
            stale = 0 if state.best.value < before else stale + 1
        if state.can_improve:
            walk.polish(math.ceil(effort * self.last_candidates))


class _Walk:
    """`current` is the latest solution. It is one of the set without its constraints, and may violate them."""

    def __init__(self, model: Model, state: SolveState, moves: HasMoves, start: Array, scores: float) -> None:
        self._model, self._state, self._moves, self.scores_left = model, state, moves, scores
        self._best: Tangent | None = None
        self.current = self._scored(start)
        self._mean_gradient, self._secant = self.current.gradient, SecantCosts(start)
        self._seen, self._penalties = VertexPool(len(start)), _Penalties(model)
        self._penalties.update(self.current)

    @classmethod
    def begun(cls, model: Model, state: SolveState, effort: float, scores: float) -> "_Walk | None":
        """At the incumbent, or else at the set's answer to the mean costs. None if that search finds nothing."""
        moves, best = without_constraints(model.feasible), state.best
        assert isinstance(moves, HasMoves)
        if best.value < math.inf:
            return cls(model, state, moves, best.decision, scores)
        costs = model.structure.mean_costs
        start = moves.searched(
            np.zeros(moves.dimension) if costs is None else costs, None, 0, state.generator
        )
        if start is not None:
            best.hold(start)
        if costs is None and start is not None:
            assert model.subgradient
            costs = model.subgradient(start)[1]
        if costs is not None:
            start = moves.searched(costs, start, effort, state.generator)
        return None if start is None else cls(model, state, moves, start, scores)

    def propose(self, effort: float, candidates: int) -> None:
        """Search from the best solution on noisy linear costs, and descend from what that finds."""
        origin, generator = self._best or self.current, self._state.generator
        noise = math.exp(generator.uniform(*np.log(_NOISE))) * generator.standard_normal(len(origin.point))
        costs = self._mean_gradient + noise * self._secant.spread(origin.gradient) + self._penalties.costs
        proposal = self._moves.searched(costs, origin.point, effort, generator)
        if proposal is None:
            return
        is_new = proposal not in self._seen
        self._seen.add(proposal)
        self._go_to(self._scored(proposal))
        self._mean_gradient = self._mean_gradient + _LATEST_SHARE * (
            self.current.gradient - self._mean_gradient
        )
        self._penalties.update(self.current)
        while is_new and self._move(self._secant.at(self.current.point, self.current.gradient), candidates):
            pass

    def polish(self, candidates: int) -> None:
        """Descend from the best solution, by the subgradient alone. On a convex objective that hides no move."""
        assert self._best
        self.current, self.scores_left = self._best, max(self.scores_left, 0) + candidates / 10
        while self._move(self.current.gradient, candidates):
            pass

    def _move(self, costs: Array, candidates: int) -> bool:
        """Take the first move that helps, in the order of `costs`, and say whether there was one."""
        model, (point, value, gradient) = self._model, self.current
        if not self._is_feasible(point):
            return False
        # Moves that violate a constraint cost no score, so more of them may be looked at.
        for neighbour in islice(self._moves.neighbours(point, costs), 5 * candidates):
            self._state.clock.check()
            step = neighbour - point
            if candidates <= 0 or self.scores_left <= 0 or (model.convex and costs @ step >= 0):
                break
            # The subgradient inequality rules the move out.
            if model.convex and gradient @ step >= -rounding_error(0.0, gradient, step):
                continue
            if self._is_feasible(neighbour):
                candidates, self.scores_left = candidates - 1, self.scores_left - 1
                if model.value(neighbour) < value and (found := self._scored(neighbour)).value < value:
                    self._go_to(found)
                    return True
        return False

    def _go_to(self, found: Tangent) -> None:
        self._secant.learn_curvature(self.current, found)
        self._secant.learn_spread(self.current, found)
        self.current = found

    def _is_feasible(self, solution: Array) -> bool:
        feasible = self._model.feasible
        return not constraints_of(feasible) or feasible.checked(solution) is not None

    def _scored(self, solution: Array) -> Tangent:
        """Evaluate `solution`, and offer it if it is the best so far."""
        state = self._state
        assert self._model.subgradient
        if state.best.value == math.inf:
            state.best.hold(solution)
        state.clock.check()
        self.scores_left -= 1
        value, gradient = self._model.subgradient(solution)
        # An oracle or a user's function may write its next gradient into the same array.
        found = Tangent(solution, value, gradient.copy())
        if (self._best is None or value < self._best.value) and self._is_feasible(solution):
            self._best = found
            state.offer(solution)
        return found


class _Penalties:
    """Lagrange multipliers that steer the set's search towards the linear constraints, which it does not know."""

    def __init__(self, model: Model) -> None:
        feasible = model.feasible
        linear = [each for each in constraints_of(feasible) if isinstance(each, HasRows)]
        self._rows = Rows.stacked([each.rows(feasible.shape) for each in linear])
        self._multipliers = np.zeros(len(self._rows.lower))  # positive against the upper end of a row
        self.costs = np.zeros(feasible.dimension)

    def update(self, latest: Tangent) -> None:
        """A penalty starts at a tenth of the typical cost of an element, for its row's largest coefficient."""
        rows, multipliers = self._rows, self._multipliers
        if not len(multipliers):
            return
        violated = rows.excess(latest.point) > rows.allowance(latest.point)
        signs = np.where(rows.activity(latest.point) > rows.upper, 1.0, -1.0)
        first = 0.1 * (float(np.median(np.abs(latest.gradient[latest.point != 0]))) or 1.0) / rows.sizes()
        raised = signs * np.maximum(_GROWTH * signs * multipliers, first)
        self._multipliers = np.where(violated, raised, _DECAY * multipliers)
        self.costs = rows.transposed_times(self._multipliers, len(self.costs))
