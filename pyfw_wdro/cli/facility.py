"""`pyfw-wdro facility`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
from typer import Argument, Option

from pyfw_wdro.arrays import Array
from pyfw_wdro.cli import options
from pyfw_wdro.cli.output import Listing, answer
from pyfw_wdro.cli.readings import draws_reading
from pyfw_wdro.cli.weights import WeightOptions
from pyfw_wdro.errors import InputError
from pyfw_wdro.io.orlib import read_orlib
from pyfw_wdro.io.table import table_in
from pyfw_wdro.models import Facilities
from pyfw_wdro.models.facility.labels import by_customer
from pyfw_wdro.models.numbered import order_by_number
from pyfw_wdro.report.framing import Framing
from pyfw_wdro.result import counted
from pyfw_wdro.scenarios.table import Table
from pyfw_wdro.scenarios.tabular.layout import Layout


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
    weighting: WeightOptions,
    search: options.SearchOptions,
    files: options.Files,
    output: options.Output,
) -> None:
    """Which sites to open: for the file's demand, or robust once --scenarios or --noise is given."""
    options.check_one_source(scenarios, noise)
    if uncapacitated and capacity is not None:
        raise InputError("Pass --uncapacitated or --capacity, not both.")
    stated = read_orlib(file)
    sites = replace(stated, capacity_missing=False)
    if uncapacitated or capacity is not None:
        sites = replace(sites, capacity=capacity)
    generated = draws_reading(noise, count, search.seed, "demand")
    read = [f"{file}: {_size(stated)}; {_capacities(stated, sites)}.", *generated]
    changed = _changed_capacities(stated, uncapacitated, capacity)
    framing = Framing("generated" if noise else "supplied", [*generated, *changed])

    layout = files.layout(output.test)
    rows: Array | Table
    if scenarios:
        rows = _demands(scenarios, layout, sites)
        if rows.names and not order_by_number(str(scenarios), rows.names, "customer"):
            sites = replace(sites, customers=rows.names)  # a test table is matched to these names
    else:
        rows = sites.noisy_scenarios(noise, count, search.seed) if noise else sites.demand[None]
    test = _demands(output.test, layout, sites) if output.test else None
    ambiguity, notes = ball.ambiguity(rows), []
    if stated.capacity_missing and capacity is None and not uncapacitated:
        notes.append(f"{file} holds no capacities, so every site is unlimited. --capacity sets them.")
    demand_may_vary = len(rows) > 1 or ambiguity.radius or output.test
    if unmet_price is None and sites.capacity is not None and demand_may_vary:
        unmet_price = 2 * float(sites.serving.max())
        notes.append(f"Unmet demand costs {unmet_price:.6g} a unit; --unmet-price sets that.")
    names = [f"site {number + 1}" for number in range(len(sites.opening))]

    def describe(decision: Array) -> Listing:
        opened = np.flatnonzero(decision)
        return {"sites": (opened + 1).tolist()}, [names[site] for site in opened]

    problem = sites.problem(rows, ambiguity, unmet_price)
    answer(
        weighting.applied_to(problem, ball, files),
        search,
        output,
        test,
        describe,
        f"Sites from {file.name}",
        notes,
        names,
        read=read,
        framing=framing,
    )


def _demands(path: Path, layout: Layout, sites: Facilities) -> Table:
    """The table with the customers in order. Those that it numbers are all spelt one way, so that tables match."""
    count = len(sites.demand)
    table = table_in(path, layout, width=count)
    if table.values.shape[1] != count:
        raise InputError(f"{path} has {table.values.shape[1]} columns of numbers for {count} customers.")
    table = by_customer(str(path), table, sites.customers)
    if table.names and not order_by_number(str(path), table.names, "customer"):
        return table
    return replace(table, names=table.names and [f"customer {number + 1}" for number in range(count)])


def _size(sites: Facilities) -> str:
    return f"{counted(len(sites.opening), 'site')}, {counted(len(sites.demand), 'customer')}"


def _changed_capacities(stated: Facilities, uncapacitated: bool, capacity: float | None) -> list[str]:
    """The sentence that warns where the instance that was solved is not the file's."""
    if uncapacitated and not stated.capacity_missing:
        return [
            "The file's capacities are left out, by --uncapacitated, so the open sites may not cover the demand."
        ]
    if capacity is not None:
        return [f"Every site has the capacity {capacity:g}, by --capacity and not from the file."]
    return []


def _capacities(stated: Facilities, used: Facilities) -> str:
    """The clause that says what became of the file's capacities."""
    if used.capacity is stated.capacity:
        return (
            "the word 'capacity' stands for its capacities, so there are none"
            if stated.capacity_missing
            else "with its capacities"
        )
    if used.capacity is None:
        return "left out: its capacities, by --uncapacitated"
    return f"--capacity gives each site {used.capacity:g}" + (
        "" if stated.capacity_missing else ", in place of its own"
    )
