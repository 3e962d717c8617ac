"""Workbooks and Parquet files."""

import re
import zipfile
from pathlib import Path
from typing import Any

from pyfw_wdro.errors import InputError
from pyfw_wdro.io.text import MOST_BYTES
from pyfw_wdro.memory import check_memory

WORKBOOKS, PARQUET = (".xlsx", ".xlsm", ".xls"), (".parquet", ".pq")
MOST_CELLS = 20_000_000  # in the range that a sheet spans


def read_sheets(path: Path) -> dict[str, list[list[Any]]]:
    """The visible sheets that hold something, by name, as rows of numbers, dates and text."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        # The older format is no archive, and cannot hold more cells than the limit.
        if path.suffix.lower() != ".xls":
            _check_size(path)
        with CalamineWorkbook.from_path(path) as book:
            names = [
                sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible
            ]
            sheets = {
                name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
                for name in names
            }
    except (OSError, zipfile.BadZipFile, CalamineError) as error:
        raise InputError(f"Cannot read {path} as a workbook: {error}.") from None
    if not any(sheets.values()):
        raise InputError(f"{path} is empty.")
    return {name: rows for name, rows in sheets.items() if rows}


def _check_size(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MOST_BYTES:
            raise InputError(
                f"{path} unpacks to more than 1 GiB, the limit. Save scenarios as Parquet or .npy."
            )
        for name in archive.namelist():
            with archive.open(name) as entry:
                last_cell = re.search(rb'<dimension ref="(?:\w+:)?([A-Z]+)(\d+)"', entry.read(4096))
            if last_cell:
                columns = sum((letter - 64) * 26**power for power, letter in enumerate(last_cell[1][::-1]))
                if columns * int(last_cell[2]) > MOST_CELLS:
                    raise InputError(
                        f"{path} has a sheet that reaches cell {(last_cell[1] + last_cell[2]).decode()}; the limit is "
                        f"{MOST_CELLS:,} cells. Delete stray cells, or save the table as Parquet or .npy."
                    )


def read_parquet(path: Path) -> Any:
    """The file as a pandas frame."""
    from pyarrow import ArrowException, parquet

    try:
        with parquet.ParquetFile(path) as file:
            cells = file.metadata.num_rows * file.metadata.num_columns
            check_memory(f"Reading {path}", 3 * cells, "Save it as .npy, which is mapped and not loaded.")
            return file.read().to_pandas()
    except (OSError, ArrowException) as error:
        raise InputError(f"Cannot read {path} as Parquet: {error}") from None
