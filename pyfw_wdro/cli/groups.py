"""Lets a command take a dataclass of options as one parameter. Typer sees each field as an option of its own."""

import inspect
from collections.abc import Callable, Collection, Mapping
from dataclasses import fields, is_dataclass
from functools import wraps
from pathlib import Path
from typing import Any

from pyfw_wdro.errors import InputError

WRITTEN = ("report", "save", "export", "worst_case", "flows", "solution")  # options that name a file to write


def with_groups(
    command: Callable[..., None], instead: Mapping[str, type] | None = None, hidden: Collection[str] = ()
) -> Callable[..., None]:
    """`instead` has other groups for some parameters, by name. The `hidden` ones keep their defaults."""
    own = inspect.signature(command).parameters
    groups: dict[str, Any] = {
        name: each.annotation for name, each in own.items() if is_dataclass(each.annotation)
    }
    groups |= instead or {}
    flat = {name: each for name, each in own.items() if name not in groups and name not in hidden}
    for group in groups.values():
        flat = flat | dict(inspect.signature(group).parameters)

    @wraps(command)
    def run(**given: Any) -> None:
        _check_targets({name: path for name, path in given.items() if isinstance(path, Path)})
        built = {
            name: group(**{each.name: given.pop(each.name) for each in fields(group)})
            for name, group in groups.items()
        }
        command(**given, **built)

    parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in flat.values()]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run


def _check_targets(paths: dict[str, Path]) -> None:
    """Refuse a file that cannot be written or that is also an input, before any work is done."""
    for name, target in paths.items():
        if name not in WRITTEN:
            continue
        if target.is_dir() or not target.parent.is_dir():
            raise InputError(f"Cannot write {target}: it must be a file in a folder that exists.")
        for other, path in paths.items():
            if other != name and _is_same_file(path, target):
                raise InputError(
                    f"--{name.replace('_', '-')} would overwrite {path}, which this command also uses."
                )


def _is_same_file(first: Path, second: Path) -> bool:
    return (
        first.samefile(second) if first.exists() and second.exists() else first.resolve() == second.resolve()
    )
