"""`pyfw-wdro facility`."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np
from typer import Argument, Option

from pyfw_wdro.api import solve
from pyfw_wdro.arrays import Array
from pyfw_wdro.cli import options
from pyfw_wdro.cli.output import show
from pyfw_wdro.errors import InputError
from pyfw_wdro.formats.orlib import read_orlib
from pyfw_wdro.formats.table import read_table


def facility(
    file: Annotated[Path, Argument(help="An instance in the layout of OR-Library's warehouse files.")],
    uncapacitated: Annotated[bool, Option("--uncapacitated", help="Ignore the capacities.")] = False,
    capacity: Annotated[float | None, Option(min=0, help="Of every site, in place of the file's.")] = None,
    unmet_price: Annotated[
        float | None,
        Option(min=0, help="Of a unit of demand that is not served.", show_default="twice the dearest unit"),
    ] = None,
    scenarios: options.Scenarios = None,
    noise: options.Draws = None,
    count: options.Count = 30,
    radius: options.Radius = None,
    metric: options.Metric = "auto",
    engine: options.Engine = "auto",
    seed: options.Seed = 0,
    time_limit: options.TimeLimit = None,
    tolerance: options.Tolerance = 1e-6,
    prove: options.Prove = None,
    test: options.Test = None,
    header: options.Header = None,
    decimal: options.Decimal = None,
    table: options.Table = None,
    as_json: options.Json = False,
) -> None:
    """Which sites to open: for the file's demand, or robust once --scenarios or --noise is given."""
    options.one_source(scenarios, noise)
    if uncapacitated and capacity is not None:
        raise InputError("Pass --uncapacitated or --capacity, not both.")
    sites, layout = read_orlib(file), options.layout(header, decimal, table)
    if uncapacitated or capacity is not None:
        sites = replace(sites, capacity=capacity)

    def read(path: Path) -> Array:
        rows = read_table(path, layout).values
        if rows.shape[1] != len(sites.demand):
            raise InputError(
                f"{path} has {rows.shape[1]} columns of numbers for {len(sites.demand)} customers."
            )
        return rows

    draw = partial(sites.noisy_scenarios, count=count, seed=seed)
    rows = options.scenario_rows(scenarios, noise, read, draw, sites.demand[None])
    later, ball, notes = read(test) if test else None, options.ambiguity(rows, radius, metric, None), []
    if unmet_price is None and sites.capacity is not None and (len(rows) > 1 or ball.radius or test):
        unmet_price = 2 * float(sites.serving.max())
        notes.append(f"Unmet demand costs {unmet_price:.6g} a unit; --unmet-price sets that.")
    problem = sites.problem(rows, ball, unmet_price)
    result = solve(problem, engine=engine, seed=seed, time_limit=time_limit, tolerance=tolerance, prove=prove)
    opened = (np.flatnonzero(result.decision) + 1).tolist()
    result = replace(result, notes=(*result.notes, *notes))
    show(problem, result, later, as_json, {"sites": opened}, [f"site {number}" for number in opened])
