"""Routing under uncertain demand: how each pair of nodes splits its traffic over a few paths."""

from collections.abc import Callable, Hashable, Sequence
from itertools import permutations
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyfw_wdro.ambiguity import AmbiguitySet
from pyfw_wdro.arrays import Array, check_callable, check_count
from pyfw_wdro.errors import InputError
from pyfw_wdro.labels import as_decision
from pyfw_wdro.losses import Custom, Loss
from pyfw_wdro.models.routing.losses import Congestion, RouteIncidence, WorstLoad
from pyfw_wdro.models.routing.routes import Link, RouteSearch
from pyfw_wdro.models.weight_rules import taking_rules
from pyfw_wdro.problem import Problem
from pyfw_wdro.scenarios.edge_columns import match_edges
from pyfw_wdro.scenarios.given_weights import checked_weights
from pyfw_wdro.scenarios.reading import as_rows
from pyfw_wdro.scenarios.table import Table
from pyfw_wdro.sets import Splits
from pyfw_wdro.weights.rules import Weights

Pair = tuple[Hashable, Hashable]


class Routing:
    """A network in which each pair of nodes splits its demand over a few short routes.

    A link's load is its traffic divided by its capacity.

    Parameters
    ----------
    graph : networkx.DiGraph or MultiDiGraph
        The links. Parallel links have their own capacities, and make different routes.
    pairs : sequence of (source, target), optional
        The pairs of nodes that have a demand. By default, all of them.
    paths : int
        How many of its shortest routes each pair may use.
    capacity : str
        The edge attribute that holds each link's capacity, in the unit of the demand.
    weight : str, optional
        The edge attribute that holds each link's length. Without it, a route's length is its number of links.

    Attributes
    ----------
    links, pairs : list of (node, node)
        In the order of the columns of loads and of demands. A multigraph's links are (node, node, key).
    routes : list of list of nodes
        One for each coordinate of the decision.
    route_links : list of list of links
        The same routes link by link, which tells those over parallel links apart.
    splits : sets.Splits
        The feasible set.

    Examples
    --------
    >>> import networkx as nx
    >>> graph = nx.DiGraph([("a", "b"), ("a", "c"), ("c", "b")])
    >>> nx.set_edge_attributes(graph, 10, "capacity")
    >>> routing = fw.models.Routing(graph, [("a", "b")])
    >>> routing.routes
    [['a', 'b'], ['a', 'c', 'b']]
    """

    def __init__(
        self,
        graph: Any,
        pairs: Sequence[Pair] | None = None,
        *,
        paths: int = 4,
        capacity: str = "capacity",
        weight: str | None = None,
    ) -> None:
        import networkx as nx

        check_count("paths", paths)
        if not isinstance(graph, nx.DiGraph):
            raise InputError(
                "Routing needs a networkx DiGraph or MultiDiGraph; graph.to_directed() makes each edge two links."
            )
        self.links: list[Link] = list(graph.edges)
        self.pairs = list(permutations(graph, 2) if pairs is None else map(tuple, pairs))
        for name in filter(None, (capacity, weight)):
            for link in self.links:
                value = graph.edges[link].get(name)
                if not isinstance(value, Real) or not 0 < float(value) < np.inf:
                    raise InputError(f"Link {link} needs a {name!r} above 0, not {value!r}.")
        search = RouteSearch(graph, weight)
        candidates = [search.shortest(source, target, paths) for source, target in self.pairs]
        self.routes = [route.nodes for routes in candidates for route in routes]
        self.route_links = [route.links for routes in candidates for route in routes]
        self.splits = Splits([len(routes) for routes in candidates])
        use = np.zeros((len(self.routes), len(self.links)))
        position = {link: index for index, link in enumerate(self.links)}
        for index, links in enumerate(self.route_links):
            for link in links:
                use[index, position[link]] = 1 / graph.edges[link][capacity]
        self._incidence = RouteIncidence(self.splits, use)

    def worst_load(self) -> Loss:
        """The largest load of any link. Its worst case is exact, and `MeanCVaR` takes it.

        Returns
        -------
        Loss

        Examples
        --------
        >>> import networkx as nx
        >>> graph = nx.DiGraph([("a", "b"), ("a", "c"), ("c", "b")])
        >>> nx.set_edge_attributes(graph, 10, "capacity")
        >>> routing = fw.models.Routing(graph, [("a", "b")])
        >>> routing.problem([[4], [6]], loss=routing.worst_load()).losses([1, 0])
        array([0.4, 0.6])
        """
        return WorstLoad(self._incidence)

    def congestion(
        self, cost: Callable[[Array], Array], slope: Callable[[Array], Array], *, convex: bool = False
    ) -> Loss:
        """The sum of `cost(load)` over the links. Its Wasserstein worst case is an estimate.

        Parameters
        ----------
        cost, slope : callable
            The cost of a load, and its derivative. Both act on each entry of an array.
        convex : bool
            True promises that `cost` is convex, and earns a lower bound.

        Returns
        -------
        Loss

        Examples
        --------
        >>> import networkx as nx
        >>> graph = nx.DiGraph([("a", "b"), ("a", "c"), ("c", "b")])
        >>> nx.set_edge_attributes(graph, 10, "capacity")
        >>> routing = fw.models.Routing(graph, [("a", "b")])
        >>> squares = routing.congestion(np.square, lambda load: 2 * load, convex=True)
        >>> routing.problem([[10]], loss=squares).losses([0.5, 0.5])
        array([0.75])
        """
        check_callable("cost", cost)
        check_callable("slope", slope)
        functions = Congestion(self._incidence, cost, slope)
        return Custom(functions.congestion, functions.grad_z, functions.grad_xi, convex)

    @taking_rules
    def problem(
        self,
        demands: Any,
        ambiguity: AmbiguitySet | None = None,
        loss: Loss | None = None,
        weights: Weights | None = None,
    ) -> Problem:
        """The problem of how to split each pair's demand. Its decision (routes,) is the share on each of `routes`.

        Parameters
        ----------
        demands : array (N, pairs)
            One scenario a row, in any form that `Problem` takes. Columns such as ('a', 'b') or 'a-b' follow the
            pairs that they name, and others are in the order of `pairs`.
        ambiguity : ambiguity set, optional
            Such as `Wasserstein(1.0)`. Without one, the mean over the scenarios is minimised.
        loss : Loss, optional
            By default, `worst_load()`.
        weights : array (N,), optional
            The probabilities of the scenarios, up to scale, as for `Problem`.

        Returns
        -------
        Problem

        Examples
        --------
        >>> import networkx as nx
        >>> graph = nx.DiGraph([("a", "b"), ("a", "c"), ("c", "b")])
        >>> nx.set_edge_attributes(graph, 10, "capacity")
        >>> routing = fw.models.Routing(graph, [("a", "b")])
        >>> fw.solve(routing.problem([[4], [6]])).decision.round(3)
        array([0.5, 0.5])
        """
        rows = self._in_pair_order(demands)
        weights = checked_weights("weights", weights, demands, len(rows))
        return Problem(loss or self.worst_load(), self.splits, rows, ambiguity, weights=weights)

    def loads(self, decision: ArrayLike, demands: ArrayLike) -> Array:
        """Each link's traffic as a share of its capacity, in each scenario.

        Parameters
        ----------
        decision : array (routes,)
            The share on each route.
        demands : array (N, pairs)
            One scenario a row, as for `problem`.

        Returns
        -------
        array (N, links)

        Examples
        --------
        >>> import networkx as nx
        >>> graph = nx.DiGraph([("a", "b"), ("a", "c"), ("c", "b")])
        >>> nx.set_edge_attributes(graph, 10, "capacity")
        >>> routing = fw.models.Routing(graph, [("a", "b")])
        >>> routing.loads([0.75, 0.25], [[8]])
        array([[0.6, 0.2, 0.2]])
        """
        rows = np.asarray(self._in_pair_order(demands))
        return rows @ self._incidence.unit_loads(as_decision("The decision", decision, self.splits.shape))

    def shares(
        self, decision: ArrayLike, *, links: bool = False
    ) -> dict[Pair, list[tuple[list[Any], float]]]:
        """The routes that each pair uses.

        Parameters
        ----------
        decision : array (routes,)
            The share on each route.
        links : bool
            Whether a route is a list of its links, and not of its nodes. That tells parallel links apart.

        Returns
        -------
        dict
            From each pair to a list of (route, share), without the routes that carry nothing.

        Examples
        --------
        >>> import networkx as nx
        >>> graph = nx.DiGraph([("a", "b"), ("a", "c"), ("c", "b")])
        >>> nx.set_edge_attributes(graph, 10, "capacity")
        >>> routing = fw.models.Routing(graph, [("a", "b")])
        >>> routing.shares([1, 0])
        {('a', 'b'): [(['a', 'b'], 1.0)]}
        """
        shares = as_decision("The decision", decision, self.splits.shape)
        found: dict[Pair, list[tuple[list[Any], float]]] = {}
        for nodes, own_links, share in zip(self.routes, self.route_links, shares.tolist(), strict=True):
            if share > 1e-9:
                found.setdefault((nodes[0], nodes[-1]), []).append((own_links if links else nodes, share))
        return found

    def _in_pair_order(self, demands: Any) -> Any:
        """The demand from b to a never stands in for that from a to b."""
        rows = as_rows("demands", demands, len(self.pairs))
        if isinstance(rows, np.ndarray):
            return rows
        match = match_edges("demands", rows.names, self.pairs, {}, reversible=False, noun="pair")
        rows = rows.columns(match.order)
        return rows.matched(match.clause) if isinstance(rows, Table) else rows
