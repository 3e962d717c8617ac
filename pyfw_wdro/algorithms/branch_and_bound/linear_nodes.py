"""Node bounds from the bundle method's linear program, for sets with a linear description."""

import math
from dataclasses import replace

import numpy as np

from pyfw_wdro.algorithms.branch_and_bound.fixing import fixed_by_bound
from pyfw_wdro.algorithms.branch_and_bound.search import NodeBound
from pyfw_wdro.algorithms.branch_and_bound.tree import Node, Relaxation, Relaxed
from pyfw_wdro.algorithms.cutting_planes.bundle import Bundle, Step
from pyfw_wdro.algorithms.cutting_planes.cuts import SubgradientCuts
from pyfw_wdro.algorithms.model import Model
from pyfw_wdro.algorithms.state import SolveState
from pyfw_wdro.arrays import Array, Indices
from pyfw_wdro.errors import SolverError
from pyfw_wdro.highs.minimizer import offending
from pyfw_wdro.linear.formulation import Formulation, Rows, fractional
from pyfw_wdro.linear.presolve import tightened
from pyfw_wdro.reformulation import NormTerm
from pyfw_wdro.sets.protocols import formulation_of, has_formulation, is_fixable, rounded_without_mip

_PASSES = 40  # over dear parts, by default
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
        feasible, structure = model.feasible, model.structure.reformulation
        assert model.subgradient
        self._feasible, self._formulation, self._best = feasible, formulation, state.best
        # The program counts the work of a reformulation's cuts itself.
        self._step_cost = 0.0 if structure else model.evaluation_cost
        self._tolerance = 0.5 * state.options.tolerance
        self.norm: NormTerm | None = None
        # On a large set even the first program takes longer than a first call should.
        self.effort = 3e6 if np.count_nonzero(formulation.upper > formulation.lower) <= 5000 else -1.0
        # Where the objective is a plain sum of dear parts, the cuts at a point have already estimated it.
        parts = structure and not structure.top and not structure.norm and structure.benders
        self._scored, self._exact, self._mean = bool(parts), model.exact, start
        if parts:
            self.effort = max(self.effort, _PASSES * parts.cost)
        if structure and structure.root and feasible.binary:
            self.norm, structure = structure.root, replace(structure, norm=None)
        self._bundle = Bundle(feasible, formulation, model.subgradient, structure, start)
        self._seen: set[bytes] = set()
        if self.norm:
            self._add_square(self.norm, start)

    @property
    def work(self) -> float:
        return self._bundle.program.work

    def narrow(self, lower: Array, upper: Array) -> None:
        self._bundle.program.retire(np.flatnonzero((lower == 0) & (upper == 0)))

    def first(self) -> Node:
        return Node(-math.inf, self._formulation.lower, self._formulation.upper)

    def solve(self, node: Node, cutoff: float) -> Relaxed:
        size = self._feasible.dimension
        free = np.flatnonzero(self._formulation.integer & (node.lower < node.upper))
        if node.precise and np.array_equal(node.lower[:size], node.upper[:size]):  # one decision is left
            self._offer(self._feasible.checked(node.lower[:size]))
            return Relaxed(replace(node, bound=self._best.value), node.lower, free[:0])
        self._enter(node)
        try:
            step, choices = self._cut(node, cutoff)
        except SolverError:  # the node keeps its parent's bound, and its children may be easier
            return Relaxed(node, np.clip(0.0, node.lower, node.upper), free[:1])
        if node.precise and not len(choices) and (decision := self._bundle.feasible_point(step)) is not None:
            self._offer(self._bundle.off_the_kink(decision))
        if step.bound < cutoff and not self._scored:
            self._offer(rounded_without_mip(self._feasible, step.point[:size]))
        root = math.sqrt(max(0.0, step.solution.point[self._square[0]] * self._size)) if self.norm else 0.0
        node = self._tightened(node, step)
        choices = choices[node.lower[choices] < node.upper[choices]]
        # The point is nearly whole, and a large coefficient hides the rest.
        if node.precise and not len(choices):
            free = free[node.lower[free] < node.upper[free]]
            choices = offending(self._bundle.program.exact.rows, step.solution.point, free)[:1]
        return Relaxed(node, step.point, choices, root)

    def _cut(self, node: Node, cutoff: float) -> tuple[Step, Indices]:
        """Add cuts while they are worth it. Returns the last step, and its fractional variables."""
        for done in range(_ROUNDS):
            step = self._bundle.step(ceiling=self._best.value, precise=node.precise)
            self._bundle.program.work += self._step_cost
            choices = self._fractional(step, node)
            self._consider(step, whole=not len(choices))
            cutoff = min(cutoff, self._best.cutoff(self._tolerance))
            # A fractional point will be branched on anyway, so its model need only be roughly right.
            room = min(cutoff - step.bound, abs(step.bound)) if len(choices) else 0.0
            if cutoff < math.inf and not len(choices):  # what is left of the gap is then the secant's
                room = 1e-3 * (cutoff - step.bound)
            if step.bound >= cutoff or step.stuck or (step.inside and step.shortfall <= 0.1 * room):
                break
            if len(choices) and done >= _FRACTIONAL_ROUNDS:
                break
        return step, choices

    def _fractional(self, step: Step, node: Node) -> Indices:
        """The variables to branch on. A nearly whole one counts too where a big-M row forbids rounding it."""
        formulation, point = self._formulation, step.point
        choices = fractional(point, formulation.integer)
        if len(choices):
            return choices
        nearly_whole = np.flatnonzero(
            formulation.integer & (node.lower < node.upper) & (point != np.rint(point))
        )
        if not len(nearly_whole) or formulation.checked(point) is not None:
            return choices
        return offending(formulation.matrix, point, nearly_whole)[:1]

    def _consider(self, step: Step, whole: bool) -> None:
        best, size = self._best, self._feasible.dimension
        if step.inside and whole and step.bound + step.shortfall < best.value:
            decision = self._bundle.feasible_point(step)
            if self._scored and not self._exact and decision is not None:
                best.offer(decision, step.bound + step.shortfall)
            else:
                self._offer(decision)
        elif self._scored and best.value == math.inf:
            # For an early stop. The first points swing, and too little of a first stage costs more than too much.
            self._mean = self._mean + 0.1 * (step.point[:size] - self._mean)
            guessed = rounded_without_mip(
                self._feasible, self._mean + 0.25 * self._formulation.integer[:size]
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
        """A column for `norm.squared`, which each node prices by its own secant."""
        program, self._size = (
            self._bundle.program,
            norm.squared(start)[0] or float(norm.diagonal.max()) or 1.0,
        )
        self._square, self._low_rank = program.add_columns(0.0, 0.0, np.inf), None
        terms = [(0, np.arange(len(start)), norm.diagonal / self._size), (0, self._square, -1)]
        if norm.factor.size:
            self._low_rank = SubgradientCuts(
                program, norm.low_rank, self._size, start, np.arange(len(start)), price=0.0
            )
            program.set_bounds(self._low_rank.column, [0.0], [np.inf])
            self._bundle.terms.append(self._low_rank)
            terms.append((0, self._low_rank.column, 1))
        program.add_rows(Rows.sparse(1, terms, -np.inf, 0))

    def _enter(self, node: Node) -> None:
        bundle = self._bundle
        bundle.program.set_bounds(np.arange(len(node.lower)), node.lower, node.upper)
        if self.norm:
            slope, bundle.offset = self.norm.secant(node.interval)
            price, ends = slope * self._size / bundle.unit, np.square(node.interval) / self._size
            bundle.program.set_costs(self._square, [price])
            bundle.program.set_bounds(self._square, ends[:1], ends[1:])
            if self._low_rank:
                self._low_rank.price = price

    def _tightened(self, node: Node, step: Step) -> Node:
        """A variable cannot move so far from its bound that its reduced cost alone loses to the incumbent."""
        costs = step.solution.reduced_costs[: len(node.lower)] * self._bundle.unit
        if step.bound == -math.inf or self._best.value == math.inf:
            return replace(node, bound=step.bound)
        priced = np.flatnonzero(self._formulation.integer & (costs != 0))
        reach = np.floor(max(0.0, self._best.value - step.bound) / np.abs(costs[priced]) + 1e-6)
        lower, upper, rising = node.lower.copy(), node.upper.copy(), costs[priced] > 0
        up, down = priced[rising], priced[~rising]
        upper[up] = np.minimum(upper[up], lower[up] + reach[rising])
        lower[down] = np.maximum(lower[down], upper[down] - reach[~rising])
        return replace(node, bound=step.bound, lower=lower, upper=upper)
