"""Reading scenarios in segments, so that the memory of a search does not grow with their number."""

from collections.abc import Callable

import numpy as np

from pyfw_wdro.arrays import Array, blocks
from pyfw_wdro.oracles.wasserstein.multiplier import Response, pooled
from pyfw_wdro.scenarios.base import Scenarios

_SEGMENT = 2**20  # numbers that the search of one segment may hold
_PILOT_EVERY = 16  # segments; see `pilot`

Share = tuple[float, Response]  # the probability of some scenarios, and their response


def read_segments(
    batch: Scenarios, numbers_each: int, pilot: bool | None, respond: Callable[[Scenarios], Response]
) -> list[Share]:
    """`respond` on each of the pilot's segments, on each of the others, or for None on all.

    `numbers_each` is how many numbers it holds for one scenario.
    """
    return [
        (batch.probability(piece), respond(batch.on(piece)))
        for place, piece in enumerate(blocks(batch.count, numbers_each, _SEGMENT))
        if pilot in (None, place % _PILOT_EVERY == 0)
    ]


def pool_segments(by_part: list[list[Share]], part_weights: Array) -> Share:
    """All the segments that were read, as one. The parts have the probabilities `part_weights`."""
    masses = np.array(
        [weight * mass for weight, part in zip(part_weights, by_part, strict=True) for mass, _ in part]
    )
    responses = [response for part in by_part for _, response in part]
    return float(masses.sum()), pooled(responses, masses / masses.sum())
