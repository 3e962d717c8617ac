"""Starts Julia, and guards every call into it.

Julia's garbage collector deadlocks once a second Python thread has entered it, and crashes in a forked
child, so calls are refused there.
"""

import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from pyfw_wdro.bridge import openssl
from pyfw_wdro.bridge.installation import REMEDY, find, import_juliapkg, package_folder, setting
from pyfw_wdro.bridge.neighbours import provide_for_neighbours
from pyfw_wdro.bridge.processes import SCRIPTS, Inspection, JuliaProcess
from pyfw_wdro.clock import paused
from pyfw_wdro.errors import BridgeError

# Paths reach Julia as values in its environment, never as source text.
_STALE = 'invokelatest(include(ENV["PYFW_WDRO_SCRIPT"]), ENV["PYFW_WDRO_JULIA"])'
_IMPORT = 'push!(LOAD_PATH, ENV["PYFW_WDRO_JULIA"]); import PyfwWdro; PyfwWdro.entry_address()'

_entry: int | None = None
_failure: BridgeError | None = None
_stale: list[str] = []  # the packages that were last seen to need precompiling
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
    return obstacle() is None


def obstacle() -> str | None:
    """Why Julia cannot be used, with the remedy; None if nothing is known against it. It starts nothing."""
    return _hazard() or _failure_complaint() or _files_complaint()


def is_running() -> bool:
    """Whether this process has started Julia, for us or for anyone else. It reads no file."""
    return hasattr(sys.modules.get("juliacall"), "Main")


def is_expected() -> bool:
    """Whether the user has set Julia up, and this thread and process may call it."""
    return not _hazard() and find().was_set_up


def start(precompile: bool = True) -> int:
    """Load our Julia package if need be, and return the address of its entry point.

    It counts against no time limit. Without `precompile`, it raises `BridgeError` rather than take that long.
    """
    global _failure
    if hazard := _hazard():
        raise BridgeError(hazard)
    if _entry is None and _failure is None and (precompile or not _stale):
        with paused():
            if complaint := _files_complaint():
                raise BridgeError(complaint)
            try:
                _load(precompile)
            except Exception as error:
                # Keep the text alone, since the original may hold Julia objects.
                _failure = BridgeError(str(error)[:900])
    if _failure:
        raise BridgeError(_failure_complaint()) from _failure
    if _entry is None:
        raise BridgeError(f"{_stale[0]}.jl has to be precompiled first. Run `pyfw-wdro julia install`.")
    return _entry


@contextmanager
def environment(values: dict[str, str]) -> Iterator[None]:
    """Set environment variables for the length of a block."""
    before = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            del os.environ[name]
        os.environ.update(before)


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


def _failure_complaint() -> str | None:
    if _failure is None:
        return None
    # A conflict over OpenSSL names its own remedy.
    remedy = (
        "" if openssl.REMEDY in str(_failure) else f"\n{REMEDY} A repair takes effect once Python restarts."
    )
    return f"Julia did not load: {_failure}{remedy}"


def _files_complaint() -> str | None:
    """What the files show to be missing, with the remedy. A running Julia has its own project, and is asked itself."""
    if is_running():
        return None
    found = find()
    if not found.missing:
        return None
    if found.managed:
        try:
            import_juliapkg()
        except BridgeError as error:
            return str(error)
    return f"The Julia engine is not ready. {found.complaint}"


def _load(precompile: bool) -> None:
    """Set `_entry`, or else leave in `_stale` what stands in the way."""
    global _entry, _stale
    folder = package_folder()
    if is_running():
        julia, _stale = _inspect_running(folder)
        start_julia = None
    else:
        found = find()
        julia = JuliaProcess.of(found, folder)
        inspection = julia.inspect()
        openssl.check(Path(inspection.binaries, "julia"))
        _stale = inspection.stale
        start_julia = partial(_import_juliacall, julia, inspection, found.managed)
    if _stale and not precompile:
        return
    julia.precompile(_stale)
    _stale = []
    with _deferring_interrupts():
        if start_julia:
            start_julia()
        with environment({"PYFW_WDRO_JULIA": str(folder)}):
            _entry = sys.modules["juliacall"].Main.seval(_IMPORT)


def _inspect_running(folder: Path) -> tuple[JuliaProcess, list[str]]:
    """The Julia that someone else has started, and the packages that it would have to precompile."""
    evaluate = sys.modules["juliacall"].Main.seval
    paths = {"PYFW_WDRO_SCRIPT": str(SCRIPTS / "stale_packages.jl"), "PYFW_WDRO_JULIA": str(folder)}
    with _deferring_interrupts(), environment(paths):
        executable = evaluate("joinpath(Sys.BINDIR, Base.julia_exename())")
        project = Path(evaluate("Base.active_project()")).parent
        return JuliaProcess(executable, project, folder), evaluate(_STALE).split()


def _import_juliacall(julia: JuliaProcess, inspection: Inspection, managed: bool) -> None:
    # Naming the installation keeps juliapkg from resolving, which could download and needs write access.
    defaults = {
        "exe": julia.executable,
        "project": str(julia.project),
        "lib": inspection.library,
        "bindir": inspection.binaries,
    }
    # Several threads need Julia's signal handlers, which break Ctrl-C.
    if setting("handle_signals") != "yes":
        defaults |= {"threads": "1", "handle_signals": "no"}
    unset = {
        f"PYTHON_JULIACALL_{name.upper()}": value for name, value in defaults.items() if not setting(name)
    }
    with environment(unset), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "torch was imported before juliacall")
        import juliacall  # noqa: F401
    if managed:
        provide_for_neighbours(julia)


@contextmanager
def _deferring_interrupts() -> Iterator[None]:
    """Deliver Ctrl-C at the end of a block. PythonCall runs Python code as it loads, and would fail for good."""
    handler = signal.getsignal(signal.SIGINT)
    if not callable(handler):
        yield
        return
    received = []
    signal.signal(signal.SIGINT, lambda *arguments: received.append(arguments))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if received:
            handler(*received[0])
