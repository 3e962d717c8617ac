"""What an oracle keeps for each part of the scenarios, from one call on that part to the next.

Dask takes the result of a task for a constant: it copies it, drops copies, writes it to disk, and runs a task again
when a worker is lost. So each part has a store of its own on its worker, and each call must present the ticket that
the call before it returned. A state that is missing, out of date or half changed is then never taken for the right one.
"""

from collections.abc import Callable
from typing import Generic, TypeVar
from uuid import uuid4

from pyfw_wdro.errors import SolverError

T = TypeVar("T")
_ATTEMPTS = 10  # that one piece of work gets, before the cluster counts as too unsteady for it


class Kept(Generic[T]):
    """An attribute of an object whose methods are passed to `Scenarios.each`. They find the part's own `value` here.

    That is None at first. On sharded scenarios it is None again after an error, or if its worker has lost it. A loss
    raises `StateLost` if the value is `essential`, which a mere warm start is not. An object has at most one of these.
    """

    def __init__(self, essential: bool = False) -> None:
        self.essential = essential
        self.value: T | None = None


class StateLost(Exception):
    """A part no longer has the state on which earlier answers rest. Every part's next call starts without one."""


class Store:
    """Holds the value of one `Kept` for one part, on its worker. A call that uses the value takes it out."""

    def __init__(self) -> None:
        self._values: dict[str | None, object] = {}

    def take(self, ticket: str | None) -> tuple[object, bool]:
        """The value that was put under `ticket`, or else None; and whether it was lost. A first call has no ticket."""
        values, self._values = self._values, {}
        try:
            return values.pop(ticket), False
        except KeyError:
            return None, ticket is not None

    def put(self, value: object) -> str:
        """Returns a new ticket, so that a task which was given up and ends late cannot replace a later value."""
        ticket = uuid4().hex
        self._values[ticket] = value
        return ticket


def restarting(work: Callable[[], T]) -> T:
    """`work()`, begun again whenever an essential state is lost on the way."""
    for _ in range(_ATTEMPTS):
        try:
            return work()
        except StateLost:
            continue
    raise SolverError(
        f"The workers lost their part of the search for a worst case {_ATTEMPTS} times in a row. "
        "Their logs may show why; if they ran out of memory, give them more."
    )
