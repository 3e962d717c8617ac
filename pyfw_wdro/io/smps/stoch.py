"""The stoch file of an SMPS program, which gives the distribution of the numbers that vary."""

from pathlib import Path

import numpy as np

from pyfw_wdro.errors import InputError, UnsupportedError
from pyfw_wdro.io.models.checks import INFINITE
from pyfw_wdro.io.models.plain import number
from pyfw_wdro.io.smps.core import Core
from pyfw_wdro.io.smps.entries import Entries
from pyfw_wdro.io.smps.outcomes import Outcomes
from pyfw_wdro.io.smps.records import SectionedFile
from pyfw_wdro.io.smps.time import Periods
from pyfw_wdro.models.two_stage.distributions import LAWS, Continuous, Independent

_READ = ("INDEP", "BLOCKS", "SCENARIOS")
_REFUSED = ("NODES", "DISTRIB", "SIMPLE", "ROBUST", "PLINQUAD", "CHANCE", "ICC")
_MODIFIERS = ("REPLACE", "ADD", "MULTIPLY")


def read_stoch(path: Path, core: Core, periods: Periods) -> Independent:
    file = _StochFile(path, core, periods)
    file.read_lines()
    with file.located():
        return file.distribution()


def _finite(word: str) -> float:
    if abs(value := number(word)) >= INFINITE:
        raise InputError(f"{word} stands for infinity, and a random number must be finite.")
    return value + 0.0  # NumPy takes a spread of -0 for a negative one


class _StochFile(SectionedFile):
    """Each number of INDEP, each block, and the scenarios together are parts that are independent of each other."""

    sections = frozenset({"STOCH", "NAME", *_READ, *_REFUSED})

    def __init__(self, path: Path, core: Core, periods: Periods) -> None:
        super().__init__(path, core)
        self._periods, self._entries = periods.names, Entries(core, periods)
        self._law, self._modifier = "DISCRETE", "REPLACE"  # of the section
        self._parts: dict[tuple[str, str | int], Outcomes] = {}  # by section, and by block or column
        self._continuous: list[Continuous] = []
        self._first_lines: dict[int, int] = {}  # on which each column joined its part
        self._scenarios: dict[str, int] = {}
        self._current: Outcomes | None = None  # the part whose latest realisation is being read

    def open(self, arguments: list[str]) -> None:
        self._current = None
        if self.section in _REFUSED:
            raise UnsupportedError(
                f"A {self.section} section cannot be read. Use INDEP, BLOCKS or SCENARIOS."
            )
        if self.section not in _READ:
            return
        self._modifier = arguments.pop() if arguments and arguments[-1] in _MODIFIERS else "REPLACE"
        self._law = " ".join(arguments) or "DISCRETE"
        laws = ["DISCRETE", *(LAWS if self.section == "INDEP" else ())]
        if self._law not in laws:
            raise UnsupportedError(
                f"{self.section} {self._law} cannot be read. That section takes {', '.join(laws)}, and then perhaps "
                "REPLACE, ADD or MULTIPLY. Other distributions can be passed as a table of draws."
            )

    def record(self, fields: list[str]) -> None:
        if self.section == "INDEP":
            self._independent(fields)
        elif self.section not in _READ:
            raise self.malformed(fields, "the section INDEP, BLOCKS or SCENARIOS of a stoch file")
        elif fields[0].upper() != self.section[:2] or not self._entries.has_code(fields):
            self._changes(fields)
        elif self.section == "BLOCKS":
            self._block(fields)
        else:
            self._scenario(fields)

    def _independent(self, fields: list[str]) -> None:
        """One realisation of a number with its probability, or the two parameters of its law."""
        last = "probability" if self._law == "DISCRETE" else "second parameter"
        expected = f"a variable or RHS, a row, a number, perhaps the period, and the {last}"
        if len(fields) < 4:
            raise self.malformed(fields, expected)
        if self._entries.is_bound(fields):
            column, rest = self._entries.bound(fields)
        else:
            column, rest = self._entries.cell(fields[0], fields[1]), fields[2:]
        if len(rest) not in (2, 3):
            raise self.malformed(fields, expected)
        self._check_period(rest[1:-1])
        if self._law != "DISCRETE":
            self._add_continuous(column, _finite(rest[0]), _finite(rest[-1]))
            return
        if ("INDEP", column) not in self._parts:
            self._parts["INDEP", column] = Outcomes(self._entries.described(column), self.line)
        part = self._parts["INDEP", column]
        part.add(rest[-1], None)
        self._set(part, column, rest[0])

    def _add_continuous(self, column: int, first: float, second: float) -> None:
        if self._law == "UNIFORM" and first > second:
            raise InputError(f"The lower end {first:g} is above the upper end {second:g}.")
        if self._law == "NORMAL" and second < 0:
            raise InputError(f"The variance {second:g} is negative.")
        self._claim(column)
        offset, factor = self._entries.modification(column, self._modifier)
        self._continuous.append(Continuous(np.array([column]), self._law, (first, second), offset, factor))

    def _block(self, fields: list[str]) -> None:
        """A later realisation of a block lists only what differs from its first."""
        if len(fields) not in (3, 4):
            raise self.malformed(fields, "BL, the block's name, perhaps the period, and a probability")
        self._check_period(fields[2:-1])
        part = self._parts.setdefault(("BLOCKS", fields[1]), Outcomes(f"the block {fields[1]!r}", self.line))
        part.add(fields[-1], 0 if part.changes else None)
        self._current = part

    def _scenario(self, fields: list[str]) -> None:
        """A scenario lists only what differs from its parent, which is the core if it is ROOT."""
        if len(fields) not in (4, 5):
            raise self.malformed(
                fields, "SC, the scenario's name, its parent, a probability, and perhaps the period"
            )
        name, parent = (each.strip("'") for each in fields[1:3])
        if name in self._scenarios:
            raise InputError(f"A second scenario is named {name!r}.")
        if parent not in self._scenarios and parent.upper() != "ROOT":
            raise InputError(f"The parent {parent!r} is neither ROOT nor an earlier scenario.")
        # A scenario that starts at the root may be said to start in the first period.
        if parent in self._scenarios or fields[4:] != self._periods[:1]:
            self._check_period(fields[4:])
        part = self._parts.setdefault(("SCENARIOS", ""), Outcomes("the scenarios", self.line))
        part.add(fields[3], self._scenarios.get(parent))
        self._scenarios[name], self._current = len(self._scenarios), part

    def _changes(self, fields: list[str]) -> None:
        """Some numbers of the latest realisation of a block or of the latest scenario."""
        if self._current is None:
            raise self.malformed(fields, f"a line that begins with {self.section[:2]}")
        if self._entries.is_bound(fields):
            column, rest = self._entries.bound(fields)
            if len(rest) != 1:
                raise self.malformed(fields, "a type such as UP, a set's name, a variable and a number")
            self._set(self._current, column, rest[0])
        elif len(fields) in (3, 5):
            for at in range(1, len(fields), 2):
                self._set(self._current, self._entries.cell(fields[0], fields[at]), fields[at + 1])
        else:
            raise self.malformed(fields, "a variable or RHS, and one or two pairs of a row and a number")

    def _set(self, part: Outcomes, column: int, word: str) -> None:
        """Give a number its value in the latest realisation of `part`."""
        if column not in part.columns:
            if self.section == "BLOCKS" and len(part.changes) > 1:
                raise InputError(
                    f"The first realisation of {part.name} must list all its numbers, and lacks "
                    f"{self._entries.described(column)}."
                )
            self._claim(column)
            part.columns[column] = len(part.columns)
        changes, place, value = part.changes[-1], part.columns[column], _finite(word)
        if place in changes:
            raise InputError(f"This realisation already has {self._entries.described(column)}.")
        offset, factor = self._entries.modification(column, self._modifier)
        changes[place] = offset + factor * value

    def _claim(self, column: int) -> None:
        if column in self._first_lines:
            raise InputError(
                f"Line {self._first_lines[column]} has already given {self._entries.described(column)} a distribution."
            )
        self._first_lines[column] = self.line

    def _check_period(self, given: list[str]) -> None:
        """`given` holds the period in which a number becomes known, or nothing."""
        first, second = self._periods
        if given == [first]:
            raise InputError(
                f"Nothing can be random in the first period, {first!r}. The second is {second!r}."
            )
        if given and given != [second]:
            raise InputError(f"The time file has no period {given[0]!r}. Its second is {second!r}.")

    def distribution(self) -> Independent:
        if not self._entries.columns:
            raise InputError("The file makes no number random.")
        discrete = []
        for part in self._parts.values():
            self.line = part.line
            discrete.append(part.finished(self._entries))
        return Independent(
            tuple(self._entries.columns), self._entries.names(), [*discrete, *self._continuous]
        )
