"""A first row that looks like a scenario, and may be a header all the same. In doubt, the user is asked."""

import re
from itertools import zip_longest
from statistics import median

from pyfw_wdro.errors import InputError
from pyfw_wdro.io.rows import Row
from pyfw_wdro.io.tables.top import Kind, Top, are_names, has_value, is_value, kind_of
from pyfw_wdro.scenarios.tabular.dates import are_years
from pyfw_wdro.scenarios.tabular.layout import Expected
from pyfw_wdro.scenarios.tabular.numbers import is_number

_FEWEST_COUNTED = 6  # columns; fewer numbers 1, 2, 3 may well be a scenario
_FEWEST_BELOW = 4  # rows; over fewer, whole numbers may stand out by chance


def is_numeric_header(top: Top, rows: list[Row], expected: Expected) -> bool:
    """Whether the first of `rows` names the columns, as tickers such as 7203 or a count 0, 1, 2 do."""
    start = top.margin + (top.kind is not Kind.NUMBER)
    names, below = rows[0].cells[start:], [row for row in rows[1:] if has_value(row.cells)]
    if top.kind is Kind.TEXT:  # further columns of text may stand beside the first
        pairs = zip_longest(names, top.usual.cells[start : len(rows[0].cells)], fillvalue="")
        names = [name for name, usual in pairs if is_value(name) or kind_of(usual) is not Kind.TEXT]
    if not below or not names or len(set(names)) < len(names):
        return False
    cells = [cell for row in below for cell in row.cells[start:] if is_value(cell)]
    has_fractions = not all(map(str.isdecimal, cells))
    is_counting = any(names == [str(first + at) for at in range(len(names))] for first in (0, 1))
    is_known = all(map(expected.knows, names))
    if is_known and (has_fractions or not is_counting or expected.width is None):
        return True
    if top.kind is Kind.DATE or not are_names(names):
        return False
    if are_years(names) and not any(cell.isdecimal() and len(cell) == 4 for cell in cells):
        return True
    words_among = sum(kind_of(name) in (Kind.TEXT, Kind.HEADING) for name in names)
    stands_out = _stands_out([name for name in names if name.isdecimal()], cells, len(below))
    if words_among:
        return top.kind is Kind.NUMBER and (stands_out or 2 * words_among > len(names))
    is_long_count = is_counting and len(names) >= _FEWEST_COUNTED
    if is_long_count and has_fractions:
        return True
    may_count = is_long_count or (is_counting and (is_known or (names[0] == "0" and has_fractions)))
    if may_count or are_years(names) or (stands_out and len(names) > 1 and all(map(str.isdecimal, names))):
        raise InputError(
            f"line {rows[0].line}: '{', '.join(names[:3])}, …' could name the columns or be a scenario. "
            "Pass --header or --no-header."
        )
    return False


def check_one_column(above: list[Row], below: list[Row]) -> None:
    """Rows such as '1,5' are two numbers, unless a single heading or a cell such as '05' casts doubt on that."""
    lines = [",".join(row.cells) for row in below if has_value(row.cells)]
    if not any("," in line for line in lines) or not all(map(is_number, lines)):
        return
    is_headed = bool(above) and above[-1].line + 1 == below[0].line and len(above[-1].cells) == 1
    if is_headed or any(re.search(r"^\W*-0,|,0\d|[^-\d,.]", line) for line in lines):
        raise InputError(
            f"line {below[0].line}: '{lines[0]}' could be one number or two. Pass --separator ';' if it is one, or "
            "--separator , if it is two."
        )


def _stands_out(names: list[str], cells: list[str], count: int) -> bool:
    """Whether whole numbers are unlike the `cells` of the `count` rows below: far larger, or alone in being whole."""
    whole = sum(map(str.isdecimal, cells))
    if not names or not cells or 4 * whole >= len(cells):
        return False
    digits = median(len(re.split(r"[.,]", cell.lstrip("-0"))[0]) for cell in cells)
    return min(map(len, names)) > digits + 1 or (not whole and len(names) > 2 and count >= _FEWEST_BELOW)
