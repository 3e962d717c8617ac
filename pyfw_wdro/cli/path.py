"""`pyfw-wdro path`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pyfw_wdro.api import solve
from pyfw_wdro.cli import options
from pyfw_wdro.cli.output import show
from pyfw_wdro.errors import EmptySetError
from pyfw_wdro.formats.network import read_network
from pyfw_wdro.problem import Problem
from pyfw_wdro.sets import Paths


def path(
    edges: Annotated[Path, Argument(help="One arc a row: the node it leaves and the node it enters.")],
    scenarios: Annotated[Path, Argument(help="One scenario a row, one column an arc.")],
    source: Annotated[str, Option(metavar="NODE", help="Where the path starts.")],
    target: Annotated[str, Option(metavar="NODE", help="Where it ends.")],
    directed: Annotated[
        bool, Option("--directed/--undirected", help="Whether a row of EDGES is one-way.")
    ] = True,
    radius: options.Radius = None,
    metric: options.Metric = "auto",
    noise: options.Noise = None,
    order: options.Order = 2,
    norm: options.Norm = 2,
    cvar: options.CVaR = None,
    cvar_weight: options.CVaRWeight = None,
    engine: options.Engine = "auto",
    seed: options.Seed = 0,
    time_limit: options.TimeLimit = None,
    prove: options.Prove = None,
    test: options.Test = None,
    header: options.Header = None,
    decimal: options.Decimal = None,
    table: options.Table = None,
    as_json: options.Json = False,
) -> None:
    """The route whose cost holds up best, from past costs of each arc."""
    layout = options.layout(header, decimal, table)
    network, costs = read_network(edges, scenarios, layout)
    later = network.read_scenarios(test, layout) if test else None
    try:
        paths = Paths(network.edges, network.node(source), network.node(target), directed=directed)
    except EmptySetError as error:
        raise EmptySetError(f"{error}{' If edges are two-way, pass --undirected.' * directed}") from None
    ambiguity = options.ambiguity(costs, radius, metric, noise, order, norm)
    problem = Problem(options.linear_loss(cvar, cvar_weight), paths, costs, ambiguity)
    result = solve(problem, engine=engine, seed=seed, time_limit=time_limit, prove=prove)

    route, legs = paths.route(result.decision), paths.legs(result.decision)
    lines = [
        f"{route[step]} -> {route[step + 1]}" + (f" ({network.names[edge]})" if network.names else "")
        for step, edge in enumerate(legs)
    ]
    chosen = {"edges": [network.edges[edge] for edge in legs], "route": route}
    show(problem, result, later, as_json, chosen, lines)
