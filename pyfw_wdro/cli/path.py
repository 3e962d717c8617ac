"""`pyfw-wdro path`."""

from itertools import pairwise
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pyfw_wdro.arrays import Array
from pyfw_wdro.cli import options
from pyfw_wdro.cli.edges import edge_entries, edge_lines
from pyfw_wdro.cli.output import Listing, answer
from pyfw_wdro.cli.readings import noise_reading
from pyfw_wdro.cli.weights import WeightOptions
from pyfw_wdro.errors import EmptySetError
from pyfw_wdro.io.edges.directions import Ways
from pyfw_wdro.io.edges.network import ONE_WAY
from pyfw_wdro.io.network import read_network
from pyfw_wdro.problem import Problem
from pyfw_wdro.report.framing import Framing
from pyfw_wdro.sets import Paths


def path(
    edges: Annotated[
        Path, Argument(help="One arc a row: the node it leaves and the node it enters; or GraphML.")
    ],
    scenarios: Annotated[Path, Argument(help="One scenario a row, one column an arc.")],
    source: Annotated[str, Option(metavar="NODE", help="Where the path starts.")],
    target: Annotated[str, Option(metavar="NODE", help="Where it ends.")],
    directed: Annotated[
        bool | None,
        Option(
            "--directed/--undirected",
            help="Whether every row of EDGES is one-way.",
            show_default="as EDGES says, or else directed",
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
    """The route whose cost holds up best, from past costs of each arc."""
    layout = files.layout(output.test)
    network, past = read_network(edges, scenarios, layout, Ways(directed, by_default=True))
    test = network.read_scenarios(output.test, layout) if output.test else None
    try:
        paths = Paths(network.named_edges, network.node(source), network.node(target), directed=ONE_WAY)
    except EmptySetError as error:
        hint = (
            " If edges are two-way, pass --undirected." if network.two_way_count < len(network.edges) else ""
        )
        raise EmptySetError(f"{error}{hint}") from None

    def describe(decision: Array) -> Listing:
        route, legs = paths.route(decision), paths.legs(decision)
        return edge_entries(network, legs) | {"route": route}, edge_lines(
            network, legs, pairwise(route), "->"
        )

    problem = Problem(
        costs.loss(), paths, past, costs.ambiguity(ball, past), sense="max" if maximize else "min"
    )
    assumed = noise_reading(costs.noise)
    answer(
        weighting.applied_to(problem, ball, files),
        search,
        output,
        test,
        describe,
        f"A route from {paths.source} to {paths.target}",
        read=[network.reading, *assumed],
        framing=Framing(caveats=assumed),
    )
