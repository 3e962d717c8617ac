"""Which of the rows above a table's scenarios name its columns."""

import re
from collections.abc import Hashable, Sequence
from itertools import accumulate
from typing import NamedTuple

from pyfw_wdro.errors import InputError
from pyfw_wdro.io.rows import Cells, Delimited, Row
from pyfw_wdro.io.tables.first_row import check_one_column, is_numeric_header
from pyfw_wdro.io.tables.top import Kind, Top, has_value, is_value, kind_of
from pyfw_wdro.scenarios.tabular import words
from pyfw_wdro.scenarios.tabular.layout import Expected, Layout

_UNIT = re.compile(r"\W*|[(\[].*[)\]]")
_MOST_BETWEEN = 2  # short rows between a header and its scenarios, such as pandas' name for the index


class Header(NamedTuple):
    headings: list[Hashable] | None
    rows: list[Row]  # those that belong to it, which a new page may repeat
    unused: list[Row]  # all the others above the scenarios
    first: int  # the line of the first scenario


def header_of(cells: Cells, top: Top, layout: Layout, expected: Expected) -> Header:
    """The header is the wide row above the first scenario, or a first row of numbers that are names."""
    first = top.first_scenario()
    above, below = top.rows[:first], top.rows[first:]
    levels, between = _rows_of_header(top, above, below, expected)
    if levels and layout.header is False:
        numeric = [row for row in levels if has_value(row.cells)]
        start = (numeric or below)[0].line
        return Header(None, levels + between, [row for row in above if row.line < start], start)
    if not levels:
        return _without_text_header(cells, top, above, below, layout, expected)
    used, headings = _headings(top, levels, expected)
    index_names = [row for row in between[-1:] if len(used) > 1 or kind_of(top.corner(row)) is Kind.HEADING]
    for row in index_names:
        headings[: len(row.cells)] = row.cells
    headings = _fitted(headings, below, top.width, cells.separator)
    return Header(
        headings, levels + between, [row for row in above if row not in used + index_names], below[0].line
    )


def _without_text_header(
    cells: Cells, top: Top, above: list[Row], below: list[Row], layout: Layout, expected: Expected
) -> Header:
    if is_numeric_header(top, below, expected) if layout.header is None else layout.header:
        if len(below) < 2:
            raise InputError("There is a header but no scenario.")
        return Header(list(below[0].cells), below[:1], above, below[1].line)
    if layout.header is False:
        return Header(None, [], above, below[0].line)
    if cells.separator == "," and layout.separator is None and expected.width != 2:
        check_one_column(above, below)
    return Header(_in_comment(cells, below[0], expected), [], above, below[0].line)


def _rows_of_header(
    top: Top, above: list[Row], below: list[Row], expected: Expected
) -> tuple[list[Row], list[Row]]:
    """The wide rows that stand together above the scenarios, and the short ones between those and the scenarios."""

    def is_wide(row: Row) -> bool:
        # pandas leaves the heading of its index empty, which beside one column is half of the header.
        is_indexed = len(row.cells) == top.width and not top.corner(row) and _counts_rows(top, below)
        is_known = kind_of(top.corner(row)) is not Kind.HEADING and any(map(expected.knows, row.cells[:2]))
        return is_indexed or is_known or top.is_wide(row)

    end = len(above)
    while end and len(above) - end < _MOST_BETWEEN and not is_wide(above[end - 1]):
        end -= 1
    if not end or not is_wide(above[end - 1]):
        return [], []
    if end < len(above) and len(above[end - 1].cells) < top.width - 1:  # a title above another
        return [], []
    start = end - 1
    while start and above[start - 1].line + 1 == above[start].line:
        # A workbook merges the cells of an upper level, so that most of them are empty.
        is_merged = len(above[start - 1].cells) > top.margin + 1 and end < len(above)
        if not (is_wide(above[start - 1]) or is_merged):
            break
        start -= 1
    return above[start:end], above[end:]


def _headings(top: Top, levels: list[Row], expected: Expected) -> tuple[list[Row], list[Hashable]]:
    """The rows that name the columns, and the names: one row's cells if those differ, and else tuples."""
    if len(levels) == 1:
        return levels, list(levels[0].cells)
    start = next(place for place, cell in enumerate(top.usual.cells) if is_value(cell))
    if start == top.margin and kind_of(top.corner(levels[-1])) in (Kind.GAP, Kind.HEADING):
        start += 1  # the first column counts the rows
    naming = [row for row in levels if not all(map(_UNIT.fullmatch, row.cells[start:]))] or levels[:1]
    tails = [
        at for at, row in enumerate(naming[:-1]) if words.TAIL.fullmatch(words.words_of(top.corner(row)))
    ]
    if tails:
        return naming[tails[0] :], _joined(naming[tails[0] :], start)
    choices = [[row] for row in reversed(naming)] + [naming[at:] for at in reversed(range(len(naming) - 1))]
    named = [(rows, _joined(rows, start)) for rows in choices]
    distinct = [(rows, names) for rows, names in named if len(set(names[start:]) - {""}) >= top.width - start]
    known = [(rows, names) for rows, names in distinct if all(map(expected.knows, names[start:]))]
    return (known or distinct or named)[0]


def _joined(rows: list[Row], start: int) -> list[Hashable]:
    """A heading for each column. From `start` on, an empty cell of an upper level continues its left neighbour."""
    if len(rows) == 1:
        return list(rows[0].cells)
    width = max(len(row.cells) for row in rows)
    levels = [(row.cells + [""] * width)[start:width] for row in rows]
    uppers = [accumulate(level, _continued) for level in levels[:-1]]
    corner = [
        next((row.cells[at] for row in rows if at < len(row.cells) and words.is_index(row.cells[at])), "")
        for at in range(start)
    ]
    return [*corner, *zip(*uppers, levels[-1], strict=True)]


def _continued(left: str, cell: str) -> str:
    return cell or left


def _fitted(headings: list[Hashable], below: list[Row], width: int, separator: str | None) -> list[Hashable]:
    """The headings, where two common habits have left them out of step with the columns."""
    if separator == "," and len(headings) > width:
        return _rejoined(headings)
    if width != len(headings) + 1 or words.is_index(headings[0]):
        return headings
    # R leaves the row labels without a heading. They are words, or the numbers from 1.
    labels = [row.cells[0] for row in below if len(row.cells) == width]
    is_count = separator != "," and labels == [str(at + 1) for at in range(len(labels))]
    return ["", *headings] if is_count or not has_value(labels) else headings


def _rejoined(headings: list[Hashable]) -> list[Hashable]:
    """A header in which a name such as x[1,2] lacked its quotes, with the commas inside brackets put back."""
    joined, depth = list[Hashable](), 0
    for heading in map(str, headings):
        if depth > 0:
            joined[-1] = f"{joined[-1]},{heading}"
        else:
            joined.append(heading)
        depth += sum(map(heading.count, "[(")) - sum(map(heading.count, "])"))
    return headings if depth or isinstance(headings[-1], tuple) else joined


def _counts_rows(top: Top, rows: Sequence[Row]) -> bool:
    """Whether the first column could be an index."""
    labels = [top.corner(row) for row in rows if has_value(row.cells)]
    return top.kind is not Kind.NUMBER or (
        all(map(str.isdecimal, labels)) and len(set(labels)) == len(labels)
    )


def _in_comment(cells: Cells, first: Row, expected: Expected) -> list[Hashable] | None:
    """The header that numpy.savetxt writes as a comment. Between spaces, only known names tell it from a sentence."""
    if not isinstance(cells, Delimited) or first.line == 1:
        return None
    if not (comment := cells.line(first.line - 1)).startswith("#"):
        return None
    names = cells.split(comment.lstrip("# "), first.line - 1)
    is_sure = (cells.separator != " " and len(names) > 1) or all(map(expected.knows, names))
    return list(names) if is_sure and len(names) == len(first.cells) else None
