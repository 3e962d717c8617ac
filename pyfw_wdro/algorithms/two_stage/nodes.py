"""Node bounds from Benders cuts: branch and cut on an integer first stage.

With integer recourse this is the integer L-shaped method (Laporte and Louveaux, 1993). A decision's integer programs
are solved only once the cuts of their linear relaxations cannot rule it out (Angulo, Ahmed and Dey, 2016).
"""

import math
from dataclasses import replace

import numpy as np

from pyfw_wdro.algorithms.branch_and_bound.linear_nodes import branching_choices, fixed_by_reduced_costs
from pyfw_wdro.algorithms.branch_and_bound.search import NodeBound
from pyfw_wdro.algorithms.branch_and_bound.tree import Node, NodeSolution, Relaxation
from pyfw_wdro.algorithms.model import Model
from pyfw_wdro.algorithms.state import SolveState
from pyfw_wdro.algorithms.subproblems import FixedScenarios, MovedScenarios
from pyfw_wdro.algorithms.two_stage.l_shaped import LShaped
from pyfw_wdro.algorithms.two_stage.master import BendersMaster, Proposal
from pyfw_wdro.algorithms.two_stage.start import starting_point
from pyfw_wdro.algorithms.two_stage.trust_region import TrustRegion
from pyfw_wdro.arrays import Array, Indices
from pyfw_wdro.errors import SolverError
from pyfw_wdro.highs.minimizer import branching_order
from pyfw_wdro.linear.certificate import UnboundedProgram
from pyfw_wdro.linear.formulation import IMPRECISE, Formulation, along
from pyfw_wdro.linear.presolve import tightened
from pyfw_wdro.reformulation import NormTerm
from pyfw_wdro.sets.protocols import formulation_of, rounded_without_mip

_ROOT_TOLERANCE = 1e-4  # of the relaxation at the root, whose last digits branching would discard
_ROOT_STEPS = 200
_RAYS = 80  # that may be cut off before one solution
_ROUNDS = 5000  # of cuts at one node
# For each scenario, in the rounds that score a decision under integer recourse.
_SEARCH_NODES = (200, math.inf)
_PASSES_PER_SCORE = 10
_POSTPONED = "postponed"
# The default effort is these microseconds, or else this many passes over the scenarios. Integer recourse gets more,
# since its best decisions are scored last.
_EFFORT, _PASSES, _PASSES_BEFORE_INTEGERS = 6e6, 200, 1000


class BendersBound(NodeBound):
    title = "Benders cuts"

    def unsupported(self, model: Model) -> str | None:
        if model.subproblems and model.subproblems.is_integer and not model.feasible.binary:
            return "integer recourse needs a binary first stage for its cuts"
        return LShaped().unsupported(model)

    def relaxation(self, model: Model, state: SolveState, start: Array) -> Relaxation:
        formulation = formulation_of(model.feasible)
        assert formulation
        return _BendersNodes(model, state, tightened(formulation))


class _BendersNodes:
    """One master problem serves the whole tree: cuts hold everywhere, and a node only changes bounds."""

    norm: NormTerm | None = None

    def __init__(self, model: Model, state: SolveState, formulation: Formulation) -> None:
        assert model.subproblems
        self._feasible, self._subproblems, self._state = model.feasible, model.subproblems, state
        self._size, self._formulation = model.feasible.dimension, formulation
        self._master = BendersMaster(formulation, self._size, self._subproblems)
        self._passes = self._fractional_passes = 0
        self._rounds: dict[bytes, int] = {}  # for each decision, how many of `_SEARCH_NODES` it has had
        self._least_relaxed = math.inf  # the least objective of a decision under the relaxed recourse
        self._has_waited = False  # the present node was postponed, and now has the lowest bound
        passes = _PASSES_BEFORE_INTEGERS if self._subproblems.is_integer else _PASSES
        self.effort = 0.0 if state.options.prove is False else max(_EFFORT, passes * self._subproblems.cost)
        self._root_bound = self._solve_root()

    @property
    def work(self) -> float:
        return self._master.program.work + self._passes * self._subproblems.cost

    def first(self) -> Node:
        return Node(self._root_bound, self._formulation.lower, self._formulation.upper)

    def solve(self, node: Node, cutoff: float) -> NodeSolution:
        free = np.flatnonzero(self._formulation.integer & (node.lower < node.upper))
        self._master.restrict(node.lower, node.upper)
        self._has_waited = node.warm is _POSTPONED
        node = replace(node, warm=None)
        try:
            proposal, choices, postponed = self._cut(node, cutoff)
        except SolverError:  # the node keeps its parent's bound, and its children may be easier
            return NodeSolution(node, np.clip(0.0, node.lower, node.upper), free[:1])
        reduced_costs = proposal.solution.reduced_costs * self._master.unit
        room = self._state.best.value - proposal.bound
        node = fixed_by_reduced_costs(
            replace(node, bound=proposal.bound), self._formulation, reduced_costs, room
        )
        if postponed:
            return NodeSolution(replace(node, warm=_POSTPONED), proposal.point, choices, postponed=True)
        choices = choices[node.lower[choices] < node.upper[choices]]
        # A gap remains at a nearly integral point, so a large coefficient magnifies a tiny fraction.
        if node.precise and not len(choices):
            free = free[node.lower[free] < node.upper[free]]
            choices = branching_order(self._master.program.exact.rows, proposal.solution.point, free)[:1]
        return NodeSolution(node, proposal.point, choices)

    def no_decision(self) -> Exception | None:
        return self._subproblems.no_recourse() if self._master.has_feasibility_cuts else None

    def _solve_root(self) -> float:
        """Solve the relaxation nearly, try its roundings, and return its bound."""
        state, formulation = self._state, self._formulation
        start = starting_point(state, self._subproblems, formulation, self._size)
        if (
            guess := rounded_without_mip(self._feasible, start + 0.25 * formulation.integer[: self._size])
        ) is not None:
            state.best.hold(guess)
        region = TrustRegion(self._master, self._subproblems, self._feasible, start)
        tolerance = max(_ROOT_TOLERANCE, state.options.tolerance)
        region.begin()
        for _ in range(_ROOT_STEPS):
            self._passes += 1
            state.raise_bound(region.bound, "the Benders cuts")
            if region.value - region.bound <= tolerance * abs(region.value) < math.inf or not region.step(
                tolerance
            ):
                break
        state.raise_bound(region.bound, "the Benders cuts")
        self._centre = region.centre
        return state.bound

    def _cut(self, node: Node, cutoff: float) -> tuple[Proposal, Indices, bool]:
        """Add cuts while they are worth it. Returns the last proposal, what to branch on, and whether to wait."""
        best, master = self._state.best, self._master
        changed: bool | None = False
        for _ in range(_ROUNDS):
            proposal = self._solve_master(node)
            choices = branching_choices(self._formulation, proposal.point, node)
            cutoff = min(cutoff, best.cutoff(0.5 * self._state.options.tolerance))
            if proposal.bound >= cutoff:
                break
            if master.separate(proposal):
                continue
            changed = self._cut_fraction(proposal, cutoff) if len(choices) else self._cut_decision(proposal)
            if not changed:
                break
        return proposal, choices, changed is None

    def _solve_master(self, node: Node) -> Proposal:
        """The cuts that kept a variable finite at the root may have been dropped. Others are taken along its ray."""
        for attempt in range(_RAYS):
            try:
                return self._master.solve(self._state.best.value, node.precise)
            except UnboundedProgram as unbounded:
                points = list(along(self._centre, unbounded.ray[: self._size]))
                far = points[attempt * len(points) // _RAYS]
                self._passes += 1
                self._master.add(self._subproblems.cuts(far), far, None)
        raise SolverError(IMPRECISE)

    def _cut_fraction(self, proposal: Proposal, cutoff: float) -> bool:
        """Cuts at a fractional point only save nodes, so they get as much work as the master problem has had."""
        subproblems, z = self._subproblems, proposal.point[: self._size]
        if self._fractional_passes * subproblems.cost > self._master.program.work:
            return False
        self._passes += 1
        self._fractional_passes += 1
        cuts = subproblems.quick_cuts(z) if isinstance(subproblems, MovedScenarios) else None
        return self._master.add(cuts or subproblems.cuts(z), z, proposal) > 0.1 * min(
            cutoff - proposal.bound, 0.01 * abs(proposal.bound)
        )

    def _cut_decision(self, proposal: Proposal) -> bool | None:
        """Cut off an integer point or score it. Says whether the master has changed; None postpones the node."""
        point, best, subproblems = (
            self._formulation.checked(proposal.point),
            self._state.best,
            self._subproblems,
        )
        if point is None:
            return False
        z = point[: self._size]
        is_promising = False
        if z.tobytes() not in self._rounds:
            self._passes += 1
            value, raised = self._master.cut(z, proposal, best.value)
            if value >= best.value:
                return raised > 0
            if isinstance(subproblems, FixedScenarios) and not subproblems.is_integer:
                best.offer(z, value)
                best.held = None
                return raised > 0
            if best.value == math.inf and not (best.held and best.held.estimate <= value):
                best.hold(z, value)
            # Scoring takes far longer than the cuts, so it waits until they no longer lead elsewhere.
            if raised:
                return True
            is_promising, self._least_relaxed = value < self._least_relaxed, min(value, self._least_relaxed)
        return self._search_recourse(z, is_promising) if subproblems.is_integer else self._score(z, proposal)

    def _score(self, z: Array, proposal: Proposal) -> bool:
        """The cuts follow the oracle's own search, which may find a worse distribution than they had."""
        self._passes += _PASSES_PER_SCORE
        self._state.offer(z)
        self._state.best.held = None
        return self._master.add(self._subproblems.cuts(z), z, proposal) > 0

    def _search_recourse(self, z: Array, is_promising: bool) -> bool | None:
        """One more round on the integer programs of `z`. It waits until its node has the lowest bound.

        The first round does not wait if `z` is the most promising decision so far, since an incumbent prunes the tree.
        """
        best, subproblems, done = self._state.best, self._subproblems, self._rounds.setdefault(z.tobytes(), 0)
        assert isinstance(subproblems, FixedScenarios)
        if done == len(_SEARCH_NODES):
            return False
        is_urgent = best.value == math.inf and (self.work > self.effort / 2 or self._is_late())
        if not (self._has_waited or is_promising or is_urgent):
            return None
        self._has_waited, self._passes = False, self._passes + _PASSES_PER_SCORE
        value, bound = subproblems.integer_value(z, best.value, _SEARCH_NODES[done])
        self._rounds[z.tobytes()] = (
            done + 1 if value == math.inf and bound < best.value else len(_SEARCH_NODES)
        )
        if best.offer(z, value) or (bound == math.inf and best.held and np.array_equal(best.held.point, z)):
            best.held = None
        self._master.add_integer_cut(z, bound, self._root_bound)
        return True

    def _is_late(self) -> bool:
        clock = self._state.clock
        return 2 * clock.elapsed > clock.remaining
