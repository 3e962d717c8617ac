"""What the commands on an edge list share."""

from collections.abc import Hashable, Iterable, Sequence

from pyfw_wdro.io.edges.network import Network


def edge_lines(
    network: Network, chosen: Sequence[int], ends: Iterable[Sequence[Hashable]], sign: str
) -> list[str]:
    """A line for each of the `chosen` edges: its `ends` around `sign`, then its name and any key other than 0."""
    lines = []
    for index, (tail, head, *_) in zip(chosen, ends, strict=True):
        name = network.names[index] if network.names else ""
        notes = ", ".join(filter(None, [name, *(f"key {key}" for key in network.edges[index][2:] if key)]))
        lines.append(f"{tail} {sign} {head}" + (f" ({notes})" if notes else ""))
    return lines


def edge_entries(network: Network, chosen: Sequence[int]) -> dict[str, object]:
    """The `chosen` edges for JSON, and their names if the list has any."""
    entries: dict[str, object] = {"edges": [network.edges[index] for index in chosen]}
    if network.names:
        entries["edge_names"] = [network.names[index] for index in chosen]
    return entries
