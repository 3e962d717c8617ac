"""`pyfw-wdro qmst`."""

from pathlib import Path
from typing import Annotated

import numpy as np
from typer import Argument

from pyfw_wdro.arrays import Array
from pyfw_wdro.cli import options
from pyfw_wdro.cli.output import answer, edges_of
from pyfw_wdro.errors import InputError
from pyfw_wdro.io.qmst import read_qmst
from pyfw_wdro.losses import Quadratic
from pyfw_wdro.problem import Problem
from pyfw_wdro.sets import SpanningTrees


def qmst(
    file: Annotated[Path, Argument(help="An instance in the AMPL layout of Cordone and Passeri.")],
    noise: options.Noise = None,
    *,
    ball: options.RobustnessOptions,
    search: options.SearchOptions,
    output: options.Output,
) -> None:
    """A quadratic minimum spanning tree: as it stands, or robust once --noise describes the uncertainty."""
    edges, matrix = read_qmst(file)
    other, trees = output.test and _costs_on(edges, output.test), SpanningTrees(edges)
    problem = Problem(Quadratic(), trees, matrix[None], ball.ambiguity(matrix[None], noise))
    answer(problem, search, output, other, edges_of(trees), f"A quadratic spanning tree from {file.name}")


def _costs_on(edges: list[tuple[int, int]], path: Path) -> Array:
    listed, matrix = read_qmst(path)
    position = {frozenset(edge): index for index, edge in enumerate(listed)}
    if position.keys() != set(map(frozenset, edges)):
        raise InputError(f"{path} has other edges than the instance.")
    order = [position[frozenset(edge)] for edge in edges]
    return matrix[np.ix_(order, order)][None]
