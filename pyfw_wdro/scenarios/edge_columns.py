"""Matches the names of a table's columns to the edges of a graph, by one rule for files, frames and shards."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from itertools import chain
from typing import NamedTuple

from pyfw_wdro.errors import InputError
from pyfw_wdro.result import counted
from pyfw_wdro.scenarios.edge_headings import Numbering, first_like_an_edge, numbering, without_shared_words
from pyfw_wdro.scenarios.edge_index import EdgeIndex, Found, NodeIndex, index_by_identifier, spelt_out
from pyfw_wdro.sets.edge_names import bare_heading, is_identifier
from pyfw_wdro.sets.graphs import Edge, GraphSet

_SUGGESTED_FROM = 2000  # edges without a column; comparing a heading with more takes too long


class EdgeMatch(NamedTuple):
    """How a table's columns stand to the edges: `table.columns(match.order).matched(match.clause)` applies it."""

    order: list[int] | None  # each edge's column, or None where the columns keep their places
    clause: str  # for the line on what was read


def match_graph(whose: str, columns: Sequence[Hashable] | None, graph: GraphSet) -> EdgeMatch:
    """`match_edges` for a set on a graph, whose edges have their names and ids among their attributes."""
    return match_edges(whose, columns, graph.edges, graph.identifiers)


def match_edges(
    whose: str,
    columns: Sequence[Hashable] | None,
    edges: Sequence[Edge],
    identifiers: Mapping[str, Sequence[Hashable]],
    *,
    reversible: bool = True,
    noun: str = "edge",
) -> EdgeMatch:
    """Match the names of a table's `columns` to `edges`. `whose` names the table in a message.

    `identifiers` has each column of names or ids under its heading. If `reversible`, 'b-a' stands for the edge (a, b)
    where there is no edge (b, a). Columns keep their places only if they have no names, or names that plainly name no
    edge; the caller then checks their number. Any other header that does not match is an error.
    """
    if not columns:
        return EdgeMatch(None, f"matched to the {noun}s by position")
    if list(columns) == list(edges):
        return EdgeMatch(list(range(len(edges))), f"matched to the {noun}s by their nodes")
    return _Matcher(whose, columns, edges, identifiers, reversible, noun).match()


class _Attempt(NamedTuple):
    """The outcome of one way to read the header."""

    by: str
    columns: dict[int, int]  # of each edge that has found one
    found: list[Found]  # for each column


class _Matcher:
    def __init__(
        self,
        whose: str,
        columns: Sequence[Hashable],
        edges: Sequence[Edge],
        identifiers: Mapping[str, Sequence[Hashable]],
        reversible: bool,
        noun: str,
    ) -> None:
        self._whose, self._columns, self._edges, self._noun = whose, columns, edges, noun
        # Keys that repeat only tell parallel edges apart.
        self._by_name = [
            index_by_identifier(heading, labels)
            for heading, labels in identifiers.items()
            if bare_heading(heading) != "key" or len(set(labels)) == len(labels)
        ]
        self._by_nodes = NodeIndex(edges, reversible)

    def match(self) -> EdgeMatch:
        best = self._best_attempt(self._columns)
        if self._is_complete(best):
            return self._described(best)
        numbered = numbering(self._columns) if len(self._columns) == len(self._edges) else None
        if numbered and (match := self._by_number(numbered)):
            return match
        for shortened in without_shared_words(self._columns):
            attempt = self._best_attempt(shortened)
            if self._is_complete(attempt):
                return self._described(attempt)
            best = max(best, attempt, key=lambda each: len(each.columns))
        if any(found.places for found in best.found):
            raise self._mismatch(best)
        names = chain.from_iterable(index.labels for index in self._by_name)
        nodes = {node for edge in self._edges for node in edge[:2]}
        if (stray := first_like_an_edge(self._columns, nodes, names)) is not None:
            raise self._mismatch(best, stray)
        return EdgeMatch(None, f"matched to the {self._noun}s by position, since no heading names one")

    def _best_attempt(self, headings: Sequence[Hashable]) -> _Attempt:
        """All headings by one identifier, or else by nodes, or else each by whatever it matches."""
        attempts = [self._attempt(index, headings) for index in self._by_name]
        if complete := list(filter(self._is_complete, attempts)):
            self._check_agreement(complete)
            return complete[0]
        attempts.append(self._attempt(self._by_nodes, headings))
        if not self._is_complete(attempts[-1]):
            attempts[-1] = self._without_bare_numbers(attempts[-1], headings)
            useful = [attempt for attempt in attempts if attempt.columns]
            if len(useful) > 1:
                attempts.append(_combined(useful))
        return max(attempts, key=lambda each: (len(each.columns), any(found.places for found in each.found)))

    def _attempt(self, index: EdgeIndex, headings: Sequence[Hashable]) -> _Attempt:
        found = [index.find(heading) for heading in headings]
        usable = [Found() if each.is_ambiguous else each for each in found]
        return _Attempt(index.by, _assigned(usable), found)

    def _without_bare_numbers(self, attempt: _Attempt, headings: Sequence[Hashable]) -> _Attempt:
        """'12' stands for the edge (1, 2) only if the whole header can be read so."""
        bare = {place for place, heading in enumerate(headings) if spelt_out(heading).isdigit()}
        columns = {edge: place for edge, place in attempt.columns.items() if place not in bare}
        found = [Found() if place in bare else each for place, each in enumerate(attempt.found)]
        return _Attempt(attempt.by, columns, found)

    def _is_complete(self, attempt: _Attempt) -> bool:
        return len(attempt.columns) == len(self._edges) == len(self._columns)

    def _check_agreement(self, complete: list[_Attempt]) -> None:
        for other in complete[1:]:
            if other.columns != complete[0].columns:
                raise InputError(
                    f"{self._whose}: the header fits both the {complete[0].by!r} and the {other.by!r} of the "
                    f"{self._noun}s, in different orders. Remove or rename the one that is not meant."
                )

    def _by_number(self, header: Numbering) -> EdgeMatch | None:
        """Headings such as link_3 follow the ids that have those numbers, or else count the edges."""
        places = {number: place for place, number in enumerate(header.numbers)}
        in_order = header.counts and header.numbers == sorted(header.numbers)
        ids = [(index.by, own) for index in self._by_name if (own := numbering(index.labels))]
        fitting = [
            _Attempt(by, dict(enumerate(places[number] for number in own.numbers)), [])
            for by, own in ids
            if places.keys() == set(own.numbers)
        ]
        if fitting:
            self._check_agreement(fitting)
            order = list(fitting[0].columns.values())
            is_meant = is_identifier(header.stem) or any(
                own.stem and own.stem in header.stem for _, own in ids
            )
            if in_order and order != sorted(order) and not is_meant:
                raise InputError(
                    f"{self._whose}: the numbers in headings such as {spelt_out(self._columns[0])!r} could count the "
                    f"{self._noun}s or be their {fitting[0].by!r}. Spell the headings as that is spelt, or leave out "
                    "the header to match by position."
                )
            return EdgeMatch(order, f"matched to the {self._noun}s by the number in {fitting[0].by}")
        is_default = not header.stem and in_order and header.numbers[0] == 0  # as pandas writes it
        like_ids = any(
            (header.stem == own.stem and header.stem)
            or ((not header.stem or is_identifier(header.stem)) and not places.keys().isdisjoint(own.numbers))
            for _, own in ids
        )
        if not header.counts or (like_ids and not is_default):
            return None
        if in_order:
            return EdgeMatch(None, f"matched to the {self._noun}s by position, as the headings count them")
        order = [places[number] for number in sorted(places)]
        return EdgeMatch(order, f"matched to the {self._noun}s by the headings' numbers, which count them")

    def _described(self, attempt: _Attempt) -> EdgeMatch:
        clause = f"matched to the {self._noun}s by {attempt.by}"
        if flipped := sum(found.is_reversed for found in attempt.found):
            clause += f", {flipped:,} with the nodes in the other order"
        if tied := sum(len(found.places) > 1 for found in attempt.found):
            clause += f", and by position for {counted(tied, 'heading')} that several {self._noun}s share"
        return EdgeMatch([attempt.columns[edge] for edge in range(len(self._edges))], clause)

    def _mismatch(self, attempt: _Attempt, stray: int | None = None) -> InputError:
        """The error that names a column without an edge, or else an edge without a column."""
        start, noun = f"{self._whose}: the header names {self._noun}s, but", self._noun
        free = [edge for edge in range(len(self._edges)) if edge not in attempt.columns]
        strays = sorted(set(range(len(self._columns))).difference(attempt.columns.values()))
        if not strays:
            more = f", nor for {len(free) - 1:,} more" if len(free) > 1 else ""
            return InputError(f"{start} it has no column for the {noun} {self._edge_text(free[0])}{more}.")
        stray = strays[0] if stray is None else stray
        heading, meant = spelt_out(self._columns[stray]), attempt.found[stray].places
        if attempt.found[stray].is_ambiguous:
            first, second = self._edges[meant[0]], self._edges[meant[-1]]
            return InputError(
                f"{start} column {heading!r} could be {first!r} or {second!r}. Head it with an id, or spell it exactly."
            )
        message = f"{start} column {heading!r} matches none that is left."
        if meant:
            message += f" The {noun} {self._edge_text(meant[0])} has another column."
        if free:
            message += f" The nearest {noun} without a column is {self._nearest(heading, free)}."
        if len(strays) > 1:
            message += f" In all, {len(strays):,} of the {len(self._columns):,} columns match none."
        if not free:
            return InputError(f"{message} Every {noun} has its column, so remove this one or add its {noun}.")
        return InputError(
            f"{message} Correct the name on either side, or leave out the header to match by position."
        )

    def _nearest(self, heading: str, free: list[int]) -> str:
        labelled = {
            spelt_out(index.labels[edge]).casefold(): edge
            for edge in reversed(free[:_SUGGESTED_FROM])
            for index in (*self._by_name, self._by_nodes)
        }
        return self._edge_text(labelled[get_close_matches(heading.casefold(), labelled, 1, 0)[0]])

    def _edge_text(self, edge: int) -> str:
        names = [f"{index.by} {name}" for index in self._by_name if (name := spelt_out(index.labels[edge]))]
        return repr(spelt_out(self._edges[edge])) + (f" ({', '.join(names)})" if names else "")


def _assigned(found: Sequence[Found]) -> dict[int, int]:
    """The column of each edge. A column that could stand for several takes the first that no other has taken."""
    columns: dict[int, int] = {}
    waiting: dict[int, Iterator[int]] = {}  # the edges that are left of each label
    for place in sorted(range(len(found)), key=lambda place: len(found[place].places)):
        edges = waiting.setdefault(id(found[place].places), iter(found[place].places))
        edge = next((edge for edge in edges if edge not in columns), None)
        if edge is not None:
            columns[edge] = place
    return columns


def _combined(attempts: list[_Attempt]) -> _Attempt:
    """Each heading read in the way that leaves it the fewest edges, as where only some edges have names."""
    found = []
    matched = [set(attempt.columns.values()) for attempt in attempts]
    for place in range(len(attempts[0].found)):
        ways = [each.found[place] for each, own in zip(attempts, matched, strict=True) if place in own]
        found.append(min(ways, key=lambda way: len(way.places), default=Found()))
    return _Attempt(" and ".join(attempt.by for attempt in attempts), _assigned(found), found)
