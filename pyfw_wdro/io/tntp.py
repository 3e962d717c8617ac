"""Networks, trips and flows in the TNTP layout of the Transportation Networks for Research collection."""

import math
import os
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pyfw_wdro.arrays import Array, as_vector, check_number
from pyfw_wdro.errors import InputError
from pyfw_wdro.files import replacing
from pyfw_wdro.io.endings import cut_short
from pyfw_wdro.io.instances import brief_errors, text_to_parse
from pyfw_wdro.models.traffic import Roads
from pyfw_wdro.models.traffic.links import link_vector
from pyfw_wdro.result import counted, figure

_KEY = re.compile(r"<([^>\n]*)>(.*)")
# A number of the metadata, whose thousands may be grouped: 360,600.0.
_STATED = re.compile(
    r"[$€£¥]?([-+]?(?:[1-9]\d{0,2}(?:[,'’\s]\d{3})+|\d+|(?=\.\d))(?:\.\d*)?(?:e[-+]?\d+)?) ?(%?)"
)
_SETTINGS = ("first thru node", "toll factor", "distance factor")  # the metadata that change the network
_COLUMNS = ("tail", "head", "capacity", "length", "free-flow time", "b", "power", "speed", "toll", "type")
_NODE = re.compile(r"\d{1,15}")
_INFINITE = (
    1e100  # writers put the largest double for infinity; below this, products of the numbers stay finite
)
_SHOWN = 5  # closed links that the reading names


class _File(NamedTuple):
    path: Path
    keys: dict[str, float]  # the metadata that are numbers
    lines: list[tuple[int, str]]  # the numbered lines after them, without comments
    lacks_semicolon: (
        bool  # whether the file stops, with no line break, short of the ';' that ends its other lines
    )


def read_tntp(
    net: str | os.PathLike[str],
    trips: str | os.PathLike[str],
    *,
    toll_weight: float | None = None,
    distance_weight: float | None = None,
) -> Roads:
    r"""Read a road network and its trips, in the TNTP format of Transportation Networks for Research.

    Parameters
    ----------
    net
        The file of links.
    trips
        The file of demands between origins and destinations.
    toll_weight, distance_weight
        The time that one unit of toll, and of length, is worth. By default they come from the metadata of `net`, and
        are 0 if it has none.

    Returns
    -------
    models.Roads
        The links in the order of the file, with their cost functions, and the demand. A link of infinite time is
        closed, and so is one of capacity 0, unless its `b` is 0 too.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("net.tntp").write_text("<END OF METADATA>\n1 2 100 1 5 0.15 4 ;\n")
    >>> _ = Path("trips.tntp").write_text("<END OF METADATA>\nOrigin 1\n2 : 80;\n")
    >>> roads = fw.read_tntp("net.tntp", "trips.tntp")
    >>> roads.links, roads.demand
    ([(1, 2)], {(1, 2): 80.0})
    """
    return tntp_roads(Path(net), Path(trips), toll_weight, distance_weight)[0]


@brief_errors()
def tntp_roads(
    net: Path, trips: Path, toll_weight: float | None, distance_weight: float | None
) -> tuple[Roads, list[str]]:
    """`read_tntp`, and a sentence on what was read in each file."""
    file = _split(net)
    rows = _links(file)
    tolls = file.keys.get("toll factor", 0.0) if toll_weight is None else toll_weight
    distances = file.keys.get("distance factor", 0.0) if distance_weight is None else distance_weight
    check_number("toll_weight", tolls, zero=True)
    check_number("distance_weight", distances, zero=True)
    ends = rows[:, :2].astype(int)
    capacity, length, times, b, power, _, toll = rows[:, 2:].T.copy()
    unlimited = (capacity == 0) & (b == 0)  # as connectors are often written; they never congest
    demand, demand_reading = _demand(_split(trips))
    roads = Roads(
        links=[(tail, head) for tail, head in ends.tolist()],
        capacity=np.where(unlimited, 1.0, capacity),
        free_flow_time=times,
        b=b,
        power=power,
        demand=demand,
        fixed=tolls * toll + distances * length,
        closed=frozenset(ends[ends < file.keys.get("first thru node", 1)].tolist()),
    )
    clauses = [f"{counted(len(rows), 'link')}, {counted(len(np.unique(ends)), 'node')}"]
    if roads.closed:
        clauses.append(
            f"no trip passes through the {counted(len(roads.closed), 'node')} below <FIRST THRU NODE>"
        )
    if tolls or distances:
        clauses.append(f"a unit of toll counts as {tolls:g} of time, and one of length as {distances:g}")
    if toll.any() and not tolls:
        clauses.append("its tolls do not count, since their weight is 0")
    if kept := int(np.count_nonzero(unlimited & roads.is_open)):
        clauses.append(f"kept open, since b is 0: {counted(kept, 'link')} of capacity 0")
    if closed := [f"{tail}-{head}" for tail, head in ends[~roads.is_open]]:
        names = ", ".join(closed[:_SHOWN]) + (", …" if len(closed) > _SHOWN else "")
        clauses.append(
            f"left unused: {counted(len(closed), 'closed link')} of capacity 0 or infinite time ({names})"
        )
    return roads, [f"{net}: {'; '.join(clauses)}.", demand_reading]


def write_flows(path: str | os.PathLike[str], roads: Roads, flows: Array) -> None:
    r"""Write link flows and their costs as a TNTP flow file, with one row a link. A closed link costs `inf`.

    Parameters
    ----------
    path
        The file to write.
    roads
        The network, as from `read_tntp`.
    flows
        The flow on each link, in the order of `roads.links` and the units of the demand; shape (links,).

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("net.tntp").write_text("<END OF METADATA>\n1 2 100 1 5 0.15 4 ;\n")
    >>> _ = Path("trips.tntp").write_text("<END OF METADATA>\nOrigin 1\n2 : 100;\n")
    >>> fw.write_flows("flows.tntp", fw.read_tntp("net.tntp", "trips.tntp"), np.array([100.0]))
    >>> print(Path("flows.tntp").read_text())
    From  To  Volume  Cost
    1     2   100.0   5.75
    """
    flows = as_vector("flows", link_vector("flows", flows, roads.links), (len(roads.links),))
    rows = zip(roads.links, flows.tolist(), roads.link_costs(flows).tolist(), strict=True)
    lines = [f"{tail}\t{head}\t{flow!r}\t{cost!r}\n" for (tail, head), flow, cost in rows]
    with replacing(path) as scratch:
        scratch.write_text("From\tTo\tVolume\tCost\n" + "".join(lines), encoding="utf-8")


def _split(path: Path) -> _File:
    keys, lines, ended = dict[str, float](), list[tuple[int, str]](), False
    texts = text_to_parse(path).split("\n")
    for number, line in enumerate(texts, 1):
        line = line.partition("~")[0].strip()
        if found := _KEY.match(line):
            key, word = " ".join(found[1].lower().split()), found[2].strip(" \t;")
            value = _stated(word)
            if value is None and word and key in _SETTINGS:
                raise InputError(
                    f"{path}, line {number}: <{found[1]}> is '{word}', which is not a number with a decimal point."
                )
            if value is not None and keys.setdefault(key, value) != value and key in _SETTINGS:
                raise InputError(f"{path}, line {number}: <{found[1]}> is given twice. Keep one.")
            ended |= key == "end of metadata"
        elif ended and line.strip(";"):
            lines.append((number, line))
    if not ended:
        raise InputError(f"{path} has no line <END OF METADATA>. Is it a TNTP file?")
    # An origin has a line of its own, without a semicolon.
    endings = [line.endswith(";") for _, line in lines[:-1] if len(line.split()) > 2 or ":" in line]
    stops_in_line = (
        bool(lines) and lines[-1] == (len(texts), texts[-1].strip()) and not lines[-1][1].endswith(";")
    )
    return _File(path, keys, lines, stops_in_line and bool(endings) and all(endings))


def _stated(word: str) -> float | None:
    found = _STATED.fullmatch(word.lower())
    value = float(re.sub(r"[,'’\s]", "", found[1])) / (100 if found[2] else 1) if found else math.inf
    return value if abs(value) < _INFINITE else None


def _links(file: _File) -> Array:
    """The first nine numbers of each link, once they agree with the metadata; shape (links, 9)."""
    path, cells = file.path, {number: line.replace(";", " ").split() for number, line in file.lines}
    rows = np.array([_link(path, number, words) for number, words in cells.items()]).reshape(-1, 9)
    if not len(rows):
        raise InputError(f"{path} lists no link. Is it whole?")
    if len(rows) != (stated := file.keys.get("number of links", len(rows))):
        raise InputError(f"{path} lists {len(rows)} links, but says {stated:.15g}. Is it whole?")
    _check_at_most(file, len(np.unique(rows[:, :2])), "nodes")
    # The type of a link, in the last column, is not used.
    if file.lacks_semicolon and len(cells[file.lines[-1][0]]) < len(_COLUMNS):
        raise cut_short(path, "its last link lacks the semicolon that ends the others")
    usual = Counter(map(len, cells.values())).most_common(1)[0][0]
    for number, words in cells.items():
        if abs(len(words) - usual) == 1:
            raise InputError(
                f"{path}, line {number}: this link has {len(words)} numbers and others have {usual}, so its columns "
                "may have moved. Give every link the same columns, with 0 in an empty one."
            )
    return rows


def _check_at_most(file: _File, count: int, things: str) -> None:
    """A file may state more nodes or zones than it uses. Some state 0 or −1 for an unknown number."""
    if 0 < (stated := file.keys.get(f"number of {things}", 0)) < count:
        raise InputError(
            f"{file.path} has {count} {things}, but <NUMBER OF {things.upper()}> is {stated:g}. Correct one of the two."
        )


def _link(path: Path, number: int, cells: list[str]) -> list[float]:
    if not 7 <= len(cells) <= len(_COLUMNS):
        raise InputError(f"{path}, line {number}: a link has {', '.join(_COLUMNS)}. Is this the net file?")
    row = dict.fromkeys(_COLUMNS[:9], 0.0)
    row |= {name: _number(path, number, cell, name) for name, cell in zip(row, cells, strict=False)}
    if any(row[end] % 1 or row[end] >= 1e15 for end in ("tail", "head")):
        raise InputError(f"{path}, line {number}: nodes must be whole numbers of at most 15 digits.")
    is_closed = row["free-flow time"] == math.inf or (not row["capacity"] and row["b"])
    for name in [name for name, value in row.items() if value == math.inf and name != "free-flow time"]:
        if not is_closed:
            raise InputError(
                f"{path}, line {number}: the {name} is infinite. To close a link, give it an infinite time; "
                "for one that never congests, set b to 0."
            )
        row[name] = 1.0  # a closed link's numbers do not matter
    return list(row.values())


def _number(path: Path, line: int, cell: str, name: str) -> float:
    try:
        if (value := float(cell)) >= 0:
            return value if value < _INFINITE else math.inf
    except ValueError:
        pass
    raise InputError(
        f"{path}, line {line}: the {name} '{cell}' is not a number from 0 up, with a decimal point."
    )


def _demand(file: _File) -> tuple[dict[tuple[int, int], float], str]:
    """The trips, once they agree with the metadata, and a sentence on them."""
    path, demand = file.path, _trips(file)
    total, stated = sum(demand.values()), file.keys.get("total od flow")
    # Writers round the total, or each entry after they have added them up.
    if stated and abs(total - stated) > 1e-3 * stated + 0.5:
        raise InputError(
            f"{path} lists {total:.8g} trips, but <TOTAL OD FLOW> is {stated:.8g}. Correct one of the two."
        )
    if file.lacks_semicolon and not math.isclose(total, stated or math.nan):
        raise cut_short(path, "its last line lacks the semicolon that ends the others")
    pairs = [pair for pair, trips in demand.items() if trips]
    zones = {node for pair in pairs for node in pair}
    _check_at_most(file, len(zones), "zones")
    clauses = [f"{figure(total, 6)} trips in {counted(len(pairs), 'pair')} of {counted(len(zones), 'zone')}"]
    if stated and not math.isclose(total, stated, rel_tol=1e-5):
        clauses.append(f"its <TOTAL OD FLOW> is {figure(stated, 6)}")
    if inside := sum(demand.get((zone, zone), 0.0) for zone in zones):
        clauses.append(f"left out: {figure(inside, 6)} trips that stay in their zone")
    return demand, f"{path}: {'; '.join(clauses)}."


def _trips(file: _File) -> dict[tuple[int, int], float]:
    path, demand, origin = file.path, dict[tuple[int, int], float](), None
    for number, line in file.lines:
        if found := re.match(r"origin\s*(\d{1,15})(?!\d)", line, re.IGNORECASE):
            origin, line = int(found[1]), line[found.end() :]
        words = line.replace(";", " ").replace(":", " : ").split()
        if origin is None or words[1::3] != [":"] * len(words[::3]) or len(words) % 3:
            raise InputError(
                f"{path}, line {number}: expected 'Origin 1', then entries such as '2 : 100.0;'."
            )
        for node, amount in zip(words[::3], words[2::3], strict=True):
            if not _NODE.fullmatch(node) or (pair := (origin, int(node))) in demand:
                raise InputError(
                    f"{path}, line {number}: '{node}' is not a node, or is listed twice for its origin."
                )
            demand[pair] = _number(path, number, amount, "demand")
            if demand[pair] == math.inf:
                raise InputError(f"{path}, line {number}: the demand '{amount}' is infinite.")
    return demand
