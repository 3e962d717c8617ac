"""A delimited text file, or a sheet of a workbook, as rows of cells."""

import csv
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from pyfw_wdro.errors import InputError
from pyfw_wdro.io.separator import SEPARATORS, separator_of
from pyfw_wdro.io.sheets import PARQUET, WORKBOOKS, read_parquet, read_sheets
from pyfw_wdro.io.text import read_text
from pyfw_wdro.scenarios.tabular.layout import Layout
from pyfw_wdro.spelling import cell_text

# Comments, Excel's line that names the separator, and the fences and rules of Markdown.
_NO_ROW = re.compile(r"# |##|sep=|```|[|+ :]*[-=]{3}[-=|+ :]*$")
_NO_ROW_STARTS = ("#", "sep=", "```", "|", "+", "--", "==", ":", " ")
_SAMPLED = 30  # lines, spread over the file, that show the separator


class Row(NamedTuple):
    line: int
    cells: list[str]  # trimmed, without the empty ones at the end


class Cells(ABC):
    """Iterates over the rows that hold something."""

    path: Path
    separator: str | None = None

    def __iter__(self) -> Iterator[Row]:
        return self.rows_from(1)

    def rows_from(self, first: int) -> Iterator[Row]:
        """The rows from this line on."""
        for line, cells in self._from(first):
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield Row(line, cells)

    @abstractmethod
    def _from(self, first: int) -> Iterator[tuple[int, list[str]]]: ...


class Grid(Cells):
    """A sheet of a workbook. Its `values` are numbers, dates and text, in rows of one length."""

    def __init__(self, path: Path, values: list[list[Any]]) -> None:
        margin = min(next((at for at, cell in enumerate(row) if cell != ""), len(row)) for row in values)
        self.path, self.values = path, [row[margin:] for row in values] if margin else values

    def _from(self, first: int) -> Iterator[tuple[int, list[str]]]:
        for line in range(first, len(self.values) + 1):
            yield line, list(map(cell_text, self.values[line - 1]))


class Delimited(Cells):
    """A text file. In its `lines`, those that are no row are empty; `comments` has them by their number."""

    separator: str

    def __init__(self, path: Path, separator: str | None) -> None:
        self.path, self.lines, self.comments = path, read_text(path).split("\n"), dict[int, str]()
        for at, line in enumerate(self.lines):
            if line.startswith(_NO_ROW_STARTS) and _NO_ROW.match(line):
                self.comments[at + 1], self.lines[at] = line, ""
        filled = [line for line in self.lines if line.strip(SEPARATORS + '"')]
        if not filled:
            raise InputError(f"{path} is empty.")
        self.separator = separator or separator_of(filled[:: 1 + len(filled) // _SAMPLED])
        if self.separator == " ":
            self.lines = [" ".join(line.split()) for line in self.lines]

    def split(self, text: str, line: int) -> list[str]:
        """The cells of one row of the file."""
        return next(self._split(iter([text]), line), (line, []))[1]

    def _from(self, first: int) -> Iterator[tuple[int, list[str]]]:
        return self._split((self.lines[at] + "\n" for at in range(first - 1, len(self.lines))), first)

    def _split(self, lines: Iterator[str], first: int) -> Iterator[tuple[int, list[str]]]:
        reader, line = csv.reader(lines, delimiter=self.separator, skipinitialspace=True), first
        try:
            for cells in reader:
                yield line, list(map(str.strip, cells))
                line = first + reader.line_num
        except csv.Error as error:
            raise InputError(f"{self.path}, line {line}: {error}. Is a quotation mark left open?") from None


def sheets_in(path: Path, layout: Layout | None = None) -> dict[str, Cells]:
    """The sheets of a workbook, by name. Any other file counts as one sheet."""
    if path.suffix.lower() in PARQUET:
        frame = read_parquet(path)
        values = frame.astype(object).where(frame.notna(), "").to_numpy().tolist()
        return {"": Grid(path, [list(frame.columns), *values])}
    if path.suffix.lower() in WORKBOOKS:
        return {name: Grid(path, values) for name, values in read_sheets(path).items()}
    return {"": Delimited(path, layout.separator if layout else None)}
