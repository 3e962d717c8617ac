"""What the parsers of instances, models and saved results share: a check of the memory, and short messages."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pyfw_wdro.errors import InputError
from pyfw_wdro.io.text import MOST_BYTES, read_text
from pyfw_wdro.memory import check_memory

_DOUBLES_PER_BYTE = 4  # the memory that parsing takes, for each byte of text
_KEPT = 300  # characters at each end of a long message, which hold its place and its remedy


def text_to_parse(path: Path, most: int = MOST_BYTES) -> str:
    """The file's text, if the free memory also holds the words and numbers that it will be split into."""
    text = read_text(path, most)
    check_memory(f"Reading {path}", _DOUBLES_PER_BYTE * len(text), "Use a machine with more memory.")
    return text


@contextmanager
def brief_errors() -> Iterator[None]:
    """Cut the middle out of a long message. One word of a damaged file can be as long as the file."""
    try:
        yield
    except InputError as error:
        if len(message := str(error)) > 2 * _KEPT:
            error.args = (f"{message[:_KEPT]}…{message[-_KEPT:]}",)
        raise
