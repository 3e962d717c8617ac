"""Multi-cut Benders decomposition: an objective of many convex terms gets a cut for each term, not one for the sum."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.linear.formulation import Formulation
from pyfw_wdro.losses.affine import HasFeatureCuts
from pyfw_wdro.losses.base import FlatLoss
from pyfw_wdro.losses.protocols import HasGradXi, program_cost
from pyfw_wdro.reformulation import BendersSubproblems, Reformulation
from pyfw_wdro.scenarios.base import Scenarios
from pyfw_wdro.sets.base import FeasibleSet
from pyfw_wdro.transport.ball import TransportBall

_MOST_GROUPS = 200  # of scenarios, each with its own cuts; more give a tighter but larger master
# This stands for an infinite multiplier, whose cuts keep the master bounded whatever the loss's Lipschitz constant.
_NO_MOVE = 1e100
_CALLS_PER_MOVE = 12  # of the loss, in the search for one scenario's worst move

# From a loss, a decision and points to the points after their moves.
Move = Callable[[FlatLoss, Array, Array], Array]


class PenalisedMoves(NamedTuple):
    """The inner problems of the dual of a Wasserstein ball."""

    ball: TransportBall
    # From `z` and a multiplier to each scenario's loss (N,), gradient (N, n) and cost (N,) after its best move.
    solve: Callable[[Array, float], tuple[Array, Array, Array]]


def by_feature(loss: HasFeatureCuts, size: int, over_features: Reformulation) -> Reformulation:
    """For convex features. `over_features` increases with each, so an auxiliary variable above it may stand for it."""
    unit = float(np.abs(loss.features(np.full(size, 0.5))).mean()) or 1.0

    def cuts(z: Array) -> tuple[Array, Array]:
        offsets, slopes = loss.cuts(z)
        return offsets / unit, slopes / unit

    top, norm = over_features.cvar, over_features.norm
    if top:
        top = replace(top, points=np.pad(top.points * unit, ((0, 0), (size, 0))))
    if norm:
        diagonal, factor = np.pad(norm.diagonal, (size, 0)), np.pad(norm.factor, ((size, 0), (0, 0)))
        norm = replace(norm, weight=norm.weight * unit, diagonal=diagonal, factor=factor)
    mass = loss.tail.mass if loss.tail else 1.0
    certain = np.zeros(size) if loss.offset is None else loss.offset * mass
    subproblems = BendersSubproblems(cuts, np.zeros((1, 0)), size * loss.width / 30)
    lifted = _with_auxiliaries(size, np.zeros(loss.width))
    return Reformulation(np.r_[certain, over_features.linear * unit], top, norm, lifted, subproblems)


def by_scenario(data: Scenarios, feasible: FeasibleSet, moves: PenalisedMoves | None) -> Reformulation | None:
    """For a loss that solves a program in each scenario: its mean, or with `moves` the dual of its worst case.

    That dual, `uρ + E max_δ f(z, ξ + δ) − u·c(δ)`, is convex in `(z, u)`, and any move `δ` gives a cut.
    """
    if not _decomposes(data):
        return None
    if moves is None:
        return _by_groups(data, feasible, None)
    size, ball, groups = feasible.dimension, moves.ball, _ScenarioGroups(data, feasible)
    # The variable for u counts in units of the best u for an affine loss with the first scenario's gradient.
    lipschitz = float(np.linalg.norm(ball.metric.whiten(groups.first_grad_xi)))
    multiplier_unit = ball.best_multiplier(lipschitz or groups.unit / ball.radius)

    def cuts(x: Array) -> tuple[Array, Array]:
        z = x[:size]
        if x[size] < _NO_MOVE:
            values, gradients, costs = moves.solve(z, multiplier_unit * max(x[size], 1e-3))
        else:
            outcomes = data.joined(_outcomes, z)
            values, gradients, costs = outcomes[:, 0], outcomes[:, 1:], np.zeros(data.count)
        return groups.cuts(values - gradients @ z, np.column_stack([gradients, -multiplier_unit * costs]))

    cost = _CALLS_PER_MOVE * data.count * program_cost(data.loss)
    subproblems = BendersSubproblems(cuts, np.array([[_NO_MOVE], [1.0]]), cost)
    linear = np.r_[np.zeros(size), multiplier_unit * ball.budget, groups.costs]
    return Reformulation(linear, None, None, _with_auxiliaries(size, np.r_[0, groups.lower]), subproblems)


def by_moved_scenario(data: Scenarios, feasible: FeasibleSet, move: Move) -> Reformulation | None:
    """As `by_scenario`, where each scenario makes its own worst `move`. Any allowed move gives a valid cut."""
    return _by_groups(data, feasible, move) if _decomposes(data) else None


def _decomposes(data: Scenarios) -> bool:
    loss = data.loss
    return bool(program_cost(loss)) and loss.convex and not loss.tail


def _by_groups(data: Scenarios, feasible: FeasibleSet, move: Move | None) -> Reformulation:
    size, groups = feasible.dimension, _ScenarioGroups(data, feasible)

    def cuts(z: Array) -> tuple[Array, Array]:
        found = data.joined(_outcomes, z, move)
        values, gradients = found[:, 0], found[:, 1:]
        return groups.cuts(values - gradients @ z, gradients)

    calls = _CALLS_PER_MOVE if move else 1
    subproblems = BendersSubproblems(cuts, np.zeros((1, 0)), calls * data.count * program_cost(data.loss))
    linear = np.r_[np.zeros(size), groups.costs]
    return Reformulation(linear, None, None, _with_auxiliaries(size, groups.lower), subproblems)


class _ScenarioGroups:
    """Runs of neighbouring scenarios. The master has a variable for the mean loss of each, in units of `unit`."""

    def __init__(self, data: Scenarios, feasible: FeasibleSet) -> None:
        self._count, self._weights = data.count, data.relative_weights
        self._firsts = np.unique(np.linspace(0, data.count, _MOST_GROUPS, endpoint=False).astype(int))
        self._probabilities = np.add.reduceat(data.weighted(np.ones(data.count)), self._firsts) / data.count
        typical = feasible.nearest(np.ones(feasible.dimension))
        value, self.first_grad_xi = data.each(_first_scenario, typical)[0]
        self.unit = abs(value) or 1.0
        self.costs = self.unit * self._probabilities
        self.lower = np.full(len(self._firsts), -np.inf)

    def cuts(self, offsets: Array, slopes: Array) -> tuple[Array, Array]:
        """A cut for each group, from the `offsets` (N,) and `slopes` (N, n) of one for each scenario."""
        rows = np.column_stack([offsets, slopes])
        if self._weights is not None:
            rows *= self._weights[:, None]
        rows = np.add.reduceat(rows, self._firsts) / (self.unit * self._count * self._probabilities[:, None])
        return rows[:, 0], rows[:, 1:]


def _first_scenario(part: Scenarios, z: Array) -> tuple[float, Array]:
    assert isinstance(part.loss, HasGradXi)
    first = part.points(slice(1))
    return float(part.loss.values(z, first)[0]), part.loss.grad_xi(z, first)


def _outcomes(part: Scenarios, z: Array, move: Move | None = None) -> Array:
    """A row for each scenario: its loss, and then the gradient in `z`."""
    loss = part.loss
    chunks = (move(loss, z, points) for points in part.chunks()) if move else part.chunks()
    return np.vstack([np.column_stack([loss.values(z, rows), loss.grad_z(z, rows)]) for rows in chunks])


def _with_auxiliaries(size: int, lower: Array) -> Formulation:
    """The decision's `size` columns, and then continuous variables with these lower bounds."""
    lower = np.r_[np.zeros(size), lower]
    return Formulation(lower, np.full(len(lower), np.inf), np.zeros(len(lower), bool))
