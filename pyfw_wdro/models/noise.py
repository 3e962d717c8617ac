"""Scenarios from a stated level of noise."""

import numpy as np

from pyfw_wdro.arrays import Array, check_count, check_number
from pyfw_wdro.memory import check_memory


def noisy(nominal: Array, noise: float, count: int, seed: int) -> Array:
    """Independent log-normal draws with the mean `nominal`, and `noise` times that as standard deviation."""
    check_number("noise", noise)
    check_count("count", count)
    check_memory(f"Drawing {count:,} scenarios", 4 * count * nominal.size, "Draw fewer.")
    spread = np.sqrt(np.log1p(noise**2))  # the standard deviation of the logarithm
    return nominal * np.random.default_rng(seed).lognormal(-(spread**2) / 2, spread, (count, *nominal.shape))
