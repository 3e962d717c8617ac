"""`pyfw-wdro traffic`."""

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
from pyfw_wdro.errors import InputError, check_choice
from pyfw_wdro.formats.network import Network
from pyfw_wdro.formats.tntp import read_tntp, write_flows
from pyfw_wdro.models.noise import noisy

_BUSIEST = 10


def traffic(
    net: Annotated[Path, Argument(help="The links, as a TNTP file.")],
    trips: Annotated[Path, Argument(help="The trips, as a TNTP file.")],
    objective: Annotated[
        str, Option(help="equilibrium (each driver's best) or system (least total time).")
    ] = "equilibrium",
    toll_weight: Annotated[
        float | None, Option(min=0, help="Time for one unit of toll.", show_default="0")
    ] = None,
    distance_weight: Annotated[
        float | None, Option(min=0, help="Time for one unit of length.", show_default="0")
    ] = None,
    flows: Annotated[Path | None, Option(metavar="FILE", help="Write every link's flow and cost.")] = None,
    uncertain: Annotated[
        str, Option(help="times (free-flow times; --noise varies b too) or capacities. One column a link.")
    ] = "times",
    scenarios: options.Scenarios = None,
    noise: options.Draws = None,
    count: options.Count = 100,
    radius: options.Radius = None,
    metric: options.Metric = "auto",
    engine: options.Engine = "auto",
    seed: options.Seed = 0,
    time_limit: options.TimeLimit = None,
    tolerance: options.Tolerance = 1e-6,
    test: options.Test = None,
    header: options.Header = None,
    decimal: options.Decimal = None,
    table: options.Table = None,
    as_json: options.Json = False,
) -> None:
    """Link flows on a road network: as it stands, or robust once --scenarios or --noise is given."""
    options.one_source(scenarios, noise)
    check_choice("--uncertain", uncertain, ("times", "capacities"))
    if flows:
        _check_target(flows, [net, trips, scenarios, test])
    roads = read_tntp(net, trips, toll_weight=toll_weight, distance_weight=distance_weight)
    layout, network = options.layout(header, decimal, table), Network(list(roads.links), None)

    def read(path: Path) -> Array:
        rows = network.read_scenarios(path, layout)
        return roads.scenarios(rows) if uncertain == "times" else rows

    if uncertain == "times":
        draw = partial(roads.noisy_scenarios, count=count, seed=seed)
        rows = options.scenario_rows(scenarios, noise, read, draw, roads.scenarios())
        problem = roads.problem(rows, options.ambiguity(rows, radius, metric, None), objective)
    else:
        draw = partial(noisy, roads.capacity, count=count, seed=seed)
        rows = options.scenario_rows(scenarios, noise, read, draw, roads.capacity[None])
        ball = replace(options.ambiguity(rows, radius, metric, None), support=(rows.min(axis=0), np.inf))
        problem = roads.capacity_problem(rows, ball, objective)
    later = read(test) if test else None
    result = solve(problem, engine=engine, seed=seed, time_limit=time_limit, tolerance=tolerance)

    loads = result.decision / roads.capacity * (roads.b > 0)
    busiest = np.argsort(-loads, kind="stable")[:_BUSIEST].tolist()
    lines = ["{} -> {}: ".format(*roads.links[link]) + f"{result.decision[link]:.6g}" for link in busiest]
    show(
        problem,
        result,
        later,
        as_json,
        {"busiest": [roads.links[link] for link in busiest], "links": roads.links},
        lines,
    )
    if flows:
        write_flows(flows, roads, result.decision)


def _check_target(target: Path, inputs: list[Path | None]) -> None:
    if target.is_dir() or not target.parent.is_dir():
        raise InputError(f"Cannot write {target}: it must be a file in a folder that exists.")
    if target.exists() and any(path and path.exists() and path.samefile(target) for path in inputs):
        raise InputError(f"--flows would overwrite the input {target}.")
