"""Reads an edge list, and a table of scenarios whose columns are matched to its edges."""

from pathlib import Path

from pyfw_wdro.io.edges.directions import BACKWARD, Ways, directions_in, flag_column
from pyfw_wdro.io.edges.formats import read_edge_rows
from pyfw_wdro.io.edges.listing import EdgeRows
from pyfw_wdro.io.edges.network import Network
from pyfw_wdro.io.edges.nodes import Node, label_of, node_pairs
from pyfw_wdro.io.table import table_in
from pyfw_wdro.result import counted
from pyfw_wdro.scenarios.table import Table
from pyfw_wdro.scenarios.tabular.layout import Layout
from pyfw_wdro.scenarios.tabular.words import is_missing_name
from pyfw_wdro.sets.edge_names import bare_heading, is_identifier

_LISTED = 8  # columns that the line on what was read names as left out


def read_network(
    edges: Path, scenarios: Path, layout: Layout, ways: Ways | None = None
) -> tuple[Network, Table]:
    """The edges, and their scenarios with a column for each. Without `ways`, directions play no part.

    `layout` is that of the scenarios. They may have a named column for each direction of the two-way edges.
    """
    tables: list[Table] = []  # a pipe can be read only once

    def edge_count() -> int:
        tables.append(table_in(scenarios, layout))
        return tables[0].values.shape[1]

    network = _network(read_edge_rows(edges, layout.separator, edge_count), ways)
    table = tables[0] if tables else network.table_in(scenarios, layout)
    count, two_way = len(network.edges), network.two_way_count
    if two_way and table.names and len(table.names) == count + two_way:
        network = network.as_arcs("with a column each")
    arranged = network.arrange(scenarios, table)
    return network.with_headings_of(arranged), arranged


def _network(listed: EdgeRows, ways: Ways | None) -> Network:
    pairs = node_pairs(listed)
    directions = directions_in(listed, pairs, ways) if ways else None
    edges: list[tuple[Node, ...]] = list(pairs)
    if directions:
        edges = [
            pair[::-1] if way == BACKWARD else pair
            for pair, way in zip(pairs, directions.of_rows, strict=True)
        ]
    flags = directions.column if directions else flag_column(listed)
    used = {*listed.ends, flags}
    identifiers: dict[str, list[str]] = {}
    clauses = [_size(listed, pairs), directions.clause if directions else ""]
    if not directions and flags is not None:
        clauses.append("directions play no part")
    for place, heading in enumerate(listed.headings):
        if place in used or heading in identifiers or not is_identifier(heading):
            continue
        labels = _labels(listed.column(place))
        if bare_heading(heading) == "key" and len(edges[0]) == 2 and len(set(labels)) < len(labels):
            edges = [(*edge, label) for edge, label in zip(edges, labels, strict=True)]
            clauses.append(f"parallel edges told apart by {heading!r}")
            used.add(place)
        elif any(label != "" for label in labels):
            identifiers[heading] = list(map(str, labels))
            used.add(place)
    if identifiers:
        clauses.append(f"named by {' and '.join(map(repr, identifiers))}")
    clauses += [*listed.remarks, _left_out(listed, used)]
    reading = f"{listed.path}: {'; '.join(filter(None, clauses))}."
    return Network(edges, identifiers, directions.of_rows if directions else (), reading)


def _labels(cells: list[str]) -> list[Node]:
    labels = {cell: "" if is_missing_name(cell) else label_of(cell) for cell in set(cells)}
    return [labels[cell] for cell in cells]


def _size(listed: EdgeRows, pairs: list[tuple[Node, Node]]) -> str:
    size = (
        f"{counted(len(pairs), 'edge')} on {counted(len({node for pair in pairs for node in pair}), 'node')}"
    )
    if listed.format:
        return f"{listed.format} with {size}"
    if not listed.headings:
        return f"{size}, in columns 1 and 2 without a header"
    tail, head = (listed.headings[place] for place in listed.ends)
    return f"{size}, in the columns {tail!r} and {head!r}"


def _left_out(listed: EdgeRows, used: set[int | None]) -> str:
    # A column without a heading or any cell is only a margin.
    used = used | {at for at, name in enumerate(listed.headings) if not name and not any(listed.column(at))}
    others = [
        repr(name) if name else str(at + 1) for at, name in enumerate(listed.headings) if at not in used
    ]
    if not others:
        return ""
    noun = "attribute" if listed.format else "column"
    more = f" and {len(others) - _LISTED:,} more" if len(others) > _LISTED else ""
    return f"left out the {noun}{'s' if len(others) > 1 else ''} {', '.join(others[:_LISTED])}{more}"
