"""Simple paths between two nodes."""

from collections.abc import Hashable, Iterator
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyfw_wdro.arrays import Array, Indices, Mask
from pyfw_wdro.clock import first_use
from pyfw_wdro.errors import EmptySetError, InputError, check_choice
from pyfw_wdro.highs.minimizer import Minimizer
from pyfw_wdro.linear.formulation import Formulation, Rows
from pyfw_wdro.sets.graphs import EdgeSet
from pyfw_wdro.sets.protocols import HasFormulation, HasProbes, RelaxedLMO


class Paths(EdgeSet, RelaxedLMO, HasFormulation, HasProbes):
    """The simple paths from `source` to `target`, as 0/1 vectors over the graph's edges.

    Costs may be negative. Where they form a negative cycle, `minimize` solves an integer program. The algorithms then
    work on unit flows, whose minimum is a lower bound, and remove the cycles by cuts.

    Parameters
    ----------
    graph : networkx graph or list of pairs
        A decision has one entry for each of its edges, in their order.
    source, target : node
        Two different nodes that a path joins.
    directed : bool or str, optional
        Whether the edges are one-way. By default a networkx graph says so itself, and a list of pairs is directed.
        Where only some are, it is the name of the edge attribute that is true on those. The others may be used in
        either direction, at one cost.

    Examples
    --------
    >>> fw.sets.Paths([("s", "a"), ("a", "t"), ("s", "t")], "s", "t").minimize([1, 1, 3])
    array([1., 1., 0.])
    >>> streets = [("s", "a", {"oneway": True}), ("t", "a", {"oneway": False})]
    >>> fw.sets.Paths(streets, "s", "t", directed="oneway").route([1, 1])
    ['s', 'a', 't']
    """

    def __init__(
        self, graph: Any, source: Hashable, target: Hashable, *, directed: bool | str | None = None
    ) -> None:
        super().__init__(graph)
        for role, node in (("source", source), ("target", target)):
            if node not in self.position:
                check_choice(f"{role} node", node, map(str, self.nodes))
                raise InputError(f"The {role} {node!r} is text, but the graph's nodes are not.")
        if source == target:
            raise InputError(f"source and target are both {source!r}.")
        self.source, self.target = source, target
        self.one_way = self._one_way_edges(graph, directed)
        self.directed = bool(self.one_way.all())
        self._ends = self.position[source], self.position[target]
        # A two-way edge is two arcs. No simple path uses a loop, enters the source or leaves the target.
        two_way = np.flatnonzero(~self.one_way)
        edge = np.r_[np.arange(self.dimension), two_way]
        tail, head = np.r_[self.tails, self.heads[two_way]], np.r_[self.heads, self.tails[two_way]]
        useful = np.flatnonzero((tail != head) & (head != self._ends[0]) & (tail != self._ends[1]))
        order = useful[np.argsort(tail[useful], kind="stable")]
        self._edge, self._tail, self._head = edge[order], tail[order], head[order]  # of each arc
        self._starts = np.searchsorted(self._tail, np.arange(len(self.nodes) + 1))
        if not len(self._shortest(np.zeros(self.dimension))):
            raise EmptySetError(f"No path leads from node {source!r} to node {target!r}.")

    def _one_way_edges(self, graph: Any, directed: bool | str | None) -> Mask:
        has_directions = graph.is_directed() if hasattr(graph, "is_directed") else True
        if not isinstance(directed, str):
            if directed is not None and not np.isscalar(directed):
                raise InputError(
                    "directed must be True, False, or the name of an edge attribute that holds either."
                )
            return np.full(self.shape, has_directions if directed is None else bool(directed))
        if not has_directions:
            raise InputError(
                "An undirected networkx graph does not keep which way an edge leads. Pass a DiGraph or a list of edges."
            )
        flags = self._values_of(directed)
        for index, flag in enumerate(flags):
            if not isinstance(flag, Real | np.bool_) or flag not in {0, 1}:
                raise InputError(
                    f"The {directed!r} of {self.label(index)} must be True or False, not {flag!r}."
                )
        return np.array(flags, bool)

    def minimize(self, direction: ArrayLike) -> Array:
        costs = self._as_vector("The direction", direction)
        flow = self.vertex(costs)
        return flow if np.array_equal(flow, self.nearest(flow)) else self._integer_program(costs)

    def vertex(self, direction: Array) -> Array:
        arcs = self._shortest(direction)
        return self._indicator(arcs) if len(arcs) else self._flow_relaxation(direction)

    def suboptimality(self, direction: Array) -> float:
        """A shortest path is exact. Only a negative cycle takes the linear program."""
        if "_flow_relaxation" not in vars(self):
            return 0.0
        return self._flow_relaxation.suboptimality(direction) or 0.0

    def nearest(self, point: Array) -> Array:
        return self._indicator(self._shortest(1 + 1e-9 - point.clip(0, 1)))

    def least_with_each(self, direction: Array) -> Array:
        from pyfw_wdro.sets.path_kernels import distances

        costs = direction[self._edge]
        back = np.argsort(self._head, kind="stable")  # the arcs of the reversed graph
        starts = np.searchsorted(self._head[back], np.arange(len(self._starts)))
        before = distances(self._starts, self._head, costs, self._ends[0], -1)[0]
        after = distances(starts, self._tail[back], costs[back], self._ends[1], -1)[0]
        if min(before.min(), after.min()) == -np.inf:
            return np.full(self.dimension, -np.inf)
        least = np.full(self.dimension, np.inf)
        np.minimum.at(least, self._edge, before[self._tail] + costs + after[self._head])
        return least

    def route(self, decision: ArrayLike) -> list[Hashable]:
        """The nodes of a path, from the source to the target.

        Parameters
        ----------
        decision : array (edges,)
            A simple path, as a 0/1 vector.

        Returns
        -------
        list
            The nodes, as the graph names them.

        Examples
        --------
        >>> fw.sets.Paths([("a", "t"), ("s", "a"), ("s", "t")], "s", "t").route([1, 1, 0])
        ['s', 'a', 't']
        """
        return [self.source, *(self.nodes[head] for head in self._head[self._arcs_of(decision)])]

    def legs(self, decision: ArrayLike) -> list[int]:
        """The edges of a path, from the source to the target.

        Parameters
        ----------
        decision : array (edges,)
            A simple path, as a 0/1 vector.

        Returns
        -------
        list of int
            The coordinate of each edge.

        Examples
        --------
        >>> fw.sets.Paths([("a", "t"), ("s", "a"), ("s", "t")], "s", "t").legs([1, 1, 0])
        [1, 0]
        """
        return self._edge[self._arcs_of(decision)].tolist()

    def _arcs_of(self, decision: ArrayLike) -> Indices:
        path = self._as_vector("The decision", decision)
        arcs = self._shortest(1 - path.clip(0, 1) + 1e-9)
        if not np.array_equal(self._indicator(arcs), path):
            raise InputError("The decision is not a simple path from the source to the target.")
        return arcs

    def formulation(self) -> Formulation:
        size, nodes, arcs = self.dimension, len(self.nodes), len(self._edge)
        formulation = Formulation.binary(size, [], [self._cycles])
        formulation.upper[:] = np.isin(np.arange(size), self._edge)
        flow = self._edge
        if not self.directed:  # an auxiliary variable for each direction of each edge
            flow, each = size + np.arange(arcs), np.arange(size)
            link = Rows.sparse(size, [(each, each, 1), (self._edge, flow, -1)], 0, 0)
            formulation = formulation.with_columns(np.zeros(arcs), np.ones(arcs), integer=True).having([link])
        supply = np.zeros(nodes)
        supply[list(self._ends)] = 1, -1
        return formulation.having(
            [Rows.sparse(nodes, [(self._tail, flow, 1), (self._head, flow, -1)], supply, supply)]
        )

    def _cycles(self, point: Array) -> Iterator[Rows]:
        """A simple path is a forest, so it obeys the same cuts as a spanning tree."""
        if self._has_cycles:
            yield from self._cycle_cuts(point)

    @cached_property
    def _has_cycles(self) -> bool:
        sparse, csgraph = first_use("scipy.sparse"), first_use("scipy.sparse.csgraph")
        arcs = sparse.coo_array((np.ones(len(self._tail)), (self._tail, self._head)), (len(self.nodes),) * 2)
        return csgraph.connected_components(arcs, connection="strong")[0] < len(self.nodes)

    def _shortest(self, costs: Array) -> Indices:
        """The arcs of a cheapest path; none if there is no path, or if the search meets a negative cycle."""
        from pyfw_wdro.sets.path_kernels import shortest_path

        return shortest_path(self._starts, self._tail, self._head, costs[self._edge], *self._ends)

    def _indicator(self, arcs: Indices) -> Array:
        path = np.zeros(self.dimension)
        path[self._edge[arcs]] = 1.0
        return path

    @cached_property
    def _flow_relaxation(self) -> Minimizer:
        return Minimizer(self.formulation().relaxed())

    @cached_property
    def _integer_program(self) -> Minimizer:
        return Minimizer(self.formulation())
