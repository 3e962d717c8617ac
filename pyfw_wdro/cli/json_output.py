"""The JSON object that a command prints."""

import json
import math
from collections.abc import Mapping
from dataclasses import is_dataclass

import numpy as np

from pyfw_wdro.storage import fields_of


def print_json(entries: Mapping[str, object]) -> None:
    print(json.dumps(_plain(entries), allow_nan=False))


def _plain(value: object) -> object:
    """`value` in the types of JSON. A number that is not finite becomes null."""
    if is_dataclass(value):
        value = fields_of(value)
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
