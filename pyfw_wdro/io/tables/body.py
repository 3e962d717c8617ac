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
from pyfw_wdro.io.tables.top import Kind, Top, has_value, is_title, kind_of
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
    rows, lines = _without_numbers(block.sheet, top), block.sheet.lines
    assert lines is not None
    last = lines[~np.isin(lines, [row.line for row in rows])].max(initial=0)
    titles = [row.cells[-1] for row in header.unused if _names_table(row)]
    starts, others = [Start(1, titles[-1] if titles else "untitled")], list[Row]()
    above = None  # the nearest row above that holds something, unless that is a scenario
    for row in rows:
        if others and others[-1].line + 1 < row.line:
            above = None
        repeats = any(row.cells == own.cells for own in header.rows)
        if row.cells and row.line < last and (repeats or _is_header(row, top)):
            if above and _names_table(above) and above.cells[-1] != starts[-1].title:
                starts.append(Start(above.line, above.cells[-1]))
            elif not repeats and not (above and _is_header(above, top)):
                starts.append(Start(row.line, ", ".join(row.cells[top.margin :][:3])))
        elif row.cells and not repeats and _is_scenario(row, top, is_inside=row.line < last):
            continue
        others.append(row)
        above = row if row.cells else above
    return Body(starts, others)


def sheet_under(header: Header, block: Block, body: Body) -> Sheet:
    """The scenarios under their headings, with a remark on the lines that were left out."""
    sheet, dropped = block.sheet, [row.line for row in body.others]
    assert sheet.lines is not None
    if dropped:
        sheet = sheet.take(np.flatnonzero(~np.isin(sheet.lines, dropped)))
    if header.headings is None:
        width = 1 + max(
            place for place, column in enumerate(sheet.columns) if column.sample or any(column.cells)
        )
        sheet = replace(sheet, columns=sheet.columns[:width])
    notes = set(dropped)
    overlong = {line: count for line, count in block.overlong.items() if line not in notes}
    _check_width(sheet, len(header.headings or sheet.columns), overlong)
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


def _names_table(row: Row) -> bool:
    return is_title(row) and not _PAGE.search(row.cells[-1])


def _is_header(row: Row, top: Top) -> bool:
    """Whether a row without numbers has a different name for each column."""
    names = [cell for cell in row.cells if cell]
    if len(row.cells) < max(2, top.width) or not top.is_wide(row) or len(set(names)) < len(names):
        return False
    return kind_of(top.corner(row)) is not Kind.DATE and not any(
        is_gap_mark(name) or name[0].isdecimal() for name in names
    )


def _is_scenario(row: Row, top: Top, is_inside: bool) -> bool:
    """Whether a row without numbers is a scenario whose cells are missing or faulty, and not a note."""
    filled = [cell for cell in row.cells if cell]
    if kind_of(top.corner(row)) is Kind.DATE and top.kind is Kind.DATE:
        return True
    if all(map(is_gap_mark, filled[1:])) and (len(filled) > 1 or is_gap_mark(filled[0])):
        return True
    is_full = len(row.cells) >= top.width
    return is_full and (is_inside or filled[-1][0].isdecimal())


def _check_width(sheet: Sheet, width: int, overlong: dict[int, int]) -> None:
    """Refuse a number beyond the last heading, since its row is then out of step. A remark may stand there."""
    assert sheet.lines is not None
    for place in range(width, len(sheet.columns)):
        for line in sheet.lines[np.isfinite(sheet.columns[place].numbers)][:1].tolist():
            overlong[line] = place + 1
    if overlong:
        line = min(overlong)
        found = f"line {line} has {overlong[line]} cells where {width} are expected."
        commas = "If a comma is a decimal mark there, pass --separator ';' or quote the numbers."
        raise InputError(f"{found} {commas}" if sheet.separator == "," else found)
