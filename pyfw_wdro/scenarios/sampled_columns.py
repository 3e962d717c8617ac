"""A sample of the scenarios' columns, and their ranks, which show a pattern whatever the units and the tails."""

import numpy as np

from pyfw_wdro.arrays import Array, Indices
from pyfw_wdro.scenarios.base import Scenarios

# More columns would show a pattern only a little more clearly.
_MOST_COLUMNS, _FEWEST_COLUMNS, _MOST_NUMBERS = 128, 4, 1_000_000
_QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)


def some_columns(data: Scenarios) -> Array:
    """Evenly spaced columns among those that vary; shape (N, columns)."""
    most = int(np.clip(_MOST_NUMBERS // data.count, _FEWEST_COLUMNS, _MOST_COLUMNS))
    varying = np.flatnonzero(data.deviation)
    chosen = varying[np.linspace(0, len(varying) - 1, min(most, len(varying))).astype(np.int64)]
    return data.joined(_columns, chosen)


def indicators(data: Scenarios) -> Array:
    """Whether each of `some_columns` is below each of some of its quantiles, as 0 or 1; shape (N, at least 1).

    The squared error of a forecast of these is the ranked probability score, which sees level and spread alike.
    """
    below = ranks(some_columns(data))[:, :, None] < _QUANTILES
    return below.reshape(data.count, -1).astype(float) if below.size else np.zeros((data.count, 1))


def ranks(values: Array) -> Array:
    """The rank of each of `values` (N, columns) in its column, between 0 and 1. Ties get their mean rank."""
    found = np.empty(values.shape)
    for place, (column, ordered) in enumerate(zip(values.T, np.sort(values.T), strict=True)):
        found[:, place] = ordered.searchsorted(column) + ordered.searchsorted(column, side="right")
    return found / (2 * len(values))


def _columns(part: Scenarios, columns: Indices) -> Array:
    return np.concatenate([points[:, columns] for points in part.chunks()])
