"""Finds what separates the cells of a text file. CleverCSV decides, where several characters could."""

import re
from collections.abc import Sequence

# A comma is also a decimal mark, and labels hold spaces. The others are rarely anything but separators.
_SURE = "\t;|"
SEPARATORS = _SURE + ", "

_QUOTED = re.compile(r'"[^"]*"')
# CleverCSV takes seconds over thousands of cells, and the start of a line shows as much.
_START = re.compile(rf"(?:[^{SEPARATORS}]*[{SEPARATORS}]){{0,30}}[^{SEPARATORS}]*")


def separator_of(lines: Sequence[str]) -> str:
    """The separator of some lines of a file. It is a tab where they have only one cell."""
    starts = [found[0] for line in lines if (found := _START.match(_QUOTED.sub("0", line.strip(" "))))]
    rivals = _rivals(starts)
    if len(rivals) < 2:
        return rivals[0] if rivals else "\t"
    from clevercsv import Detector

    dialect = Detector().detect("\n".join(starts), delimiters=rivals)
    return dialect.delimiter if dialect and dialect.delimiter in rivals else rivals[0]


def _rivals(lines: list[str]) -> list[str]:
    """The characters that most lines hold, but for the commas and spaces that belong to numbers and dates."""
    from pyfw_wdro.scenarios.tabular.numbers import is_number

    numeric = [line for line in lines if re.search(r"\d", line)]  # titles and notes are mostly not
    counts = {mark: sum(mark in line for line in lines) for mark in SEPARATORS}
    fewest = max(1, len(numeric) / 2, max(counts[mark] for mark in _SURE + ",") / 2)
    rivals = [mark for mark in SEPARATORS if counts[mark] >= fewest]
    if sure := [mark for mark in rivals if mark in _SURE]:
        parts_numbers = sum(
            any(map(is_number, re.split(f"[{''.join(sure)}] *", line)[1:])) for line in numeric
        )
        # A header has the separator, and neither decimal commas nor lists such as 'walk;bike'.
        has_header = counts[","] > max(counts[mark] for mark in sure)
        return (
            sure
            if "," not in rivals or (2 * parts_numbers > len(numeric) and not has_header)
            else [*sure, ","]
        )
    if len(rivals) < 2:
        return rivals
    in_numbers = sum(
        all(is_number(word) and word[-1] != "," for word in line.split() if "," in word) for line in numeric
    )
    return [" "] if 2 * in_numbers > len(numeric) and counts[","] <= counts[" "] else [","]
