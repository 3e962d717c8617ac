"""Local search on a set that has moves of its own, such as 2-opt and Or-opt on tours."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count, islice

import numpy as np

from pyfw_wdro.algorithms.base import Algorithm
from pyfw_wdro.algorithms.heuristics.secant_costs import SecantCosts, Tangent
from pyfw_wdro.algorithms.incumbent import VertexPool
from pyfw_wdro.algorithms.model import Model
from pyfw_wdro.algorithms.state import CUT_SHORT, Minorant, SolveState
from pyfw_wdro.arrays import Array, rounding_error
from pyfw_wdro.linear.constraints import HasRows
from pyfw_wdro.linear.formulation import Rows
from pyfw_wdro.sets.moves import HasMoves
from pyfw_wdro.sets.protocols import HasProbes, constraints_of, without_constraints

# Of the latest tangent in the running mean. Less is steadier at a kink, and slower to follow the search.
_LEAST_SHARE = 0.1
_NOISE = 0.01, 1.0  # the least and the most, as multiples of each cost's spread
_ROUND_COST = 0.2  # for each coordinate and without the scores, in the units of `Model.evaluation_cost`
_LOOKS = 10  # moves that a descent may screen for each that it may score
# A row's penalty grows by the first factor while the row is violated, and decays by the second while it is met.
_GROWTH, _DECAY = 2.0, 0.85


@dataclass(frozen=True)
class MoveSearch(Algorithm):
    """Iterated local search on the true objective. It needs no incumbent.

    In each round the set's own search on linear costs proposes a solution, and single moves then improve it. Effort is
    counted in rounds and in scores, never in seconds, so that a seed fixes the answer.
    """

    patience: float = 0.2  # rounds without a better incumbent that end it, for each element of a solution
    least_patience: int = 5
    # Rounds that may look for a solution within the constraints. After them, that is left to the tree.
    rounds_for_a_first: int = 60
    first_effort: float = 10.0  # of the set's search, for the first proposal
    effort: float = 0.5  # and for each later one
    scores: int = 15  # of moves, in the descent from each proposal
    last_scores: int = 200  # and in the last descent, from the best solution
    rounds_per_bound: int = 25  # a bound takes as long as a few rounds, and a stop keeps only the latest
    # Of all the scores, and again of all the rounds, in the units of `Model.evaluation_cost`.
    work: float = 3e6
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
        effort, best = state.options.effort, state.best
        scores = effort * max(self.least_scores, self.work / model.evaluation_cost)
        walk = _Walk.begun(model, state, effort * self.first_effort)
        if walk is None:
            return
        patience = max(self.least_patience, effort * self.patience * walk.current.point.sum())
        last_round = patience if best.value < math.inf else self.rounds_for_a_first
        most_rounds = max(self.least_patience, effort * self.work / (_ROUND_COST * model.feasible.dimension))
        if state.options.lifts_effort(state.clock.remaining):
            most_rounds = math.inf
        for done in count():
            if done % self.rounds_per_bound == 0:
                walk.bound()
            if done >= min(last_round, most_rounds) or walk.scores >= scores or state.proved:
                break
            before = best.value
            walk.propose(self.effort, self.scores)
            if best.value < before:  # a search that still gains late deserves more patience
                last_round = done + max(patience, effort * done)
        if state.can_improve and not state.proved:
            walk.polish(min(scores, effort * self.last_scores))
        walk.bound()


class _Walk:
    """`current` is the latest solution. It is one of the set without its constraints, and may violate them."""

    def __init__(self, model: Model, state: SolveState, moves: HasMoves, start: Array) -> None:
        self._model, self._state, self._moves, self.scores = model, state, moves, 0
        self._best: Tangent | None = None
        self.current = self._scored(start)
        self._mean = _MeanTangent(self.current)
        self._secant, self._highest = SecantCosts(start), -math.inf
        self._seen, self._penalties = VertexPool(len(start)), _Penalties(model)
        self._penalties.update(self.current)

    @classmethod
    def begun(cls, model: Model, state: SolveState, effort: float) -> "_Walk | None":
        """At the incumbent, or else at the set's answer to the mean costs. None if that search finds nothing."""
        moves, best = without_constraints(model.feasible), state.best
        assert isinstance(moves, HasMoves)
        if best.value < math.inf:
            return cls(model, state, moves, best.decision)
        mean_costs = model.structure.mean_costs
        costs = np.zeros(model.feasible.dimension) if mean_costs is None else mean_costs
        start = moves.searched(costs, None, 0, state.generator)
        if start is not None:
            best.hold(start)
            if mean_costs is None:
                assert model.subgradient
                costs = model.subgradient(start)[1]
        start = moves.searched(costs, start, effort, state.generator)
        return None if start is None else cls(model, state, moves, start)

    def propose(self, effort: float, scores: float) -> None:
        """Search from the best solution on noisy linear costs, and descend from what that finds."""
        origin, generator = self._best or self.current, self._state.generator
        noise = math.exp(generator.uniform(*np.log(_NOISE))) * generator.standard_normal(len(origin.point))
        costs = self._mean_costs() + noise * self._secant.spread(origin.gradient) + self._penalties.costs
        proposal = self._moves.searched(costs, origin.point, effort, generator)
        if proposal is None:
            return
        self._go_to(self._scored(proposal))
        self._mean.add(self.current)
        self._penalties.update(self.current)
        if proposal not in self._seen:
            self._seen.add(proposal)
            steady = self._mean_costs()
            self._descend(lambda at: steady + self._secant.at(at.point, at.gradient), scores)

    def polish(self, scores: float) -> None:
        """Descend from the best solution, in the order of the subgradient alone."""
        assert self._best
        self.current = self._best
        self._descend(lambda at: at.gradient, scores)

    def bound(self) -> None:
        """The mean tangent is nowhere above a convex objective, so what the set proves of it is a bound."""
        state, (offset, slope) = self._state, self._mean.minorant
        if self._model.convex and isinstance(self._moves, HasProbes) and not state.proved:
            least = self._moves.least_with_each(slope)
            bound = offset + float(least.min()) - rounding_error(offset, slope, self.current.point)
            state.raise_bound(bound, "the mean tangent of the local search")
            if bound > self._highest:
                self._highest, state.minorant = bound, self._mean.minorant

    def _mean_costs(self) -> Array:
        return self._secant.at(self._mean.point, self._mean.minorant.slope)

    def _descend(self, costs_at: Callable[[Tangent], Array], scores: float) -> None:
        """Take the first move that helps, in the order of the costs, until none does or `scores` are spent."""
        last = self.scores + scores
        while self.scores < last and self._is_feasible(self.current.point):
            for neighbour in self._screened(costs_at(self.current), math.ceil(_LOOKS * scores)):
                found = self._scored(neighbour)
                if found.value < self.current.value:
                    self._go_to(found)
                    break
                if self.scores >= last:
                    return
            else:
                return

    def _screened(self, costs: Array, looks: int) -> Iterator[Array]:
        """Those of the `looks` cheapest neighbours that are feasible, and pass the subgradient inequality."""
        convex, (point, _, gradient) = self._model.convex, self.current
        for neighbour in islice(self._moves.neighbours(point, costs, only_cheaper=convex), looks):
            self._state.clock.check()
            if not (convex and gradient @ (neighbour - point) >= 0) and self._is_feasible(neighbour):
                yield neighbour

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
        self.scores += 1
        value, gradient = self._model.subgradient(solution)
        # An oracle or a user's function may write its next gradient into the same array.
        found = Tangent(solution, value, gradient.copy())
        if (self._best is None or value < self._best.value) and self._is_feasible(solution):
            self._best = found
            state.best.offer(solution, value if self._model.exact else None)
        return found


class _MeanTangent:
    """A running mean of tangents and of their points. At a kink it is a better guide than any one of them."""

    def __init__(self, first: Tangent) -> None:
        self.point, self.minorant, self._count = first.point, Minorant.touching(*first), 1

    def add(self, tangent: Tangent) -> None:
        self._count += 1
        share, (offset, slope) = max(1 / self._count, _LEAST_SHARE), self.minorant
        latest = Minorant.touching(*tangent)
        self.point = self.point + share * (tangent.point - self.point)
        self.minorant = Minorant(
            offset + share * (latest.offset - offset), slope + share * (latest.slope - slope)
        )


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
