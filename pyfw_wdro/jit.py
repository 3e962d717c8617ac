"""Compilation of inner loops. Only `*_kernels` modules import this, and they are imported on first use."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compile `function` and keep it on disk. Sums may be reordered, so that they vectorise."""
    options = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy", "nogil": True}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # neither the package nor the home folder is writable
        return cast(Function, numba.njit(**options)(function))
