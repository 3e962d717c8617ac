"""Which engine has which method, and the checked plan of one run."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace

from pyfw_wdro.arrays import check_callable, check_count, check_number
from pyfw_wdro.bridge import runtime
from pyfw_wdro.errors import BridgeError, InputError, UnsupportedError, check_choice
from pyfw_wdro.result import Progress
from pyfw_wdro.schedules import Decay, LineSearch, StepRule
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
    )
}

# Mokhtari, Hassani and Karbasi (2020). A warm start skips the long first steps that would discard it.
_COLD_STEP, _WARM_STEP, _MOMENTUM = Decay(2, 8), Decay(2, 200), Decay(4, 8, 2 / 3)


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

    def corrective(self, max_iterations: int) -> "Plan":
        """For the runs inside a solve, which the user does not watch."""
        method, step = METHODS["corrective"], LineSearch()
        return replace(
            self, method=method, step=step, momentum=None, callback=None, max_iterations=max_iterations
        )


def choose_method(
    name: str, feasible: FeasibleSet, noise: str | None, nonconvex: str | None, free: bool, cornered: bool
) -> Method:
    """`noise` names what makes the gradient noisy, and `nonconvex` what is not convex, if anything.

    `free` allows a method that only the embedded engine has. `cornered` says that cuts suit the function best.
    """
    check_choice("method", name, ("auto", *METHODS))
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


def make_plan(
    method: Method,
    engine: str,
    step: StepRule | None,
    momentum: Decay | None,
    max_iterations: int | None,
    tolerance: float,
    callback: Callable[[Progress], object] | None,
    prove: bool | None,
    warm: bool,
    costly: bool,
) -> Plan:
    """Check every option, and only then start Julia if it is to be used."""
    check_choice("engine", engine, ("auto", *ENGINES))
    check_number("tolerance", tolerance, zero=True)
    if max_iterations is None:
        max_iterations = 1_000 if method.stochastic else 30 if costly else 10_000
    if prove not in (None, True, False):
        raise InputError(f"prove must be True, False or None, not {prove!r}.")
    check_count("max_iterations", max_iterations, least=0)
    if callback is not None:
        check_callable("callback", callback)
    if step is None:
        step = (_WARM_STEP if warm else _COLD_STEP) if method.stochastic else LineSearch()
    _check_schedules(method, step, momentum)
    if method.name == "momentum":
        momentum = momentum or _MOMENTUM
    engine = _choose_engine(engine, {f"method={method.name!r}": method.engines, f"step={step}": step.engines})
    return Plan(method, engine, step, momentum, int(max_iterations), tolerance, callback, prove)


def _check_schedules(method: Method, step: object, momentum: object) -> None:
    if not isinstance(step, StepRule):
        raise InputError(f"step must come from pyfw_wdro.schedules, such as agnostic(); got {step!r}.")
    if method.stochastic and step.evaluates:
        raise UnsupportedError(f"method={method.name!r} cannot search along a line; use a Decay as its step.")
    if method.name in ("corrective", "blockwise", "bundle") and step != LineSearch():
        raise UnsupportedError(f"method={method.name!r} picks its own steps. Name another method.")
    if momentum is not None and not isinstance(momentum, Decay):
        raise InputError(f"momentum must be a Decay, such as schedules.constant(0.1); got {momentum!r}.")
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
        runtime.start()
    except BridgeError as error:
        if lacking:
            raise BridgeError(f"Only engine='julia' has {lacking}. {error}") from error
        if engine == "julia":
            raise
        warnings.warn(f"Using the embedded engine. {error}", stacklevel=4)
        return "embedded"
    return "julia"
