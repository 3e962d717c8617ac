"""Work on other threads: one function over many items, or a small task that repeats while the main thread waits."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from threading import Event
from typing import Any, TypeVar

Item = TypeVar("Item")
T = TypeVar("T")

_most_threads: ContextVar[int | None] = ContextVar("most_threads", default=None)


def thread_count() -> int:
    """How many threads `on_every_core` takes: one for each core that this process may use, unless that is limited."""
    return _most_threads.get() or _usable_cores()


@contextmanager
def at_most_threads(count: int | None) -> Iterator[None]:
    """Limit `on_every_core` for the length of a block. None, or a negative count, leaves it as it is."""
    token = _most_threads.set(count if count and count > 0 else _most_threads.get())
    try:
        yield
    finally:
        _most_threads.reset(token)


@cache
def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def on_every_core(function: Callable[[Item], T], items: Sequence[Item]) -> list[T]:
    """`function` of each item, in their order. Each call sees the caller's clock; an error cancels those not begun."""
    if thread_count() == 1:
        return [function(item) for item in items]
    context = copy_context()
    with without_native_threads(), ThreadPoolExecutor(thread_count()) as threads:
        return list(threads.map(lambda item: context.copy().run(function, item), items))


def without_native_threads() -> AbstractContextManager[object]:
    """BLAS's own threads would fight ours for the cores. They also spin for a while after each of their jobs."""
    return _native_pools().limit(limits=1)


@cache
def _native_pools() -> Any:
    """Finding them takes milliseconds."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def repeating(action: Callable[[], object], seconds: float) -> Iterator[None]:
    """Call `action` every `seconds`, for the length of a block."""
    ended = Event()

    def repeat() -> None:
        while not ended.wait(seconds):
            action()

    with ThreadPoolExecutor(1) as thread:
        thread.submit(repeat)
        try:
            yield
        finally:
            ended.set()
