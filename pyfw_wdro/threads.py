"""Work on other threads: one function over many items, or a small task that repeats while the main thread waits."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from threading import Event
from typing import TypeVar

Item = TypeVar("Item")
T = TypeVar("T")


def on_every_core(function: Callable[[Item], T], items: Sequence[Item]) -> list[T]:
    """`function` of each item, in their order. Each call sees the caller's clock; an error cancels those not begun."""
    context = copy_context()
    with ThreadPoolExecutor(os.cpu_count()) as threads:
        return list(threads.map(lambda item: context.copy().run(function, item), items))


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
