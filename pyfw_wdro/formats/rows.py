"""A delimited text file as rows of cells, whatever its separator."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator
from io import StringIO
from pathlib import Path
from typing import Any, NamedTuple

from pyfw_wdro.errors import InputError
from pyfw_wdro.formats.text import read_text

# A comma comes late because it is also a decimal mark, and a space last because labels hold spaces.
_SEPARATORS = "\t;|, "


class Row(NamedTuple):
    line: int
    cells: list[str]  # trimmed, without the empty ones at the end


class Rows:
    """Iterates over the rows that hold something. Lines that start with `# ` are comments."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lines = StringIO(read_text(path)).readlines()
        filled = [line for line in self._lines if line.strip(_SEPARATORS + '"\n') and not _is_remark(line)]
        if not filled:
            raise InputError(f"{path} is empty.")
        self.separator = next((mark for mark in _SEPARATORS if _splits(filled[-50:], mark)), "\t")

    def keep(self, first: int, end: int | None) -> None:
        """Forget the lines before `first`, and those from `end` on. Line numbers stay as they are."""
        self._lines = [""] * (first - 1) + self._lines[first - 1 : end and end - 1]

    def __iter__(self) -> Iterator[Row]:
        reader = _reader(("" if _is_remark(line) else line for line in self._lines), self.separator)
        try:
            for raw in reader:
                cells = [cell.strip() for cell in raw]
                while cells and not cells[-1]:
                    cells.pop()
                if cells:
                    yield Row(reader.line_num, cells)
        except csv.Error as error:
            raise InputError(f"{self.path}, line {reader.line_num}: {error}.") from None


def _is_remark(line: str) -> bool:
    return line.startswith(("# ", "##", "sep=", "```"))


def _reader(lines: Iterable[str], separator: str) -> Any:
    if separator == " ":
        lines = map(str.strip, lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _splits(lines: list[str], separator: str) -> bool:
    try:
        split = Counter(len(cells) > 1 for cells in _reader(lines, separator))
    except csv.Error:
        return False
    return split[True] >= max(1, split[False])
