"""The time limit of one solve, and the signal that ends a run from anywhere inside it."""

import math
from time import perf_counter

from pyfw_wdro import progress
from pyfw_wdro.result import Status


class Stop(Exception):
    """Ends a run. The best answer so far is kept."""

    def __init__(self, status: Status) -> None:
        super().__init__(status)
        self.status = status


class Clock:
    def __init__(self, limit: float | None = None) -> None:
        self._started = perf_counter()
        self._deadline = math.inf if limit is None else self._started + limit

    def check(self) -> float:
        """The seconds elapsed. Raises `Stop` once the limit has passed."""
        now = perf_counter()
        if now >= self._deadline:
            raise Stop(Status.TIME_LIMIT)
        if bar := progress.current.get():
            bar.pulse()
        return now - self._started

    @property
    def elapsed(self) -> float:
        return perf_counter() - self._started

    @property
    def remaining(self) -> float:
        return self._deadline - perf_counter()

    def allow(self, seconds: float) -> None:
        """Move the deadline to `seconds` from now."""
        self._deadline = perf_counter() + seconds
