"""Matches the names of a table's columns to the columns of another table."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

from pyfw_wdro.errors import InputError
from pyfw_wdro.spelling import Names, heading_text, name_key


def own_names(columns: Sequence[Hashable] | None) -> Sequence[Hashable] | None:
    """`columns`, unless they are only the places 0, 1, … that pandas gives to columns without a name."""
    return None if columns is None or list(columns) == list(range(len(columns))) else columns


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
