"""Array types, the checks on numbers that users pass in, and slicing into blocks of bounded size."""

import math
from collections.abc import Iterator
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyfw_wdro.errors import InputError, NonFiniteError

Array = NDArray[np.float64]
Indices = NDArray[np.int64]
Mask = NDArray[np.bool_]
Shape = tuple[int, ...]
Columns = NDArray[np.uint32]
# Compressed sparse rows (starts, columns, values): row i has the entries from starts[i] to starts[i + 1].
Sparse = tuple[Indices, Columns, Array]

EPSILON = float(np.finfo(float).eps)
ROUNDING = 32 * EPSILON  # a bound's safety margin for rounding errors, relative to the terms that it sums

# Numbers in one working block: small enough to stay in cache, large enough to hide Python's overhead.
BLOCK = 2**16


def blocks(count: int, width: int, size: int = BLOCK) -> Iterator[slice]:
    """Cut `count` rows of `width` numbers into slices of about `size` numbers."""
    step = max(1, size // max(1, width))
    for start in range(0, count, step):
        yield slice(start, min(start + step, count))


def as_numbers(what: str, given: object) -> NDArray[Any]:
    """`given` as an array of real numbers, without a copy where it already is one."""
    if given is None:
        raise InputError(f"{what} must be an array of numbers, not None.")
    if np.ma.is_masked(given):
        raise InputError(f"{what} has masked entries. Fill or drop them first.")
    try:
        array = np.asarray(given)
        if array.dtype.kind not in "fiubO":
            raise TypeError("found text" if array.dtype.kind in "US" else f"found {array.dtype.name}")
        return array.astype(float) if array.dtype.kind == "O" else array
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must be an array of real numbers ({error}).") from None


def as_vector(what: str, given: object, shape: Shape) -> Array:
    """A flat, finite float copy of `given`, which has `shape` or is already flat."""
    array = as_numbers(what, given)
    if array.shape != shape and array.shape != (math.prod(shape),):
        raise InputError(f"{what} has shape {array.shape}; expected {shape}.")
    flat = array.astype(float, order="C").reshape(-1)
    finite = np.isfinite(flat)
    if not finite.all():
        index = int(finite.argmin())
        raise NonFiniteError(f"{what} holds {flat[index]} at position {index}.")
    return flat


def filled(what: str, given: ArrayLike, size: int) -> Array:
    """A vector of `size` numbers. A single number is repeated."""
    return as_vector(what, given if np.ndim(given) else [given] * size, (size,))


def check_number(what: str, given: object, *, zero: bool = False) -> None:
    """Refuse anything but a finite positive number (or zero, if allowed)."""
    valid = isinstance(given, Real) and not isinstance(given, bool) and 0 <= float(given) < math.inf
    if not valid or (given == 0 and not zero):
        raise InputError(f"{what} must be a finite number {'≥' if zero else '>'} 0, not {given!r}.")


def check_share(what: str, given: object, example: str) -> None:
    """Refuse anything but a number from 0 up to, and not including, 1."""
    check_number(what, given, zero=True)
    if isinstance(given, Real) and float(given) >= 1:
        raise InputError(f"{what} must be below 1, such as {example}, not {given}.")


def check_count(what: str, given: object, *, least: int = 1) -> None:
    """Refuse anything but a whole number from `least` up."""
    if not isinstance(given, Integral) or isinstance(given, bool) or int(given) < least:
        raise InputError(f"{what} must be a whole number ≥ {least}, not {given!r}.")


def check_switch(what: str, given: object) -> None:
    if given not in (None, True, False):
        raise InputError(f"{what} must be True, False or None, not {given!r}.")


def is_ours(function: object) -> bool:
    """Whether `function` was written in this package. One from `exec` may have no module at all."""
    return (getattr(function, "__module__", None) or "").startswith("pyfw_wdro.")


def name_of(function: object) -> str:
    """What to call a user's function in a message."""
    return repr(getattr(function, "__name__", type(function).__name__))


def check_callable(what: str, given: object) -> None:
    if not callable(given):
        raise InputError(f"{what} must be a function, not {type(given).__name__}.")


def rounding_error(constant: float, slope: Array, point: Array) -> float:
    """The safety margin that a bound needs for the rounding errors in `constant + slope·point`."""
    return ROUNDING * (abs(constant) + float(np.abs(slope) @ np.abs(point)))
