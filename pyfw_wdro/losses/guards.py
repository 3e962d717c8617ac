"""Checks around the methods of a loss that is defined outside this package.

The oracles trust the shapes that a loss returns, and NumPy would broadcast a wrong one into a wrong answer. So the base
classes wrap each such method when its class is defined. The package's own losses are not wrapped, and pay nothing.
"""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np

from pyfw_wdro.arrays import Array, Shape, as_numbers, is_ours
from pyfw_wdro.clock import check_time
from pyfw_wdro.errors import InputError


def guard(kind: type, name: str, check: Callable[..., Any]) -> None:
    """If a user wrote the method `name` of the class `kind`, make it return `check(self, result, *arguments)`."""
    method = inspect.getattr_static(kind, name, None)
    if not inspect.isfunction(method) or is_ours(method):
        return

    @wraps(method)
    def guarded(self: object, *arguments: Any, **keywords: Any) -> Any:
        if keywords:  # the user's own call; the oracles pass their arguments by position
            return method(self, *arguments, **keywords)
        check_time()
        return check(self, method(self, *map(_read_only, arguments)), *arguments)

    guarded.__module__ = __name__  # so that a subclass does not wrap it again
    setattr(kind, name, guarded)


def with_shape(what: str, result: object, shape: Shape, meaning: str) -> Array:
    """A float copy of `result`, which must have `shape`. The method that returned it may keep or reuse its own."""
    array = as_numbers(what, result)
    if array.shape != shape:
        raise InputError(f"{what} has shape {array.shape}; expected {shape}: {meaning}.")
    return array.astype(float, order="C")


def _read_only(argument: Any) -> Any:
    """The points may be a view of the user's scenarios, which a solve must never change."""
    if not isinstance(argument, np.ndarray):
        return argument
    view = argument.view()
    view.flags.writeable = False
    return view
