"""`pyfw-wdro qmst`."""

from pathlib import Path
from typing import Annotated

import numpy as np
from typer import Argument

from pyfw_wdro.arrays import Array
from pyfw_wdro.cli import options
from pyfw_wdro.cli.output import answer, edges_of
from pyfw_wdro.cli.readings import noise_reading
from pyfw_wdro.errors import InputError
from pyfw_wdro.io.qmst import read_qmst
from pyfw_wdro.losses import Quadratic
from pyfw_wdro.problem import Problem
from pyfw_wdro.report.framing import Framing
from pyfw_wdro.result import counted
from pyfw_wdro.sets import SpanningTrees


def qmst(
    file: Annotated[Path, Argument(help="An instance in the AMPL layout of Cordone and Passeri.")],
    noise: options.Noise = None,
    maximize: options.Maximize = False,
    *,
    ball: options.RobustnessOptions,
    search: options.SearchOptions,
    output: options.Output,
) -> None:
    """A quadratic minimum spanning tree: as it stands, or robust once --noise describes the uncertainty."""
    edges, matrix = read_qmst(file)
    test = _costs_on(edges, output.test) if output.test else None
    trees, ambiguity = SpanningTrees(edges), ball.ambiguity(matrix[None], noise)
    problem = Problem(Quadratic(), trees, matrix[None], ambiguity, sense="max" if maximize else "min")
    read = [f"{file}: {counted(len(trees.nodes), 'node')}, {_size(matrix)}.", *noise_reading(noise)]
    if test is not None:
        read.append(f"Test data from {output.test}: {_size(test[0])}; matched to the edges by their nodes.")
    answer(
        problem,
        search,
        output,
        test,
        edges_of(trees),
        f"A quadratic spanning tree from {file.name}",
        read=read,
        framing=Framing(caveats=noise_reading(noise)),
    )


def _size(matrix: Array) -> str:
    pairs = np.count_nonzero(matrix) - np.count_nonzero(matrix.diagonal())
    return f"{counted(len(matrix), 'edge')}, and costs for {counted(int(pairs), 'ordered pair')} of them"


def _costs_on(edges: list[tuple[int, int]], path: Path) -> Array:
    """The costs of the instance in `path` as one scenario, in the order of `edges`."""
    listed, matrix = read_qmst(path)
    position = {frozenset(edge): index for index, edge in enumerate(listed)}
    if position.keys() != set(map(frozenset, edges)):
        raise InputError(f"{path} has other edges than the instance.")
    order = [position[frozenset(edge)] for edge in edges]
    return matrix[np.ix_(order, order)][None]
