"""Finds Julia and its packages, and says what is missing. It installs nothing.

juliapkg tells where Julia is only while nothing has changed since it last resolved, and it needs write access to tell.
So `julia install` keeps juliapkg's answer in a record of our own, and juliapkg is asked only where that does not hold.
"""

import json
import os
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pyfw_wdro.errors import BridgeError
from pyfw_wdro.files import replacing

PACKAGES = ("PythonCall", "FrankWolfe", "PrecompileTools")
REMEDY = "Run `pyfw-wdro julia install`, or use engine='embedded'."
_RECORD = "pyfw_wdro.json"


@dataclass(frozen=True)
class Installation:
    """A Julia and a project. Each entry of `missing` is a phrase that says what they lack, and why if that is known."""

    managed: bool  # by juliapkg, and not through PYTHON_JULIACALL_EXE and PYTHON_JULIACALL_PROJECT
    executable: str | None
    project: Path | None
    versions: dict[str, str]
    missing: tuple[str, ...]

    @property
    def was_set_up(self) -> bool:
        """Whether someone has installed or named a Julia for this package, and so expects it to work."""
        return not self.managed or "FrankWolfe" in self.versions

    @property
    def remedy(self) -> str:
        if self.managed or (self.executable and self.project):
            return REMEDY
        return (
            "Set PYTHON_JULIACALL_EXE and PYTHON_JULIACALL_PROJECT as docs/julia.md describes, or unset both. "
            "Then run `pyfw-wdro julia install`."
        )

    @property
    def complaint(self) -> str:
        return f"Missing: {', '.join(self.missing)}. {self.remedy}"


def find() -> Installation:
    """The installation that would be used. It reads files and asks for Julia's version, and never downloads."""
    executable, project = setting("exe"), setting("project")
    if executable or project:
        return examine(executable, Path(project) if project else None, managed=False)
    found = examine(*_recorded(), managed=True)
    # A program that imports juliacall resolves our packages too, and leaves no record. Nor did release 0.4.
    if found.missing and found.was_set_up:
        try:
            resolved = resolved_by_juliapkg()
        except BridgeError:
            return found
        if resolved:
            return examine(*resolved, managed=True)
    return found


def examine(executable: str | None, project: Path | None, managed: bool) -> Installation:
    """What this Julia and this project lack."""
    executable = shutil.which(executable) if executable else None
    manifest = read_manifest(project) if project else {}
    entries = {name: entry for name, (entry, *_) in manifest.get("deps", {}).items()}
    versions = {name: entries[name].get("version", "") for name in PACKAGES if name in entries}

    missing = []
    if not executable and not managed:
        missing.append("Julia at PYTHON_JULIACALL_EXE")
    elif not executable and "FrankWolfe" in versions:
        missing.append(
            "a record of where Julia is (Julia has moved, or juliapkg or one of its users has changed)"
        )
    elif not executable:
        missing.append("Julia")
    elif managed and (resolved_for := manifest.get("julia_version")):
        present = julia_version(executable)
        if present.split(".")[:2] != resolved_for.split(".")[:2]:
            missing.append(f"packages for Julia {present} (they were installed for Julia {resolved_for})")
    if not project:
        missing.append("PYTHON_JULIACALL_PROJECT")
    missing += _wrong_packages(versions)
    if executable and (absent := _without_sources(entries, executable)):
        missing.append(f"the files of {len(absent)} Julia packages (no depot holds {absent[0]}.jl, for one)")
    return Installation(managed, executable, project, versions, tuple(missing))


def resolved_by_juliapkg() -> tuple[str, Path] | None:
    """juliapkg's Julia and project, if it has nothing left to resolve. Raises `BridgeError` if it cannot tell."""
    juliapkg = import_juliapkg()
    if not juliapkg_folder().is_dir():
        # Even a dry run would create the folder.
        return None
    try:
        if juliapkg.resolve(dry_run=True):
            return juliapkg.executable(), Path(juliapkg.project())
    except OSError:
        # The environment is read-only, and juliapkg cannot take its lock.
        return None
    except Exception as error:
        raise BridgeError(
            f"juliapkg cannot read its meta.json under {juliapkg_folder()} ({error!r}). Run `pyfw-wdro julia install`."
        ) from error
    return None


def import_juliapkg() -> Any:
    """juliapkg checks its settings on import."""
    try:
        import juliapkg
    except Exception as error:
        raise BridgeError(
            f"juliapkg refuses its settings: {error}. Correct that setting, or unset it."
        ) from error
    return juliapkg


def record(executable: str, project: Path) -> None:
    """Keep where juliapkg put Julia and the project, for `find`."""
    executable = os.path.abspath(executable)
    if _recorded() == (executable, project):
        # The environment may be read-only by now.
        return
    juliapkg_folder().mkdir(parents=True, exist_ok=True)
    with replacing(juliapkg_folder() / _RECORD) as scratch:
        # The path is relative so that a copy of the environment uses its own copy of the project.
        places = {"executable": executable, "project": os.path.relpath(project, juliapkg_folder())}
        scratch.write_text(json.dumps(places), encoding="utf-8")


def setting(name: str, owner: str = "juliacall") -> str | None:
    """One of the options of juliacall or juliapkg, from `python -X` or the environment."""
    given = sys._xoptions.get(f"{owner}-{name.replace('_', '-')}")
    return str(given) if given else os.environ.get(f"PYTHON_{owner}_{name}".upper())


def is_offline() -> bool:
    return setting("offline", "juliapkg") == "yes"


def package_folder() -> Path:
    """`julia/`: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / "julia" if (package / "julia" / "Project.toml").is_file() else package.parent / "julia"


def juliapkg_folder() -> Path:
    """The folder that juliapkg's documentation gives for the project. Our record is kept there."""
    if project := setting("project", "juliapkg"):
        return Path(project)
    if prefix := sys.prefix if sys.prefix != sys.base_prefix else os.environ.get("CONDA_PREFIX"):
        return Path(prefix, "julia_env")
    return _user_depots()[0] / "environments" / "pyjuliapkg"


def julia_version(executable: str) -> str:
    try:
        answer = subprocess.run([executable, "--version"], capture_output=True, text=True, timeout=20)
    except (OSError, subprocess.TimeoutExpired):
        return "unknown"
    return answer.stdout.strip().removeprefix("julia version ") or "unknown"


def read_manifest(project: Path) -> dict[str, Any]:
    """Empty if the project has no manifest that can be read."""
    manifests = sorted(project.glob("*Manifest*.toml"))
    try:
        return tomllib.loads(manifests[-1].read_text(encoding="utf-8")) if manifests else {}
    except (OSError, ValueError):
        return {}


def _recorded() -> tuple[str | None, Path]:
    try:
        places = json.loads((juliapkg_folder() / _RECORD).read_text(encoding="utf-8"))
        project = Path(os.path.abspath(juliapkg_folder() / places["project"]))
        return setting("exe", "juliapkg") or places["executable"], project
    except (OSError, ValueError, KeyError, TypeError):
        return None, juliapkg_folder()


def _wrong_packages(versions: dict[str, str]) -> Iterator[str]:
    from importlib.metadata import version

    yield from (f"{name}.jl" for name in PACKAGES if name not in versions)
    juliacall = version("juliacall")
    if versions.get("PythonCall", juliacall) != juliacall:
        yield f"PythonCall.jl {juliacall} (juliacall is now {juliacall}, and {versions['PythonCall']} is installed)"
    if not versions.get("FrankWolfe", "0.6.").startswith("0.6."):
        yield f"FrankWolfe.jl 0.6 ({versions['FrankWolfe']} is installed)"


def _without_sources(entries: dict[str, Any], executable: str) -> list[str]:
    """The manifest's packages that no depot has a folder for. Julia checks their exact versions when it starts."""
    bundled = Path(executable).resolve().parents[1]
    depots = [*_user_depots(), bundled / "share" / "julia", bundled / "local" / "share" / "julia"]
    return [
        name
        for name, entry in entries.items()
        if "git-tree-sha1" in entry and not any(os.path.isdir(depot / "packages" / name) for depot in depots)
    ]


def _user_depots() -> list[Path]:
    """An empty entry of JULIA_DEPOT_PATH stands for the default depot."""
    entries = os.environ.get("JULIA_DEPOT_PATH", "").split(os.pathsep)
    return [Path(os.path.expanduser(entry or "~/.julia")) for entry in entries]
