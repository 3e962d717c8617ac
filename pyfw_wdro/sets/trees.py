"""Spanning trees."""

from functools import cache, cached_property
from types import ModuleType
from typing import Any

import numpy as np

from pyfw_wdro.arrays import Array, Indices
from pyfw_wdro.errors import EmptySetError, InputError
from pyfw_wdro.linear.formulation import Formulation, Rows
from pyfw_wdro.sets.graphs import EdgeSet
from pyfw_wdro.sets.protocols import FixedCardinality, HasConditionalMinima, HasFormulation, HasNeighbourhood


@cache
def _kernels() -> ModuleType:
    """Imported on first use, since that loads numba; and cached, since the LMO takes only microseconds."""
    from pyfw_wdro.sets import tree_kernels

    return tree_kernels


class SpanningTrees(EdgeSet, FixedCardinality, HasFormulation, HasNeighbourhood, HasConditionalMinima):
    """The spanning trees of a graph or multigraph, as 0/1 vectors over its edges.

    Parameters
    ----------
    graph : undirected networkx graph or multigraph, or list of pairs
        A decision has one entry for each of its edges, in their order. Parallel edges keep their own coordinates, and
        self-loops are never chosen. It must be connected, and a directed graph is refused.

    Examples
    --------
    >>> fw.sets.SpanningTrees([("a", "b"), ("b", "c"), ("a", "c")]).minimize([1, 5, 2])
    array([1., 0., 1.])
    """

    def __init__(self, graph: Any) -> None:
        if hasattr(graph, "is_directed") and graph.is_directed():
            raise InputError(
                "SpanningTrees needs an undirected graph, since a spanning tree ignores directions. Pass "
                "graph.to_undirected(), which merges opposite arcs and may reorder the edges; or pass "
                "list(graph.edges), which keeps each arc as an edge of its own, in the same order."
            )
        super().__init__(graph)
        self.cardinality = len(self.nodes) - 1
        _, component = _kernels().kruskal(len(self.nodes), self.tails, self.heads, np.zeros(self.shape))
        apart = np.flatnonzero(component != component[0])
        if len(apart):
            raise EmptySetError(
                f"The graph has no spanning tree: no path joins node {self.nodes[0]!r} "
                f"to node {self.nodes[apart[0]]!r}."
            )

    def vertex(self, direction: Array) -> Array:
        return _kernels().kruskal(len(self.nodes), self.tails, self.heads, direction)[0]

    def exchanges(self, solution: Array) -> Indices:
        return _kernels().exchanges(self.tails, self.heads, *self._incidence, solution)

    def minima_with_each(
        self, costs: Array, forced: Indices, free: Indices, order: Indices
    ) -> tuple[Array, Array]:
        return _kernels().trees_with_each(len(self.nodes), self.tails, self.heads, costs, forced, free, order)

    def formulation(self) -> Formulation:
        nodes, edges = len(self.nodes), np.flatnonzero(self.tails != self.heads)
        count = Rows.sparse(1, [(0, edges, 1)], nodes - 1, nodes - 1)
        ends = [(self.tails[edges], edges, 1), (self.heads[edges], edges, 1)]
        touched = Rows.sparse(nodes, ends, min(1, nodes - 1), np.inf)
        formulation = Formulation.binary(self.dimension, [count, touched], [self._cycle_cuts])
        formulation.upper[:] = self.tails != self.heads
        return formulation

    @cached_property
    def _incidence(self) -> tuple[Indices, Indices]:
        """The edges at node `i` are `edges[starts[i]:starts[i + 1]]`."""
        ends = np.concatenate([self.tails, self.heads])
        order = np.argsort(ends, kind="stable")
        return np.searchsorted(ends[order], np.arange(len(self.nodes) + 1)), order % self.dimension
