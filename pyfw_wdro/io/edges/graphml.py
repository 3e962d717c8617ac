"""The edges of a GraphML file.

`networkx.read_graphml` would give them in another order, and refuses a graph with both one-way and two-way edges.
The columns of a table without names follow the file's order.
"""

from pathlib import Path
from xml.etree import ElementTree

from pyfw_wdro.errors import InputError
from pyfw_wdro.io.edges.listing import EdgeRows, rows_of
from pyfw_wdro.io.text import read_bytes
from pyfw_wdro.result import counted


def read_graphml(path: Path) -> EdgeRows:
    """An edge's `id` and whether it is `directed` are columns, like its data."""
    root = _root(path)
    graph = root.find("{*}graph")
    elements = [] if graph is None else graph.findall(".//{*}edge")
    if graph is None or not elements:
        raise InputError(f"{path} is GraphML without any edge.")
    keys = [key for key in root.findall("{*}key") if key.get("for", "all") in {"edge", "all"}]
    names = {key.get("id"): key.get("attr.name") or key.get("id", "") for key in keys}
    defaults = {names[key.get("id")]: text.strip() for key in keys if (text := key.findtext("{*}default"))}
    ids = [element.get("id", "") for element in elements]
    # networkx writes the keys of a multigraph as ids, so they repeat.
    id_heading = "id" if len(set(filter(None, ids))) == sum(map(bool, ids)) else "key"
    by_default = "true" if graph.get("edgedefault") == "directed" else "false"
    flags = [element.get("directed", by_default) for element in elements]
    all_directed = set(flags) == {"true"}
    edges = []
    for number, (element, own_id, flag) in enumerate(zip(elements, ids, flags, strict=True), 1):
        data = {
            names.get(each.get("key"), each.get("key", "")): (each.text or "").strip() for each in element
        }
        data = defaults | data
        data.pop("", None)
        if own_id:
            data["edge id" if id_heading in data else id_heading] = own_id
        if all_directed:
            data.setdefault("directed", flag)
        else:
            # The first column of directions counts, and one such as 'oneway' means nothing on an undirected edge.
            data.pop("directed", None)
            data = {"directed": flag} | data
        edges.append((number, element.get("source", ""), element.get("target", ""), data))
    joined = {node for _, tail, head, _ in edges for node in (tail, head)}
    alone = sum(node.get("id") not in joined for node in graph.iterfind(".//{*}node"))
    remarks = (f"left out {counted(alone, 'node')} without any edge",) if alone else ()
    return EdgeRows(path, *rows_of(edges), format="GraphML", remarks=remarks, unit="edge")


def _root(path: Path) -> ElementTree.Element:
    content = read_bytes(path)
    try:
        root = ElementTree.fromstring(content)
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise InputError(f"Cannot read {path} as GraphML: {error}.") from None
    if root.tag.rpartition("}")[2] != "graphml":
        raise InputError(
            f"{path} is XML, but not GraphML. Save the graph as GraphML, or its edges as a table."
        )
    if len(graphs := root.findall("{*}graph")) > 1:
        raise InputError(
            f"{path} holds {len(graphs)} graphs. Save the one that is meant in a file of its own."
        )
    if root.find(".//{*}hyperedge") is not None:
        raise InputError(f"{path} has hyperedges, but an edge here joins two nodes.")
    return root
