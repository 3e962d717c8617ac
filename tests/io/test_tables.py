import numpy as np
import pytest

import pyfw_wdro as fw
from pyfw_wdro.io.network import read_network
from pyfw_wdro.scenarios.tabular.layout import Layout

EDGES = "from,to\na,b\na,c\nb,c\n"
COSTS = "1.5,1200.25,-3\n4,5.5,6\n"
VALUES = [[1.5, 1200.25, -3], [4, 5.5, 6]]


@pytest.fixture
def read(tmp_path):
    def read(edges=EDGES, costs=COSTS, **layout):
        for name, text in (("edges.csv", edges), ("costs.csv", costs)):
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        network, values = read_network(tmp_path / "edges.csv", tmp_path / "costs.csv", Layout(**layout))
        return network.edges, values.values.tolist()

    return read


@pytest.mark.parametrize(
    "costs",
    [
        COSTS,
        "\ufeff1.5,1200.25,-3\r\n\r\n,,\r\n4,5.5,6\r\n",
        "1,5;1.200,25;−3\n4;5,5;6",
        '"1,5","1 200,25","-3"\n4,"5,5",6',
        "1.5\t$1,200.25\t(3)\n4\t550%\t6",
        "  1.5   1200.25  -3\n  4  5.5  6e0",
        "Costs for 2024\n\nx,y,z\n" + COSTS + "\nSource: the depot\n",
        "Date,x,y,z\n3 March 2024,1.5,1200.25,-3\n04/03/2024,4,5.5,6",
        "DATE,x,y,z\n20240303,1.5,1200.25,-3\n20240304,4,5.5,6",
        "2024-03-03,1.5,1200.25,-3\n2024-03-04,4,5.5,6",
        ",0,1,2\n0,1.5,1200.25,-3\n1,4,5.5,6",
        "x,y,z\nmon,1.5,1200.25,-3\ntue,4,5.5,6",
        'C → B,a_b,"(a, c)"\n-3,1.5,1200.25\n6,4,5.5',
        "day,x,y,z\n1,1.5,1200.25,-3\n2,4,5.5,6\nTotal,5.5,1205.75,3",
        "bc,ab,ac\n-3,1.5,1200.25\n6,4,5.5",
    ],
)
def test_scenarios_as_people_save_them_read_like_the_clean_file(read, costs):
    assert read(costs=costs)[1] == VALUES


@pytest.mark.parametrize(
    "edges",
    [
        "a,b\na,c\nb,c",
        "a b\na  c\nb c\n",
        "Our network\n\nSOURCE;Target\na;b\n;\na;c\nb;c",
        "left|right\na|b\na|c\nb|c",
        "length,to,from\n7,b,a\n8,c,a\n9,c,b",
    ],
)
def test_edges_as_people_save_them_read_like_the_clean_file(read, edges):
    assert read(edges)[0] == [("a", "b"), ("a", "c"), ("b", "c")]


def test_labels_and_parallel_edges_are_kept_and_named_columns_follow_them(read):
    edges, values = read("id,from,to\n12,007,=1+1\n11,007,=1+1\n13,5.0,007", "11,13,12\n1.5,2.5,3.5\n4,5,6")
    assert edges == [("007", "=1+1"), ("007", "=1+1"), (5, "007")]
    assert values == [[3.5, 1.5, 2.5], [6, 4, 5]]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"costs": "x,y,z\n1,,3\n4,5,6"}, "line 2, column 'y' is empty"),
        ({"costs": "1,n/a,n/a\n4,5,6\n7,8,9"}, "line 1, column 2 holds 'n/a'"),
        ({"costs": "1,2,3\nNA,NA,NA\n7,8,9"}, "line 2, column 1 holds 'NA'"),
        ({"costs": "date,x,y,z\n2024-01-01,1,2,3\n2024-01-02,,,"}, "line 3, column 'x' is empty"),
        ({"costs": "1,2,3\n4,5"}, "line 2, column 3 is empty"),
        ({"costs": "1,2\n4,5"}, "2 columns of numbers, but there are 3 edges"),
        ({"costs": "1,234;5;6\n7;8;9"}, "'1,234'.*--decimal"),
        ({"costs": "1.234;5;6\n7;8;9"}, "'1.234'.*--decimal"),
        ({"costs": "0,1,2\n1.5,2,3"}, "--header"),
        ({"costs": "b-c,a-b,a-d\n1,2,3"}, "'a-d' matches none"),
        ({"costs": b"\x00\x01\x02\xff"}, "not text"),
        ({"costs": ""}, "empty"),
        ({"edges": "1,2,9\n1,3,9\n2,3,9"}, "'from' and 'to'"),
        ({"edges": "a,b\nA,c\nb,c"}, "'A' and 'a'"),
        ({"edges": "a,b\n#N/A,c\nb,c"}, "line 2: an edge needs two nodes"),
    ],
)
def test_damaged_or_ambiguous_files_name_the_cause(read, files, message):
    with pytest.raises(fw.errors.InputError, match=message):
        read(**files)


def test_the_user_settles_what_a_file_leaves_open(read):
    assert read(costs="1,234;5;6\n7;8;9", decimal=",")[1][0][0] == 1.234
    assert read(costs="1,234;5;6\n7;8;9", decimal=".")[1][0][0] == 1234
    assert len(read(costs="0,1,2\n1.5,2,3", header=True)[1]) == 1
    assert len(read(costs="0,1,2\n1.5,2,3", header=False)[1]) == 2


def test_scenarios_may_be_a_numpy_file(tmp_path):
    (tmp_path / "edges.csv").write_text(EDGES)
    np.save(tmp_path / "costs.npy", VALUES)
    assert read_network(tmp_path / "edges.csv", tmp_path / "costs.npy", Layout())[1].values.tolist() == VALUES


@pytest.mark.parametrize(
    ("text", "values"),
    [
        (",cost\n0,2.5\n1,4\n", [[2.5], [4]]),
        (",Title\n1.5,2\n3,4\n", [[1.5, 2], [3, 4]]),
        (",Title\n3,2\n3,4\n", [[3, 2], [3, 4]]),
    ],
)
def test_an_empty_first_heading_drops_only_a_column_that_could_be_an_index(tmp_path, text, values):
    (tmp_path / "costs.csv").write_text(text)
    assert fw.read_table(tmp_path / "costs.csv").values.tolist() == values
