"""Numbers as people write them: decimal commas, grouped thousands, percentages."""

import re
import unicodedata
from collections.abc import Iterable

_PLAIN = str.maketrans({"−": "-", **dict.fromkeys("$€£¥'’ ")})
_NUMBER = re.compile(r"[-+]?(?:\d[\d.,]*|[.,]\d+)(?:e[-+]?\d+)?%?", re.IGNORECASE)
_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(?:\{mark}\d{{3}})+") for mark in ".,"}
_OTHER = {".": ",", ",": "."}


class Exact(str):
    """The text of a cell that a workbook stores as a number. It is read with a point, whatever the decimal mark."""


def parse(cell: str, decimal: str) -> float | None:
    """None if `cell` is not a number with this decimal mark."""
    if isinstance(cell, Exact):
        return float(cell)
    text = unicodedata.normalize("NFKC", cell).translate(_PLAIN)
    if text.startswith("(") and text.endswith(")"):  # accounting notation for a negative number
        text = "-" + text[1:-1]
    if not _NUMBER.fullmatch(text) or re.search(r"\d\s+(?!\d{3}(?!\d))\d", cell):
        return None
    whole, _, fraction = text.removesuffix("%").partition(decimal)
    if _GROUPED[_OTHER[decimal]].fullmatch(whole):
        whole = whole.replace(_OTHER[decimal], "")
    if _OTHER[decimal] in whole + fraction or decimal in fraction:
        return None
    value = float(f"{whole}.{fraction}" if fraction else whole)
    return value / 100 if text.endswith("%") else value


def is_number(cell: str) -> bool:
    return parse(cell, ".") is not None or parse(cell, ",") is not None


def is_missing(cell: str) -> bool:
    """Whether `cell` is empty, or a common mark for a missing value. 'NA' is not one, since it may be a name."""
    return bool(re.fullmatch(r"|n/a|nan|null|-+|[-+]?inf|#n/a|#\S+[!?]", cell.lower()))


def decimal_mark(cells: Iterable[str], separator: str) -> tuple[str, str | None]:
    """The decimal mark that the cells show; and, if none of them settles it, a cell that is ambiguous."""
    ambiguous, has_integers = None, False
    for cell in cells:
        point, comma = parse(cell, "."), parse(cell, ",")
        if (point is None) != (comma is None):
            return "." if comma is None else ",", None
        if point != comma:
            ambiguous = ambiguous or cell
        else:
            has_integers = True
    # 1.234 is a plain decimal, unless it stands beside bare integers in a file with European separators.
    if ambiguous and "," not in ambiguous and not (has_integers and separator == ";"):
        ambiguous = None
    return ".", ambiguous
