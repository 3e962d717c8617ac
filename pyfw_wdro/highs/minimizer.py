"""The LMO of any set with a linear formulation. Its answers are checked, and come with a proven bound."""

import math
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from pyfw_wdro.arrays import Array, Indices
from pyfw_wdro.clock import Stop
from pyfw_wdro.errors import EmptySetError, InputError, SolverError
from pyfw_wdro.highs import mip
from pyfw_wdro.highs.model import HighsModel
from pyfw_wdro.highs.trust import conditioned
from pyfw_wdro.linear.certificate import Solution, UnboundedProgram
from pyfw_wdro.linear.formulation import EMPTY, IMPRECISE, Formulation, Rows, fractional
from pyfw_wdro.linear.presolve import tightened
from pyfw_wdro.result import Status

_ROUNDS = 20_000  # of lazy cuts on one linear program
# The nodes that we branch on ourselves where HiGHS's bound cannot be trusted. After these, the gap is left open.
_OWN_NODES = 300
_CLOSED = 1e-9  # the relative gap at which a node is pruned
_REPAIRED = 1e-8  # a feasible point whose value is within this share of HiGHS's own confirms that answer

Bounds = tuple[Array, Array]  # the lower and the upper bound of each column


class Minimizer:
    """Keeps its linear program, with every lazy cut found so far, from call to call."""

    def __init__(self, formulation: Formulation) -> None:
        self._formulation = formulation
        self._lock = threading.Lock()
        self._presolved = tightened(formulation)
        self._program = HighsModel(self._presolved)
        self._latest = b"", 0.0  # a direction, and how far the answer to it may be from the minimum

    def __call__(self, direction: Array) -> Array:
        """A feasible minimiser of `direction·z`. Raises `EmptySetError`."""
        points: list[Array] = []
        bound = self.search(direction, math.inf, points.append)
        self._latest = direction.tobytes(), max(0.0, float(direction @ points[-1]) - bound)
        return points[-1]

    def suboptimality(self, direction: Array) -> float | None:
        """By how much the answer to `direction` may miss the minimum; None unless it was the latest direction."""
        asked, gap = self._latest
        return gap if asked == direction.tobytes() else None

    def search(self, direction: Array, nodes: float, offer: Callable[[Array], object]) -> float:
        """Pass ever better feasible points to `offer`, also if stopped, and return a proven bound.

        It gives up after about `nodes` nodes of HiGHS's search, but not before it has found a point.
        """
        unit = float(np.abs(direction).max()) or 1.0
        costs = np.pad(direction / unit, (0, len(self._formulation.lower) - len(direction)))
        with self._lock:
            self._program.set_costs(np.arange(len(costs)), costs)
            search = _CertifiedSearch(self._formulation, self._program, costs, nodes)
            try:
                return unit * search.run((self._presolved.lower, self._presolved.upper))
            finally:
                if search.point is not None:
                    offer(search.point[: len(direction)])


def projected(formulation: Formulation, point: Array) -> Array:
    """The feasible decision that is nearest to `point` in the 1-norm."""
    each, first = np.arange(len(point)), len(formulation.lower)
    distances = [
        Rows.sparse(len(point), [(each, each, sign), (each, first + each, 1)], sign * point, np.inf)
        for sign in (1, -1)
    ]
    wider = formulation.with_columns(np.zeros(len(point)), np.full(len(point), np.inf), integer=False)
    return Minimizer(wider.having(distances))(np.r_[np.zeros(first), np.ones(len(point))])[: len(point)]


class _CertifiedSearch:
    """One minimisation by depth-first branch and bound.

    A node that is well scaled is left to HiGHS's own search. Any other is branched on, with certified LP bounds.
    """

    def __init__(self, formulation: Formulation, program: HighsModel, costs: Array, nodes: float) -> None:
        self._formulation, self._program, self._costs, self._nodes = formulation, program, costs, nodes
        self.point: Array | None = None
        self._value = math.inf

    def run(self, root: Bounds) -> float:
        """Search within `root`, and return the proven bound. The best feasible point is left in `point`."""
        open_nodes = [(-math.inf, root)]
        least, visited = math.inf, 0
        while open_nodes:
            bound, box = open_nodes.pop()
            out_of_nodes = self.point is not None and (visited >= _OWN_NODES or self._nodes <= 0)
            children: list[Bounds] = []
            if not out_of_nodes and not self._can_prune(bound):
                try:
                    bound, children = self._expand(box, bound, first=not visited)
                except EmptySetError:
                    bound = math.inf
                visited += 1
            open_nodes += [(bound, child) for child in children]
            if not children:
                least = min(least, bound)
        if self.point is None and least == math.inf:
            raise EmptySetError(EMPTY)
        if self.point is None:
            raise SolverError(IMPRECISE)
        return min(least, self._value)

    def _can_prune(self, bound: float) -> bool:
        return self.point is not None and bound >= self._value - _CLOSED * abs(self._value)

    def _expand(self, box: Bounds, bound: float, first: bool) -> tuple[float, list[Bounds]]:
        """The node's bound, and its children with the one to visit first at the end."""
        relaxed = self._relax(box)
        bound = max(bound, relaxed.bound)
        if self._can_prune(bound) or not (self._formulation.integer & (box[0] < box[1])).any():
            return bound, []
        node = self._node(box)
        if first and not conditioned(node, self._costs).is_trusted:
            # HiGHS's point is still likely to be good, and it may rule out the columns that spoil the scaling.
            self._search_with_highs(box)
            node = self._node(box)
        if conditioned(node, self._costs).is_trusted:
            found = self._search_with_highs(box)
            if found is not None:
                return max(bound, min(found, self._value)), []
        return bound, [] if self._can_prune(bound) else self._branch(box, relaxed.point)

    def _relax(self, box: Bounds) -> Solution:
        """Solve the linear relaxation with its lazy rows, and keep the answer if it is feasible."""
        formulation, program = self._formulation, self._program
        if formulation.integer.any():
            program.set_bounds(np.arange(len(box[0])), *box)
        precise, previous = False, None
        for _ in range(_ROUNDS):
            try:
                solution = program.solve(precise=precise)
            except UnboundedProgram as unbounded:
                if not (lazy := formulation.rows_against(unbounded.ray)):
                    raise
                program.add_rows(Rows.stacked(lazy))
                continue
            point = solution.point.clip(*box)
            whole = not len(fractional(point, formulation.integer))
            checked = formulation.checked(point) if whole else None
            unmoved = previous is not None and np.array_equal(point, previous)
            if not precise and (unmoved or (whole and checked is None)):
                precise, previous = True, None
                continue
            if unmoved or not self._separate(point if checked is None else checked):
                if checked is not None and not unmoved:
                    self._keep(checked)
                return solution
            previous = point
        raise InputError(f"The lazy cuts did not settle in {_ROUNDS} rounds.")

    def _separate(self, point: Array) -> bool:
        """Add the lazy rows that `point` violates, and say whether there were any."""
        broken = self._formulation.violated_rows(point)
        for rows in broken:
            self._program.add_rows(rows)
        return bool(broken)

    def _keep(self, point: Array) -> None:
        value = float(self._costs @ point)
        if value < self._value:
            self.point, self._value = point, value

    def _node(self, box: Bounds) -> Formulation:
        """The rows found so far within `box`, tightened for points that are no worse than the best."""
        node = replace(self._formulation, lower=box[0], upper=box[1], rows=[self._program.exact.rows])
        return tightened(
            node, None if self.point is None else Rows.dense(self._costs[None], -np.inf, self._value)
        )

    def _search_with_highs(self, box: Bounds) -> float | None:
        """HiGHS's bound on the node, or None if its rounded answer is not feasible."""
        while True:
            rows = len(self._program.exact.rows.lower)
            node, units, _ = conditioned(self._node(box), self._costs)
            program, limits = mip.MixedIntegerProgram(node, self._costs), mip.SearchLimits(nodes=self._nodes)
            outcome = mip.search(program, units, limits, self._keep_if_feasible)
            self._nodes -= outcome.nodes + 1
            if outcome.out_of_time:
                for point in outcome.points:
                    self._keep_if_feasible(point)
                raise Stop(Status.TIME_LIMIT)
            if not outcome.points:
                if outcome.bound == math.inf or self.point is not None:
                    return outcome.bound
                if outcome.bound == -math.inf:
                    return None
                self._nodes = 4 * (outcome.nodes + 1)  # it has no point yet, so it gets more nodes
                continue
            if self._keep_if_feasible(outcome.points[-1]):
                return outcome.bound
            if self._formulation.integer.sum() < len(self._costs):
                lower, upper = (
                    np.where(self._formulation.integer, np.rint(outcome.points[-1]), end) for end in box
                )
                # Other values of the continuous columns may suit these integers.
                with suppress(EmptySetError):
                    self._relax((lower, upper))
                if self._value - self._costs @ outcome.points[-1] <= _REPAIRED * abs(self._value) < math.inf:
                    return outcome.bound
            if len(self._program.exact.rows.lower) == rows:
                return None
            if self._nodes <= 0 and self.point is not None:
                return outcome.bound

    def _keep_if_feasible(self, point: Array) -> bool:
        checked = self._formulation.checked(point)
        if checked is None or self._separate(checked):
            return False
        self._keep(checked)
        return True

    def _branch(self, box: Bounds, point: Array) -> list[Bounds]:
        (lower, upper), rows = box, self._program.exact.rows
        choices = branching_order(rows, point, np.flatnonzero(self._formulation.integer & (lower < upper)))
        column = choices[0]
        below = np.clip(np.floor(point[column]), lower[column], upper[column] - 1)
        down, up = upper.copy(), lower.copy()
        down[column], up[column] = below, below + 1
        children = [(lower, down), (up, upper)]
        return children if point[column] > below else children[::-1]


def branching_order(rows: Rows, point: Array, free: Indices) -> Indices:
    """The `free` integer columns in the order for branching: first the one whose rounding changes a row the most.

    Where all are whole already, the one with the largest term comes first, as that term can hide the others.
    """
    largest = np.zeros(len(point))
    np.maximum.at(largest, rows.column, np.abs(rows.value))
    fractionality = np.abs(point - np.rint(point))
    return free[np.lexsort(((largest * (1 + np.abs(point)))[free], (largest * fractionality)[free]))[::-1]]
