"""`pyfw-wdro julia`."""

from importlib.metadata import version

import typer

from pyfw_wdro.bridge import installation, installer, runtime

app = typer.Typer(help="Set up and inspect the FrankWolfe.jl engine.", no_args_is_help=True)

_USE = "engine='auto' uses FrankWolfe.jl for Julia's LMOs and methods, and for a stochastic method that you name."


@app.command()
def install() -> None:
    """Download or repair Julia and FrankWolfe.jl, and precompile. Takes a few minutes, once."""
    print("1/2 Finding Julia and its packages", flush=True)
    installer.install()
    print("2/2 Precompiling and loading the bridge", flush=True)
    installer.precompile()
    runtime.start()
    print(f"Ready: {_USE}")


@app.command()
def status() -> None:
    """Say what is installed and what is missing, without downloading. Exits with 1 if anything is."""
    found = installation.find()
    julia = found.executable and f"{installation.julia_version(found.executable)} at {found.executable}"
    rows = {
        "set up by": "juliapkg" if found.managed else "PYTHON_JULIACALL_EXE and PYTHON_JULIACALL_PROJECT",
        "Julia": julia or "not found",
        "project": found.project,
        "juliacall": version("juliacall"),
        "juliapkg": version("juliapkg"),
        **{f"{name}.jl": found.versions.get(name, "not found") for name in installation.PACKAGES},
        "bridge": installation.package_folder(),
    }
    for label, text in rows.items():
        print(f"{label:<20}{text}", flush=True)
    if fault := installer.diagnose(found):
        print(fault)
        raise typer.Exit(1)
    print(f"Nothing is missing: {_USE}")
