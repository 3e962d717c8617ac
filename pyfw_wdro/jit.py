"""Compilation of inner loops. Only `*_kernels` modules import this, and they are imported on first use."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any, TypeVar, cast

from pyfw_wdro.clock import paused

with paused():
    import numba
    from numba.core import caching, event

Function = TypeVar("Function", bound=Callable[..., Any])
_OPTIONS = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy", "nogil": True}


class _OptionalCache(caching.FunctionCache):  # type: ignore[misc]
    """The cache only saves time, so a full disk or a damaged file must not end a solve."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # unpickling a damaged file can raise almost anything
            with suppress(OSError):
                self.flush()  # an empty index, so that the next save repairs the cache
            return None

    def save_overload(self, signature: Any, compiled_code: Any) -> None:
        with suppress(Exception):  # saving reads the index first
            super().save_overload(signature, compiled_code)


class _ClockPauser(event.Listener):  # type: ignore[misc]
    """Stops the clocks while numba compiles, or loads what it compiled earlier."""

    def __init__(self) -> None:
        self._pauses: list[ExitStack] = []

    def on_start(self, _: Any) -> None:
        self._pauses.append(ExitStack())
        self._pauses[-1].enter_context(paused())

    def on_end(self, _: Any) -> None:
        if self._pauses:
            self._pauses.pop().close()


event.register("numba:compiler_lock", _ClockPauser())


def compiled(function: Function) -> Function:
    """Compile `function` and keep it on disk. Sums may be reordered, so that they vectorise."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # neither the package nor the home folder is writable
        dispatcher._cache = _OptionalCache(function)
    return cast(Function, dispatcher)


def inlined(function: Function) -> Function:
    """Compile a short function that allocates nothing into its callers, without numba's reference counting.

    Counting the references to its arrays would take longer than its work.
    """
    return cast(Function, numba.njit(_nrt=False, forceinline=True, **_OPTIONS)(function))


def unmanaged(function: Function) -> Function:
    """As `inlined`, for a function that is too long to be copied into each of its callers."""
    return cast(Function, numba.njit(_nrt=False, **_OPTIONS)(function))
