"""The worst case of a recourse with random costs, as one conic program for Clarabel.

Each second stage is replaced by its dual. A scenario makes one move, or one in the body and one in the tail. The
variables of such a branch are multiplied by its share of the scenario, which keeps the program convex.
"""

import math
from typing import Any

import numpy as np

from pyfw_wdro.arrays import Array, Indices
from pyfw_wdro.clock import check_time, first_use, in_background, running
from pyfw_wdro.errors import SolverError
from pyfw_wdro.linear.formulation import Rows
from pyfw_wdro.linear.scaling import equilibrated
from pyfw_wdro.losses.two_stage import FlatRecourse
from pyfw_wdro.oracles.base import DiscreteDistribution
from pyfw_wdro.recourse.dual import dual_of
from pyfw_wdro.transport.ball import TransportBall

_TOLERANCE = 1e-10
_LEAST_SHARE = 1e-9  # of a scenario, in a branch that is kept
_BRIEF = 50_000  # entries of a program that is solved before Ctrl-C is missed


class ConicWorstCase:
    """Only its objective depends on the decision. Moves are whitened, and count in units of the radius."""

    def __init__(
        self, loss: FlatRecourse, ball: TransportBall, points: Array, weights: Array, z: Array
    ) -> None:
        self._loss, self._ball, self._points, self._weights = loss, ball, points, weights
        self._factors = np.array(loss.tail.factors if loss.tail else (1.0,))
        dual, rank = dual_of(loss.stage, z), ball.metric.rank
        self._count = len(self._factors) * len(points)  # of the branches, with those of the body first
        sizes = [len(dual.lower), rank, rank if ball.norm == 1 else 0, 1, 1, 1]
        columns = np.arange(self._count * sum(sizes)).reshape(self._count, -1)
        self._duals, self._moves, self._sizes, self._length, self._cost, self._share = np.split(
            columns, np.cumsum(sizes)[:-1], axis=1
        )
        self._masses = np.tile(weights, len(self._factors))
        self._colour = ball.radius * ball.metric.colour(np.eye(rank)).T  # (D, rank)
        equations = [self._dual_rows(dual.rows), *self._share_rows()]
        inequalities = [
            *self._sign_rows(dual.lower),
            *self._support_rows(),
            *self._norm_rows(),
            self._budget_row(),
        ]
        cones = self._cones()
        clarabel, sparse = first_use("clarabel"), first_use("scipy.sparse")
        counts = [sum(len(rows.lower) for rows in each) for each in (equations, inequalities)]
        self._budget_place = sum(counts) - 1
        self._kinds = [clarabel.ZeroConeT(counts[0]), clarabel.NonnegativeConeT(counts[1])]
        for rows in cones:
            self._kinds += [clarabel.SecondOrderConeT(len(rows.lower) // self._count)] * self._count
        # Each block says that `matrix·x − lower` is in its cone.
        rows = Rows.stacked([*equations, *inequalities, *cones])
        self._matrix = sparse.csc_matrix(
            (-rows.value, (rows.row, rows.column)), (len(rows.lower), columns.size)
        )
        self._right = -rows.lower

    def solve(self, z: Array, nominal: Array) -> tuple[DiscreteDistribution, float, float]:
        """The worst distribution, an upper bound on its objective, and the multiplier. `nominal` has the losses."""
        clarabel, sparse, size = first_use("clarabel"), first_use("scipy.sparse"), self._matrix.shape[1]
        first_stage, counted = (
            self._loss.first_stage_cost(z)[0],
            self._masses * self._factors.repeat(len(nominal)),
        )
        gains = dual_of(self._loss.stage, z).gains * self._dual_units
        unit = float(self._weights @ np.abs(nominal - first_stage)) or float(np.abs(gains).max()) or 1.0
        costs = np.zeros(size)
        costs[self._duals] = -len(nominal) / unit * counted[:, None] * gains
        settings = clarabel.DefaultSettings()
        settings.verbose, settings.max_threads, settings.time_limit = False, 1, max(0.0, running().remaining)
        settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = _TOLERANCE
        solver = clarabel.DefaultSolver(
            sparse.csc_matrix((size, size)), costs, self._matrix, self._right, self._kinds, settings
        )
        found: Any = solver.solve() if self._matrix.nnz < _BRIEF else in_background(solver.solve)
        check_time()
        x, unit = np.array(found.x), unit / len(nominal)
        if not np.isfinite(x).all() or "Infeasible" in str(found.status):
            raise SolverError(f"Clarabel could not find the worst case of the random costs: {found.status}.")
        mass = self._loss.tail.mass if self._loss.tail else 1.0
        bound = mass * first_stage - unit * found.obj_val_dual if "Solved" in str(found.status) else math.inf
        multiplier = len(nominal) * unit * found.z[self._budget_place] / self._ball.budget
        return self._distribution(x), bound, multiplier if self._ball.order < math.inf else math.nan

    def _distribution(self, x: Array) -> DiscreteDistribution:
        """The solver's answer, shrunk until it is exactly within the ball."""
        ball, shares = self._ball, x[self._share].reshape(len(self._factors), -1)
        shares = np.where(shares > _LEAST_SHARE, shares, 0.0)
        shares = (shares / shares.sum(axis=0)).reshape(-1)
        kept = np.flatnonzero(shares)
        origins, weights = kept % len(self._points), (shares * self._masses)[kept]
        shifts, points = x[self._moves[kept]] @ self._colour.T / shares[kept, None], self._points[origins]
        if ball.support:
            shifts = (points + shifts).clip(*ball.support) - points
        lengths = np.linalg.norm(ball.metric.moves_of(shifts), ball.norm, axis=1) / ball.radius
        excess = (
            lengths[:, None]
            if ball.order == math.inf
            else (weights @ lengths**ball.order) ** (1 / ball.order)
        )
        return DiscreteDistribution(origins, weights, shifts / np.maximum(excess, 1.0))

    def _rows(self, each: int, terms: list[tuple[Any, Indices, Any]], lower: Any = 0.0) -> Rows:
        """`each` rows for every branch. A term has its rows within the branch, and its columns (branches, …)."""
        firsts = each * np.arange(self._count)[:, None]
        placed = [(firsts + row, column, value) for row, column, value in terms]
        return Rows.sparse(each * self._count, placed, lower, np.inf)

    def _dual_rows(self, rows: Rows) -> Rows:
        """The constraints of the dual, at the moved costs. They also set the units of its variables."""
        stage, terms = self._loss.stage, self._loss.stage.cost_terms
        loadings = np.zeros((len(stage.costs), stage.width))
        np.add.at(loadings, (terms.place, terms.number), terms.value)
        costs, moved = (
            np.tile(stage.costs + self._points @ loadings.T, (len(self._factors), 1)),
            loadings @ self._colour,
        )
        each, width = np.arange(len(stage.costs)), self._duals.shape[1]
        typical = np.abs(costs).mean(axis=0) + np.abs(moved).sum(axis=1)
        with_costs = Rows.sparse(
            len(each), [(rows.row, rows.column, rows.value), (each, width, typical)], 0, 0
        )
        row_units, column_units = equilibrated(with_costs, np.ones(width + 1, bool))
        row_units, self._dual_units = row_units / column_units[-1], column_units[:-1] / column_units[-1]
        row, column = moved.nonzero()
        entries = [
            (
                rows.row,
                self._duals[:, rows.column],
                rows.value * self._dual_units[rows.column] / row_units[rows.row],
            ),
            (row, self._moves[:, column], -moved[row, column] / row_units[row]),
            (each, self._share, -costs / row_units),
        ]
        return self._rows(len(each), entries)

    def _share_rows(self) -> list[Rows]:
        count, tail, shares = len(self._points), self._loss.tail, self._share.reshape(len(self._factors), -1)
        whole = Rows.sparse(count, [(np.arange(count), shares, 1.0)], 1.0, np.inf)
        if tail is None:
            return [whole]
        return [
            whole,
            Rows.sparse(1, [(0, shares[1], count * self._weights)], count * (1 - tail.level), np.inf),
        ]

    def _sign_rows(self, lower: Array) -> list[Rows]:
        signed = np.hstack([self._duals[:, lower == 0], self._share])
        return [self._rows(signed.shape[1], [(np.arange(signed.shape[1]), signed, 1.0)])]

    def _support_rows(self) -> list[Rows]:
        ball, blocks = self._ball, []
        for sign, bound in zip((1, -1), ball.support or (), strict=False):
            numbers = np.flatnonzero(np.isfinite(bound) & (ball.scales > 0))
            units = ball.radius * ball.scales[numbers]
            colour = self._colour[numbers] / units[:, None]
            room = np.tile((self._points - bound)[:, numbers] / units, (len(self._factors), 1))
            row, column = colour.nonzero()
            terms = [
                (row, self._moves[:, column], sign * colour[row, column]),
                (np.arange(len(numbers)), self._share, sign * room),
            ]
            blocks.append(self._rows(len(numbers), terms))
        return blocks

    def _norm_rows(self) -> list[Rows]:
        """The length of a move is at least its norm. Unless the order is 2, it is at most the cost or the share."""
        ball, each = self._ball, np.arange(self._moves.shape[1])
        blocks = []
        if ball.norm != 2:
            above = self._sizes if ball.norm == 1 else self._length
            blocks += [
                self._rows(len(each), [(each, above, 1.0), (each, self._moves, sign)]) for sign in (1.0, -1.0)
            ]
        if ball.norm == 1:
            blocks.append(self._rows(1, [(0, self._length, 1.0), (0, self._sizes, -1.0)]))
        if ball.order != 2:
            blocks.append(self._rows(1, [(0, self._cost, 1.0), (0, self._length, -1.0)]))
        if ball.order == math.inf:
            blocks.append(self._rows(1, [(0, self._share, 1.0), (0, self._cost, -1.0)]))
        return blocks

    def _budget_row(self) -> Rows:
        """At order ∞ it is redundant, and is stated with room to spare."""
        count = len(self._points)
        limit = count * (2.0 if self._ball.order == math.inf else 1.0)
        return Rows.sparse(1, [(0, self._cost[:, 0], -count * self._masses)], -limit, np.inf)

    def _cones(self) -> list[Rows]:
        rank, cones = self._moves.shape[1], []
        if self._ball.norm == 2:
            cones.append(
                self._rows(rank + 1, [(0, self._length, 1.0), (1 + np.arange(rank), self._moves, 1.0)])
            )
        if self._ball.order == 2:  # length² ≤ cost·share
            terms = [
                (0, self._cost, 1.0),
                (0, self._share, 1.0),
                (1, self._cost, 1.0),
                (1, self._share, -1.0),
            ]
            cones.append(self._rows(3, [*terms, (2, self._length, 2.0)]))
        return cones
