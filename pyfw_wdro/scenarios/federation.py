"""What may leave a client of a federated fit: sums over all of its rows, and nothing else.

`Shards.run` is the only way to the workers. On federated shards it applies this module to every call, so a function
that nobody has declared with `sums_over_rows` is refused before it is sent.
"""

import inspect
import logging
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, NoReturn, TypeVar

import numpy as np

from pyfw_wdro.arrays import Array, Indices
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


class Weighting(NamedTuple):
    """How the sums of one client count its rows. The weights between clients are free, since they never reach one."""

    rows: Indices  # their places in the client's part
    weights: Array | None  # sum to 1; None if they are equal
    chosen: bool  # whether the user's weights made it, if only by leaving out rows of weight 0

    def same_as(self, other: "Weighting") -> bool:
        if not np.array_equal(self.rows, other.rows):
            return False
        first, second = (
            1 / len(self.rows) if each.weights is None else each.weights for each in (self, other)
        )
        return np.allclose(first, second, rtol=1e-12, atol=0)


def check_weighting(client: int, weighting: Weighting, earlier: Iterable[Weighting]) -> None:
    """Refuse weights that would give a row away, alone or with the `earlier` ones of the same client."""
    # No row may count for more than it does in the smallest client that is allowed, which has two.
    if weighting.weights is not None and weighting.weights.max() > 0.5 + 1e-9:
        refuse(
            f"One row has {weighting.weights.max():.1%} of the weight of client {client}, so that client's sums "
            "would mostly be that row",
            "Give no row more than half of its client's weight, or leave that client out.",
        )
    for other in earlier:
        weighted = weighting.chosen or other.chosen
        if weighted and not weighting.same_as(other) and np.isin(weighting.rows, other.rows).any():
            refuse(
                f"The rows of client {client} already have other weights, so the difference of two sums could "
                "give a single row away",
                "Keep the weights within each client as they were first given.",
            )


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
