"""A file of features: numbers, categories and dates, with one row a scenario."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pyfw_wdro.errors import InputError
from pyfw_wdro.io.rows import Cells, sheets_in
from pyfw_wdro.io.sheets import PARQUET, read_parquet
from pyfw_wdro.io.tables.reader import sheet_in
from pyfw_wdro.io.tables.top import has_value, top_rows
from pyfw_wdro.scenarios.tabular.decimal_mark import numbers_in
from pyfw_wdro.scenarios.tabular.layout import Expected, Layout
from pyfw_wdro.scenarios.tabular.summaries import without_summary_rows
from pyfw_wdro.weights.reading import is_gap


def read_feature_file(path: Path, layout: Layout) -> Any:
    """A frame with every column of the file. Those that hold only numbers and gaps are floats, and the others text."""
    if path.suffix.lower() in PARQUET:
        return read_parquet(path)
    sheets = sheets_in(path, layout)
    if not any(has_value(row.cells) for cells in sheets.values() for row in top_rows(cells)):
        return _categories(next(iter(sheets.values())))
    try:
        sheet = without_summary_rows(sheet_in(sheets, layout, Expected()), Expected())
        numeric = [
            place
            for place, column in enumerate(sheet.columns)
            if all(is_gap(column.cell(row)) for row in np.flatnonzero(np.isnan(column.numbers)).tolist())
        ]
        numbers = dict(zip(numeric, numbers_in(sheet, numeric, layout.decimal), strict=True))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    frame = pd.DataFrame(
        {place: numbers.get(place, column.cells) for place, column in enumerate(sheet.columns)}
    )
    frame.columns = [
        str(column.heading or f"column {place + 1}") for place, column in enumerate(sheet.columns)
    ]
    return frame.dropna(axis=1, how="all")


def _categories(cells: Cells) -> Any:
    """A table of words alone has no numbers to tell its header by, so that is its first full row."""
    rows = [row.cells for row in cells]
    width = max(map(len, rows), default=0)
    first = next((at for at, row in enumerate(rows) if len(row) == width), 0)
    return pd.DataFrame(rows[first + 1 :], columns=rows[first] if len(rows) > first + 1 else None)
