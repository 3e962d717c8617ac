"""Figures of a sample of losses, along its last axis, and how far chance moves them."""

import math

import numpy as np

from pyfw_wdro.arrays import Array, Indices
from pyfw_wdro.losses.base import Tail


def excesses(losses: Array, level: float) -> Array:
    """Terms whose mean is the CVaR: `τ + (loss − τ)₊/(1 − level)`, at the quantile `τ`."""
    threshold = np.quantile(losses, level, axis=-1, keepdims=True, method="inverted_cdf")
    return threshold + np.maximum(losses - threshold, 0) / (1 - level)


def cvar(losses: Array, level: float) -> Array:
    return excesses(losses, level).mean(axis=-1)


def terms(losses: Array, tail: Tail | None) -> Array:
    """Terms whose mean is the problem's objective at radius 0."""
    return losses + tail.weight * excesses(losses, tail.level) if tail else losses


def run_length(count: int, ordered: bool) -> int:
    """How many neighbouring rows are taken to depend on each other."""
    return max(1, round(count ** (1 / 3))) if ordered else 1


def standard_error(values: Array, ordered: bool) -> Array:
    """Of the mean. For `ordered` rows it is Newey and West's, where that is larger."""
    count, centred = values.shape[-1], values - values.mean(axis=-1, keepdims=True)
    length, variance = run_length(count, ordered), np.vecdot(centred, centred)
    together = sum(
        2 * (1 - lag / length) * np.vecdot(centred[..., lag:], centred[..., :-lag])
        for lag in range(1, length)
    )
    return np.sqrt((variance + np.maximum(together, 0)) / (count * max(1, count - 1)))


def resample(count: int, ordered: bool, generator: np.random.Generator, draws: int) -> Indices:
    """Shape (draws, count): the circular block bootstrap."""
    length = run_length(count, ordered)
    starts = generator.integers(count, size=(draws, math.ceil(count / length), 1))
    return ((starts + np.arange(length)) % count).reshape(draws, -1)[:, :count]
