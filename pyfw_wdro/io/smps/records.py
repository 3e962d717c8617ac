"""The lines of a time or stoch file, which are headers of sections and records of data."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import ClassVar

from pyfw_wdro.errors import InputError
from pyfw_wdro.io.models.checks import shortened
from pyfw_wdro.io.models.file import model_text
from pyfw_wdro.io.models.mps import fixed_fields
from pyfw_wdro.io.smps.core import Core


class SectionedFile(ABC):
    """One pass over a file. A subclass reads its headers and records, and every fault gets the file and the line."""

    sections: ClassVar[Collection[str]]

    def __init__(self, path: Path, core: Core) -> None:
        self.path, self.core = path, core
        self.line = 1  # the line that a fault is reported at
        self.section = ""

    @abstractmethod
    def open(self, arguments: list[str]) -> None:
        """Start `self.section`, whose header has these further words."""

    @abstractmethod
    def record(self, fields: list[str]) -> None:
        """Read a line of data."""

    @contextmanager
    def located(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise type(error)(f"{self.path}, line {self.line}: {error}") from None

    def read_lines(self) -> None:
        lines = model_text(self.path).split("\n")
        split = fixed_fields if self.core.has_spaces_in_names else str.split
        with self.located():
            for number, line in enumerate(lines, 1):
                fields = [] if line.startswith("*") else split(line)
                if "$" in line or "*" in line:
                    fields = self._without_comment(fields)
                if not fields:
                    continue
                self.line = number
                if self.section == "ENDATA":
                    raise InputError(f"{shortened(line)!r} follows ENDATA, which must be the last line.")
                word = fields[0].upper()
                if (word in self.sections or word == "ENDATA") and self._is_header(line, fields):
                    self.section = word
                    self.open([each.upper() for each in fields[1:]])
                else:
                    self.record(fields)
            if self.section != "ENDATA":
                raise InputError("The last line, ENDATA, is missing. The file may have been cut short.")

    def malformed(self, fields: list[str], expected: str) -> InputError:
        return InputError(f"Expected {expected}, not {shortened(' '.join(fields))!r}.")

    def _is_header(self, line: str, fields: list[str]) -> bool:
        """Whether a line that begins with a section's name opens that section. A variable may have such a name."""
        return not line[0].isspace() or not self._is_name(fields[0])

    def _without_comment(self, fields: list[str]) -> list[str]:
        """A comment begins with $ in the place of any field, or with * in that of the first."""
        for index, field in enumerate(fields):
            if field.startswith("$" if index else ("$", "*")) and not self._is_name(field):
                return fields[:index]
        return fields

    def _is_name(self, word: str) -> bool:
        return word in self.core.plain.variables or word in self.core.plain.declared
