"""All the rows of a file from some line on, as columns. Arrow splits a text file."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from pyfw_wdro.arrays import Indices
from pyfw_wdro.errors import InputError
from pyfw_wdro.io.rows import Cells, Delimited, Grid
from pyfw_wdro.io.tables.top import Top
from pyfw_wdro.memory import check_memory
from pyfw_wdro.scenarios.tabular.numbers import is_plain, mark_shown_by
from pyfw_wdro.scenarios.tabular.sheet import Column, Sheet, column_of
from pyfw_wdro.scenarios.tabular.words import is_label

_CHUNK = 2**24  # bytes that Arrow splits at a time; each chunk costs a little for each column
_ROWS_IN_CHUNK = 64  # at least, in a very wide table
_ENOUGH_CELLS = 10  # to take a line within a quoted cell for a row


class Block(NamedTuple):
    sheet: Sheet  # with its empty rows
    overlong: dict[int, int]  # for each line that has more cells than the sheet has columns, how many


def block_of(
    cells: Cells, top: Top, headings: Sequence[Hashable] | None, lines: slice, decimal: str | None
) -> Block:
    """The rows on these `lines`, under the `headings`. A column beyond the last of those has the heading ''."""
    if isinstance(cells, Grid):
        rows = cells.values[lines.start - 1 : lines.stop and lines.stop - 1]
        columns = list(map(column_of, _padded(headings, len(rows[0])), zip(*rows, strict=True)))
        return Block(Sheet(columns, lines.start + np.arange(len(rows))), {})
    assert isinstance(cells, Delimited)
    content, usual = cells.content(lines.start, lines.stop), cells.line(top.usual.line)
    # A spreadsheet ends each line with as many separators as the widest needs.
    width = max(len(headings or ()), top.width, len(cells.split(usual, top.usual.line)))
    check_memory(f"Reading {cells.path}", 3 * width * cells.line_count, "A table may be larger as .npy.")
    names = _padded(headings, width)
    # Without quotes, no cell between commas can hold a decimal comma.
    is_point = cells.separator == "," and not cells.has_quotes
    mark = decimal or ("." if is_point else mark_shown_by(top.usual.cells[top.margin + 1 :]))
    numeric = [
        place
        for place, cell in enumerate(top.usual.cells)
        if mark and place > top.margin and is_plain(cell, mark) and not is_label(names[place])
    ]
    chunk = max(_CHUNK, _ROWS_IN_CHUNK * len(usual))
    try:
        table, ragged = _split(content, cells, width, numeric, mark, chunk)
    except InputError:
        # Some cell of those columns is no plain number. As text, it can be read in its style, or be named.
        table, ragged = _split(content, cells, width, [], None, len(content) + 1)
    others = {row: cells.split(text, lines.start + row) for row, text in ragged.items()}
    count = table.num_rows + len(others)
    columns = list(map(_column, names, table.columns))
    if others:
        columns = _with_rows(columns, others, count)
    if cells.has_quotes:
        _check_quotes(columns, cells.separator, lines.start, top.width)
    overlong = {lines.start + row: len(own) for row, own in others.items() if any(own[width:])}
    shown = mark if any(column.stored is not None for column in columns) else None
    return Block(Sheet(columns, lines.start + np.arange(count), cells.separator, shown), overlong)


def _padded(headings: Sequence[Hashable] | None, width: int) -> list[Hashable | None]:
    return [None] * width if headings is None else [*headings, *[""] * (width - len(headings))]


def _split(
    content: memoryview, cells: Delimited, width: int, numeric: list[int], mark: str | None, chunk: int
) -> tuple[Any, dict[int, str]]:
    """An Arrow table of the rows that have `width` cells, and the text of each other row by its place from 0."""
    ragged: dict[int, str] = {}

    def put_by(row: Any) -> str:
        ragged[row.number - 1] = row.text
        return "skip"

    names = list(map(str, range(width)))
    types = dict.fromkeys(names, pa.string()) | dict.fromkeys(map(str, numeric), pa.float64())
    try:
        table = csv.read_csv(
            pa.py_buffer(content),
            # Only a single thread knows the number of a ragged row.
            csv.ReadOptions(use_threads=False, block_size=chunk, column_names=names),
            csv.ParseOptions(
                delimiter=cells.separator,
                newlines_in_values=cells.has_quotes,
                ignore_empty_lines=False,
                invalid_row_handler=put_by,
            ),
            csv.ConvertOptions(
                check_utf8=False,
                column_types=types,
                null_values=[""],
                strings_can_be_null=True,
                decimal_point=mark or ".",
            ),
        )
    except pa.ArrowException as error:
        raise InputError(f"The rows cannot be split into cells: {error}") from None
    return table, ragged


def _check_quotes(columns: list[Column], separator: str, first: int, width: int) -> None:
    """Refuse a cell that holds whole rows of the table, as it does after a quotation mark that is never closed."""
    mark = rf"\x{ord(separator):02x}"
    further_row = rf"\n(?:[^\n{mark}]*{mark}){{{min(width - 1, _ENOUGH_CELLS)}}}"
    for text in (column.text for column in columns if column.text is not None):
        if pc.any(pc.match_substring(text, "\n")).as_py():
            row = pc.index(pc.match_substring_regex(text, further_row), True).as_py()
            if row >= 0:
                raise InputError(
                    f"line {first + row} opens a quotation mark that takes in the rows below. Close it."
                )


def _column(heading: Hashable | None, cells: Any) -> Column:
    if cells.type == pa.string():
        return Column(heading, text=cells.combine_chunks())
    return Column(heading, cells.to_numpy())


def _with_rows(columns: list[Column], others: dict[int, list[str]], count: int) -> list[Column]:
    """`columns`, with the cells of the `others` put in at their rows."""
    is_other = np.isin(np.arange(count), list(others))
    own: Indices = np.where(is_other, -1, np.cumsum(~is_other) - 1)
    theirs: Indices = np.where(is_other, np.cumsum(is_other) - 1, -1)
    merged = []
    for place, column in enumerate(columns):
        cells = ["".join(row[place : place + 1]) or None for row in others.values()]
        column = column.take(own) if len(column) else Column(column.heading, np.full(count, np.nan))
        if any(cells):
            text = Column(None, text=pa.array(cells, pa.string())).take(theirs).text
            column = Column(
                column.heading, column.stored, text if column.text is None else column.text.fill_null(text)
            )
        merged.append(column)
    return merged
