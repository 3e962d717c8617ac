"""Networks, trips and flows in the TNTP layout of the Transportation Networks for Research collection."""

import os
import re
from pathlib import Path

import numpy as np

from pyfw_wdro.arrays import Array, check_number
from pyfw_wdro.errors import InputError
from pyfw_wdro.files import replacing
from pyfw_wdro.io.text import read_text
from pyfw_wdro.models.traffic import Roads

_KEY = re.compile(r"<([^>\n]*)>(.*)")
# A number of the metadata, whose thousands may be grouped: 360,600.0.
_STATED = re.compile(
    r"[$€£¥]?([-+]?(?:[1-9]\d{0,2}(?:[,'’\s]\d{3})+|\d+|(?=\.\d))(?:\.\d*)?(?:e[-+]?\d+)?) ?(%?)"
)
_SETTINGS = ("first thru node", "toll factor", "distance factor")  # the metadata that change the network
_COLUMNS = ("tail", "head", "capacity", "length", "free-flow time", "b", "power", "speed", "toll", "type")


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
        The links in the order of the file, with their cost functions, and the demand.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("net.tntp").write_text("<END OF METADATA>\n1 2 100 1 5 0.15 4 ;\n")
    >>> _ = Path("trips.tntp").write_text("<END OF METADATA>\nOrigin 1\n2 : 80;\n")
    >>> roads = fw.read_tntp("net.tntp", "trips.tntp")
    >>> roads.links, roads.demand
    ([(1, 2)], {(1, 2): 80.0})
    """
    path = Path(net)
    keys, lines = _split(path)
    rows = np.array([_link(path, number, line) for number, line in lines]).reshape(-1, 9)
    if not len(rows) or len(rows) != keys.get("number of links", len(rows)):
        raise InputError(
            f"{path} lists {len(rows)} links, but says {keys.get('number of links', 0):g}. Is it whole?"
        )
    tolls = keys.get("toll factor", 0.0) if toll_weight is None else toll_weight
    distances = keys.get("distance factor", 0.0) if distance_weight is None else distance_weight
    check_number("toll_weight", tolls, zero=True)
    check_number("distance_weight", distances, zero=True)
    ends = rows[:, :2].astype(int)
    capacity, length, times, b, power, _, toll = rows[:, 2:].T.copy()
    return Roads(
        links=[(tail, head) for tail, head in ends.tolist()],
        capacity=np.where(capacity > 0, capacity, 1.0),  # it is 0 only where b is
        free_flow_time=times,
        b=b,
        power=power,
        demand=_demand(Path(trips)),
        fixed=tolls * toll + distances * length,
        closed=frozenset(ends[ends < keys.get("first thru node", 1)].tolist()),
    )


def write_flows(path: str | os.PathLike[str], roads: Roads, flows: Array) -> None:
    r"""Write link flows and their costs as a TNTP flow file, with one row a link.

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
    rows = zip(roads.links, flows.tolist(), roads.link_costs(flows).tolist(), strict=True)
    lines = [f"{tail}\t{head}\t{flow!r}\t{cost!r}\n" for (tail, head), flow, cost in rows]
    with replacing(path) as scratch:
        scratch.write_text("From\tTo\tVolume\tCost\n" + "".join(lines), encoding="utf-8")


def _split(path: Path) -> tuple[dict[str, float], list[tuple[int, str]]]:
    """The metadata that are numbers, and the numbered lines after them, without comments."""
    keys, lines, ended = dict[str, float](), list[tuple[int, str]](), False
    for number, line in enumerate(read_text(path).split("\n"), 1):
        line = line.partition("~")[0].strip()
        if found := _KEY.match(line):
            key, word = " ".join(found[1].lower().split()), found[2].strip(" \t;")
            if stated := _STATED.fullmatch(word.lower()):
                keys[key] = float(re.sub(r"[,'’\s]", "", stated[1])) / (100 if stated[2] else 1)
            elif word and key in _SETTINGS:
                raise InputError(
                    f"{path}, line {number}: <{found[1]}> is '{word}', which is not a number with a decimal point."
                )
            ended |= key == "end of metadata"
        elif ended and line.strip(";"):
            lines.append((number, line))
    if not ended:
        raise InputError(f"{path} has no line <END OF METADATA>. Is it a TNTP file?")
    return keys, lines


def _link(path: Path, number: int, line: str) -> list[float]:
    cells, row = line.replace(";", " ").split(), []
    if not 7 <= len(cells) <= len(_COLUMNS):
        raise InputError(f"{path}, line {number}: a link has {', '.join(_COLUMNS)}. Is this the net file?")
    for name, cell in zip(_COLUMNS[:9], cells, strict=False):
        row.append(_number(path, number, cell, name))
    if row[0] % 1 or row[1] % 1 or (row[5] and not row[2]):
        raise InputError(f"{path}, line {number}: nodes must be whole numbers, and the capacity above 0.")
    return row + [0.0] * (9 - len(row))


def _number(path: Path, line: int, cell: str, name: str) -> float:
    try:
        if 0 <= (value := float(cell)) < 1e300:
            return value
    except ValueError:
        pass
    raise InputError(
        f"{path}, line {line}: the {name} '{cell}' is not a number from 0 up, with a decimal point."
    )


def _demand(path: Path) -> dict[tuple[int, int], float]:
    keys, lines = _split(path)
    demand: dict[tuple[int, int], float] = {}
    origin = None
    for number, line in lines:
        if found := re.match(r"origin\s*(\d+)", line, re.IGNORECASE):
            origin, line = int(found[1]), line[found.end() :]
        words = line.replace(";", " ").replace(":", " : ").split()
        if origin is None or words[1::3] != [":"] * len(words[::3]) or len(words) % 3:
            raise InputError(
                f"{path}, line {number}: expected 'Origin 1', then entries such as '2 : 100.0;'."
            )
        for node, amount in zip(words[::3], words[2::3], strict=True):
            if not node.isdecimal() or (pair := (origin, int(node))) in demand:
                raise InputError(
                    f"{path}, line {number}: '{node}' is not a node, or is listed twice for its origin."
                )
            demand[pair] = _number(path, number, amount, "demand")
    total, stated = sum(demand.values()), keys.get("total od flow")
    if stated and abs(total - stated) > 1e-3 * stated + 0.5:
        raise InputError(
            f"{path} lists {total:.8g} trips, but <TOTAL OD FLOW> is {stated:.8g}. Correct one of the two."
        )
    return demand
