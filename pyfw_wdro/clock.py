"""The time limit of one solve, and the signal that ends a run from anywhere inside it.

A solve makes its clock the running one. Code far below it, such as an LMO or a HiGHS model, then obeys the limit
through `running()` or `check_time()`, and need not be handed the clock. Outside a solve there is no limit.
"""

import importlib
import math
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

from pyfw_wdro import progress
from pyfw_wdro.result import Status

T = TypeVar("T")
# The grace period after the limit, in which the decision is scored: these seconds, plus this share of the limit.
_GRACE, _GRACE_SHARE = 0.12, 0.08
_INTERRUPT_GRACE = 0.35  # seconds; the grace period after Ctrl-C
_POLL = 0.02  # seconds between two checks of the clock while another thread works

_paused_seconds = 0.0


class Stop(Exception):
    """Ends a run. The best answer so far is kept."""

    def __init__(self, status: Status) -> None:
        super().__init__(status)
        self.status = status


class Clock:
    """Counts wall-clock seconds, less those spent inside `paused`.

    The search stops at the limit, or earlier by a `reserve`. It then gets a little `overtime` to score its decision.
    """

    def __init__(self, limit: float | None = None) -> None:
        self._started = _now()
        self._end = self._deadline = math.inf if limit is None else self._started + limit
        self._grace = _GRACE + _GRACE_SHARE * (limit or 0.0)

    def check(self) -> float:
        """The seconds elapsed. Raises `Stop` once the limit has passed."""
        now = _now()
        if now >= self._deadline:
            raise Stop(Status.TIME_LIMIT)
        if bar := progress.current.get():
            bar.pulse()
        return now - self._started

    @property
    def elapsed(self) -> float:
        return _now() - self._started

    @property
    def remaining(self) -> float:
        return self._deadline - _now()

    def reserve(self, seconds: float) -> None:
        """Put the deadline `seconds` before the limit."""
        self._deadline = self._end - seconds

    def overtime(self, times: float = 1.0) -> None:
        """Put the deadline `times` grace periods after the limit."""
        self._deadline = self._end + times * self._grace

    def interrupt(self) -> None:
        """Move the limit to the present instant, as after Ctrl-C."""
        self._end = self._deadline = min(self._end, _now())
        self._grace = _INTERRUPT_GRACE

    @contextmanager
    def run(self) -> Iterator["Clock"]:
        """Make this the running clock for the length of a block."""
        token = _running.set(self)
        try:
            yield self
        finally:
            _running.reset(token)

    @contextmanager
    def catching_interrupts(self) -> Iterator[None]:
        """Turn Ctrl-C inside a block into an `interrupt` and a `Stop`."""
        try:
            yield
        except (KeyboardInterrupt, SystemError) as error:
            cause: BaseException | None = error
            while isinstance(cause, SystemError):  # numba wraps a Ctrl-C that arrives as a kernel returns
                cause = cause.__cause__
            if not isinstance(cause, KeyboardInterrupt):
                raise
            self.interrupt()
            raise Stop(Status.INTERRUPTED) from None

    def __getstate__(self) -> dict[str, float]:
        """Pickle the instants as calendar times, since `perf_counter` has another origin in another process."""
        return self._shifted(vars(self), time.time() - _now())

    def __setstate__(self, state: dict[str, float]) -> None:
        vars(self).update(self._shifted(state, _now() - time.time()))

    @staticmethod
    def _shifted(state: dict[str, float], shift: float) -> dict[str, float]:
        return state | {name: state[name] + shift for name in ("_started", "_end", "_deadline")}


_running: ContextVar[Clock | None] = ContextVar("clock", default=None)


def running() -> Clock:
    """The clock of the solve that is under way, or one without a limit."""
    return _running.get() or Clock()


def check_time() -> None:
    """Raise `Stop` if the solve that is under way has passed its limit."""
    if clock := _running.get():
        clock.check()


@contextmanager
def paused() -> Iterator[None]:
    """Stop every clock during work that only a first call does, such as compiling."""
    global _paused_seconds
    began, before = time.perf_counter(), _paused_seconds
    try:
        yield
    finally:
        _paused_seconds = before + time.perf_counter() - began  # a nested pause counts once


@cache
def first_use(module: str) -> Any:
    """Import a module that is slow to load, without counting that against the time limit."""
    with paused():
        return importlib.import_module(module)


def in_background(work: Callable[[], T], cancel: Callable[[], object] | None = None) -> T:
    """Run native code on a thread of its own, so that this thread still sees the time limit and Ctrl-C.

    On either, it calls `cancel` and raises at once. The other thread is left to end by itself.
    """
    pool = ThreadPoolExecutor(1)
    try:
        future = pool.submit(work)
        while not wait([future], _POLL).done:
            check_time()
    except BaseException:
        if cancel:
            cancel()
        raise
    finally:
        pool.shutdown(wait=False)
    return future.result()


def _now() -> float:
    return time.perf_counter() - _paused_seconds
