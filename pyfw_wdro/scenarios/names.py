"""Matches the names of a table's columns to the columns of another table."""

import re
from collections import defaultdict
from collections.abc import Container, Hashable, Sequence
from typing import Any

from pyfw_wdro.errors import InputError
from pyfw_wdro.spelling import Names, heading_text, name_key

# The usual headings of a column that counts or dates the rows.
INDEX = re.compile(
    r"|#|unnamed: \d+|date|datetime|time|timestamp|day|week|month|year|index|id|scenario|period"
)
DATE = re.compile(r"\d+([-/ ])\w+\1\d+.*|\d\d?\.\d\d?\.\d+(?: .*)?|\d{4}-\w\d\d?|\d\d?:\d\d.*")


def is_index(name: Hashable) -> bool:
    """Whether `name` is a usual heading of a column that counts or dates the rows."""
    return bool(INDEX.fullmatch(name_key(name)))


def own_names(columns: Sequence[Hashable] | None) -> Sequence[Hashable] | None:
    """`columns`, unless they are only the places 0, 1, … that pandas gives to columns without a name."""
    return None if columns is None or list(columns) == list(range(len(columns))) else columns


def without_counters(columns: Sequence[Hashable], width: int | None, known: Container[Any] = ()) -> list[int]:
    """The places of the columns to keep. Index columns such as 'year' are dropped, unless they are `known`.

    With a `width`, they are dropped only if that leaves exactly so many.
    """
    others = [place for place, name in enumerate(columns) if not is_index(name) or name in known]
    return others if width in (None, len(others)) else list(range(len(columns)))


def columns_like(
    whose: str, columns: Sequence[Hashable], wanted: Sequence[Hashable], others: Sequence[Hashable] = ()
) -> list[int]:
    """The place of each of `wanted` among `columns`. A column that is more like one of `others` is passed over."""
    if list(columns) == list(wanted):
        return list(range(len(wanted)))
    exact: defaultdict[Hashable, list[int]] = defaultdict(list)
    for place, column in enumerate(columns):
        exact[column].append(place)
    alike = {} if all(name in exact for name in wanted) else _closest_columns(columns, wanted, others)
    found = [exact.get(name) or alike[name] for name in wanted]
    if [] in found:
        raise InputError(f"{whose} has no column {wanted[found.index([])]!r}.")
    order = [place for places in found for place in places]
    if len(order) > len(wanted) or len(set(order)) < len(order):
        raise InputError(f"{whose}: the columns cannot be matched by name, since a name is repeated.")
    return order


def _closest_columns(
    columns: Sequence[Hashable], wanted: Sequence[Hashable], others: Sequence[Hashable]
) -> dict[Hashable, list[int]]:
    """For each of `wanted`, the places of the columns that are spelt most like it, if any."""
    names = Names(list(dict.fromkeys(map(heading_text, (*wanted, *others)))))
    matched: defaultdict[str, list[tuple[int, int]]] = defaultdict(list)
    # `Names` goes by letters and digits, so a heading such as '$ ' matches nothing there.
    unmatched: defaultdict[str, list[int]] = defaultdict(list)
    for place, column in enumerate(columns):
        looseness, meant = names.match(column)
        if len(meant) == 1:
            matched[names[meant[0]]].append((looseness, place))
        elif not meant:
            unmatched[name_key(column)].append(place)
    closest = {}
    for name in wanted:
        matches = matched[heading_text(name)]
        places = [place for looseness, place in matches if looseness == min(matches)[0]]
        closest[name] = places or unmatched[name_key(name)]
    return closest
