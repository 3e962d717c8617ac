"""Follows the central path of a `ConeProgram` by Mehrotra's (1992) predictor and corrector, from an infeasible start.

The program is read as `min c·v` with `G·v + s = h`, where `v` is `x` followed by the excesses `e`. The slacks `s` are,
in order: the equations (always 0), the long inequalities, the short ones, the rows of the tail, `e ≥ 0`, and the
second-order cone. The excesses are eliminated from each Newton system, so a step takes O(N·n²) operations.
"""

from collections.abc import Callable
from itertools import accumulate, pairwise

import numpy as np

from pyfw_wdro.algorithms.interior_point import lorentz
from pyfw_wdro.algorithms.interior_point.program import ConeProgram
from pyfw_wdro.arrays import Array

_TO_THE_BOUNDARY = 0.99  # the share of the longest step that is taken
_REFINED = 1e-4  # the gap below which a direction gets a round of iterative refinement
_FIRST_PRODUCT = 0.1  # of each slack and its multiplier; ten times more or less takes a few more steps

# From the right-hand sides of the dual and of the primal equations to the steps in `v` and in the multipliers.
Newton = Callable[[Array, Array], tuple[Array, Array, Array]]


class Breakdown(ArithmeticError):
    """Rounding errors have left the iterates with no further step."""


class CentralPath:
    def __init__(self, program: ConeProgram) -> None:
        self._program, rows, count = program, program.rows, len(program.caps)
        cone = 1 + len(program.scales) + program.factor.shape[1] if program.has_norm else 0
        ends = accumulate([len(rows.limits), len(rows.short.upper), count, count, cone], initial=0)
        self._long, self._short, self._tail, self._excess, self._cone = (
            slice(*each) for each in pairwise(ends)
        )
        self._linear = slice(rows.equations, self._cone.start)
        self._degree = self._linear.stop - self._linear.start + program.has_norm
        self._costs = np.r_[program.costs, program.caps]
        self._limits = np.r_[rows.limits, rows.short.upper, np.zeros(2 * count + cone)]
        # The dense terms are padded to all the columns of the Newton system.
        self._places = rows.places(program.columns)
        self._points = np.zeros((count, len(rows.kept)))
        self._points[:, self._places], self._points[:, -2] = program.points, -1.0
        self._covariance = np.zeros((len(rows.kept),) * 2)
        if program.has_norm:
            covariance = program.factor @ program.factor.T + np.diag(program.scales**2)
            self._covariance[np.ix_(self._places, self._places)], self._covariance[-1, -1] = covariance, -1.0
        self._start()

    def _start(self) -> None:
        """Near the origin, with slacks from 1 up and equal products of slacks and multipliers."""
        program, linear = self._program, self._linear
        self._v = np.r_[np.clip(0.0, program.lower, program.upper), np.zeros(len(program.caps))]
        self._slacks, self._duals = np.zeros(len(self._limits)), np.zeros(len(self._limits))
        self._slacks[linear] = np.maximum((self._limits - self._times(self._v))[linear], 1.0)
        self._duals[linear] = _FIRST_PRODUCT / self._slacks[linear]
        if program.has_norm:
            self._slacks[self._cone.start], self._duals[self._cone.start] = 1.0, 1.0

    @property
    def x(self) -> Array:
        return self._v[: self._program.rows.width]

    @property
    def value(self) -> float:
        """Of the program at the iterate, which may not be feasible yet."""
        return float(self._costs @ self._v)

    @property
    def gap(self) -> float:
        """The duality gap that the iterate would have if it were feasible."""
        return float(self._slacks @ self._duals)

    def bound(self) -> float:
        """A proven lower bound on the objective."""
        duals = self._duals
        row_duals = self._program.rows.duals(duals[self._long], duals[self._short])
        return self._program.bound(self.x, row_duals, duals[self._tail], duals[self._cone][1:])

    def purified(self) -> Array:
        """The decision on the face that the path is heading for, where the multipliers exceed the slacks."""
        is_active = self._slacks <= np.abs(self._duals)
        return self._program.purified(self.x, is_active[self._short], is_active[self._long])

    def step(self) -> None:
        """Raises `Breakdown`, and then leaves the iterate as it was."""
        try:
            with np.errstate(all="raise", under="ignore"):
                self._step()
        except (FloatingPointError, ValueError, ZeroDivisionError):
            raise Breakdown from None

    def _step(self) -> None:
        linear, cone, slacks, duals, gap = self._linear, self._cone, self._slacks, self._duals, self.gap
        scaling = lorentz.Scaling(slacks[cone], duals[cone]) if self._program.has_norm else None
        newton = self._newton(scaling)
        primal = self._times(self._v) + slacks - self._limits
        dual = -self._costs - self._transposed_times(duals)

        moved, _, dual_step = newton(dual, primal - slacks)
        slack_step = -primal - moved
        length = min(1.0, self._longest(slack_step, dual_step))
        target = (1 - length) ** 3 * gap / self._degree

        shifts = primal - slacks
        shifts[linear] += (target - slack_step[linear] * dual_step[linear]) / duals[linear]
        if scaling:
            products = -lorentz.product(scaling.under(slack_step[cone]), scaling.times(dual_step[cone]))
            products[0] += target
            shifts[cone] += scaling.times(lorentz.quotient(products, scaling.point))
        moved, step, dual_step = newton(dual, shifts)
        if gap < _REFINED:
            more = newton(dual - self._transposed_times(dual_step), np.zeros(len(shifts)))
            moved, step, dual_step = moved + more[0], step + more[1], dual_step + more[2]
        slack_step = -primal - moved
        slack_step[: linear.start] = 0.0
        length = min(1.0, _TO_THE_BOUNDARY * self._longest(slack_step, dual_step))
        if not np.isfinite(step.sum() + dual_step.sum()):
            raise Breakdown
        self._v, self._slacks = self._v + length * step, slacks + length * slack_step
        self._duals = duals + length * dual_step

    def _longest(self, slack_step: Array, dual_step: Array) -> float:
        """The longest step that keeps the slacks and the multipliers in their cones."""
        inverse = 1e-9
        for point, step in ((self._slacks, slack_step), (self._duals, dual_step)):
            inverse = max(inverse, -float((step[self._linear] / point[self._linear]).min()))
            if self._program.has_norm:
                inverse = max(inverse, lorentz.inverse_step(point[self._cone], step[self._cone]))
        return 1 / inverse

    def _newton(self, scaling: lorentz.Scaling | None) -> Newton:
        """A solver for `Gᵀ·dλ = dual` and `G·dv − W²·dλ = −shifts`. It returns `G·dv`, `dv` and `dλ`."""
        rows, long, tail, cone = self._program.rows, self._long, self._tail, self._cone
        weights, softness = np.zeros(len(self._duals)), np.zeros(len(rows.limits))
        weights[self._linear] = self._duals[self._linear] / self._slacks[self._linear]
        softness[rows.equations :], weights[long] = 1 / weights[rows.equations : long.stop], 0.0
        pivots = weights[tail] + weights[self._excess]
        shares = weights[tail] / pivots
        scaled = self._points * np.sqrt(shares * weights[self._excess])[:, None]
        hessian = scaled.T @ scaled
        if scaling:
            axis = np.zeros(len(hessian))
            axis[self._places], axis[-1] = (
                self._program.loadings_transposed(scaling.axis[1:]),
                scaling.axis[0],
            )
            hessian += (self._covariance + np.outer(2 * axis, axis)) / scaling.size**2
        solve = rows.factorised(hessian, weights[self._short], softness)

        def weighted(u: Array) -> Array:
            result = weights * u
            if scaling:
                result[cone] = scaling.weighted(u[cone])
            return result

        def newton(dual: Array, shifts: Array) -> tuple[Array, Array, Array]:
            right = dual - self._transposed_times(weighted(shifts))
            of_columns, of_excesses = right[: rows.width], right[rows.width :]
            of_columns[rows.kept] += (shares * of_excesses) @ self._points
            dx, dy = solve(of_columns, -shifts[long])
            step = np.concatenate([dx, of_excesses / pivots + shares * (self._points @ dx[rows.kept])])
            moved = self._times(step)
            dual_step = weighted(moved + shifts)
            dual_step[long] = dy
            return moved, step, dual_step

        return newton

    def _times(self, v: Array) -> Array:
        """`G·v`."""
        program, rows = self._program, self._program.rows
        x, excesses = v[: rows.width], v[rows.width :]
        parts = [rows.long @ x, rows.short.activity(x), self._points @ x[rows.kept] - excesses, -excesses]
        if program.has_norm:
            parts += [-x[-1:], -program.loadings(x[program.columns])]
        return np.concatenate(parts)

    def _transposed_times(self, u: Array) -> Array:
        """`Gᵀ·u`."""
        program, rows = self._program, self._program.rows
        of_x = u[self._long] @ rows.long + rows.short.transposed_times(u[self._short], rows.width)
        of_x[rows.kept] += u[self._tail] @ self._points
        if program.has_norm:
            of_x[program.columns] -= program.loadings_transposed(u[self._cone][1:])
            of_x[-1] -= u[self._cone.start]
        return np.concatenate([of_x, -u[self._tail] - u[self._excess]])
