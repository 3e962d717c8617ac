"""The Lagrangian relaxation of the demand and reserve rows of `Dispatch`. Each generator then decides alone."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.losses.protocols import Subproblems
from pyfw_wdro.models.power.generator import Generator

if TYPE_CHECKING:
    from pyfw_wdro.models.power.dispatch_kernels import Grid

_MOST_LEVELS = 120  # of one generator; more keep more ramps exact, and make each dynamic program slower


class GeneratorSubproblems(Subproblems):
    """One subproblem for each generator. The relaxed rows are indexed by (scenario, energy or reserve, period)."""

    def __init__(
        self,
        generators: Sequence[Generator],
        demands: Array,
        weights: Array,
        needs: Sequence[Array],
        shortfall_price: float,
        restricted: bool,
    ) -> None:
        """`needs` holds the least and the most renewable output, and the reserve, for each period."""
        least, most, reserve = needs
        periods = demands.shape[1]
        self._generators, self._probabilities = generators, weights
        self._grids = [_grid(unit, restricted) for unit in generators]
        ramps = [(min(unit.ramp_up, unit.span), min(unit.ramp_down, unit.span)) for unit in generators]
        self.exact = ramps == [(grid.up, grid.down) for grid in self._grids]
        self._shape = len(demands), 2, periods
        off = np.arange(periods + 1.0)
        self._starts = [
            np.array([unit.start_costs(off), unit.start_costs(off + unit.initial_periods)])
            for unit in generators
        ]

        def rows(in_energy: Array | float, in_reserve: Array | float) -> Array:
            both = [np.broadcast_to(each, demands.shape) for each in (in_energy, in_reserve)]
            return np.stack(both, axis=1).reshape(-1)

        self.least, self.most = rows(demands - most, reserve), rows(demands - least, reserve)
        self.lowest, self.highest = rows(-shortfall_price, 0.0), rows(shortfall_price, shortfall_price)
        self.weights = np.repeat(weights, 2 * periods)
        sizes, costs = np.array([unit.curve[-1] for unit in generators], float).T
        # Start from the merit order: the average cost of the last generator that the demand needs.
        averages = costs / np.maximum(sizes, 1e-9)
        order = np.argsort(averages)
        marginal = np.interp(
            demands - most, np.append(0, sizes[order].cumsum()), np.append(0, averages[order])
        )
        self.guess = rows(marginal, 0.0).clip(0, shortfall_price)
        self.sizes = sizes

    def run_costs(self, block: int, multipliers: Array) -> tuple[Array, Array]:
        from pyfw_wdro.models.power.dispatch_kernels import run_costs

        was_on = self._generators[block].was_on
        runs = run_costs(self._grids[block], multipliers.reshape(self._shape), self._probabilities, was_on)
        return runs, self._starts[block]

    def supply(self, block: int, multipliers: Array, solution: Array) -> Array:
        from pyfw_wdro.models.power.dispatch_kernels import supplies

        was_on = self._generators[block].was_on
        return supplies(self._grids[block], multipliers.reshape(self._shape), solution, was_on).reshape(-1)


def _grid(unit: Generator, restricted: bool) -> "Grid":
    """A grid of every output level that ramps can reach from a breakpoint of the cost curve or from a limit.

    Where those are too many, the wider ramp is used in both directions, which is a relaxation. If `restricted`, the
    narrower one is tried first, whose solutions the real generator can follow.
    """
    from pyfw_wdro.models.power.dispatch_kernels import Grid

    span, up, down = unit.span, min(unit.ramp_up, unit.span), min(unit.ramp_down, unit.span)
    breakpoints = np.r_[unit.levels, unit.starting, unit.stopping, unit.initial].clip(0, span)
    levels = _closure(breakpoints, up, down, span)
    if restricted and len(levels) > _MOST_LEVELS + len(breakpoints):
        up = down = min(up, down)
        levels = _closure(breakpoints, up, down, span)
    while len(levels) > _MOST_LEVELS + len(breakpoints):
        up = down = min(span, max(up, down) * (1.5 if up == down else 1))
        levels = _closure(breakpoints, up, down, span)
    return Grid(
        levels=levels,
        costs=np.interp(levels, unit.levels, np.array(unit.curve, float)[:, 1]),
        lowest=np.searchsorted(levels, levels - up - 1e-7),
        highest=np.searchsorted(levels, levels + down + 1e-7) - 1,
        initial=int(np.abs(levels - unit.initial).argmin()),
        minimum=float(unit.curve[0][0]),
        up=float(up),
        down=float(down),
        starting=float(max(0, unit.starting)),
        stopping=float(max(0, unit.stopping)),
    )


def _closure(breakpoints: Array, up: float, down: float, span: float) -> Array:
    """The levels that whole ramps reach from `breakpoints`. It stops once they are too many."""
    levels = np.zeros(0)
    reached = breakpoints
    while len(levels) <= _MOST_LEVELS + len(breakpoints):
        reached = np.sort(reached.clip(0, span))
        reached = reached[np.diff(reached, prepend=-1) > 1e-9]
        if len(reached) == len(levels):
            break
        levels, reached = reached, (reached[:, None] + [0, up, -up, down, -down]).reshape(-1)
    return levels
