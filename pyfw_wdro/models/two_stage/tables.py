"""Reads a user's table of scenarios for a two-stage program."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.errors import InputError
from pyfw_wdro.models.linear.headings import Headings, hint_for, selected
from pyfw_wdro.models.linear.tables import Reader, table_name
from pyfw_wdro.models.two_stage.distributions import Distribution, Observed
from pyfw_wdro.scenarios.given_weights import checked_weights
from pyfw_wdro.scenarios.shards import Shards
from pyfw_wdro.scenarios.table import Table
from pyfw_wdro.spelling import Names, heading_text, name_key

UNNAMED = "The table of scenarios"
HEADINGS = (
    "Call a column 'ROW' for a right-hand side, 'ROW:VARIABLE' for a coefficient, and 'VARIABLE' for a cost."
)


@dataclass(frozen=True)
class _Known:
    """The model's headings, and the one that the user has named for the weights."""

    headings: Headings
    weights: str

    def __contains__(self, heading: object) -> bool:
        return name_key(str(heading)) == name_key(self.weights) or heading in self.headings

    def __iter__(self) -> Iterator[str]:
        return iter(self.headings)

    def __len__(self) -> int:
        return len(self.headings)


def observed(
    given: Any, weights: Any, read: Reader, headings: Headings, own: Distribution | None
) -> Observed:
    """The scenarios in `given`, with their columns in its order. They must cover what varies in `own`."""
    whose = table_name(given, UNNAMED)
    found = read(given, _Known(headings, weights) if isinstance(weights, str) else headings)
    table = Table(np.atleast_2d(found)) if isinstance(found, np.ndarray) else found
    if isinstance(weights, str):
        table, weights = _without_weights(table, weights, whose)
    elif isinstance(table, Table) and table.weights is not None:
        if weights is not None:
            raise InputError(f"{whose} has a column of probabilities, so leave out weights.")
        weights = table.weights
    if isinstance(table, Table) and table.weights is not None:
        table = replace(table.settled(), weights=None)
    weights = checked_weights("weights", weights, given, len(table))
    if own and tuple(table.names or ()) == own.names:
        return Observed(own.meanings, own.names, table, weights)
    if not table.names:
        return _by_position(table, weights, own, whose)

    places = headings.meanings(table, whose)
    if not places:
        raise InputError(f"{whose} has no column that names a number of the model. {HEADINGS}")
    known = dict(zip(own.meanings, own.names, strict=True)) if own else {}
    for meaning, name in known.items():
        if meaning not in places:
            raise InputError(
                f"{whose} has no column {name!r}, for {headings.described(meaning)}, which varies."
            )
    # The user's own spelling is kept, so that test data in the same form matches the problem's columns.
    spelt = {meaning: table.names[place] for meaning, place in places.items()}
    names = tuple(
        known.get(meaning) or (heading if isinstance(heading, str) else headings.heading(meaning))
        for meaning, heading in spelt.items()
    )
    return Observed(tuple(places), names, selected(table, list(places.values()), names), weights)


def _by_position(
    table: Table | Shards, weights: Array | None, own: Distribution | None, whose: str
) -> Observed:
    if own is None:
        raise InputError(f"{whose} has no column names. {HEADINGS}")
    width = len(own.names)
    shape = table.values.shape if isinstance(table, Table) else table.shape
    if shape[1:] != (width,):
        raise InputError(
            f"{whose} has shape {shape} and no column names. Name the columns, or give one row a scenario with "
            f"{width:,} number(s), in the order of program.columns."
        )
    if isinstance(table, Table):
        table = replace(table, may_start_with_header=False)
    return Observed(own.meanings, own.names, selected(table, list(range(width)), own.names), weights)


def _without_weights(table: Table | Shards, heading: str, whose: str) -> tuple[Table, Array]:
    """The other columns of `table`, and the one that holds the probabilities."""
    if not isinstance(table, Table):
        raise InputError(
            "The weights of sharded scenarios must be given as numbers, and not as a column's name."
        )
    names = Names([heading_text(name) for name in table.names or ()])
    place = names.place(heading, "The column of weights")
    if place is None:
        raise InputError(
            f"{whose} has no column of weights {heading!r}.{hint_for(names, heading, 'columns')}"
        )
    others = table.columns([at for at in range(len(names)) if at != place])
    return others.noting(f"weighted by {names[place]!r}"), table.values[:, place]
