"""Atomic writes: a file is replaced whole, or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pyfw_wdro.errors import InputError

File = str | os.PathLike[str]


@contextmanager
def replacing(path: File) -> Iterator[Path]:
    """A scratch file, which takes the place of `path` if the block ends without an exception.

    Any failure of the file system is an `InputError`, and leaves what was at `path` as it was.
    """
    try:
        given = Path(path)
        if given.is_char_device() or given.is_fifo():  # such as /dev/stdout, which must not be replaced
            yield given
        else:
            with _beside(Path(os.path.realpath(given))) as scratch:
                yield scratch
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from None


@contextmanager
def _beside(target: Path) -> Iterator[Path]:
    scratch = target.parent / f".{uuid.uuid4().hex}{target.suffix}"
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        if target.is_file():
            shutil.copymode(target, scratch)
        scratch.replace(target)
    finally:
        with suppress(OSError):  # it is gone after a success, and may never have been made
            scratch.unlink()
