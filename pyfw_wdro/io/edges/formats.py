"""Tells from its first lines which format an edge list has, and reads it."""

import re
from collections.abc import Callable
from pathlib import Path

from pyfw_wdro.io.edges.graphml import read_graphml
from pyfw_wdro.io.edges.listing import EdgeRows
from pyfw_wdro.io.edges.networkx_lines import is_networkx_line, read_networkx_lines
from pyfw_wdro.io.edges.tables import read_edge_table
from pyfw_wdro.io.zipped import unzipped


def read_edge_rows(path: Path, separator: str | None, edge_count: Callable[[], int]) -> EdgeRows:
    """The parameters are those of `read_edge_table`.

    One option gives the `separator` of the edges and of their scenarios, so it counts only if these hold it.
    """
    start = _start(path)
    if ".graphml" in map(str.lower, path.suffixes) or re.match(r"\W*<(\?xml|graphml)", start):
        return read_graphml(path)
    first = next((line for line in map(str.strip, start.splitlines()) if line and line[0] != "#"), "")
    if is_networkx_line(first):
        return read_networkx_lines(path)
    lines = start.splitlines()
    holds_it = separator is not None and 2 * sum(separator in line for line in lines) > len(lines)
    return read_edge_table(path, separator if holds_it else None, edge_count)


def _start(path: Path) -> str:
    """The ASCII of the file's first lines. A pipe has none, since looking into it would use them up."""
    if path.is_fifo():
        return ""
    with unzipped(path) as file:
        return file.read(4096).replace(b"\0", b"").decode("ascii", "ignore")
