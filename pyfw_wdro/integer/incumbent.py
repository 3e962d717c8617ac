"""The vertices that a run visits, and the best member seen so far."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from pyfw_wdro.arrays import Array

_POOL_BYTES = 2**25


class Pool:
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


class Incumbent:
    def __init__(self, measure: Callable[[Array], float]) -> None:
        self._best, self._measure = (math.inf, np.zeros(0)), measure

    def hold(self, member: Array) -> None:
        """Start from `member` unmeasured, so that a stop has a decision to return."""
        self._best = math.inf, member

    @property
    def held(self) -> bool:
        return len(self.decision) > 0

    @property
    def value(self) -> float:
        """Infinite until a member has been measured."""
        return self._best[0]

    @property
    def decision(self) -> Array:
        return self._best[1]

    def offer(self, member: Array) -> bool:
        return self.accept(member, self._measure(member))

    def accept(self, member: Array, value: float) -> bool:
        """Keep `member`, whose `value` is known, if it is the best so far."""
        better = value < self.value
        if better:
            self._best = value, member.copy()
        return better
