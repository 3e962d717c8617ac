"""What a header shows as a whole: words that all its headings share, a numbering, or a likeness to edges."""

import re
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import product
from typing import NamedTuple

from pyfw_wdro.scenarios.edge_index import run_together, spelt_out, words_of

_TOKEN = re.compile(r"\d+|[^\W\d_]+")
_NUMBERED = re.compile(r"(\D*)(\d{1,18})(\D*)")
_MOST_SHARED = 4  # words at each end of the headings; each further one costs more passes over the header
_MOST_WORDS = 8  # in a node's or an edge's name, when it is looked for inside a heading


class Numbering(NamedTuple):
    """Labels that differ only in a number, such as link_3, link_1, link_2."""

    stem: str  # the letters around the number
    numbers: list[int]

    @property
    def counts(self) -> bool:
        """Whether the numbers count from 0 or from 1, in any order."""
        first = min(self.numbers)
        return first <= 1 and max(self.numbers) == first + len(self.numbers) - 1


def numbering(labels: Sequence[Hashable]) -> Numbering | None:
    """None unless each label has a number of its own, amid the same text."""
    around, numbers = set(), []
    for label in labels:
        match = _NUMBERED.fullmatch(spelt_out(label))
        if not match:
            return None
        around.add(match.group(1, 3))
        numbers.append(int(match[2]))
    if len(around) != 1 or len(set(numbers)) < len(numbers):
        return None
    return Numbering(run_together(around.pop()), numbers)


def without_shared_words(headings: Sequence[Hashable]) -> Iterator[list[str]]:
    """The headings without more and more of the words that they all start or end with, as in 'time a-b (min)'."""
    if len(headings) < 2:
        return
    texts = [spelt_out(heading) for heading in headings]
    starts, ends = _cuts(texts), _cuts([text[::-1] for text in texts])
    for start, end in sorted(product(starts, ends), key=sum)[1:]:
        yield [text[start : len(text) - end].strip(" _.:()[]") for text in texts]


def _cuts(texts: list[str]) -> list[int]:
    """The lengths of the starts that `texts` share, in whole words, each with any hyphen after it."""
    cuts = [0]
    for token in list(_TOKEN.finditer(texts[0]))[:_MOST_SHARED]:
        start, end = token.span()
        goes_on = any(len(text) > end and _TOKEN.fullmatch(text[start : end + 1]) for text in texts)
        if goes_on or not all(text.startswith(texts[0][:end]) for text in texts):
            break
        cuts.append(end + all(text.startswith("-", end) for text in texts))
    return cuts


def first_like_an_edge(
    headings: Sequence[Hashable], nodes: Iterable[Hashable], names: Iterable[Hashable]
) -> int | None:
    """The place of a heading that seems meant for an edge, though it matches none.

    It starts or ends with a node or with an edge's name, or it differs from such a name only in digits or signs.
    """
    node_words, name_words = set(map(words_of, nodes)), set(map(words_of, names)) - {()}
    shapes = {_shape(words) for words in name_words}
    for place, words in enumerate(map(words_of, headings)):
        if _shape(words) in shapes:
            return place
        for cut in range(1, min(len(words), 2 * _MOST_WORDS)):
            parts = words[:cut], words[cut:]
            known = [part for part in parts if part in node_words or part in name_words]
            # A lone number, as in 'lane 2', is no sign of the node 2.
            if len(known) == 2 or (known and _shape(known[0]) != "0") or (known and _shape(words) == "0"):
                return place
    return None


def _shape(words: tuple[str, ...]) -> str:
    """The words run together, with 0 for each number."""
    return re.sub(r"\d+", "0", "".join(words))
