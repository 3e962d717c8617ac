"""The two nodes of each row of an edge list."""

import re

from pyfw_wdro.errors import InputError
from pyfw_wdro.io.edges.listing import EdgeRows
from pyfw_wdro.scenarios.tabular.words import is_missing_name
from pyfw_wdro.spelling import name_key

Node = int | str

_WHOLE = re.compile(r"(-?(?:0|[1-9]\d{0,18}))(?:[.,]0{1,2})?")
_EXPONENT = re.compile(r"\d(\.\d+)?[eE]\+\d\d")


def label_of(text: str) -> Node:
    """Whole numbers are numbers, also as spreadsheets and `savetxt` write them. '007' stays text."""
    if whole := _WHOLE.fullmatch(text):
        return int(whole[1])
    if _EXPONENT.fullmatch(text) and float(text).is_integer():
        return int(float(text))
    return str(text)


def node_pairs(listed: EdgeRows) -> list[tuple[Node, Node]]:
    """The tail and the head of each edge. In a table, two nodes must differ by more than letter case or spacing."""
    pairs = list(zip(*map(listed.column, listed.ends), strict=True))
    nodes: dict[str, Node] = {}
    spellings: dict[str, str] = {}
    for edge, pair in enumerate(pairs):
        for text in pair:
            if text in nodes:
                continue
            if is_missing_name(text):
                found = " ".join(filter(None, listed.rows[edge].cells))[:200]
                raise InputError(f"{listed.where(edge)}: an edge needs two nodes, but this is '{found}'.")
            plain = text.replace("\N{NO-BREAK SPACE}", " ")
            other = plain if listed.format else spellings.setdefault(name_key(text), plain)
            if other != plain:
                raise InputError(
                    f"{listed.where(edge)}: are '{text}' and '{other}' one node or two? "
                    "Spell them alike, or tell them apart by more than letter case or spacing."
                )
            nodes[text] = label_of(plain)
    return [(nodes[tail], nodes[head]) for tail, head in pairs]
