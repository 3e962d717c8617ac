"""Local search on schedules, by their true cost. It matters on small systems, whose duality gap is large."""

from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise

import numpy as np

from pyfw_wdro.algorithms.incumbent import Incumbent
from pyfw_wdro.arrays import Array
from pyfw_wdro.clock import check_time
from pyfw_wdro.sets.base import FeasibleSet

Move = tuple[tuple[int, ...], slice]  # blocks, each of which flips over these periods


def descend_by_stretches(
    parts: Sequence[FeasibleSet], best: Incumbent, trials: int, generator: np.random.Generator
) -> int:
    """Take the first move that helps, in a random order, until none does. Returns the trials that are left."""
    seen = set[bytes]()
    while trials > 0:
        rows = best.decision.reshape(len(parts), -1)
        moves = list(_moves(rows))
        for at in generator.permutation(len(moves)):
            (blocks, periods), trial = moves[at], rows.copy()
            for block in blocks:  # the LMO changes as few other periods as the minimum up and down times need
                costs = 1 - 2 * rows[block]
                costs[periods] *= -len(costs)
                trial[block] = parts[block].vertex(costs)
            if (key := np.packbits(trial > 0).tobytes()) not in seen:
                check_time()
                seen.add(key)
                trials -= 1
                if best.offer(trial.reshape(-1)) or not trials:
                    break
        else:
            break
    return trials


def _moves(rows: Array) -> Iterator[Move]:
    """Flip a run of equal periods or one of its ends, or let two blocks trade places where they differ."""
    for block, row in enumerate(rows):
        for first, end in _runs(row):
            for periods in dict.fromkeys([(first, end), (first, first + 1), (end - 1, end)]):
                yield (block,), slice(*periods)
    for one, other in combinations(range(len(rows)), 2):
        apart = rows[one] - rows[other]
        yield from (((one, other), slice(first, end)) for first, end in _runs(apart) if apart[first])


def _runs(row: Array) -> Iterator[tuple[int, int]]:
    return pairwise([0, *(np.flatnonzero(np.diff(row)) + 1).tolist(), len(row)])
