"""`pyfw-wdro tour`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pyfw_wdro.arrays import Array
from pyfw_wdro.cli import options
from pyfw_wdro.cli.output import Listing, answer
from pyfw_wdro.errors import InputError
from pyfw_wdro.io.network import Network, read_network
from pyfw_wdro.io.table import Layout
from pyfw_wdro.io.tsplib import is_tsplib, read_tsplib
from pyfw_wdro.problem import Problem
from pyfw_wdro.scenarios.table import Table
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
            help="Whether a row of an edge list is one-way.",
            show_default="undirected",
        ),
    ] = None,
    maximize: options.Maximize = False,
    *,
    ball: options.RobustnessOptions,
    costs: options.Costs,
    search: options.SearchOptions,
    files: options.Files,
    output: options.Output,
) -> None:
    """The round trip through all nodes whose cost holds up best, from past costs or from --noise."""
    network, tours, past = _read(file, scenarios, directed, files.layout)
    test = _costs_on(network, tours, output.test, files.layout) if output.test else None
    first = None if start is None else network.node(start)
    if first is not None and first not in tours.position:
        raise InputError(f"{file} has no node {start!r} to start from.")

    def describe(decision: Array) -> Listing:
        route, legs = tours.route(decision, first), tours.legs(decision, first)
        lines = [
            f"{tail} -> {head}" + (f" ({network.names[edge]})" if network.names else "")
            for tail, head, edge in zip(route, [*route[1:], route[0]], legs, strict=True)
        ]
        return {"route": route, "edges": [network.edges[edge] for edge in legs]}, lines

    problem = Problem(
        costs.loss(), tours, past, costs.ambiguity(ball, past), sense="max" if maximize else "min"
    )
    answer(problem, search, output, test, describe, f"A tour of {file.name}")


def _read(
    file: Path, scenarios: Path | None, directed: bool | None, layout: Layout
) -> tuple[Network, Tours, Table]:
    if not is_tsplib(file):
        if scenarios is None:
            raise InputError(
                f"{file} is not a TSPLIB file. If it lists edges, name a file of their costs after it."
            )
        network, past = read_network(file, scenarios, layout)
        return network, Tours(network.named_edges, directed=directed), past
    graph = read_tsplib(file)
    if directed not in (None, graph.is_directed()):
        raise InputError(
            f"The TYPE in {file} says whether it is directed; leave out --directed and --undirected."
        )
    network, tours = Network(list(graph.edges), None), Tours(graph)
    past = _costs_on(network, tours, scenarios, layout) if scenarios else Table(tours.attribute("weight"))
    return network, tours, past


def _costs_on(network: Network, tours: Tours, path: Path, layout: Layout) -> Table:
    """A table of scenarios, or the weights of another TSPLIB file on the same nodes as one scenario."""
    if not is_tsplib(path):
        return network.read_scenarios(path, layout)
    other = Tours(read_tsplib(path))
    if other.edges != tours.edges:
        raise InputError(f"{path} has other edges than the instance.")
    return Table(other.attribute("weight"))
