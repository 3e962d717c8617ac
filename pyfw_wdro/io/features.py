"""A file of features: numbers, categories and dates, with one row a scenario."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pyfw_wdro.errors import InputError
from pyfw_wdro.io.rows import sheets_in
from pyfw_wdro.io.sheets import PARQUET, read_parquet
from pyfw_wdro.io.tables.reader import sheet_in
from pyfw_wdro.scenarios.tabular.decimal_mark import numbers_in
from pyfw_wdro.scenarios.tabular.layout import Expected, Layout
from pyfw_wdro.weights.reading import is_gap


def read_feature_file(path: Path, layout: Layout) -> Any:
    """A frame with every column of the file. Those that hold only numbers and gaps are floats, and the others text."""
    if path.suffix.lower() in PARQUET:
        return read_parquet(path)
    sheets = sheets_in(path, layout)
    try:
        sheet = sheet_in(sheets, layout, Expected())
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
    return frame
