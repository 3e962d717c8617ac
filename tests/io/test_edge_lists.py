import gzip

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import pyfw_wdro as fw
from pyfw_wdro.io.edges.directions import Ways
from pyfw_wdro.io.network import read_network
from pyfw_wdro.scenarios.tabular.layout import Layout

TRIANGLE = [(1, 2), (2, 3), (1, 3)]
PATH = Ways(None, by_default=True)
GRAPHML = """<?xml version="1.0" encoding="utf-8"?>
<graphml xmlns="http://graphml.graphdrawing.org/xmlns"><graph edgedefault="undirected">
<node id="1"/><node id="2"/><node id="3"/>
<edge source="1" target="2"/><edge source="2" target="3"/><edge source="1" target="3"/>
</graph></graphml>"""
OSMNX = """u,v,key,osmid,oneway,reversed,name,geometry
1,2,0,"[7, 8]",False,False,High St,"LINESTRING (0 0, 1 1)"
2,1,0,"[8, 7]",False,True,High St,"LINESTRING (1 1, 0 0)"
2,3,0,9,True,False,,"LINESTRING (1 1, 2 2)"
2,3,1,10,True,False,Ring Rd,"LINESTRING (1 1, 2 2)"
"""
AEQUILIBRAE = "ogc_fid,link_id,a_node,b_node,direction,speed_ab\n1,5,1,2,1,30\n2,6,3,2,0,30\n3,7,3,1,-1,\n"


@pytest.fixture
def read(tmp_path):
    def read(edges=None, costs="1.5,2.5,3.5\n", ways=PATH, **layout):
        if edges is not None:
            (tmp_path / "edges").write_bytes(edges if isinstance(edges, bytes) else edges.encode())
        (tmp_path / "costs.csv").write_text(costs)
        return read_network(tmp_path / "edges", tmp_path / "costs.csv", Layout(**layout), ways)

    return read


def one_way(network):
    return [edge[-1]["one_way"] for edge in network.named_edges]


@pytest.mark.parametrize("pack", [str.encode, lambda text: gzip.compress(text.encode())])
@pytest.mark.parametrize(
    "edges",
    [
        "link_id,from_node_id,to_node_id,length\n1,1,2,5\n2,2,3,5\n3,1,3,9\n",
        "link_id,a_node,b_node,distance\n1,1,2,5\n2,2,3,5\n3,1,3,9\n",
        "from,to,allowed_uses\n1,2,walk;bike\n2,3,walk;bike\n1,3,walk;bike\n",
        "start,end,from_node,to_node\n2020,2030,1,2\n2020,2030,2,3\n2020,2030,1,3\n",
        "source,u,v\nosm,1,2\nosm,2,3\nsurvey,1,3\n",
        "Origin,To\n1.0,2.0\n2.0,3.0\n1.0,3.0\n",
        "von,nach\n1,2\n2,3\n1,3\n",
        "0,1\n1,2\n2,3\n1,3\n",
        '"from" "to"\n"1" 1 2\n"2" 2 3\n"3" 1 3\n',
        "Roads\nfrom,to\n1,2\n2,3\nfrom,to\n1,3,new\nSource: the depot\n",
        "id,from,to,length\n,,,km\n7,1,2,5\n8,2,3,5\n9,1,3,9\nTotal,,,19\n",
        "1 2 5.0\n2 3 5.0\n1 3 9.0\n",
        "1 2 5\n2 3 5\n1 3 9\n",
        "1,2,5.5\n2,3,5\n1,3,9\n",
        "1 2 {}\n2 3 {}\n1 3 {}\n",
        "# roads\n1,2,{'weight': np.float64(5.0), 'uses': ['a', 'b']}\n2,3,{}\n1,3,{'weight': 9}\n",
        GRAPHML,
    ],
)
def test_every_format_gives_the_edges_in_the_files_order(read, edges, pack):
    assert read(pack(edges))[0].edges == TRIANGLE


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph])
@pytest.mark.parametrize(
    "write",
    [
        nx.write_graphml,
        nx.write_edgelist,
        nx.write_weighted_edgelist,
        lambda graph, path: nx.write_edgelist(graph, path, data=False),
        lambda graph, path: nx.write_edgelist(graph, path, delimiter=";"),
        lambda graph, path: nx.to_pandas_edgelist(graph).to_csv(path),
    ],
)
def test_what_networkx_writes_reads_back_with_a_shuffled_header(read, tmp_path, kind, write):
    generator, graph = np.random.default_rng(0), kind()
    for tail, head in generator.choice(["Ash", "Köln", "7", "x_1", "St.Ives"], (12, 2)).tolist():
        graph.add_edge(tail, head, weight=generator.uniform(), note="a, b; {c}")
    write(graph, tmp_path / "edges")
    pairs = list(graph.edges())
    costs = {pair: 0.5 + place for place, pair in enumerate(pairs)}
    frame = pd.DataFrame([[costs[pair] for pair in pairs]], columns=[f"{u}>{v}" for u, v in pairs])
    network, table = read(costs=frame.sample(frac=1, axis=1, random_state=0).to_csv(index=False))
    assert [(str(tail), str(head)) for tail, head, *_ in network.edges] == pairs
    assert table.values.tolist() == frame.to_numpy().tolist()


def test_a_grids_nodes_keep_their_tuples(read, tmp_path):
    nx.write_edgelist(nx.grid_2d_graph(1, 4), tmp_path / "edges")
    network, table = read(costs="0_2-0_3,0_0-0_1,0_1-0_2\n3.5,1.5,2.5\n")
    assert (network.edges[0], table.values.tolist()) == (("(0, 0)", "(0, 1)"), [[1.5, 2.5, 3.5]])


def test_a_space_that_does_not_break_is_a_space(read):
    assert read("Le Mans,b\nb,c\nLe\xa0Mans,c\n")[0].edges[2] == ("Le Mans", "c")


def test_the_users_separator_counts_for_a_list_that_holds_it(read):
    assert read("1:2\n2:3\n1:3\n", "1.5:2.5:3.5\n", separator=":")[0].edges == TRIANGLE
    assert read("1,2\n2,3\n1,3\n", "1.5:2.5:3.5\n", separator=":")[0].edges == TRIANGLE


def test_nodes_may_be_called_as_headings_are(read):
    assert read("source,target\nsource,a\na,target\n")[0].edges[0] == ("source", "target")
    assert read("source,target\nsource,a\na,target\na,b\n")[0].edges[0] == ("source", "a")
    assert read("s,u\nu,v\nv,t\n")[0].edges == [("s", "u"), ("u", "v"), ("v", "t")]


@pytest.mark.parametrize(
    ("heading", "cells", "expected"),
    [
        ("directed", "TRUE false 1", [True, False, True]),
        ("directed", "0.0 nan 1.0", [False, True, True]),
        ("oneway", "yes no no", [True, False, False]),
        ("two_way", "yes no no", [False, True, True]),
        ("Type", "Directed Undirected Directed", [True, False, True]),
        ("type", "road rail road", [True, True, True]),
        ("direction", "0 1 0", [True, True, True]),
        ("dir_flag", "0 -1 1", [True, True, True]),
    ],
)
def test_a_column_says_which_rows_are_two_way(read, heading, cells, expected):
    rows = "".join(f"{u},{v},{cell}\n" for (u, v), cell in zip(TRIANGLE, cells.split(), strict=True))
    network, _ = read(f"from,to,{heading}\n{rows}")
    assert (network.edges, one_way(network)) == (TRIANGLE, expected)
    assert (f"left out the column {heading!r}" in network.reading) == all(expected)


def test_aequilibraes_direction_reverses_a_link_whatever_else_is_asked(read):
    network, _ = read(AEQUILIBRAE)
    assert (network.edges, one_way(network)) == ([(1, 2), (3, 2), (1, 3)], [True, False, True])
    assert network.reading.endswith(
        "edges: 3 edges on 3 nodes, in the columns 'a_node' and 'b_node'; 1 two-way and 2 one-way by 'direction', "
        "with 1 reversed; named by 'link_id'; left out the columns 'ogc_fid', 'speed_ab'."
    )
    network, _ = read(ways=Ways(True, True))
    assert (network.edges[2], one_way(network)) == ((1, 3), [True] * 3)
    assert one_way(read(ways=Ways(False, True))[0]) == [False] * 3


@pytest.mark.parametrize(
    "header", ["7_ba,6_ba,6_ab,5_ab", "7,6_BA,6_AB,5", "1-3,2-3,3-2,1-2", "t_7_ba,t_6_ba,t_6_ab,t_5_ab"]
)
def test_a_two_way_link_may_have_a_column_for_each_direction(read, tmp_path, header):
    network, table = read(AEQUILIBRAE, f"date,{header}\n2024-01-31,4.5,3.5,2.5,1.5\n")
    assert (network.edges, all(one_way(network))) == ([(1, 2), (3, 2), (2, 3), (1, 3)], True)
    assert table.values.tolist() == [[1.5, 2.5, 3.5, 4.5]]
    (tmp_path / "test.csv").write_text("3-1,1-2,2-3\n3.5,1.5,2.5\n")
    assert network.read_scenarios(tmp_path / "test.csv", Layout()).values.tolist() == [[1.5, 2.5, 2.5, 3.5]]


def test_osmnx_rows_are_arcs_where_a_street_is_listed_in_both_directions(read):
    network, table = read(OSMNX, "2_3_1,2_1_0,2_3_0,1_2_0\n4.5,2.5,3.5,1.5\n")
    assert (network.edges, all(one_way(network))) == ([(1, 2, 0), (2, 1, 0), (2, 3, 0), (2, 3, 1)], True)
    assert table.values.tolist() == [[1.5, 2.5, 3.5, 4.5]]


def test_osmnxs_undirected_table_keeps_the_direction_in_from_and_to(read):
    rows = "u,v,key,osmid,oneway,from,to\n1,2,0,7,False,1,2\n1,2,1,8,False,2,1\n2,3,0,9,True,3,2\n"
    network, table = read(rows, "2-3-0,1-2-1,1-2-0\n3.5,2.5,1.5\n")
    assert (network.edges, one_way(network)) == ([(1, 2, 0), (2, 1, 1), (3, 2, 0)], [False, False, True])
    assert table.values.tolist() == [[1.5, 2.5, 3.5]]


def test_graphml_says_which_edges_are_directed_and_what_is_left_out(read):
    text = GRAPHML.replace('<edge source="2"', '<node id="4"/><edge id="ferry" directed="true" source="2"')
    network, table = read(text, "1-3,ferry,1-2\n3.5,2.5,1.5\n")
    assert (one_way(network), table.values.tolist()) == ([False, True, False], [[1.5, 2.5, 3.5]])
    assert "left out 1 node without any edge" in network.reading
    assert one_way(read(GRAPHML.replace("undirected", "directed"), ways=Ways(None, False))[0]) == [True] * 3


def test_test_data_follows_a_header_that_names_no_edge(read, tmp_path):
    network, _ = read("1,2\n2,3\n1,3\n", "a,b,c\n1.5,2.5,3.5\n")
    (tmp_path / "test.csv").write_text("c,a,b\n3.5,1.5,2.5\n")
    test = network.read_scenarios(tmp_path / "test.csv", Layout())
    assert test.values.tolist() == [[1.5, 2.5, 3.5]]
    assert "by the scenarios' headings" in test.reading


@pytest.mark.parametrize(
    ("edges", "message"),
    [
        ("1 1 2\n2 2 3\n3 1 3\n", "'from' and 'to'"),
        ("L1,a,b\nL2,b,c\nL3,a,c\n", "'from' and 'to'"),
        ("from,to\na,b\nWashington, DC,a\nb,c\n", "line 3 has 3 cells"),
        ("from,to\na,b\nb,c\na\n", "line 4: an edge needs two nodes"),
        ("from,to\n", "no edge"),
        ("from,to,directed\na,b,1\nb,c,maybe\na,c,0\n", "line 3: 'directed' is 'maybe'.*--undirected"),
        ("1 2 {}\nNew York 3 {}\n1 3 {}\n", "line 2 is not two nodes and a dict"),
        ("1 2 {}\n2 3 {'a': <b>}\n1 3 {}\n", "line 2 is not two nodes and a dict"),
        (GRAPHML[:-30], "Cannot read .* as GraphML"),
        (GRAPHML.replace(' target="2"', ""), "edge 1: an edge needs two nodes"),
        (GRAPHML.replace("</graph>", "</graph><graph/>"), "holds 2 graphs"),
        ('<?xml version="1.0"?><gexf/>', "not GraphML"),
    ],
)
def test_a_list_that_is_damaged_or_reads_two_ways_names_the_cause(read, edges, message):
    with pytest.raises(fw.errors.InputError, match=message):
        read(edges)


@pytest.mark.parametrize(
    "text", [GRAPHML, OSMNX, AEQUILIBRAE, "1 2 {'id': 4}\n2 3 {'oneway': True}\n1 3 {}\n"]
)
def test_a_damaged_list_is_read_or_gets_one_of_our_own_errors(read, text):
    generator, outcomes = np.random.default_rng(0), set()
    for _ in range(60):
        start = generator.integers(len(text))
        put = generator.choice(["", "\n", ",", '"', "{", "<", "\0", "-1", "é", " "])
        try:
            read(text[:start] + put + text[start + generator.integers(6) :])
            outcomes.add("read")
        except fw.errors.InputError:
            outcomes.add("refused")
    assert "refused" in outcomes
