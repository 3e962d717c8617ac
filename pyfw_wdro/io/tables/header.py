"""Which of the rows above a table's scenarios name its columns."""

import re
from collections.abc import Hashable, Sequence
from itertools import accumulate
from typing import NamedTuple

from pyfw_wdro.errors import InputError
from pyfw_wdro.io.rows import Cells, Delimited, Row
from pyfw_wdro.io.tables.top import Kind, Top, has_value, is_value, kind_of
from pyfw_wdro.scenarios.tabular import words
from pyfw_wdro.scenarios.tabular.layout import Expected, Layout

_UNIT = re.compile(r"\W*|[(\[].*[)\]]")
_MOST_BETWEEN = 2  # short rows between a header and its scenarios, such as pandas' name for the index
_FEWEST_COUNTED = 6  # columns; fewer numbers 1, 2, 3 may well be a scenario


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
        is_header = _is_numeric_header(top, below, expected) if layout.header is None else layout.header
        if is_header:
            if len(below) < 2:
                raise InputError("There is a header but no scenario.")
            return Header(list(below[0].cells), below[:1], above, below[1].line)
        if layout.header is None:
            _check_one_column(cells, above, below, expected)
        return Header(
            _in_comment(cells, below[0], expected) if layout.header is None else None,
            [],
            above,
            below[0].line,
        )
    used, headings = _headings(top, levels, expected)
    index_names = [row for row in between[-1:] if len(used) > 1 or kind_of(top.corner(row)) is Kind.HEADING]
    for row in index_names:
        headings[: len(row.cells)] = row.cells
    headings = _fitted(headings, below, top.width, cells.separator)
    return Header(
        headings, levels + between, [row for row in above if row not in used + index_names], below[0].line
    )


def _rows_of_header(
    top: Top, above: list[Row], below: list[Row], expected: Expected
) -> tuple[list[Row], list[Row]]:
    """The wide rows that stand together above the scenarios, and the short ones between those and the scenarios."""

    def is_wide(row: Row) -> bool:
        # pandas leaves the heading of its index empty, which beside one column is half of the header.
        if len(row.cells) == top.width and not top.corner(row) and _counts_rows(top, below):
            return True
        return top.is_wide(row) or (
            kind_of(top.corner(row)) is not Kind.HEADING and any(map(expected.knows, row.cells[:50]))
        )

    end = len(above)
    while end and len(above) - end < _MOST_BETWEEN and not is_wide(above[end - 1]):
        end -= 1
    if (
        not end
        or not is_wide(above[end - 1])
        or (end < len(above) and len(above[end - 1].cells) < top.width - 1)
    ):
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
    start += start == top.margin and (
        not top.corner(levels[-1]) or kind_of(top.corner(levels[-1])) is Kind.HEADING
    )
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
    uppers = [list(accumulate(level, lambda left, cell: cell or left)) for level in levels[:-1]]
    corner = [
        next((row.cells[at] for row in rows if at < len(row.cells) and words.is_index(row.cells[at])), "")
        for at in range(start)
    ]
    return [*corner, *zip(*uppers, levels[-1], strict=True)]


def _fitted(headings: list[Hashable], below: list[Row], width: int, separator: str | None) -> list[Hashable]:
    """The headings, where two common habits have left them out of step with the columns."""
    if separator == "," and len(headings) > width:
        return _rejoined(headings)
    labels = [row.cells[0] for row in below if len(row.cells) == len(headings) + 1]
    are_labels = not has_value(labels) or (
        separator != "," and labels == [str(at + 1) for at in range(len(labels))]
    )
    # R leaves the row labels without a heading.
    return (
        ["", *headings]
        if width == len(headings) + 1 and are_labels and not words.is_index(headings[0])
        else headings
    )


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


def _is_numeric_header(top: Top, rows: list[Row], expected: Expected) -> bool:
    """Whether a first row that looks like a scenario names the columns. Where that is in doubt, the user is asked."""
    row, below = rows[0], [other for other in rows[1:] if has_value(other.cells)]
    start = top.margin + (top.kind is not Kind.NUMBER)
    names = row.cells[start:]
    if not below or not names or len(set(names)) < len(names):
        return False
    if top.kind is Kind.NUMBER and sum(kind_of(cell) is Kind.TEXT for cell in names) > len(names) / 2:
        return True
    is_counting = any(names == [str(first + at) for at in range(len(names))] for first in (0, 1))
    cells = [cell for other in below for cell in other.cells[start:] if is_value(cell)]
    has_fractions = not all(map(str.isdecimal, cells))
    if all(map(expected.knows, names)) and (has_fractions or not is_counting or expected.width is None):
        return True
    if top.kind is Kind.DATE or not all(map(str.isdecimal, names)):
        return False
    if is_counting and len(names) >= _FEWEST_COUNTED and has_fractions:
        return True
    may_count = is_counting and (
        len(names) >= _FEWEST_COUNTED or expected.knows(names[0]) or (names[0] == "0" and has_fractions)
    )
    # Whole numbers above columns that have hardly any are likelier identifiers than a scenario.
    stands_out = (
        len(names) > 1
        and len(below) > 3
        and sum(map(str.isdecimal, cells)) < len(cells) / 4
        and _is_larger(names, cells)
    )
    if may_count or stands_out:
        raise InputError(
            f"line {row.line}: '{', '.join(names[:3])}, …' could name the columns or be a scenario. Pass --header or --no-header."
        )
    return False


def _is_larger(names: list[str], cells: list[str]) -> bool:
    """Whether some of `names` has two digits more than most cells have before their decimal mark, or none of those is whole."""
    digits = sorted(len(re.split(r"[.,]", cell.lstrip("-0"))[0]) for cell in cells)
    return max(map(len, names)) > digits[len(digits) // 2] + 1 or (
        len(names) > 2 and not any(map(str.isdecimal, cells))
    )


def _check_one_column(cells: Cells, above: list[Row], below: list[Row], expected: Expected) -> None:
    """A single word above rows such as '1,5' may head one column with decimal commas, or be the title of two."""
    if (
        cells.separator != ","
        or not above
        or " " in above[-1].cells[0]
        or len(above[-1].cells) > 1
        or expected.width == 2
    ):
        return
    if above[-1].line + 1 == below[0].line and all(
        re.fullmatch(r"-?\d+(,\d+)?", ",".join(row.cells)) for row in below
    ):
        raise InputError(
            f"line {below[0].line}: '{','.join(below[0].cells)}' could be one number or two. Pass --separator ';' if "
            "it is one, or --no-header."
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
