"""Which attributes of a graph's edges, or columns of an edge list, identify the edges."""

import re
from collections.abc import Hashable

_IDENTIFIER = re.compile(r"(edge|arc|link|segment)?(name|id|label)|edge|arc|link|osmid|key")


def bare_heading(heading: Hashable) -> str:
    """A heading's letters and digits in lower case, so that 'From Node' and 'from_node' are alike."""
    return re.sub(r"[\W_]", "", str(heading).casefold())


def is_identifier(heading: Hashable) -> bool:
    """Whether an attribute or a column of this name holds the edges' names or ids."""
    return bool(_IDENTIFIER.fullmatch(bare_heading(heading)))
