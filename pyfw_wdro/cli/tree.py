"""`pyfw-wdro tree`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from pyfw_wdro.api import solve
from pyfw_wdro.cli import options
from pyfw_wdro.cli.output import show_edges
from pyfw_wdro.formats.network import read_network
from pyfw_wdro.problem import Problem
from pyfw_wdro.sets import SpanningTrees


def tree(
    edges: Annotated[Path, Argument(help="One edge a row: its two nodes.")],
    scenarios: Annotated[Path, Argument(help="One scenario a row, one column an edge.")],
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
    """The spanning tree whose cost holds up best, from past costs of each edge."""
    layout = options.layout(header, decimal, table)
    network, costs = read_network(edges, scenarios, layout)
    later = network.read_scenarios(test, layout) if test else None
    ambiguity = options.ambiguity(costs, radius, metric, noise, order, norm)
    problem = Problem(options.linear_loss(cvar, cvar_weight), SpanningTrees(network.edges), costs, ambiguity)
    result = solve(problem, engine=engine, seed=seed, time_limit=time_limit, prove=prove)
    show_edges(problem, result, later, as_json, network.names)
