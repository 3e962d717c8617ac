"""The errors this library raises on purpose."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

__all__ = [
    "BridgeError",
    "CheckError",
    "EmptySetError",
    "Error",
    "InputError",
    "NoDecisionError",
    "NoRecourseError",
    "NonFiniteError",
    "SolverError",
    "UnboundedError",
    "UnsupportedError",
]


class Error(Exception):
    """The base of every error that this library raises on purpose. Its message says what to change.

    Examples
    --------
    >>> try:
    ...     fw.Wasserstein(-1)
    ... except fw.errors.Error as error:
    ...     print(error)
    radius must be a finite number ≥ 0, not -1.
    """


class InputError(Error, ValueError):
    """An argument, a file or a callback's return value is wrong. It is also a `ValueError`.

    Examples
    --------
    >>> fw.sets.Simplex(3).minimize([1.0, 2.0])
    Traceback (most recent call last):
    pyfw_wdro.errors.InputError: ... has shape (2,); expected (3,).
    """


class UnsupportedError(InputError):
    """Each piece is valid, but one lacks an ability that another needs.

    Examples
    --------
    >>> lmo_only = fw.sets.Callback(lambda costs: np.eye(3)[costs.argmin()], 3)
    >>> fw.sets.Constrained(lmo_only, [fw.constraints.Cardinality(1)])
    Traceback (most recent call last):
    pyfw_wdro.errors.UnsupportedError: Constraints need a set with ...
    """


class NonFiniteError(InputError):
    """The input holds NaN or infinity, or a user's function returned one.

    Examples
    --------
    >>> fw.sets.Simplex(2).minimize([1.0, np.nan])
    Traceback (most recent call last):
    pyfw_wdro.errors.NonFiniteError: ... holds nan at position 1.
    """


class EmptySetError(InputError):
    """No decision meets all the constraints.

    Examples
    --------
    >>> fw.sets.Polytope([[1, 1]], [-1], lower=0)
    Traceback (most recent call last):
    pyfw_wdro.errors.EmptySetError: The set is empty: ...
    """


class NoRecourseError(InputError):
    """The second stage of a two-stage program has no feasible solution in some scenario, which the message shows.

    Attributes
    ----------
    scenario
        That scenario's numbers, or None if no single one is to blame.

    Examples
    --------
    >>> within_stock = fw.losses.Recourse(cost=[1], matrix=[[-1]], decision=[[1]], scenario=[[1]])
    >>> fw.Problem(within_stock, fw.sets.Box([0], [9]), [[5.0]]).losses([2])
    Traceback (most recent call last):
    pyfw_wdro.errors.NoRecourseError: ... no solution for this decision in the scenario [5]. ...
    """

    scenario: Any = None


class UnboundedError(InputError):
    """The set is unbounded, or the worst case or the problem has no finite value.

    Examples
    --------
    >>> fw.sets.Polytope([[1, -1]], [1], lower=0)
    Traceback (most recent call last):
    pyfw_wdro.errors.UnboundedError: The set is unbounded. ...
    """


class CheckError(InputError):
    """`check_lmo` or `check_loss` found faults.

    Attributes
    ----------
    subject
        What was checked, in words.
    faults
        A sentence for each fault.

    Examples
    --------
    >>> maximiser = fw.sets.Callback(lambda costs: np.eye(3)[costs.argmax()], 3)
    >>> try:
    ...     fw.check_lmo(maximiser)
    ... except fw.errors.CheckError as error:
    ...     print(error.subject, bool(error.faults))
    The LMO True
    """

    def __init__(self, subject: str, faults: list[str]) -> None:
        super().__init__(subject, faults)
        self.subject, self.faults = subject, faults

    def __str__(self) -> str:
        return "\n- ".join([f"{self.subject} did not pass:", *self.faults])


class SolverError(Error, RuntimeError):
    """A numerical method failed on valid input, as when HiGHS cannot solve a linear program to full precision.

    It is also a `RuntimeError`, and not an `InputError`.

    Examples
    --------
    >>> issubclass(fw.errors.SolverError, RuntimeError), issubclass(fw.errors.SolverError, fw.errors.InputError)
    (True, False)
    """


class NoDecisionError(SolverError):
    """The solve reached its time limit before it had found any feasible decision.

    Examples
    --------
    >>> problem = fw.Problem(fw.losses.Linear(), fw.sets.Knapsack([2, 3], 4), [[-1.0, -2.0]])
    >>> try:
    ...     decision = fw.solve(problem, time_limit=10).decision
    ... except fw.errors.NoDecisionError:
    ...     decision = None  # keep the plan that is in force
    """


class BridgeError(Error, RuntimeError):
    """Julia is missing, cannot be called from this thread or process, or raised an error.

    It is also a `RuntimeError`. `fw.bridge.available()` tells beforehand whether Julia can be used.

    Examples
    --------
    >>> issubclass(fw.errors.BridgeError, RuntimeError)
    True
    """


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
