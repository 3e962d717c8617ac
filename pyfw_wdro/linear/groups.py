"""Reads named groups of a decision's coordinates, and their limits, in any form that users give them."""

import math
from collections.abc import Collection, Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np

from pyfw_wdro.arrays import Array, Indices, Shape, as_numbers
from pyfw_wdro.errors import EmptySetError, InputError
from pyfw_wdro.labels import LabelledShape, Labels, is_frame, is_series, labelled, labels_of, values_of
from pyfw_wdro.spelling import name_key


class Memberships(NamedTuple):
    """The coordinate `column[k]` belongs to the group `names[row[k]]`."""

    names: Labels
    row: Indices
    column: Indices


def memberships(groups: Any, shape: Shape) -> Memberships:
    """From the group of each coordinate, or from the members of each group."""
    decision = labelled(shape)
    if is_frame(groups):
        raise InputError("groups must be one column of a frame, and not the whole frame.")
    entries = list(values_of(groups) if isinstance(groups, Mapping) or is_series(groups) else groups)
    labels = labels_of(groups)
    if any(map(_is_list, entries)):
        if labels is None or not all(map(_is_list, entries)):
            raise InputError("groups must give each label one group, or each group a list of its members.")
        members = [
            decision.places(f"The group {name!r}", tuple(each), complete=False, keys=True)
            for name, each in zip(labels, entries, strict=True)
        ]
        row = np.repeat(np.arange(len(labels)), [len(each) for each in members])
        return Memberships(labels, row, np.concatenate(members))
    if labels is not None:
        places = decision.places("groups", labels, complete=False, keys=isinstance(groups, Mapping))
    elif len(entries) == decision.size:
        places = np.arange(decision.size)
    else:
        raise InputError(f"groups has {len(entries)} entries; expected {decision.size}, one a coordinate.")
    return _by_group(entries, places)


def group_limits(names: Labels, lower: Any, upper: Any) -> tuple[Array, Array]:
    """The lower and the upper limit of each group."""
    groups = LabelledShape((len(names),), names, "groups")
    low = _limits("The groups' lower limit", lower, groups, -math.inf)
    high = _limits("The groups' upper limit", upper, groups, math.inf)
    if len(crossed := np.flatnonzero(low > high)):
        at = crossed[0]
        raise EmptySetError(
            f"The set is empty: the group {names[at]!r} needs at least {low[at]:g}, and at most {high[at]:g}."
        )
    return low, high


def _is_list(entry: Any) -> bool:
    return isinstance(entry, Collection) and not isinstance(entry, str | bytes)


def _by_group(entries: list[Any], places: Indices) -> Memberships:
    """Names that differ only in case or spacing are one group, under its first spelling."""
    found: dict[str, tuple[int, Hashable]] = {}
    row, column = [], []
    for entry, place in zip(entries, places, strict=True):
        name = entry.item() if isinstance(entry, np.generic) else entry
        if name is not None and name == name and name != "":  # NaN differs from itself
            row.append(found.setdefault(name_key(name), (len(found), name))[0])
            column.append(place)
    if not found:
        raise InputError("groups puts no coordinate into any group.")
    return Memberships(tuple(name for _, name in found.values()), np.array(row), np.array(column))


def _limits(what: str, given: Any, groups: LabelledShape, default: float) -> Array:
    limits = np.full(groups.size, default)
    if is_series(given) or isinstance(given, Mapping):
        places = groups.places(what, tuple(given.keys()), complete=False)
        numbers = as_numbers(what, values_of(given))
    else:
        places, numbers = np.arange(groups.size), as_numbers(what, given)
        if numbers.ndim:
            raise InputError(f"{what} must be one number, or a dict or a Series by group.")
    if numbers.ndim > 1 or np.isnan(numbers).any() or (numbers == -default).any():
        raise InputError(f"{what} needs one number for each group that it names, not {given!r}.")
    limits[places] = numbers
    return limits
