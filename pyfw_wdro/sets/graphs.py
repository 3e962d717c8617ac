"""What the sets on a graph share: one coordinate an edge, and the user's own labels."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyfw_wdro.arrays import as_vector
from pyfw_wdro.errors import InputError
from pyfw_wdro.sets.base import FeasibleSet

Edge = tuple[Hashable, ...]


class EdgeSet(FeasibleSet):
    """Subsets of a graph's edges. Coordinates follow `graph.edges`, or the order of a list of pairs."""

    convex = False

    def __init__(self, graph: Any) -> None:
        is_graph = hasattr(graph, "edges") and hasattr(graph, "nodes")
        try:
            self.edges: list[Edge] = [tuple(edge) for edge in (graph.edges if is_graph else graph)]
            pairs = [(edge[0], edge[1]) for edge in self.edges]
            self.nodes = list(graph.nodes if is_graph else dict.fromkeys(n for pair in pairs for n in pair))
        except (TypeError, IndexError):
            raise InputError("Expected a networkx graph or a list of (node, node) pairs.") from None
        if not pairs:
            raise InputError(f"The graph has no edges to join its nodes {self.nodes[:2]}.")
        self.position = {node: index for index, node in enumerate(self.nodes)}
        self.tails = np.array([self.position[tail] for tail, _ in pairs], dtype=np.int64)
        self.heads = np.array([self.position[head] for _, head in pairs], dtype=np.int64)
        self.shape = (len(pairs),)

    def selected(self, decision: ArrayLike) -> list[Edge]:
        """The edges that `decision` uses, under the graph's own labels."""
        used = as_vector("The decision", decision, self.shape) > 0.5
        return [self.edges[index] for index in np.flatnonzero(used)]

    def label(self, index: int) -> str:
        return f"edge {self.edges[index]!r}"
