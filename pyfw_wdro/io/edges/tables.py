"""An edge list that is a table, in text or on a sheet: its header, its rows, and the notes around them."""

import re
from collections import Counter
from collections.abc import Callable
from itertools import islice
from pathlib import Path

from pyfw_wdro.errors import InputError
from pyfw_wdro.io.edges.headings import node_columns
from pyfw_wdro.io.edges.listing import EdgeRows
from pyfw_wdro.io.rows import Row, sheets_in
from pyfw_wdro.result import counted
from pyfw_wdro.scenarios.tabular.layout import Layout

_TOP = 20  # rows in which a header is looked for
_UNIT = re.compile(r"\W*|[(\[].*[)\]]|[^\W\d]{1,4}(/[^\W\d]+)?")
_TOTAL = re.compile(r"(grand )?totals?\W*|sum", re.IGNORECASE)
_WHOLE = re.compile(r"-?\d+")
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")


def read_edge_table(path: Path, separator: str | None, edge_count: Callable[[], int]) -> EdgeRows:
    """In a workbook, the edges are on the first sheet with their header, or else on the first sheet.

    `separator` is the user's, if any. `edge_count` gives the number of edges that the scenarios have, and is asked
    only where the first row could be a header or an edge.
    """
    sheets = sheets_in(path, Layout(separator=separator))
    headed = (
        name for name, sheet in sheets.items() if any(node_columns(row.cells) for row in islice(sheet, _TOP))
    )
    name = next(headed, next(iter(sheets)))
    rows, remarks = list(sheets[name]), [f"on the sheet {name!r}"] if len(sheets) > 1 else []
    filled = [place for place, row in enumerate(rows) if len(row.cells) > 1]
    if not filled:
        raise InputError(f"{path} must have one edge a row, with its two nodes in two columns.")
    header = _header(rows, filled[0], edge_count)
    start = filled[0] if header is None else header
    body = rows[start:]
    if header is not None:
        body = [row for row in body if row.cells != rows[header].cells]  # it may be repeated on each page
    ends = node_columns([] if header is None else rows[header].cells) or (0, 1)
    notes = start
    if (
        header is not None
        and body
        and all(map(_UNIT.fullmatch, body[0].cells))
        and _lacks_nodes(body[0], ends)
    ):
        body.pop(0)
        notes += 1
    while body and _is_footer(body[-1], ends):
        body.pop()
        notes += 1
    if notes:
        remarks.append(f"left out {counted(notes, 'line')} of titles, units, totals or notes")
    if not body:
        raise InputError(f"{path} has a header but no edge.")
    headings = [] if header is None else rows[header].cells
    if headings and all(
        len(cells) > len(headings) and cells[0] == str(at) for at, (_, cells) in enumerate(body, 1)
    ):
        headings = ["", *headings]  # R leaves the row numbers without a heading
        ends = (ends[0] + 1, ends[1] + 1)
    width = Counter(len(row.cells) for row in body).most_common(1)[0][0]
    if not headings and width > 2:
        if not _has_weights(body, spaced=sheets[name].separator == " "):
            raise InputError(
                f"{path} has {width} columns. Add a header that calls two of them 'from' and 'to'."
            )
        remarks.append("left out the weights in column 3")
    elif longer := _longer_rows(path, body, max(2, len(headings)), ends):
        remarks.append(f"left out the cells without a heading in {counted(longer, 'row')}")
    return EdgeRows(path, body, headings, ends, remarks=tuple(remarks))


def _header(rows: list[Row], first: int, edge_count: Callable[[], int]) -> int | None:
    """The place of the header among `rows`, if any. `first` is that of the first row with several cells."""
    usual = next((place for place, row in enumerate(rows[:_TOP]) if node_columns(row.cells)), None)
    place = first if usual is None else usual
    cells = rows[place].cells
    if len(cells) > 2:
        return usual
    others = [row.cells for row in rows[first:] if row.cells != cells and len(row.cells) > 1]
    if others and all(len(row) > 2 for row in others):
        return usual
    are_nodes = any(cell in cells for row in others for cell in row[:2])
    if usual is not None and not are_nodes:
        return usual
    # pandas writes 0 and 1 over columns without names.
    if usual is None and are_nodes and cells != ["0", "1"]:
        return None
    # Nodes may be called 'source' and 'target', and a header may be in any language.
    listed = sum(len(row.cells) > 1 for row in rows[place + 1 :])
    return place if edge_count() == listed else None


def _lacks_nodes(row: Row, ends: tuple[int, int]) -> bool:
    return not any(cell.strip("-") for at in ends for cell in row.cells[at : at + 1])


def _is_footer(row: Row, ends: tuple[int, int]) -> bool:
    """Whether a last row is a total, or words in one cell, and not an edge that has lost a node."""
    first = row.cells[0]
    if len(row.cells) == 1:
        return ":" in first or first.count(" ") > 1
    return bool(_TOTAL.fullmatch(first)) and _lacks_nodes(Row(row.line, ["", *row.cells[1:]]), ends)


def _longer_rows(path: Path, body: list[Row], width: int, ends: tuple[int, int]) -> int:
    """How many rows have more than `width` cells. They must not look shifted by a name that holds the separator."""
    longer = [row for row in body if len(row.cells) > width]
    if not longer or (len({len(row.cells) for row in body}) == 1 and ends == (0, 1)):
        return len(longer)
    nodes = {cell for _, cells in body if len(cells) <= width for at in ends for cell in cells[at : at + 1]}
    for line, cells in longer:
        if not all(cells[at] in nodes for at in ends):
            raise InputError(
                f"{path}, line {line} has {len(cells)} cells where {width} are expected. Give each column a "
                "heading, and put a name that holds the separator in quotes."
            )
    return len(longer)


def _has_weights(body: list[Row], spaced: bool) -> bool:
    """Whether rows without a header are two nodes and a weight, and cannot be an id and two nodes."""
    if any(len(row.cells) > 3 for row in body):
        return False
    weights = [cell for row in body for cell in row.cells[2:]]
    if not all(map(_NUMBER.fullmatch, weights)):
        return False
    tails, heads = ([cell for row in body for cell in row.cells[at : at + 1]] for at in (0, 1))
    if not all(map(_WHOLE.fullmatch, heads)):
        return not all(map(_NUMBER.fullmatch, heads))
    if not all(map(_WHOLE.fullmatch, weights)):
        return True
    # All are whole numbers. networkx separates them by spaces, and ids would not repeat.
    return spaced and all(map(_WHOLE.fullmatch, tails)) and len(set(tails)) < len(tails)
