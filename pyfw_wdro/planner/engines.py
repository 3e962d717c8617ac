"""Which engine runs a method: FrankWolfe.jl, or the embedded one.

Starting Julia takes seconds and hundreds of megabytes, so `engine="auto"` does it only where the user's own choices
point to FrankWolfe.jl. For any other solve, nothing here looks for Julia.
"""

import warnings
from dataclasses import dataclass
from functools import cache

from pyfw_wdro.algorithms.base import Method
from pyfw_wdro.algorithms.options import Options
from pyfw_wdro.bridge import runtime
from pyfw_wdro.bridge.lmos import has_julia_lmo
from pyfw_wdro.errors import BridgeError, UnsupportedError
from pyfw_wdro.schedules import JuliaStep
from pyfw_wdro.sets.base import FeasibleSet


@dataclass(frozen=True)
class Engine:
    name: str
    reason: str
    only_in_julia: str | None = None  # the option that the embedded engine lacks, if any

    def started(self) -> "Engine":
        """This engine once it is ready. Starting Julia does not count against the time limit."""
        if self.name == "embedded":
            return self
        try:
            runtime.start()
        except BridgeError as error:
            if self.only_in_julia:
                raise BridgeError(f"Only engine='julia' has {self.only_in_julia}. {error}") from error
            raise
        return self


@dataclass(frozen=True, kw_only=True)
class _PreferredJulia(Engine):
    """The choice of `engine="auto"`. The embedded engine stands in if Julia does not load."""

    name: str = "julia"
    precompiles: bool = False  # the solve needs Julia in any case, so a long first start is worth it
    warns: bool = False  # of the stand-in

    def started(self) -> Engine:
        try:
            runtime.start(self.precompiles)
        except BridgeError as error:
            return _StandIn(cause=str(error) if self.warns else None).started()
        return self


@dataclass(frozen=True, kw_only=True)
class _StandIn(Engine):
    """The embedded engine, where Julia was preferred. The user is told of a `cause` once."""

    name: str = "embedded"
    reason: str = "FrankWolfe.jl is not ready, or cannot be called from here"
    cause: str | None

    def started(self) -> Engine:
        if self.cause:
            _warn_once(self.cause)
        return self


def choose_engine(method: Method, options: Options, feasible: FeasibleSet) -> Engine:
    """Starts nothing. Refuses an engine that lacks the method or the step rule."""
    not_embedded, not_in_julia = lacking("embedded", method, options), lacking("julia", method, options)
    if not_in_julia:
        if options.engine == "julia":
            raise UnsupportedError(f"The julia engine lacks {not_in_julia}; engine='embedded' has it.")
        return Engine("embedded", f"only it has {not_in_julia}")
    if options.engine == "embedded" and not_embedded:
        raise UnsupportedError(f"The embedded engine lacks {not_embedded}; engine='julia' has it.")
    if options.engine != "auto":
        return Engine(options.engine, "it was asked for", not_embedded)
    if not_embedded:
        return Engine("julia", f"only it has {not_embedded}", not_embedded)

    preferred = _preference_for_julia(method, options, feasible)
    if preferred is None:
        return Engine("embedded", "it starts at once, and nothing here calls for Julia")
    if obstacle := runtime.obstacle():
        return _StandIn(cause=obstacle if preferred.warns and runtime.is_expected() else None)
    return preferred


def lacking(engine: str, method: Method | None, options: Options) -> str | None:
    """The option that `engine` does not have, as the user would write it."""
    if method and engine not in method.engines:
        return f"method={method.name!r}"
    if engine != "julia" and isinstance(options.step, JuliaStep):
        return f"step={options.step}"
    return None


def _preference_for_julia(method: Method, options: Options, feasible: FeasibleSet) -> _PreferredJulia | None:
    if has_julia_lmo(feasible):
        return _PreferredJulia(reason="the set's LMO is in Julia", precompiles=True)
    if options.method != "auto" and method.takes_noise:
        return _PreferredJulia(reason="a stochastic method was named", warns=True)
    if runtime.is_running():
        return _PreferredJulia(reason="Julia is already running")
    return None


@cache
def _warn_once(cause: str) -> None:
    warnings.warn(f"Using the embedded engine. {cause}", stacklevel=2)
