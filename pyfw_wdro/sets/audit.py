"""Checks on the answers of a user's LMO.

Each answer must have the right form. The audit then catches an LMO that is not exact: in the direction that it was
asked, one of its answers costs more than another.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

import numpy as np

from pyfw_wdro.arrays import Array, as_vector
from pyfw_wdro.clock import check_time
from pyfw_wdro.errors import InputError

if TYPE_CHECKING:
    from pyfw_wdro.sets.base import FeasibleSet

_INTEGER_TOLERANCE = 1e-6  # that of the common integer solvers
_MOST_CALLS, _MOST_NUMBERS = 128, 2**19  # in one batch; larger ones catch more, and take longer
_KEPT_BATCHES = 4
_BEATEN = 1e-9  # a difference counts from this share of the terms that the two costs sum

Batch = tuple[Array, Array]  # directions and answers, one call a row


class Audit:
    """The answers of the users' LMOs during one solve. Once an LMO is `caught`, the solve gives no bound."""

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


def ask(feasible: "FeasibleSet", lmo: Callable[[Array], object], direction: Array, what: str) -> Array:
    """The answer of a user's `lmo` for `feasible`: checked, snapped to whole numbers, and recorded.

    `lmo` gets a copy of `direction`. `what` names its answer in a message.
    """
    check_time()
    answer = _snapped(feasible, as_vector(what, lmo(direction.copy()), feasible.shape), what)
    record(feasible, direction, answer)
    return answer


def _snapped(feasible: "FeasibleSet", point: Array, what: str) -> Array:
    whole = np.rint(point) + 0.0  # adding zero clears the sign of −0
    near = np.abs(point - whole) <= _INTEGER_TOLERANCE
    if feasible.binary and not (near & (whole >= 0) & (whole <= 1)).all():
        raise InputError(f"{what} is not a 0/1 vector, as binary=True promises.")
    if feasible.convex is False:
        return np.where(near, whole, point)
    # The set may be round or tiny, so snap only what is plainly an integer point.
    return whole if near.all() and whole.any() else point


def record(owner: object, direction: Array, answer: Array) -> None:
    """Note that the LMO of the set `owner` gave `answer`. A known solution is noted with a direction of 0."""
    if audit := _current.get():
        audit.record(owner, direction, answer)


def record_if_watched(owner: object, direction: Array, answer: Array) -> None:
    """`record`, for callers that do not know whether the LMO is a user's own."""
    if (audit := _current.get()) and audit.watches(owner):
        audit.record(owner, direction, answer)


class _Log:
    """The calls of one LMO, in batches.

    Comparing all pairs would take quadratic time, so a batch is compared only with itself and with the first few.
    """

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
            pairs = [(batch, other) for other in (batch, *self._kept)]
            pairs += [(old, batch) for old in self._kept]
            self._caught = any(_is_beaten(*asked, other[1]) for asked, other in pairs)
            self._kept = [*self._kept, batch][:_KEPT_BATCHES]
        return self._caught


def _is_beaten(directions: Array, answers: Array, others: Array) -> bool:
    """Whether, in any of `directions`, one of `others` costs less than the answer to that direction."""
    best = others[(directions @ others.T).argmin(axis=1)]
    margins = _BEATEN * np.vecdot(np.abs(directions), np.abs(answers) + np.abs(best))
    return bool((np.vecdot(directions, answers - best) > margins).any())
