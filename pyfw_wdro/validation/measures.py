"""Statistics of a sample of losses along its last axis, and their sampling error.

`weights` are positive probabilities up to scale, or None where the scenarios are equally likely.
"""

import math
from collections.abc import Sequence

import numpy as np

from pyfw_wdro.ambiguity.wasserstein.estimation import FEWEST_SCENARIOS
from pyfw_wdro.arrays import Array, Indices
from pyfw_wdro.losses.base import Tail
from pyfw_wdro.scenarios.base import Scenarios
from pyfw_wdro.scenarios.sample_size import effective_count

_TIE = (
    1e-12  # a cumulative probability this close to a level counts as equal, whatever the scale of the weights
)


def measure_name(tail: Tail | None) -> str:
    """The objective that `tail` makes of losses, in words."""
    if tail is None:
        return "mean"
    return f"mean + {tail.weight:g} × CVaR {tail.level:g}" if tail.mean else f"CVaR {tail.level:g}"


def probabilities(weights: Array | None) -> Array | None:
    """`weights` (N,) scaled to sum to 1, or None if they are equal."""
    return None if weights is None or not np.ptp(weights) else weights / weights.sum()


def can_be_solved_on(data: Scenarios, rows: slice | Indices, weights: Array | None = None) -> bool:
    """Whether `rows` are worth solving on, under `weights` or their own. They may count as too few for a metric."""
    if weights is None and data.given_weights is not None:
        weights = data.given_weights[rows]
    return weights is None or effective_count(weights) >= FEWEST_SCENARIOS


def quantiles(values: Array, levels: Sequence[float], weights: Array | None) -> Array:
    """Shape (levels, …). `weights` must broadcast to `values`.

    Weighted scenarios have no ranks to interpolate between. Theirs is the least value whose cumulative probability
    reaches the level, or the midpoint to the next value where it equals the level (Hyndman and Fan's definition 2).
    """
    if weights is None:
        return np.quantile(values, levels, axis=-1)
    order = values.argsort(axis=-1)
    ranked = np.take_along_axis(values, order, axis=-1)
    cumulative = np.take_along_axis(np.broadcast_to(weights, values.shape), order, axis=-1).cumsum(axis=-1)
    cumulative = cumulative[..., :-1] / cumulative[..., -1:]

    def value_at(level: float) -> Array:
        rank = (cumulative < level).sum(axis=-1, keepdims=True)
        return np.take_along_axis(ranked, rank, axis=-1)[..., 0]

    return np.array([(value_at(level - _TIE) + value_at(level + _TIE)) / 2 for level in levels])


def standard_error(values: Array, ordered: bool, weights: Array | None) -> Array:
    """The standard error of the mean. For `ordered` rows it is Newey and West's, where that is larger.

    Under `weights` (N,), Kish's effective sample size takes the place of N.
    """
    count = values.shape[-1]
    centred = values - np.average(values, axis=-1, weights=weights, keepdims=True)
    freedom: float = max(1, count - 1)
    if weights is not None:
        shares = weights / weights.sum()
        centred = centred * np.sqrt(count * shares)
        # The effective sample size less 1 is 2·Σ_{i<j} pᵢpⱼ / Σp². This form does not cancel when one weight dominates.
        freedom = 2 * float(shares[1:] @ shares[:-1].cumsum()) / float(shares @ shares)
    length = block_length(count, ordered)
    autocovariance = sum(
        2 * (1 - lag / length) * np.vecdot(centred[..., lag:], centred[..., :-lag])
        for lag in range(1, length)
    )
    return np.sqrt((np.vecdot(centred, centred) + np.maximum(autocovariance, 0)) / (count * freedom))


def resample(count: int, ordered: bool, generator: np.random.Generator, draws: int) -> Indices:
    """Row numbers of shape (draws, count), by the circular block bootstrap. A drawn row keeps its weight."""
    return in_blocks(count, block_length(count, ordered), generator, draws)


def in_blocks(count: int, length: int, generator: np.random.Generator, draws: int) -> Indices:
    """`resample` in blocks of `length` rows."""
    starts = generator.integers(count, size=(draws, math.ceil(count / length), 1))
    return ((starts + np.arange(length)) % count).reshape(draws, -1)[:, :count]


def block_length(count: int, ordered: bool) -> int:
    """How many neighbouring rows are taken to depend on each other."""
    return max(1, round(count ** (1 / 3))) if ordered else 1
