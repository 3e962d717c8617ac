"""The one form into which every kind of edge list is read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pyfw_wdro.io.rows import Row
from pyfw_wdro.memory import check_memory


@dataclass(frozen=True)
class EdgeRows:
    """One row of text for each edge. A row may be shorter than the headings."""

    path: Path
    rows: Sequence[Row]
    headings: Sequence[str] = ()
    ends: tuple[int, int] = (0, 1)  # the columns of the tail and the head
    format: str = ""  # the name of a format that programs write, or '' for a table
    remarks: tuple[str, ...] = ()  # for the line on what was read
    unit: str = "line"  # what `Row.line` counts

    def column(self, place: int) -> list[str]:
        return [cells[place] if place < len(cells) else "" for _, cells in self.rows]

    def where(self, edge: int) -> str:
        """The start of a message on one edge."""
        return f"{self.path}, {self.unit} {self.rows[edge].line}"


def rows_of(edges: Sequence[tuple[int, str, str, Mapping[str, str]]]) -> tuple[list[Row], list[str]]:
    """The rows and the headings of edges that are (line, tail, head, attributes). The nodes have no headings."""
    names = list(dict.fromkeys(name for *_, attributes in edges for name in attributes))
    check_memory(
        "A table of the edges' attributes", 8 * len(names) * len(edges), "Leave some attributes out."
    )
    rows = [
        Row(line, [tail, head, *(own.get(name, "") for name in names)]) for line, tail, head, own in edges
    ]
    return rows, ["", "", *names]
