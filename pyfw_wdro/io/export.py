"""Tables for a spreadsheet. Text stays text, whatever it starts with."""

import csv
import math
from collections.abc import Hashable
from io import BytesIO
from numbers import Real
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from pyfw_wdro.errors import InputError
from pyfw_wdro.files import File, replacing
from pyfw_wdro.result import label_text

SUFFIXES = (".csv", ".xlsx", ".parquet")
_SHEET = 1_048_575, 16_384  # rows below the header, and columns

Columns = list[tuple[str, list[Any]]]


class Tabular(Protocol):
    def table(self) -> list[tuple[Hashable, Any]]: ...


def check_suffix(path: File) -> str:
    if (suffix := Path(path).suffix.lower()) not in SUFFIXES:
        raise InputError(f"Cannot write {path}: a table must end in {', '.join(SUFFIXES)}.")
    return suffix


def export(path: File, source: Tabular) -> None:
    """Write a table for a spreadsheet. A failed write leaves an existing file as it was.

    Parameters
    ----------
    path
        The file. Its suffix chooses the format: `.csv`, `.xlsx` or `.parquet`.
    source
        A `Result`, whose decision is written, a `WorstCase`, a `Comparison` or a `Backtest`.

    Examples
    --------
    >>> result = fw.solve(fw.Problem(fw.losses.Linear(), fw.sets.Simplex(2), [[1.0, 2.0], [2.0, 4.0]]))
    >>> fw.export("decision.csv", result)
    >>> from pathlib import Path
    >>> print(Path("decision.csv").read_text("utf-8-sig"))
    "name","value"
    0,1.0
    """
    write = {".csv": _csv, ".xlsx": _workbook, ".parquet": _parquet}[check_suffix(path)]
    columns = [(label_text(name), _cells(cells)) for name, cells in source.table()]
    with replacing(path) as scratch:
        write(scratch, columns)


def _cells(cells: Any) -> list[Any]:
    if isinstance(cells, np.ndarray):
        return cells.tolist()
    if all(isinstance(cell, Real) for cell in cells):
        return [None if math.isnan(cell) else cell for cell in cells]
    return list(map(label_text, cells))


def _csv(path: Path, columns: Columns) -> None:
    def escaped(cell: object) -> object:
        """Put an apostrophe before text that a spreadsheet would otherwise run as a formula."""
        return (
            f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell
        )

    with path.open("w", encoding="utf-8-sig", newline="") as file:
        # Quoting all text keeps a label in one cell where the spreadsheet's separator is a semicolon.
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerows(
            map(escaped, row) for row in zip(*([name, *cells] for name, cells in columns), strict=True)
        )


def _workbook(path: Path, columns: Columns) -> None:
    from xlsxwriter import Workbook

    if len(columns[0][1]) > _SHEET[0] or len(columns) > _SHEET[1]:
        raise InputError(
            f"A sheet holds {_SHEET[0]:,} rows of {_SHEET[1]:,} columns. Write .csv or .parquet."
        )
    # XlsxWriter would keep scratch files of its own, and report a failed write as its own kind of error.
    packed = BytesIO()
    with Workbook(packed, {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        for column, (name, cells) in enumerate(columns):
            for row, cell in enumerate([name, *cells]):
                if cell is None or (isinstance(cell, float) and math.isnan(cell)):
                    continue
                if isinstance(cell, str) or math.isinf(cell):  # a sheet has no infinite numbers
                    sheet.write_string(row, column, str(cell))
                else:
                    sheet.write_number(row, column, cell)
    path.write_bytes(packed.getvalue())


def _parquet(path: Path, columns: Columns) -> None:
    from pyarrow import parquet, table

    # Given a name, pyarrow would delete it after a failure, be it a pipe or a link.
    with path.open("wb") as file:
        parquet.write_table(table([cells for _, cells in columns], names=[name for name, _ in columns]), file)
