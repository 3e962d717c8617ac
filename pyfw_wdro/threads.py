"""A small task that repeats on a background thread while the main one waits."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event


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
