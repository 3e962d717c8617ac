"""The realisations of one discrete part of a stoch file: an independent number, a block, or the scenarios."""

import math
from dataclasses import dataclass, field

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.errors import InputError
from pyfw_wdro.io.models.plain import number
from pyfw_wdro.io.smps.entries import Entries
from pyfw_wdro.memory import check_memory
from pyfw_wdro.models.two_stage.distributions import Discrete

_NEGLIGIBLE = 1e-4  # an error in the sum of probabilities that passes however they are written
_MOST_ROUNDING = 0.0101  # three times 0.33 passes, and three times 0.3 does not


@dataclass(eq=False)
class Outcomes:
    name: str  # as a message calls the part
    line: int  # of its first realisation
    columns: dict[int, int] = field(default_factory=dict)  # the place in the part of each of its numbers
    # For each realisation: the numbers that it lists by their place, and the realisation that has the others.
    changes: list[dict[int, float]] = field(default_factory=list)
    parents: list[int | None] = field(default_factory=list)  # None is the core
    _probabilities: list[float] = field(default_factory=list)
    _written: set[str] = field(default_factory=set)

    def add(self, probability: str, parent: int | None) -> None:
        """Start a realisation."""
        value = number(probability)
        if not 0 <= value <= 1:
            raise InputError(f"A probability lies from 0 to 1, and {probability} does not.")
        self._probabilities.append(value)
        self._written.add(probability)
        self.changes.append({})
        self.parents.append(parent)

    def finished(self, entries: Entries) -> Discrete:
        columns = np.array(list(self.columns), int)
        check_memory(f"Reading {self.name}", len(self.changes) * len(columns), "List fewer scenarios.")
        stated, values = np.array(entries.stated)[columns], np.empty((len(self.changes), len(columns)))
        for row, (changes, parent) in enumerate(zip(self.changes, self.parents, strict=True)):
            values[row] = stated if parent is None else values[parent]
            values[row, list(changes)] = list(changes.values())
        for row, place in np.argwhere(~np.isfinite(values))[:1]:
            raise InputError(
                f"Realisation {row + 1} of {self.name} has no finite number for {entries.described(columns[place])}. "
                "Give it one there, or in the core file."
            )
        return Discrete(columns, values, self._normalised())

    def _normalised(self) -> Array:
        """The probabilities, whose sum may miss 1 by what rounding to their written digits explains."""
        probabilities, total = np.array(self._probabilities), math.fsum(self._probabilities)
        digits = max(map(_decimal_places, self._written))
        rounding = 0.499 * len(probabilities) * 10.0 ** -max(digits, 0)
        # A sum that lacks as much as a whole realisation more likely lacks a line.
        realisation = max(probabilities.min() / 2, _MOST_ROUNDING / 5)
        if abs(total - 1) > max(_NEGLIGIBLE, min(rounding, realisation, _MOST_ROUNDING)):
            raise InputError(f"The probabilities of {self.name} sum to {total:.8g}, and not to 1.")
        return probabilities / total


def _decimal_places(word: str) -> float:
    """The place of the last written digit after the point: 2 for 0.25, and 4 for 2.5E-3."""
    mantissa, _, exponent = word.upper().replace("D", "E").partition("E")
    return len(mantissa.partition(".")[2]) - float(exponent or 0)
