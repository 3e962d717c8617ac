"""What only a fresh process can show."""

import json
import os
import shutil
import signal
import subprocess
import sys
import textwrap
import time
import tomllib
from contextlib import suppress
from importlib.util import find_spec

import psutil
import pytest
from support import ROOT, run_python

from pyfw_wdro.bridge import installation

julia = pytest.mark.julia
posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")
NO_JULIA = {"PYTHON_JULIACALL_EXE": None, "PYTHON_JULIACALL_PROJECT": None, "PYTHON_JULIAPKG_OFFLINE": "yes"}

# Every Julia vertex is a fresh array here, so a run sets off Julia's garbage collector.
PRELUDE = """
import sys
import numpy as np
import pyfw_wdro as fw

def solve(engine="julia", size=20_000, iterations=600):
    target = np.cos(np.arange(size))
    return fw.minimize(
        lambda x: float(np.sum((x - target) ** 2)), lambda x: 2 * (x - target), fw.sets.Ball(size, 50.0, norm=1),
        engine=engine, method="plain", max_iterations=iterations,
    )
"""


def script(code, before=""):
    return before + PRELUDE + textwrap.dedent(code)


@pytest.fixture(scope="module")
def plain_answer():
    return float(run_python(script("print(solve().objective)")))


def test_nothing_but_a_solve_starts_julia_and_importing_loads_nothing_heavy():
    code = """
        heavy = {"juliacall", "numba", "scipy", "networkx", "matplotlib", "pandas", "highspy", "typer"}
        assert not heavy & set(sys.modules)
        fw.bridge.available()
        fw.bridge.lmo("KSparseLMO", 3, 1.0, dimension=10)
        trees = fw.bridge.SpanningTrees([(0, 1), (1, 2), (0, 2)])
        problem = fw.Problem(fw.losses.Linear(), trees, np.random.default_rng(0).random((6, 3)), fw.Wasserstein(1))
        problem.oracle()([1, 1, 0])
        for bad in ({"method": "x"}, {"tolerance": -1}, {"estimator": "x"}, {"speed": 1}):
            try:
                fw.solve(problem, engine="julia", **bad)
            except ValueError:
                print("refused")
        from pyfw_wdro.cli import main
        for sys.argv[1:] in (["--help"], ["demo", "--radius", "-1"], ["qmst", "absent"], ["julia", "status"]):
            try:
                main()
            except SystemExit:
                pass
        print("juliacall" in sys.modules)
    """
    words = run_python(script(code)).split()
    assert (words.count("refused"), words[-1]) == (4, "False")


def test_without_julia_auto_is_embedded_and_julia_is_one_error_with_the_remedy(tmp_path):
    code = """
        print(fw.bridge.available(), solve("auto", 10).engine)
        try:
            solve("julia", 10)
        except fw.errors.BridgeError as error:
            print(error, "juliacall" in sys.modules)
    """
    output = run_python(script(code), NO_JULIA | {"PYTHON_JULIAPKG_PROJECT": str(tmp_path)})
    assert output.startswith("False embedded")
    assert "pyfw-wdro julia install" in output
    assert output.split()[-1] == "False"
    assert not list(tmp_path.iterdir())


def test_default_solves_and_their_workers_never_look_for_julia(tmp_path):
    code = """
        import joblib
        def look(*_):
            raise AssertionError("looked for Julia")
        def work():
            fw.bridge.runtime.find = look
            costs = np.random.default_rng(0).random((20, 3))
            chosen = fw.Problem(fw.losses.Linear(), fw.sets.ChooseK(3, 2), costs, fw.Wasserstein("auto"))
            noisy = fw.Problem(fw.losses.Linear(), fw.sets.Simplex(3), costs, fw.Wasserstein(1, epsilon=0.1))
            results = [fw.solve(chosen), fw.solve(noisy, estimator="plain", max_iterations=20), solve("auto", 10)]
            assert results[1].method in ("stochastic", "momentum")
            return {result.engine for result in results} | {"juliacall", "juliapkg"} & set(sys.modules)
        if __name__ == "__main__":
            print(work(), *joblib.Parallel(2)([joblib.delayed(work)()]))
    """
    (tmp_path / "default.py").write_text(script(code))
    assert run_python(tmp_path / "default.py").split() == ["{'embedded'}"] * 2


@julia
def test_auto_plans_julia_for_what_points_to_it():
    code = """
        trees = fw.bridge.SpanningTrees([(0, 1), (1, 2), (0, 2)])
        def planned(feasible, **options):
            costs = np.random.default_rng(0).random((6, feasible.dimension))
            problem = fw.Problem(fw.losses.Linear(), feasible, costs, fw.Wasserstein(1))
            rows = (line.split() for line in fw.explain(problem, **options).splitlines())
            print(next(row[1] for row in rows if row[:1] == ["engine"]))
        simplex = fw.sets.Simplex(3)
        planned(simplex)
        planned(simplex, method="plain")
        for method in ("stochastic", "momentum", "away"):
            planned(simplex, method=method)
        planned(simplex, step=fw.schedules.Adaptive(), method="plain")
        planned(trees)
        capped = fw.sets.Constrained(trees, [fw.constraints.Linear([1, 1, 0], upper=1)])
        planned(fw.sets.Product(simplex, capped), method="plain")
        print("juliacall" in sys.modules)
    """
    assert run_python(script(code)).split() == ["embedded:"] * 2 + ["julia:"] * 6 + ["False"]


@pytest.fixture
def reinstalled(tmp_path):
    """Code that moves our Julia package to where it has not been precompiled, and a depot to keep the result apart."""
    folder = shutil.copytree(installation.package_folder(), tmp_path / "julia")
    # Without its rehearsals the package precompiles in seconds.
    (folder / "src" / "workload.jl").write_text("")
    depots = os.environ.get("JULIA_DEPOT_PATH") or os.path.expanduser("~/.julia") + os.pathsep
    variables = {"JULIA_DEPOT_PATH": os.pathsep.join([str(tmp_path / "depot"), depots])}
    return folder, f"fw.bridge.runtime.package_folder = lambda: {str(folder)!r}\n", variables


@julia
@pytest.mark.parametrize("first", ["", "import juliacall"], ids=["alone", "already-running"])
def test_only_a_solve_that_asks_for_julia_precompiles_and_it_says_so(reinstalled, first):
    _, move, variables = reinstalled
    code = """
        sys.stderr = sys.stdout
        square = lambda x: x @ x, lambda x: 2 * x, fw.sets.Simplex(3)
        for options in ({}, {"method": "momentum"}, {"method": "stochastic"}, {"engine": "julia"}, {}):
            print(fw.minimize(*square, max_iterations=5, **options).engine)
    """
    output = run_python(script(move + textwrap.dedent(code), first), variables)
    assert [line for line in output.splitlines() if line in ("julia", "embedded")] == [
        *["embedded"] * 3,
        *["julia"] * 2,
    ]
    assert output.count("PyfwWdro.jl has to be precompiled first. Run `pyfw-wdro julia install`") == 1
    assert output.index("Precompiling PyfwWdro.jl (1 of 1)") > output.rindex("embedded\n")


@julia
@posix
def test_ctrl_c_ends_precompiling_and_leaves_no_process_behind(reinstalled):
    folder, move, variables = reinstalled
    marker = folder / "pid"
    (folder / "src" / "workload.jl").write_text(
        'write(joinpath(@__DIR__, "..", "pid"), string(getpid())); sleep(600)'
    )
    code = """
        try:
            solve("julia", 10)
        except KeyboardInterrupt:
            print("interrupted", "juliacall" in sys.modules)
    """
    command = [sys.executable, "-c", script(move + textwrap.dedent(code))]
    with subprocess.Popen(command, env=os.environ | variables, stdout=subprocess.PIPE, text=True) as child:
        try:
            while not (marker.exists() and marker.read_text()) and child.poll() is None:
                time.sleep(0.1)
            compiler = psutil.Process(int(marker.read_text()))
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=60)[0] == "interrupted False\n"
        finally:
            child.kill()
    with suppress(psutil.NoSuchProcess):
        assert compiler.status() == psutil.STATUS_ZOMBIE


@julia
@posix
def test_ctrl_c_while_julia_loads_is_raised_and_julia_works_afterwards(plain_answer):
    code = """
        import os, signal
        def interrupt(event, arguments):
            if event == "ctypes.dlsym" and arguments[1] == "jl_eval_string":
                os.kill(os.getpid(), signal.SIGINT)
        sys.addaudithook(interrupt)
        try:
            solve()
        except KeyboardInterrupt:
            print(solve().objective)
    """
    assert float(run_python(script(code))) == pytest.approx(plain_answer)


@julia
def test_endless_recursion_is_an_error_where_julia_handles_signals(tmp_path):
    (tmp_path / "endless.jl").write_text("endless(direction) = endless(direction) .+ 1")
    code = f"""
        try:
            fw.bridge.lmo(fw.bridge.include({str(tmp_path / "endless.jl")!r}), dimension=2).minimize([1, 2])
        except fw.errors.BridgeError as error:
            print(error)
    """
    assert "StackOverflowError" in run_python(script(code), {"PYTHON_JULIACALL_HANDLE_SIGNALS": "yes"})


@julia
def test_a_julia_that_cannot_load_keeps_the_cause_and_names_the_remedy(tmp_path):
    found = installation.find()
    shutil.copytree(installation.package_folder(), tmp_path / "julia")
    (tmp_path / "julia" / "src" / "PyfwWdro.jl").write_text('error("broken on purpose")')
    code = f"""
        fw.bridge.runtime.package_folder = lambda: {str(tmp_path / "julia")!r}
        for _ in range(2):
            try:
                solve("julia", 10)
            except fw.errors.BridgeError as error:
                assert "PyfwWdro" in str(error.__cause__) and {found.remedy!r} in str(error)
                print("refused")
        print(fw.bridge.available(), solve("auto", 10).engine)
    """
    assert run_python(script(code)).split()[-4:] == ["refused", "refused", "False", "embedded"]


@posix
def test_ctrl_c_returns_at_once_with_the_best_decision_and_the_next_solve_works(engine):
    code = f"""
        import time
        target = np.cos(np.arange(2000))
        def announce(progress):
            if progress.iteration == 200:
                print("running", flush=True)
        result = fw.minimize(
            lambda x: float(np.sum((x - target) ** 2)), lambda x: 2 * (x - target), fw.sets.Ball(2000),
            engine={engine!r}, method="momentum", max_iterations=10**9, callback=announce,
        )
        print(result.status, result.objective < result.history["value"][0], flush=True)
        print(solve({engine!r}, 10).status)
    """
    with subprocess.Popen([sys.executable, "-c", script(code)], stdout=subprocess.PIPE, text=True) as child:
        try:
            assert child.stdout.readline() == "running\n"
            time.sleep(0.2)
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=30)[0].split() == ["interrupted", "True", "converged"]
        finally:
            child.kill()


@julia
def test_a_second_thread_is_refused_with_the_remedy_and_auto_steps_aside():
    code = """
        import gc, threading
        sets = [fw.bridge.lmo("UnitSimplexLMO", 1.0, dimension=3)]
        sets[0].minimize(np.ones(3))
        def work():
            sets.clear()  # frees a Julia set from the wrong thread
            gc.collect()
            print(solve("auto").engine)
            try:
                solve("julia")
            except fw.errors.BridgeError as error:
                print("main thread" in str(error))
        thread = threading.Thread(target=work)
        thread.start()
        first = solve().objective
        thread.join()
        print(solve().objective == first)
    """
    assert run_python(script(code)).split() == ["embedded", "True", "True"]


@julia
@posix
def test_a_forked_child_is_refused_with_the_remedy_and_auto_steps_aside():
    code = """
        import multiprocessing
        def work():
            print(solve("auto").engine, flush=True)
            try:
                solve("julia")
            except fw.errors.BridgeError as error:
                print("spawn" in str(error), flush=True)
        first = solve().objective
        child = multiprocessing.get_context("fork").Process(target=work)
        child.start()
        child.join()
        print(child.exitcode, solve().objective == first)
    """
    assert run_python(script(code)).split() == ["embedded", "True", "0", "True"]


@julia
def test_spawned_workers_give_the_plain_answer(tmp_path, plain_answer):
    code = """
        if __name__ == "__main__":
            import multiprocessing
            solve()
            with multiprocessing.get_context("spawn").Pool(2) as pool:
                for result in pool.map(solve, ["julia", "julia"]):
                    assert result.engine == "julia"
                    print(result.objective)
    """
    (tmp_path / "workers.py").write_text(script(code))
    assert list(map(float, run_python(tmp_path / "workers.py").split())) == pytest.approx([plain_answer] * 2)


@julia
@pytest.mark.parametrize("first", ["numba", "scipy.linalg", "torch", "juliacall"])
def test_another_library_imported_first_gives_the_plain_answer(first, plain_answer):
    if find_spec(first) is None:
        pytest.skip(f"{first} is not installed")
    code = 'print(solve("auto", 10).engine, solve().objective)'
    engine, objective = run_python(script(code, f"import {first}")).split()
    assert engine == ("julia" if first == "juliacall" else "embedded")
    assert float(objective) == pytest.approx(plain_answer)


@julia
def test_julia_threads_in_the_environment_give_the_plain_answer(plain_answer):
    output = run_python(script("print(solve().objective)"), {"JULIA_NUM_THREADS": "4"})
    assert float(output) == pytest.approx(plain_answer)


@julia
@posix
def test_memory_levels_off_when_callbacks_return_fresh_megabytes():
    code = """
        import resource
        size, peaks = 2**17, []
        def gradient(x):
            peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
            return x - 0.5
        box = fw.sets.Box(np.zeros(size), 1)
        fw.minimize(lambda x: 0.0, gradient, box, engine="julia", method="stochastic", max_iterations=20_000)
        print(len(peaks), peaks[-1] / peaks[2000])
    """
    count, growth = run_python(script(code)).split()
    assert int(count) == 20_000
    assert float(growth) < 1.05


@julia
def test_a_read_only_wheel_layout_in_an_awkward_folder_works_from_anywhere(tmp_path, plain_answer):
    package = tmp_path / "my é $dir" / "pyfw_wdro"
    shutil.copytree(ROOT / "pyfw_wdro", package, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copytree(ROOT / "julia", package / "julia")
    before = sorted(package.rglob("*"))
    for path in [package, *before]:
        path.chmod(0o555)
    code = f"assert str(fw.bridge.installation.package_folder().parent) == {str(package)!r}; print(solve().objective)"
    try:
        output = run_python(
            script(code), {"PYTHONPATH": str(package.parent), "PYTHONDONTWRITEBYTECODE": "1"}, "/"
        )
    finally:
        for path in [package, *before]:
            path.chmod(0o755)
    assert float(output.split()[-1]) == pytest.approx(plain_answer)
    assert sorted(package.rglob("*")) == before


def test_juliapkg_and_the_julia_package_declare_the_same_dependencies():
    project = tomllib.loads((installation.package_folder() / "Project.toml").read_text())
    declared = json.loads((ROOT / "pyfw_wdro" / "juliapkg.json").read_text())["packages"]
    assert declared.keys() == project["deps"].keys() - {"LinearAlgebra", "SparseArrays"}
    for name, entry in declared.items():
        assert entry == {"uuid": project["deps"][name], "version": project["compat"][name]}


@julia
def test_the_julia_package_passes_its_own_tests():
    found, folder = installation.find(), ROOT / "julia"
    done = subprocess.run(
        [found.executable, "--startup-file=no", folder / "test" / "runtests.jl"],
        env=os.environ | {"JULIA_LOAD_PATH": os.pathsep.join([str(found.project), str(folder), "@stdlib"])},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
