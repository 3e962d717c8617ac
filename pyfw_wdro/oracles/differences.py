"""Finite differences of a function that has one value for each of B scenarios."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pyfw_wdro.arrays import Array


class FiniteDifferences(NamedTuple):
    """The function one step forward and one step back along each of C coordinates."""

    values: Array  # (B, 2, C): forward, then back
    lengths: Array  # (B or 1, 2, C): how long those steps were

    def central(self) -> Array:
        """The central differences (B, C). They are 0 along a coordinate that could not move."""
        widths = self.lengths.sum(axis=1)
        return (self.values[:, 0] - self.values[:, 1]) / np.where(widths > 0, widths, 1)

    def one_sided(self, here: Array) -> Array:
        """The forward and the backward differences (2, B, C), given the values (B,) before any step."""
        rises = (self.values - here[:, None, None]) * np.array([[1.0], [-1.0]])
        return (rises / np.where(self.lengths > 0, self.lengths, 1)).swapaxes(0, 1)


def finite_differences(
    function: Callable[[Array], Array], steps: Array, confine: Callable[[Array], Array] | None = None
) -> FiniteDifferences:
    """Evaluate `function` at plus and minus each row of `steps` (C, n), which is a step along one coordinate.

    `function` maps moves (1, 2C, n) to values (B, 2C). `confine` may first shorten the moves, differently for each
    scenario, to keep them in the function's domain; they then have the shape (B, 2C, n).
    """
    moves = np.concatenate([steps, -steps])[None]
    if confine is not None:
        moves = confine(moves)
    shape = (-1, 2, len(steps))
    return FiniteDifferences(function(moves).reshape(shape), np.abs(moves).sum(axis=2).reshape(shape))
