"""`pyfw-wdro traffic`."""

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
from pyfw_wdro.errors import check_choice
from pyfw_wdro.io.table import table_in
from pyfw_wdro.io.tntp import tntp_roads, write_flows
from pyfw_wdro.models import Roads
from pyfw_wdro.models.noise import noisy
from pyfw_wdro.models.traffic.links import link_table, table_width
from pyfw_wdro.report.framing import Framing
from pyfw_wdro.scenarios.names import columns_like
from pyfw_wdro.scenarios.table import Table
from pyfw_wdro.scenarios.tabular.layout import Layout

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
    weighting: WeightOptions,
    search: options.SearchOptions,
    files: options.Files,
    output: options.Output,
) -> None:
    """Link flows on a road network: as it stands, or robust once --scenarios or --noise is given."""
    options.check_one_source(scenarios, noise)
    check_choice("--uncertain", uncertain, ("times", "capacities"))
    roads, read = tntp_roads(net, trips, toll_weight, distance_weight)
    past, later = _tables(roads, files.layout(output.test), scenarios, output.test)
    varied = "free-flow time and b" if uncertain == "times" else "capacity"
    generated = draws_reading(noise, count, search.seed, varied)
    rows: Array | Table
    if uncertain == "times":
        rows = roads.noisy_scenarios(noise, count, search.seed) if noise else roads.scenarios(past)
        test: Array | Table | None = None if later is None else roads.scenarios(later)
        problem = roads.problem(rows, ball.ambiguity(rows), objective)
    else:
        drawn = noisy(roads.capacity, noise, count, search.seed) if noise else roads.capacity
        rows = roads.capacities(drawn if past is None else past)
        test = None if later is None else roads.capacities(later)
        ambiguity = replace(ball.ambiguity(rows), support=(np.min(rows, axis=0), np.inf))
        problem = roads.capacity_problem(rows, ambiguity, objective)

    def describe(decision: Array) -> Listing:
        opened = np.flatnonzero(roads.is_open)
        # A link with b = 0 never congests.
        loads = np.where(roads.b[opened] > 0, decision[opened] / roads.capacity[opened], 0.0)
        busiest = opened[np.argsort(-loads, kind="stable")[:_BUSIEST]].tolist()
        lines = ["{} -> {}: ".format(*roads.links[link]) + f"{decision[link]:.6g}" for link in busiest]
        return {"busiest": [roads.links[link] for link in busiest], "links": roads.links}, lines

    framing = Framing("generated" if noise else "supplied", generated)
    title = f"Traffic on {net.name}"
    problem = weighting.applied_to(problem, ball, files)
    result = answer(problem, search, output, test, describe, title, read=[*read, *generated], framing=framing)
    if flows:
        write_flows(flows, roads, result.decision)


def _tables(
    roads: Roads, layout: Layout, scenarios: Path | None, test: Path | None
) -> tuple[Table | None, Table | None]:
    """The scenarios and the test data, with a column for each link."""

    def by_link(table: Table) -> Table:
        return link_table(table.source, table, roads.links, roads.is_open)

    def has_own_names(table: Table) -> bool:
        return bool(table.names) and by_link(table).names != roads.links

    width = table_width(roads.is_open)
    past, later = (table_in(path, layout, width=width) if path else None for path in (scenarios, test))
    if past and later and has_own_names(past) and has_own_names(later):
        order = columns_like(later.source, later.names or (), past.names or ())
        later = later.columns(order).matched(f"matched by name to the columns of {past.source}")
    return by_link(past) if past else None, by_link(later) if later else None
