"""Finds what separates the cells of a text file. CleverCSV decides among the characters that its lines hold."""

import re
from collections.abc import Sequence

# A comma is also a decimal mark, and labels hold spaces. The others are rarely anything but separators.
_SURE, _COMMA, _SPACE = "\t;|", ",", " "
SEPARATORS = _SURE + _COMMA + _SPACE

_QUOTED = re.compile(r'"[^"]*"')
_DECIMAL_COMMA = re.compile(r"(?<=\d),(?=\d)")
_BETWEEN_NUMBERS = re.compile(rf"[\d%€)] ?[{_SURE}] ?\W{{0,2}}\d")
# CleverCSV takes seconds over thousands of cells, and the start of a line shows as much.
_START = re.compile(rf"(?:[^{SEPARATORS}]*[{SEPARATORS}]){{0,30}}[^{SEPARATORS}]*")


def separator_of(lines: Sequence[str]) -> str:
    """The separator of some lines of a file. It is a tab where they have only one cell."""
    starts = [found[0] for line in lines if (found := _START.match(_QUOTED.sub("text", line.strip(" "))))]
    if 2 * sum(bool(_BETWEEN_NUMBERS.search(line)) for line in starts) > sum(map(_has_digit, starts)):
        starts = [_DECIMAL_COMMA.sub(".", line) for line in starts]
    counts = {mark: sum(mark in line for line in starts) for mark in SEPARATORS}
    # Titles and notes lack the separator. They rarely hold numbers in cells of their own.
    fewest = max(1, sum(map(_has_digit, starts)) / 2, max(counts[mark] for mark in _SURE + _COMMA) / 2)
    rivals = [mark for mark in SEPARATORS if counts[mark] >= fewest]
    if any(mark in _SURE for mark in rivals) and _SPACE in rivals:
        rivals.remove(_SPACE)
    if len(rivals) < 2:
        return rivals[0] if rivals else "\t"
    from clevercsv import Detector

    dialect = Detector().detect("\n".join(starts), delimiters=rivals)
    return dialect.delimiter if dialect and dialect.delimiter in rivals else rivals[0]


def _has_digit(line: str) -> bool:
    return any(map(str.isdigit, line))
