"""The Julia packages that Python packages declare, each in its `juliapkg.json`."""

import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pyfw_wdro.bridge.installation import juliapkg_folder
from pyfw_wdro.errors import BridgeError

_OURS = ("pyfw_wdro", "juliacall", "juliapkg")
_FILE = "juliapkg.json"


@dataclass(frozen=True)
class Declaration:
    """One `juliapkg.json`. `owner` is the Python package that holds it, or None if there is none."""

    file: Path
    owner: str | None

    @property
    def is_foreign(self) -> bool:
        """Whether it belongs to another user of juliacall."""
        return self.owner not in _OURS

    def packages(self) -> dict[str, dict[str, Any]]:
        """The fields of each Julia package, by its name."""
        try:
            return dict(json.loads(self.file.read_text(encoding="utf-8")).get("packages", {}))
        except (OSError, ValueError, AttributeError) as error:
            raise BridgeError(f"{self.file} cannot be read: {error}") from error


def declarations() -> list[Declaration]:
    """Where juliapkg's documentation says that it looks. As for an import, the first copy of a package counts."""
    owned = {"pyfw_wdro": Path(__file__).resolve().parents[1] / _FILE}
    # This is the file that `juliapkg.add` writes.
    loose = {juliapkg_folder() / "pyjuliapkg" / _FILE}
    for folder in (Path(entry).absolute() for entry in sys.path):
        loose.add(folder / _FILE)
        for file in folder.glob(f"*/{_FILE}"):
            owned.setdefault(file.parent.name, file)
    found = [Declaration(file, owner) for owner, file in owned.items()]
    found += [Declaration(file, None) for file in sorted(loose - set(owned.values())) if os.path.isfile(file)]
    return found


def as_arguments(declared: list[Declaration]) -> list[str]:
    """The packages as `field=value` words for `scripts/add_packages.jl`. Each package begins with its name."""
    words = []
    for declaration in declared:
        for name, given in declaration.packages().items():
            fields = {"name": name} | given
            if fields.get("version") == "<=python":
                # juliacall caps OpenSSL_jll for the packages that load it. Ours do not.
                if not any(other.is_foreign for other in declared):
                    continue
                fields["version"] = _openssl_versions()
            if "path" in fields:
                fields["path"] = declaration.file.parent / fields["path"]
            words += [f"{field}={value}" for field, value in fields.items()]
    return words


def _openssl_versions() -> str:
    """Those that are no newer than Python's, as a Julia compat entry."""
    import ssl

    major, minor = ssl.OPENSSL_VERSION_INFO[:2]
    return f"{major} - {major}.{minor}"
