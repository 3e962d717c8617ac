"""Dataclasses as versioned JSON. Reading follows their annotations, so a file can never name code to run."""

import json
import math
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import fields, is_dataclass
from enum import Enum
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np

from pyfw_wdro.arrays import Array, Indices
from pyfw_wdro.errors import InputError
from pyfw_wdro.files import File, replacing

T = TypeVar("T")
FORMAT = "pyfw_wdro.Result"
# Version 2 added the sense, the upper bound and the weights of held-out scenarios; version 3 the reading; and version 4
# the prediction interval and the weights from a rule. Every earlier version is read.
VERSION = 4
_NOT_FINITE = ("nan", "inf", "-inf")


def required_since(version: int) -> dict[str, int]:
    """The metadata of a field that files before `version` may lack. It then takes its default."""
    return {"since": version}


def save(path: File, record: object) -> None:
    text = json.dumps({"format": FORMAT, "version": VERSION, "result": _written(record)}, allow_nan=False)
    with replacing(path) as scratch:
        scratch.write_text(text + "\n", encoding="utf-8")


def parse(path: File, text: str, kind: type[T], check: Callable[[T], None]) -> T:
    """The record in the `text` of a file. `check` raises `ValueError` where its fields do not fit together."""
    try:
        stored = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not a saved result: it is not whole JSON ({error}).") from None
    if not isinstance(stored, dict) or stored.get("format") != FORMAT:
        raise InputError(
            f"{path} is not a saved result. Result.save and --save write those; --json does not."
        )
    version = stored.get("version")
    if type(version) is not int or version < 1:
        raise InputError(f"{path} is damaged: its version is {version!r}, and not an integer from 1 up.")
    if version > VERSION:
        raise InputError(
            f"{path} has format version {version!r}, and this release reads 1 to {VERSION}. Upgrade pyfw_wdro."
        )
    try:
        record: T = _read(stored.get("result"), kind, "result", version)
        check(record)
    except (ValueError, OverflowError, RecursionError) as error:
        raise InputError(f"{path} is damaged: {str(error).rstrip('.')}.") from None
    return record


def fields_of(record: Any) -> dict[str, object]:
    """Unlike `asdict`, it copies nothing."""
    return {field.name: getattr(record, field.name) for field in fields(record)}


def _written(value: Any) -> Any:
    if is_dataclass(value):
        value = fields_of(value)
    if isinstance(value, Mapping):
        return {name: _written(item) for name, item in value.items()}
    if isinstance(value, np.ndarray):
        flat = value.reshape(-1).tolist()
        return {"shape": value.shape, "values": flat if np.isfinite(value).all() else _written(flat)}
    if isinstance(value, list | tuple):
        return [_written(item) for item in value]
    if isinstance(value, np.number | np.bool_):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    return value if isinstance(value, str | int | float | None) else str(value)


def _read(value: Any, kind: Any, place: str, version: int) -> Any:
    """`value`, from a file of `version`, as a `kind`. A fault raises `ValueError`, which names the `place`."""
    origin, parts = get_origin(kind), get_args(kind)
    if origin in (UnionType, Union):
        return None if value is None and NoneType in parts else _read(value, parts[0], place, version)
    if isinstance(kind, type) and is_dataclass(kind):
        return _read_record(value, kind, place, version)
    if kind in (Array, Indices):
        return _read_array(value, float if kind == Array else int, place)
    if origin is dict:
        entries = _of(dict, value, place).items()
        return {name: _read(item, parts[1], f"{place}.{name}", version) for name, item in entries}
    if origin is tuple:
        return tuple(_read(item, parts[0], place, version) for item in _of(list, value, place))
    if kind is Hashable and isinstance(value, list):
        return _read(value, tuple[Hashable, ...], place, version)
    if origin is Literal:
        if value not in parts:
            raise ValueError(f"{place} should be one of {parts}, not {value!r}")
        return value
    return kind(value) if issubclass(kind, Enum) else _read_scalar(value, kind, place)


def _read_record(value: Any, kind: Any, place: str, version: int) -> Any:
    hints = get_type_hints(kind)
    required = [field.name for field in fields(kind) if field.metadata.get("since", 1) <= version]
    entries = _entries(value, required, place)
    if unknown := [name for name in entries if name not in hints]:
        raise ValueError(f"{place} has the unknown field {unknown[0]!r}")
    return kind(
        **{name: _read(item, hints[name], f"{place}.{name}", version) for name, item in entries.items()}
    )


def _read_array(value: Any, number: type, place: str) -> Any:
    entries = _entries(value, ("shape", "values"), place)
    shape = tuple(_of(int, length, place) for length in _of(list, entries["shape"], place))
    values = _of(list, entries["values"], place)
    if min(shape, default=0) < 0 or math.prod(shape) != len(values):
        raise ValueError(f"{place} has {len(values)} numbers for the shape {shape}")
    numbers = [each if type(each) is number else _read_scalar(each, number, place) for each in values]
    return np.array(numbers, number).reshape(shape)


def _read_scalar(value: Any, kind: Any, place: str) -> Any:
    if kind is float and (type(value) is int or value in _NOT_FINITE):
        return float(value)
    return _of(kind, value, place)


def _entries(value: Any, required: Iterable[str], place: str) -> dict[str, Any]:
    entries = _of(dict, value, place)
    if missing := [name for name in required if name not in entries]:
        raise ValueError(f"{place} lacks the field {missing[0]!r}")
    return entries


def _of(kind: Any, value: Any, place: str) -> Any:
    if not isinstance(value, kind) or (kind is int and isinstance(value, bool)):
        raise ValueError(f"{place} should hold {kind.__name__}, not {type(value).__name__}")
    return value
