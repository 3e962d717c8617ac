"""All the rows of a file from some line on, as columns. Arrow splits a text file."""

import re
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import csv

from pyfw_wdro.errors import InputError
from pyfw_wdro.io.rows import Cells, Delimited, Grid
from pyfw_wdro.memory import check_memory
from pyfw_wdro.scenarios.tabular.sheet import Column, Sheet, column_of


class Block(NamedTuple):
    sheet: Sheet  # without headings, and with its empty rows
    overlong: dict[int, int]  # for each line that has more cells than the sheet has columns, how many


def block_of(cells: Cells, first: int, end: int | None, width: int) -> Block:
    """The lines from `first` up to `end`, in at least `width` columns."""
    if isinstance(cells, Grid):
        rows = cells.values[first - 1 : end and end - 1]
        columns = [column_of(None, values) for values in zip(*rows, strict=True)]
        return Block(Sheet(columns, first + np.arange(len(rows))), {})
    assert isinstance(cells, Delimited)
    lines = cells.lines[first - 1 : end and end - 1]
    while not lines[-1]:
        lines.pop()
    # A spreadsheet ends each line with as many separators as the widest needs.
    width = max(width, len(cells.split(lines[0], first)))
    check_memory(
        f"Reading {cells.path}", 5 * width * len(lines), "A table of scenarios may be larger as .npy."
    )
    texts, ragged = _split(cells, "\n".join(lines), width)
    count = len(texts[0]) + len(ragged)
    others = {first + row: cells.split(text, first + row) for row, text in ragged.items()}
    if others:
        is_ragged = np.isin(np.arange(count), list(ragged))
        order = np.argsort(np.argsort(is_ragged, kind="stable"))
        padded = [row + [""] * (width - len(row)) for row in others.values()]
        texts = [
            pa.concat_arrays([text, pa.array([row[place] or None for row in padded], pa.string())]).take(
                order
            )
            for place, text in enumerate(texts)
        ]
    overlong = {line: len(row) for line, row in others.items() if any(row[width:])}
    return Block(
        Sheet([Column(None, text=text) for text in texts], first + np.arange(count), cells.separator),
        overlong,
    )


def _split(cells: Delimited, text: str, width: int) -> tuple[list[Any], dict[int, str]]:
    """The columns of the rows that have `width` cells, and the text of each other row by its place from 0."""
    ragged: dict[int, str] = {}

    def put_by(row: Any) -> str:
        ragged[row.number - 1] = row.text
        return "skip"

    if '"' in text:
        if text.count('"') % 2:
            raise InputError(
                "A quotation mark is opened and never closed, so that several rows would be one cell."
            )
        text = re.sub(rf'(?m)(^|{re.escape(cells.separator)}) +"', r'\1"', text)
    content, names = (text + "\n").encode(), list(map(str, range(width)))
    try:
        table = csv.read_csv(
            pa.py_buffer(content),
            # Only a single thread knows the number of a ragged row.
            csv.ReadOptions(use_threads=False, block_size=len(content) + 1, column_names=names),
            csv.ParseOptions(
                delimiter=cells.separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=put_by,
            ),
            csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowException as error:
        raise InputError(f"Its rows cannot be split into cells: {error}") from None
    return [
        column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns
    ], ragged
