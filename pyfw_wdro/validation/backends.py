"""Calls on the workers of any joblib back end, within the running time limit."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from contextvars import Context
from typing import Any, TypeVar

from pyfw_wdro.clock import Clock, Stop, running
from pyfw_wdro.result import Status
from pyfw_wdro.threads import repeating

T = TypeVar("T")
_GRACE = 0.25  # seconds past the limit, in which a call that was cut short may still hand in its decision
_POLL = 0.02  # seconds
_ROUND = (
    2  # calls for each worker in one round; more would keep the workers busier, but a stop would lose more
)


def spread(calls: Mapping[int, Callable[[], T]], workers: int | None) -> Iterator[tuple[int, T | Stop]]:
    """Each call's number and its answer, or the `Stop` that ended it, as they come in.

    A call watches the time limit itself, and none begins after it. One that has not answered soon after it, because
    its worker is still starting or is inside a slow function, is given up, and `Stop` is raised.
    """
    from multiprocessing import TimeoutError as WorkerTimeout

    from joblib.parallel import get_active_backend

    clock = Clock(running().remaining)
    run = _as_they_come if get_active_backend()[0].supports_return_generator else _in_rounds
    try:
        yield from run(calls, workers, clock)
    except WorkerTimeout:
        raise Stop(Status.TIME_LIMIT) from None
    finally:
        # Threads cannot be killed, but they share this clock and so begin no further solve.
        clock.interrupt()


def _as_they_come(calls: Mapping[int, Callable[[], Any]], workers: int | None, clock: Clock) -> Iterator[Any]:
    from joblib import Parallel, delayed

    parallel = Parallel(workers, batch_size=1, return_as="generator_unordered")
    # joblib draws tasks only as workers fall idle, so none is sent once the time is up.
    tasks = (delayed(_answer)(number, call, clock) for number, call in calls.items() if clock.remaining > 0)
    with _deadline(parallel, clock):
        yield from parallel(tasks)


def _in_rounds(calls: Mapping[int, Callable[[], Any]], workers: int | None, clock: Clock) -> Iterator[Any]:
    """For a back end such as "multiprocessing", which answers only with a whole list and cannot pickle a lambda."""
    from joblib import Parallel, delayed, effective_n_jobs, wrap_non_picklable_objects

    tasks = [
        delayed(_answer)(number, wrap_non_picklable_objects(call, keep_wrapper=False), clock)
        for number, call in calls.items()
    ]
    size = _ROUND * effective_n_jobs(workers)
    with Parallel(workers, batch_size=1) as parallel, _deadline(parallel, clock):
        for first in range(0, len(tasks), size):
            clock.check()
            yield from parallel(tasks[first : first + size])


def _deadline(parallel: Any, clock: Clock) -> AbstractContextManager[None]:
    """joblib's own timeout starts again with each call. Setting it to 0 once the time is up makes it a deadline."""

    def watch() -> None:
        if clock.remaining < -_GRACE:
            parallel.timeout = 0

    return repeating(watch, _POLL)


def _answer(number: int, call: Callable[[], T], clock: Clock) -> tuple[int, T | Stop]:
    """This runs on the worker, in an empty context: a forked one would otherwise draw its parent's progress bar."""

    def timed() -> T:
        with clock.run():
            clock.check()
            return call()

    try:
        return number, Context().run(timed)
    except Stop as stop:
        return number, stop
