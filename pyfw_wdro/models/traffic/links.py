"""Puts numbers that are labelled by link in the order of a network's links."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pyfw_wdro.arrays import Array, Mask, Shape, as_numbers
from pyfw_wdro.errors import InputError
from pyfw_wdro.models.numbered import order_by_number, under_numbers
from pyfw_wdro.result import counted
from pyfw_wdro.scenarios.edge_columns import EdgeMatch, match_edges
from pyfw_wdro.scenarios.table import Table

Links = Sequence[tuple[int, int]]


@dataclass(frozen=True, eq=False)
class LinkTimes(Table):
    """Scenarios (N, 2, links) that keep the dates, the weights and the reading of the tables that they came from."""

    origins: tuple[Table, ...] = field(default=(), repr=False)

    def __getitem__(self, index: Any) -> Any:
        return self.values[index]

    @property
    def shape(self) -> Shape:
        return self.values.shape

    @property
    def reading(self) -> str:
        return " ".join(table.reading for table in self.origins)


def link_vector(what: str, given: Any, links: Links) -> Any:
    """A pandas Series or a mapping as an array in the order of `links`. Anything without labels stays as it is."""
    if not has_labels(given):
        return given
    labels, values = list(given.keys()), as_numbers(what, [value for _, value in given.items()])
    order = _match(what, labels, links, range(len(links))).order if len(labels) == len(links) else None
    if order is None:
        raise InputError(
            f"{what} is labelled, so it needs one entry for each of the {len(links):,} links, under a label such as "
            f"{tuple(links[0])!r}. Pass an array to match by position."
        )
    return values[order]


def has_labels(given: Any) -> bool:
    """Whether `given` is a mapping, or a pandas Series with an index of its own."""
    is_series = hasattr(type(given), "to_frame") and hasattr(given, "keys")
    return isinstance(given, Mapping) or (is_series and list(given.keys()) != list(range(len(given))))


def table_width(is_open: Mask) -> int | None:
    """How many columns a table of the links must have. That is not known if it may leave out closed links."""
    return len(is_open) if is_open.all() else None


def link_table(whose: str, table: Table, links: Links, is_open: Mask) -> Table:
    """`table` with a column for each link, in their order. It may leave out the closed links, which then get 0."""
    width, opened = table.values.shape[1], np.flatnonzero(is_open)
    if table.values.ndim != 2 or width not in (len(links), len(opened)):
        closed = "" if is_open.all() else f", of which {len(opened):,} are open"
        raise InputError(
            f"{whose} has {width:,} columns of numbers, but there are {len(links):,} links{closed}."
        )
    places = range(width) if width == len(links) else opened.tolist()
    table = under_numbers(whose, table, [place + 1 for place in places], "link")
    order, clause = _match(whose, table.names, links, places)
    if order:
        table = replace(table.columns(order), names=[links[place] for place in places])
    table = table.matched(clause)
    if width == len(links):
        return table
    # Each closed link takes a copy of the first column, whose numbers are then cleared.
    spread = table.columns(np.where(is_open, is_open.cumsum() - 1, 0).tolist())
    spread = replace(
        spread, values=np.where(is_open, spread.values, 0.0), names=list(links) if order else None
    )
    return spread.noting(f"{counted(len(links) - width, 'column')} added for the closed links")


def trips_by_pair(demand: Any) -> Any:
    """A pandas Series by (origin, destination), or a frame of origins by destinations, as a dict."""
    if isinstance(demand, Mapping) or not hasattr(demand, "items"):
        return demand
    entries = list(demand.items())
    if demand.ndim == 2:
        entries = [((origin, to), trips) for to, column in entries for origin, trips in column.items()]
    trips = dict(entries)
    if len(trips) < len(entries):
        raise InputError("demand lists a pair of an origin and a destination twice. Add up its trips.")
    return trips


def _match(whose: str, labels: Sequence[Hashable] | None, links: Links, places: Sequence[int]) -> EdgeMatch:
    """Match `labels` to the links at these `places`. Its order is None only if they neither name nor number links."""
    # Where closed links are left out, the others keep the numbers that they have in the network.
    numbers = {"number": [place + 1 for place in places]} if len(places) < len(links) else {}
    listed = [links[place] for place in places]
    match = match_edges(whose, labels, listed, numbers, reversible=False, noun="link")
    if labels and match.order is None and (order := order_by_number(whose, labels, "link")):
        return EdgeMatch(order, "matched to the links by the headings' numbers, which count them")
    return match


def with_stand_in(values: Array, is_open: Mask, stand_in: float) -> Array:
    """`values` (…, links) with `stand_in` for each closed link, whose own numbers may be 0 or infinite."""
    return values if is_open.all() else np.where(is_open, values, stand_in)
