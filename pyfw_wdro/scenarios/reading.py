"""Reads scenarios in any form that `Problem` takes, orders their columns, and checks their values."""

import math
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyfw_wdro.arrays import Indices, as_numbers
from pyfw_wdro.errors import InputError, NonFiniteError
from pyfw_wdro.labels import is_frame
from pyfw_wdro.losses.protocols import NonnegativeScenarios, PositiveScenarios, class_count
from pyfw_wdro.scenarios.base import Scenarios
from pyfw_wdro.scenarios.edge_columns import match_graph
from pyfw_wdro.scenarios.mappings import as_frame
from pyfw_wdro.scenarios.names import columns_like
from pyfw_wdro.scenarios.shards import Shards, as_shards, is_sharded
from pyfw_wdro.scenarios.table import Table
from pyfw_wdro.scenarios.tabular.layout import Expected
from pyfw_wdro.sets import FeasibleSet
from pyfw_wdro.sets.graphs import GraphSet
from pyfw_wdro.sets.protocols import Restriction
from pyfw_wdro.spelling import Names, heading_text


def as_scenarios(
    what: str, given: Any, width: int | None, known: Collection[Any] = ()
) -> NDArray[Any] | Table | Shards:
    """`given` as an array, a table or shards. `width` and the `known` names settle what a column is for."""
    expected = Expected(known, width, width_is_a_guess=width is not None)
    if is_sharded(given):
        return as_shards(given).without_counters(expected)
    if isinstance(given, Mapping):
        given = as_frame(given)
    if is_frame(given):
        from pyfw_wdro.scenarios.tabular.rule import from_frame

        return from_frame(given, expected)
    return given.restored(known) if isinstance(given, Table) else as_numbers(what, given)


def as_rows(what: str, given: Any, width: int) -> NDArray[Any] | Table | Shards:
    """`as_scenarios` for a model whose scenario is `width` numbers. One vector stands for one scenario."""
    rows = as_scenarios(what, given, width)
    if isinstance(rows, np.ndarray):
        rows = np.atleast_2d(rows)
    shape = rows.values.shape if isinstance(rows, Table) else rows.shape
    if shape[1:] != (width,):
        raise InputError(f"{what} has shape {shape}; expected one row a scenario, with {width} columns.")
    return rows


class Arranged(NamedTuple):
    scenarios: NDArray[Any] | Shards
    names: tuple[Hashable, ...] | None  # of the columns
    time_order: Indices | None  # of the rows, if they are not oldest first
    table: Table | None  # with the labels, the weights and the reading, if the scenarios had any

    @property
    def reading(self) -> str | None:
        """The line on what was read, if the scenarios were a table, a frame or shards of frames."""
        if isinstance(self.scenarios, Shards):
            return self.scenarios.reading
        return None if self.table is None else self.table.reading


def arranged(given: Any, feasible: FeasibleSet, known: Sequence[Hashable] | None = None) -> Arranged:
    """The numbers, with named columns in the order of a graph's edges or of `known`, the problem's own columns."""
    graph = feasible.base if isinstance(feasible, Restriction) else feasible
    if isinstance(given, str) and isinstance(graph, GraphSet):
        given = graph.attribute(given)
    if isinstance(given, str | PathLike):
        text = str(given)
        raise InputError(f"scenarios is the text {text!r}. To read a file, pass read_table({text!r}).")
    wanted = Names([heading_text(name) for name in known or ()])
    width = len(wanted) or feasible.dimension
    on_edges = graph if isinstance(graph, GraphSet) and graph.dimension == width else None
    expected: Collection[Any] = wanted
    if on_edges and not known:
        expected = {str(label) for labels in on_edges.identifiers.values() for label in labels} - {""}
    given = as_scenarios("scenarios", given, width, expected)
    names = None
    if isinstance(given, Table | Shards):
        given = _in_order(given, on_edges, known, feasible.labels or ())
        names = tuple(given.names or ()) or None
    scenarios = as_numbers("scenarios", given.values) if isinstance(given, Table) else given
    if not scenarios.shape or not math.prod(scenarios.shape):
        raise InputError(f"scenarios must hold at least one scenario; its shape is {scenarios.shape}.")
    table = given if isinstance(given, Table) else None
    return Arranged(scenarios, names, None if table is None else table.order, table)


def _in_order(
    given: Table | Shards,
    graph: GraphSet | None,
    known: Sequence[Hashable] | None,
    others: Sequence[Hashable],
) -> Table | Shards:
    order, clause = None, ""
    width = given.values.shape[1:] if isinstance(given, Table) else given.shape[1:]
    if graph and width == (graph.dimension,):
        order, clause = match_graph("The scenarios", given.names, graph)
    if known and order is None:
        clause = "matched by name" if given.names else "matched by position"
        if given.names:
            order = columns_like("The table of scenarios", given.names, known, others)
    return given.only(order).matched(clause)


def check_values(data: Scenarios, feasible: FeasibleSet) -> None:
    """Refuse numbers that the loss cannot take. A federated fit names only the client, and never a row or a value."""
    loss = data.loss
    positive, nonnegative = isinstance(loss, PositiveScenarios), isinstance(loss, NonnegativeScenarios)
    needed = "finite numbers"
    if positive or nonnegative:
        needed = "numbers above 0" if positive else "numbers from 0 up"
    labels = "the labels " + ("1, and 0 or −1" if class_count(loss) == 2 else f"0 to {class_count(loss) - 1}")
    if data.federated:
        _check_clients(data, needed, _invalid, positive, nonnegative)
        if class_count(loss):
            _check_clients(data, labels, _unknown_class, class_count(loss))
        return
    if fault := data.first_fault(_invalid, positive, nonnegative):
        (row, *entry), number = fault
        place = f" for {loss.label(tuple(entry), feasible.label)}" if entry else ""
        found = f"Scenario {row} holds {number}{place}."
        if np.isfinite(number):
            raise InputError(f"{found} {loss.name} needs {needed}.")
        raise NonFiniteError(f"{found} Fill it in, or drop the scenario.")
    if class_count(loss) and (fault := data.first_fault(_unknown_class, class_count(loss))):
        raise InputError(f"Scenario {fault[0][0]} ends in the label {fault[1]}. {loss.name} takes {labels}.")


def _check_clients(data: Scenarios, needed: str, test: Callable[..., NDArray[Any]], *arguments: Any) -> None:
    for client, count in enumerate(data.fault_counts(test, *arguments)):
        if count:
            raise InputError(
                f"Client {client} holds {count} number(s) that {data.loss.name} cannot take; it needs {needed}. "
                "A federated fit does not say in which rows."
            )


def _unknown_class(block: NDArray[Any], classes: int) -> NDArray[Any]:
    """Where the last column holds no valid label. Two classes may also be −1 and 1."""
    labels, unknown = block[:, -1], np.zeros(block.shape, bool)
    unknown[:, -1] = (labels % 1 != 0) | (labels >= classes) | (labels < (-1 if classes == 2 else 0))
    return unknown


def _invalid(block: NDArray[Any], positive: bool, nonnegative: bool) -> NDArray[Any]:
    invalid = ~np.isfinite(block)
    if positive:
        return invalid | (block <= 0)
    return invalid | (block < 0) if nonnegative else invalid
