"""Local search on the tours of a graph, under linear costs."""

from collections.abc import Iterator

import numpy as np

from pyfw_wdro.arrays import Array, Indices
from pyfw_wdro.clock import check_time, first_use

Arcs = tuple[Indices, Indices, Indices]  # as `move_kernels` describes them

# The cheapest arcs of a node that a move may add. More find little, and the time grows as their square.
_NEAR = 8
_MOVES_AT_A_NODE = 2 * _NEAR * (1 + 3 * _NEAR)  # at most
_ROTATIONS = 20  # for each node, before the search for any tour of a sparse graph gives up
_SWEEPS = 10  # over all edges, to find the node potentials
_LONGEST_KICK = 30  # nodes in each stretch of a kick; a local kick is quick to repair
_KICK_WORK = 500_000  # kicks times nodes between two checks of the clock
# In whole-numbered costs: the typical difference between two arcs, the largest cost, and that of a missing arc.
_TYPICAL, _LARGEST, _MISSING = 2**18, 2**40, 2**46


class TourMoves:
    """Turns 0/1 vectors over the edges into orders of the nodes and back, and searches among the orders."""

    def __init__(self, nodes: int, tails: Indices, heads: Indices, directed: bool) -> None:
        self._nodes, self._tails, self._heads, self._directed = nodes, tails, heads, directed
        # Each edge counts in two degree equations (2, edges). With arcs, a node has one to leave and one to enter.
        self.equations = np.array([tails, heads + (nodes if directed else 0)])
        self.degree = 1 if directed else 2
        # An undirected edge is two arcs. They are sorted by a key that holds both of their ends.
        keys = tails * nodes + heads
        keys = keys if directed else np.r_[keys, heads * nodes + tails]
        arcs = np.argsort(keys)
        self._keys, self._edges = keys[arcs], arcs % len(tails)
        self._starts = np.searchsorted(self._keys, nodes * np.arange(nodes + 1))
        self._arc_heads = self._keys % nodes

    def legs(self, order: Indices) -> Indices | None:
        """The edge from each node of `order` to the next, or None if the graph lacks one of them."""
        legs = self._edges_between(order, np.concatenate([order[1:], order[:1]]))
        return legs if legs.min() >= 0 else None

    def tour(self, order: Indices) -> Array | None:
        """`order` as a 0/1 vector, or None if the graph lacks one of its edges."""
        legs = self.legs(order)
        return None if legs is None else self._indicator(legs)

    def order(self, point: Array) -> Indices | None:
        """The nodes of the tour `point` from node 0 on, or None if it is not exactly a tour."""
        used = (point != 0).nonzero()[0]
        if len(used) != self._nodes or (point[used] != 1).any():
            return None
        following: list[list[int]] = [[] for _ in used]
        for tail, head in zip(self._tails[used].tolist(), self._heads[used].tolist(), strict=True):
            following[tail].append(head)
            if not self._directed:
                following[head].append(tail)
        if any(len(ends) != (1 if self._directed else 2) for ends in following):
            return None
        order = [0, min(following[0])]
        for _ in range(self._nodes - 1):
            ends = following[order[-1]]
            order.append(ends[-1] if ends[0] == order[-2] else ends[0])
        return np.array(order[:-1]) if order[-1] == 0 and len(set(order)) == self._nodes else None

    def searched(
        self, costs: Array, start: Array | None, kicks: int, generator: np.random.Generator | None
    ) -> Array | None:
        """Iterated local search with double-bridge kicks (Martin, Otto and Felten, 1991)."""
        from pyfw_wdro.sets.tours import move_kernels as kernels

        nodes, (arcs, near, _) = self._nodes, self._reduced(costs)
        order = None if start is None else self.order(start)
        if order is None:
            order = np.zeros(nodes, np.int64)
            kernels.nearest_neighbour_order(arcs, order, np.zeros(nodes, np.int64))
        room = np.empty((_MOVES_AT_A_NODE, 6), np.int64)
        kernels.iterated_search(arcs, self._directed, near, order, np.zeros((0, 4), np.int64), 0, room)
        if kicks and self.legs(order) is None:
            assert generator
            self._close_gaps(arcs, near, order, generator)
        longest, batch = min(_LONGEST_KICK, (nodes - 1) // 3), 1 + _KICK_WORK // nodes
        for done in range(0, kicks if longest else 0, batch):
            assert generator
            check_time()
            drawn = generator.integers(1, longest + 1, (min(batch, kicks - done), 4))
            drawn[:, 0] = generator.integers(nodes, size=len(drawn))
            kernels.iterated_search(arcs, self._directed, near, order, drawn, 0, room)
        return self.tour(order)

    def neighbours(self, tour: Array, costs: Array, only_cheaper: bool) -> Iterator[Array]:
        """The tours that one move makes of `tour`, with the cheapest first."""
        from pyfw_wdro.sets.tours import move_kernels as kernels

        order, (arcs, near, _) = self.order(tour), self._reduced(costs)
        assert order is not None
        table, room = np.empty((self._nodes * _MOVES_AT_A_NODE, 6), np.int64), np.empty_like(order)
        seen, limit = {(tour != 0).nonzero()[0].tobytes()}, 0 if only_cheaper else _MISSING // 2
        moves = table[: kernels.all_moves(arcs, self._directed, near, order, limit, table)]
        for index in moves[:, kernels.CHANGE].argsort(kind="stable"):
            moved = order.copy()
            kernels.apply_move(moved, moves[index], room)
            legs = self.legs(moved)
            if legs is not None and (key := np.sort(legs).tobytes()) not in seen:
                seen.add(key)
                yield self._indicator(legs)

    def core(self, costs: Array) -> tuple[Indices, Array]:
        """The few most promising edges out of each node, and the potentials of the degree equations that show them."""
        _, near, potentials = self._reduced(costs)
        return self._edges_between((near >= 0).nonzero()[0], near[near >= 0]), potentials

    def _close_gaps(self, arcs: Arcs, near: Indices, order: Indices, generator: np.random.Generator) -> None:
        """Rid `order` of the arcs that the graph lacks, as far as a random walk can (Pósa's rotations).

        A move at the tail of such a gap either closes it or gives it another tail. Tails nearer to its head are
        preferred.
        """
        from pyfw_wdro.sets.tours import move_kernels as kernels

        sparse, csgraph, nodes = first_use("scipy.sparse"), first_use("scipy.sparse.csgraph"), self._nodes
        graph = sparse.csr_array((np.ones(len(self._keys)), self._arc_heads, self._starts), (nodes, nodes))
        place, moved, reversals = np.empty_like(order), np.empty_like(order), np.zeros(nodes + 1, np.int64)
        room, left = np.empty((_MOVES_AT_A_NODE, 6), np.int64), _ROTATIONS * nodes
        while left > 0 and len(gaps := np.flatnonzero(self._edges_between(order, np.roll(order, -1)) < 0)):
            tail, head = order[(generator.choice(gaps) + np.arange(2)) % nodes]
            if not self._directed and generator.random() < 0.5:
                tail, head = head, tail
            hops = csgraph.dijkstra(graph, directed=False, indices=head)
            for _ in range(10 + 3 * int(hops[tail])):
                check_time()
                left -= 1
                kernels.measure(arcs, self._directed, order, place, reversals)
                tour = order, place, reversals
                moves = room[: kernels.moves_at(arcs, near, tour, tail, self._directed, _MISSING // 2, room)]
                moves = moves[order[(place[tail] + moves[:, kernels.STEP]) % nodes] == head]
                if not len(moves):
                    break
                tails = order[(place[tail] + moves[:, kernels.STEP] * kernels.far_ends(moves)) % nodes]
                closes = moves[:, kernels.CHANGE] < -_MISSING // 2
                pick = np.where(closes, -np.inf, hops[tails] - generator.gumbel(size=len(moves))).argmin()
                kernels.apply_move(order, moves[pick], moved)
                tail = tails[pick]
                if closes[pick]:
                    break

    def _edges_between(self, tails: Indices, heads: Indices) -> Indices:
        """The edge for each pair of nodes, or −1 where the graph has none."""
        keys = tails * self._nodes + heads
        arcs = np.minimum(self._keys.searchsorted(keys), len(self._keys) - 1)
        return np.where(self._keys[arcs] == keys, self._edges[arcs], -1)

    def _indicator(self, legs: Indices) -> Array:
        tour = np.zeros(len(self._tails))
        tour[legs] = 1.0
        return tour

    def _reduced(self, costs: Array) -> tuple[Arcs, Indices, Array]:
        """The arcs with whole-numbered reduced costs, the heads of each node's cheapest ones, and the potentials.

        A potential on a node changes all tours alike. Without potentials, a cost of stopping at a node would
        make the same few nodes look nearest to all. The unit comes from the cheap edges, which good tours use, so
        that a forbidding cost cannot blur them.
        """
        from pyfw_wdro.sets.tours import move_kernels as kernels

        by_arc = costs[self._edges]
        shift = _middle(np.minimum.reduceat(by_arc, self._starts[:-1]))
        sizes = np.abs(by_arc - shift)
        sizes[sizes == 0] = np.inf
        smallest = np.minimum.reduceat(sizes, self._starts[:-1])
        unit = _middle(smallest[smallest < np.inf]) if smallest.min() < np.inf else 1.0
        with np.errstate(over="ignore"):
            whole = ((costs - shift) / unit * _TYPICAL).clip(-_LARGEST, _LARGEST).astype(np.int64)
        potentials = np.zeros(2 * self._nodes // self.degree, np.int64)
        kernels.balance(whole, self.equations, self.degree, _SWEEPS, _LARGEST, potentials)
        arcs = self._starts, self._arc_heads, np.append(whole[self._edges], _MISSING)
        near = np.full((self._nodes, _NEAR), -1, np.int64)
        kernels.nearest_heads(arcs, near)
        return arcs, near, potentials * (unit / _TYPICAL) + shift / 2


def _middle(values: Array) -> float:
    """A median that is one of the values."""
    return float(np.partition(values, len(values) // 2)[len(values) // 2])
