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
    """`curve` holds (output, cost of one period) from the least output to the greatest, and must be convex.

    `startup` holds (periods off, cost of a start after at least that long). Before the first period the generator
    has been at `initial_output`, or off if that is None, for `initial_periods`.
    """

    name: str
    curve: Sequence[tuple[float, float]]
    startup: Sequence[tuple[int, float]] = ((1, 0.0),)
    min_up: int = 1
    min_down: int = 1
    ramp_up: float = math.inf
    ramp_down: float = math.inf
    startup_limit: float = math.inf  # on output plus reserve in the first period of a run, and in the last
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
        if (np.diff(self.slopes) < -1e-6 * np.abs(self.slopes[1:])).any() or (
            np.diff(starts, prepend=0) < 0
        ).any():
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
        """The curve's outputs above the least. All that follows counts from there."""
        return np.array(self.curve, float)[:, 0] - self.curve[0][0]

    @cached_property
    def slopes(self) -> Array:
        return np.diff(np.array(self.curve, float)[:, 1]) / np.diff(self.levels)

    @property
    def span(self) -> float:
        return float(self.levels[-1])

    @property
    def was_on(self) -> bool:
        return self.initial_output is not None

    @property
    def initial(self) -> float:
        return 0.0 if self.initial_output is None else self.initial_output - self.curve[0][0]

    @property
    def starting(self) -> float:
        return min(self.span, self.startup_limit - self.curve[0][0])

    @property
    def stopping(self) -> float:
        return min(self.span, self.shutdown_limit - self.curve[0][0])

    @property
    def held(self) -> int:
        """For how many periods it must stay as it is: for its minimum time, or to ramp down."""
        if not self.was_on:
            return max(0, self.min_down - self.initial_periods)
        excess = self.initial - min(self.stopping, self.ramp_down)
        return max(
            0,
            self.min_up - self.initial_periods,
            max(1, math.ceil(excess / self.ramp_down - 1e-9)) * (excess > 1e-9),
        )

    def start_costs(self, off: Array) -> Array:
        """Of a start after so many periods off."""
        lags, costs = np.array(self.startup, float).T
        return costs[(np.searchsorted(lags, off, side="right") - 1).clip(0)]
