"""`pyfw-wdro traffic`."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np
from typer import Argument, Option

from pyfw_wdro.arrays import Array
from pyfw_wdro.cli import options
from pyfw_wdro.cli.output import Listing, answer
from pyfw_wdro.errors import check_choice
from pyfw_wdro.io.network import Network
from pyfw_wdro.io.tntp import read_tntp, write_flows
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
    scenarios: options.ScenarioFile = None,
    noise: options.Draws = None,
    count: options.Count = 100,
    *,
    ball: options.RobustnessOptions,
    search: options.SearchOptions,
    files: options.Files,
    output: options.Output,
) -> None:
    """Link flows on a road network: as it stands, or robust once --scenarios or --noise is given."""
    options.check_one_source(scenarios, noise)
    check_choice("--uncertain", uncertain, ("times", "capacities"))
    roads = read_tntp(net, trips, toll_weight=toll_weight, distance_weight=distance_weight)
    network = Network(list(roads.links), None)

    def read(path: Path) -> Array:
        rows = network.read_scenarios(path, files.layout).oldest_first
        return roads.scenarios(rows) if uncertain == "times" else rows

    if uncertain == "times":
        draw = partial(roads.noisy_scenarios, count=count, seed=search.seed)
        rows = options.scenario_rows(scenarios, noise, read, draw, roads.scenarios())
        problem = roads.problem(rows, ball.ambiguity(rows), objective)
    else:
        draw = partial(noisy, roads.capacity, count=count, seed=search.seed)
        rows = options.scenario_rows(scenarios, noise, read, draw, roads.capacity[None])
        ambiguity = replace(ball.ambiguity(rows), support=(rows.min(axis=0), np.inf))
        problem = roads.capacity_problem(rows, ambiguity, objective)

    def describe(decision: Array) -> Listing:
        loads = np.where(roads.b > 0, decision / roads.capacity, 0.0)  # a link with b = 0 never congests
        busiest = np.argsort(-loads, kind="stable")[:_BUSIEST].tolist()
        lines = ["{} -> {}: ".format(*roads.links[link]) + f"{decision[link]:.6g}" for link in busiest]
        return {"busiest": [roads.links[link] for link in busiest], "links": roads.links}, lines

    test = read(output.test) if output.test else None
    result = answer(problem, search, output, test, describe, f"Traffic on {net.name}")
    if flows:
        write_flows(flows, roads, result.decision)
