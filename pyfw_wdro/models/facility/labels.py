"""Puts numbers that are labelled by site or by customer in one order."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from pyfw_wdro.arrays import as_numbers
from pyfw_wdro.errors import InputError
from pyfw_wdro.models.numbered import order_by_number, under_numbers
from pyfw_wdro.scenarios.names import columns_like
from pyfw_wdro.scenarios.shards import Shards
from pyfw_wdro.scenarios.table import Table

Labels = Sequence[Hashable] | None
Rows = TypeVar("Rows", bound=Table | Shards)
# The axis of each argument that runs over the sites, and over the customers.
_AXES = {"site": {"serving": 0, "opening": 0, "capacity": 0}, "customer": {"serving": 1, "demand": 0}}


def aligned(given: Mapping[str, Any], sites: Labels = None, customers: Labels = None) -> dict[str, Any]:
    """The arguments in `given` without their labels, and the "sites" and "customers" in whose order they then are.

    Where those have no names yet, the first argument with labels gives them.
    """
    found = {name: _without_labels(name, value) for name, value in given.items()}
    for noun, names in (("site", sites), ("customer", customers)):
        axes = {name: axis for name, axis in _AXES[noun].items() if name in given}
        labelled = {name: own for name, axis in axes.items() if (own := _labels(given[name], axis))}
        names = _first_names(list(labelled.values())) if names is None else list(names)
        for name, own in labelled.items():
            if names and (not _are_places(own) or set(names) == set(own)):
                found[name] = found[name].take(_order(name, own, names, noun), axes[name])
        found[f"{noun}s"] = tuple(names) if names else None
    return found


def by_customer(whose: str, rows: Rows, customers: Labels) -> Rows:
    """`rows` with their columns in the order of the customers, and a reading that says how they were matched."""
    if isinstance(rows, Table) and not has_names(customers):
        rows = under_numbers(whose, rows, range(1, rows.values.shape[1] + 1), "customer")  # type: ignore[assignment]
    if not rows.names:
        order, matching = None, "taken in the order of the customers"
    elif customers and has_names(customers):
        order, matching = _order(whose, rows.names, customers, "customer"), "matched to the customers by name"
    elif order := order_by_number(whose, rows.names, "customer"):
        matching = "matched to the customers by number"
    else:
        matching = "taken in the order of the customers, who have numbers and no names"
    arranged: Any = rows.columns(order) if order else rows
    return arranged.matched(matching) if isinstance(arranged, Table) else arranged  # type: ignore[return-value]


def has_names(names: Labels) -> bool:
    """Whether there are names, and they are more than the numbers from 1."""
    return names is not None and list(names) != list(range(1, len(names) + 1))


def _labels(given: Any, axis: int) -> list[Hashable] | None:
    if isinstance(given, Mapping):
        return None if axis else list(given)
    axes = given.axes if hasattr(type(given), "axes") else ()
    return list(axes[axis]) if axis < len(axes) else None


def _without_labels(name: str, given: Any) -> Any:
    if _labels(given, 0) is None:
        return given
    if isinstance(given, Mapping):
        if any(np.ndim(value) and _labels(value, 0) for value in given.values()):
            raise InputError(f"{name} has labels within its entries. Pass it as a pandas frame.")
        given = list(given.values())
    return as_numbers(name, given)


def _first_names(labels: list[list[Hashable]]) -> list[Hashable] | None:
    """The places 0, 1, … that pandas gives by default are names only if another argument has them in another order."""
    own = next((each for each in labels if not _are_places(each)), None)
    return labels[0] if own and set(own) == set(labels[0]) else own


def _are_places(labels: Sequence[Hashable]) -> bool:
    return list(labels) == list(range(len(labels)))


def _order(whose: str, labels: Sequence[Hashable], names: Sequence[Hashable], noun: str) -> list[int]:
    """The place of each of `names` among `labels`."""
    if len(labels) != len(names):
        raise InputError(f"{whose} has {len(labels):,} labels for {len(names):,} {noun}s.")
    if not has_names(names) and (order := order_by_number(whose, labels, noun)):
        return order
    try:
        return columns_like(whose, labels, names)
    except InputError as error:
        raise InputError(
            f"{error} Its labels must name the {noun}s; an array is matched by position."
        ) from None
