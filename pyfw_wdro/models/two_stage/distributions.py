"""A program's own scenarios: a table, or independent random parts as a stoch file states them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from pyfw_wdro.arrays import Array, Indices
from pyfw_wdro.errors import InputError, UnsupportedError
from pyfw_wdro.memory import check_memory
from pyfw_wdro.models.linear.headings import Meaning
from pyfw_wdro.scenarios.shards import Shards
from pyfw_wdro.scenarios.table import Table

# Beyond this many scenarios, a sample gives nearly the same decision in a small share of the time.
MOST_LISTED = 100_000
_SAMPLE = "Draw some with program.sample(count), and pass them to problem(); or use --samples COUNT."

# Each draws `count` numbers from its two parameters, which are in the order of an SMPS file.
LAWS: dict[str, Callable[[np.random.Generator, float, float, int], Array]] = {
    "UNIFORM": lambda generator, low, high, count: generator.uniform(low, high, count),
    "NORMAL": lambda generator, mean, variance, count: generator.normal(mean, math.sqrt(variance), count),
}


class Distribution(Protocol):
    """Scenarios of D numbers, each of which has a meaning in the model and a heading."""

    @property
    def meanings(self) -> tuple[Meaning, ...]: ...

    @property
    def names(self) -> tuple[str, ...]: ...

    @property
    def count(self) -> int | None:
        """How many scenarios there are, or None if some number is continuous."""

    @property
    def listed(self) -> tuple[Table | Shards, Array | None]:
        """All the scenarios, and their probabilities unless those are equal."""

    def sample(self, count: int, generator: np.random.Generator) -> Array:
        """Independent draws, of shape (count, D)."""


@dataclass(frozen=True, eq=False)
class Observed:
    """The rows of a user's table."""

    meanings: tuple[Meaning, ...]
    names: tuple[str, ...]
    table: Table | Shards
    weights: Array | None

    @property
    def count(self) -> int:
        return len(self.table)

    @property
    def listed(self) -> tuple[Table | Shards, Array | None]:
        return self.table, self.weights

    def sample(self, count: int, generator: np.random.Generator) -> Array:
        if not isinstance(self.table, Table):
            raise UnsupportedError("Sharded scenarios stay on their workers, so they cannot be sampled here.")
        probabilities = None if self.weights is None else self.weights / self.weights.sum()
        return self.table.values[generator.choice(self.count, count, p=probabilities)]


@dataclass(frozen=True, eq=False)
class Discrete:
    """Some numbers that take one of K realisations together."""

    columns: Indices  # (d,)
    values: Array  # (K, d)
    probabilities: Array  # (K,), which sum to 1

    def draw(self, count: int, generator: np.random.Generator) -> Array:
        chosen = self.probabilities.cumsum()[:-1].searchsorted(generator.random(count), side="right")
        return self.values[chosen]


@dataclass(frozen=True, eq=False)
class Continuous:
    """One number, which is `offset + factor` times a draw from one of `LAWS`."""

    columns: Indices  # (1,)
    law: str
    parameters: tuple[float, float]
    offset: float
    factor: float

    def draw(self, count: int, generator: np.random.Generator) -> Array:
        return self.offset + self.factor * LAWS[self.law](generator, *self.parameters, count)[:, None]


@dataclass(frozen=True, eq=False)
class Independent:
    """The product of independent parts. Each number belongs to one of them."""

    meanings: tuple[Meaning, ...]
    names: tuple[str, ...]
    parts: Sequence[Discrete | Continuous]

    @cached_property
    def count(self) -> int | None:
        if len(self._discrete) < len(self.parts):
            return None
        return math.prod(len(part.values) for part in self._discrete)

    @cached_property
    def listed(self) -> tuple[Table, Array | None]:
        count = self.count
        if count is None:
            raise InputError(
                f"This program has a continuous distribution, so it has no list of scenarios. {_SAMPLE}"
            )
        # The scenarios of a single part are already listed in the file.
        if count > MOST_LISTED and len(self.parts) > 1:
            raise InputError(
                f"This program has {count_text(count)} scenarios, and at most {MOST_LISTED:,} are listed. {_SAMPLE}"
            )
        check_memory("Listing the scenarios", count * len(self.names), _SAMPLE)
        values, weights, period = np.empty((count, len(self.names))), np.ones(count), count
        for part in self._discrete:
            period //= len(part.values)
            chosen = np.arange(count) // period % len(part.values)
            values[:, part.columns] = part.values[chosen]
            weights *= part.probabilities[chosen]
        # The rows have no time order, and a list is often sorted. Folds follow `order`, so they get a random one.
        order = np.random.default_rng(0).permutation(count)
        return Table(values, self.names, order=order), weights if np.ptp(weights) else None

    def sample(self, count: int, generator: np.random.Generator) -> Array:
        values = np.empty((count, len(self.names)))
        for part in self.parts:
            values[:, part.columns] = part.draw(count, generator)
        return values

    @property
    def _discrete(self) -> list[Discrete]:
        return [part for part in self.parts if isinstance(part, Discrete)]


def count_text(count: int) -> str:
    """A number of scenarios, which may be too large for a float."""
    return f"{count:,}" if count < 10**12 else f"about 10^{math.log10(count):.0f}"
