"""The policy against a baseline, with intervals from a paired block bootstrap."""

import math

import numpy as np

from pyfw_wdro.arrays import Array, blocks
from pyfw_wdro.losses.base import Tail
from pyfw_wdro.scenarios.tails import mean_cvar
from pyfw_wdro.validation.backtest.record import Change
from pyfw_wdro.validation.comparison import verdict_word
from pyfw_wdro.validation.measures import block_length, in_blocks, measure_name

_FEWEST_BLOCKS = 5


def changes(
    name: str,
    losses: Array,
    weights: Array | None,
    tails: list[Tail | None],
    every: int,
    generator: np.random.Generator,
) -> list[Change]:
    """`losses` (2, T) are the baseline's and the policy's. Each of `tails` is a measure, and None is the mean."""
    from scipy.special import ndtri, stdtrit

    count = losses.shape[1]
    figures = np.array([mean_cvar(losses, tail, weights) for tail in tails])
    intervals = np.full((len(tails), 2), np.nan)
    if count >= _FEWEST_BLOCKS:
        # Rows under one decision share its luck, so a block spans a decision where there are enough of those.
        length = min(max(every, block_length(count, ordered=True)), count // _FEWEST_BLOCKS)
        drawn = []
        for part in blocks(min(1000, max(200, 10**6 // count)), losses.size, 2**20):
            rows = in_blocks(count, length, generator, part.stop - part.start)
            own = None if weights is None else weights[rows]
            drawn.append([np.diff(mean_cvar(losses[:, rows], tail, own), axis=0)[0] for tail in tails])
        # With few blocks a percentile interval is too narrow, by the ratio of Student's quantile to the normal one.
        freedom = count / length - 1
        widening = math.sqrt(1 + 1 / freedom) * stdtrit(freedom, 0.975) / ndtri(0.975)
        found = np.diff(figures, axis=1)
        intervals = found + widening * (np.quantile(np.hstack(drawn), [0.025, 0.975], axis=1).T - found)
    return [
        Change(
            name, measure_name(tail), baseline, policy, low, high, verdict_word(baseline, policy, low, high)
        )
        for tail, (baseline, policy), (low, high) in zip(
            tails, figures.tolist(), intervals.tolist(), strict=True
        )
    ]
