"""Finds Julia and its packages by reading files, and installs them only when asked."""

import os
import shutil
import subprocess
import sys
import tomllib
from dataclasses import dataclass
from pathlib import Path

from pyfw_wdro.errors import BridgeError

PACKAGES = ("PythonCall", "FrankWolfe", "PrecompileTools")


@dataclass(frozen=True)
class Installation:
    managed: bool  # by juliapkg, and not through PYTHON_JULIACALL_EXE and PYTHON_JULIACALL_PROJECT
    executable: str | None
    project: Path | None
    versions: dict[str, str]
    missing: tuple[str, ...]

    @property
    def remedy(self) -> str:
        if self.managed:
            return "Run `pyfw-wdro julia install` (it needs a network), or use engine='embedded'."
        return (
            "Repair the installation that PYTHON_JULIACALL_EXE and PYTHON_JULIACALL_PROJECT name (see "
            "docs/julia.md), unset both and run `pyfw-wdro julia install`, or use engine='embedded'."
        )

    def julia_version(self) -> str:
        try:
            answer = subprocess.run(
                [str(self.executable), "--version"], capture_output=True, text=True, timeout=20
            )
        except (OSError, subprocess.TimeoutExpired):
            return "unknown"
        return answer.stdout.strip().removeprefix("julia version ") or "unknown"


def setting(name: str) -> str | None:
    """One of juliacall's options, from `python -X` or the environment."""
    given = sys._xoptions.get("juliacall-" + name.replace("_", "-"))
    return str(given) if given else os.environ.get("PYTHON_JULIACALL_" + name.upper())


def package_folder() -> Path:
    """`julia/`: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / "julia" if (package / "julia" / "Project.toml").is_file() else package.parent / "julia"


def find() -> Installation:
    """The installation that would be used, and what it lacks. Never downloads, writes or starts anything."""
    from importlib.metadata import version

    executable, folder = setting("exe"), setting("project")
    managed = not (executable or folder)
    if managed:
        from juliapkg.deps import load_meta
        from juliapkg.state import STATE

        executable, folder = (load_meta() or {}).get("executable"), STATE["project"]
    project = Path(folder) if folder else None
    executable = shutil.which(executable) if executable else None
    versions = _versions(project) if project else {}
    missing = []
    if not executable:
        missing.append("Julia" if managed else "Julia at PYTHON_JULIACALL_EXE")
    if not project:
        missing.append("PYTHON_JULIACALL_PROJECT")
    missing += [f"{name}.jl" for name in PACKAGES if name not in versions]
    if versions.get("PythonCall", version("juliacall")) != version("juliacall"):
        missing.append(f"PythonCall.jl {version('juliacall')}, to match juliacall")
    if not versions.get("FrankWolfe", "0.6.").startswith("0.6."):
        missing.append("FrankWolfe.jl 0.6")
    return Installation(managed, executable, project, versions, tuple(missing))


def install() -> None:
    """Let juliapkg fetch Julia and the packages. It prints its own progress."""
    if not find().managed:
        return
    import juliapkg

    try:
        juliapkg.resolve(force=bool(find().missing))
    except Exception as error:
        raise BridgeError(
            f"Julia could not be installed: {error}. Without a network, see docs/julia.md for "
            "bringing an installation along, or use engine='embedded'."
        ) from error


def _versions(project: Path) -> dict[str, str]:
    manifests = sorted(project.glob("*Manifest*.toml")) if project.is_dir() else []
    if not manifests:
        return {}
    try:
        entries = tomllib.loads(manifests[-1].read_text(encoding="utf-8")).get("deps", {})
    except (OSError, ValueError):
        return {}
    return {name: entries[name][0].get("version", "") for name in PACKAGES if name in entries}
