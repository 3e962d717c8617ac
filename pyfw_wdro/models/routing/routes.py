"""The few shortest routes between two nodes, in a network that may have parallel links."""

from collections.abc import Hashable
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Any, NamedTuple

from pyfw_wdro.errors import EmptySetError

Link = tuple[Hashable, ...]


class Route(NamedTuple):
    nodes: list[Hashable]
    links: list[Link]


@dataclass(frozen=True)
class _Midpoint:
    link: Link


class RouteSearch:
    """Yen's algorithm, from networkx. That takes no multigraph, so each further parallel link gets a node halfway."""

    def __init__(self, graph: Any, weight: str | None) -> None:
        import networkx as nx

        self._weight = "length" if weight or graph.is_multigraph() else None
        self._graph = nx.DiGraph()
        self._graph.add_nodes_from(graph)
        for link in graph.edges:
            tail, head = link[:2]
            if self._graph.has_edge(tail, head):
                self._graph.add_edge(_Midpoint(link), head, length=0)
                head = _Midpoint(link)
            self._graph.add_edge(tail, head, length=graph.edges[link][weight] if weight else 1, link=link)

    def shortest(self, source: Hashable, target: Hashable, count: int) -> list[Route]:
        """Up to `count` routes without a repeated node, the shortest first."""
        import networkx as nx

        try:
            paths = list(islice(nx.shortest_simple_paths(self._graph, source, target, self._weight), count))
        except (nx.NetworkXNoPath, nx.NodeNotFound):
            raise EmptySetError(f"No path leads from node {source!r} to node {target!r}.") from None
        return [
            Route(
                [node for node in path if not isinstance(node, _Midpoint)],
                [
                    self._graph.edges[arc]["link"]
                    for arc in pairwise(path)
                    if not isinstance(arc[0], _Midpoint)
                ],
            )
            for path in paths
        ]
