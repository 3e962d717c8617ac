"""Numbers as people write them: decimal commas, grouped thousands, currency signs and percentages."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pyfw_wdro.arrays import Array

_CURRENCY = "(?:[$€£¥] ?)?"
_FIRST_CELLS = 4  # a cast of a whole column is slow where it fails, so it is tried on these first


def _pattern(mark: str) -> str:
    """A number with this decimal mark. Python and Arrow both take the pattern."""
    point, other = (r"\.", ",") if mark == "." else (",", r"\.")
    grouped = rf"[1-9][0-9]{{0,2}}(?:(?:{other}[0-9]{{3}})+|(?:[ '’][0-9]{{3}})+)"
    lakhs = r"|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" if mark == "." else ""
    digits = rf"(?:(?:[0-9]+|{grouped}{lakhs})(?:{point}[0-9]*)?|{point}[0-9]+)(?:[eE][-+−]?[0-9]+)?"
    unsigned = rf"{_CURRENCY}{digits}(?: ?[%$€£¥])?"
    # Accountants put a negative number in brackets, and SAP puts the minus last.
    return rf"^{_CURRENCY}(?:(?:[-+−–] ?)?{unsigned}|\({unsigned}\)|{digits}-)$"


_PATTERNS = {mark: _pattern(mark) for mark in ".,"}
_PLAIN = {mark: re.compile(rf"-?(0|[1-9][0-9]{{0,14}})([{mark}][0-9]+)?([eE][-+]?[0-9]+)?") for mark in ".,"}
_EITHER = re.compile("|".join(_PATTERNS.values()))


def is_number(cell: str) -> bool:
    """Whether `cell` is a number under either decimal mark."""
    return bool(_EITHER.match(unicodedata.normalize("NFKC", cell)))


def is_plain(cell: str, mark: str) -> bool:
    """Whether `cell` is a number as programs write them. With a leading zero, as in 007, it may be a name."""
    return bool(_PLAIN[mark].fullmatch(cell))


def mark_shown_by(cells: Sequence[str]) -> str | None:
    """The decimal mark, if one of `cells` is a plain number under it and no number under the other."""
    for cell in cells:
        for mark, other in ".,", ",.":
            if is_plain(cell, mark) and not re.match(_PATTERNS[other], cell):
                return mark
    return None


def plain_numbers(text: Any, mark: str) -> Array | None:
    """Arrow strings as numbers, if each is empty or holds only digits, a sign, an exponent and this mark."""
    if mark == ",":
        if pc.any(pc.match_substring(text, ".")).as_py():
            return None
        text = pc.replace_substring(text, ",", ".")
    try:
        text[:_FIRST_CELLS].cast(pa.float64())
        return text.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def styled_numbers(text: Any, mark: str) -> Array:
    """Arrow strings as numbers in any style, with NaN for each that is none under this mark."""
    text = pc.utf8_trim_whitespace(text)
    if (plain := plain_numbers(text, mark)) is not None:
        return plain
    encoded = text.dictionary_encode()
    text = pc.utf8_normalize(encoded.dictionary, "NFKC")
    text = pc.if_else(pc.match_substring_regex(text, _PATTERNS[mark]), text, None)
    signed = pc.replace_substring_regex(pc.replace_substring_regex(text, "^(.+)-$", r"-\1"), "[(−–]", "-")
    bare = pc.replace_substring(pc.replace_substring_regex(signed, f"[^-0-9eE{mark}]", ""), ",", ".")
    is_percent = pc.match_substring(text, "%").fill_null(False).to_numpy(zero_copy_only=False)
    numbers = bare.cast(pa.float64()).to_numpy(zero_copy_only=False) / np.where(is_percent, 100, 1)
    return np.append(numbers, np.nan)[encoded.indices.fill_null(-1).to_numpy()]
