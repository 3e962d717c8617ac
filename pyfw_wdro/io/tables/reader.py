"""From a file to the sheet of one table in it."""

from collections.abc import Sequence

from pyfw_wdro.errors import InputError
from pyfw_wdro.io.rows import Cells
from pyfw_wdro.io.tables.block import block_of
from pyfw_wdro.io.tables.body import Start, body_of, sheet_under
from pyfw_wdro.io.tables.header import header_of
from pyfw_wdro.io.tables.top import Top, has_value, top_rows
from pyfw_wdro.scenarios.tabular.layout import Expected, Layout
from pyfw_wdro.scenarios.tabular.sheet import Sheet


def sheet_in(sheets: dict[str, Cells], layout: Layout, expected: Expected) -> Sheet:
    """The only table among `sheets`, or the one that the user has chosen."""
    numeric = (
        [name for name, cells in sheets.items() if any(has_value(row.cells) for row in top_rows(cells))]
        if len(sheets) > 1
        else []
    )
    if len(numeric) > 1:
        name = numeric[_chosen(numeric, layout.table, "sheets of numbers.")]
        sheet, starts = _read(sheets[name], 1, None, layout, expected)
        if sheet is None:
            raise InputError(
                f"The sheet {name!r} holds {len(starts)} tables. Put each on a sheet of its own."
            )
        return sheet.noting(f"the sheet {name!r}, one of {len(numeric)} with numbers")
    cells = sheets[numeric[0]] if numeric else next(iter(sheets.values()))
    sheet, starts = _read(cells, 1, None, layout, expected)
    if sheet is not None:
        return sheet
    titles = [start.title for start in starts]
    at = _chosen(titles, layout.table, "tables; without their titles they would be joined.")
    end = starts[at + 1].line if at + 1 < len(starts) else None
    sheet, _ = _read(cells, starts[at].line, end, layout, expected)
    if sheet is None:
        raise InputError(f"The table {titles[at]!r} has more than one header. Save it in a file of its own.")
    return sheet.noting(f"the table {titles[at]!r}, one of {len(titles)}")


def _read(
    cells: Cells, first: int, end: int | None, layout: Layout, expected: Expected
) -> tuple[Sheet | None, list[Start]]:
    """The sheet of these lines if they hold one table, and where each of their tables starts."""
    top = Top.of(top_rows(cells.rows_from(first), end))
    header = header_of(cells, top, layout, expected)
    block = block_of(cells, top, header.headings, slice(header.first, end), layout.decimal)
    body = body_of(block, top, header)
    return sheet_under(header, block, body) if len(body.starts) == 1 else None, body.starts


def _chosen(titles: Sequence[str], table: int | None, what: str) -> int:
    if table is None or table > len(titles):
        listed = "".join(f"\n  {number}: {title!r}" for number, title in enumerate(titles[:30], 1))
        raise InputError(f"The file holds {len(titles)} {what} Choose one with --table NUMBER:{listed}")
    return table - 1
