"""Node bounds from the master problem of the cutting-plane method, for sets with a linear formulation."""

import math
from dataclasses import replace

import numpy as np

from pyfw_wdro.algorithms.branch_and_bound.fixing import fixed_by_bound
from pyfw_wdro.algorithms.branch_and_bound.search import NodeBound
from pyfw_wdro.algorithms.branch_and_bound.tree import Node, NodeSolution, Relaxation
from pyfw_wdro.algorithms.cutting_planes.cuts import SubgradientCuts
from pyfw_wdro.algorithms.cutting_planes.master import MasterProblem, MasterStep
from pyfw_wdro.algorithms.model import Model
from pyfw_wdro.algorithms.state import SolveState
from pyfw_wdro.arrays import Array, Indices
from pyfw_wdro.errors import SolverError
from pyfw_wdro.highs.minimizer import branching_order
from pyfw_wdro.linear.formulation import Formulation, Rows, fractional
from pyfw_wdro.linear.presolve import tightened
from pyfw_wdro.reformulation import NormTerm
from pyfw_wdro.sets.protocols import formulation_of, has_formulation, is_fixable, rounded_without_mip

_BENDERS_PASSES = 40  # over all the subproblems, by default
_ROUNDS, _FRACTIONAL_ROUNDS = 5000, 25  # of cuts at one node, and at one that can be branched on


class LinearProgramBound(NodeBound):
    title = "a linear program of cutting planes"

    def unsupported(self, model: Model) -> str | None:
        if not model.convex:
            return "the objective is not convex"
        if not has_formulation(model.feasible):
            return "the set has no linear formulation"
        if is_fixable(model.feasible) and not model.uses_benders_cuts:
            return "the LMO can fix variables, which is faster"
        return None

    def relaxation(self, model: Model, state: SolveState, start: Array) -> Relaxation:
        formulation = formulation_of(model.feasible)
        assert formulation
        return _LinearNodes(model, state, tightened(fixed_by_bound(model, state, formulation)), start)


class _LinearNodes:
    """One program serves the whole tree: cuts hold everywhere, and a node only changes bounds."""

    def __init__(self, model: Model, state: SolveState, formulation: Formulation, start: Array) -> None:
        feasible, reformulation = model.feasible, model.structure.reformulation
        assert model.subgradient
        self._feasible, self._formulation, self._best, self._exact = (
            feasible,
            formulation,
            state.best,
            model.exact,
        )
        # The program counts the work of a reformulation's cuts itself.
        self._step_cost = 0.0 if reformulation else model.evaluation_cost
        self._tolerance = 0.5 * state.options.tolerance
        # On a large set even the root takes longer than a solve without a time limit should.
        self.effort = 3e6 if np.count_nonzero(formulation.upper > formulation.lower) <= 5000 else -1.0
        # Where the objective is a plain sum of Benders subproblems, the cuts at a point have already evaluated it.
        self._cuts_give_value = False
        if reformulation and reformulation.benders and not reformulation.cvar and not reformulation.norm:
            self._cuts_give_value = True
            self.effort = max(self.effort, _BENDERS_PASSES * reformulation.benders.cost)
        self.norm: NormTerm | None = None
        if reformulation and reformulation.euclidean_norm and feasible.binary:
            self.norm, reformulation = reformulation.euclidean_norm, replace(reformulation, norm=None)
        self._master = MasterProblem(feasible, formulation, model.subgradient, reformulation, start)
        self._running_mean = start  # of the master's points
        self._seen: set[bytes] = set()
        if self.norm:
            self._add_square(self.norm, start)

    @property
    def work(self) -> float:
        return self._master.program.work

    def narrow(self, lower: Array, upper: Array) -> None:
        self._master.program.retire(np.flatnonzero((lower == 0) & (upper == 0)))

    def first(self) -> Node:
        return Node(-math.inf, self._formulation.lower, self._formulation.upper)

    def solve(self, node: Node, cutoff: float) -> NodeSolution:
        size = self._feasible.dimension
        free = np.flatnonzero(self._formulation.integer & (node.lower < node.upper))
        if node.precise and np.array_equal(node.lower[:size], node.upper[:size]):  # one decision is left
            self._offer(self._feasible.checked(node.lower[:size]))
            return NodeSolution(replace(node, bound=self._best.value), node.lower, free[:0])
        self._load(node)
        try:
            step, choices = self._cut(node, cutoff)
        except SolverError:  # the node keeps its parent's bound, and its children may be easier
            return NodeSolution(node, np.clip(0.0, node.lower, node.upper), free[:1])
        if node.precise and not len(choices) and (decision := self._master.feasible_point(step)) is not None:
            self._offer(self._master.off_the_kink(decision))
        if step.bound < cutoff and not self._cuts_give_value:
            self._offer(rounded_without_mip(self._feasible, step.point[:size]))
        root = (
            math.sqrt(max(0.0, step.solution.point[self._square[0]] * self._square_unit))
            if self.norm
            else 0.0
        )
        reduced_costs, room = step.solution.reduced_costs * self._master.unit, self._best.value - step.bound
        node = fixed_by_reduced_costs(replace(node, bound=step.bound), self._formulation, reduced_costs, room)
        choices = choices[node.lower[choices] < node.upper[choices]]
        # A gap remains at a nearly integral point, so a large coefficient magnifies a tiny fraction.
        if node.precise and not len(choices):
            free = free[node.lower[free] < node.upper[free]]
            choices = branching_order(self._master.program.exact.rows, step.solution.point, free)[:1]
        return NodeSolution(node, step.point, choices, root)

    def _cut(self, node: Node, cutoff: float) -> tuple[MasterStep, Indices]:
        """Add cuts while they are worth it. Returns the last step, and its fractional variables."""
        for done in range(_ROUNDS):
            step = self._master.step(cutoff=self._best.value, precise=node.precise)
            self._master.program.work += self._step_cost
            choices = branching_choices(self._formulation, step.point, node)
            self._consider(step, integral=not len(choices))
            cutoff = min(cutoff, self._best.cutoff(self._tolerance))
            # A fractional point will be branched on anyway, so its cuts need only be approximate.
            enough = min(cutoff - step.bound, abs(step.bound)) if len(choices) else 0.0
            if cutoff < math.inf and not len(choices):  # the secant causes what is left of the gap
                enough = 1e-3 * (cutoff - step.bound)
            if step.bound >= cutoff or step.unchanged or (step.feasible and step.model_error <= 0.1 * enough):
                break
            if len(choices) and done >= _FRACTIONAL_ROUNDS:
                break
        return step, choices

    def _consider(self, step: MasterStep, integral: bool) -> None:
        """Offer the master's point if it may beat the incumbent."""
        best, size = self._best, self._feasible.dimension
        if step.feasible and integral and step.bound + step.model_error < best.value:
            decision = self._master.feasible_point(step)
            if self._cuts_give_value and not self._exact and decision is not None:
                best.offer(decision, step.bound + step.model_error)
            else:
                self._offer(decision)
        elif self._cuts_give_value and best.value == math.inf:
            # Keep a decision in case of an early stop. The master's first points oscillate, so their mean
            # is rounded. It is rounded up, since too little of a first stage costs more than too much.
            self._running_mean = self._running_mean + 0.1 * (step.point[:size] - self._running_mean)
            guessed = rounded_without_mip(
                self._feasible, self._running_mean + 0.25 * self._formulation.integer[:size]
            )
            if guessed is not None:
                best.hold(guessed)

    def _offer(self, solution: Array | None) -> None:
        if solution is None:
            return
        key = solution.tobytes()
        if key not in self._seen:
            if len(self._seen) > 1000:
                self._seen.clear()
            self._seen.add(key)
            if self._best.value == math.inf:
                self._best.hold(solution)
            self._best.offer(solution)

    def _add_square(self, norm: NormTerm, start: Array) -> None:
        """A column for `norm.squared`, whose cost at each node is the slope of its secant."""
        program = self._master.program
        self._square_unit = norm.squared(start)[0] or float(norm.diagonal.max()) or 1.0
        self._square, self._low_rank = program.add_columns(0.0, 0.0, np.inf), None
        terms = [(0, np.arange(len(start)), norm.diagonal / self._square_unit), (0, self._square, -1)]
        if norm.factor.size:
            self._low_rank = SubgradientCuts(
                program, norm.low_rank, self._square_unit, start, np.arange(len(start)), cost=0.0
            )
            program.set_bounds(self._low_rank.column, [0.0], [np.inf])
            self._master.terms.append(self._low_rank)
            terms.append((0, self._low_rank.column, 1))
        program.add_rows(Rows.sparse(1, terms, -np.inf, 0))

    def _load(self, node: Node) -> None:
        master = self._master
        master.program.set_bounds(np.arange(len(node.lower)), node.lower, node.upper)
        if self.norm:
            slope, master.offset = self.norm.secant(node.interval)
            cost, ends = slope * self._square_unit / master.unit, np.square(node.interval) / self._square_unit
            master.program.set_costs(self._square, [cost])
            master.program.set_bounds(self._square, ends[:1], ends[1:])
            if self._low_rank:
                self._low_rank.cost = cost


def branching_choices(formulation: Formulation, point: Array, node: Node) -> Indices:
    """The variables to branch on. A nearly integral one counts too where a big-M row forbids rounding it."""
    choices = fractional(point, formulation.integer)
    if len(choices):
        return choices
    nearly_integral = np.flatnonzero(
        formulation.integer & (node.lower < node.upper) & (point != np.rint(point))
    )
    if not len(nearly_integral) or formulation.checked(point) is not None:
        return choices
    return branching_order(formulation.matrix, point, nearly_integral)[:1]


def fixed_by_reduced_costs(node: Node, formulation: Formulation, reduced_costs: Array, room: float) -> Node:
    """A variable cannot move so far from its bound that its reduced cost alone uses up the `room` to the incumbent."""
    if not room < math.inf:
        return node
    costs = reduced_costs[: len(node.lower)]
    fixable = np.flatnonzero(formulation.integer & (costs != 0))
    reach = np.floor(max(0.0, room) / np.abs(costs[fixable]) + 1e-6)
    lower, upper, at_lower = node.lower.copy(), node.upper.copy(), costs[fixable] > 0
    up, down = fixable[at_lower], fixable[~at_lower]
    upper[up] = np.minimum(upper[up], lower[up] + reach[at_lower])
    lower[down] = np.maximum(lower[down], upper[down] - reach[~at_lower])
    return replace(node, lower=lower, upper=upper)
