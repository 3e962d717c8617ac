"""Order 1 and norm 1 under a diagonal metric, where a worst case puts each number at its sample value or at a bound.

So the search can be checked: by enumerating those points, or by a mixed-integer program over them and the dual (Duque,
Mehrotra and Morton, 2022). Open sides of the support count only through the recession function.
"""

import math
from functools import cached_property

import numpy as np

from pyfw_wdro.arrays import BLOCK, Array, Indices, blocks
from pyfw_wdro.clock import first_use
from pyfw_wdro.linear.formulation import Rows
from pyfw_wdro.losses.two_stage import check_feasible
from pyfw_wdro.oracles.wasserstein.recourse.pool import PoolSearch
from pyfw_wdro.recourse.dual import dual_of
from pyfw_wdro.recourse.program import SecondStage, Terms

_EFFORT = 3e6  # microseconds for one check, by default
_NODES_PER_MOVE = 4  # that a search needs at the least, for each number that may move
_MOST_ENUMERATED = 1000  # points for each scenario, where a search could take their place
_MOST_POINTS = 2**23  # whose values are kept


class VertexSearch(PoolSearch):
    _table: tuple[float, Indices, Array] | None = None  # see `_enumerated`

    def prove(self, u: float, effort: float) -> float | None:
        numbers = self._paying_moves(u)[1]
        if not len(numbers):
            return 0.0
        count = len(self.points) * math.prod((1 + np.bincount(numbers)).tolist())
        is_bounded = bool(np.isfinite(self.recession.rates[:, numbers]).all())
        # A search takes hundreds of larger linear programs for each scenario.
        allowed = _EFFORT * (min(effort, 1.0) if is_bounded else effort) / self.loss.program_cost
        shifts: Array | None
        if count <= min(allowed, _MOST_POINTS) and (
            count <= _MOST_ENUMERATED * len(self.points) or not is_bounded
        ):
            shifts = self._enumerated(u)
        else:
            shifts = self._searched(u, effort) if is_bounded else None
        return None if shifts is None else self.gain_from(shifts, self.best(u), u)

    def _paying_moves(self, u: float) -> tuple[Indices, Indices]:
        """The side and the number of each move to a finite bound that some piece makes worth its cost."""
        if self.ball.support is None:
            return np.zeros(0, np.int64), np.zeros(0, np.int64)
        rates = np.where(self.ball.scales > 0, self.recession.rates, 0.0) * self.ball.scales
        sides, numbers = np.nonzero(np.isfinite(self.ball.support) & (rates > u))
        return sides, numbers

    @cached_property
    def _steps(self) -> Array:
        """(N, 3, D): the shift of each number to its lower bound, to its upper bound, and nowhere."""
        assert self.ball.support
        steps = np.stack([*(bound - self.points for bound in self.ball.support), 0 * self.points], axis=1)
        return np.where(np.isfinite(steps) & (self.ball.scales > 0), steps, 0.0)

    def _enumerated(self, u: float) -> Array:
        """The best shifts. The values of all the points are kept, and serve any higher multiplier too."""
        count, width = self.points.shape
        if self._table is None or u < self._table[0]:
            sides, numbers = self._paying_moves(u)
            options = [[2, *sides[numbers == number]] for number in range(width)]
            choices = np.full((1, width), 2)
            for number in np.unique(numbers):
                before, choices = len(choices), np.tile(choices, (len(options[number]), 1))
                choices[:, number] = np.repeat(options[number], before)
            self._table = u, choices, self._values_at(choices)
        _, choices, values = self._table
        lengths = np.abs(self._steps) / np.where(self.ball.scales > 0, self.ball.scales, 1.0)
        costs = lengths[:, 0] @ (choices == 0).T + lengths[:, 1] @ (choices == 1).T
        best = choices[(values - u * costs).argmax(axis=1)]
        return self._steps[np.arange(count)[:, None], best, np.arange(width)]

    def _values_at(self, choices: Indices) -> Array:
        """(N, choices). The scenarios of one choice follow each other, since they mostly share a basis."""
        assert self.ball.support
        (count, width), values = self.points.shape, []
        for part in blocks(len(choices), self.points.size, 4 * BLOCK):
            shifts = self._steps[:, choices[part], np.arange(width)].swapaxes(0, 1)
            points = (self.points + shifts).reshape(-1, width).clip(*self.ball.support)
            values.append(self.loss.solver.solve(self.z, points, keeps_bases=False).values)
            check_feasible(values[-1], points)
        return np.concatenate(values).reshape(-1, count).T

    def _searched(self, u: float, effort: float) -> Array | None:
        """The best shifts from each scenario's mixed-integer program, or None if a search did not finish."""
        sides, numbers = self._paying_moves(u)
        program, moves, count = self._program(sides, numbers), len(numbers), len(self.points)
        nodes = effort * _EFFORT / (count * program.cost)
        if nodes < _NODES_PER_MOVE * moves:
            return None
        steps = self._steps[:, sides, numbers]
        data = np.hstack([self.points, np.abs(steps), u * np.abs(steps) / self.ball.scales[numbers]])
        solver = first_use("pyfw_wdro.recourse.solver").RecourseSolver(program)
        found = solver.search(np.zeros(0), data, np.arange(count), nodes, np.flatnonzero(program.integer))
        if (
            not np.isfinite(found[:, 0]).all()
            or (found[:, 1] < found[:, 0] - 1e-9 * np.abs(found[:, 0])).any()
        ):
            return None
        shifts = np.zeros(self.points.shape)
        np.add.at(shifts.T, numbers, (steps * found[:, 2:]).T)
        return shifts

    def _program(self, sides: Indices, numbers: Indices) -> SecondStage:
        """Over the dual `y`, a switch for each move, and that switch times the slope of the loss along the move.

        It minimises the negative. Its "scenario" is the scenario itself, each move's length, and each move's cost.
        """
        dual, moves, width = dual_of(self.loss.stage, self.z), len(numbers), self.loss.width
        first, rows, each = len(dual.lower), len(dual.rows.lower), np.arange(moves)
        switches, rises = first + each, first + moves + each
        most, least = self.recession.rates[sides, numbers], -self.recession.rates[1 - sides, numbers]
        move, entry = np.nonzero(numbers[:, None] == dual.slopes.row)
        terms = [
            (dual.rows.row, dual.rows.column, dual.rows.value),
            # rise ≤ most·switch
            (rows + each, switches, most),
            (rows + each, rises, -1.0),
            # rise ≤ slope − least·(1 − switch)
            (
                rows + moves + move,
                dual.slopes.column[entry],
                (2 * sides[move] - 1) * dual.slopes.value[entry],
            ),
            (rows + moves + each, switches, least),
            (rows + moves + each, rises, -1.0),
        ]
        right = np.r_[dual.rows.lower, np.zeros(moves), least]
        cost_terms = Terms.of(
            (dual.slopes.column, -1, dual.slopes.row, -dual.slopes.value),
            (rises, -1, width + each, -np.ones(moves)),
            (switches, -1, width + moves + each, np.ones(moves)),
        )
        return SecondStage(
            costs=np.r_[-dual.gains, np.zeros(2 * moves)],
            lower=np.r_[dual.lower, np.zeros(2 * moves)],
            upper=np.r_[np.full(first, np.inf), np.ones(moves), most],
            integer=np.r_[np.zeros(first, bool), np.ones(moves, bool), np.zeros(moves, bool)],
            matrix=Rows.sparse(len(right), terms, -np.inf, np.inf),
            equal=np.arange(len(right)) < rows,
            right=Terms.of((np.arange(len(right)), -1, -1, right)),
            cost_terms=cost_terms,
            matrix_terms=Terms.of((each[:0], -1, -1, np.zeros(0))),
            size=0,
            width=width + 2 * moves,
        )
