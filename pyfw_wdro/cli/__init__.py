"""The `pyfw-wdro` command."""

import gc
import sys
from io import TextIOWrapper

import typer

from pyfw_wdro.cli import demo, facility, julia, model, path, portfolio, qmst, tour, traffic, tree, two_stage
from pyfw_wdro.cli.backtest import BacktestFiles, BacktestOptions
from pyfw_wdro.cli.groups import with_groups
from pyfw_wdro.errors import Error

app = typer.Typer(
    help="Decisions that hold up on data unlike the data you have.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    demo.demo,
    model.model,
    two_stage.two_stage,
    tree.tree,
    path.path,
    tour.tour,
    portfolio.portfolio,
    qmst.qmst,
    traffic.traffic,
    facility.facility,
):
    app.command()(with_groups(command))
backtest = typer.Typer(
    help="Decide again and again from earlier rows, and score each decision on those that follow, beside ERM.",
    no_args_is_help=True,
)
for command in (
    model.model,
    two_stage.two_stage,
    tree.tree,
    path.path,
    tour.tour,
    portfolio.portfolio,
    traffic.traffic,
    facility.facility,
):
    backtest.command()(
        with_groups(
            command, {"output": BacktestOptions, "files": BacktestFiles}, hidden=("solution", "flows")
        )
    )
app.add_typer(backtest, name="backtest")
app.add_typer(julia.app, name="julia")


def main() -> None:
    if isinstance(sys.stdout, TextIOWrapper):  # labels may hold letters that the terminal lacks
        sys.stdout.reconfigure(errors="backslashreplace")
    # Importing numba creates many long-lived objects. Garbage collection over them, during the run and at exit, would
    # take a third of a short command.
    gc.set_threshold(100_000)
    try:
        app(prog_name="pyfw-wdro")
    except MemoryError:
        sys.exit("Error: the memory ran out. Use fewer scenarios, or --metric scaled.")
    except Error as error:
        sys.exit(f"Error: {error}")
    finally:
        gc.freeze()
