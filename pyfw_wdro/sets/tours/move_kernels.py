"""Compiled 2-opt and Or-opt moves, and the iterated local search on them.

A tour is the `order` of its nodes, and `place` is the position of each node in it. Costs are whole numbers, so that
every gain is exact and a descent must end. The last entry of `costs` is the penalty for an arc that does not exist.

A move takes the two stretches that follow a position, in the direction `step`, and lets them change places. Either
may also be reversed. That is Or-opt with stretches of any length, and it is 2-opt if the first stretch is empty.
"""

import numpy as np

from pyfw_wdro.arrays import Indices
from pyfw_wdro.jit import compiled, inlined

# The arcs out of node `i` are `starts[i]:starts[i + 1]`, sorted by head. Then come their heads and their costs.
Arcs = tuple[Indices, Indices, Indices]
# The columns of a table of moves.
CHANGE, POSITION, STEP, FIRST, SECOND, REVERSED = range(6)
_NEITHER, _THE_FIRST, _THE_SECOND = range(3)


@inlined
def _cost(arcs: Arcs, tail: int, head: int) -> int:
    starts, heads, costs = arcs
    low, high = starts[tail], starts[tail + 1]
    if high - low == len(starts) - 2:  # the node has an arc to every other one
        return costs[low + head - (head > tail)]
    while low < high:
        middle = (low + high) // 2
        if heads[middle] == head:
            return costs[middle]
        low, high = (middle + 1, high) if heads[middle] < head else (low, middle)
    return costs[-1]


@inlined
def _wrapped(position: int, size: int) -> int:
    """`position % size` without a division, for a position that is less than one lap outside."""
    return position + size * ((position < 0) - (position >= size))


@inlined
def _reversal(reversals: Indices, first: int, last: int) -> int:
    """What it adds to the cost to drive the stretch between two positions backwards."""
    size = len(reversals) - 1
    first, last = _wrapped(first, size), _wrapped(last, size)
    return reversals[last] - reversals[first] + (reversals[size] if last < first else 0)


@inlined
def _record(moves: Indices, count: int, move: tuple[int, int, int, int, int, int]) -> int:
    for column in range(6):
        moves[count, column] = move[column]
    return count + 1


@compiled
def balance(
    costs: Indices, equations: Indices, degree: int, sweeps: int, most: int, potentials: Indices
) -> None:
    """Find `potentials` for the degree equations, and take them off the `costs` of the edges that count in each.

    This is damped coordinate ascent on the dual of the degree equations: each potential moves towards the value
    that leaves `degree` of its edges negative. No potential exceeds `most` in size.
    """
    least = np.empty((len(potentials), 3), np.int64)
    for _ in range(sweeps):
        for equation in range(len(potentials)):
            least[equation, 0] = least[equation, 1] = least[equation, 2] = 4 * most
        for edge in range(len(costs)):
            cost = costs[edge] - potentials[equations[0, edge]] - potentials[equations[1, edge]]
            for side in range(2):
                equation = equations[side, edge]
                if cost < least[equation, 2]:
                    least[equation, 2] = max(cost, least[equation, 1])
                    least[equation, 1] = max(min(cost, least[equation, 1]), least[equation, 0])
                    least[equation, 0] = min(cost, least[equation, 0])
        for equation in range(len(potentials)):
            inside, outside = least[equation, degree - 1], least[equation, degree]
            # An edge that is missing or forbidden says nothing of the potential.
            middle = inside if 8 * (outside - inside) > most else (inside + outside) // 2
            potentials[equation] = max(-most, min(most, potentials[equation] + middle // 2))
    for edge in range(len(costs)):
        costs[edge] -= potentials[equations[0, edge]] + potentials[equations[1, edge]]


@compiled
def nearest_heads(arcs: Arcs, near: Indices) -> None:
    """Fill each row of `near` with the heads of that node's cheapest arcs, in order. It must start as all −1."""
    starts, heads, costs = arcs
    width = near.shape[1]
    kept = np.empty(width, np.int64)
    for node in range(len(near)):
        count = 0
        for arc in range(starts[node], starts[node + 1]):
            if count < width or costs[arc] < kept[width - 1]:
                slot, count = min(count, width - 1), min(count + 1, width)
                while slot and kept[slot - 1] > costs[arc]:
                    kept[slot], near[node, slot] = kept[slot - 1], near[node, slot - 1]
                    slot -= 1
                kept[slot], near[node, slot] = costs[arc], heads[arc]


@compiled
def nearest_neighbour_order(arcs: Arcs, order: Indices, visited: Indices) -> None:
    """Fill `order` by always taking the cheapest arc to a new node, or a missing arc at a dead end."""
    starts, heads, costs = arcs
    node = spare = 0
    for position in range(len(order)):
        order[position], visited[node] = node, 1
        while spare < len(order) - 1 and visited[spare]:
            spare += 1
        following, least = spare, costs[-1]
        for arc in range(starts[node], starts[node + 1]):
            if costs[arc] < least and not visited[heads[arc]]:
                following, least = heads[arc], costs[arc]
        node = following


@compiled
def measure(arcs: Arcs, directed: bool, order: Indices, place: Indices, reversals: Indices) -> int:
    """The cost of the tour. Also fills `place`, and the running sums that `_reversal` reads."""
    total = 0
    for position in range(len(order)):
        node, following = order[position], order[_wrapped(position + 1, len(order))]
        forwards = _cost(arcs, node, following)
        place[node], total = position, total + forwards
        if directed:
            reversals[position + 1] = reversals[position] + _cost(arcs, following, node) - forwards
    return total


@compiled
def moves_at(
    arcs: Arcs,
    near: Indices,
    tour: tuple[Indices, Indices, Indices],
    a: int,
    directed: bool,
    limit: int,
    moves: Indices,
) -> int:
    """Write the moves that give node `a` a near successor and change the cost by less than `limit`; count them.

    The tour reads `a, b … c, d … e, f`. As in Lin and Kernighan's search, a move is given up once the arcs that it
    has exchanged so far reach the limit.
    """
    order, place, reversals = tour
    size, origin, count = len(order), place[a], 0
    for step in range(1, 0 if directed else -2, -2):
        b = order[_wrapped(origin + step, size)]
        for slot in range(near.shape[1]):
            new = near[a, slot]
            opening = limit if new < 0 else _cost(arcs, a, new) - _cost(arcs, a, b)
            if opening >= limit:
                break
            if new == b:
                continue
            rank = _wrapped(step * (place[new] - origin), size)
            c, f = order[_wrapped(place[new] - step, size)], order[_wrapped(place[new] + step, size)]
            # The new successor is e, so its stretch is reversed. If that begins at b, the move is 2-opt.
            so_far = opening - _cost(arcs, new, f)
            change = so_far + _cost(arcs, b, f) + _reversal(reversals, origin + 1, origin + rank)
            if change < limit:
                count = _record(moves, count, (change, origin, step, 0, rank, _THE_SECOND))
            for other_slot in range(near.shape[1]):
                other = near[f, other_slot]
                change = limit if other < 0 else so_far + _cost(arcs, other, f)
                if change >= limit:
                    break
                first = _wrapped(step * (place[other] - origin), size)
                if 0 < first < rank:
                    d = order[_wrapped(place[other] + step, size)]
                    change += _cost(arcs, d, b) - _cost(arcs, other, d)
                    change += _reversal(reversals, origin + first + 1, origin + rank)
                    if change < limit:
                        count = _record(
                            moves, count, (change, origin, step, first, rank - first, _THE_SECOND)
                        )
            # The new successor is d. Then c leads to f, or its own stretch is reversed and it follows e.
            so_far = opening - _cost(arcs, c, new)
            for other_slot in range(near.shape[1]):
                other = near[c, other_slot]
                if other < 0 or so_far + _cost(arcs, c, other) >= limit:
                    break
                last = _wrapped(step * (place[other] - origin) - 1, size) + 1
                if last > rank:
                    e = order[_wrapped(place[other] - step, size)]
                    change = so_far + _cost(arcs, c, other) + _cost(arcs, e, b) - _cost(arcs, e, other)
                    if change < limit:
                        count = _record(moves, count, (change, origin, step, rank - 1, last - rank, _NEITHER))
                if rank <= last < size:
                    f = order[_wrapped(place[other] + step, size)]
                    change = so_far + _cost(arcs, other, c) + _cost(arcs, b, f) - _cost(arcs, other, f)
                    change += _reversal(reversals, origin + 1, origin + rank - 1)
                    if change < limit:
                        second = last - rank + 1
                        count = _record(moves, count, (change, origin, step, rank - 1, second, _THE_FIRST))
    return count


@compiled
def apply_move(order: Indices, move: Indices, moved: Indices) -> None:
    """Change `order` by one row of a table of moves. `moved` is room for a copy."""
    size, origin, step, first, second = len(order), move[POSITION], move[STEP], move[FIRST], move[SECOND]
    for index in range(second):
        rank = first + (second - index if move[REVERSED] == _THE_SECOND else 1 + index)
        moved[index] = order[_wrapped(origin + step * rank, size)]
    for index in range(first):
        rank = first - index if move[REVERSED] == _THE_FIRST else 1 + index
        moved[second + index] = order[_wrapped(origin + step * rank, size)]
    for index in range(first + second):
        order[_wrapped(origin + step * (1 + index), size)] = moved[index]


def far_ends(moves: Indices) -> Indices:
    """For each move, how many steps after `a` the node stands that the move joins to `b`."""
    first, second, kind = moves[:, FIRST], moves[:, SECOND], moves[:, REVERSED]
    return np.where((kind == _THE_SECOND) & (first > 0), first + 1, first + second + (kind != _NEITHER))


@compiled
def all_moves(arcs: Arcs, directed: bool, near: Indices, order: Indices, limit: int, moves: Indices) -> int:
    """Write every move that changes the cost by less than `limit`, and count them."""
    place, reversals = np.empty(len(order), np.int64), np.zeros(len(order) + 1, np.int64)
    measure(arcs, directed, order, place, reversals)
    count = 0
    for node in order:
        count += moves_at(arcs, near, (order, place, reversals), node, directed, limit, moves[count:])
    return count


@inlined
def _wake(order: Indices, move: Indices, waiting: Indices, is_waiting: Indices, count: int) -> int:
    """Add the ends of the arcs that `move` removes to the `count` nodes that wait to be searched."""
    for rank in (0, move[FIRST], move[FIRST] + move[SECOND]):
        for end in range(2):
            node = order[_wrapped(move[POSITION] + move[STEP] * (rank + end), len(order))]
            if not is_waiting[node]:
                waiting[count], is_waiting[node] = node, 1
                count += 1
    return count


@compiled
def iterated_search(
    arcs: Arcs, directed: bool, near: Indices, best: Indices, kicks: Indices, limit: int, moves: Indices
) -> None:
    """Descend from `best`, then from each kick of it, and keep in it each result that is no worse.

    A row of `kicks` has a position and the lengths of three stretches, whose order is reversed (a double bridge).
    A descent takes the moves whose change is below `limit`, and `moves` is room for those of one node.
    """
    size = len(best)
    order, place, moved = np.empty(size, np.int64), np.empty(size, np.int64), np.empty(size, np.int64)
    waiting, is_waiting = np.empty(size, np.int64), np.zeros(size, np.int64)
    reversals = np.zeros(size + 1, np.int64)
    for position in range(size):
        order[position], waiting[position], is_waiting[position] = best[position], best[position], 1
    count, least = size, measure(arcs, directed, order, place, reversals)
    for kick in range(len(kicks) + 1):
        total = measure(arcs, directed, order, place, reversals)
        while count:
            count -= 1
            node = waiting[count]
            is_waiting[node] = 0
            found = moves_at(arcs, near, (order, place, reversals), node, directed, limit, moves)
            if found:
                pick = 0
                for other in range(found):
                    pick = other if moves[other, CHANGE] < moves[pick, CHANGE] else pick
                count = _wake(order, moves[pick], waiting, is_waiting, count)
                apply_move(order, moves[pick], moved)
                total += moves[pick, CHANGE]
                if directed:
                    measure(arcs, directed, order, place, reversals)
                else:
                    for position in range(size):
                        place[order[position]] = position
        source, target = (order, best) if total <= least else (best, order)
        least = min(least, total)
        for position in range(size):
            target[position] = source[position]
        if kick < len(kicks):
            origin, one, two, three = kicks[kick, 0], kicks[kick, 1], kicks[kick, 2], kicks[kick, 3]
            for first, second in ((one, two + three), (two, three)):
                _record(moves, 0, (0, origin, 1, first, second, _NEITHER))
                count = _wake(order, moves[0], waiting, is_waiting, count)
                apply_move(order, moves[0], moved)
