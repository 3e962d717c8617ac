"""Which engine runs a method: FrankWolfe.jl, or the embedded one."""

import warnings
from dataclasses import dataclass

from pyfw_wdro.algorithms.base import Method
from pyfw_wdro.algorithms.options import Options
from pyfw_wdro.bridge import runtime
from pyfw_wdro.clock import paused
from pyfw_wdro.errors import BridgeError, UnsupportedError
from pyfw_wdro.schedules import JuliaStep


@dataclass(frozen=True)
class Engine:
    name: str
    reason: str
    only_in_julia: str | None = None  # the option that the embedded engine lacks, if any
    optional: bool = False  # the embedded engine stands in if Julia does not load

    def started(self) -> "Engine":
        """This engine once it is ready, or its stand-in. Starting Julia does not count against the time limit."""
        if self.name == "embedded":
            return self
        try:
            with paused():
                runtime.start()
        except BridgeError as error:
            if self.only_in_julia:
                raise BridgeError(f"Only engine='julia' has {self.only_in_julia}. {error}") from error
            if not self.optional:
                raise
            warnings.warn(f"Using the embedded engine. {error}", stacklevel=4)
            return Engine("embedded", "Julia did not load")
        return self


def choose_engine(method: Method, options: Options) -> Engine:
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
    if runtime.available():
        return Engine("julia", "FrankWolfe.jl is installed", optional=True)
    return Engine("embedded", "FrankWolfe.jl is not installed, or cannot be called from here")


def lacking(engine: str, method: Method | None, options: Options) -> str | None:
    """The option that `engine` does not have, as the user would write it."""
    if method and engine not in method.engines:
        return f"method={method.name!r}"
    if engine != "julia" and isinstance(options.step, JuliaStep):
        return f"step={options.step}"
    return None
