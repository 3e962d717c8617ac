"""Writing a file whole, or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pyfw_wdro.errors import InputError

File = str | os.PathLike[str]


@contextmanager
def replacing(path: File) -> Iterator[Path]:
    """A scratch file, which takes the place of `path` once the block has ended well."""
    target = Path(path).resolve()
    scratch = target.parent / f".{uuid.uuid4().hex}{target.suffix}"
    try:
        if (
            Path(path).is_char_device() or Path(path).is_fifo()
        ):  # such as /dev/stdout, which must stay what it is
            yield Path(path)
            return
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        if target.is_file():
            shutil.copymode(target, scratch)
        scratch.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    finally:
        if scratch.exists():
            scratch.unlink()
