"""Finds the name that a heading stands for, though people and libraries spell names in different ways."""

import math
import re
import unicodedata
from collections.abc import Hashable, Iterator, Sequence
from datetime import datetime, time
from decimal import Decimal
from difflib import get_close_matches
from functools import cached_property
from numbers import Real
from typing import NamedTuple

from pyfw_wdro.errors import InputError

# Letters and digits. The minus of a negative index, as in x[-1], belongs to its number.
_WORD = re.compile(r"(?:(?<=[\[(,_ ])-(?=\d))?[^\W_]+")
# Signs that tell names apart, as in x[A+] and x[A-], or age<5 and age>5.
_SIGN = re.compile(r"[+<>%]|-(?=[\]),]|$)")
_NEEDLESS_SPACE = re.compile(r"(?<!\d) | (?!\d)")
_SUGGESTED_FROM = 2000  # names; comparing with each takes too long in a larger model


def name_key(text: Hashable) -> str:
    """The same for names that differ only in letter case or spacing."""
    return " ".join(unicodedata.normalize("NFKC", str(text)).casefold().split()).removesuffix(".")


def heading_text(heading: Hashable) -> str:
    """A heading as a model would write it: ("x", 1, 2) is 'x[1,2]', and 7.0 is '7'."""
    if isinstance(heading, tuple):
        first, *indices = (heading_text(part) for part in heading or ("",))
        return f"{first}[{','.join(indices)}]" if any(indices) else first
    return str(heading).removesuffix(".0") if isinstance(heading, float) else str(heading)


def is_stored_number(cell: object) -> bool:
    """Whether a workbook or a frame holds `cell` as a number, and not as text or as a truth value."""
    return isinstance(cell, float | Real | Decimal) and not isinstance(cell, bool)


def cell_text(cell: object) -> str:
    """A cell of a workbook or a frame as a text file would hold it. NaN is an empty cell."""
    if isinstance(cell, datetime) and cell.time() == time() and cell.tzinfo is None:
        return str(cell.date())
    if isinstance(cell, float):
        return "" if math.isnan(cell) else str(cell).removesuffix(".0")
    return "" if cell is None else str(cell).strip()


def _words(text: str) -> str:
    return " ".join(_WORD.findall(unicodedata.normalize("NFKC", text)))


def _caseless_words(text: str) -> str:
    return _words(text).casefold()


def _run_together(text: str) -> str:
    """Only numbers are kept apart, so that x[1,2] is not x[12]."""
    return _NEEDLESS_SPACE.sub("", _caseless_words(text))


def _signs_agree(first: str, second: str) -> bool:
    """Whether two names have the same signs, or one has underscores in their place, as PuLP and Pyomo write them."""
    plain, signed = sorted((first, second), key=lambda text: len(_SIGN.findall(text)))
    if signs := _SIGN.findall(plain):
        return signs == _SIGN.findall(signed)
    lost = len(_SIGN.findall(signed))
    return not lost or plain.count("_") >= signed.count("_") + lost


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
        alike = self._loose.get(key, []) if key else []
        candidates = [place for place in alike if _signs_agree(self[place], text)]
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
