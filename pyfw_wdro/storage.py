"""Dataclasses as versioned JSON. Reading follows their annotations, so a file can never name code to run."""

import json
import math
from collections.abc import Hashable, Mapping
from dataclasses import fields, is_dataclass
from enum import Enum
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np

from pyfw_wdro.arrays import Array, Indices
from pyfw_wdro.errors import InputError
from pyfw_wdro.files import File, replacing

T = TypeVar("T")
FORMAT, VERSION = "pyfw_wdro.Result", 1


def save(path: File, record: object) -> None:
    text = json.dumps({"format": FORMAT, "version": VERSION, "result": _written(record)}, allow_nan=False)
    with replacing(path) as scratch:
        scratch.write_text(text + "\n", encoding="utf-8")


def load(path: File, kind: type[T]) -> T:
    try:
        stored = json.loads(Path(path).read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not a saved result: it is not whole JSON ({error}).") from None
    if not isinstance(stored, dict) or stored.get("format") != FORMAT:
        raise InputError(
            f"{path} is not a saved result. Result.save and --save write those; --json does not."
        )
    if stored.get("version") != VERSION:
        raise InputError(
            f"{path} has format version {stored.get('version')!r}, and this release reads {VERSION}. Upgrade pyfw_wdro."
        )
    try:
        return _read(stored.get("result"), kind)
    except (TypeError, ValueError, KeyError, OverflowError) as error:
        raise InputError(f"{path} is damaged: {error!r}.") from None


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


def _read(value: Any, kind: Any) -> Any:
    origin, parts = get_origin(kind), get_args(kind)
    if origin in (UnionType, Union):
        return None if value is None and NoneType in parts else _read(value, parts[0])
    if isinstance(kind, type) and is_dataclass(kind):
        hints = get_type_hints(kind)
        return kind(**{name: _read(item, hints[name]) for name, item in _of(dict, value).items()})
    if kind == Array:
        return np.array(value["values"], np.float64).reshape(value["shape"])
    if kind == Indices:
        return np.array(value["values"], np.int64).reshape(value["shape"])
    if origin is dict:
        return {name: _read(item, parts[1]) for name, item in _of(dict, value).items()}
    if origin is tuple:
        return tuple(_read(item, parts[0]) for item in _of(list, value))
    if kind is Hashable:
        return tuple(_read(item, kind) for item in value) if isinstance(value, list) else _of(Hashable, value)
    return kind(value) if kind is float or issubclass(kind, Enum) else _of(kind, value)


def _of(kind: Any, value: Any) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"expected {kind.__name__}, found {type(value).__name__}")
    return value
