"""Catches a user's LMO that is not exact: one of its answers beats another in that other's own direction."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np

from pyfw_wdro.arrays import Array

_MOST_CALLS, _MOST_NUMBERS = 128, 2**19  # in one batch, whose calls are all compared with each other
_KEPT_BATCHES = 4  # the first ones, with which every later batch is compared too
_BEATEN = 1e-9  # by this share of the terms of the two scores

Batch = tuple[Array, Array]  # directions and answers, one call a row


class Audit:
    """What the LMOs of one solve have answered. No bound that rests on them stands once one is `caught`."""

    def __init__(self) -> None:
        self._logs: dict[int, _Log] = {}

    @contextmanager
    def run(self) -> Iterator[None]:
        """Make this the audit that `record` reports to, for the length of a block."""
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)

    def record(self, owner: object, direction: Array, answer: Array) -> None:
        if id(owner) not in self._logs:
            self._logs[id(owner)] = _Log(len(direction))
        self._logs[id(owner)].add(direction, answer)

    def watches(self, owner: object) -> bool:
        return id(owner) in self._logs

    @property
    def caught(self) -> bool:
        return any(log.compare() for log in self._logs.values())


_current: ContextVar[Audit | None] = ContextVar("audit", default=None)


def record(owner: object, direction: Array, answer: Array) -> None:
    """Note that the LMO of the set `owner` gave `answer`. A known solution is noted with a direction of 0."""
    if audit := _current.get():
        audit.record(owner, direction, answer)


def record_if_watched(owner: object, direction: Array, answer: Array) -> None:
    """`record`, for callers that do not know whether the LMO is a user's own."""
    if (audit := _current.get()) and audit.watches(owner):
        audit.record(owner, direction, answer)


class _Log:
    def __init__(self, size: int) -> None:
        self._calls = max(2, min(_MOST_CALLS, _MOST_NUMBERS // size))
        self._open: list[tuple[Array, Array]] = []
        self._kept: list[Batch] = []
        self._caught = False

    def add(self, direction: Array, answer: Array) -> None:
        self._open.append((direction.copy(), answer.copy()))
        if len(self._open) == self._calls:
            self.compare()

    def compare(self) -> bool:
        """Close the open batch. True if any answer has been beaten so far."""
        calls, self._open = self._open, []
        if calls and not self._caught:
            batch = np.array([call[0] for call in calls]), np.array([call[1] for call in calls])
            pairs = [(batch, other) for other in (batch, *self._kept)] + [(old, batch) for old in self._kept]
            self._caught = any(_is_beaten(*asked, rivals[1]) for asked, rivals in pairs)
            self._kept = [*self._kept, batch][:_KEPT_BATCHES]
        return self._caught


def _is_beaten(directions: Array, answers: Array, rivals: Array) -> bool:
    best = rivals[(directions @ rivals.T).argmin(axis=1)]
    margins = _BEATEN * np.vecdot(np.abs(directions), np.abs(answers) + np.abs(best))
    return bool((np.vecdot(directions, answers - best) > margins).any())
