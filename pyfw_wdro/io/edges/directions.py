"""Which way each row of an edge list may be used."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from pyfw_wdro.errors import InputError
from pyfw_wdro.io.edges.listing import EdgeRows
from pyfw_wdro.io.edges.nodes import Node, label_of
from pyfw_wdro.result import counted
from pyfw_wdro.sets.edge_names import bare_heading

FORWARD, BOTH, BACKWARD = 1, 0, -1  # as AequilibraE writes them

_YES, _NO = ("true", "yes", "y", "1"), ("false", "no", "n", "0")
_IS_ONE_WAY = dict.fromkeys(_YES, FORWARD) | dict.fromkeys(_NO, BOTH)
_IS_TWO_WAY = dict.fromkeys(_YES, BOTH) | dict.fromkeys(_NO, FORWARD)
# What the cells mean under each heading. GMNS's `dir_flag` is not here: it orients a link's geometry.
_MEANINGS = {
    "directed": _IS_ONE_WAY,  # GMNS
    "oneway": _IS_ONE_WAY | {"-1": BACKWARD, "reverse": BACKWARD},  # OpenStreetMap and osmnx
    "twoway": _IS_TWO_WAY,
    "bidirectional": _IS_TWO_WAY,
    "direction": {"1": FORWARD, "0": BOTH, "-1": BACKWARD},  # AequilibraE
    "type": {"directed": FORWARD, "undirected": BOTH},  # Gephi
}


class Ways(NamedTuple):
    """What a command makes of directions."""

    directed: bool | None  # what the user has said of all rows, whatever the file says
    by_default: bool  # whether a row is one-way where neither says


class Directions(NamedTuple):
    of_rows: list[int]  # FORWARD, BOTH or BACKWARD
    column: int | None  # that says so
    clause: str  # for the line on what was read


def directions_in(listed: EdgeRows, pairs: Sequence[tuple[Node, Node]], ways: Ways) -> Directions:
    column = flag_column(listed)
    is_directed = ways.by_default if ways.directed is None else ways.directed
    default, kind = (FORWARD, "one-way") if is_directed else (BOTH, "two-way")
    option = "" if ways.directed is None else f" by --{'' if is_directed else 'un'}directed"
    if column is None or ways.directed is False:
        return Directions([default] * len(pairs), None, f"all {kind}{option}")
    heading, cells = listed.headings[column], listed.column(column)
    meanings = _MEANINGS[bare_heading(heading)]
    stated = {cell: meanings.get(_plain(cell)) for cell in set(cells)}
    if ways.directed:
        of_rows = [stated[cell] or FORWARD for cell in cells]
        if BACKWARD not in of_rows:
            return Directions(of_rows, None, f"all one-way{option}")
        return Directions(
            of_rows, column, f"all one-way{option}, {of_rows.count(BACKWARD):,} reversed by {heading!r}"
        )
    for edge, cell in enumerate(cells):
        if stated[cell] is None and _plain(cell):
            raise InputError(
                f"{listed.where(edge)}: {heading!r} is '{cell}', but must be one of {', '.join(meanings)}. "
                "Correct it, or pass --directed or --undirected for all rows."
            )
    of_rows = [default if (way := stated[cell]) is None else way for cell in cells]
    remarks = []
    if bare_heading(heading) == "oneway":
        twins = _listed_both_ways(
            listed, pairs, [edge for edge, cell in enumerate(cells) if stated[cell] == BOTH]
        )
        for edge in twins:
            of_rows[edge] = FORWARD
        if twins:
            remarks.append(
                f"{counted(len(twins), 'row')} of two-way streets that are listed in both directions"
            )
    if backward := of_rows.count(BACKWARD):
        remarks.append(f"{backward:,} reversed")
    if empty := sum(stated[cell] is None for cell in cells):
        remarks.append(f"{counted(empty, 'empty cell')} taken as {kind}")
    two_way = of_rows.count(BOTH)
    clause = f"{two_way:,} two-way and {len(cells) - two_way:,} one-way by {heading!r}"
    return Directions(of_rows, column, f"{clause}, with {' and '.join(remarks)}" if remarks else clause)


def _plain(cell: str) -> str:
    text = str(label_of(cell)).casefold()
    return "" if text in {"nan", "null", "none"} else text


def flag_column(listed: EdgeRows) -> int | None:
    """The first column of directions. 'direction' may also be a compass point, and 'type' a class of road."""
    headings = [bare_heading(heading) for heading in listed.headings]
    for place, heading in enumerate(headings):
        if heading == "direction" and "anode" not in headings:
            continue
        if heading == "type" and not _MEANINGS["type"].keys() >= set(map(_plain, set(listed.column(place)))):
            continue
        if heading in _MEANINGS:
            return place
    return None


def _listed_both_ways(listed: EdgeRows, pairs: Sequence[tuple[Node, Node]], two_way: list[int]) -> list[int]:
    """The rows among `two_way` whose street has a row for the other direction too, as osmnx writes it."""
    headings = [bare_heading(heading) for heading in listed.headings]
    ids = listed.column(headings.index("osmid")) if "osmid" in headings else [""] * len(pairs)
    # A street that osmnx has merged from several has a list of ids, in any order.
    streets = {edge: frozenset(re.findall(r"\d+", ids[edge])) for edge in two_way}
    arcs = {(pairs[edge], street) for edge, street in streets.items()}
    return [edge for edge, street in streets.items() if (pairs[edge][::-1], street) in arcs]
