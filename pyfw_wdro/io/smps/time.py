"""The time file of an SMPS program, which puts each variable and each row in a period."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from pyfw_wdro.arrays import Indices, Mask
from pyfw_wdro.errors import InputError, UnsupportedError
from pyfw_wdro.io.smps.core import Core
from pyfw_wdro.io.smps.records import SectionedFile


class Periods(NamedTuple):
    names: list[str]  # of the two periods
    first_variables: Indices
    is_first_row: Mask


def read_time(path: Path, core: Core) -> Periods:
    file = _TimeFile(path, core)
    file.read_lines()
    with file.located():
        return file.periods()


class _TimeFile(SectionedFile):
    """The implicit form names the first variable and row of each period. The explicit form lists them all."""

    sections = frozenset({"TIME", "NAME", "PERIODS", "ROWS", "COLUMNS"})

    def __init__(self, path: Path, core: Core) -> None:
        super().__init__(path, core)
        self._names: list[str] = []
        self._starts: list[int] = []  # each period's first variable, in the implicit form
        # The period of each variable and row, or -1; and the line that gave each row its period.
        self._of_variable = np.full(len(core.statement.variables), -1)
        self._of_row = np.full(len(core.statement.rows), -1)
        self._row_lines = np.zeros(len(core.statement.rows), int)

    def open(self, arguments: list[str]) -> None:
        # The word after PERIODS varies from writer to writer. The records themselves show the form.
        if self.section in ("ROWS", "COLUMNS") and self._starts:
            raise InputError(
                f"PERIODS has already said where each period starts, so {self.section} cannot follow."
            )

    def record(self, fields: list[str]) -> None:
        if self.section == "PERIODS":
            self._period(fields)
        elif self.section in ("ROWS", "COLUMNS"):
            self._member(fields)
        else:
            raise self.malformed(fields, "the section PERIODS of a time file")

    def _period(self, fields: list[str]) -> None:
        expected = (3,) if self._starts else (1,) if self._names else (1, 3)
        if len(fields) not in expected:
            raise self.malformed(fields, "a variable, a row and a period; or a period alone on every line")
        if fields[-1] in self._names:
            raise InputError(f"A second period is named {fields[-1]!r}.")
        if len(self._names) == 2:
            raise UnsupportedError(
                f"{fields[-1]!r} is a third period. Only programs of two stages can be read, and not more."
            )
        if len(fields) == 3:
            self._start(fields[0], fields[1])
        self._names.append(fields[-1])

    def _start(self, variable: str, row: str) -> None:
        """The new period has everything from these two on, in the order of the core file."""
        column, period = self.core.variable(variable), len(self._names)
        self.core.row(row)
        if not period and column:
            first = self.core.statement.variables[0]
            raise InputError(
                f"The first period must start at the core's first variable, {first!r}, not {variable!r}."
            )
        if period and not column:
            raise InputError(f"The second period starts at {variable!r}, which leaves the first no variable.")
        declared = self.core.plain.declared
        following = list(declared.values())[list(declared).index(row) if period else 0 :]
        self._of_row[[each for each in following if each >= 0]] = period
        self._of_variable[column:] = period
        self._row_lines[:] = self.line
        self._starts.append(column)

    def _member(self, fields: list[str]) -> None:
        if len(fields) != 2:
            raise self.malformed(fields, "a name and its period")
        name, period = fields
        if period not in self._names:
            raise InputError(f"The period {period!r} is not declared in PERIODS.")
        is_row = self.section == "ROWS"
        periods, place = (
            (self._of_row, self.core.row(name)) if is_row else (self._of_variable, self.core.variable(name))
        )
        if place < 0:  # an N row limits nothing, so its period does not matter
            return
        if periods[place] >= 0:
            raise InputError(f"{name!r} is given a period twice.")
        periods[place] = self._names.index(period)
        if is_row:
            self._row_lines[place] = self.line

    def periods(self) -> Periods:
        statement = self.core.statement
        if len(self._names) < 2:
            raise InputError(f"A two-stage program has two periods, and this file has {len(self._names)}.")
        for kind, names, periods in (
            ("variable", statement.variables, self._of_variable),
            ("row", statement.rows, self._of_row),
        ):
            if (periods < 0).any():
                raise InputError(f"The {kind} {names[int(periods.argmin())]!r} has been given no period.")
        for period, name in enumerate(self._names):
            if period not in self._of_variable:
                raise InputError(f"The period {name!r} has no variable.")
        matrix = statement.formulation.matrix
        for entry in np.flatnonzero(self._of_row[matrix.row] < self._of_variable[matrix.column])[:1]:
            row, variable = matrix.row[entry], matrix.column[entry]
            self.line = int(self._row_lines[row])
            raise InputError(
                f"The row {statement.rows[row]!r} is in the first period, but holds {statement.variables[variable]!r} "
                "of the second. Put it in the second period."
            )
        return Periods(self._names, np.flatnonzero(self._of_variable == 0), self._of_row == 0)
