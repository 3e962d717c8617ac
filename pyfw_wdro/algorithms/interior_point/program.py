"""A reformulation over a polytope as a cone program in units near 1, and the bound that its multipliers prove."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pyfw_wdro.algorithms.cutting_planes.linear_part import add_linear_part, add_polyhedral_norm
from pyfw_wdro.algorithms.interior_point.rows import SplitRows
from pyfw_wdro.arrays import ROUNDING, Array, Mask
from pyfw_wdro.linear.builder import ProgramBuilder
from pyfw_wdro.linear.certificate import LinearProgram, certified
from pyfw_wdro.linear.formulation import Formulation
from pyfw_wdro.reformulation import Reformulation

# A column within this share of the decision's size from a bound or a kink is put on it.
_NEAR = 1e-11
_FORBIDDING = 300  # times the typical slope of the objective
_FIRM = 1e12  # the weight of an active row against an inactive one, in the projection onto the active rows


class ConeProgram:
    """Minimise `costs·x + caps·e` over `rows`, with `e ≥ max(0, points·y − τ)` and `t ≥ ‖y‖_Σ`.

    `y` is `x[columns]`, and the last two entries of `x` are `τ` and `t`. The formulation's columns come first,
    in units of `length`. The objective counts in `unit`s, and leaves out the reformulation's constant.
    """

    def __init__(
        self, formulation: Formulation, reformulation: Reformulation, size: int, slope: float
    ) -> None:
        """Every column of `formulation` has finite bounds, and the first `size` are the decision.

        `slope` is what counts as a cost of 1.
        """
        self.size, self._constant = size, reformulation.constant
        reach = float(np.abs([formulation.lower[:size], formulation.upper[:size]]).max()) or 1.0
        self.length = 2.0 ** round(math.log2(reach))  # so that scaling has no rounding error
        tail, norm = reformulation.cvar, reformulation.norm
        self.unit = slope * self.length
        builder = ProgramBuilder(formulation)
        self.columns = add_linear_part(builder, reformulation, formulation, size, slope)
        if norm and norm.order != 2:
            add_polyhedral_norm(builder, norm, slope, self.columns, formulation)
            norm = None
        whole, rows = builder.formulation, builder.formulation.matrix
        # Only the variables of a polyhedral norm have no upper bound, and they never need to exceed the decision.
        upper = np.where(np.isinf(whole.upper), reach, whole.upper) / self.length
        rows = replace(rows, lower=rows.lower / self.length, upper=rows.upper / self.length)
        self._linear = LinearProgram(builder.costs, whole.lower / self.length, upper, rows)
        width = len(self.columns)
        self.points, self.caps, mass = np.zeros((0, width)), np.zeros(0), 0.0
        if tail:
            self.points = tail.points * (tail.weight * tail.mass / slope)
            counts = np.ones(len(tail.points)) if tail.counts is None else tail.counts
            self.caps, mass = counts / tail.mass, 1.0
        self.scales, self.factor = np.zeros(width), np.zeros((width, 0))
        if norm:
            self.scales, self.factor = (
                each * (norm.weight / slope) for each in (np.sqrt(norm.diagonal), norm.factor)
            )
        self.has_norm = norm is not None
        self.costs = np.r_[builder.costs, mass, float(self.has_norm)]
        # Without its term, τ or t is an idle variable in a box.
        free = np.where([tail is not None, self.has_norm], np.inf, 1.0)
        scaled = Formulation(self._linear.lower, upper, whole.integer, [rows]).with_columns(
            -free, free, False
        )
        self.lower, self.upper, self.rows = scaled.lower, scaled.upper, SplitRows(scaled, size)
        self._kinks = [self.lower[:size], self.upper[:size], *self._centres()]

    def _centres(self) -> list[Array]:
        """For each coordinate, the values at which a short row holds with its auxiliary variable at 0."""
        short = self.rows.short
        is_linked = np.zeros(len(short.upper), bool)
        is_linked[short.row[short.column >= self.size]] = True
        entries = np.flatnonzero(is_linked[short.row] & (short.column < self.size))
        columns, values = short.column[entries], short.upper[short.row[entries]] / short.value[entries]
        layers = []
        while len(columns):
            layer = np.full(self.size, np.inf)
            layer[columns] = values
            layers.append(layer)
            left = layer[columns] != values
            columns, values = columns[left], values[left]
        return layers

    def loadings(self, y: Array) -> Array:
        """The vector whose 2-norm is `‖y‖_Σ`."""
        return np.concatenate([self.scales * y, y @ self.factor])

    def loadings_transposed(self, u: Array) -> Array:
        return self.scales * u[: len(self.scales)] + self.factor @ u[len(self.scales) :]

    def in_own_units(self, value: float) -> float:
        """A value of this program as one of the objective."""
        return self.unit * value + self._constant

    def bound(self, x: Array, row_duals: Array, tail_duals: Array, norm_duals: Array) -> float:
        """A lower bound on the objective, from any multipliers.

        Those of the CVaR and of the norm are moved into their dual sets, where they give a linear function below each
        term. What is left is a linear program, whose bound is certified.
        """
        linear, slope, sizes = self._linear, np.zeros(len(self.columns)), np.zeros(len(self.columns))
        if len(self.caps):
            shares = tail_duals.clip(0, self.caps)
            room, lacking = self.caps - shares, 1 - shares.sum()
            shares = (
                shares + room * min(1, lacking / (room.sum() or 1)) if lacking > 0 else shares / shares.sum()
            )
            slope, sizes = shares @ self.points, shares @ np.abs(self.points)
        if self.has_norm:
            slope = slope - self.loadings_transposed(norm_duals / max(1.0, float(np.linalg.norm(norm_duals))))
            sizes = sizes + self.scales + np.linalg.norm(self.factor, axis=1)
        costs = linear.costs.copy()
        costs[self.columns] += slope
        least = certified(replace(linear, costs=costs), x[:-2], row_duals).bound
        reach = np.maximum(linear.upper, -linear.lower)[self.columns]
        least -= ROUNDING * float((sizes + np.abs(costs[self.columns])) @ reach)
        return self.in_own_units(least) - ROUNDING * abs(self._constant)

    def decision(self, x: Array) -> Array:
        return self.length * x[: self.size].clip(self.lower[: self.size], self.upper[: self.size])

    def purified(self, x: Array, short_is_active: Mask, long_is_active: Mask) -> Array:
        """The nearest decision on the active rows, so that what is not held or not traded is exactly so."""
        rows = self.rows
        weights = np.where(short_is_active, _FIRM, 1.0)
        solve = rows.factorised(np.eye(len(rows.kept)), weights, np.where(long_is_active, 0.0, _FIRM))
        for _ in range(2):  # the second round removes the rounding errors of the first
            slacks = np.where(short_is_active, rows.short.upper - rows.short.activity(x), 0.0)
            pull = rows.short.transposed_times(weights * slacks, rows.width)
            x = x + solve(pull, np.where(long_is_active, rows.limits - rows.long @ x, 0.0))[0]
        z = x[: self.size]
        for kink in self._kinks[::-1]:
            z = np.where(np.abs(z - kink) <= _NEAR, kink, z)
        return self.decision(z) + 0.0


def programs(formulation: Formulation, reformulation: Reformulation, size: int) -> Iterator[ConeProgram]:
    """The programs to try in turn. Each lies below the objective, and the last one equals it.

    A forbidding cost of change would drown the other terms, so it is first lowered to one that is merely too high
    to pay. That changes the minimum only where the constraints force the change, and then the cost sets the unit.
    """
    slope, distance = _typical_slope(reformulation), reformulation.distance
    if distance and distance.rates.max() > _FORBIDDING * slope:
        lowered = replace(distance, rates=np.minimum(distance.rates, _FORBIDDING * slope))
        yield ConeProgram(formulation, replace(reformulation, distance=lowered), size, slope)
        slope = float(distance.rates.max())
    yield ConeProgram(formulation, reformulation, size, slope)


def _typical_slope(reformulation: Reformulation) -> float:
    """How much the objective changes with a typical coordinate, apart from any cost of changing it."""
    slopes, tail, norm = np.abs(reformulation.linear), reformulation.cvar, reformulation.norm
    if tail:
        slopes = slopes + tail.weight * tail.mass * np.sqrt(
            np.einsum("ij,ij->j", tail.points, tail.points) / len(tail.points)
        )
    if norm:
        slopes = slopes + norm.weight * np.sqrt(norm.diagonal + np.vecdot(norm.factor, norm.factor))
    return float(np.median(slopes[slopes > 0])) if slopes.any() else 1.0
