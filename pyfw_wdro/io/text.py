"""Files as text. All our parsers come through here."""

import unicodedata
from pathlib import Path

from pyfw_wdro.errors import InputError
from pyfw_wdro.io.zipped import unzipped
from pyfw_wdro.memory import check_memory

MOST_BYTES = 2**30
# What Excel and text editors write. The first that fits is taken, since Windows-1252 fits nearly any bytes.
_ENCODINGS = ("utf_8", "utf_16", "cp1252")
_CHUNK = 2**20  # bytes; the size of a gzipped file or of a pipe is known only as it is read


def read_bytes(path: Path, most: int = MOST_BYTES) -> bytes:
    """The file's content, unzipped if it is gzipped. It may have at most `most` bytes."""
    chunks, total = list[bytes](), 0
    with unzipped(path) as file:
        size = path.stat().st_size
        while True:
            _check_size(path, max(size, total), most)
            # Each read allocates all that it asks for, so it asks for no more than the file has shown so far.
            chunk = file.read(min(max(size - total, total // 4, _CHUNK), most + 1 - total))
            if not chunk:
                return b"".join(chunks)
            chunks.append(chunk)
            total += len(chunk)


def _check_size(path: Path, size: int, most: int) -> None:
    remedy = "A table of scenarios may be larger as .npy."
    if size > most:
        limit = f"{most / 2**30:g} GiB" if most >= 2**30 else f"{most / 2**20:g} MiB"
        raise InputError(f"{path} holds more than {limit} of text, the limit for such a file. {remedy}")
    check_memory(f"Reading {path}", size, remedy)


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
            f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8, which Excel calls 'CSV UTF-8'."
        )
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return unicodedata.normalize("NFC", text)


def read_text(path: Path, most: int = MOST_BYTES) -> str:
    return decoded(path, read_bytes(path, most))
