"""A thermal generator, as pglib-uc describes one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pyfw_wdro.arrays import Array, as_numbers, check_count, check_number
from pyfw_wdro.errors import InputError


@dataclass(frozen=True, eq=False, kw_only=True)
class Generator:
    """A thermal generator, as pglib-uc describes one. Outputs share one unit, such as MW, and times count in periods.

    Parameters
    ----------
    name : str
        What schedules and messages call it.
    curve : sequence of (output, cost)
        The cost of one period at each output, from the least output to the greatest. It must be convex.
    startup : sequence of (periods, cost)
        The cost of a start after at least so many periods off. It must not fall with time.
    min_up, min_down : int
        For how long it stays on once started, and off once stopped.
    ramp_up, ramp_down : float
        By how much the output may rise and fall from one period to the next.
    startup_limit, shutdown_limit : float
        The most output plus reserve in the first period of a run, and in the last.
    must_run : bool
        Whether it is on in every period.
    initial_output : float, optional
        Its output before the first period. By default it was off.
    initial_periods : int
        For how long it has been on, or off, before the first period.

    Examples
    --------
    >>> gas = fw.losses.Generator(name="gas", curve=[(10, 300), (50, 1500)], startup=[(1, 200)], min_up=2)
    >>> gas.slopes  # the cost of each further unit of output
    array([30.])
    """

    name: str
    curve: Sequence[tuple[float, float]]
    startup: Sequence[tuple[int, float]] = ((1, 0.0),)
    min_up: int = 1
    min_down: int = 1
    ramp_up: float = math.inf
    ramp_down: float = math.inf
    startup_limit: float = math.inf
    shutdown_limit: float = math.inf
    must_run: bool = False
    initial_output: float | None = None
    initial_periods: int = 10**6

    def __post_init__(self) -> None:
        whose = f"Generator {self.name!r}:"
        for name in ("curve", "startup"):
            table = as_numbers(f"{whose} {name}", getattr(self, name))
            if (
                table.shape[1:] != (2,)
                or not len(table)
                or not np.isfinite(table).all()
                or (np.diff(table[:, 0]) <= 0).any()
            ):
                raise InputError(f"{whose} {name} must be pairs of finite numbers, ascending in the first.")
        starts = np.array(self.startup)[:, 1]
        marginal_cost_falls = (np.diff(self.slopes) < -1e-6 * np.abs(self.slopes[1:])).any()
        if marginal_cost_falls or (np.diff(starts, prepend=0) < 0).any():
            raise InputError(
                f"{whose} its marginal cost must not fall with output, nor its start-up cost with time."
            )
        for name, least in (("min_up", 1), ("min_down", 1), ("initial_periods", 0)):
            check_count(f"{whose} {name}", getattr(self, name), least=least)
        for name in ("ramp_up", "ramp_down", "startup_limit", "shutdown_limit"):
            if getattr(self, name) != math.inf:
                check_number(f"{whose} {name}", getattr(self, name), zero=name.endswith("limit"))
        if min(self.starting, self.stopping) < -1e-9 or not -1e-6 <= self.initial <= self.span + 1e-6:
            raise InputError(
                f"{whose} its initial output and its limits at a start or a stop must be within its range."
            )

    @cached_property
    def levels(self) -> Array:
        """The curve's outputs, counted from the least one."""
        return np.array(self.curve, float)[:, 0] - self.curve[0][0]

    @cached_property
    def slopes(self) -> Array:
        """The marginal cost on each segment of the curve."""
        return np.diff(np.array(self.curve, float)[:, 1]) / np.diff(self.levels)

    @property
    def span(self) -> float:
        """The greatest output less the least."""
        return float(self.levels[-1])

    @property
    def was_on(self) -> bool:
        """Whether it is on before the first period."""
        return self.initial_output is not None

    @property
    def initial(self) -> float:
        """The output before the first period, above the least; 0 if it was off."""
        return 0.0 if self.initial_output is None else self.initial_output - self.curve[0][0]

    @property
    def starting(self) -> float:
        """The most output and reserve in the first period of a run, above the least output."""
        return min(self.span, self.startup_limit - self.curve[0][0])

    @property
    def stopping(self) -> float:
        """The same in the last period of a run."""
        return min(self.span, self.shutdown_limit - self.curve[0][0])

    @property
    def held(self) -> int:
        """For how many periods it must stay on or off as it was: to serve its minimum time, or to ramp down."""
        if not self.was_on:
            return max(0, self.min_down - self.initial_periods)
        excess = self.initial - min(self.stopping, self.ramp_down)
        ramping = max(1, math.ceil(excess / self.ramp_down - 1e-9)) if excess > 1e-9 else 0
        return max(self.min_up - self.initial_periods, ramping)

    def start_costs(self, off: Array) -> Array:
        """The cost of a start after each number of periods in `off`."""
        lags, costs = np.array(self.startup, float).T
        return costs[(np.searchsorted(lags, off, side="right") - 1).clip(0)]
