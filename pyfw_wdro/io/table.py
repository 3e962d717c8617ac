"""A table of scenarios: one a row, perhaps under a title and a header, perhaps beside dates or labels."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from pyfw_wdro.arrays import Array, as_numbers, check_count
from pyfw_wdro.errors import InputError, check_choice
from pyfw_wdro.files import File
from pyfw_wdro.io.dates import dated
from pyfw_wdro.io.numbers import Exact, decimal_mark, is_missing, is_number, parse
from pyfw_wdro.io.rows import Cells, Row, sheets_in
from pyfw_wdro.io.sheets import PARQUET, read_parquet
from pyfw_wdro.scenarios.names import DATE, INDEX
from pyfw_wdro.scenarios.table import IndexColumn, Table, frame_values, from_frame, holds_dates

_PAGE = re.compile(r"\b(page|continued)\b", re.IGNORECASE)
_UNIT = re.compile(r"\W*|[(\[].*[)\]]")
_SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average|avg)\W*")


@dataclass(frozen=True)
class Layout:
    """What the user has said about a file, for where it is ambiguous."""

    header: bool | None = None
    decimal: str | None = None
    table: int | None = None  # which of several in one file, from 1

    def __post_init__(self) -> None:
        if self.decimal is not None:
            check_choice("decimal mark", self.decimal, ".,")
        if self.table is not None:
            check_count("table", self.table)


def read_table(
    file: File, *, header: bool | None = None, decimal: str | None = None, table: int | None = None
) -> Table:
    r"""Read scenarios, one a row, with their column names and row labels.

    The options are needed only where the file is ambiguous, and the error then asks for them.

    Parameters
    ----------
    file
        CSV or other delimited text, `.xlsx`, Parquet or `.npy`. Titles, dates and row labels may surround the numbers.
    header
        Whether the first row names the columns.
    decimal
        The decimal mark, "." or ",".
    table
        Which of several tables or sheets to read, counted from 1.

    Returns
    -------
    Table
        A value for the `scenarios` of a `Problem`. It has the `values`, of shape (N, columns), and the column `names`
        and row `labels`, which are None where the file has none.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("costs.csv").write_text("date;road;rail\n2024-01-01;1,5;2\n2024-01-02;3,25;2\n")
    >>> costs = fw.read_table("costs.csv")
    >>> costs.names, costs.values.tolist()
    (['road', 'rail'], [[1.5, 2.0], [3.25, 2.0]])
    """
    return table_in(Path(file), Layout(header, decimal, table))


def table_in(path: Path, layout: Layout, known: Collection[str] = ()) -> Table:
    """`known` are column names to expect, which tell a header of numbers from a scenario."""
    if path.suffix.lower() == ".npy":
        return Table(_read_array(path))
    if path.suffix.lower() in PARQUET:
        frame = read_parquet(path)
        try:
            return dated(_with_index_columns(from_frame(frame, None, known), frame))
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
    sheets = sheets_in(path)
    numeric = [name for name, rows in sheets.items() if not all(map(_is_text, islice(rows, 60)))]
    chosen = numeric[0] if numeric else next(iter(sheets))
    if len(numeric) > 1:
        chosen = numeric[_pick(path, numeric, layout.table, "sheets of numbers.")]
        layout = replace(layout, table=None)
    return dated(_read_rows(sheets[chosen], layout, known))


def _read_rows(rows: Cells, layout: Layout, known: Collection[str]) -> Table:
    path = rows.path
    header, first = _find_start(rows, layout.header, known)
    if header and len(titles := _titles(rows, header)) > 1:
        rows.keep(*_lines_of_table(path, titles, layout.table))
        header, first = _find_start(rows, layout.header, known)

    def body() -> Iterator[Row]:
        return (row for row in islice(rows, first, None) if not _is_text(row) or _is_gap(row, header))

    sample = list(islice(body(), 20))
    if not sample:
        raise InputError(f"{path} has a header but no scenario.")
    names, width = header.cells if header else None, max(len(row.cells) for row in sample)
    if names:
        names = _rejoined(names) if rows.separator == "," and len(names) > width else names
        width = len(names)
    if names and all(len(row.cells) == width + 1 and not is_number(row.cells[0]) for row in sample):
        names, width = ["", *names], width + 1  # R leaves the row labels without a heading
    kept = [column for column in range(width) if not _is_index(column, names, sample, known)]
    if not kept:
        counters = [name for name in names or () if name and INDEX.fullmatch(name.lower())]
        reason = f" One called {counters[-1]!r} is taken to label the rows." if counters else ""
        raise InputError(f"{path} has no column of numbers.{reason}")
    decimal = layout.decimal or _decimal(rows, body(), kept)
    values, aside = [], {column: list[str]() for column in sorted(set(range(width)).difference(kept))}
    for row in body():
        values.append(_numbers(path, row, kept, width, names, decimal))
        for column, cells in aside.items():
            cells.append("".join(row.cells[column : column + 1]))
    # Dates label the rows if there are any, and else the first column that is no part of a scenario.
    labels = max(aside.values(), key=lambda cells: bool(DATE.fullmatch(cells[0])), default=[])
    table = Table(np.array(values), labels=labels if any(labels) else None)
    if not names:
        return replace(table, may_start_with_header=layout.header is None)
    indices = [IndexColumn(at, names[at], cells, _parsed(cells, decimal)) for at, cells in aside.items()]
    return replace(table, names=[names[column] for column in kept], index_columns=indices)


def _with_index_columns(table: Table, frame: Any) -> Table:
    """`table`, with the columns of `frame` that it has left out."""
    kept = set(table.names or frame.columns)
    indices = [
        IndexColumn(place, name, list(column.astype(str)), frame_values(column.to_frame())[:, 0])
        for place, (name, column) in enumerate(frame.items())
        if name not in kept
    ]
    return replace(table, index_columns=indices)


def _parsed(cells: list[str], decimal: str) -> Array:
    """NaN where a cell is not a number. A column that starts with text is not read further."""
    if decimal == ".":
        with suppress(ValueError):
            return np.array(cells, dtype=float)
    if not is_number(cells[0]):
        return np.full(len(cells), np.nan)
    return np.array([parse(cell, decimal) for cell in cells], dtype=float)


def _titles(rows: Cells, header: Row) -> list[Row]:
    """The title of each table in the file. A header repeated without a title of its own is a page break."""
    titles, above = [Row(1, ["untitled"])], None
    for row in rows:
        titled = above and len(above.cells) == 1 and _is_text(above) and not _PAGE.search(above.cells[0])
        if above and titled and row.line == header.line:
            titles[0] = above
        elif above and titled and row.line > header.line and above.cells != titles[-1].cells:
            is_header = len(row.cells) > 1 and _is_text(row)
            if is_header:
                titles.append(above)
        above = row
    return titles


def _lines_of_table(path: Path, titles: list[Row], table: int | None) -> tuple[int, int | None]:
    at = _pick(
        path,
        [title.cells[0] for title in titles],
        table,
        "tables; without their titles they would be joined.",
    )
    return titles[at].line, titles[at + 1].line if at + 1 < len(titles) else None


def _pick(path: Path, titles: list[str], table: int | None, what: str) -> int:
    if table is None or table > len(titles):
        listed = "".join(f"\n  {number}: {title!r}" for number, title in enumerate(titles, 1))
        raise InputError(f"{path} holds {len(titles)} {what} Choose one with --table NUMBER:{listed}")
    return table - 1


def _read_array(path: Path) -> Array:
    try:
        values = np.load(path, mmap_mode="r")
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"Cannot read {path} as a NumPy array: {error}") from None
    if values.ndim != 2:
        raise InputError(f"{path} has shape {values.shape}; expected one scenario a row.")
    return as_numbers(str(path), values)


def _is_text(row: Row) -> bool:
    return not any(map(is_number, row.cells))


def _is_gap(row: Row, header: Row | None) -> bool:
    """Whether a row without numbers is a scenario whose values are missing, and not a note or a repeated header."""
    filled = [cell for cell in row.cells if cell]
    dated = len(filled) == 1 and not re.search(r"[^\W\d]{4}", filled[0]) and bool(re.search(r"\d", filled[0]))
    return dated or (len(filled) > 2 and row.cells != (header and header.cells))


def _find_start(rows: Cells, has_header: bool | None, known: Collection[str]) -> tuple[Row | None, int]:
    """The header, and how many rows come before the first scenario."""
    top = list(islice(rows, 60))
    counts = [sum(map(is_number, row.cells[:200])) for row in top]
    if not any(counts):
        raise InputError(f"{rows.path} holds no numbers.")
    median_count = sorted(count for count in counts if count)[sum(map(bool, counts)) // 2]
    first = next(index for index, count in enumerate(counts) if 2 * count > median_count)
    # A row with a few numbers among gaps is a damaged scenario, and is reported as one later.
    while first and counts[first - 1] and len(top[first - 1].cells) >= len(top[first].cells):
        first -= 1
    row, named = top[first], first - 1
    while (
        named > 0 and _is_subheading(top[named]) and len(top[named - 1].cells) >= max(2, len(row.cells) - 1)
    ):
        named -= 1
    above = top[named] if first else None
    if above and _is_header(above, top[first:], known):
        return (above if has_header is not False else None), first
    if has_header is None:
        has_header = _is_numeric_header(rows.path, row, top[first + 1 :], known)
    return (row, first + 1) if has_header else (None, first)


def _is_header(above: Row, below: list[Row], known: Collection[str]) -> bool:
    """Whether the row `above` the first scenarios names their columns, and is not a title."""
    first, index = below[0], [row.cells[0] for row in below if is_number(row.cells[0])]
    is_index = all(map(str.isdigit, index)) and len(set(index)) == len(index)
    # pandas leaves the heading of its index empty, which beside one column is half of the header.
    after_index = is_index and not above.cells[0] and len(above.cells) == len(first.cells)
    is_full = 2 * sum(map(bool, above.cells)) > sum(map(bool, first.cells))
    return is_full or after_index or any(cell in known for cell in above.cells)


def _rejoined(headings: list[str]) -> list[str]:
    """A header in which a name such as x[1,2] lacked its quotes, with the commas inside brackets put back."""
    joined, depth = list[str](), 0
    for heading in headings:
        if depth > 0:
            joined[-1] += f",{heading}"
        else:
            joined.append(heading)
        depth += sum(map(heading.count, "[(")) - sum(map(heading.count, "])"))
    return headings if depth else joined


def _is_subheading(row: Row) -> bool:
    """Whether `row`, between the header and the numbers, holds only units or the name of the index."""
    cells = row.cells[1:]
    return len(set(cells)) < len(cells) or all(_UNIT.fullmatch(cell) for cell in cells)


def _is_numeric_header(path: Path, row: Row, below: list[Row], known: Collection[str]) -> bool:
    cells = row.cells
    if not below:
        return False
    starts_with_index = INDEX.fullmatch(cells[0].lower()) and all(other.cells[0] for other in below)
    names = cells[1:] if starts_with_index else cells
    counting = any(names == [str(start + index) for index in range(len(names))] for start in (0, 1))
    named = len(known) > 0 and sorted(names) == sorted(known)
    if starts_with_index and (cells[0] or counting or named):
        return True
    fractions = any(not cell.isdigit() for other in below for cell in other.cells)
    if (named and not counting) or (counting and len(names) >= 6 and fractions):
        return True
    if counting and (len(names) >= 6 or named or (names[0] == "0" and fractions)):
        raise InputError(
            f"{path}, line {row.line}: '{', '.join(cells[:3])}, …' could be column numbers or a scenario. "
            "Pass --header or --no-header."
        )
    return False


def _is_index(column: int, names: list[str] | None, sample: list[Row], known: Collection[str]) -> bool:
    """Whether `column` holds dates, labels or row numbers, and so is not part of a scenario."""
    name = names[column] if names else None
    cells = [row.cells[column] for row in sample if column < len(row.cells) and row.cells[column]]
    if name is not None and name in known:
        return holds_dates(name, cells)
    if name is not None and INDEX.fullmatch(name.lower()) and (name or column == 0 or not cells):
        return True
    missing = all(is_missing(cell) or cell == "NA" for cell in cells)
    return not any(map(is_number, cells)) and (not missing or (name is None and column == 0 and not cells))


def _decimal(rows: Cells, body: Iterator[Row], kept: list[int]) -> str:
    cells = (row.cells[column] for row in body for column in kept if column < len(row.cells))
    marked = (
        cell for cell in cells if rows.separator == ";" or not (cell.isdigit() or isinstance(cell, Exact))
    )
    mark, ambiguous = decimal_mark(marked, rows.separator)
    if ambiguous:
        raise InputError(
            f"{rows.path}: in '{ambiguous}' the mark could be a decimal or group thousands. "
            "Pass --decimal . or --decimal ,"
        )
    return mark


def _numbers(
    path: Path, row: Row, kept: list[int], width: int, names: list[str] | None, decimal: str
) -> Array:
    place = f"{path}, line {row.line}"
    if len(row.cells) > width:
        raise InputError(f"{place} has {len(row.cells)} cells where {width} are expected.")
    if _SUMMARY.fullmatch(row.cells[0].lower()):
        raise InputError(
            f"{place}: '{row.cells[0]}' is a summary of the other rows, not a scenario. Remove it."
        )
    padded = row.cells + [""] * (width - len(row.cells))
    cells = [padded[column] for column in kept]
    try:
        values = np.array(cells, dtype=float) if decimal == "." else None
    except ValueError:
        values = None
    if values is None:
        values = np.array([parse(cell, decimal) for cell in cells], dtype=float)
    if not np.isfinite(values).all():
        column = kept[int(np.isfinite(values).argmin())]
        found = f"holds '{padded[column]}', which is not a finite number" if padded[column] else "is empty"
        raise InputError(f"{place}, column {repr(names[column]) if names else column + 1} {found}.")
    return values
