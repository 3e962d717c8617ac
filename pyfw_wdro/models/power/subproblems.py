"""Dispatch with prices on demand and reserve in place of their rows. Each generator then decides alone."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.losses.protocols import Subproblems
from pyfw_wdro.models.power.generator import Generator

if TYPE_CHECKING:
    from pyfw_wdro.models.power.dispatch_kernels import Grid

_MOST_LEVELS = 120


class GeneratorSubproblems(Subproblems):
    """Its rows are (scenario, energy or reserve, period)."""

    def __init__(
        self,
        generators: Sequence[Generator],
        demands: Array,
        weights: Array,
        needs: Sequence[Array],
        price: float,
        restricted: bool,
    ) -> None:
        (least, most, reserve), periods = needs, demands.shape[1]
        self._generators, self._grids, self._chances = (
            generators,
            [_grid(unit, restricted) for unit in generators],
            weights,
        )
        ramps = [(min(unit.ramp_up, unit.span), min(unit.ramp_down, unit.span)) for unit in generators]
        self.exact = ramps == [(grid.up, grid.down) for grid in self._grids]
        self._shape, off = (len(demands), 2, periods), np.arange(periods + 1.0)
        self._starts = [
            np.array([unit.start_costs(off), unit.start_costs(off + unit.initial_periods)])
            for unit in generators
        ]

        def rows(energy: Array | float, spare: Array | float) -> Array:
            return np.stack(
                [np.broadcast_to(each, demands.shape) for each in (energy, spare)], axis=1
            ).reshape(-1)

        self.least, self.most = rows(demands - most, reserve), rows(demands - least, reserve)
        self.lowest, self.highest = rows(-price, 0.0), rows(price, price)
        self.weights = np.repeat(weights, 2 * periods)
        sizes, costs = np.array([unit.curve[-1] for unit in generators], float).T
        order = np.argsort(averages := costs / np.maximum(sizes, 1e-9))
        self.guess = rows(
            np.interp(demands - most, np.append(0, sizes[order].cumsum()), np.append(0, averages[order])), 0.0
        ).clip(0, price)
        self.sizes = sizes

    def run_costs(self, block: int, prices: Array) -> tuple[Array, Array]:
        from pyfw_wdro.models.power.dispatch_kernels import run_costs

        was_on = self._generators[block].was_on
        return run_costs(
            self._grids[block], prices.reshape(self._shape), self._chances, was_on
        ), self._starts[block]

    def supply(self, block: int, prices: Array, solution: Array) -> Array:
        from pyfw_wdro.models.power.dispatch_kernels import supplies

        return supplies(
            self._grids[block], prices.reshape(self._shape), solution, self._generators[block].was_on
        ).reshape(-1)


def _grid(unit: Generator, restricted: bool) -> "Grid":
    """Every level that ramps reach from a corner. Where those are too many, the wider ramp serves both ways.

    That is a relaxation. The `restricted` choice is the narrower one, whose answers can really be run.
    """
    from pyfw_wdro.models.power.dispatch_kernels import Grid

    span, up, down = unit.span, min(unit.ramp_up, unit.span), min(unit.ramp_down, unit.span)
    corners = np.r_[unit.levels, unit.starting, unit.stopping, unit.initial].clip(0, span)
    levels = _closure(corners, up, down, span)
    if restricted and len(levels) > _MOST_LEVELS + len(corners):
        up = down = min(up, down)
        levels = _closure(corners, up, down, span)
    while len(levels) > _MOST_LEVELS + len(corners):
        up = down = min(span, max(up, down) * (1.5 if up == down else 1))
        levels = _closure(corners, up, down, span)
    return Grid(
        levels,
        np.interp(levels, unit.levels, np.array(unit.curve, float)[:, 1]),
        np.searchsorted(levels, levels - up - 1e-7),
        np.searchsorted(levels, levels + down + 1e-7) - 1,
        int(np.abs(levels - unit.initial).argmin()),
        *map(float, (unit.curve[0][0], up, down, max(0, unit.starting), max(0, unit.stopping))),
    )


def _closure(corners: Array, up: float, down: float, span: float) -> Array:
    levels = np.zeros(0)
    reached = corners
    while len(levels) <= _MOST_LEVELS + len(corners):
        reached = np.sort(reached.clip(0, span))
        reached = reached[np.diff(reached, prepend=-1) > 1e-9]
        if len(reached) == len(levels):
            break
        levels, reached = reached, (reached[:, None] + [0, up, -up, down, -down]).reshape(-1)
    return levels
