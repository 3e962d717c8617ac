"""`pyfw-wdro julia install` and `status`, for real, through juliapkg in offline mode.

Each test has a project and a first depot of its own. The depots of the working installation lie behind that one, and
supply a registry, the sources and the precompiled code.
"""

import json
import os
import shutil
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import pytest

from pyfw_wdro.bridge import installation

julia = pytest.mark.julia
pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs symbolic links")

SOLVE = """
import sys
import pyfw_wdro as fw

def solve(**options):
    return fw.minimize(lambda x: x @ x, lambda x: 2 * x, fw.sets.Simplex(3), max_iterations=20, **options).engine

def refusal():
    try:
        solve(engine="julia")
    except fw.errors.BridgeError as error:
        return error
"""


@dataclass
class Machine:
    """A user's settings, with `project/`, `depot/` and `site/`, which is on the Python path, under one folder."""

    folder: Path
    variables: dict[str, str]

    @classmethod
    def at(cls, folder):
        (folder / "site").mkdir(exist_ok=True)
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("PYTHON_JULIACALL_", "PYTHON_JULIAPKG_"))
        }
        depots = os.environ.get("JULIA_DEPOT_PATH") or os.path.expanduser("~/.julia") + os.pathsep
        own = {
            "JULIA_PKG_OFFLINE": "true",
            "PYTHON_JULIAPKG_OFFLINE": "yes",
            "PYTHON_JULIAPKG_PROJECT": str(folder / "project"),
            "JULIA_DEPOT_PATH": os.pathsep.join([str(folder / "depot"), depots]),
            "PYTHONPATH": os.pathsep.join(filter(None, [str(folder / "site"), os.environ.get("PYTHONPATH")])),
        }
        machine = cls(folder, inherited | own)
        machine.put_on_path(installation.find().executable)
        return machine

    def put_on_path(self, *executables):
        """These become the only Julias on the path."""
        others = [entry for entry in os.get_exec_path() if not shutil.which("julia", path=entry)]
        folders = [str(Path(executable).parent) for executable in executables if executable]
        self.variables["PATH"] = os.pathsep.join(folders + others)

    def run(self, *arguments, status=0):
        done = subprocess.run(
            [sys.executable, *arguments], env=self.variables, capture_output=True, text=True, timeout=900
        )
        assert done.returncode == status, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return done

    def command(self, name, status=0):
        done = self.run("-m", "pyfw_wdro", "julia", name, status=status)
        return done.stdout + done.stderr

    def python(self, code):
        return self.run("-W", "always::UserWarning", "-c", SOLVE + textwrap.dedent(code))

    def edit(self, name, old, new):
        file = self.folder / "project" / name
        assert old in file.read_text()
        file.write_text(file.read_text().replace(old, new))

    def add_neighbour(self):
        """Another Python package that uses juliacall, whose Julia package is in a git repository on the disk."""
        if not shutil.which("git"):
            pytest.skip("needs git")
        source, uuid = self.folder / "Answer", "3d1c7a52-6b0e-4f0a-9c55-0f2b7a8e4d11"
        (source / "src").mkdir(parents=True)
        (source / "Project.toml").write_text(f'name = "Answer"\nuuid = "{uuid}"\nversion = "1.0.0"\n')
        (source / "src" / "Answer.jl").write_text("module Answer\nanswer() = 42\nend\n")
        for words in (
            "init -q",
            "add .",
            "-c user.name=test -c user.email=test@example.org commit -qm Start",
        ):
            subprocess.run(["git", *words.split()], cwd=source, check=True)
        package = self.folder / "site" / "neighbour"
        package.mkdir()
        declared = {"packages": {"Answer": {"uuid": uuid, "url": source.as_uri()}}}
        (package / "juliapkg.json").write_text(json.dumps(declared))
        (package / "__init__.py").write_text(
            'from juliacall import Main\nanswer = Main.seval("import Answer; invokelatest(Answer.answer)")\n'
        )

    def unloadable_julia(self):
        """The real Julia's executable, in a folder whose OpenSSL library cannot be loaded."""
        root, real = self.folder / "other", Path(installation.find().executable).resolve()
        (root / "bin").mkdir(parents=True)
        (root / "lib").mkdir()
        (root / "lib" / "libssl.so.3").write_text("not a library")
        (root / "bin" / "julia").write_text(f'#!/bin/sh\nexec "{real}" "$@"\n')
        (root / "bin" / "julia").chmod(0o755)
        return root / "bin" / "julia"


@pytest.fixture
def fresh(tmp_path):
    return Machine.at(tmp_path)


@pytest.fixture(scope="module")
def first_install(tmp_path_factory):
    machine = Machine.at(tmp_path_factory.mktemp("installed"))
    assert "Missing: Julia, PythonCall.jl, FrankWolfe.jl" in machine.command("status", status=1)
    assert "Ready" in machine.command("install")
    return machine.folder


@pytest.fixture
def installed(first_install, tmp_path):
    """A copy of an installation, as if the environment had been copied."""
    shutil.copytree(first_install, tmp_path, dirs_exist_ok=True)
    return Machine.at(tmp_path)


@julia
def test_an_installed_julia_is_looked_for_only_when_it_is_wanted(installed):
    report = installed.command("status")
    assert "Nothing is missing" in report
    assert f"project             {installed.folder / 'project'}" in report
    code = """
        print(solve(), {"juliapkg", "juliacall"} & set(sys.modules))
        print(solve(method="momentum"), solve(), "juliapkg" in sys.modules)
    """
    assert installed.python(code).stdout.splitlines() == ["embedded set()", "julia julia False"]


@julia
def test_a_deleted_depot_is_seen_and_restored(installed):
    installed.add_neighbour()
    assert "Missing: Answer.jl" in installed.command("status", status=1)
    installed.command("install")
    shutil.rmtree(installed.folder / "depot")
    assert "no depot holds Answer.jl" in installed.command("status", status=1)
    assert installed.python("print(fw.bridge.available())").stdout == "False\n"
    assert "Ready" in installed.command("install")
    # Here the other package comes first, and so starts Julia.
    assert installed.python("import neighbour; print(neighbour.answer, solve())").stdout.endswith(
        "42 julia\n"
    )


@julia
def test_an_offline_machine_with_empty_depots_is_told_what_it_lacks(installed):
    installed.variables["JULIA_DEPOT_PATH"] = str(installed.folder / "empty")
    assert "Missing: the files of" in installed.command("status", status=1)
    report = installed.command("install", status=1)
    assert "no depot in JULIA_DEPOT_PATH holds a registry" in report
    assert "julia install" not in report


@julia
def test_a_package_that_was_added_later_imports_after_we_have_started_julia(installed):
    installed.add_neighbour()
    code = f"""
        print(solve(engine="julia"), "Answer" in open({str(installed.folder / "project" / "Project.toml")!r}).read())
        import neighbour
        print(neighbour.answer, solve())
    """
    assert installed.python(code).stdout.splitlines() == ["julia False", "42 julia"]


@julia
def test_a_missing_package_that_no_import_will_add_is_warned_of(installed):
    installed.run("-c", "import juliapkg; juliapkg.add('Answer', '3d1c7a52-6b0e-4f0a-9c55-0f2b7a8e4d11')")
    done = installed.python('print(solve(engine="julia"))')
    assert done.stdout == "julia\n"
    assert done.stderr.count("Missing: Answer.jl") == 1


@julia
def test_a_julia_that_cannot_load_is_passed_over_or_else_the_remedy_is_named(fresh):
    unloadable, working = fresh.unloadable_julia(), installation.find().executable
    for named in ({}, {"PYTHON_JULIAPKG_EXE": str(unloadable)}):
        fresh.put_on_path(unloadable)
        report = Machine(fresh.folder, fresh.variables | named).command("install", status=1)
        assert f"The Julia at {unloadable} needs a newer OpenSSL" in report
        assert "Use a Python with a newer OpenSSL" in report
    fresh.put_on_path(unloadable, working)
    assert f"at {working}" in fresh.command("install")


@julia
def test_damaged_files_are_named_and_replaced(installed):
    for name in ("pyjuliapkg/meta.json", "pyfw_wdro.json"):
        (installed.folder / "project" / name).write_text("")
    installed.edit("Manifest.toml", "[[deps.FrankWolfe]]", "[[deps.Frank")
    assert "meta.json" in installed.command("status", status=1)
    assert "Ready" in installed.command("install")
    assert "Nothing is missing" in installed.command("status")


@julia
def test_a_project_from_a_machine_with_another_julia_is_resolved_again(installed):
    executable = installation.find().executable
    present = installation.julia_version(executable)
    installed.edit("Manifest.toml", f'julia_version = "{present}"', 'julia_version = "1.9.4"')
    assert "installed for Julia 1.9.4" in installed.command("status", status=1)
    installed.edit("pyfw_wdro.json", executable, str(installed.folder / "gone"))
    shutil.rmtree(installed.folder / "project" / "pyjuliapkg")
    assert "Julia has moved" in installed.command("status", status=1)
    assert "Ready" in installed.command("install")


@julia
def test_a_new_juliacall_gets_one_message_and_install_follows_it(installed):
    present = version("juliacall")
    installed.edit("Manifest.toml", f'version = "{present}"', 'version = "0.9.1"')
    project = installed.folder / "project" / "Project.toml"
    project.write_text(project.read_text().split("[compat]")[0] + '\n[compat]\nPythonCall = "=0.9.1"\n')

    done = installed.python('print(solve(), solve(method="momentum"), solve(method="stochastic"), refusal())')
    reason = f"(juliacall is now {present}, and 0.9.1 is installed). Run `pyfw-wdro julia install`"
    assert done.stdout.startswith("embedded embedded embedded")
    assert reason in done.stdout
    assert done.stderr.count(reason) == 1
    assert "Ready" in installed.command("install")


@julia
def test_an_installation_needs_only_one_of_our_record_and_juliapkgs_state(installed):
    record, aside = installed.folder / "project" / "pyfw_wdro.json", installed.folder / "aside"
    code = "print(fw.bridge.available() or refusal())"
    # Release 0.4 wrote no record. The first call settles juliapkg's state in this copy.
    installed.run("-c", "import juliapkg; juliapkg.resolve()")
    record.rename(aside)
    assert installed.python(code).stdout == "True\n"

    # Another version of juliapkg ignores what this one wrote.
    shutil.rmtree(installed.folder / "project" / "pyjuliapkg")
    assert "has changed). Run `pyfw-wdro julia install`" in installed.python(code).stdout
    aside.rename(record)
    assert installed.python(code).stdout == "True\n"


@julia
def test_a_project_that_the_user_names_is_completed(fresh):
    project = fresh.folder / "own"
    project.mkdir()
    fresh.variables |= {
        "PYTHON_JULIACALL_EXE": installation.find().executable,
        "PYTHON_JULIACALL_PROJECT": str(project),
    }
    assert "Ready" in fresh.command("install")
    assert "FrankWolfe" in (project / "Project.toml").read_text()


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({}, "meta.json"),
        ({"PYTHON_JULIAPKG_OFFLINE": "true"}, "PYTHON_JULIAPKG_OFFLINE must be one of"),
        ({"PYTHON_JULIAPKG_PROJECT": "relative"}, "PYTHON_JULIAPKG_PROJECT must be an absolute path"),
    ],
    ids=["empty-meta", "offline-true", "relative-project"],
)
def test_a_fault_of_juliapkg_stops_no_solve_and_status_names_it(fresh, variables, cause):
    (fresh.folder / "project" / "pyjuliapkg").mkdir(parents=True)
    (fresh.folder / "project" / "pyjuliapkg" / "meta.json").touch()
    fresh.variables |= variables
    done = fresh.python('print(solve(), solve(method="momentum"), fw.bridge.available(), bool(refusal()))')
    assert (done.stdout, done.stderr) == ("embedded embedded False True\n", "")
    assert cause in fresh.command("status", status=1)
