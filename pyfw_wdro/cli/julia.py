"""`pyfw-wdro julia`."""

from importlib.metadata import version

import typer

from pyfw_wdro.bridge import installation, runtime

app = typer.Typer(help="Set up and inspect the FrankWolfe.jl engine.", no_args_is_help=True)


@app.command()
def install() -> None:
    """Download Julia and FrankWolfe.jl if they are missing, and precompile. Takes a few minutes, once."""
    print("1/2 Finding Julia and its packages", flush=True)
    installation.install()
    print("2/2 Precompiling the bridge", flush=True)
    runtime.start()
    print("Ready: engine='auto' now uses FrankWolfe.jl.")


@app.command()
def status() -> None:
    """Say what is installed and what is missing, without downloading. Exits with 1 if anything is."""
    found = installation.find()
    rows = {
        "set up by": "juliapkg" if found.managed else "PYTHON_JULIACALL_EXE and PYTHON_JULIACALL_PROJECT",
        "Julia": f"{found.julia_version()} at {found.executable}" if found.executable else "not found",
        "project": found.project,
        "juliacall": version("juliacall"),
        **{f"{name}.jl": found.versions.get(name, "not found") for name in installation.PACKAGES},
        "bridge": installation.package_folder(),
    }
    for label, text in rows.items():
        print(f"{label:<20}{text}")
    if found.missing:
        print(f"Missing: {', '.join(found.missing)}. {found.remedy}")
        raise typer.Exit(1)
    print("Nothing is missing: engine='auto' uses FrankWolfe.jl.")
