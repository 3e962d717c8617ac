"""The door for scenarios: whatever form they take, they leave it arranged, checked and known to fit in memory."""

import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyfw_wdro.arrays import as_numbers
from pyfw_wdro.data.names import columns_for_edges, columns_like
from pyfw_wdro.data.scenarios import Data
from pyfw_wdro.data.shards import Shards, is_dask_array
from pyfw_wdro.data.table import Table, from_frame, is_frame
from pyfw_wdro.errors import InputError, NonFiniteError
from pyfw_wdro.sets import Constrained, FeasibleSet
from pyfw_wdro.sets.graphs import GraphSet


def arranged(
    given: Any, feasible: FeasibleSet, known: Sequence[Hashable] | None = None
) -> tuple[NDArray[Any] | Shards, Table | None]:
    """The numbers, and their table if they came with labels. `known` are the names of the problem's own columns."""
    graph = feasible.base if isinstance(feasible, Constrained) else feasible
    if isinstance(given, str):
        if not isinstance(graph, GraphSet):
            raise InputError(f"scenarios is the text {given!r}. To read a file, pass read_table({given!r}).")
        given = graph.attribute(given)
    if is_frame(given):
        given = from_frame(given, len(known) if known else feasible.dimension)
    table = given if isinstance(given, Table) else None
    if table is not None:
        order = None
        if table.names and isinstance(graph, GraphSet) and len(table.names) == graph.dimension:
            order = columns_for_edges("The scenarios", table.names, graph.edges, graph.edge_names)
        if table.names and known and order is None:
            order = columns_like("The table of scenarios", table.names, known)
        table = table.columns(order)
        given = table.values
    if is_dask_array(given):
        given = Shards(given)
    scenarios = given if isinstance(given, Shards) else as_numbers("scenarios", given)
    if not scenarios.shape or not math.prod(scenarios.shape):
        raise InputError(f"scenarios must hold at least one scenario; its shape is {scenarios.shape}.")
    return scenarios, table


def check_values(data: Data, feasible: FeasibleSet) -> None:
    loss = data.loss
    if fault := data.first_fault(_invalid, loss.positive, loss.rising):
        (row, *entry), number = fault
        place = f" for {loss.label(tuple(entry), feasible.label)}" if entry else ""
        found = f"Scenario {row} holds {number}{place}."
        if np.isfinite(number):
            raise InputError(
                f"{found} {loss.name} needs numbers {'above 0' if loss.positive else 'from 0 up'}."
            )
        raise NonFiniteError(f"{found} Fill it in, or drop the scenario.")
    if loss.classes and (fault := data.first_fault(_unknown_class, loss.classes)):
        known = "1, and 0 or −1" if loss.classes == 2 else f"0 to {loss.classes - 1}"
        raise InputError(
            f"Scenario {fault[0][0]} ends in the label {fault[1]}. {loss.name} takes the labels {known}."
        )


def _unknown_class(block: NDArray[Any], classes: int) -> NDArray[Any]:
    labels, unknown = block[:, -1], np.zeros(block.shape, bool)
    unknown[:, -1] = (labels % 1 != 0) | (labels >= classes) | (labels < (-1 if classes == 2 else 0))
    return unknown


def _invalid(block: NDArray[Any], positive: bool, rising: bool) -> NDArray[Any]:
    invalid = ~np.isfinite(block)
    return invalid | (block <= 0) if positive else invalid | (block < 0) if rising else invalid
