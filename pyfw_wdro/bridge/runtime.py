"""Starts Julia, and guards every call into it.

Julia's garbage collector deadlocks once a second Python thread has entered it, and crashes in a forked
child. Even freeing a wrapped Julia object enters it. So calls are refused there, and Python holds
numbered handles in place of Julia objects.
"""

import os
import sys
import threading
import warnings
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pyfw_wdro.bridge.installation import REMEDY, find, package_folder, setting
from pyfw_wdro.errors import BridgeError, InputError

_module: Any = None
_failure: Exception | None = None
_forked = False
_unused: list[int] = []


def _after_fork() -> None:
    global _forked
    _forked = "juliacall" in sys.modules


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def available() -> bool:
    """Whether FrankWolfe.jl is installed and safe to call from here. Never downloads or starts Julia."""
    if _hazard() or _failure:
        return False
    return _module is not None or not find().missing


def julia() -> Any:
    """Our Julia package, loaded on first use."""
    global _module, _failure
    if hazard := _hazard():
        raise BridgeError(hazard)
    if _module is None and _failure is None:
        found = find()
        if found.missing:
            raise BridgeError(f"The Julia engine is not installed; missing: {', '.join(found.missing)}. {REMEDY}")
        try:
            _module = _load(str(found.executable), str(found.project))
        except Exception as error:
            _failure = error
    if _failure:
        raise BridgeError(f"Julia did not load: {str(_failure)[:600]}\n{REMEDY}") from _failure
    return _module


def call(function: str, *arguments: object) -> Any:
    """Call a function of our Julia package. An exception from a Python callback comes through unchanged."""
    module = julia()
    while _unused:
        module.release(_unused.pop())
    try:
        return getattr(module, function)(*arguments)
    except sys.modules["juliacall"].JuliaError as error:
        message = module.describe(error.exception)
    raise BridgeError(f"Julia raised: {message}")


class Handle:
    """Keeps one Julia object alive."""

    def __init__(self, function: str, *arguments: object) -> None:
        self.number = int(call(function, *arguments))
        weakref.finalize(self, _unused.append, self.number)


def include(path: str | os.PathLike[str]) -> Any:
    """Run a `.jl` file in a module of its own, and return that module."""
    return call("load_file", existing_file(path))


def existing_file(path: str | os.PathLike[str]) -> str:
    if not Path(path).is_file():
        raise InputError(f"There is no Julia file at {os.fspath(path)}.")
    return str(Path(path).resolve())


def _hazard() -> str | None:
    if _forked:
        return (
            "Julia cannot be called in a process forked after it started. Start workers with "
            "multiprocessing.get_context('spawn'), or use engine='embedded' with Python sets."
        )
    if threading.current_thread() is not threading.main_thread():
        return (
            "Julia can be called only from Python's main thread. Solve there or in spawned processes, "
            "or use engine='embedded' with Python sets."
        )
    return None


def _load(executable: str, project: str) -> Any:
    # Naming the installation keeps juliapkg from resolving, which could download and needs write access.
    defaults = {"exe": executable, "project": project}
    if setting("handle_signals") != "yes":  # several threads need Julia's signal handlers, which break Ctrl-C
        defaults |= {"threads": "1", "handle_signals": "no"}
    with _settings(defaults), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "torch was imported before juliacall")
        import juliacall
    juliacall.Base.push_b(juliacall.Base.LOAD_PATH, str(package_folder()))
    return juliacall.Main.seval("import PyfwWdro; PyfwWdro")


@contextmanager
def _settings(defaults: dict[str, str]) -> Iterator[None]:
    added = {f"PYTHON_JULIACALL_{name.upper()}": value for name, value in defaults.items() if not setting(name)}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            del os.environ[name]
