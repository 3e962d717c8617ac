"""The points at which the outer approximation is exact, and how accurate it must be elsewhere."""

import math
from typing import NamedTuple

import numpy as np

from pyfw_wdro.arrays import Array

_BEST = 6  # feasible points that get dense rows, besides those that must have them


class Accuracy(NamedTuple):
    """Both are in the units of the objective."""

    error: float  # that is harmless to a proof
    cutoff: float  # the approximation need not hold for decisions that are worse than this


class Points:
    """Decisions and relaxed points (n,), with the best decision first."""

    def __init__(self) -> None:
        self._points: dict[bytes, tuple[float, Array]] = {}
        self._required: set[bytes] = set()

    def add(self, point: Array, value: float = math.inf) -> None:
        """`value` is the objective of a feasible point."""
        key = point.tobytes()
        if key not in self._points or value < self._points[key][0]:
            self._points[key] = value, point

    def require(self, point: Array) -> None:
        """Make every term exact at `point` from now on."""
        self.add(point)
        self._required.add(point.tobytes())

    @property
    def has_missed(self) -> bool:
        """Whether a search has ended without a proof. The first required point is that of the relaxation."""
        return len(self._required) > 1

    @property
    def sparse(self) -> Array:
        """Those at which cuts with few entries are taken, which is all of them; shape (points, n)."""
        return np.array([self._points[key][1] for key in self._ranking()])

    @property
    def dense(self) -> Array:
        """Those that are worth a dense row each; shape (points, n)."""
        ranking = self._ranking()
        chosen = [key for rank, key in enumerate(ranking) if rank < _BEST or key in self._required]
        return np.array([self._points[key][1] for key in chosen])

    def _ranking(self) -> list[bytes]:
        return sorted(self._points, key=lambda key: self._points[key][0])
