"""`pyfw-wdro facility`."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np
from typer import Argument, Option

from pyfw_wdro.arrays import Array
from pyfw_wdro.cli import options
from pyfw_wdro.cli.output import Listing, answer
from pyfw_wdro.errors import InputError
from pyfw_wdro.io.orlib import read_orlib
from pyfw_wdro.io.table import table_in


def facility(
    file: Annotated[Path, Argument(help="An instance in the layout of OR-Library's warehouse files.")],
    uncapacitated: Annotated[bool, Option("--uncapacitated", help="Ignore the capacities.")] = False,
    capacity: Annotated[float | None, Option(min=0, help="Of every site, in place of the file's.")] = None,
    unmet_price: Annotated[
        float | None,
        Option(
            min=0, help="Of a unit of demand that is not served.", show_default="twice the highest unit cost"
        ),
    ] = None,
    scenarios: options.ScenarioFile = None,
    noise: options.Draws = None,
    count: options.Count = 30,
    *,
    ball: options.RobustnessOptions,
    search: options.SearchOptions,
    files: options.Files,
    output: options.Output,
) -> None:
    """Which sites to open: for the file's demand, or robust once --scenarios or --noise is given."""
    options.check_one_source(scenarios, noise)
    if uncapacitated and capacity is not None:
        raise InputError("Pass --uncapacitated or --capacity, not both.")
    sites = read_orlib(file)
    if uncapacitated or capacity is not None:
        sites = replace(sites, capacity=capacity)

    def read(path: Path) -> Array:
        rows = table_in(path, files.layout).oldest_first
        if rows.shape[1] != len(sites.demand):
            raise InputError(
                f"{path} has {rows.shape[1]} columns of numbers for {len(sites.demand)} customers."
            )
        return rows

    draw = partial(sites.noisy_scenarios, count=count, seed=search.seed)
    rows = options.scenario_rows(scenarios, noise, read, draw, sites.demand[None])
    test = read(output.test) if output.test else None
    ambiguity, notes = ball.ambiguity(rows), []
    demand_may_vary = len(rows) > 1 or ambiguity.radius or output.test
    if unmet_price is None and sites.capacity is not None and demand_may_vary:
        unmet_price = 2 * float(sites.serving.max())
        notes.append(f"Unmet demand costs {unmet_price:.6g} a unit; --unmet-price sets that.")
    names = [f"site {number + 1}" for number in range(len(sites.opening))]

    def describe(decision: Array) -> Listing:
        opened = np.flatnonzero(decision)
        return {"sites": (opened + 1).tolist()}, [names[site] for site in opened]

    problem = sites.problem(rows, ambiguity, unmet_price)
    answer(problem, search, output, test, describe, f"Sites from {file.name}", notes, names)
