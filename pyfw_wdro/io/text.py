"""Files as text."""

import unicodedata
from pathlib import Path

from pyfw_wdro.errors import InputError
from pyfw_wdro.memory import check_memory

MOST_BYTES = 2**30


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MOST_BYTES:
            raise InputError(f"{path} is larger than 1 GiB, the limit for text. Save scenarios as .npy.")
        check_memory(f"Reading {path}", path.stat().st_size, "Save scenarios as .npy.")
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8' or as .xlsx.")
    return unicodedata.normalize("NFC", text)
