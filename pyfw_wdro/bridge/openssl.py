"""Julia aborts the whole process if its OpenSSL cannot load beside the one that Python has loaded."""

import ctypes
from pathlib import Path

from pyfw_wdro.errors import BridgeError

REMEDY = (
    "Use a Python with a newer OpenSSL, such as conda-forge's, or the official Julia 1.10 or 1.11, which need none. "
    "`pyfw-wdro julia install` fetches one, if it is online and neither PYTHON_JULIACALL_EXE nor PYTHON_JULIAPKG_EXE "
    "is set."
)


def conflict(executable: str | Path) -> str | None:
    """Why this Julia cannot be loaded into this process, as a sentence; None if it can."""
    # This import loads Python's OpenSSL, if nothing else has.
    import hashlib  # noqa: F401

    libraries = Path(executable).resolve().parents[1] / "lib"
    for library in (libraries / "julia" / "libssl.so.3", libraries / "libssl.so.3"):
        if library.exists():
            try:
                ctypes.CDLL(str(library))
            except OSError as error:
                return f"The Julia at {executable} needs a newer OpenSSL than this Python has ({error})."
            break
    return None


def check(executable: str | Path) -> None:
    if reason := conflict(executable):
        raise BridgeError(f"{reason} {REMEDY}")
