"""Other Python packages that use juliacall in the same process.

Such a package counts on `import juliacall` to install its Julia packages. If we import juliacall first, that is
skipped, because a solve downloads nothing. So they are installed when that package is imported.
"""

import sys
import warnings
from importlib.abc import MetaPathFinder
from pathlib import Path

from pyfw_wdro.bridge.installation import read_manifest
from pyfw_wdro.bridge.processes import JuliaProcess
from pyfw_wdro.bridge.requirements import Declaration, as_arguments, declarations
from pyfw_wdro.errors import BridgeError


def provide_for_neighbours(julia: JuliaProcess) -> None:
    """Call this once we have started Julia in juliapkg's project."""
    awaited = set()
    for declaration in declarations():
        if not declaration.is_foreign:
            continue
        if declaration.owner and declaration.owner not in sys.modules:
            awaited.add(declaration.owner)
        elif lack := lacking_packages(declaration, julia.project):
            warnings.warn(lack, stacklevel=2)
    if awaited:
        sys.meta_path.insert(0, _InstallOnImport(julia, awaited))


def lacking_packages(declaration: Declaration, project: Path) -> str | None:
    """Which of the declared packages the project lacks, with the remedy; None if it has them all."""
    try:
        lacking = declaration.packages().keys() - read_manifest(project).get("deps", {}).keys()
    except BridgeError as error:
        return str(error)
    if not lacking:
        return None
    names = ", ".join(f"{name}.jl" for name in sorted(lacking))
    return f"Missing: {names}, which {declaration.file} asks for. Run `pyfw-wdro julia install`."


class _InstallOnImport(MetaPathFinder):
    """Completes the project before the first import of any of `owners`. It finds no module itself."""

    def __init__(self, julia: JuliaProcess, owners: set[str]) -> None:
        self._julia, self._owners = julia, owners

    def find_spec(self, fullname: str, path: object = None, target: object = None) -> None:
        if fullname not in self._owners:
            return
        try:
            self._julia.add_packages(as_arguments(declarations()))
        except BridgeError as error:
            warnings.warn(
                f"The Julia packages of {fullname} could not be added ({error}). Run `pyfw-wdro julia install`.",
                stacklevel=2,
            )
        self._owners.clear()
