"""`pyfw-wdro tour`."""

from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
from typer import Argument, Option

from pyfw_wdro.arrays import Array
from pyfw_wdro.cli import options
from pyfw_wdro.cli.edges import edge_entries, edge_lines
from pyfw_wdro.cli.output import Listing, answer
from pyfw_wdro.cli.readings import noise_reading
from pyfw_wdro.cli.weights import WeightOptions
from pyfw_wdro.errors import InputError
from pyfw_wdro.io.edges.directions import Ways
from pyfw_wdro.io.edges.network import Network
from pyfw_wdro.io.network import read_network
from pyfw_wdro.io.tsplib import is_tsplib, read_tsplib
from pyfw_wdro.losses import Linear, Loss
from pyfw_wdro.losses.shared_costs import SharedCosts
from pyfw_wdro.problem import Problem
from pyfw_wdro.report.framing import Framing
from pyfw_wdro.scenarios.table import Table
from pyfw_wdro.scenarios.tabular.layout import Layout
from pyfw_wdro.sets import Tours


def tour(
    file: Annotated[Path, Argument(help="A TSPLIB file, or one edge a row: its two nodes.")],
    scenarios: Annotated[
        Path | None,
        Argument(
            metavar="costs",
            help="One scenario a row, one column an edge.",
            show_default="the TSPLIB file's weights",
        ),
    ] = None,
    start: Annotated[
        str | None,
        Option(metavar="NODE", help="Where the printed tour begins.", show_default="the first node"),
    ] = None,
    directed: Annotated[
        bool | None,
        Option(
            "--directed/--undirected",
            help="Whether every row of an edge list is one-way.",
            show_default="as the list says, or else undirected",
        ),
    ] = None,
    maximize: options.Maximize = False,
    *,
    ball: options.RobustnessOptions,
    costs: options.Costs,
    weighting: WeightOptions,
    search: options.SearchOptions,
    files: options.Files,
    output: options.Output,
) -> None:
    """The round trip through all nodes whose cost holds up best, from past costs or from --noise."""
    network, tours, past, test, loss = _read(
        file, scenarios, output.test, directed, files.layout(output.test)
    )
    first = None if start is None else network.node(start)
    if first is not None and first not in tours.position:
        raise InputError(f"{file} has no node {start!r} to start from.")

    def describe(decision: Array) -> Listing:
        route, legs = tours.route(decision, first), tours.legs(decision, first)
        lines = edge_lines(network, legs, pairwise([*route, route[0]]), "->")
        return {"route": route} | edge_entries(network, legs), lines

    problem = Problem(
        costs.loss(inner=loss), tours, past, costs.ambiguity(ball, past), sense="max" if maximize else "min"
    )
    assumed = noise_reading(costs.noise)
    answer(
        weighting.applied_to(problem, ball, files),
        search,
        output,
        test,
        describe,
        f"A tour of {file.name}",
        read=[network.reading, *assumed],
        framing=Framing(caveats=assumed, start=first),
    )


class _Instance(NamedTuple):
    network: Network
    tours: Tours
    past: Table
    test: Table | None
    loss: Loss


def _read(
    file: Path, scenarios: Path | None, test: Path | None, directed: bool | None, layout: Layout
) -> _Instance:
    if is_tsplib(file):
        return _from_tsplib(file, scenarios, test, directed, layout)
    if scenarios is None:
        raise InputError(
            f"{file} is not a TSPLIB file. If it lists edges, name a file of their costs after it."
        )
    network, past = read_network(file, scenarios, layout, Ways(directed, by_default=False))
    later = network.read_scenarios(test, layout) if test else None
    if network.two_way_count in {0, len(network.edges)}:
        tours = Tours(network.named_edges, directed=not network.two_way_count)
        return _Instance(network, tours, past, later, Linear())
    # A tour's edges are all one-way or all two-way, so each two-way edge among one-way ones becomes two arcs.
    arcs = network.as_arcs("which share its column")
    past = replace(past, names=network.edges)
    later = None if later is None else replace(later, names=network.edges)
    return _Instance(
        arcs, Tours(arcs.named_edges, directed=True), past, later, SharedCosts(np.array(arcs.origins))
    )


def _from_tsplib(
    file: Path, scenarios: Path | None, test: Path | None, directed: bool | None, layout: Layout
) -> _Instance:
    graph = read_tsplib(file)
    if directed not in (None, graph.is_directed()):
        raise InputError(
            f"The TYPE in {file} says whether it is directed; leave out --directed and --undirected."
        )
    tours = Tours(graph)
    size = (
        f"{len(tours.nodes):,} nodes and {tours.dimension:,} {'one' if tours.directed else 'two'}-way edges"
    )
    weights = "; left out its weights" if scenarios else ""
    network = Network(list(graph.edges), reading=f"{file}: TSPLIB with {size}{weights}.")
    past = _costs_on(network, tours, scenarios, layout) if scenarios else _weights(file, tours)
    return _Instance(
        network, tours, past, _costs_on(network, tours, test, layout) if test else None, Linear()
    )


def _costs_on(network: Network, tours: Tours, path: Path, layout: Layout) -> Table:
    """A table of scenarios, or the weights of another TSPLIB file on the same nodes as one scenario."""
    if not is_tsplib(path):
        return network.read_scenarios(path, layout)
    other = Tours(read_tsplib(path))
    if other.edges != tours.edges:
        raise InputError(f"{path} has other edges than the instance.")
    return _weights(path, other)


def _weights(path: Path, tours: Tours) -> Table:
    return Table(tours.attribute("weight"), source=f"The weights of {path}")
