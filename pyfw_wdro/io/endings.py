"""Sees that a file was cut short inside its last number, in a format that has no closing line."""

from collections.abc import Sequence
from pathlib import Path

from pyfw_wdro.errors import InputError

_FEWEST_ALIKE = 5  # fewer numbers may have the same count of decimals by chance


def cut_short(path: Path, evidence: str) -> InputError:
    return InputError(
        f"{path} seems cut short: {evidence}. If it is whole, end its last line with a line break."
    )


def check_last_number(path: Path, text: str, words: Sequence[str]) -> None:
    """Refuse `text` if it stops at the last of `words`, and that one alone has fewer decimals than the others."""
    if len(words) <= _FEWEST_ALIKE or not text.lower().endswith(words[-1].lower()):
        return
    others = set(map(_length_from_point, words[:-1]))
    if len(others) == 1 and _length_from_point(words[-1]) < min(others):
        raise cut_short(path, f"it stops at '{words[-1]}', which has fewer decimals than '{words[-2]}'")


def _length_from_point(word: str) -> int:
    return len(word) - len(word.partition(".")[0])
