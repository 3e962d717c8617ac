"""Matches the names of a table's columns to edges, or to the columns of another table."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Sequence

from pyfw_wdro.errors import InputError

# The usual headings of a column that counts or dates the rows.
INDEX = re.compile(
    r"|#|unnamed: \d+|date|datetime|time|timestamp|day|week|month|year|index|id|scenario|period"
)


def name_key(text: Hashable) -> str:
    """The same for names that differ only in letter case or spacing."""
    return " ".join(unicodedata.normalize("NFKC", str(text)).casefold().split()).removesuffix(".")


def own_names(columns: Sequence[Hashable] | None) -> Sequence[Hashable] | None:
    """`columns`, unless they are only the places 0, 1, … that pandas gives to columns without a name."""
    return None if columns is None or list(columns) == list(range(len(columns))) else columns


def without_counters(columns: Sequence[Hashable], width: int) -> list[int]:
    """The places of the columns to keep. Index columns such as 'year' are dropped, if that leaves exactly `width`."""
    others = [place for place, name in enumerate(columns) if not INDEX.fullmatch(name_key(name))]
    return others if len(others) == width else list(range(len(columns)))


def _pair_key(text: Hashable) -> str:
    """'a-b', 'A → B', 'a_b' and '(a, b)' all read alike."""
    return "-".join(word for word in re.split(r"[\W_]+", str(text).casefold()) if word and word != "to")


def columns_for_edges(
    whose: str,
    columns: Sequence[Hashable],
    edges: Sequence[tuple[Hashable, ...]],
    names: Sequence[Hashable] | None,
) -> list[int] | None:
    """Each edge's column, or None where the columns keep their places because they do not name edges.

    A column matches an edge's name or its pair of nodes: exactly if it can, and otherwise up to case, punctuation and
    the order of the nodes. `whose` names the table in a message.
    """
    exact: defaultdict[Hashable, list[int]] = defaultdict(list)
    for labels in (names or (), edges):
        for index, label in enumerate(labels):
            exact[label].append(index)
    loose: defaultdict[str, list[int]] = defaultdict(list)
    if not all(column in exact for column in columns):
        for index, name in enumerate(names or ()):
            loose[name_key(name)].append(index)
        for separator in ("-", ""):
            for step in (1, -1):
                for index, edge in enumerate(edges):
                    loose[_pair_key(separator.join(map(str, edge[:2][::step])))].append(index)
    found: dict[int, int] = {}
    for place, column in enumerate(columns):
        candidates = exact[column]
        if not candidates and not str(column).isdigit():
            candidates = loose[name_key(column)] + loose[_pair_key(column)]
        if free := [index for index in candidates if index not in found]:
            found[free[0]] = place
    if len(found) == len(edges):
        return [found[index] for index in range(len(edges))]
    if any(index != place for index, place in found.items()):
        stray = columns[min(set(range(len(columns))).difference(found.values()))]
        raise InputError(f"{whose}: the header names edges, but column {stray!r} matches none that is left.")
    return None


def columns_like(whose: str, columns: Sequence[Hashable], wanted: Sequence[Hashable]) -> list[int]:
    """The place of each of `wanted` among `columns`."""
    if list(columns) == list(wanted):
        return list(range(len(wanted)))
    places = {key: place for place, column in enumerate(columns) for key in (name_key(column), (column,))}
    order = [places.get((name,), places.get(name_key(name), -1)) for name in wanted]
    if -1 in order:
        raise InputError(f"{whose} has no column {wanted[order.index(-1)]!r}.")
    if len(set(order)) < len(order):
        raise InputError(f"{whose}: the columns cannot be matched by name, since a name is repeated.")
    return order
