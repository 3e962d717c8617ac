"""Finds the edges that one heading stands for: by an id or a name, or by a pair of nodes."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from pyfw_wdro.spelling import heading_text, name_key

Spelling = Callable[[Hashable], Hashable]

_WORD = re.compile(r"[^\W_]+")
_LEFT_ARROW = re.compile(r"←|<-+(?![->])")


def spelt_out(label: Hashable) -> str:
    """A label as a heading in a file: ("a", 7.0) is 'a-7'. The empty levels of a MultiIndex are passed over."""
    if isinstance(label, str):
        return label
    if isinstance(label, tuple):
        return "-".join(filter(None, map(spelt_out, label)))
    return heading_text(label)


def words_of(label: Hashable) -> tuple[str, ...]:
    """'a-b', 'A → B', 'b <- a', 'a to b' and '(a, b)' all give ('a', 'b')."""
    text = " ".join(reversed(_LEFT_ARROW.split(name_key(spelt_out(label)))))
    words = _WORD.findall(text)
    if "to" in words[1:-1]:  # at either end it is a node
        del words[words.index("to", 1)]
    return tuple(words)


def run_together(label: Hashable) -> str:
    return "".join(words_of(label))


def _as_given(label: Hashable) -> Hashable:
    return label


def _caseless(label: Hashable) -> str:
    """Signs are kept, since ids such as 110+04 and 110-04 name the two directions of a road."""
    parts = label if isinstance(label, tuple) else (label,)
    return name_key(" ".join(map(spelt_out, parts)).replace("_", " "))


class Found(NamedTuple):
    """The edges that a heading may stand for."""

    places: Sequence[int] = ()
    is_reversed: bool = False  # whether the heading has the nodes in the other order
    # Whether their labels are only alike, and not the same as those of parallel edges.
    is_ambiguous: bool = False


class _Lookup:
    """The places of each label under one spelling. It is built on first use, since most headers need only one."""

    def __init__(
        self, labels: Callable[[], Sequence[Hashable]], spelling: Spelling, is_reversed: bool = False
    ) -> None:
        self._labels, self.spelling, self.is_reversed = labels, spelling, is_reversed

    @cached_property
    def places(self) -> dict[Hashable, list[int]]:
        places: dict[Hashable, list[int]] = {}
        for place, key in enumerate(map(self.spelling, self._labels())):
            if key not in ("", ()):
                places.setdefault(key, []).append(place)
        return places


class EdgeIndex:
    """One way to name the edges. `by` says it in words, and `labels` has the label of each edge."""

    def __init__(self, by: str, labels: Sequence[Hashable], lookups: Sequence[_Lookup]) -> None:
        self.by, self.labels, self._lookups = by, labels, lookups
        self._found: dict[Hashable, Found] = {}

    def find(self, heading: Hashable) -> Found:
        """The edges whose label is spelt most like `heading`."""
        if heading not in self._found:
            self._found[heading] = self._looked_up(heading)
        return self._found[heading]

    def _worth_trying(self, heading: Hashable) -> Iterable[_Lookup]:
        return self._lookups

    def _looked_up(self, heading: Hashable) -> Found:
        spelling, key = None, None
        for lookup in self._worth_trying(heading):
            if lookup.spelling is not spelling:
                spelling, key = lookup.spelling, lookup.spelling(heading)
            if places := lookup.places.get(key):
                differ = len(places) > 1 and len({self.labels[place] for place in places}) > 1
                return Found(places, lookup.is_reversed, differ)
        return Found()


def index_by_identifier(heading: str, labels: Sequence[Hashable]) -> EdgeIndex:
    """By one column of names or ids, in which an edge without one has ''."""
    return EdgeIndex(heading, labels, [_Lookup(lambda: labels, each) for each in (spelt_out, _caseless)])


class NodeIndex(EdgeIndex):
    """By (tail, head) or (tail, head, key). If `reversible`, (head, tail) serves where it names no other edge."""

    def __init__(self, edges: Sequence[tuple[Hashable, ...]], reversible: bool) -> None:
        self._pairs = pairs = [edge[:2] for edge in edges]
        exact = [_Lookup(lambda: edges, _as_given), _Lookup(lambda: pairs, spelt_out)]
        super().__init__("their nodes", pairs, exact)
        self._loose = [_Lookup(lambda: _keyed(edges), spelt_out)]
        for spelling in (words_of, run_together):
            self._loose += [_Lookup(lambda: pairs, spelling), _Lookup(lambda: _keyed(edges), spelling)]
            if reversible:
                self._loose += [
                    _Lookup(lambda: [pair[::-1] for pair in pairs], spelling, True),
                    _Lookup(lambda: [(v, u, key) for u, v, key in _keyed(edges)], spelling, True),
                ]

    def _worth_trying(self, heading: Hashable) -> Iterable[_Lookup]:
        """The loose spellings take seconds to build on a large graph, so they wait for a heading with a node."""
        yield from self._lookups
        text = run_together(heading)
        if any(text[:length] in nodes for length, nodes in self._nodes_by_length.items()):
            yield from self._loose

    @cached_property
    def _nodes_by_length(self) -> dict[int, set[str]]:
        found: dict[int, set[str]] = {}
        for text in map(run_together, {node for pair in self._pairs for node in pair}):
            found.setdefault(len(text), set()).add(text)
        return found


def _keyed(edges: Sequence[tuple[Hashable, ...]]) -> list[tuple[Hashable, ...]]:
    """Parallel edges without keys are numbered from 0, as networkx does, and as pandas renames 'a-b' to 'a-b.1'."""
    seen, keyed = Counter[Hashable](), []
    for edge in edges:
        keyed.append((*edge, seen[edge])[:3])
        seen[edge] += 1
    return keyed
