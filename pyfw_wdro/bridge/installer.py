"""Installs and repairs Julia and its packages, and finds out what needs repair."""

import os
import shutil
from pathlib import Path

from pyfw_wdro.bridge import openssl
from pyfw_wdro.bridge.installation import (
    Installation,
    examine,
    find,
    import_juliapkg,
    is_offline,
    package_folder,
    read_manifest,
    record,
    resolved_by_juliapkg,
    setting,
)
from pyfw_wdro.bridge.neighbours import lacking_packages
from pyfw_wdro.bridge.processes import JuliaProcess
from pyfw_wdro.bridge.requirements import Declaration, as_arguments, declarations
from pyfw_wdro.bridge.runtime import environment
from pyfw_wdro.errors import BridgeError

_WITHOUT_NETWORK = "Without a network, see docs/julia.md for what to bring along."


def diagnose(found: Installation) -> str | None:
    """The first fault of an installation with its remedy, or None. Julia runs only in other processes."""
    if fault := _fault_of_julia(found):
        return fault
    if found.missing:
        return found.complaint
    julia = JuliaProcess.of(found, package_folder())
    try:
        if stale := julia.inspect().stale:
            names = ", ".join(f"{name}.jl" for name in stale)
            return f"Missing: the precompiled code of {names}. {found.remedy}"
        julia.load("PyfwWdro")
    except BridgeError as error:
        return f"Julia does not load: {error}. {found.remedy}"
    lacks = (lacking_packages(each, julia.project) for each in _declared_for(found) if each.is_foreign)
    return next(filter(None, lacks), None)


def install() -> None:
    """Fetch or restore Julia and the packages, where they are missing. juliapkg and Pkg print their own progress."""
    found = find()
    if found.managed:
        # Resolving discards the manifest, so a working installation is not put at the mercy of the network.
        faulty = _fault_of_julia(found) is not None
        if faulty or found.missing:
            found = examine(*_resolve(force=faulty), managed=True)
    if not (found.executable and found.project):
        raise BridgeError(found.complaint)
    openssl.check(found.executable)
    # Offline, juliapkg finds only Julia. Online, it does not notice a deleted depot.
    if found.missing or any(each.is_foreign for each in _declared_for(found)):
        _add_packages(found)
    if found.managed:
        record(found.executable, found.project)


def precompile() -> None:
    """Precompile and load our package in another process. If that fails, restore the packages' files and try again."""
    found = find()
    julia = JuliaProcess.of(found, package_folder())
    try:
        julia.precompile(julia.inspect().stale)
        julia.load("PyfwWdro")
    except BridgeError:
        _add_packages(found)
        julia.precompile(julia.inspect().stale)


def _fault_of_julia(found: Installation) -> str | None:
    """A fault of juliapkg's or of Julia itself, which no Julia package would mend."""
    try:
        if found.managed:
            resolved_by_juliapkg()
        if found.executable:
            openssl.check(found.executable)
    except BridgeError as error:
        return str(error)
    return None


def _declared_for(found: Installation) -> list[Declaration]:
    """juliapkg's project is for every user of juliacall. A project that the user named gets our packages alone."""
    return [each for each in declarations() if found.managed or not each.is_foreign]


def _resolve(force: bool) -> tuple[str, Path]:
    """Let juliapkg find or download a Julia that can load here, and return it with the project."""
    juliapkg = import_juliapkg()
    path, passed_over = os.environ.get("PATH", ""), list[str]()
    if named := setting("exe", "juliapkg"):
        openssl.check(shutil.which(named) or named)
    else:
        path, passed_over = _path_to_loadable_julia()
    try:
        with environment({"PATH": path}):
            juliapkg.resolve(force=force)
    except Exception as error:
        mode = " in offline mode" if is_offline() else ""
        advice = " ".join([*passed_over, openssl.REMEDY]) if passed_over else _WITHOUT_NETWORK
        raise BridgeError(f"juliapkg failed{mode}: {error}. {advice}") from error
    return juliapkg.executable(), Path(juliapkg.project())


def _path_to_loadable_julia() -> tuple[str, list[str]]:
    """PATH without the folders of those Julias that come first and cannot load, and the reason for each."""
    folders, reasons = os.environ.get("PATH", "").split(os.pathsep), []
    for folder in folders.copy():
        if julia := shutil.which("julia", path=folder):
            if not (reason := openssl.conflict(julia)):
                break
            folders.remove(folder)
            reasons.append(reason)
    return os.pathsep.join(folders), reasons


def _add_packages(found: Installation) -> None:
    julia = JuliaProcess.of(found, package_folder())
    manifest = julia.project / "Manifest.toml"
    if manifest.is_file() and not read_manifest(julia.project):
        manifest.replace(manifest.with_suffix(".damaged"))
    words = as_arguments(_declared_for(found))
    try:
        julia.add_packages(words)
    except BridgeError as error:
        raise BridgeError(
            f"Julia could not complete {julia.project}, for the reason that it gave above. {_WITHOUT_NETWORK}"
        ) from error
