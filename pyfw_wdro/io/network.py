"""An edge list, and a table of scenarios whose columns are matched to its edges."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from pyfw_wdro.errors import InputError
from pyfw_wdro.io.numbers import is_missing
from pyfw_wdro.io.rows import Row, sheets_in
from pyfw_wdro.io.table import Layout, table_in
from pyfw_wdro.scenarios.edge_columns import match_edges
from pyfw_wdro.scenarios.table import Table
from pyfw_wdro.spelling import name_key

Node = int | str

_TAIL = re.compile(r"(from|source|src|tail|start|origin|init|first)(node|id)?|u|i|node[1a]")
_HEAD = re.compile(r"(to|target|dst|head|end|destination|dest|term|second)(node|id)?|v|j|node[2b]")
_NAME = re.compile(r"(edge|arc|link)?(name|id|label)|edge|arc|link")


@dataclass(frozen=True)
class Network:
    edges: list[tuple[Node, Node]]
    names: list[str] | None

    def node(self, text: str) -> Node:
        """The node that the user means by `text`, in any letter case."""
        nodes = {name_key(str(node)): node for edge in self.edges for node in edge}
        return nodes.get(name_key(str(_label(text))), text)

    @property
    def named_edges(self) -> list[Any]:
        if self.names is None:
            return self.edges
        return [(*edge, {"name": name}) for edge, name in zip(self.edges, self.names, strict=True)]

    def read_scenarios(self, path: Path, layout: Layout) -> Table:
        return self.arrange(path, table_in(path, layout, self.names or ()))

    def arrange(self, path: Path, table: Table) -> Table:
        """`table` with its columns in edge order: by name where the header names edges, else by position."""
        if table.values.shape[1] != len(self.edges):
            raise InputError(
                f"{path} has {table.values.shape[1]} columns of numbers, but there are {len(self.edges)} edges."
            )
        match = match_edges(str(path), table.names, self.edges, {"name": self.names} if self.names else {})
        return table.columns(match.order).matched(match.clause)


def read_network(edges: Path, scenarios: Path, layout: Layout) -> tuple[Network, Table]:
    """In a workbook, the edges are on the first sheet with their header, or else on the first sheet."""
    sheets = list(sheets_in(edges).values())
    rows = list(next((sheet for sheet in sheets if any(map(_columns, islice(sheet, 20)))), sheets[0]))
    width = Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0][0]
    if width < 2:
        raise InputError(f"{edges} must have one edge a row, with its two nodes in two columns.")
    header = next((index for index, row in enumerate(rows[:20]) if _columns(row)), None)
    if header is None:
        while len(rows) > 1 and len(rows[0].cells) < 2:  # a title
            rows.pop(0)
        if width > 2:
            raise InputError(
                f"{edges} has {width} columns. Add a header that calls two of them 'from' and 'to'."
            )
        table = table_in(scenarios, layout)
        # A header with unknown headings shows as one row too many, whose cells appear nowhere else as nodes.
        others = {cell for row in rows[1:] for cell in row.cells}
        if others.isdisjoint(rows[0].cells) and len(rows) == table.values.shape[1] + 1:
            rows.pop(0)
        network = _network(edges, rows, (0, 1, None))
        return network, network.arrange(scenarios, table)
    columns = _columns(rows[header])
    assert columns
    network = _network(edges, [row for row in rows[header:] if row.cells != rows[header].cells], columns)
    return network, network.read_scenarios(scenarios, layout)


def _columns(row: Row) -> tuple[int, int, int | None] | None:
    """The columns of the tail, the head and the name, if `row` is a header; otherwise None."""
    words = [re.sub(r"[\W_]", "", cell.lower()) for cell in row.cells]
    tail, head, name = (
        next((index for index, word in enumerate(words) if role.fullmatch(word)), None)
        for role in (_TAIL, _HEAD, _NAME)
    )
    return None if tail is None or head is None else (tail, head, name)


def _network(path: Path, rows: list[Row], columns: tuple[int, int, int | None]) -> Network:
    tail, head, name = columns
    edges, names, spelt = [], [], dict[str, str]()
    for line, cells in rows:
        padded = cells + [""] * (max(tail, head, name or 0) + 1)
        if is_missing(padded[tail]) or is_missing(padded[head]):
            raise InputError(
                f"{path}, line {line}: an edge needs two nodes, but this is '{' '.join(cells)}'."
            )
        for text in padded[tail], padded[head]:
            if spelt.setdefault(name_key(text), text) != text:
                raise InputError(
                    f"{path}, line {line}: are '{text}' and '{spelt[name_key(text)]}' one node or two? "
                    "Spell them alike, or tell them apart by more than letter case or spacing."
                )
        edges.append((_label(padded[tail]), _label(padded[head])))
        names.append(padded[name or 0])
    if not edges:
        raise InputError(f"{path} has a header but no edge.")
    return Network(edges, None if name is None else names)


def _label(text: str) -> Node:
    """Whole numbers are numbers, also as spreadsheets and `savetxt` write them. '007' stays text."""
    if re.fullmatch(r"-?(0|[1-9]\d{0,17})([.,]0{1,2})?", text):
        return int(re.split("[.,]", text)[0])
    if re.fullmatch(r"\d(\.\d+)?[eE]\+\d\d", text) and float(text).is_integer():
        return int(float(text))
    return str(text)
