"""`pyfw-wdro tree`."""

from pathlib import Path
from typing import Annotated

import numpy as np
from typer import Argument

from pyfw_wdro.arrays import Array
from pyfw_wdro.cli import options
from pyfw_wdro.cli.edges import edge_entries, edge_lines
from pyfw_wdro.cli.output import Listing, answer
from pyfw_wdro.cli.readings import noise_reading
from pyfw_wdro.cli.weights import WeightOptions
from pyfw_wdro.io.network import read_network
from pyfw_wdro.problem import Problem
from pyfw_wdro.report.framing import Framing
from pyfw_wdro.sets import SpanningTrees


def tree(
    edges: Annotated[Path, Argument(help="One edge a row, with its two nodes; or GraphML.")],
    scenarios: Annotated[Path, Argument(help="One scenario a row, one column an edge.")],
    maximize: options.Maximize = False,
    *,
    ball: options.RobustnessOptions,
    costs: options.Costs,
    weighting: WeightOptions,
    search: options.SearchOptions,
    files: options.Files,
    output: options.Output,
) -> None:
    """The spanning tree whose cost holds up best, from past costs of each edge."""
    layout = files.layout(output.test)
    network, past = read_network(edges, scenarios, layout)
    test = network.read_scenarios(output.test, layout) if output.test else None
    trees = SpanningTrees(network.named_edges)

    def describe(decision: Array) -> Listing:
        chosen = np.flatnonzero(decision > 0.5).tolist()
        return edge_entries(network, chosen), edge_lines(network, chosen, trees.selected(decision), "-")

    problem = Problem(
        costs.loss(), trees, past, costs.ambiguity(ball, past), sense="max" if maximize else "min"
    )
    assumed = noise_reading(costs.noise)
    answer(
        weighting.applied_to(problem, ball, files),
        search,
        output,
        test,
        describe,
        f"A spanning tree from {scenarios.name}",
        read=[network.reading, *assumed],
        framing=Framing(caveats=assumed),
    )
