"""Slow or risky work, done by a Julia in a process of its own.

Inside Python, Julia cannot be interrupted while it loads, and cannot be started again once that has failed.
"""

import os
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter

from pyfw_wdro.bridge.installation import Installation, is_offline, setting
from pyfw_wdro.errors import BridgeError
from pyfw_wdro.threads import repeating

SCRIPTS = Path(__file__).with_name("scripts")
# The options of juliacall on which precompiled code depends.
_CACHE_OPTIONS = ("check_bounds", "inline", "optimize", "sysimage")
_TICK = 2.0  # seconds between two dots

_INSPECT = r"""
import Libdl
print(abspath(Libdl.dlpath("libjulia")), '\0', Sys.BINDIR, '\0', invokelatest(include(ARGS[1]), ARGS[2]))
"""
# Loading PythonCall would start a second Python. Loading the others precompiles them under Julia's own lock.
_LOAD = """
push!(LOAD_PATH, ARGS[1])
package = Base.identify_package(ARGS[2])
ARGS[2] == "PythonCall" ? Base.compilecache(package) : Base.require(package)
"""


@dataclass(frozen=True)
class Inspection:
    library: str  # libjulia
    binaries: str  # the folder of the real executable, which a launcher such as juliaup's hides
    stale: list[str]  # the packages that have to be precompiled


@dataclass(frozen=True)
class JuliaProcess:
    """Runs `executable` in `project`. `package` is the folder of our Julia package."""

    executable: str
    project: Path
    package: Path

    @classmethod
    def of(cls, found: Installation, package: Path) -> "JuliaProcess":
        assert found.executable
        assert found.project
        return cls(found.executable, found.project, package)

    def inspect(self) -> Inspection:
        """Takes a fraction of a second, and loads no package."""
        script = SCRIPTS / "stale_packages.jl"
        output = self._run(["--compile=min", "-e", _INSPECT, "--", script, self.package])
        library, binaries, stale = output.split("\0")
        return Inspection(library, binaries, stale.split())

    def load(self, name: str) -> None:
        """Load one package, and precompile it if need be."""
        self._run(["-e", _LOAD, "--", self.package, name])

    def precompile(self, names: Sequence[str]) -> None:
        """Shows its progress on stderr, even in a pipe, since it can take minutes."""
        for place, name in enumerate(names, 1):
            began = perf_counter()
            _show(f"Precompiling {name}.jl ({place} of {len(names)}), which is done once ")
            try:
                with repeating(lambda: _show("."), _TICK):
                    self.load(name)
            finally:
                _show(f" {perf_counter() - began:.0f} s\n")

    def add_packages(self, words: Sequence[str]) -> None:
        """Pkg prints its own progress. `words` come from `requirements.as_arguments`."""
        added = {"JULIA_PKG_PRECOMPILE_AUTO": "0"} | ({"JULIA_PKG_OFFLINE": "true"} if is_offline() else {})
        self._run(["--", SCRIPTS / "add_packages.jl", *words], added, quiet=False)

    def _run(
        self, arguments: Sequence[str | Path], added: dict[str, str] | None = None, quiet: bool = True
    ) -> str:
        options = [f"--{name.replace('_', '-')}={setting(name)}" for name in _CACHE_OPTIONS if setting(name)]
        try:
            child = subprocess.Popen(
                [self.executable, f"--project={self.project}", "--startup-file=no", *options, *arguments],
                env={"JULIA_PYTHONCALL_EXE": sys.executable} | os.environ | (added or {}),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE if quiet else None,
                encoding="utf-8",
                errors="surrogateescape",
                # Julia answers the terminal's Ctrl-C with a long stack trace, so only Python is to get it.
                start_new_session=True,
            )
        except OSError as error:
            raise BridgeError(f"{self.executable} cannot be run: {error}") from error
        with child:
            try:
                output, errors = child.communicate()
            except BaseException:
                _kill_with_children(child.pid)
                raise
        if child.returncode:
            raise BridgeError(_summary(errors) if errors else f"Julia ended with status {child.returncode}")
        return output


def _summary(errors: str) -> str:
    """Julia's error lines, without its warnings and stack traces."""
    lines = [line.removeprefix("ERROR: ") for line in errors.splitlines() if line.startswith("ERROR: ")]
    return ("; ".join(lines) or errors.strip())[:600]


def _kill_with_children(pid: int) -> None:
    """Julia precompiles in detached processes, which would outlive it."""
    import psutil

    with suppress(psutil.Error):
        parent = psutil.Process(pid)
        parent.suspend()
        for process in [*parent.children(recursive=True), parent]:
            with suppress(psutil.Error):
                process.kill()


def _show(text: str) -> None:
    print(text, end="", file=sys.stderr, flush=True)
