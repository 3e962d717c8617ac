"""The time limit of one solve, and the signal that ends a run from anywhere inside it.

A solve makes its clock the running one. Code far below it, such as an LMO or a HiGHS model, then obeys the limit
through `running()` or `check_time()`, and need not be handed the clock. Outside a solve there is no limit.
"""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from pyfw_wdro import progress
from pyfw_wdro.result import Status

_paused_seconds = 0.0


class Stop(Exception):
    """Ends a run. The best answer so far is kept."""

    def __init__(self, status: Status) -> None:
        super().__init__(status)
        self.status = status


class Clock:
    """Counts wall-clock seconds, less those spent inside `paused`."""

    def __init__(self, limit: float | None = None) -> None:
        self._started = _now()
        self._deadline = math.inf if limit is None else self._started + limit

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

    def allow(self, seconds: float) -> None:
        """Move the deadline to `seconds` from now."""
        self._deadline = _now() + seconds

    @contextmanager
    def run(self) -> Iterator["Clock"]:
        """Make this the running clock for the length of a block."""
        token = _running.set(self)
        try:
            yield self
        finally:
            _running.reset(token)

    def __getstate__(self) -> tuple[float, float]:
        """Another process counts from another origin, so the start and the deadline travel as calendar times."""
        shift = time.time() - _now()
        return self._started + shift, self._deadline + shift

    def __setstate__(self, state: tuple[float, float]) -> None:
        shift = time.time() - _now()
        self._started, self._deadline = state[0] - shift, state[1] - shift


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


def _now() -> float:
    return time.perf_counter() - _paused_seconds
