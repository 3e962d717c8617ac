"""One progress bar for the outermost piece of long work: in a terminal or a notebook, and never in a pipe."""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from time import perf_counter
from typing import Any

from pyfw_wdro.threads import repeating

DELAY = 1.0  # seconds before a bar first appears
_EVERY = 0.15  # seconds between two redraws

current: ContextVar["Bar | None"] = ContextVar("bar", default=None)


class Bar:
    """A progress bar. `state` returns the share that is done and a few words; it is called only to draw the bar."""

    def __init__(self, label: str, state: Callable[[], tuple[float, str]], shown: bool | None) -> None:
        if shown is None:
            shown = "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
        self._label, self._state, self._shown = label, state, shown and current.get() is None
        self._due = perf_counter() + DELAY
        self._drawn: Any = None

    def __enter__(self) -> "Bar":
        if self._shown:
            current.set(self)
        return self

    def __exit__(self, *error: object) -> None:
        if self._shown:
            current.set(None)
        if self._drawn is not None:
            self._drawn.close()

    def ticking(self) -> AbstractContextManager[None]:
        """Redraw from a background thread, for a block in which this thread only waits and never checks the clock."""
        return repeating(self.pulse, _EVERY) if self._shown else nullcontext()

    def pulse(self) -> None:
        """Redraw the bar if that is due."""
        if not self._shown or perf_counter() < self._due:
            return
        if self._drawn is None:
            from tqdm import tqdm

            layout = "{desc} {percentage:3.0f}%|{bar:20}|{postfix}"
            self._drawn = tqdm(desc=self._label, total=1.0, leave=False, bar_format=layout)
        share, words = self._state()
        self._drawn.n, self._due = min(1.0, max(share, self._drawn.n)), perf_counter() + _EVERY
        self._drawn.postfix = f"{words} (Ctrl-C keeps the best so far)"
        self._drawn.refresh()
