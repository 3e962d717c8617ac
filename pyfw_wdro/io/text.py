"""Files as text. All our parsers but those of models come through here."""

import unicodedata
from pathlib import Path

from pyfw_wdro.errors import InputError
from pyfw_wdro.io.zipped import unzipped
from pyfw_wdro.memory import check_memory

MOST_BYTES = 2**30
# What Excel and text editors write. The first that fits is taken, since Windows-1252 fits nearly any bytes.
_ENCODINGS = ("utf_8", "utf_16", "cp1252")


def read_bytes(path: Path) -> bytes:
    """The file's content, unzipped if it is gzipped."""
    with unzipped(path) as file:
        size = path.stat().st_size
        if size <= MOST_BYTES:
            check_memory(f"Reading {path}", size, "Save scenarios as .npy.")
            content = file.read(MOST_BYTES + 1)
            size = len(content)
    if size > MOST_BYTES:
        raise InputError(f"{path} is larger than 1 GiB, the limit for text. Save scenarios as .npy.")
    return content


def decoded(path: Path, content: bytes) -> str:
    """`content` as text, with a line feed at each end of a line."""
    from charset_normalizer import from_bytes

    matches = from_bytes(
        content, cp_isolation=list(_ENCODINGS), threshold=float("inf"), preemptive_behaviour=False
    )
    fitting = {name: match for match in matches for name in match.could_be_from_charset}
    text = next((str(fitting[name]) for name in _ENCODINGS if name in fitting), "\0")
    if "\0" in text:
        raise InputError(
            f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as 'CSV UTF-8' or as .xlsx."
        )
    return unicodedata.normalize("NFC", text.replace("\r\n", "\n").replace("\r", "\n"))


def read_text(path: Path) -> str:
    return decoded(path, read_bytes(path))
