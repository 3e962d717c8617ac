"""Routing under uncertain demand: how each pair of nodes splits its traffic over a few paths."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise, permutations
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyfw_wdro.ambiguity import AmbiguitySet
from pyfw_wdro.arrays import Array, Shape, as_vector, check_callable, check_count
from pyfw_wdro.errors import EmptySetError, InputError
from pyfw_wdro.losses import Custom, Loss
from pyfw_wdro.losses.affine import PiecewiseLoss
from pyfw_wdro.losses.base import FlatLoss
from pyfw_wdro.problem import Problem
from pyfw_wdro.scenarios.reading import as_rows
from pyfw_wdro.sets import Splits

Pair = tuple[Hashable, Hashable]


class Routing:
    """Each of `pairs` (by default, all) may use its `paths` shortest routes in a networkx `DiGraph`.

    `capacity` and `weight` name edge attributes; without `weight`, a route's length is its number of links.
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
        if not isinstance(graph, nx.DiGraph) or graph.is_multigraph():
            raise InputError(
                "Routing needs a networkx DiGraph; graph.to_directed() makes each edge two links."
            )
        self.links: list[Pair] = list(graph.edges)
        self.pairs = list(permutations(graph, 2) if pairs is None else map(tuple, pairs))
        for name in filter(None, (capacity, weight)):
            for *link, value in graph.edges(data=name):
                if not isinstance(value, Real) or not 0 < float(value) < np.inf:
                    raise InputError(f"Link {tuple(link)} needs a {name!r} above 0, not {value!r}.")
        options = []
        for source, target in self.pairs:
            try:
                options.append(list(islice(nx.shortest_simple_paths(graph, source, target, weight), paths)))
            except (nx.NetworkXNoPath, nx.NodeNotFound):
                raise EmptySetError(f"No path leads from node {source!r} to node {target!r}.") from None
        self.routes = [route for routes in options for route in routes]  # one a coordinate of the decision
        self.splits = Splits([len(routes) for routes in options])
        self.use = np.zeros((len(self.routes), len(self.links)))  # of a link's capacity, by a unit on a route
        position = {link: index for index, link in enumerate(self.links)}
        for index, route in enumerate(self.routes):
            for link in pairwise(route):
                self.use[index, position[link]] = 1 / graph.edges[link][capacity]

    def worst_load(self) -> Loss:
        """The largest load of any link, as a share of its capacity."""
        return _WorstLoad(self)

    def congestion(
        self, cost: Callable[[Array], Array], slope: Callable[[Array], Array], *, convex: bool = False
    ) -> Loss:
        """The sum over links of `cost(load)`, whose derivative is `slope`. Both act on each entry of an array."""
        check_callable("cost", cost)
        check_callable("slope", slope)
        smooth = _Congestion(self, cost, slope)
        return Custom(smooth.congestion, smooth.grad_z, smooth.grad_xi, convex)

    def problem(
        self, demands: Any, ambiguity: AmbiguitySet | None = None, loss: Loss | None = None
    ) -> Problem:
        """The problem of how to split each pair's demand. Its decision (routes,) is the share on each of `routes`.

        `demands` (N, pairs) has one scenario a row, in any form that `Problem` takes, and its columns are `pairs` in
        order. The default `loss` is `worst_load()`.

            routing = Routing(networkx.DiGraph([("a", "b", {"capacity": 10})]), [("a", "b")])
            result = fw.solve(routing.problem([[4], [6]]))
        """
        rows = as_rows("demands", demands, len(self.pairs))
        return Problem(loss or self.worst_load(), self.splits, rows, ambiguity)

    def loads(self, decision: ArrayLike, demands: ArrayLike) -> Array:
        """Shape (N, links): each link's load as a share of its capacity."""
        rows = np.asarray(as_rows("demands", demands, len(self.pairs)))
        return rows @ self.spread(as_vector("The decision", decision, self.splits.shape))

    def shares(self, decision: ArrayLike) -> dict[Pair, list[tuple[list[Hashable], float]]]:
        """For each pair, the routes that it uses and the share of each."""
        found, shares = (
            dict[Pair, list[tuple[list[Hashable], float]]](),
            as_vector("The decision", decision, self.splits.shape),
        )
        for route, share in zip(self.routes, shares.tolist(), strict=True):
            if share > 1e-9:
                found.setdefault((route[0], route[-1]), []).append((route, share))
        return found

    def spread(self, z: Array) -> Array:
        """Shape (pairs, links): the load that one unit of each pair's demand puts on each link."""
        return np.add.reduceat(z[:, None] * self.use, self.splits.firsts)


@dataclass(frozen=True)
class _Congestion:
    routing: Routing
    cost: Callable[[Array], Array]
    slope: Callable[[Array], Array]

    def congestion(self, z: Array, demands: Array) -> Array:
        return self.cost(demands @ self.routing.spread(z)).sum(axis=1)

    def grad_z(self, z: Array, demands: Array) -> Array:
        prices = self.slope(demands @ self.routing.spread(z))
        return prices @ self.routing.use.T * demands[:, self.routing.splits.owners]

    def grad_xi(self, z: Array, demands: Array) -> Array:
        spread = self.routing.spread(z)
        return self.slope(demands @ spread) @ spread.T


@dataclass(frozen=True)
class _WorstLoad(Loss):
    routing: Routing

    def flatten(self, decision: Shape, scenario: Shape) -> FlatLoss:
        if (decision, scenario) != (self.routing.splits.shape, (len(self.routing.pairs),)):
            raise InputError("worst_load() needs its routing's splits, and a demand for each of its pairs.")
        return _FlatWorstLoad(self.routing)


class _FlatWorstLoad(PiecewiseLoss):
    """One piece a link."""

    name = "The worst load"
    convex = True

    def __init__(self, routing: Routing) -> None:
        self._routing, self.width = routing, len(routing.pairs)

    def pieces(self, z: Array) -> tuple[Array, Array]:
        return np.ascontiguousarray(self._routing.spread(z).T)[None], np.zeros((1, len(self._routing.links)))

    def vector_jacobian_product(self, z: Array, moments: Array, masses: Array) -> Array:
        return np.einsum("blr,rl->br", moments[:, 0][:, :, self._routing.splits.owners], self._routing.use)
