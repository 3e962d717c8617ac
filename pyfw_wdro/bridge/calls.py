"""Calls into our Julia package, through the entry point in `julia/src/entry.jl`.

Freeing one of juliacall's wrappers enters Julia from whichever thread happens to do it, which can
deadlock. So Python keeps numbered handles instead, and they are released at the next call.
"""

import ctypes
import os
import struct
import sys
import weakref
from pathlib import Path
from typing import Any

from pyfw_wdro.bridge.runtime import start
from pyfw_wdro.errors import BridgeError, InputError

# This kind of function keeps the interpreter lock, and raises any exception that a callback left behind.
_Entry = ctypes.PYFUNCTYPE(ctypes.c_int64, ctypes.c_char_p, ctypes.c_char_p)
_CALLER = ctypes.cast(ctypes.pythonapi.PyObject_CallNoArgs, ctypes.c_void_p).value
_unused: list[int] = []


def call(function: str, *arguments: object) -> int:
    """Call a function of our Julia package, and return its integer result.

    Arguments are numbers, text and callbacks that return None. The caller keeps the callbacks alive.
    """
    enter = _Entry(start())
    while _unused:
        _send(enter, "release", _unused.pop())
    result = _send(enter, function, *arguments)
    if result < 0:
        raise BridgeError(
            "Julia raised: " + ctypes.string_at(_send(enter, "message")).decode(errors="replace")
        )
    return result


class Handle:
    """Keeps one Julia object alive."""

    def __init__(self, number: int) -> None:
        self.number = number
        weakref.finalize(self, _unused.append, number)


def is_julia(given: object) -> bool:
    return type(given).__module__ == "juliacall"


def hold(given: object) -> Handle:
    """A handle to `given` in Julia. It is a number, a text or one of juliacall's objects."""
    return Handle(_package().hold(given) if is_julia(given) else call("hold", given))


def include(path: str | os.PathLike[str]) -> Any:
    """Run a Julia file in a module of its own.

    Parameters
    ----------
    path
        The `.jl` file.

    Returns
    -------
    object
        The module, as a juliacall object. What the file defines can be passed to `lmo`. So can the module itself,
        which then stands for the value of the file's last expression.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("cube.jl").write_text("corner(direction) = Float64.(direction .< 0)")
    >>> cube = fw.bridge.lmo(fw.bridge.include("cube.jl").corner, dimension=3, binary=True)
    >>> cube.minimize([-1.0, 2.0, -3.0])
    array([1., 0., 1.])
    """
    module = Handle(call("hold_file", existing_file(path)))
    return _package().held(module.number)


def existing_file(path: str | os.PathLike[str]) -> str:
    if not Path(path).is_file():
        raise InputError(f"There is no Julia file at {os.fspath(path)}.")
    return str(Path(path).resolve())


def _package() -> Any:
    start()
    return sys.modules["juliacall"].Main.PyfwWdro


def _send(enter: Any, *arguments: object) -> int:
    """Pack each argument into a 64-bit word, with a letter for its kind, as `enter` in Julia reads them."""
    kinds, layout = "", "q"
    words = []
    texts = []  # keeps the buffers alive during the call
    for given in arguments:
        if isinstance(given, str):
            texts.append(ctypes.create_string_buffer(given.encode(errors="surrogateescape")))
            kind, given = "s", ctypes.addressof(texts[-1])
        elif callable(given):
            kind, given = "c", id(given)
        elif isinstance(given, bool):
            kind = "b"
        else:
            kind = "f" if isinstance(given, float) else "i"
        kinds += kind
        layout += "d" if kind == "f" else "q"
        words.append(given)
    return enter(kinds.encode(), struct.pack(layout, _CALLER, *words))
