"""Which engine has which method, and the checked plan of one run."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace

from pyfw_wdro.arrays import check_callable, check_count, check_number, check_switch
from pyfw_wdro.bridge import runtime
from pyfw_wdro.clock import paused
from pyfw_wdro.errors import BridgeError, InputError, UnsupportedError, check_choice
from pyfw_wdro.result import Progress
from pyfw_wdro.schedules import Decay, GrowingBatch, LineSearch, StepRule
from pyfw_wdro.sets.base import FeasibleSet

ENGINES = ("julia", "embedded")


@dataclass(frozen=True)
class Method:
    name: str
    engines: tuple[str, ...]
    stochastic: bool = False
    active_set: bool = False
    patience: int = 100  # iterations without a lower value or a lower gap, before it has stalled


METHODS = {
    method.name: method
    for method in (
        Method("stochastic", ENGINES, stochastic=True),
        Method("momentum", ENGINES, stochastic=True),
        Method("plain", ENGINES),
        Method("lazy", ("julia",)),
        Method("away", ("julia",), active_set=True),
        Method("pairwise", ("julia",), active_set=True),
        Method("blended_pairwise", ("julia",), active_set=True),
        Method("corrective", ENGINES, active_set=True),
        Method("blockwise", ("embedded",)),
        Method("bundle", ("embedded",), patience=2000),
        Method("lagrangian", ("embedded",)),
        Method("lbfgs", ("embedded",)),
    )
}

# Mokhtari, Hassani and Karbasi (2020). A warm start skips the long first steps that would discard it.
_COLD_STEP, _WARM_STEP, _MOMENTUM = Decay(2, 8), Decay(2, 200), Decay(4, 8, 2 / 3)


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What the user asked of a run, checked as far as that can be done without the problem."""

    engine: str = "auto"
    method: str = "auto"
    tolerance: float = 1e-6
    max_iterations: int | None = None
    batch: GrowingBatch | None = None
    step: StepRule | None = None
    momentum: Decay | None = None
    callback: Callable[[Progress], object] | None = None
    prove: bool | None = None
    progress: bool | None = None
    effort: float = 1.0
    trusted: bool = False

    def __post_init__(self) -> None:
        check_choice("engine", self.engine, ("auto", *ENGINES))
        check_choice("method", self.method, ("auto", *METHODS))
        check_number("tolerance", self.tolerance, zero=True)
        for name in ("prove", "progress"):
            check_switch(name, getattr(self, name))
        if self.max_iterations is not None:
            check_count("max_iterations", self.max_iterations, least=0)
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

    @property
    def free(self) -> bool:
        """Whether a method that only the embedded engine has may be chosen."""
        return self.engine != "julia" and self.step is None


@dataclass(frozen=True)
class Plan:
    method: Method
    engine: str
    step: StepRule
    momentum: Decay | None
    max_iterations: int
    tolerance: float
    callback: Callable[[Progress], object] | None
    prove: bool | None  # branch and bound: to the end, not at all, or for a bounded effort
    progress: bool | None
    effort: float  # as a share of the default, for the searches among members
    trusted: bool  # a start is known to lie in the hull

    def endless(self, remaining: float) -> bool:
        """Whether a search goes on past its default effort, with so many seconds left."""
        return bool(self.prove) or (remaining < math.inf and self.effort == 1)

    def corrective(self, max_iterations: int) -> "Plan":
        """For the runs inside a solve, which the user does not watch."""
        method, step = METHODS["corrective"], LineSearch()
        return replace(
            self, method=method, step=step, momentum=None, callback=None, max_iterations=max_iterations
        )


def choose_method(
    name: str,
    feasible: FeasibleSet,
    noise: str | None,
    nonconvex: str | None,
    free: bool,
    cornered: bool,
    priced: bool = False,
) -> Method:
    """`noise` names what makes the gradient noisy, and `nonconvex` what is not convex, if anything.

    `free` allows a method that only the embedded engine has. `cornered` says that cuts suit the function best,
    and `priced` that prices split it into blocks.
    """
    if feasible.open_from is not None:
        if name not in ("auto", "lbfgs") or noise:
            raise UnsupportedError(
                f"{noise or f'method={name!r}'} needs a set with an LMO, which sets.Space lacks."
            )
        name = "lbfgs"
    elif name == "lbfgs":
        raise UnsupportedError("method='lbfgs' is for sets.Space; it cannot keep within another set.")
    if name == "lagrangian" and not priced:
        raise UnsupportedError(
            "method='lagrangian' needs the Dispatch loss, without a tail, on a Product of Schedules."
        )
    if name == "auto" and priced and free and not noise:
        name = "lagrangian"
    if name == "auto":
        name = "momentum" if noise else "corrective"
        if free and not noise:
            name = "blockwise" if feasible.spread_out else "bundle" if cornered and not nonconvex else name
    method = METHODS[name]
    if name == "bundle" and nonconvex:
        raise UnsupportedError(
            f"method='bundle' needs a convex objective, and {nonconvex} is not declared convex."
        )
    if noise and not method.stochastic:
        raise UnsupportedError(
            f"method={name!r} needs gradients free of noise, which {noise} rules out. Use 'momentum'."
        )
    return method


def make_plan(method: Method, asked: Settings, warm: bool, feasible: FeasibleSet) -> Plan:
    """Check that the options fit the method, and only then start Julia if it is to be used."""
    iterations, step, momentum = asked.max_iterations, asked.step, asked.momentum
    if iterations is None:
        rough = asked.effort < 1 and not feasible.convex  # the hull's last digits do not change the member
        iterations = 1_000 if method.stochastic else 30 if feasible.costly else 50 if rough else 10_000
    if step is None:
        step = (_WARM_STEP if warm else _COLD_STEP) if method.stochastic else LineSearch()
    _check_schedules(method, step, momentum)
    if method.name == "momentum":
        momentum = momentum or _MOMENTUM
    engine = _choose_engine(
        asked.engine, {f"method={method.name!r}": method.engines, f"step={step}": step.engines}
    )
    passed = {
        name: getattr(asked, name)
        for name in ("tolerance", "callback", "prove", "progress", "effort", "trusted")
    }
    return Plan(method, engine, step, momentum, int(iterations), **passed)


def _check_schedules(method: Method, step: StepRule, momentum: Decay | None) -> None:
    if method.stochastic and step.evaluates:
        raise UnsupportedError(f"method={method.name!r} cannot search along a line; use a Decay as its step.")
    if method.name in ("corrective", "blockwise", "bundle", "lagrangian", "lbfgs") and step != LineSearch():
        raise UnsupportedError(f"method={method.name!r} picks its own steps. Name another method.")
    if momentum is not None and method.name != "momentum":
        raise UnsupportedError(f"method={method.name!r} has no momentum. Use method='momentum'.")


def _choose_engine(engine: str, needs: dict[str, tuple[str, ...]]) -> str:
    lacking = next((what for what, engines in needs.items() if "embedded" not in engines), None)
    if absent := next((what for what, engines in needs.items() if "julia" not in engines), None):
        if engine == "julia":
            raise UnsupportedError(f"The julia engine lacks {absent}; engine='embedded' has it.")
        return "embedded"
    if engine == "embedded":
        if lacking:
            raise UnsupportedError(f"The embedded engine lacks {lacking}; engine='julia' has it.")
        return engine
    if engine == "auto" and not lacking and not runtime.available():
        return "embedded"
    try:
        with paused():
            runtime.start()
    except BridgeError as error:
        if lacking:
            raise BridgeError(f"Only engine='julia' has {lacking}. {error}") from error
        if engine == "julia":
            raise
        warnings.warn(f"Using the embedded engine. {error}", stacklevel=4)
        return "embedded"
    return "julia"
