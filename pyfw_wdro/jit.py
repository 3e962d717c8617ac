"""Compilation of inner loops. Only `*_kernels` modules import this, and they are imported on first use."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])
_OPTIONS = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy", "nogil": True}


def compiled(function: Function) -> Function:
    """Compile `function` and keep it on disk. Sums may be reordered, so that they vectorise."""
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # neither the package nor the home folder is writable
        return cast(Function, numba.njit(**_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """For a short helper that allocates nothing. Counting references to its arrays would cost more than its work."""
    return cast(Function, numba.njit(_nrt=False, forceinline=True, **_OPTIONS)(function))
