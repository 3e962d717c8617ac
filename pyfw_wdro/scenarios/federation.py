"""What may leave a client of a federated fit: sums over all of its rows, and nothing else.

`Shards.run` is the only way to the workers. On federated shards it applies this module to every call, so a function
that nobody has declared with `sums_over_rows` is refused before it is sent.
"""

import inspect
import logging
from collections.abc import Callable, Sequence
from typing import Any, NoReturn, TypeVar

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.errors import InputError, NonFiniteError, UnsupportedError

Function = TypeVar("Function", bound=Callable[..., Any])
_DECLARED: set[Callable[..., Any]] = set()


def sums_over_rows(function: Function) -> Function:
    """Declare that every number which `function` returns is a sum over all the rows that it is given."""
    _DECLARED.add(function)
    return function


def refuse(need: str, remedy: str = "") -> NoReturn:
    """Refuse something that sums cannot give. `need` is a clause that says what it would take."""
    raise UnsupportedError(
        f"{need}, and a federated fit sends only sums over a client's rows. {remedy}".strip()
    )


def check_call(function: Callable[..., Any], split: object) -> None:
    """Refuse an undeclared function, and a coefficient for each row, with which a sum could single one row out."""
    function = inspect.unwrap(function)
    name = getattr(function, "__qualname__", type(function).__name__)
    if function not in _DECLARED:
        refuse(f"{name} may send values of single rows")
    if split is not None:
        refuse(f"{name} treats each row differently")


class FixedWeights:
    """The one weighting under which each client's rows may be summed.

    Sums under two weightings that differ in one row would give that row away as their difference. How the clients
    weigh against each other is free, since it never reaches them.
    """

    def __init__(self) -> None:
        self._first: Sequence[Array | None] | None = None

    def check(self, clients: Sequence[int], weights: Sequence[Array | None]) -> None:
        """Refuse weights that would leak a row. Those of a client sum to 1, or are None if they are equal."""
        for client, own in zip(clients, weights, strict=True):
            # No row may count for more than it does in the smallest client that is allowed, which has two.
            if own is not None and own.max() > 0.5 + 1e-9:
                refuse(
                    f"One row has {own.max():.1%} of the weight of client {client}, so that client's sums would "
                    "mostly be that row",
                    "Give no row more than half of its client's weight, or leave that client out.",
                )
        if self._first is None:
            self._first = weights
        for client, first, own in zip(clients, self._first, weights, strict=True):
            if not np.allclose(_relative(first), _relative(own), rtol=1e-12, atol=0):
                refuse(
                    f"The rows of client {client} already have other weights, so the difference of two sums "
                    "could give a single row away",
                    "Keep the weights within each client as they were first given.",
                )


def _relative(weights: Array | None) -> Array | float:
    return 1.0 if weights is None else len(weights) * weights


def withheld(error: Exception, client: int) -> InputError:
    """The error to send in place of `error`, whose text may quote a row. That text stays in the worker's log."""
    logging.getLogger("distributed.worker").error(
        "Client %d of a federated fit failed.", client, exc_info=error
    )
    kind = NonFiniteError if isinstance(error, NonFiniteError) else InputError
    return kind(
        f"Client {client} raised {type(error).__name__}. The message may quote a row, so a federated fit "
        "leaves it in the log of that client's worker."
    )
