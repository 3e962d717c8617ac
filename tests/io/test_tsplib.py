import gzip
import math

import networkx as nx
import numpy as np
import pytest

import pyfw_wdro as fw
from pyfw_wdro.io import tsplib

HEAD = "NAME : small\nTYPE : TSP\nDIMENSION : 3\n"
PLAIN = HEAD + "EDGE_WEIGHT_TYPE : EUC_2D\nNODE_COORD_SECTION\n1 0 0\n2 3 0\n3 0 4\nEOF\n"
MATRIX = HEAD + "EDGE_WEIGHT_TYPE: EXPLICIT\nEDGE_WEIGHT_FORMAT: FULL_MATRIX\nEDGE_WEIGHT_SECTION\n"


@pytest.fixture
def read(tmp_path):
    def read(content, name="small.tsp"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return fw.read_tsplib(tmp_path / name)

    return read


def weights(graph):
    return [weight for *_, weight in graph.edges(data="weight")]


@pytest.mark.parametrize(
    ("kind", "places", "expected"),
    [
        ("EUC_2D", "0 0, 2.5 0, 1 1", [3, 1, 2]),  # a half rounds up, and not to the even number
        ("CEIL_2D", "0 0, 3 4, 1 1", [5, 2, 4]),
        ("MAN_2D", "0 0, 1.3 -1.3, 4 1", [3, 5, 5]),
        ("MAX_2D", "0 0, 1.3 -2.5, 4 1", [3, 4, 4]),
        ("ATT", "0 0, 30 10, 10 0", [10, 4, 8]),
        ("EUC_3D", "0 0 0, 1 2 2, 2 3 6", [3, 7, 4]),
        ("MAN_3D", "0 0 0, 1 2 2, 2 3 6", [5, 11, 6]),
        ("MAX_3D", "0 0 0, 1 2 2, 2 3 6", [2, 6, 4]),
    ],
)
def test_each_distance_is_rounded_as_tsplib_says(read, kind, places, expected):
    lines = [f"{node + 1} {place}" for node, place in enumerate(places.split(","))]
    graph = read(f"{HEAD}EDGE_WEIGHT_TYPE: {kind}\nNODE_COORD_SECTION\n" + "\n".join(lines))
    assert weights(graph) == expected
    assert graph.nodes[1]["pos"] == (0, 0)


def test_geographical_coordinates_are_degrees_and_minutes_on_a_sphere(read):
    graph = read(f"{HEAD}EDGE_WEIGHT_TYPE: GEO\nNODE_COORD_SECTION\n1 0 0\n2 0 10.51\n3 -33.45 0")
    across, down = math.radians(10 + 51 / 60), math.radians(33 + 45 / 60)
    angles = across, down, math.acos(math.cos(across) * math.cos(down))
    assert weights(graph) == [int(6378.388 * angle + 1) for angle in angles]
    assert graph.nodes[3]["pos"] == pytest.approx((0, -33.75))


@pytest.mark.parametrize("order", ["ROW", "COL"])
@pytest.mark.parametrize("diagonal", ["", "DIAG_"])
@pytest.mark.parametrize("side", ["UPPER", "LOWER"])
def test_each_triangle_gives_the_same_graph(read, side, diagonal, order):
    matrix = np.random.default_rng(0).integers(1, 99, (5, 5))
    matrix += matrix.T
    cells = [(one, other) if order == "ROW" else (other, one) for one in range(5) for other in range(5)]
    kept = [(i, j) for i, j in cells if (diagonal if i == j else (i < j) == (side == "UPPER"))]
    head = MATRIX.replace("3", "5").replace("FULL_MATRIX", f"{side}_{diagonal}{order}")
    graph = read(head + " ".join(str(matrix[cell]) for cell in kept))
    assert (nx.to_numpy_array(graph) == matrix - np.diag(matrix.diagonal())).all()


def test_an_asymmetric_matrix_is_a_digraph_without_loops_and_keeps_its_display_data(read):
    numbers = "9999 1 2\n3 9999 -4\n5 0 9999\nDISPLAY_DATA_SECTION\n2 1 1\n1 0 7\n3 2 2\n"
    graph = read(MATRIX.replace("TSP", "ATSP") + numbers)
    assert list(graph.edges(data="weight")) == [
        (1, 2, 1),
        (1, 3, 2),
        (2, 1, 3),
        (2, 3, -4),
        (3, 1, 5),
        (3, 2, 0),
    ]
    assert dict(graph.nodes(data="pos")) == {1: (0, 7), 2: (1, 1), 3: (2, 2)}


@pytest.mark.parametrize(
    "content",
    [
        PLAIN.lower(),
        PLAIN.replace("\n", "\r"),
        "\ufeff" + PLAIN.replace("\n", "  \r\n\r\n  "),
        PLAIN.replace(" : ", "\t").replace("EOF\n", ""),
        PLAIN.replace("TSP", "TSP (M.~Hofmeister)").replace("SECTION", "SECTION :"),
        PLAIN.replace("2 3 0\n3 0 4", "003 0 4.0e+00\n002 3 0"),
        ("COMMENT: Grötschel, TYPE: X\nCOMMENT: more\nBEST_KNOWN: 12\n" + PLAIN + "notes").encode("latin-1"),
    ],
)
def test_other_spellings_give_the_same_graph(read, content):
    assert nx.utils.edges_equal(read(content).edges(data=True), read(PLAIN).edges(data=True))


def test_a_gzipped_file_is_read_within_the_limit_on_its_text(read, monkeypatch):
    packed = gzip.compress(PLAIN.encode())
    assert weights(read(packed, "small.tsp.gz")) == weights(read(packed, "small.tsp")) == [3, 4, 5]
    with pytest.raises(fw.errors.InputError, match="Cannot read"):
        read(packed[:-12], "small.tsp.gz")
    monkeypatch.setattr(tsplib, "MOST_BYTES", 50)
    with pytest.raises(fw.errors.InputError, match="the limit"):
        read(packed, "small.tsp.gz")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (PLAIN.replace("TSP", "CVRP").replace("EOF", "DEMAND_SECTION\n1 0"), "TYPE CVRP"),
        (PLAIN.replace("TSP", "HCP"), "TYPE HCP"),
        (PLAIN.replace("EUC_2D", "XRAY1"), "EDGE_WEIGHT_TYPE XRAY1"),
        (PLAIN.replace("EOF", "FIXED_EDGES_SECTION\n1 2\n-1"), "FIXED_EDGES_SECTION"),
        (PLAIN.replace("EOF", "FIXED_EDGES :\n1 2\n-1"), "FIXED_EDGES"),
        (PLAIN.replace(": 3", ": 85900"), "85,900 nodes; the limit is 2,000"),
        (PLAIN.replace(": 3", ": 4"), "has 9 numbers, but 4 nodes"),
        (PLAIN.replace("2 3 0", "1 3 0"), "number of its own"),
        (PLAIN.replace("2 3 0", "2 3,5 0"), "'3,5'"),
        (PLAIN.replace("2 3 0", "2 nan 0"), "holds nan"),
        (PLAIN.replace("EOF", PLAIN), "twice"),
        (PLAIN.encode("utf-32"), "not text in UTF-8"),
        (MATRIX + "0 1 2 1 0 3 2 4 0", "node 2 to node 3.*ATSP"),
        ("", "DIMENSION"),
    ],
)
def test_what_cannot_be_read_right_is_refused_by_name(read, content, message):
    with pytest.raises(fw.errors.InputError, match=message):
        read(content)
