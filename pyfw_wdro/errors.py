"""The errors this library raises on purpose."""

from collections.abc import Iterable
from difflib import get_close_matches


class Error(Exception):
    """Base of every error below."""


class InputError(Error, ValueError):
    """An argument, a file or a callback's return value is wrong."""


class UnsupportedError(InputError):
    """Each piece is valid, but one lacks an ability that another needs."""


class NonFiniteError(InputError):
    """A user's function returned NaN or infinity."""


class EmptySetError(InputError):
    """No decision meets all the constraints."""


class UnboundedError(InputError):
    """The worst case, or the problem, has no finite value."""


class CheckError(InputError):
    """`check_lmo` or `check_loss` found faults."""

    def __init__(self, subject: str, faults: list[str]) -> None:
        super().__init__(subject, faults)
        self.subject, self.faults = subject, faults

    def __str__(self) -> str:
        return "\n- ".join([f"{self.subject} did not pass:", *self.faults])


class SolverError(Error, RuntimeError):
    """HiGHS could not solve a linear program."""


class NoDecisionError(SolverError):
    """The solve reached its time limit before it had found any feasible decision."""


class BridgeError(Error, RuntimeError):
    """Julia is missing, cannot be called from here, or raised an error."""


def check_choice(what: str, given: object, choices: Iterable[str]) -> None:
    """Refuse a name that is not among `choices`, and suggest the nearest one."""
    names = list(choices)
    if isinstance(given, str) and given in names:
        return
    by_lower = {name.lower(): name for name in names}
    near = get_close_matches(str(given).lower(), by_lower, n=1, cutoff=0.5)
    hint = f" Did you mean {by_lower[near[0]]!r}?" if near else ""
    listed = ", ".join(names[:25]) + (", …" if len(names) > 25 else "")
    raise InputError(f"Unknown {what} {given!r}.{hint} The choices are: {listed}.")
