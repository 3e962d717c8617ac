"""Opens a file that may be gzipped."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader
from pathlib import Path

from pyfw_wdro.errors import InputError

_GZIP_MAGIC = b"\x1f\x8b"


@contextmanager
def unzipped(path: Path) -> Iterator[BufferedReader | gzip.GzipFile]:
    """The file's bytes. Its content tells whether it is gzipped, since a browser may unzip it and keep its name."""
    try:
        with path.open("rb") as file:
            yield gzip.GzipFile(fileobj=file) if file.peek(2).startswith(_GZIP_MAGIC) else file
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from None
