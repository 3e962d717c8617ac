"""What may leave a client of a federated fit: sums over all of its rows, and nothing else.

`Shards.run` is the only way to the workers. On federated shards it applies this module to every call, so a function
that nobody has declared with `sums_over_rows` is refused before it is sent.
"""

import inspect
import logging
from collections.abc import Callable
from typing import Any, NoReturn, TypeVar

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
    """Refuse an undeclared function, and a weight for each row, with which a sum could single one row out."""
    function = inspect.unwrap(function)
    name = getattr(function, "__qualname__", type(function).__name__)
    if function not in _DECLARED:
        refuse(f"{name} may send values of single rows")
    if split is not None:
        refuse(f"{name} treats each row differently")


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
