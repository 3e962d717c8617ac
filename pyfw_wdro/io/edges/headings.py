"""Which two headings of an edge list are those of the nodes."""

import re
from collections.abc import Sequence

from pyfw_wdro.sets.edge_names import bare_heading

# Each pair is a tail's and a head's heading, either of which may stand beside a word such as 'node' or 'id'.
_PAIRS = (
    ("from", "to"),
    ("source|src", "target|destination|dest|dst|sink"),
    ("origin", "destination|dest"),
    ("tail", "head"),
    ("start", "end"),
    ("init", "term"),
    ("first", "second"),
    ("anode|nodea|node1", "bnode|nodeb|node2"),
    ("u", "v"),
    ("i", "j"),
)
_ROLES = [[re.compile(f"(node)?({words})(node)?(id|no)?") for words in pair] for pair in _PAIRS]


def node_columns(cells: Sequence[str]) -> tuple[int, int] | None:
    """The columns of the tail and the head, if `cells` are a header; otherwise None."""
    words = [bare_heading(cell) for cell in cells]
    found = [
        [[place for place, word in enumerate(words) if role.fullmatch(word)] for role in roles]
        for roles in _ROLES
    ]
    pairs = [(tail, head) for tails, heads in found for tail in tails for head in heads]
    # Headings such as 'from' and 'destination' are a pair only where no usual pair is.
    pairs = pairs or [
        (tail, head) for tails, _ in found for tail in tails for _, heads in found for head in heads
    ]

    def rank(pair: tuple[int, int]) -> tuple[int, bool, tuple[int, int]]:
        # 'start' may be a date beside 'from_node'.
        # In osmnx's undirected tables, 'from' and 'to' keep the direction, and 'u' and 'v' do not.
        return -sum("node" in words[place] for place in pair), len(words[pair[0]]) == 1, pair

    return min(pairs, key=rank, default=None)
