"""What the sets on a graph share: one coordinate an edge, and the user's own labels."""

from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyfw_wdro.arrays import Array, Mask, as_numbers
from pyfw_wdro.errors import InputError, check_choice
from pyfw_wdro.labels import LabelledShape, in_order
from pyfw_wdro.linear.constraints import Linear
from pyfw_wdro.linear.formulation import Rows
from pyfw_wdro.sets.base import BinarySet, FeasibleSet
from pyfw_wdro.sets.edge_names import is_identifier

Edge = tuple[Hashable, ...]


class GraphSet(FeasibleSet):
    """A set with one coordinate for each edge of a graph.

    The coordinates follow `graph.edges`, or a list of pairs of nodes, each of which may end in a dict of attributes.
    """

    def __init__(self, graph: Any) -> None:
        is_graph = hasattr(graph, "edges") and hasattr(graph, "nodes")
        try:
            listed = [tuple(edge) for edge in (graph.edges if is_graph else graph)]
            self.edges: list[Edge] = [edge[:-1] if isinstance(edge[-1], dict) else edge for edge in listed]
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
        lasts = (edge[-1] for edge in (graph.edges(data=True) if is_graph else listed))
        self._attributes = [last if isinstance(last, dict) else {} for last in lasts]
        self.places = dict(graph.nodes(data="pos")) if is_graph else {}  # where to draw each node
        named = all("name" in attributes for attributes in self._attributes)
        self.edge_names = [str(attributes["name"]) for attributes in self._attributes] if named else None

    @property
    def labels(self) -> Sequence[Hashable]:
        names = self.edge_names
        return names if names and len(set(names)) == len(names) else self.edges

    @cached_property
    def identifiers(self) -> dict[str, list[Hashable]]:
        """The edges' names, ids and keys, by the attribute that holds them. An edge without one has ''."""
        headings = dict.fromkeys(heading for attributes in self._attributes for heading in attributes)
        found: dict[str, list[Hashable]] = {}
        for heading in filter(is_identifier, headings):
            values = (attributes.get(heading, "") for attributes in self._attributes)
            # osmnx gives a list of ids or names to an edge that it has merged from several.
            found[str(heading)] = [each if isinstance(each, Hashable) else str(each) for each in values]
        if all(len(edge) == 3 for edge in self.edges):
            found.setdefault("key", [edge[2] for edge in self.edges])
        return found

    def attribute(self, name: str) -> Array:
        """The scenarios (N, edges) from the edge attribute `name`, which holds N numbers on each edge."""
        given = self._values_of(name)
        if set(map(type, given)) <= {int, float}:  # far quicker than reading each number as an array
            return as_numbers(f"The edges' {name!r}", [given])
        columns: list[Array] = []
        for index, numbers in enumerate(given):
            column = np.ravel(as_numbers(f"The {name!r} of {self.label(index)}", numbers))
            if columns and len(column) != len(columns[0]):
                raise InputError(
                    f"The {name!r} of {self.label(index)} has {len(column)} number(s), not {len(columns[0])}."
                )
            columns.append(column)
        return np.column_stack(columns)

    def _values_of(self, name: str) -> list[Any]:
        """Each edge's attribute `name`, or None."""
        check_choice("edge attribute", name, {str(key): 0 for each in self._attributes for key in each})
        return [attributes.get(name) for attributes in self._attributes]

    def label(self, index: int) -> str:
        return f"edge {self.edges[index]!r}"


class EdgeSet(GraphSet, BinarySet):
    """Subsets of a graph's edges."""

    directed = False  # whether every edge is one-way

    @cached_property
    def one_way(self) -> Mask:
        """Whether each edge (edges,) leads only from its first node to its second."""
        return np.full(self.shape, self.directed)

    def selected(self, decision: ArrayLike) -> list[Edge]:
        """The edges that a decision uses.

        Parameters
        ----------
        decision : array (edges,)
            A 0/1 decision. A Series or a dict, such as `Result.chosen`, is matched to the edges.

        Returns
        -------
        list of tuple
            The edges, as the graph names them.

        Examples
        --------
        >>> fw.sets.SpanningTrees([("a", "b"), ("b", "c"), ("a", "c")]).selected([1, 0, 1])
        [('a', 'b'), ('a', 'c')]
        """
        used = self._as_vector("The decision", decision) > 0.5
        return [self.edges[index] for index in np.flatnonzero(used)]

    def avoiding(self, *edges: Edge) -> Linear:
        """The constraint that none of `edges` is used.

        Parameters
        ----------
        *edges : tuple
            Edges of the graph. A pair of nodes stands for all the parallel edges between them.

        Returns
        -------
        constraints.Linear
            For `Problem(constraints=…)`.

        Examples
        --------
        >>> trees = fw.sets.SpanningTrees([("a", "b"), ("b", "c"), ("a", "c")])
        >>> fw.sets.Constrained(trees, [trees.avoiding(("a", "b"))]).minimize([1, 2, 3])
        array([0., 1., 1.])
        """
        banned = np.zeros(self.dimension)
        for edge in map(tuple, edges):
            opposite = (*edge[1::-1], *edge[2:])
            found = [
                own[: len(edge)] == edge or (not one_way and own[: len(edge)] == opposite)
                for own, one_way in zip(self.edges, self.one_way, strict=True)
            ]
            if not any(found):
                raise InputError(f"The graph has no edge {edge!r}.")
            banned[found] = 1
        return Linear(banned, upper=0)

    def degree_at_most(self, limit: ArrayLike) -> Linear:
        """The constraint that each node touches at most `limit` of the chosen edges.

        Parameters
        ----------
        limit : int or array (nodes,)
            One number for all, or one for each of `nodes`. A dict or a Series is matched to the nodes.

        Returns
        -------
        constraints.Linear
            For `Problem(constraints=…)`.

        Examples
        --------
        >>> trees = fw.sets.SpanningTrees([("a", "b"), ("b", "c"), ("a", "c")])
        >>> fw.sets.Constrained(trees, [trees.degree_at_most([1, 2, 2])]).minimize([1, 5, 2])
        array([1., 1., 0.])
        """
        from scipy.sparse import coo_array

        limit = in_order("limit", limit, LabelledShape((len(self.nodes),), self.nodes, "nodes"))
        cells = np.r_[self.tails, self.heads], np.tile(np.arange(self.dimension), 2)
        return Linear(
            coo_array((np.ones(2 * self.dimension), cells), (len(self.nodes), self.dimension)), upper=limit
        )

    def _cycle_cuts(self, point: Array) -> Iterator[Rows]:
        """The subtour elimination rows `Σ edges inside S ≤ |S| − 1` that `point` violates.

        The sets S that it tries are the components that arise as edges are added by decreasing value. That is a
        heuristic on a fractional point, and finds every cycle of a 0/1 point.
        """
        from pyfw_wdro.sets.tree_kernels import violated_subsets

        used = np.flatnonzero(point[: self.dimension] > 1e-9)
        used = used[np.argsort(-point[used], kind="stable")]
        for inside in violated_subsets(len(self.nodes), self.tails[used], self.heads[used], point[used]):
            within = np.flatnonzero(inside[self.tails] & inside[self.heads])
            yield Rows.sparse(1, [(0, within, 1)], -np.inf, np.count_nonzero(inside) - 1)
