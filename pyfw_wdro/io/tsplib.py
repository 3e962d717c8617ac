"""Travelling salesman instances in the format of TSPLIB (Reinelt, 1991)."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pyfw_wdro.arrays import Array, Indices
from pyfw_wdro.errors import InputError
from pyfw_wdro.files import File
from pyfw_wdro.io.endings import check_last_number
from pyfw_wdro.io.instances import brief_errors, text_to_parse
from pyfw_wdro.io.zipped import unzipped
from pyfw_wdro.memory import check_memory

if TYPE_CHECKING:
    import networkx as nx

MOST_NODES = 2000
MOST_BYTES = 2**26  # of text; a full matrix of the most nodes fits with 16 characters a number
_EDGE_SIZE = 60  # doubles that an edge of a networkx graph takes

_KEYWORDS = (
    "NAME|TYPE|COMMENT|DIMENSION|CAPACITY|EDGE_WEIGHT_TYPE|EDGE_WEIGHT_FORMAT|EDGE_DATA_FORMAT|NODE_COORD_TYPE"
    r"|DISPLAY_DATA_TYPE|FIXED_EDGES|\w+_SECTION|EOF"
)
# A keyword that this reader does not know is one only before a colon.
_ENTRY = re.compile(
    rf"^[^\S\n]*({_KEYWORDS}|[A-Z]\w*(?=[^\S\n]*:))\b[^\S\n]*:?", re.MULTILINE | re.IGNORECASE
)
_SECTIONS = ("NODE_COORD_SECTION", "EDGE_WEIGHT_SECTION", "DISPLAY_DATA_SECTION")


def _nearest(values: Array) -> Array:
    """TSPLIB rounds a half up."""
    return np.floor(values + 0.5)


def _squares(one: Array, other: Array) -> Array:
    return ((one - other) ** 2).sum(axis=1)


def _euclidean(one: Array, other: Array) -> Array:
    return _nearest(np.sqrt(_squares(one, other)))


def _manhattan(one: Array, other: Array) -> Array:
    return _nearest(np.abs(one - other).sum(axis=1))


def _maximum(one: Array, other: Array) -> Array:
    return _nearest(np.abs(one - other).max(axis=1))


def _degrees(coordinates: Array) -> Array:
    """From the form DDD.MM, whose two decimals are minutes."""
    whole = np.trunc(coordinates)
    return whole + 5 * (coordinates - whole) / 3


def _geographical(one: Array, other: Array) -> Array:
    """Kilometres between (latitude, longitude) pairs. The published optima rest on exactly these constants."""
    one, other = (3.141592 * _degrees(each) / 180 for each in (one, other))
    across, along = np.cos(one[:, 1] - other[:, 1]), np.cos(one[:, 0] - other[:, 0])
    cosine = 0.5 * ((1 + across) * along - (1 - across) * np.cos(one[:, 0] + other[:, 0]))
    return np.floor(6378.388 * np.arccos(cosine.clip(-1, 1)) + 1)


# Each EDGE_WEIGHT_TYPE with its number of coordinates and its distance.
_DISTANCES: dict[str, tuple[int, Callable[[Array, Array], Array]]] = {
    "EUC_2D": (2, _euclidean),
    "EUC_3D": (3, _euclidean),
    "MAN_2D": (2, _manhattan),
    "MAN_3D": (3, _manhattan),
    "MAX_2D": (2, _maximum),
    "MAX_3D": (3, _maximum),
    "CEIL_2D": (2, lambda one, other: np.ceil(np.sqrt(_squares(one, other)))),
    "ATT": (2, lambda one, other: np.ceil(np.sqrt(_squares(one, other) / 10))),
    "GEO": (2, _geographical),
}
# Each EDGE_WEIGHT_FORMAT with its cells, in order. A triangle by columns is the other triangle by rows.
_TRIANGLES: dict[str, tuple[Callable[..., Any], int]] = {
    "UPPER_ROW": (np.triu_indices, 1),
    "LOWER_COL": (np.triu_indices, 1),
    "UPPER_DIAG_ROW": (np.triu_indices, 0),
    "LOWER_DIAG_COL": (np.triu_indices, 0),
    "LOWER_ROW": (np.tril_indices, -1),
    "UPPER_COL": (np.tril_indices, -1),
    "LOWER_DIAG_ROW": (np.tril_indices, 0),
    "UPPER_DIAG_COL": (np.tril_indices, 0),
}


@brief_errors()
def read_tsplib(path: File) -> "nx.Graph":
    """Read a travelling salesman instance in the format of TSPLIB.

    Parameters
    ----------
    path
        A file of TYPE TSP or ATSP, with at most 2,000 nodes. It may be gzipped. Its
        EDGE_WEIGHT_TYPE is EXPLICIT (in any matrix format), EUC_2D, EUC_3D, MAN_2D, MAN_3D, MAX_2D, MAX_3D, CEIL_2D,
        ATT or GEO. Distances are rounded as TSPLIB prescribes.

    Returns
    -------
    networkx.Graph
        A complete graph with `weight` on each edge, or a `DiGraph` for ATSP. The nodes have the file's numbers, and
        the attribute `pos` where the file has coordinates. The edges are in the order (1, 2), (1, 3), …, (2, 3), ….

    Examples
    --------
    >>> from pathlib import Path
    >>> lines = ["TYPE: TSP", "DIMENSION: 3", "EDGE_WEIGHT_TYPE: EUC_2D", "NODE_COORD_SECTION"]
    >>> _ = Path("three.tsp").write_text("\\n".join([*lines, "1 0 0", "2 3 0", "3 0 4"]))
    >>> list(fw.read_tsplib("three.tsp").edges(data="weight"))
    [(1, 2, 3.0), (1, 3, 4.0), (2, 3, 5.0)]
    """
    import networkx as nx

    instance = _Instance(Path(path))
    size, directed = instance.size, instance.directed
    matrix, (nodes, places) = instance.weights(), instance.nodes()
    check_memory(f"The graph of {path}", _EDGE_SIZE * size**2 / (1 if directed else 2), "Use fewer nodes.")
    tails, heads = np.nonzero(~np.eye(size, dtype=bool)) if directed else np.triu_indices(size, 1)
    weights = matrix[tails, heads]
    graph = (nx.DiGraph if directed else nx.Graph)(name=instance.line("NAME"))
    graph.add_nodes_from(nodes.tolist())
    if places is not None:
        nx.set_node_attributes(graph, dict(zip(graph, map(tuple, places.tolist()), strict=True)), "pos")
    graph.add_weighted_edges_from(
        zip(nodes[tails].tolist(), nodes[heads].tolist(), weights.tolist(), strict=True)
    )
    return graph


def is_tsplib(path: Path) -> bool:
    """Whether the file's name or its first lines are those of a TSPLIB file, and not of a table."""
    if {".tsp", ".atsp"} & {suffix.lower() for suffix in path.suffixes}:
        return True
    if path.is_fifo():  # looking into a pipe would use up its first lines
        return False
    with unzipped(path) as file:
        start = file.read(4096)
    # The keywords are ASCII, which UTF-16 pads with zero bytes.
    return bool(re.search(rb"(?im)^\W*(EDGE_WEIGHT_TYPE|DIMENSION\s*:)", start.replace(b"\0", b"")))


class _Instance:
    """The entries of a file by keyword. Each holds the text up to the next keyword."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._open_section = ""  # the last keyword, which is EOF in most files
        self._entries: dict[str, str] = {}
        parts = _ENTRY.split(text_to_parse(path, MOST_BYTES))
        for keyword, body in zip(map(str.upper, parts[1::2]), parts[2::2], strict=True):
            self._open_section = keyword
            if keyword == "EOF":
                break
            if keyword in self._entries and keyword != "COMMENT":
                raise InputError(f"{path} gives {keyword} twice.")
            if keyword.endswith(("_SECTION", "FIXED_EDGES")) and keyword not in _SECTIONS:
                self._check_type()
                message = f"{path} has a {keyword}, which is not supported."
                if "FIXED" in keyword:
                    message += " Remove it, and require those edges with constraints.Linear."
                raise InputError(message)
            self._entries[keyword] = body
        self.directed, self.size = self._check_type() == "ATSP", self._size()

    def line(self, keyword: str) -> str:
        """The rest of the keyword's line; empty if the file lacks it."""
        return self._entries.get(keyword, "").partition("\n")[0].strip()

    def weights(self) -> Array:
        """The weight from each node to each other, in the order of `nodes`."""
        kind = self._choice("EDGE_WEIGHT_TYPE", ["EXPLICIT", *_DISTANCES])
        if kind == "EXPLICIT":
            return self._matrix()
        if "EDGE_WEIGHT_SECTION" in self._entries:
            raise InputError(
                f"{self._path} has an EDGE_WEIGHT_SECTION, but its EDGE_WEIGHT_TYPE is not EXPLICIT."
            )
        axes, distance = _DISTANCES[kind]
        coordinates = self._coordinates("NODE_COORD_SECTION", axes)[1]
        return np.array([distance(place[None], coordinates) for place in coordinates])

    def nodes(self) -> tuple[Indices, Array | None]:
        """The number of each node, and where to draw it (nodes, 2) if the file says so."""
        kind, numbers, places = self._word("EDGE_WEIGHT_TYPE"), np.arange(1, self.size + 1), None
        if "NODE_COORD_SECTION" in self._entries:
            axes = 3 if self._word("NODE_COORD_TYPE") == "THREED_COORDS" else 2
            numbers, places = self._coordinates("NODE_COORD_SECTION", _DISTANCES.get(kind, (axes,))[0])
            # A map has the longitude across.
            places = _degrees(places[:, ::-1]) if kind == "GEO" else places[:, :2]
        if "DISPLAY_DATA_SECTION" in self._entries:
            places = self._coordinates("DISPLAY_DATA_SECTION", 2)[1]
        return numbers, places

    def _check_type(self) -> str:
        return self._choice("TYPE", ["TSP", "ATSP"]) if "TYPE" in self._entries else "TSP"

    def _size(self) -> int:
        word = self._word("DIMENSION")
        if not re.fullmatch(r"0*[1-9][0-9]{0,17}", word):
            raise InputError(f"{self._path} needs a line such as 'DIMENSION: 52', with its number of nodes.")
        if int(word) > MOST_NODES:
            raise InputError(f"{self._path} has {int(word):,} nodes; the limit is {MOST_NODES:,}.")
        return int(word)

    def _word(self, keyword: str) -> str:
        """The keyword's value. Some published files add a remark after it."""
        return next(iter(self.line(keyword).upper().split()), "")

    def _choice(self, keyword: str, choices: list[str]) -> str:
        if (word := self._word(keyword)) not in choices:
            found = f"has the {keyword} {word}, which is not supported" if word else f"has no {keyword}"
            raise InputError(f"{self._path} {found}. It must be one of {', '.join(choices)}.")
        return word

    def _numbers(self, section: str, count: int, layout: str, width: int = 1) -> Array:
        """The section's `count` numbers, of which each line has `width` if that is above 1."""
        if section not in self._entries:
            raise InputError(f"{self._path} has no {section}.")
        words = re.sub(r"#.*", "", self._entries[section]).split()
        try:
            numbers = np.array(words, dtype=float)
        except ValueError as error:
            raise InputError(
                f"{self._path}, {section}: {error}. Numbers take a decimal point, and spaces between them."
            ) from None
        if len(numbers) != count:
            raise InputError(
                f"{self._path}: {section} has {len(numbers)} numbers, but {self.size} nodes {layout} take {count}."
            )
        if section == self._open_section:
            check_last_number(self._path, self._entries[section], words[width - 1 :: width])
        return numbers

    def _check_finite(self, section: str, numbers: Array) -> None:
        if not (valid := np.abs(numbers) < 1e150).all():
            raise InputError(
                f"{self._path}: {section} holds {numbers[~valid][0]}. To forbid an edge, use 1e9."
            )

    def _coordinates(self, section: str, axes: int) -> tuple[Indices, Array]:
        """The numbers of the nodes in rising order, and their coordinates."""
        rows = self._numbers(
            section, self.size * (1 + axes), f"with a number and {axes} coordinates each", 1 + axes
        )
        self._check_finite(section, rows)
        rows = rows.reshape(self.size, -1)
        rows = rows[rows[:, 0].argsort()]
        numbers = rows[:, 0]
        wrong = (numbers % 1 != 0) | (np.abs(numbers) > 2**53) | (np.diff(numbers, prepend=-np.inf) == 0)
        if wrong.any():
            raise InputError(
                f"{self._path}: each line of {section} must begin with a whole node number of its own, "
                f"which {numbers[wrong][0]:g} is not."
            )
        return numbers.astype(np.int64), rows[:, 1:]

    def _matrix(self) -> Array:
        """The explicit weights. The diagonal means nothing, and is set to 0."""
        size, layout = self.size, self._choice("EDGE_WEIGHT_FORMAT", ["FULL_MATRIX", *_TRIANGLES])
        if layout == "FULL_MATRIX":
            matrix = self._numbers("EDGE_WEIGHT_SECTION", size**2, f"in {layout}").reshape(size, size)
        else:
            indices, offset = _TRIANGLES[layout]
            count = size * (size - 1 if offset else size + 1) // 2
            numbers = self._numbers("EDGE_WEIGHT_SECTION", count, f"in {layout}")
            (rows, columns), matrix = indices(size, offset), np.zeros((size, size))
            matrix[rows, columns] = matrix[columns, rows] = numbers
        np.fill_diagonal(matrix, 0)
        self._check_finite("EDGE_WEIGHT_SECTION", matrix)
        if not self.directed and (matrix != matrix.T).any():
            one, other = np.argwhere(matrix != matrix.T)[0] + 1
            raise InputError(
                f"{self._path}: the weight from node {one} to node {other} differs from that of the way back. "
                "If that is meant, write 'TYPE: ATSP'."
            )
        return matrix
