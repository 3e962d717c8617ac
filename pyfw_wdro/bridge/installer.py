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
    package_folder,
    read_manifest,
    record,
    resolved_by_juliapkg,
    setting,
)
from pyfw_wdro.bridge.neighbours import lacking_packages
from pyfw_wdro.bridge.processes import JuliaProcess
from pyfw_wdro.bridge.requirements import as_arguments, declarations
from pyfw_wdro.bridge.runtime import environment
from pyfw_wdro.errors import BridgeError


def diagnose(found: Installation) -> str | None:
    """The first fault of an installation with its remedy, or None. Julia runs only in other processes."""
    try:
        if found.managed:
            resolved_by_juliapkg()
        if found.executable:
            openssl.check(found.executable)
    except BridgeError as error:
        return str(error)
    if found.missing:
        return found.complaint
    assert found.executable
    assert found.project
    julia = JuliaProcess(found.executable, found.project, package_folder())
    try:
        if stale := julia.inspect().stale:
            return f"Missing: the precompiled code of {', '.join(f'{name}.jl' for name in stale)}. {found.remedy}"
        julia.load("PyfwWdro")
        if found.managed:
            for declaration in declarations():
                if declaration.is_foreign and (lack := lacking_packages(declaration, found.project)):
                    return lack
    except BridgeError as error:
        return f"Julia does not load: {error}. {found.remedy}"
    return None


def install() -> None:
    """Fetch or restore whatever is missing, short of precompiled code. juliapkg and Pkg print their own progress."""
    found = find()
    if found.managed:
        _install_through_juliapkg(repair=diagnose(found) is not None)
    elif not (found.executable and found.project):
        raise BridgeError(found.complaint)
    else:
        openssl.check(found.executable)
        if diagnose(found):
            # The user's own project gets our packages alone.
            _add_packages(found.executable, found.project, with_foreign=False)


def _install_through_juliapkg(repair: bool) -> None:
    juliapkg = import_juliapkg()
    if named := setting("exe", "juliapkg"):
        openssl.check(shutil.which(named) or named)
    path, passed_over = (os.environ.get("PATH", ""), []) if named else _path_to_loadable_julia()
    offline = juliapkg.offline(None)
    try:
        with environment({"PATH": path}):
            juliapkg.resolve(force=repair)
    except Exception as error:
        advice = "Without a network, see docs/julia.md for bringing an installation along."
        if passed_over:
            advice = f"{' '.join(passed_over)} {openssl.REMEDY}"
        mode = " in offline mode" if offline else ""
        raise BridgeError(f"juliapkg failed{mode}: {error}. {advice}") from error

    executable, project = juliapkg.executable(), Path(juliapkg.project())
    openssl.check(executable)
    # In offline mode juliapkg only finds Julia.
    if offline or examine(executable, project, managed=True).missing:
        _add_packages(executable, project, with_foreign=True)
    record(os.path.abspath(shutil.which(executable) or executable), project)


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


def _add_packages(executable: str, project: Path, with_foreign: bool) -> None:
    manifest = project / "Manifest.toml"
    if manifest.is_file() and not read_manifest(project):
        manifest.replace(manifest.with_suffix(".damaged"))
    declared = [each for each in declarations() if with_foreign or not each.is_foreign]
    offline = setting("offline", "juliapkg") == "yes"
    try:
        JuliaProcess(executable, project, package_folder()).add_packages(as_arguments(declared), offline)
    except BridgeError as error:
        raise BridgeError(
            f"Julia's package manager could not complete {project}, for the reason that it gave above. "
            "Without a network, see docs/julia.md for bringing a depot along."
        ) from error
