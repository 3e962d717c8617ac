"""The edges of a command, and how a table of scenarios is put in their order."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from pyfw_wdro.errors import InputError
from pyfw_wdro.io.edges.directions import BACKWARD, BOTH, FORWARD
from pyfw_wdro.io.edges.nodes import Node, label_of
from pyfw_wdro.io.table import table_in
from pyfw_wdro.scenarios.edge_columns import match_edges
from pyfw_wdro.scenarios.table import Table
from pyfw_wdro.scenarios.tabular.layout import Layout
from pyfw_wdro.sets.edge_names import bare_heading
from pyfw_wdro.spelling import name_key

ONE_WAY = "one_way"  # the attribute of `Network.named_edges` that says so


@dataclass(frozen=True)
class Network:
    """Edges (tail, head), or (tail, head, key). A one-way edge leads from its tail to its head."""

    edges: list[tuple[Node, ...]]
    # Names and ids by heading, with '' for an edge that has none.
    identifiers: Mapping[str, list[str]] = field(default_factory=dict)
    directions: Sequence[int] = ()  # as each row states it; empty where directions play no part
    reading: str = ""  # one line on what was read
    # The header of the scenarios, where it names no edge. Test data is matched to it.
    headings: Sequence[Hashable] = ()
    # For the outcome of `as_arcs`: the network that it came from, and each arc's edge there.
    whole: "Network | None" = None
    origins: Sequence[int] = ()

    @cached_property
    def names(self) -> list[str] | None:
        """The names to show: the first column that tells all edges apart, or else one of names."""
        columns = {heading: own for heading, own in self.identifiers.items() if any(own)}
        distinct = [own for own in columns.values() if all(own) and len(set(own)) == len(own)]
        names = [own for heading, own in columns.items() if "name" in bare_heading(heading)]
        return next(iter([*distinct, *names, *columns.values()]), None)

    @property
    def two_way_count(self) -> int:
        return self.directions.count(BOTH)

    @property
    def named_edges(self) -> list[Any]:
        """The edges as the sets take them, with the attributes `name` and `ONE_WAY`."""
        attributes: list[dict[str, object]] = [{} for _ in self.edges]
        for own, name in zip(attributes, self.names or (), strict=False):
            own["name"] = name
        for own, direction in zip(attributes, self.directions, strict=False):
            own[ONE_WAY] = direction != BOTH
        return [(*edge, own) for edge, own in zip(self.edges, attributes, strict=True)]

    def node(self, text: str) -> Node:
        """The node that the user means by `text`, in any letter case."""
        nodes = dict.fromkeys(node for edge in self.edges for node in edge[:2])
        label = label_of(text)
        if label in nodes:
            return label
        alike = [node for node in nodes if name_key(node) == name_key(label)]
        return alike[0] if len(alike) == 1 else text

    def as_arcs(self, why: str) -> "Network":
        """The network with two arcs for each two-way edge. Ids end in _ab and _ba, as AequilibraE's fields do."""
        edges, origins, endings = [], [], []
        for origin, (edge, direction) in enumerate(zip(self.edges, self.directions, strict=True)):
            edges.append(edge)
            origins.append(origin)
            endings.append("_ba" if direction == BACKWARD else "_ab")
            if direction == BOTH:
                edges.append((edge[1], edge[0], *edge[2:]))
                origins.append(origin)
                endings.append("_ba")
        identifiers = {}
        for heading, own in self.identifiers.items():
            identifiers[f"{heading} with _ab or _ba"] = [
                own[origin] and own[origin] + ending for origin, ending in zip(origins, endings, strict=True)
            ]
            identifiers[heading] = [
                "" if self.directions[origin] == BOTH else own[origin] for origin in origins
            ]
        reading = f"{self.reading.removesuffix('.')}; each two-way edge is two arcs, {why}."
        return Network(edges, identifiers, [FORWARD] * len(edges), reading, whole=self, origins=origins)

    def table_in(self, path: Path, layout: Layout) -> Table:
        """The scenarios in a file, with their columns as they come."""
        endings = ("", "_ab", "_ba") if self.two_way_count else ("",)
        known = {name + end for own in self.identifiers.values() for name in own if name for end in endings}
        return table_in(path, layout, known.union(self.headings), len(self.edges))

    def read_scenarios(self, path: Path, layout: Layout) -> Table:
        return self.arrange(path, (self.whole or self).table_in(path, layout))

    def arrange(self, path: Path, table: Table) -> Table:
        """`table` with a column for each edge, in their order."""
        width = table.values.shape[1]
        if self.whole and (width != len(self.edges) or not table.names):
            return self._labelled(self.whole.arrange(path, table).columns(list(self.origins)))
        identifiers = {"the scenarios' headings": self.headings} if self.headings else {}
        match = match_edges(str(path), table.names, self.edges, {**self.identifiers, **identifiers})
        if match.order is not None:
            table = table.columns(match.order).matched(match.clause)
            return (
                table
                if self.headings and list(table.names or ()) == list(self.headings)
                else self._labelled(table)
            )
        # Arcs have no order of their own for columns to follow.
        edges = (self.whole or self).edges
        if width != len(edges):
            raise InputError(f"{path} has {width:,} columns of numbers, but there are {len(edges):,} edges.")
        return table.matched(match.clause)

    def with_headings_of(self, table: Table) -> "Network":
        """The network that knows the header of `table`, which `arrange` has put in its order."""
        is_own = table.names and list(table.names) not in (self.edges, self.names)
        return replace(self, headings=table.names or ()) if is_own else self

    def _labelled(self, table: Table) -> Table:
        """The table under headings that the sets know, since they are told only the edges and the names to show."""
        return table if list(table.names or ()) == self.names else replace(table, names=self.edges)
