"""Matches the names of a table's columns to edges, to a model's variables, or to the columns of another table."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Container, Hashable, Iterator, Sequence
from difflib import get_close_matches
from functools import cached_property
from typing import Any, NamedTuple

from pyfw_wdro.errors import InputError

# The usual headings of a column that counts or dates the rows.
INDEX = re.compile(
    r"|#|unnamed: \d+|date|datetime|time|timestamp|day|week|month|year|index|id|scenario|period"
)
DATE = re.compile(r"\d+([-/ ])\w+\1\d+.*|\d\d?\.\d\d?\.\d+(?: .*)?|\d{4}-\w\d\d?|\d\d?:\d\d.*")
# Letters and digits. The minus of a negative index, as in x[-1], belongs to its number.
_WORD = re.compile(r"(?:(?<=[\[(,_ ])-(?=\d))?[^\W_]+")
_NEEDLESS_SPACE = re.compile(r"(?<!\d) | (?!\d)")
_SUGGESTED_FROM = 2000  # names; comparing with each takes too long in a larger model


def name_key(text: Hashable) -> str:
    """The same for names that differ only in letter case or spacing."""
    return " ".join(unicodedata.normalize("NFKC", str(text)).casefold().split()).removesuffix(".")


def is_index(name: Hashable) -> bool:
    """Whether `name` is a usual heading of a column that counts or dates the rows."""
    return bool(INDEX.fullmatch(name_key(name)))


def heading_text(heading: Hashable) -> str:
    """A heading as a model would write it: ("x", 1, 2) is 'x[1,2]', and 7.0 is '7'."""
    if isinstance(heading, tuple):
        first, *indices = (heading_text(part) for part in heading or ("",))
        return f"{first}[{','.join(indices)}]" if any(indices) else first
    return str(heading).removesuffix(".0") if isinstance(heading, float) else str(heading)


def _words(text: str) -> str:
    return " ".join(_WORD.findall(unicodedata.normalize("NFKC", text)))


def _caseless_words(text: str) -> str:
    return _words(text).casefold()


def _run_together(text: str) -> str:
    """Only numbers are kept apart, so that x[1,2] is not x[12]."""
    return _NEEDLESS_SPACE.sub("", _caseless_words(text))


# What a name may differ in and still match, from the least to the most.
_SPELLINGS = (lambda text: "".join(text.split()), _words, name_key, _caseless_words, _run_together)


class Match(NamedTuple):
    """The names that a heading may stand for."""

    looseness: int  # 0 for an exact match
    places: list[int]


class Names:
    """Distinct names, found exactly or else up to case, spacing and punctuation: x[1,2], x(1_2) and x_1_2 are alike."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names

    def __len__(self) -> int:
        return len(self._names)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __getitem__(self, place: int) -> str:
        return self._names[place]

    def __contains__(self, heading: Hashable) -> bool:
        return bool(self.match(heading).places)

    def __getstate__(self) -> dict[str, object]:
        return {"_names": self._names}

    def match(self, heading: Hashable) -> Match:
        """The names that are most like `heading`. There are several if it is ambiguous, and there may be none."""
        text = heading_text(heading)
        if text in self._exact:
            return Match(0, [self._exact[text]])
        key = _run_together(text)
        candidates = self._loose.get(key, []) if key else []
        for looseness, spelling in enumerate(_SPELLINGS, 1):
            if places := [place for place in candidates if spelling(self[place]) == spelling(text)]:
                return Match(looseness, places)
        return Match(len(_SPELLINGS) + 1, [])

    def place(self, heading: Hashable, whose: str) -> int | None:
        """The place of the name that `heading` stands for, if any. `whose` starts the message if it is ambiguous."""
        places = self.match(heading).places
        if len(places) > 1:
            first, second = (self[place] for place in places[:2])
            raise InputError(
                f"{whose} {heading_text(heading)!r} could be {first!r} or {second!r}. Spell it as the model does."
            )
        return places[0] if places else None

    def nearest(self, heading: Hashable) -> str | None:
        """The name to suggest for a heading that matches none."""
        key = _run_together(heading_text(heading))
        pairs = {key[at : at + 2] for at in range(len(key))}
        keys = list(self._loose)
        if len(keys) > _SUGGESTED_FROM:
            keys.sort(key=lambda other: -sum(pair in other for pair in pairs))
        near = get_close_matches(key, keys[:_SUGGESTED_FROM], n=1)
        return self[self._loose[near[0]][0]] if near else None

    @cached_property
    def _exact(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self._names)}

    @cached_property
    def _loose(self) -> dict[str, list[int]]:
        places: dict[str, list[int]] = {}
        for place, name in enumerate(self._names):
            places.setdefault(_run_together(name), []).append(place)
        return places


def own_names(columns: Sequence[Hashable] | None) -> Sequence[Hashable] | None:
    """`columns`, unless they are only the places 0, 1, … that pandas gives to columns without a name."""
    return None if columns is None or list(columns) == list(range(len(columns))) else columns


def without_counters(columns: Sequence[Hashable], width: int | None, known: Container[Any] = ()) -> list[int]:
    """The places of the columns to keep. Index columns such as 'year' are dropped, unless they are `known`.

    With a `width`, they are dropped only if that leaves exactly so many.
    """
    others = [place for place, name in enumerate(columns) if not is_index(name) or name in known]
    return others if width in (None, len(others)) else list(range(len(columns)))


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


def columns_like(
    whose: str, columns: Sequence[Hashable], wanted: Sequence[Hashable], others: Sequence[Hashable] = ()
) -> list[int]:
    """The place of each of `wanted` among `columns`. A column that is more like one of `others` is passed over."""
    if list(columns) == list(wanted):
        return list(range(len(wanted)))
    exact = {column: place for place, column in enumerate(columns)}
    order = [exact.get(name, -1) for name in wanted]
    repeated = len(exact) < len(columns) and any(list(columns).count(name) > 1 for name in wanted)
    if -1 in order:
        names = Names(list(dict.fromkeys(map(heading_text, (*wanted, *others)))))
        found: defaultdict[str, list[int]] = defaultdict(list)
        for place, column in enumerate(columns):
            if len(meant := names.match(column).places) == 1:
                found[names[meant[0]]].append(place)
        for at, name in enumerate(wanted):
            if order[at] < 0:
                if not (places := found[heading_text(name)]):
                    raise InputError(f"{whose} has no column {name!r}.")
                order[at], repeated = places[0], repeated or len(places) > 1
    if repeated or len(set(order)) < len(order):
        raise InputError(f"{whose}: the columns cannot be matched by name, since a name is repeated.")
    return order
