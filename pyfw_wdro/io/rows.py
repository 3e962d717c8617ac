"""A sheet, or a delimited text file whatever its separator, as rows of cells."""

import csv
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from io import StringIO
from pathlib import Path
from typing import Any, NamedTuple

from pyfw_wdro.errors import InputError
from pyfw_wdro.io.sheets import PARQUET, WORKBOOKS, Grid, cell_text, read_parquet, read_sheets
from pyfw_wdro.io.text import read_text

# A comma comes late because it is also a decimal mark, and a space last because labels hold spaces.
_SEPARATORS = "\t;|, "


class Row(NamedTuple):
    line: int
    cells: list[str]  # trimmed, without the empty ones at the end


class Cells:
    """Iterates over the rows that hold something. In text, lines that start with `# ` are comments."""

    def __init__(self, path: Path, grid: Grid | None = None) -> None:
        self.path, self._grid, self.separator = path, grid, "\t"
        self._first, self._end = 1, math.inf
        if grid is None:
            self._lines = StringIO(read_text(path)).readlines()
            filled = [
                line for line in self._lines if line.strip(_SEPARATORS + '"\n') and not _is_comment(line)
            ]
            if not filled:
                raise InputError(f"{path} is empty.")
            self.separator = next((mark for mark in _SEPARATORS if _splits(filled[-50:], mark)), "\t")

    def keep(self, first: int, end: int | None) -> None:
        """Forget the lines before `first`, and those from `end` on. Line numbers stay as they are."""
        self._first, self._end = first, end or math.inf

    def __iter__(self) -> Iterator[Row]:
        for line, cells in self._split() if self._grid is None else enumerate(map(list, self._grid), 1):
            while cells and not cells[-1]:
                cells.pop()
            if cells and self._first <= line < self._end:
                yield Row(line, cells)

    def _split(self) -> Iterator[tuple[int, list[str]]]:
        reader = _reader(("" if _is_comment(line) else line for line in self._lines), self.separator)
        try:
            for raw in reader:
                yield reader.line_num, [cell.strip() for cell in raw]
        except csv.Error as error:
            raise InputError(f"{self.path}, line {reader.line_num}: {error}.") from None


def sheets_in(path: Path) -> dict[str, Cells]:
    """The sheets of a workbook, by name. Any other file counts as one sheet."""
    if path.suffix.lower() in PARQUET:
        frame = read_parquet(path)
        grid = [list(frame.columns), *frame.astype(object).where(frame.notna(), None).to_numpy().tolist()]
        return {"": Cells(path, [list(map(cell_text, row)) for row in grid])}
    if path.suffix.lower() not in WORKBOOKS:
        return {"": Cells(path)}
    return {name: Cells(path, _without_margin(grid)) for name, grid in read_sheets(path).items()}


def _without_margin(grid: Grid) -> Grid:
    margin = min(next((at for at, cell in enumerate(row) if cell), len(row)) for row in grid)
    return [row[margin:] for row in grid] if margin else grid


def _is_comment(line: str) -> bool:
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
