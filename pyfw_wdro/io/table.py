"""A table of scenarios from a file or a frame."""

from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from pyfw_wdro.arrays import Array, as_numbers
from pyfw_wdro.errors import InputError
from pyfw_wdro.io.rows import sheets_in
from pyfw_wdro.io.sheets import PARQUET, read_parquet
from pyfw_wdro.labels import is_frame
from pyfw_wdro.scenarios.table import Table
from pyfw_wdro.scenarios.tabular.layout import Expected, Layout, options_in_python

Columns = str | int | Sequence[Hashable]


def read_table(
    file: Any,
    *,
    header: bool | None = None,
    decimal: str | None = None,
    table: int | None = None,
    separator: str | None = None,
    date_format: str | None = None,
    gaps: str | None = None,
    ignore: Columns = (),
    keep: Columns = (),
    item: Columns = (),
    value: Hashable | None = None,
    weights: Hashable | None = None,
) -> Table:
    r"""Read scenarios, one a row, with their column names, row labels and probabilities.

    The options are needed only where the table reads two ways or has gaps, and the error then asks for them.
    They name a column by its heading, or by its number from 1.

    Parameters
    ----------
    file
        The path of CSV or other delimited text (which may be gzipped), a workbook, Parquet or `.npy`; or a pandas
        frame. Titles, dates and row labels may surround the numbers. A long table, with one row for each time and
        item, is pivoted.
    header
        Whether a first row of numbers names the columns.
    decimal
        The decimal mark, "." or ",".
    table
        Which of several tables or sheets to read, counted from 1.
    separator
        The character between cells.
    date_format
        As for `datetime.strptime`, such as "%d/%m/%Y".
    gaps
        What to do with missing numbers: "drop-rows" keeps the complete rows, and "drop-columns" the complete columns.
        "fill" fills them so that a column with n of N cells observed has N/n times its variance.
    ignore, keep
        Columns that are no part of a scenario, and columns that are, whatever they look like.
    item, value
        In a long table, the columns that name the asset or the edge, and the one that holds the numbers.
    weights
        The column of probabilities. One called "probability" that adds up to 1 needs no option.

    Returns
    -------
    Table
        A value for the `scenarios` of a `Problem`. It has the `values`, of shape (N, columns); the column `names`, row
        `labels` and `weights`, which are None where the table has none; and `reading`, a line on what was read.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("costs.csv").write_text("date;road;rail\n2024-01-01;1,5;2\n2024-01-02;3,25;2\n")
    >>> costs = fw.read_table("costs.csv")
    >>> costs.names, costs.values.tolist()
    (['road', 'rail'], [[1.5, 2.0], [3.25, 2.0]])
    >>> print(costs.reading)
    costs.csv: 2 rows from 2024-01-01 to 2024-01-02; 2 columns ('road', 'rail').
    """
    ignored, kept, items = (
        [each] if isinstance(each, str | int) else list(each) for each in (ignore, keep, item)
    )
    layout = Layout(
        header, decimal, table, separator, date_format, gaps, ignored, kept, items, value, weights
    )
    with options_in_python():
        if is_frame(file):
            from pyfw_wdro.scenarios.tabular.frames import sheet_of
            from pyfw_wdro.scenarios.tabular.rule import tabulated

            return tabulated(sheet_of(file), layout, Expected())
        if not isinstance(file, str | PathLike):
            raise InputError(f"read_table takes a path or a pandas frame, and not a {type(file).__name__}.")
        return table_in(Path(file), layout)


def table_in(path: Path, layout: Layout, known: Collection[Hashable] = (), width: int | None = None) -> Table:
    """`known` are column names to expect, and `width` is how many numbers a scenario has."""
    return expected_table(path, layout, Expected(known, width))


def expected_table(
    path: Path, layout: Layout, expected: Expected, convert: Callable[[Table], Table] | None = None
) -> Table:
    """`convert` may change the table, as from prices to returns, before its gaps are filled."""
    suffix, expected = path.suffix.lower(), replace(expected, is_test=path == layout.test)
    array = _read_array(path) if suffix == ".npy" else None
    if array is not None and not (layout.gaps or layout.ignore or layout.weights or expected.assets):
        return Table(array, source=str(path))
    # pandas and Arrow take a moment to load, which a program that reads no table should not spend.
    from pyfw_wdro.io.tables.reader import sheet_in
    from pyfw_wdro.scenarios.tabular.frames import sheet_of, sheet_of_array
    from pyfw_wdro.scenarios.tabular.rule import tabulated

    if array is not None or suffix in PARQUET:
        sheet = sheet_of(read_parquet(path)) if array is None else sheet_of_array(array)
        with _naming(path):
            return replace(tabulated(sheet, layout, expected, convert), source=str(path))
    sheets = sheets_in(path, layout)
    with _naming(path):
        table = tabulated(sheet_in(sheets, layout, expected), layout, expected, convert)
    may_be_named = table.names is None and layout.header is None and not table.set_aside
    return replace(table, source=str(path), may_start_with_header=may_be_named)


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    """Start each message with the file that it is about."""
    try:
        yield
    except InputError as error:
        if str(path) in str(error)[: len(str(path)) + 10]:
            raise
        joint = "," if str(error).startswith("line ") else ":"
        raise type(error)(f"{path}{joint} {error}") from None


def _read_array(path: Path) -> Array:
    try:
        values = np.load(path, mmap_mode="r")
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"Cannot read {path} as a NumPy array: {error}") from None
    if values.ndim != 2:
        raise InputError(f"{path} has shape {values.shape}; expected one scenario a row.")
    return as_numbers(str(path), values)
