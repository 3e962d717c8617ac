"""The link flows that carry a table of trips."""

import os
from collections.abc import Callable, Collection, Hashable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain, repeat
from typing import Any, TypeVar

import numpy as np

from pyfw_wdro.arrays import Array, Sparse, as_vector, blocks
from pyfw_wdro.clock import check_time
from pyfw_wdro.errors import EmptySetError, InputError
from pyfw_wdro.linear.formulation import Formulation, Rows
from pyfw_wdro.sets.graphs import GraphSet
from pyfw_wdro.sets.protocols import HasFormulation, MinkowskiSum, NonnegativeCosts

T = TypeVar("T")
# The size of one thread's task, as its origins times the arcs. It does not depend on the number of cores, so neither
# does the order of the sums.
_ARCS_A_TASK = 100_000


class Flows(GraphSet, MinkowskiSum, NonnegativeCosts, HasFormulation):
    """The flows on a graph's directed links that carry a table of trips.

    Its LMO is the all-or-nothing assignment, and takes only costs that are not negative.

    Parameters
    ----------
    graph : networkx.DiGraph or list of pairs
        A decision has one flow for each of its links, in their order.
    demand : mapping
        From (origin, destination) to a number of trips. A trip inside one node loads no link.
    closed : collection of nodes
        Nodes at which trips may start and end, but through which none passes.
    closed_links : collection of int
        The places, among the links, of those that carry no flow.

    Examples
    --------
    >>> fw.sets.Flows([("a", "b"), ("b", "c"), ("a", "c")], {("a", "c"): 5, ("b", "c"): 2}).minimize([1, 1, 3])
    array([5., 7., 0.])
    """

    convex = True

    def __init__(
        self,
        graph: Any,
        demand: Mapping[tuple[Any, Any], float],
        closed: Collection[Hashable] = (),
        closed_links: Collection[int] = (),
    ) -> None:
        if hasattr(graph, "is_directed") and not graph.is_directed():
            raise InputError("Flows needs a directed graph; graph.to_directed() makes each street two links.")
        if not isinstance(demand, Mapping):
            raise InputError("demand must map (origin, destination) to a number of trips.")
        super().__init__(graph)
        amounts = as_vector("demand", list(demand.values()), (len(demand),))
        pairs, position = list(demand), self.position
        if (amounts < 0).any():
            raise InputError(f"The demand for {pairs[amounts.argmin()]} is negative.")
        ends = np.fromiter(map(position.get, chain.from_iterable(pairs), repeat(-1)), np.int64)
        if len(ends) != 2 * len(pairs):
            raise InputError("Each key of demand must be a pair (origin, destination).")
        ends = ends.reshape(-1, 2)
        moving = ends[:, 0] != ends[:, 1]
        for index in np.flatnonzero((ends.max(axis=1) < 0) & (amounts > 0)):  # neither node has a link
            moving[index] = pairs[index][0] != pairs[index][1]
        used = np.flatnonzero(moving & (amounts > 0))
        ends = ends[used]
        if not len(used):
            raise InputError("No trip leaves its own node, so there is nothing to assign.")
        if ends.min() < 0:
            raise _no_path(pairs[used[ends.min(axis=1).argmin()]])

        # A closed node's links leave from a copy of it that no link enters, so only its own trips can use them.
        closed_nodes = [position[node] for node in set(closed) if node in position]
        exits = np.arange(len(position))
        exits[sorted(closed_nodes)] = len(position) + np.arange(len(closed_nodes))
        if not set(closed_links) <= set(range(self.dimension)):
            raise InputError(
                f"closed_links must hold places among the links, from 0 to {self.dimension - 1}."
            )
        opened = np.delete(np.arange(self.dimension), list(map(int, closed_links)))
        self._link = opened[np.argsort(exits[self.tails[opened]], kind="stable")]
        self._tail, self._head = exits[self.tails][self._link], self.heads[self._link]
        self._starts = np.searchsorted(self._tail, np.arange(len(position) + len(closed_nodes) + 1))
        order = np.argsort(ends[:, 0], kind="stable")
        self._origins, self._targets = exits[ends[order, 0]], ends[order, 1]
        self._trips = amounts[used][order]
        firsts = np.append(np.flatnonzero(np.diff(self._origins, prepend=-1)), len(order))
        tasks = blocks(len(firsts) - 1, self.dimension, _ARCS_A_TASK)
        self._tasks = [slice(firsts[task.start], firsts[task.stop]) for task in tasks]
        hops = self.summands(np.ones(self.dimension), np.zeros(len(order)))[0]
        if hops.max() == np.inf:
            raise _no_path(pairs[used[order[hops.argmax()]]], len(closed_links))

    def vertex(self, direction: Array) -> Array:
        from pyfw_wdro.models.traffic.flow_kernels import loaded_links

        return np.sum(self._each_task(partial(loaded_links, size=self.dimension), direction), axis=0)

    def nearest(self, point: Array) -> Array:
        return self.vertex(point.max() - point)

    def checked(self, point: Array) -> Array:
        """Link flows do not show their paths, so a mixture of the LMO's answers is trusted to carry the demand."""
        return np.maximum(point, 0.0)

    def summands(self, direction: Array, thresholds: Array | None) -> tuple[Array, Sparse]:
        from pyfw_wdro.models.traffic.flow_kernels import loaded_paths

        thresholds = np.full(len(self._trips), np.inf) if thresholds is None else thresholds
        scores, lengths, columns = map(
            np.concatenate, zip(*self._each_task(loaded_paths, direction, thresholds), strict=True)
        )
        return scores, (np.append(0, lengths.cumsum()), columns, np.repeat(self._trips, lengths))

    def formulation(self) -> Formulation:
        """A multi-commodity formulation, with an auxiliary variable for each origin's flow on each link."""
        size, nodes = self.dimension, len(self._starts) - 1
        origins, which = np.unique(self._origins, return_inverse=True)
        supply = np.zeros((len(origins), nodes))
        np.add.at(supply, (which, self._origins), self._trips)
        np.add.at(supply, (which, self._targets), -self._trips)
        each = np.arange(len(origins))[:, None]
        arcs = len(self._link)
        flow = size + arcs * each + np.arange(arcs)  # the column of each origin and arc
        upper = np.full(size + flow.size, self._trips.sum())
        moves = np.where(self._tail != self._head, 1.0, 0.0)  # a loop carries nothing anywhere
        balance = [(nodes * each + self._tail, flow, moves), (nodes * each + self._head, flow, -moves)]
        rows = [
            Rows.sparse(supply.size, balance, supply.ravel(), supply.ravel()),
            Rows.sparse(size, [(np.arange(size), np.arange(size), 1), (self._link, flow, -1)], 0, 0),
        ]
        return Formulation(np.zeros(len(upper)), upper, np.zeros(len(upper), bool), rows)

    def _each_task(self, kernel: Callable[..., T], direction: Array, *more: Array) -> list[T]:
        """Run `kernel` on each batch of origins, in parallel threads. Each of `more` has one entry a pair."""
        if direction.min() < 0:
            raise InputError(
                f"Flows takes no negative cost, but {self.label(int(direction.argmin()))} has one. "
                "So a loss on flows must increase with each flow, and a gain must decrease."
            )
        graph = self._starts, self._tail, self._head, direction[self._link], self._link

        def run(task: slice) -> T:
            return kernel(
                *graph, *(each[task] for each in (self._origins, self._targets, self._trips, *more))
            )

        if len(self._tasks) == 1:
            return [run(self._tasks[0])]
        threads, answers = ThreadPoolExecutor(os.cpu_count()), []
        try:
            for answer in threads.map(run, self._tasks):
                check_time()
                answers.append(answer)
        finally:
            threads.shutdown(cancel_futures=True)
        return answers


def _no_path(pair: tuple[Hashable, Hashable], closed_links: int = 0) -> EmptySetError:
    path = (
        f"no path between them without the {closed_links:,} closed link(s)"
        if closed_links
        else "no path between them"
    )
    return EmptySetError(f"There are trips from node {pair[0]!r} to node {pair[1]!r}, but {path}.")
