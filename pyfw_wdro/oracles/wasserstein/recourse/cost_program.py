"""The robust problem with random costs, as one conic program (Hanasusanto and Kuhn, 2018).

The loss is concave in the scenario, so each scenario needs only one reaction `w`, or one for the body and one for the
tail. The worst move against a fixed `w` is that against a linear loss, whose dual is a norm. The multipliers of the
program give the worst distribution.
"""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from pyfw_wdro.arrays import Array, Indices
from pyfw_wdro.conic import ConicSolution, solve_conic
from pyfw_wdro.linear.formulation import Formulation, Rows
from pyfw_wdro.linear.scaling import equilibrated
from pyfw_wdro.losses.two_stage import FlatRecourse
from pyfw_wdro.oracles.base import DiscreteDistribution
from pyfw_wdro.recourse.extensive import ScenarioProgram
from pyfw_wdro.transport.ball import TransportBall

_LEAST_SHARE = 1e-8  # of a scenario in a branch
_REMOTE = 1e4  # a side that is this many times a typical solution away is left out, unless the answer then breaks it


class Saddle(NamedTuple):
    """A decision, and the worst distribution for it."""

    decision: Array
    distribution: DiscreteDistribution
    value: float  # the program's, which is infinite if the solver did not converge
    multiplier: float
    unit: float  # the size of the objective's terms


def saddle_point(
    loss: FlatRecourse, ball: TransportBall, points: Array, weights: Array, first: Formulation, z: Array
) -> Saddle:
    """Over the decisions of `first`, which may be only one. `z` is a typical one that has a recourse."""
    program = _CostProgram(loss, ball, points, weights, first, z)
    found = program.solve(_REMOTE)
    return program.saddle(found if program.holds_at(found) else program.solve(math.inf))


class _CostProgram:
    """Its columns are those of the extensive form, in balanced units, and then those of the worst case.

    The latter count in the objective's unit. A move is whitened, and counts in radii.
    """

    def __init__(
        self,
        loss: FlatRecourse,
        ball: TransportBall,
        points: Array,
        weights: Array,
        first: Formulation,
        z: Array,
    ) -> None:
        self._loss, self._ball, self._points, self._weights = loss, ball, points, weights
        stage, factors = loss.stage, np.array(loss.tail.factors if loss.tail else (1.0,))
        self._factors, self._count = factors.repeat(len(points))[:, None], len(factors) * len(points)
        self._branches = np.tile(points, (len(factors), 1))  # those of the body come first
        whole = ScenarioProgram(stage, loss.first_stage, loss.offset, self._branches, np.zeros(self._count))
        self._linear, self._costs = whole.formulation(first), whole.scenario_costs()
        self._reactions = len(first.lower) + np.arange(self._costs.size).reshape(self._costs.shape)
        self._loadings = np.zeros((stage.width, len(stage.costs)))
        np.add.at(self._loadings, (stage.cost_terms.number, stage.cost_terms.place), stage.cost_terms.value)
        self._colour = ball.radius * ball.metric.colour(np.eye(ball.metric.rank))  # (rank, D)

        reactions = np.abs(loss.solver.solve(z, points, columns=np.arange(len(stage.costs))).solutions)
        sizes = np.abs(self._costs[: len(points)]) + np.abs(self._colour @ self._loadings).max(axis=0)
        typical = np.r_[
            np.abs(z), np.zeros(len(first.lower) - len(z)), np.tile(reactions.reshape(-1), len(factors))
        ]
        is_free = self._linear.lower < self._linear.upper
        column_units = equilibrated(self._linear.matrix.without(~is_free), np.ones(len(typical), bool))[1]
        self._units = column_units * (float((typical / column_units)[is_free].max(initial=0.0)) or 1.0)
        self._unit = float(weights @ np.vecdot(sizes, reactions))
        self._unit = self._unit or float(
            (sizes * self._units[self._reactions[0]]).min(initial=1.0, where=sizes > 0)
        )
        self._width = 0

    def solve(self, remote: float) -> ConicSolution:
        ball, tail, count, rank = self._ball, self._loss.tail, len(self._points), len(self._colour)
        self._width = len(self._units)
        values, slopes, norms = self._new(count), self._new(self._count, rank), self._new(self._count, 1)
        multiplier, threshold = self._new(int(ball.order < math.inf)), self._new(int(tail is not None))
        gains = self._new(self._count, 1) if ball.order == 2 else norms[:, : int(ball.order == math.inf)]
        each, moves, units = np.arange(self._count), np.arange(rank), self._units[self._reactions]

        # A slope is that of the loss in the move, less the multipliers of the support's bounds.
        loadings = self._colour @ self._loadings / self._unit
        row, column = loadings.nonzero()
        slope_terms = [
            (moves, slopes, 1.0),
            (row, self._reactions[:, column], -self._factors * loadings[row, column] * units[:, column]),
        ]
        # A scenario's value is at least that of each of its branches after the worst move.
        value_terms = [
            (0, values[each % count, None], 1.0),
            (0, self._reactions, -self._factors * self._costs * units / self._unit),
            (0, gains, -1.0),
            (0, threshold[None], self._factors - self._factors[0]),
        ]
        equations, inequalities = self._linear_rows(remote)
        for sign, bound in zip((-1, 1), ball.support or (), strict=False):
            numbers = np.flatnonzero(np.isfinite(bound) & (ball.scales > 0))
            prices, lengths = self._new(self._count, len(numbers)), ball.radius * ball.scales[numbers]
            colour = self._colour[:, numbers] / lengths
            row, column = colour.nonzero()
            slope_terms.append((row, prices[:, column], sign * colour[row, column]))
            value_terms.append((0, prices, -sign * (bound - self._branches)[:, numbers] / lengths))
            inequalities.append(self._rows(len(numbers), [(np.arange(len(numbers)), prices, 1.0)]))
        cones = self._add_norms(slopes, norms, inequalities)
        if ball.order == 1:
            inequalities.append(self._rows(1, [(0, multiplier[None], 1.0), (0, norms, -1.0)]))
        elif ball.order == 2:  # norm² ≤ 4·gain·multiplier
            sides = [
                (0, gains, 1.0),
                (0, multiplier[None], 1.0),
                (1, gains, 1.0),
                (1, multiplier[None], -1.0),
            ]
            cones.append((self._rows(3, [*sides, (2, norms, 1.0)]), 3))

        costs, size = np.zeros(self._width), len(self._loss.first_stage)
        costs[:size] = (tail.mass if tail else 1.0) * self._loss.first_stage * self._units[:size] / self._unit
        costs[values], costs[multiplier], costs[threshold] = self._weights, 1.0, tail.weight if tail else 0.0
        self._multiplier = multiplier
        equations, inequalities = (
            [self._rows(rank, slope_terms), *equations],
            [self._rows(1, value_terms), *inequalities],
        )
        return solve_conic(count * costs, equations, inequalities, cones)

    def holds_at(self, found: ConicSolution) -> bool:
        """Whether the solver has converged, to a point that is far from the sides that were left out."""
        return found.value < math.inf and np.abs(found.point[: len(self._units)]).max() < _REMOTE**0.5

    def saddle(self, found: ConicSolution) -> Saddle:
        """The solver's distribution is shrunk until it is exactly within the ball."""
        ball, loss, count = self._ball, self._loss, len(self._points)
        masses = found.inequality_duals[: self._count].reshape(-1, count)
        least = _LEAST_SHARE * np.maximum(masses.max(axis=0), 1e-100)
        # At order 1, a branch of vanishing mass may go ever further, and so still counts.
        masses = np.where(masses >= least, masses, least if ball.order == 1 else 0.0)
        shares = masses + (masses.sum(axis=0) == 0)
        kept = np.flatnonzero(shares)
        origins, weights = kept % count, (shares / shares.sum(axis=0) * self._weights).reshape(-1)[kept]
        moves = found.equation_duals[: self._count * len(self._colour)].reshape(self._count, -1)[kept]
        shifts, points = (
            moves @ self._colour / np.maximum(masses.reshape(-1)[kept, None], 1e-100),
            self._points[origins],
        )
        if ball.support:
            shifts = (points + shifts).clip(*ball.support) - points
        lengths = np.linalg.norm(ball.metric.moves_of(shifts), ball.norm, axis=1) / ball.radius
        excess = (
            lengths[:, None]
            if ball.order == math.inf
            else (weights @ lengths**ball.order) ** (1 / ball.order)
        )
        size, mass = len(loss.first_stage), loss.tail.mass if loss.tail else 1.0
        return Saddle(
            found.point[:size] * self._units[:size],
            DiscreteDistribution(origins, weights, shifts / np.maximum(excess, 1.0)),
            self._unit * found.value / count + mass * loss.offset,
            self._unit * float(found.point[self._multiplier][0]) / ball.budget
            if len(self._multiplier)
            else math.nan,
            self._unit,
        )

    def _new(self, *shape: int) -> Indices:
        """Further columns."""
        first, self._width = self._width, self._width + math.prod(shape)
        return np.arange(first, self._width).reshape(shape)

    def _rows(self, each: int, terms: list[tuple[Any, Indices, Any]]) -> Rows:
        """`each` rows for every branch. A term has its rows within the branch, and its columns (branches, …)."""
        firsts = each * np.arange(self._count)[:, None]
        return Rows.sparse(each * self._count, [(firsts + row, *rest) for row, *rest in terms], 0.0, np.inf)

    def _linear_rows(self, remote: float) -> tuple[list[Rows], list[Rows]]:
        """The rows and bounds of the extensive form, as equations and as inequalities."""
        linear, each = self._linear, np.arange(len(self._units))
        is_fixed, rows = linear.lower == linear.upper, linear.matrix
        fixed_part, rows = rows.activity(np.where(is_fixed, linear.lower, 0.0)), rows.without(is_fixed)
        rows = replace(rows, lower=rows.lower - fixed_part, upper=rows.upper - fixed_part)
        rows = rows.subset(np.unique(rows.row))
        rows = Rows.stacked([rows, Rows(each, each, np.ones(len(each)), linear.lower, linear.upper)])
        rows = replace(rows, value=rows.value * self._units[rows.column])
        sizes = rows.sizes()
        sizes[-len(each) :] *= np.where(is_fixed, np.maximum(1.0, np.abs(linear.lower) / self._units), 1.0)
        value, lower, upper = rows.value / sizes[rows.row], rows.lower / sizes, rows.upper / sizes
        above, below = (
            Rows(rows.row, rows.column, value, lower, upper),
            Rows(rows.row, rows.column, -value, -upper, -lower),
        )
        sides = [
            side.subset(np.flatnonzero((lower < upper) & (side.lower > -remote))) for side in (above, below)
        ]
        return [above.subset(np.flatnonzero(lower == upper))], sides

    def _add_norms(self, slopes: Indices, norms: Indices, inequalities: list[Rows]) -> list[tuple[Rows, int]]:
        """Make `norms` at least the dual norms of `slopes`, through further `inequalities` or the cones returned."""
        rank = slopes.shape[1]
        each = np.arange(rank)
        if self._ball.norm == 2:
            return [(self._rows(rank + 1, [(0, norms, 1.0), (1 + each, slopes, 1.0)]), rank + 1)]
        sizes = norms if self._ball.norm == 1 else self._new(self._count, rank)
        inequalities += [self._rows(rank, [(each, sizes, 1.0), (each, slopes, sign)]) for sign in (1.0, -1.0)]
        if self._ball.norm != 1:
            inequalities.append(self._rows(1, [(0, norms, 1.0), (0, sizes, -1.0)]))
        return []
