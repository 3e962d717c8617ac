"""Matches the names of a table's columns to the edges of a graph."""

import re
from collections import defaultdict
from collections.abc import Hashable, Sequence

from pyfw_wdro.errors import InputError
from pyfw_wdro.spelling import name_key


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
