"""The vertices that a run visits, and the best feasible solution so far."""

import math
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from pyfw_wdro.algorithms.run import CLOSED
from pyfw_wdro.arrays import Array

_POOL_BYTES = 2**25
# A descent towards a kink at 0 can leave coordinates whose squares underflow, so that a norm reads as 0.
_VANISHING = 1e-140
_TIE = 1e-12  # relative


class VertexPool:
    """Distinct vertices, stored sparsely. Once full, it forgets those seen longest ago."""

    def __init__(self, size: int) -> None:
        self._size, self._bytes = size, 0
        self._seen: dict[tuple[bytes, bytes], None] = {}

    def add(self, vertex: Array) -> None:
        key = self._key(vertex)
        if key in self._seen:
            del self._seen[key]
        else:
            self._bytes += 2 * len(key[0]) + 200
        self._seen[key] = None
        while self._bytes > _POOL_BYTES and len(self._seen) > 1:
            oldest = next(iter(self._seen))
            self._bytes -= 2 * len(oldest[0]) + 200
            del self._seen[oldest]

    def __contains__(self, vertex: Array) -> bool:
        return self._key(vertex) in self._seen

    def _key(self, vertex: Array) -> tuple[bytes, bytes]:
        used = (vertex[: self._size] != 0).nonzero()[0]
        return used.tobytes(), vertex[used].tobytes()

    def __iter__(self) -> Iterator[Array]:
        """Latest first."""
        for used, entries in reversed(self._seen):
            vertex = np.zeros(self._size)
            vertex[np.frombuffer(used, np.intp)] = np.frombuffer(entries)
            yield vertex


class Candidate(NamedTuple):
    """A point that may not have been checked or scored yet."""

    point: Array
    estimate: float  # of its objective; NaN if there is none


class Incumbent:
    """The best feasible decision so far. Every decision is checked here, and every proof is against `cutoff`.

    `check` cleans a point of rounding errors, or gives None if it is not feasible. `objective` gives its true value.
    `resolution` gives the difference that counts as none when the objective is exactly 0.
    """

    def __init__(
        self,
        check: Callable[[Array], Array | None],
        objective: Callable[[Array], float],
        resolution: Callable[[], float] = lambda: 0.0,
    ) -> None:
        self._check, self._objective, self._resolution = check, objective, cache(resolution)
        self._best = math.inf, np.zeros(0)
        self.held: Candidate | None = None  # neither checked nor scored

    @property
    def value(self) -> float:
        """Infinite until a feasible decision has been scored."""
        return self._best[0]

    @property
    def decision(self) -> Array:
        return self._best[1]

    def offer(self, point: Array, value: float | None = None) -> bool:
        """Keep `point` if it is feasible and the best so far. `value` is its objective, if that is known."""
        value = self._objective(point) if value is None else value
        if self.held and self.held.point is point:
            self.held = None
        if not value < self.value:
            return False
        decision = self._check(np.where(np.abs(point) < _VANISHING, 0.0, point))
        if decision is None:
            return False
        if not np.array_equal(decision, point):
            value = self._objective(decision)
        if value < self.value:
            self._best = value, decision.copy()
            return True
        return False

    def offer_on_a_tie(self, point: Array) -> None:
        """Keep `point` if it is feasible, and worse than the best so far by no more than rounding errors."""
        decision = self._check(point)
        if decision is not None and (value := self._objective(decision)) <= self.value + _TIE * abs(
            self.value
        ):
            self._best = value, decision.copy()

    def hold(self, point: Array, estimate: float = math.nan) -> None:
        """Remember `point` without the cost of scoring it, so that a stop has something to fall back on."""
        self.held = Candidate(point, estimate)

    def cutoff(self, tolerance: float) -> float:
        """A bound from this value up proves the incumbent to be within `tolerance`."""
        if self.value == math.inf:
            return self.value
        return self.value - (max(tolerance, CLOSED) * abs(self.value) or self._resolution())
