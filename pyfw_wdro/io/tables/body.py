"""The rows under a header: scenarios, and among them notes, new pages and further tables."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pyfw_wdro.arrays import Indices
from pyfw_wdro.errors import InputError
from pyfw_wdro.io.rows import Row
from pyfw_wdro.io.tables.block import Block
from pyfw_wdro.io.tables.header import Header
from pyfw_wdro.io.tables.top import Kind, Top, has_value, kind_of
from pyfw_wdro.result import counted
from pyfw_wdro.scenarios.tabular.sheet import Sheet
from pyfw_wdro.scenarios.tabular.words import is_gap_mark

_PAGE = re.compile(r"\b(page|continued)\b", re.IGNORECASE)


class Start(NamedTuple):
    """Of one table in a file."""

    line: int
    title: str


class Body(NamedTuple):
    starts: list[Start]  # of each table
    others: list[Row]  # the rows that are no scenario, with the empty ones


def body_of(block: Block, top: Top, header: Header) -> Body:
    """Sorts out the rows that hold no number. One with a date, or with marks for gaps, is a scenario all the same."""
    titles = [row.cells[-1] for row in header.unused if _is_title(row) and not _PAGE.search(row.cells[-1])]
    starts, others = [Start(1, titles[-1] if titles else "untitled")], list[Row]()
    rows = _without_numbers(block.sheet, top)
    assert block.sheet.lines is not None
    lines = block.sheet.lines
    last = lines[~np.isin(lines, [row.line for row in rows])].max(initial=0)
    title = None
    for row in rows:
        filled = [cell for cell in row.cells if cell]
        if (
            title
            and row.line
            > title.line + sum(not other.cells for other in others if other.line > title.line) + 1
        ):
            title = None
        repeats = any(row.cells == own.cells for own in header.rows)
        if filled and row.line < last and (repeats or _is_header(row, top)):
            is_titled = (
                title is not None
                and title.cells[-1] != starts[-1].title
                and not _PAGE.search(title.cells[-1])
            )
            follows_header = bool(others) and others[-1].line + 1 == row.line and _is_header(others[-1], top)
            if (is_titled or not repeats) and not follows_header and header.rows:
                starts.append(
                    Start(title.line, title.cells[-1]) if title else Start(row.line, ", ".join(filled[:3]))
                )
            elif not header.rows:
                starts.append(Start(row.line, ", ".join(filled[:3])))
        elif filled and not repeats and _is_scenario(row, top, is_inside=row.line < last):
            continue
        if filled:
            title = row if _is_title(row) else None
        others.append(row)
    return Body(starts, others)


def sheet_under(header: Header, block: Block, body: Body) -> Sheet:
    """The scenarios under their headings, with a remark on the lines that were left out."""
    sheet, dropped = block.sheet, [row.line for row in body.others]
    assert sheet.lines is not None
    if dropped:
        sheet = sheet.take(np.flatnonzero(~np.isin(sheet.lines, dropped)))
    width = len(header.headings) if header.headings else len(sheet.columns)
    if header.headings is None:
        while not any(sheet.columns[width - 1].sample) and not any(sheet.columns[width - 1].cells):
            width -= 1
    _check_width(
        sheet, width, {line: count for line, count in block.overlong.items() if line not in set(dropped)}
    )
    if header.headings is None:
        sheet = replace(sheet, columns=sheet.columns[:width])
    text = [row for row in (*header.unused, *body.others) if row.cells]
    if not text:
        return sheet
    lines = ", ".join(str(row.line) for row in text[:6]) + (", …" if len(text) > 6 else "")
    return sheet.noting(f"left out {counted(len(text), 'line')} of titles or notes ({lines})")


def _without_numbers(sheet: Sheet, top: Top) -> list[Row]:
    """The rows that hold no number. Each column of numbers leaves fewer rows to look at."""
    assert sheet.lines is not None
    rows: Indices = np.arange(len(sheet))
    for place in reversed(range(min(top.width, len(sheet.columns)))):
        if len(rows) and has_value(top.usual.cells[place : place + 1]):
            column = sheet.columns[place]
            rows = rows[np.isnan(column.numbers if len(rows) == len(sheet) else column.take(rows).numbers)]
    if not len(rows):
        return []
    found = []
    for line, *cells in zip(
        sheet.lines[rows].tolist(), *(each.cells for each in sheet.take(rows).columns), strict=True
    ):
        while cells and not cells[-1]:
            cells.pop()
        if not has_value(cells):
            found.append(Row(line, cells))
    return found


def _is_title(row: Row) -> bool:
    return sum(map(bool, row.cells)) == 1 and not has_value(row.cells)


def _is_header(row: Row, top: Top) -> bool:
    """Whether a row without numbers has a name for each column."""
    names = [cell for cell in row.cells if cell]
    is_full = len(row.cells) >= max(2, top.width) and top.is_wide(row) and len(set(names)) == len(names)
    return (
        is_full
        and kind_of(top.corner(row)) is not Kind.DATE
        and not any(map(is_gap_mark, names))
        and not any(name[0].isdecimal() for name in names)
    )


def _is_scenario(row: Row, top: Top, is_inside: bool) -> bool:
    """Whether a row without numbers is a scenario whose cells are missing or faulty, and not a note."""
    filled = [cell for cell in row.cells if cell]
    if kind_of(top.corner(row)) is Kind.DATE and top.kind is Kind.DATE:
        return True
    if all(map(is_gap_mark, filled[1:])) and (len(filled) > 1 or is_gap_mark(filled[0])):
        return True
    is_full = len(row.cells) >= top.width
    return is_full and (is_inside or all(cell[0].isdecimal() for cell in filled[-1:]))


def _check_width(sheet: Sheet, width: int, overlong: dict[int, int]) -> None:
    """Refuse a number beyond the last heading, since its row is then out of step. A remark may stand there."""
    assert sheet.lines is not None
    for place in range(width, len(sheet.columns)):
        for line in sheet.lines[np.isfinite(sheet.columns[place].numbers)][:1].tolist():
            overlong[line] = place + 1
    if overlong:
        line = min(overlong)
        hint = (
            " If a comma is a decimal mark there, pass --separator ';' or quote the numbers."
            if sheet.separator == ","
            else ""
        )
        raise InputError(f"line {line} has {overlong[line]} cells where {width} are expected.{hint}")
