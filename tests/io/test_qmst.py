import pytest
from support import QMST

import pyfw_wdro as fw
from pyfw_wdro.io.qmst import read_qmst


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "instance.txt").write_bytes(text.encode())
        return read_qmst(tmp_path / "instance.txt")

    return read


@pytest.mark.parametrize(
    "text",
    [
        QMST,
        "\ufeffA title\r\n# remark\r\n" + QMST.upper().replace("\n", "\r\n\r\n"),
        QMST.replace(",", " , "),
    ],
)
def test_costs_land_on_their_edges_in_the_order_of_the_file(read, text):
    edges, matrix = read(text)
    assert edges == [(2, 3), (1, 2), (1, 3)]
    assert matrix.tolist() == [[3, 10, 0], [10, 1, 20], [0, 20, 2]]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("m := 3", "m := 4", "m = 4 but lists 3"),
        ("m := 3", "m := 40000", "limit"),
        ("n := 3", "n := 4", "n = 4"),
        ("[1,3] 2", "", "one cost in 'c'"),
        ("[1,3] 2", "[1,3] two", "'c' must hold 3"),
        ("[1,3] 2", "[1,3] nan", "finite"),
        ("[1,2,2,3]", "[1,1,2,3]", r"\(1, 1\), which is not an edge"),
        ("[1,2,2,3]", "[2,3,1,2]", "at most one a pair"),
        (";\nend;", "", "no closing semicolon"),
        ("param q", "param r", "no 'q"),
    ],
)
def test_a_damaged_instance_names_the_cause(read, old, new, message):
    with pytest.raises(fw.errors.InputError, match=message):
        read(QMST.replace(old, new))
