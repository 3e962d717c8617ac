"""The lines that `networkx.write_edgelist` writes: two nodes, and a dict of attributes.

`networkx.read_edgelist` would give the edges in another order, and merge parallel ones. The columns of a table
without names follow the file's order.
"""

import ast
import re
from functools import lru_cache
from pathlib import Path

from pyfw_wdro.errors import InputError
from pyfw_wdro.io.edges.listing import EdgeRows, rows_of
from pyfw_wdro.io.text import read_text

_NODE = r"\([^()]*\)|[^\s,;|{}]+"  # a grid's nodes are tuples
_NAME = r"\([^()]*\)|[^\t,;|{}]+"  # it may hold spaces if they do not separate
_LINES = [
    re.compile(rf"({_NODE}) +({_NODE}) +(\{{.*\}})"),
    re.compile(rf"({_NAME})[\t,;|]({_NAME})[\t,;|] *(\{{.*\}})"),
]


def is_networkx_line(line: str) -> bool:
    return bool(re.search(r"[\s,;|]\{(\}$|['\"].*['\"]: )", line))


def read_networkx_lines(path: Path) -> EdgeRows:
    edges = []
    for number, line in enumerate(map(str.strip, read_text(path).split("\n")), 1):
        if not line or line.startswith("#"):
            continue
        match = _LINES[0].fullmatch(line) or _LINES[1].fullmatch(line)
        attributes = _attributes(match[3]) if match else None
        if not match or attributes is None:
            raise InputError(
                f"{path}, line {number} is not two nodes and a dict of plain values, as networkx.write_edgelist "
                "writes them. If nodes hold spaces, write it with delimiter=';'; or write it with data=False."
            )
        edges.append((number, match[1].strip(), match[2].strip(), attributes))
    return EdgeRows(path, *rows_of(edges), format="a networkx edge list")


@lru_cache(maxsize=64)
def _attributes(text: str) -> dict[str, str] | None:
    """The entries of a dict as text, or None if it is no dict. It is parsed, and never run."""
    try:
        tree = ast.parse(text, mode="eval").body
        if not isinstance(tree, ast.Dict):
            return None
        return {_text(key): _text(value) for key, value in zip(tree.keys, tree.values, strict=True) if key}
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _text(value: ast.expr) -> str:
    if isinstance(value, ast.Call) and len(value.args) == 1:  # NumPy writes np.int64(7)
        value = value.args[0]
    if isinstance(value, ast.Attribute):  # and np.True_
        return value.attr.removesuffix("_")
    if isinstance(value, ast.Constant):
        return "" if value.value is None else str(value.value)
    return ast.unparse(value)
