"""Starts Julia, and guards every call into it.

Julia's garbage collector deadlocks once a second Python thread has entered it, and crashes in a forked
child, so calls are refused there.
"""

import ctypes
import os
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pyfw_wdro.bridge.installation import find, package_folder, setting
from pyfw_wdro.errors import BridgeError

_IMPORT = 'push!(LOAD_PATH, ENV["PYFW_WDRO_JULIA"]); import PyfwWdro; PyfwWdro.entry_address()'

_entry: int | None = None
_failure: Exception | None = None
_forked = False


def _after_fork() -> None:
    global _forked
    _forked = "juliacall" in sys.modules


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def available() -> bool:
    """Whether the Julia engine can be used. It never downloads or starts Julia.

    Returns
    -------
    bool
        True if FrankWolfe.jl is installed, has not failed to load, and is safe to call from this thread and process.

    Examples
    --------
    >>> engine = "julia" if fw.bridge.available() else "embedded"
    """
    if _hazard() or _failure:
        return False
    return _entry is not None or not find().missing


def start() -> int:
    """Load our Julia package if need be, and return the address of its entry point."""
    global _entry, _failure
    if hazard := _hazard():
        raise BridgeError(hazard)
    if _entry is None and _failure is None:
        found = find()
        if found.missing:
            raise BridgeError(
                f"The Julia engine is not installed; missing: {', '.join(found.missing)}. {found.remedy}"
            )
        try:
            _entry = _load(str(found.executable), str(found.project))
        except Exception as error:
            _failure = BridgeError(str(error)[:600])  # text alone: the original may hold Julia objects
    if _entry is None:
        raise BridgeError(f"Julia did not load: {_failure}\n{find().remedy}") from _failure
    return _entry


def _hazard() -> str | None:
    """Why calling Julia from here would hang or crash, or None if it is safe."""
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


def _load(executable: str, project: str) -> int:
    _check_openssl(executable)
    # Naming the installation keeps juliapkg from resolving, which could download and needs write access.
    defaults = {"exe": executable, "project": project}
    if setting("handle_signals") != "yes":  # several threads need Julia's signal handlers, which break Ctrl-C
        defaults |= {"threads": "1", "handle_signals": "no"}
    unset = {
        f"PYTHON_JULIACALL_{name.upper()}": value for name, value in defaults.items() if not setting(name)
    }
    with _environment(unset), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "torch was imported before juliacall")
        import juliacall
    with _environment({"PYFW_WDRO_JULIA": str(package_folder())}):  # a value, never source text
        return juliacall.Main.seval(_IMPORT)


def _check_openssl(executable: str) -> None:
    """Julia aborts the whole process if its OpenSSL cannot load beside the one that Python has loaded."""
    libraries = Path(executable).resolve().parents[1] / "lib"
    for library in (libraries / "julia" / "libssl.so.3", libraries / "libssl.so.3"):
        if library.exists():
            try:
                ctypes.CDLL(str(library))
            except OSError as error:
                raise BridgeError(
                    f"this Julia needs a newer OpenSSL than this Python has ({error})"
                ) from None
            return


@contextmanager
def _environment(added: dict[str, str]) -> Iterator[None]:
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            del os.environ[name]
