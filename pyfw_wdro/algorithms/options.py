"""What the user asked of one solve."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from pyfw_wdro.arrays import check_callable, check_count, check_number, check_switch
from pyfw_wdro.errors import InputError, check_choice
from pyfw_wdro.result import Progress
from pyfw_wdro.schedules import Decay, GrowingBatch, StepRule

ENGINES = ("julia", "embedded")


@dataclass(frozen=True, kw_only=True)
class Options:
    """The options of `solve` and `minimize`, checked as far as that is possible without the problem."""

    engine: str = "auto"
    method: str = "auto"
    tolerance: float = 1e-6
    max_iterations: int | None = None
    batch: GrowingBatch | None = None
    step: StepRule | None = None
    momentum: Decay | None = None
    callback: Callable[[Progress], object] | None = None
    prove: bool | None = None  # branch and bound runs to the end, not at all, or for a default effort
    progress: bool | None = None
    seed: int | None = 0
    estimator: str = "auto"
    samples: int | None = None
    multiplier: str = "eliminated"
    multiplier_bound: float | None = None
    sign: float = 1.0  # the algorithms always minimise; a figure times this is in the user's sign
    # These two are for the many inner solves of validation.
    effort: float = 1.0  # of the heuristics and of branch and bound, as a share of the default
    start_is_feasible: bool = False  # a warm start is known to lie in the hull, and is not checked

    def __post_init__(self) -> None:
        check_choice("engine", self.engine, ("auto", *ENGINES))
        check_choice("multiplier", self.multiplier, ("eliminated", "joint"))
        check_number("tolerance", self.tolerance, zero=True)
        for name in ("prove", "progress"):
            check_switch(name, getattr(self, name))
        for name in ("max_iterations", "seed"):
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name), least=0)
        if self.callback is not None:
            check_callable("callback", self.callback)
        if not isinstance(self.step, StepRule | None):
            raise InputError(
                f"step must come from pyfw_wdro.schedules, such as agnostic(); got {self.step!r}."
            )
        if not isinstance(self.momentum, Decay | None):
            raise InputError(
                f"momentum must be a Decay, such as schedules.constant(0.1); got {self.momentum!r}."
            )
        if self.multiplier_bound is not None:
            check_number("multiplier_bound", self.multiplier_bound)
            if self.multiplier != "joint":
                raise InputError("multiplier_bound applies only to multiplier='joint'.")

    @property
    def is_inner(self) -> bool:
        """Whether this is one of validation's solves, whose decision is scored and never returned."""
        return self.effort < 1

    def lifts_effort(self, seconds_left: float) -> bool:
        """Whether a search goes on past its default effort: under `prove=True`, or until the user's time limit."""
        return bool(self.prove) or (seconds_left < math.inf and not self.is_inner)
