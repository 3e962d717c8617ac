"""Scenarios that come as a mapping from headings, or from a modelling library's own variables, to columns."""

from collections.abc import Hashable, Iterator, Mapping
from os import PathLike
from typing import Any

import numpy as np

from pyfw_wdro.errors import InputError
from pyfw_wdro.labels import is_frame
from pyfw_wdro.scenarios.table import Table
from pyfw_wdro.spelling import heading_text


def as_frame(columns: Mapping[Any, Any]) -> Any:
    """A mapping from headings to columns as a pandas frame. A key may be a modelling library's own object."""
    import pandas

    found = [entry for key, value in columns.items() for entry in _columns_of(key, value)]
    lengths = {len(column): heading for heading, column in found}
    if len(lengths) > 1:
        (short, first), (long, second) = sorted(lengths.items())[:2]
        raise InputError(
            f"Each column needs a number for each scenario, but {heading_text(first)!r} has {short} and "
            f"{heading_text(second)!r} has {long}."
        )
    frame = pandas.DataFrame({place: column for place, (_, column) in enumerate(found)})
    frame.columns = pandas.Index([heading for heading, _ in found], dtype=object, tupleize_cols=False)
    return frame


def own_name(thing: Any) -> str:
    """The name of a heading, or of a library's variable or constraint."""
    # As text, a constraint of PuLP or of cvxpy is its formula.
    if hasattr(thing, "sense") and thing.name:
        return str(thing.name)
    if hasattr(thing, "dual_value") and getattr(thing, "label", None):
        return str(thing.label)
    return heading_text(thing)


def _columns_of(key: Any, value: Any) -> Iterator[tuple[Hashable, Any]]:
    """The headings and columns of one entry. An indexed variable has a frame, a mapping or an array (N, …)."""
    keys = key if isinstance(key, tuple) else (key,)
    parts = tuple(map(own_name, keys))
    if isinstance(value, str | PathLike):
        raise InputError(
            f"The entry for {heading_text(parts)!r} is the text {str(value)!r}. To read a file, pass "
            f"read_table({str(value)!r})."
        )
    if isinstance(value, Table) and value.names:
        value = dict(zip(value.names, value.values.T, strict=True))
    if is_frame(value) or isinstance(value, Mapping):
        for index, column in value.items():
            yield from _columns_of((*keys, *(index if isinstance(index, tuple) else (index,))), column)
        return
    # As objects, lists of different lengths have one dimension, and raise no error here.
    dimensions = np.asarray(value, dtype=object if isinstance(value, list) else None).ndim
    if dimensions < 2:
        yield _heading(parts), value if dimensions else [value]
        return
    block, indexed = np.asarray(value), keys[-1]
    # Pyomo's indices are the user's own. Any others count from 0.
    if hasattr(indexed, "index_set"):
        headings: list[Hashable] = [_heading((*parts[:-1], str(each))) for each in indexed.values()]
    elif getattr(indexed, "shape", block.shape[1:]) == block.shape[1:]:
        headings = [(*parts, *map(str, index)) for index in np.ndindex(block.shape[1:])]
    else:
        headings = []
    if len(headings) != block[0].size:
        raise InputError(
            f"The entry for {heading_text(parts)!r} has shape {block.shape}; expected one row a scenario, with a "
            "number for each of its variables."
        )
    yield from zip(headings, block.reshape(len(block), -1).T, strict=True)


def _heading(parts: tuple[str, ...]) -> Hashable:
    return parts if len(parts) > 1 else parts[0]
