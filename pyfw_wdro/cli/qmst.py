"""`pyfw-wdro qmst`."""

from pathlib import Path
from typing import Annotated

import numpy as np
from typer import Argument

from pyfw_wdro.api import solve
from pyfw_wdro.arrays import Array
from pyfw_wdro.cli import options
from pyfw_wdro.cli.output import show_edges
from pyfw_wdro.errors import InputError
from pyfw_wdro.formats.qmst import read_qmst
from pyfw_wdro.losses import Quadratic
from pyfw_wdro.problem import Problem
from pyfw_wdro.sets import SpanningTrees


def qmst(
    file: Annotated[Path, Argument(help="An instance in the AMPL layout of Cordone and Passeri.")],
    radius: options.Radius = None,
    metric: options.Metric = "auto",
    noise: options.Noise = None,
    engine: options.Engine = "auto",
    seed: options.Seed = 0,
    time_limit: options.TimeLimit = None,
    prove: options.Prove = None,
    test: options.Test = None,
    as_json: options.Json = False,
) -> None:
    """A quadratic minimum spanning tree: as it stands, or robust once --noise describes the uncertainty."""
    edges, matrix = read_qmst(file)
    other = _costs_on(edges, test) if test else None
    ambiguity = options.ambiguity(matrix[None], radius, metric, noise)
    problem = Problem(Quadratic(), SpanningTrees(edges), matrix[None], ambiguity)
    show_edges(
        problem, solve(problem, engine=engine, seed=seed, time_limit=time_limit, prove=prove), other, as_json
    )


def _costs_on(edges: list[tuple[int, int]], path: Path) -> Array:
    listed, matrix = read_qmst(path)
    position = {frozenset(edge): index for index, edge in enumerate(listed)}
    if position.keys() != set(map(frozenset, edges)):
        raise InputError(f"{path} has other edges than the instance.")
    order = [position[frozenset(edge)] for edge in edges]
    return matrix[np.ix_(order, order)][None]
