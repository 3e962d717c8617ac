"""Whether scenarios drift: a permutation test of slow change in the level or the spread of their columns."""

import numpy as np

from pyfw_wdro.arrays import Array, Indices
from pyfw_wdro.scenarios.base import Scenarios
from pyfw_wdro.scenarios.sampled_columns import ranks, some_columns

_SIGNIFICANCE = 0.02  # of each of the two tests; a false alarm only widens an interval
_PERMUTATIONS = 199
# The test reads a sample, so that its time does not grow with the data.
_MOST_ROWS, _MOST_BLOCKS = 2048, 128
_WAVES = 10
_SLOWEST = 2.5  # waves with fewer half-periods than this count most


def drifts(data: Scenarios, order: Indices | None) -> bool:
    """`order` has the rows from oldest to newest, unless they stand so.

    One series of costs is too short to tell drift from noise. The columns together can.
    """
    places = np.linspace(0, data.count - 1, min(data.count, _MOST_ROWS)).astype(np.int64)
    if order is None and len(places) == data.count:
        levels = ranks(some_columns(data))
    else:
        rows = places if order is None else order[places]
        levels = ranks(some_columns(data.on(np.sort(rows))))[rows.argsort().argsort()]
    return any(_changes_slowly(each - 0.5) for each in (levels, ranks(np.abs(levels - 0.5))))


def _changes_slowly(series: Array) -> bool:
    """Whether centred `series` (N, columns) have more power in slow cosine waves than their shuffled rows have."""
    count = min(len(series), _MOST_BLOCKS)
    starts = np.arange(count) * len(series) // count
    blocks = np.add.reduceat(series, starts) / np.sqrt(np.diff(starts, append=len(series)))[:, None]
    frequencies = np.arange(1, min(_WAVES, count - 1) + 1)
    waves = np.cos(np.pi * np.outer(frequencies, np.arange(count) + 0.5) / count)
    waves /= np.hypot(frequencies, _SLOWEST)[:, None]
    orders = np.random.default_rng(0).permuted(np.tile(np.arange(count), (_PERMUTATIONS + 1, 1)), axis=1)
    orders[0] = np.arange(count)
    power = (
        ((waves[:, orders].reshape(-1, count) @ blocks) ** 2).sum(axis=1).reshape(len(waves), -1).sum(axis=0)
    )
    return bool(np.mean(power >= power[0] * (1 - 1e-9)) <= _SIGNIFICANCE)
