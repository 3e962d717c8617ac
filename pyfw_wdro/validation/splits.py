"""Which rows each fold is solved on, and which it is scored on."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pyfw_wdro.ambiguity import CrossValidation
from pyfw_wdro.arrays import Array, Indices
from pyfw_wdro.problem import Problem

# Each origin costs a solve for every radius and every setting of the weights. Long windows hold enough rows with fewer.
_MOST_ORIGINS, _ENOUGH_ORIGINS, _ENOUGH_ROWS = 24, 6, 48
_FEWEST_ORIGINS = 3  # fewer would show only the luck of one decision


class Split(NamedTuple):
    """Rows of `problem.data`."""

    training: slice | Indices
    held_out: slice | Indices
    weights: Array | None = None  # of the training rows, in place of their own


def splits_by(rule: CrossValidation, problem: Problem, seed: int | None) -> list[Split]:
    """In time order, the later half is cut into folds, and each is solved on all that came before it."""
    count = problem.data.count
    if rule.shuffle:
        fold_of_row = np.random.default_rng(seed).permutation(count) % rule.folds
        return [
            Split(np.flatnonzero(fold_of_row != fold), np.flatnonzero(fold_of_row == fold))
            for fold in range(min(rule.folds, count))
        ]
    if rule.horizon is None:
        ends = np.unique(np.linspace(count // 2, count, rule.folds + 1).astype(int)).tolist()
        windows = [slice(first, last) for first, last in pairwise(ends)]
    else:
        windows = rolling_windows(count, rule.horizon)
    order = problem.time_order
    if order is None:
        return [Split(slice(window.start), window) for window in windows]
    return [Split(order[: window.start], order[window]) for window in windows]


def rolling_windows(count: int, horizon: int) -> list[slice]:
    """Windows of about `horizon` rows in the later half of `count`. They do not overlap.

    Where there are too many, one is drawn from each stretch, since even steps could always fall on the same weekday.
    """
    first = count // 2
    number = min(count - first, max(_FEWEST_ORIGINS, round((count - first) / horizon)))
    most = int(np.clip(_ENOUGH_ROWS // horizon, _ENOUGH_ORIGINS, _MOST_ORIGINS))
    ends = first + np.arange(number + 1) * (count - first) // number
    chosen = np.arange(number)
    if number > most:
        stretches = np.arange(most + 1) * number // most
        chosen = np.random.default_rng(0).integers(stretches[:-1], stretches[1:])
    return [slice(int(ends[each]), int(ends[each + 1])) for each in chosen]
