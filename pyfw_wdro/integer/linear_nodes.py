"""Node bounds from the bundle method's linear program, for sets with a linear description."""

import math
from dataclasses import replace

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.clock import Clock
from pyfw_wdro.integer.incumbent import Incumbent
from pyfw_wdro.integer.search import Node, Relaxed
from pyfw_wdro.linear.description import Description, Rows, fractional
from pyfw_wdro.linear.minimizer import tidy
from pyfw_wdro.methods.bundle import Bundle, Step
from pyfw_wdro.methods.cuts import Tangent, Tangents
from pyfw_wdro.methods.structure import Norm, Structure
from pyfw_wdro.sets.base import FeasibleSet

_PASSES = 40  # over dear parts, by default
_ROUNDS, _FRACTIONAL_ROUNDS = 5000, 25  # of cuts at one node, and at one that can be branched on


class LinearNodes:
    """One program serves the whole tree: cuts hold everywhere, and a node only changes bounds."""

    def __init__(
        self,
        feasible: FeasibleSet,
        description: Description,
        tangent: Tangent,
        structure: Structure | None,
        start: Array,
        best: Incumbent,
        clock: Clock,
    ) -> None:
        self._feasible, self._description, self._best = feasible, description, best
        self.norm: Norm | None = None
        # On a large set even the first program takes longer than a first call should.
        self.effort = 3e6 if np.count_nonzero(description.upper > description.lower) <= 5000 else -1.0
        # Where the objective is a plain sum of dear parts, the cuts at a point have already measured it.
        parts = structure and not structure.top and not structure.norm and structure.parts
        self._scored, self._mean = bool(parts), start
        if parts:
            self.effort = max(self.effort, _PASSES * parts.cost)
        if structure and structure.root and feasible.binary:
            self.norm, structure = structure.root, replace(structure, norm=None)
        self._bundle = Bundle(feasible, description, tangent, structure, start, clock)
        self._lower, self._upper = description.lower, description.upper
        self._seen: set[bytes] = set()
        if self.norm:
            self._add_square(self.norm, start)

    @property
    def work(self) -> float:
        return self._bundle.program.work

    def narrow(self, lower: Array, upper: Array) -> None:
        self._bundle.program.retire(np.flatnonzero((lower == 0) & (upper == 0)))

    def first(self) -> Node:
        return Node(-math.inf, self._description.lower, self._description.upper)

    def solve(self, node: Node, cutoff: float) -> Relaxed:
        bundle, description, size = self._bundle, self._description, self._feasible.dimension
        self._enter(node)
        for done in range(_ROUNDS):
            step = bundle.step(ceiling=self._best.value)
            choices = fractional(step.point, description.integer)
            self._consider(step, whole=not len(choices))
            cutoff = min(cutoff, self._best.value)
            # A fractional point will be branched on anyway, so its model need only be roughly right.
            room = min(cutoff - step.bound, abs(step.bound)) if len(choices) else 0.0
            if step.bound >= cutoff or (step.inside and step.shortfall <= 0.1 * room):
                break
            if len(choices) and done >= _FRACTIONAL_ROUNDS:
                break
        if step.bound < cutoff and not self._scored:
            self._offer(self._feasible.guess(step.point[:size]))
        root = math.sqrt(max(0.0, step.solution.point[self._square[0]] * self._size)) if self.norm else 0.0
        return Relaxed(self._tightened(node, step), step.point, choices, root)

    def _consider(self, step: Step, whole: bool) -> None:
        best, size = self._best, self._feasible.dimension
        if step.inside and whole and step.bound + step.shortfall < best.value:
            member = tidy(step.point, self._description, integer=True)[:size]
            if self._scored:
                best.accept(member, step.bound + step.shortfall)
            else:
                self._offer(member)
        elif self._scored and best.value == math.inf:
            # For an early stop. The first points swing, and too little of a first stage costs more than too much.
            self._mean = self._mean + 0.1 * (step.point[:size] - self._mean)
            guessed = self._feasible.guess(self._mean + 0.25 * self._description.integer[:size])
            best.hold(best.decision if guessed is None else guessed)

    def _offer(self, member: Array | None) -> None:
        if member is None:
            return
        key = member.tobytes()
        if key not in self._seen:
            if len(self._seen) > 1000:
                self._seen.clear()
            self._seen.add(key)
            self._best.offer(member)

    def _add_square(self, norm: Norm, start: Array) -> None:
        """A column for `norm.squared`, which each node prices by its own secant."""
        program, self._size = (
            self._bundle.program,
            norm.squared(start)[0] or float(norm.diagonal.max()) or 1.0,
        )
        self._square, self._low_rank = program.add_columns(0.0, 0.0, np.inf), None
        terms = [(0, np.arange(len(start)), norm.diagonal / self._size), (0, self._square, -1)]
        if norm.factor.size:
            self._low_rank = Tangents(
                program, norm.low_rank, self._size, start, np.arange(len(start)), price=0.0
            )
            program.set_bounds(self._low_rank.column, [0.0], [np.inf])
            self._bundle.terms.append(self._low_rank)
            terms.append((0, self._low_rank.column, 1))
        program.add_rows(Rows.sparse(1, terms, -np.inf, 0))

    def _enter(self, node: Node) -> None:
        bundle, changed = (
            self._bundle,
            np.flatnonzero((node.lower != self._lower) | (node.upper != self._upper)),
        )
        bundle.program.set_bounds(changed, node.lower[changed], node.upper[changed])
        self._lower, self._upper = node.lower, node.upper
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
        priced = np.flatnonzero(self._description.integer & (np.abs(costs) > 1e-7 * self._bundle.unit))
        reach = np.floor(max(0.0, self._best.value - step.bound) / np.abs(costs[priced]) + 1e-6)
        lower, upper, rising = node.lower.copy(), node.upper.copy(), costs[priced] > 0
        up, down = priced[rising], priced[~rising]
        upper[up] = np.minimum(upper[up], lower[up] + reach[rising])
        lower[down] = np.maximum(lower[down], upper[down] - reach[~rising])
        return replace(node, bound=step.bound, lower=lower, upper=upper)
