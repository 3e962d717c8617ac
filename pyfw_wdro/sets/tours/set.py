"""The set of tours."""

import math
from collections.abc import Hashable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyfw_wdro.arrays import Array, Indices, check_switch
from pyfw_wdro.clock import first_use
from pyfw_wdro.errors import EmptySetError, InputError
from pyfw_wdro.highs.minimizer import Minimizer
from pyfw_wdro.linear.formulation import Formulation, Rows
from pyfw_wdro.sets.graphs import EdgeSet
from pyfw_wdro.sets.moves import HasMoves
from pyfw_wdro.sets.protocols import FixedCardinality, HasFormulation, HasProbes, SolverBacked
from pyfw_wdro.sets.tours.cuts import TourCuts
from pyfw_wdro.sets.tours.held_karp import OneTrees
from pyfw_wdro.sets.tours.moves import TourMoves

_NO_TOUR = "The graph has no tour"
_NO_CYCLE = f"{_NO_TOUR}: no cycle passes through every node exactly once."
# Deciding whether there is a tour is NP-hard, and no time limit is running yet. Larger graphs leave it to the solve.
_DECIDED_AT_ONCE = 200  # edges
_LMO_EFFORT = 5.0  # of the local search whose tour rules out edges before the exact search


class Tours(EdgeSet, FixedCardinality, HasFormulation, SolverBacked, HasMoves, HasProbes):
    """The round trips that visit every node once (Hamiltonian cycles), as 0/1 vectors over the graph's edges.

    Its LMO is the travelling salesman problem, which it solves exactly. Costs may be negative.

    Parameters
    ----------
    graph : networkx graph or list of pairs
        A decision has one entry for each of its edges, in their order. It need not be complete. It must have at least
        three nodes, and neither self-loops nor parallel edges.
    directed : bool, optional
        Whether each edge is one-way. By default a networkx graph says so itself, and a list of pairs is undirected.

    Examples
    --------
    >>> square = fw.sets.Tours([("a", "b"), ("b", "c"), ("c", "d"), ("d", "a"), ("a", "c"), ("b", "d")])
    >>> square.minimize([1, 1, 1, 1, 2, 2])
    array([1., 1., 1., 1., 0., 0.])
    """

    lmo_is_mip = True
    lmo_uses_cuts = False

    def __init__(self, graph: Any, *, directed: bool | None = None) -> None:
        check_switch("directed", directed)
        if hasattr(graph, "nodes"):
            _check_enough(len(graph.nodes))
        super().__init__(graph)
        if directed is None:
            directed = hasattr(graph, "is_directed") and graph.is_directed()
        self.directed, self.cardinality = bool(directed), len(self.nodes)
        self._latest = b"", 0.0  # a direction, and how far the answer to it may be from the minimum
        self._latest_probes = np.zeros(0), np.zeros(0)  # a direction, and `least_with_each` of it
        self._check_edges()
        _check_enough(len(self.nodes))
        if self.dimension < math.comb(len(self.nodes), 2) * (2 if directed else 1):
            self._check_connections()
            self._check_for_a_tour()

    def route(self, decision: ArrayLike, start: Hashable | None = None) -> list[Hashable]:
        """The nodes of a tour, in the order in which it visits them.

        Parameters
        ----------
        decision : array (edges,)
            A tour, as a 0/1 vector.
        start : node, optional
            Where to begin. By default, at the graph's first node.

        Returns
        -------
        list
            Each node once, as the graph names it. The tour returns from the last to the first.

        Examples
        --------
        >>> fw.sets.Tours([("a", "c"), ("b", "a"), ("c", "b")], directed=True).route([1, 1, 1], start="b")
        ['b', 'a', 'c']
        """
        return [self.nodes[node] for node in self._order_of(decision, start)]

    def legs(self, decision: ArrayLike, start: Hashable | None = None) -> list[int]:
        """The edges of a tour, in the order of `route`.

        Parameters
        ----------
        decision, start
            As for `route`.

        Returns
        -------
        list of int
            The coordinate of the edge by which the tour leaves each node.

        Examples
        --------
        >>> fw.sets.Tours([("a", "c"), ("b", "a"), ("c", "b")], directed=True).legs([1, 1, 1])
        [0, 2, 1]
        """
        legs = self._moves.legs(self._order_of(decision, start))
        assert legs is not None
        return legs.tolist()

    def vertex(self, direction: Array) -> Array:
        formulation = self.formulation()
        tour = self.searched(direction, None, _LMO_EFFORT, np.random.default_rng(0))
        if tour is not None:
            # Only the edges that may be in a cheaper tour go to the solver.
            needed = (self._least_with_each(direction, tour) < direction @ tour) | (tour == 1)
            formulation = replace(formulation, upper=needed.astype(float))
        try:
            minimizer = Minimizer(formulation)
            tour = minimizer(direction)
        except EmptySetError:
            raise EmptySetError(_NO_CYCLE) from None
        self._latest = direction.tobytes(), minimizer.suboptimality(direction) or 0.0
        return tour

    def suboptimality(self, direction: Array) -> float:
        while (latest := self._latest)[0] != direction.tobytes():
            self.vertex(direction)
        return latest[1]

    def checked(self, point: Array) -> Array | None:
        tour = np.rint(point) + 0.0
        is_whole = np.abs(point - tour).max() <= 1e-6
        return tour if is_whole and self._moves.order(tour) is not None else None

    def rounded(self, point: Array) -> Array | None:
        tour = self.checked(point)
        return self._moves.searched(-point, None, 0, None) if tour is None else tour

    def nearest(self, point: Array) -> Array:
        """A tour that resembles `point` (n,). It comes from local search, since the very nearest takes a MIP."""
        tour = self.rounded(point)
        return self.vertex(-point) if tour is None else tour

    def searched(
        self, costs: Array, start: Array | None, effort: float, generator: np.random.Generator
    ) -> Array | None:
        return self._moves.searched(costs, start, math.ceil(effort * len(self.nodes)), generator)

    def neighbours(self, solution: Array, costs: Array, only_cheaper: bool) -> Iterator[Array]:
        return self._moves.neighbours(solution, costs, only_cheaper)

    def least_with_each(self, direction: Array) -> Array:
        asked, least = self._latest_probes
        if not np.array_equal(asked, direction):
            tour = self.searched(direction, None, 1.0, np.random.default_rng(0))
            least = np.full(self.shape, -np.inf) if tour is None else self._least_with_each(direction, tour)
            self._latest_probes = direction.copy(), least
        return least.copy()

    def formulation(self) -> Formulation:
        equations, degree = self._moves.equations, self._moves.degree
        count = 2 * len(self.nodes) // degree
        degrees = Rows.sparse(count, [(equations, np.arange(self.dimension), 1)], degree, degree)
        return Formulation.binary(self.dimension, [degrees], [self._cuts])

    def _least_with_each(self, costs: Array, tour: Array) -> Array:
        one_trees = OneTrees(len(self.nodes), self.tails, self.heads, self._moves.equations)
        return one_trees.least_with_each(costs, np.flatnonzero(tour), *self._moves.core(costs))

    @cached_property
    def _moves(self) -> TourMoves:
        return TourMoves(len(self.nodes), self.tails, self.heads, self.directed)

    @cached_property
    def _cuts(self) -> TourCuts:
        return TourCuts(len(self.nodes), self.tails, self.heads)

    def _order_of(self, decision: ArrayLike, start: Hashable | None) -> Indices:
        tour = self.checked(self._as_vector("The decision", decision))
        order = None if tour is None else self._moves.order(tour)
        if order is None:
            raise InputError("The decision is not a tour: it must be one cycle through every node.")
        if start is not None and start not in self.position:
            raise InputError(f"The graph has no node {start!r} to start from.")
        return order if start is None else np.roll(order, -int(np.argmax(order == self.position[start])))

    def _check_edges(self) -> None:
        if len(loops := np.flatnonzero(self.tails == self.heads)):
            raise InputError(
                f"Tours takes no self-loops, and {self.label(loops[0])} is one. Leave them out, as "
                "graph.remove_edges_from(list(networkx.selfloop_edges(graph))) does."
            )
        ends = np.array([self.tails, self.heads])
        keys = np.array([len(self.nodes), 1]) @ (ends if self.directed else np.sort(ends, axis=0))
        order = np.argsort(keys, kind="stable")
        if len(repeats := np.flatnonzero(np.diff(keys[order]) == 0)):
            first, second = order[repeats[0] : repeats[0] + 2]
            opposite = self.tails[first] != self.tails[second]
            remedy = (
                "If they are one-way, pass directed=True (--directed)" if opposite else "Keep one of them"
            )
            raise InputError(
                f"Tours takes no parallel edges, and {self.label(first)} and {self.label(second)} join the same "
                f"nodes. {remedy}."
            )

    def _check_connections(self) -> None:
        """Name the node that rules out a tour, where one does."""
        nx = first_use("networkx")
        graph = (nx.DiGraph if self.directed else nx.Graph)()
        graph.add_nodes_from(range(len(self.nodes)))
        graph.add_edges_from(zip(self.tails.tolist(), self.heads.tolist(), strict=True))
        undirected = graph.to_undirected(as_view=True)
        for node, name in enumerate(self.nodes):
            if len(undirected[node]) < 2:
                raise EmptySetError(f"{_NO_TOUR}: node {name!r} has fewer than two neighbours.")
        for reached, words in (
            (nx.descendants, "from node {!r} to node {!r}"),
            (nx.ancestors, "to node {!r} from node {!r}"),
        ):
            if apart := set(graph) - reached(graph, 0) - {0}:
                raise EmptySetError(
                    f"{_NO_TOUR}: no path leads {words.format(self.nodes[0], self.nodes[min(apart)])}."
                )
        for node in nx.articulation_points(undirected):
            raise EmptySetError(f"{_NO_TOUR}: a round trip would pass node {self.nodes[node]!r} twice.")

    def _check_for_a_tour(self) -> None:
        zeros = np.zeros(self.dimension)
        if self.rounded(zeros) is None:
            formulation = self.formulation()
            try:
                Minimizer(formulation if self.dimension <= _DECIDED_AT_ONCE else formulation.relaxed())(zeros)
            except EmptySetError:
                raise EmptySetError(_NO_CYCLE) from None


def _check_enough(nodes: int) -> None:
    if nodes < 3:
        raise InputError(f"A tour needs at least 3 nodes, and the graph has {nodes}.")
