"""A delimited text file, or a sheet of a workbook, as rows of cells."""

import csv
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from pyfw_wdro.errors import InputError
from pyfw_wdro.io.separator import SEPARATORS, separator_of
from pyfw_wdro.io.sheets import PARQUET, WORKBOOKS, read_parquet, read_sheets
from pyfw_wdro.io.text import read_text
from pyfw_wdro.scenarios.tabular.layout import Layout
from pyfw_wdro.spelling import cell_text

# Comments, Excel's line that names the separator, and the fences and rules of Markdown.
_NO_ROW = re.compile(rb"^(?:(?:# |##|sep=|```).*|[|+ :]*[-=]{3}[-=|+ :]*)$", re.MULTILINE)
# A search for those takes long, and one for a single character does not.
_NO_ROW_MARKS = (b"#", b"=", b"`")
_START = 2**14  # bytes at the start of a file or a line that show enough of it
_FILLED = f'[^{SEPARATORS}"\n]'.encode()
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
    """A text file. Its lines that are no row count as empty."""

    separator: str

    def __init__(self, path: Path, separator: str | None) -> None:
        self.path, self._original = path, read_text(path).encode()
        is_plain = (
            not any(mark in self._original for mark in _NO_ROW_MARKS)
            and b"---" not in self._original[:_START]
        )
        self._content = self._original if is_plain else _NO_ROW.sub(b"", self._original)
        if not re.search(_FILLED, self._content):
            raise InputError(f"{path} is empty.")
        self.separator = separator or separator_of(self._sample())
        if self.separator == " ":
            self._content = b"\n".join(b" ".join(line.split()) for line in BytesIO(self._content))
        elif b'"' in self._content and b' "' in self._content:
            # Arrow would take a quotation mark after a space as part of the cell.
            after_space = b"(?m)(^|" + re.escape(self.separator.encode()) + b') +"'
            self._content = re.sub(after_space, rb'\1"', self._content)

    @property
    def has_quotes(self) -> bool:
        return b'"' in self._content

    @property
    def line_count(self) -> int:
        return self._content.count(b"\n") + 1

    def content(self, first: int, end: int | None) -> memoryview:
        """The lines from `first` up to `end` in UTF-8, without a copy."""
        return memoryview(self._content)[self._offset(first) : end and self._offset(end)]

    def line(self, number: int) -> str:
        """A line as the file has it, even if it is a comment."""
        return next(islice(BytesIO(self._original), number - 1, None), b"").decode().strip()

    def _offset(self, line: int) -> int:
        return sum(map(len, islice(BytesIO(self._content), line - 1)))

    def _sample(self) -> list[str]:
        """Some lines that hold something, spread over the file."""
        content = self._content
        if len(content) < _START:
            lines = content.splitlines()
        else:
            offsets = range(0, len(content), len(content) // _SAMPLED)
            starts = sorted({content.rfind(b"\n", 0, offset) + 1 for offset in offsets})
            lines = [content[start : start + _START].partition(b"\n")[0] for start in starts]
        filled = [line.decode(errors="ignore") for line in lines if re.search(_FILLED, line)]
        return filled[:: 1 + len(filled) // _SAMPLED]

    def split(self, text: str, line: int) -> list[str]:
        """The cells of one row of the file."""
        return next(self._split(iter([text]), line), (line, []))[1]

    def _from(self, first: int) -> Iterator[tuple[int, list[str]]]:
        return self._split(map(bytes.decode, islice(BytesIO(self._content), first - 1, None)), first)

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
        if any(frame.index.names):  # as osmnx keeps the nodes of its edges
            frame = frame.reset_index(allow_duplicates=True)
        values = frame.astype(object).where(frame.notna(), "").to_numpy().tolist()
        return {"": Grid(path, [list(frame.columns), *values])}
    if path.suffix.lower() in WORKBOOKS:
        return {name: Grid(path, values) for name, values in read_sheets(path).items()}
    return {"": Delimited(path, layout.separator if layout else None)}
