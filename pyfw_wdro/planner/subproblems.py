"""A problem with a two-stage loss, in the form that Benders decomposition takes."""

import math
from abc import abstractmethod

import numpy as np

from pyfw_wdro.algorithms.subproblems import Cuts, FixedScenarios, MovedScenarios, Subproblems, Weighing
from pyfw_wdro.ambiguity.protocols import MovesScenarios, Nominal
from pyfw_wdro.ambiguity.reweighting.base import FittedReweighting
from pyfw_wdro.arrays import BLOCK, Array, Indices, Mask, blocks
from pyfw_wdro.errors import NoRecourseError
from pyfw_wdro.linear.formulation import Formulation
from pyfw_wdro.losses.two_stage import IntegerRecourse, TwoStageLoss, is_open, shown
from pyfw_wdro.oracles.base import DiscreteDistribution, Oracle
from pyfw_wdro.oracles.reweighted import ReweightedOracle
from pyfw_wdro.oracles.worst_weights import NominalWeights, WorstWeights
from pyfw_wdro.problem import Problem
from pyfw_wdro.recourse.extensive import ScenarioProgram
from pyfw_wdro.scenarios.base import Scenarios
from pyfw_wdro.scenarios.tails import tail_shares
from pyfw_wdro.sets.protocols import formulation_of
from pyfw_wdro.transport.ball import TransportBall

# More groups need fewer rounds, and give a larger master problem. Within these limits, there are as many as make a
# solve of the master take about as long as the scenarios do.
_FEWEST_GROUPS, _MOST_GROUPS, _MOST_GROUPS_IN_A_TREE = 30, 400, 64
_COST_PER_ENTRY = 2  # microseconds that the master problem takes for each entry of one round's cuts
_CANCELLED = 1e-12  # a slope below this share of the first-stage cost is 0, as in `linear.certificate`
_MOST_FEASIBILITY_CUTS = 20  # in one round
# Integer programs are searched in batches, and the work ends after any of them that shows the decision to lose.
_SEARCH_BATCHES, _SHORTEST_BATCH = 8, 8


def subproblems_of(problem: Problem, oracle: Oracle) -> Subproblems | None:
    """None unless the loss is a two-stage program, and the cuts of single scenarios may be seen."""
    data, fitted = problem.data, problem.fitted
    if not isinstance(data.loss, TwoStageLoss) or data.federated:
        return None
    data.loss.forget()
    data.renew_remote_losses()
    if isinstance(fitted, Nominal):
        return _Reweighted(problem, NominalWeights(data.weights))
    if isinstance(fitted, FittedReweighting):
        return _Reweighted(problem, fitted.worst_weights)
    return _Moved(problem, oracle, fitted.ball) if isinstance(fitted, MovesScenarios) else None


class _OfProblem(Subproblems):
    """Sums the cuts of single scenarios over runs of neighbouring ones."""

    def __init__(self, problem: Problem) -> None:
        data = self._data = problem.data
        assert isinstance(data.loss, TwoStageLoss)
        self._loss, self._size = data.loss, problem.domain.dimension
        self.is_integer, self.cost = data.loss.stage.has_integers, 200 + data.count * data.loss.program_cost
        self.count = data.count
        costs = np.abs(np.r_[data.loss.first_stage, data.loss.stage.costs])
        self.least_cost = float(costs[costs > 0].min()) if costs.any() else 0.0
        first = formulation_of(problem.domain) if not problem.domain.convex else None
        self._binary = (
            (first.integer & (first.lower >= 0) & (first.upper <= 1))[: self._size] if first else None
        )
        affordable = round(self.cost / (_COST_PER_ENTRY * self._size))
        self._group_count = min(
            data.count,
            _MOST_GROUPS if first is None else _MOST_GROUPS_IN_A_TREE,
            max(_FEWEST_GROUPS, affordable),
        )

    def no_recourse(self) -> Exception:
        return NoRecourseError(
            f"No decision has a feasible recourse in every scenario{self._reach}. The recourse program last had no "
            f"solution in the scenario {shown(self._last_infeasible())}. {self._remedy}"
        )

    _reach, _remedy = "", "Give each shortfall a column with a price."

    @abstractmethod
    def _last_infeasible(self) -> Array: ...

    def sample(self, count: int) -> ScenarioProgram | None:
        data = self._data
        if not data.local:
            return None
        points, weights = data.spaced(count) if count > 1 else (data.mean_of(None)[None], None)
        return self._loss.program(
            points, np.full(len(points), 1 / len(points)) if weights is None else weights / weights.sum()
        )

    def _summed(self, z: Array, outcomes: Array, coefficients: Array, usage: Array, groups: Indices) -> Cuts:
        """`outcomes` has the value, the bound and the gradient of each atom, and `groups` rises from 0 without gaps."""
        firsts = np.flatnonzero(np.diff(groups, prepend=-1))
        sums = np.add.reduceat(coefficients[:, None] * outcomes, firsts)
        usage, slopes = np.add.reduceat(usage, firsts), sums[:, 2:]
        # Rounding in the worst weights must not overspend a budget, or the master problem would be unbounded.
        totals = usage.sum(axis=0)
        usage /= np.where(self.is_signed, np.maximum(totals, 1.0), totals)
        # What is left where the first-stage cost and the recourse cancel would void the bound on an unbounded variable.
        first_stage = np.outer(np.add.reduceat(coefficients, firsts), self._loss.first_stage)
        slopes[np.abs(slopes) <= _CANCELLED * np.abs(first_stage)] = 0.0
        return Cuts(float(sums[:, 0].sum()), sums[:, 1] - slopes @ z, slopes, usage)


class _Reweighted(_OfProblem, FixedScenarios):
    """The scenarios as they are, followed by any that the set adds."""

    def __init__(self, problem: Problem, worst: WorstWeights) -> None:
        super().__init__(problem)
        data, tail = problem.data, problem.data.loss.tail
        self._oracle = ReweightedOracle(data, problem.domain.shape, np.random.default_rng(0), worst)
        self._worst, self._parts = worst, [data, worst.extra] if worst.extra else [data]
        self.count, self.is_linear = sum(part.count for part in self._parts), not (worst.radius or tail)
        # A set whose constraints are not sums over the scenarios has cuts only for all of them together.
        self._is_separable = worst.budgets is not None
        self.is_signed = np.array(
            [*(worst.budgets or ()), *[False] * bool(tail)] if self._is_separable else [], bool
        )
        self.infeasible_row = 0

    def cuts(self, z: Array) -> Cuts:
        outcomes = self._outcomes(z)
        if len(infeasible := np.flatnonzero(outcomes[:, 0] == math.inf)):
            self.infeasible_row = int(infeasible[outcomes[infeasible, 1].argmax()])
            return _feasibility_cuts(z, outcomes[infeasible])
        coefficients, usage, groups = self.weigh(outcomes[:, 0])
        return self._summed(z, outcomes, coefficients, usage, groups * self._group_count // self.count)

    def weigh(self, values: Array, least_weight: float = 0.0) -> Weighing:
        weights, coefficients = self._oracle.weigh(values)
        if not self._is_separable:
            return Weighing(coefficients, np.zeros((self.count, 0)), np.zeros(self.count, np.int64))
        is_kept = (weights >= least_weight) | (not self._worst.radius)
        weights, coefficients = weights * is_kept, coefficients * is_kept
        usage, tail = self._worst.usage(weights), self._loss.tail
        if tail:
            usage = np.column_stack([usage, (coefficients - tail.mean * weights) / tail.weight])
        return Weighing(coefficients, usage, np.arange(self.count))

    def whole(self) -> ScenarioProgram | None:
        if not self._data.local:
            return None
        points = np.vstack([part.all_points for part in self._parts])
        return self._loss.program(points, np.pad(self._data.weights, (0, self.count - self._data.count)))

    def integer_value(self, z: Array, cutoff: float, nodes: float = math.inf) -> tuple[float, float]:
        if not self.is_integer:
            return (self.cuts(z).value,) * 2
        relaxed, figures = self._outcomes(z), self._searched(z, np.arange(0), nodes)
        relaxed = np.where(relaxed[:, 0] == math.inf, math.inf, relaxed[:, 1])
        unsettled = np.flatnonzero(is_open(figures))
        length = (
            max(_SHORTEST_BATCH, math.ceil(len(unsettled) / _SEARCH_BATCHES))
            if cutoff < math.inf
            else self.count
        )
        batches = [unsettled[rows] for rows in blocks(len(unsettled), 1, length)]
        while True:
            bounds = np.maximum(relaxed, figures[:, 1])
            if bounds.max() == math.inf:
                self.infeasible_row = int(bounds.argmax())
                return math.inf, math.inf
            bound = self._objective(bounds)
            if bound >= cutoff or not batches:
                break
            figures = self._searched(z, batches.pop(), nodes)
        is_settled = not is_open(figures).any() or (nodes == math.inf and bound < cutoff)
        value = self._objective(figures[:, 0]) if is_settled else math.inf
        return value, min(value, bound)

    def _objective(self, values: Array) -> float:
        return float(self._oracle.weigh(values)[1] @ values)

    def _outcomes(self, z: Array) -> Array:
        return np.concatenate([part.joined(_outcomes_of_part, z, self._binary) for part in self._parts])

    def _searched(self, z: Array, rows: Indices, nodes: float) -> Array:
        wanted = np.zeros(self.count, bool)
        wanted[rows] = True
        masks = np.split(wanted, [self._data.count])
        found = [
            part.each(_searched_in_part, z, nodes, split=mask)
            for part, mask in zip(self._parts, masks, strict=False)
        ]
        return np.concatenate([piece for pieces in found for piece in pieces])

    def _last_infeasible(self) -> Array:
        wanted = np.split(np.arange(self.count) == self.infeasible_row, [self._data.count])
        found = [part.each(_points_of, split=mask) for part, mask in zip(self._parts, wanted, strict=False)]
        return np.concatenate([piece for pieces in found for piece in pieces])[0]


class _Moved(_OfProblem, MovedScenarios):
    """The atoms of the oracle's worst case. Those of sharded scenarios stay on their workers, and give one cut."""

    _reach = " that the Wasserstein ball reaches"
    _remedy = (
        "Pass a narrower Wasserstein(support=(lower, upper)), or give each shortfall a column with a price."
    )

    def __init__(self, problem: Problem, oracle: Oracle, ball: TransportBall) -> None:
        super().__init__(problem)
        self._oracle, self._ball, self._has_budget = oracle, ball, ball.order < math.inf
        signs = [True] * self._has_budget + [False] * bool(self._loss.tail)
        self.is_signed = np.array(signs if self._data.local else [], bool)
        self._latest: DiscreteDistribution | None = None
        self._infeasible_point = np.zeros(0)

    def cuts(self, z: Array) -> Cuts:
        try:
            if not self._data.local:
                value, slope = self._oracle.subgradient(z)
                return Cuts(value, np.array([value - slope @ z]), slope[None], np.zeros((1, 0)))
            found = self._oracle.likely_worst_case(z)
        except NoRecourseError as error:
            if error.scenario is None:
                raise
            self._infeasible_point = error.scenario
            return _feasibility_cuts(z, _outcomes(self._loss, z, error.scenario[None]))
        if self._has_budget:  # the master problem would be unbounded if the moves overspent by rounding
            spent = float(found.weights @ self._ball.cost_of_shifts(found.shifts)) / self._ball.budget
            found = found._replace(shifts=found.shifts / max(1.0, spent) ** (1 / self._ball.order))
        self._latest = found.by_origin()
        return self._under(z, self._latest)

    def best_decision(self, first: Formulation, start: Array) -> Array | None:
        return self._oracle.best_decision(first, start)

    def quick_cuts(self, z: Array) -> Cuts | None:
        return self._latest and self._under(z, self._latest)

    def _under(self, z: Array, distribution: DiscreteDistribution) -> Cuts:
        (origins, weights, shifts), tail = distribution, self._loss.tail
        points = self._data.all_points[origins] + shifts
        if self._ball.support:
            points = points.clip(*self._ball.support)
        outcomes = _outcomes(self._loss, z, points, self._binary)
        if (infeasible := outcomes[:, 0] == math.inf).any():
            self._infeasible_point = points[infeasible.argmax()]
            return _feasibility_cuts(z, outcomes[infeasible])
        coefficients, usage = weights, np.zeros((len(weights), 0))
        if self._has_budget:
            usage = (weights * self._ball.cost_of_shifts(shifts) / self._ball.budget)[:, None]
        if tail:
            in_tail = weights * tail_shares(outcomes[:, 0], tail.level, weights)[0] / (1 - tail.level)
            coefficients, usage = (
                tail.mean * weights + tail.weight * in_tail,
                np.column_stack([usage, in_tail]),
            )
        return self._summed(z, outcomes, coefficients, usage, origins * self._group_count // self._data.count)

    def _last_infeasible(self) -> Array:
        return self._infeasible_point


def _outcomes(loss: TwoStageLoss, z: Array, points: Array, binary: Mask | None = None) -> Array:
    """A row for each point: the value of its linear relaxation, the bound, and then the gradient in `z`."""
    found = loss.reactions(z, points, binary)
    return np.column_stack([np.maximum(found.values, found.bounds), found.bounds, found.grad_z])


def _outcomes_of_part(part: Scenarios, z: Array, binary: Mask | None) -> Array:
    assert isinstance(part.loss, TwoStageLoss)
    return np.concatenate(
        [_outcomes(part.loss, z, points, binary) for points in part.chunks(size=16 * BLOCK)]
    )


def _searched_in_part(part: Scenarios, z: Array, nodes: float, wanted: Mask) -> Array:
    assert isinstance(part.loss, IntegerRecourse)
    return part.loss.searched(z, part.all_points, wanted, nodes)


def _points_of(part: Scenarios, wanted: Mask) -> Array:
    return part.all_points[wanted]


def _feasibility_cuts(z: Array, outcomes: Array) -> Cuts:
    """The deepest cuts of these infeasible scenarios, with one for each direction."""
    lengths = np.abs(outcomes[:, 2:]).max(axis=1)
    scaled = outcomes[:, 1:] / np.where(lengths > 0, lengths, outcomes[:, 1])[:, None]
    scaled = scaled[np.argsort(-scaled[:, 0])]
    deepest = np.sort(np.unique(scaled[:, 1:].round(12), axis=0, return_index=True)[1])[
        :_MOST_FEASIBILITY_CUTS
    ]
    return Cuts.of_feasibility(scaled[deepest, 0] - scaled[deepest, 1:] @ z, scaled[deepest, 1:])
