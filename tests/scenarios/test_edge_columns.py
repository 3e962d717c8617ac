import networkx as nx
import numpy as np
import pandas as pd
import pytest

import pyfw_wdro as fw
from pyfw_wdro.scenarios.edge_columns import match_edges, match_graph

TOWNS = [("Ash", "Birch"), ("Birch", "Cove"), ("Ash", "Cove")]
NUMBERED = [(11, 12), (12, 13), (11, 13)]
LINKS = {"name": ["High St", "High St", "Ring Rd"], "link_id": ["L1", "L2", "L3"]}


def match(columns, edges=TOWNS, identifiers=None, **options):
    return match_edges("times.csv", columns, edges, identifiers or {}, **options)


@pytest.mark.parametrize(
    ("columns", "edges", "identifiers", "by"),
    [
        (["L3", "L1", "L2"], TOWNS, LINKS, "link_id"),
        (["l3", "l1", "l2"], TOWNS, LINKS, "link_id"),
        (["tt_L3", "tt_L1", "tt_L2"], TOWNS, LINKS, "the number in link_id"),
        (["L03", "L01", "L02"], TOWNS, LINKS, "the number in link_id"),
        (["ring_rd", "High St", "High St"], TOWNS, LINKS, "name, and by position for 2 headings"),
        (["Ring Rd", "L1", "Birch-Cove"], TOWNS, LINKS, "name and link_id and their nodes"),
        ([30, 10.0, np.int64(20)], TOWNS, {"id": ["10", "20", "30"]}, "id"),
        (["30", "10", "20"], TOWNS, {"id": [10, 20, 30]}, "id"),
        (["link 30", "link 10", "link 20"], TOWNS, {"id": [10, 20, 30]}, "the number in id"),
        (["link_1", "link_2", "link_3"], TOWNS, {"id": [2, 3, 1]}, "the number in id"),
        (["-5", "5", "+5"], TOWNS, {"id": ["5", "+5", "-5"]}, "id"),
        (["z", "x", "y"], TOWNS, {"key": ["x", "y", "z"]}, "key"),
        (["Ash to Cove", "ASH → BIRCH", "(Birch, Cove)"], TOWNS, LINKS, "their nodes"),
        (
            ["Cove-Ash", "Ash-Birch", "Birch-Cove"],
            TOWNS,
            {},
            "their nodes, 1 with the nodes in the other order",
        ),
        (["time Ash-Cove (min)", "time Ash-Birch (min)", "time Birch-Cove (min)"], TOWNS, {}, "their nodes"),
        ([("11", "13"), ("11", "12"), ("12", "13")], NUMBERED, {}, "their nodes"),
        ([(11.0, 13.0), (11, 12), (12, "13")], NUMBERED, {}, "their nodes"),
        ([("min", 11, 13), ("min", 11, 12), ("min", 12, 13)], NUMBERED, {}, "their nodes"),
        ([(11, 13, 0), (11, 12, 0), (12, 13, 0)], NUMBERED, {}, "their nodes"),
        (["x13", "x12", "x23"], [(1, 2), (2, 3), (1, 3)], {}, "their nodes"),
        ([("1", "2", "1"), ("1", "2", "0"), ("2", "1", "0")], [(1, 2, 0), (2, 1, 0), (1, 2, 1)], {}, "their"),
        (["a-b.1", "a-b", "b-a"], [("a", "b"), ("b", "a"), ("a", "b")], {}, "their nodes"),
        (["b-c", "b <- a", "b -> a"], [("a", "b"), ("b", "a"), ("b", "c")], {}, "their nodes"),
        (["a-c", "a-A", "A-a"], [("a", "A"), ("A", "a"), ("a", "c")], {}, "their nodes"),
        (["GE to TO", "MI_TO", "to to mi"], [("MI", "TO"), ("TO", "MI"), ("GE", "TO")], {}, "their nodes"),
        (["e3", "e1", "e2"], TOWNS, {}, "the headings' numbers"),
    ],
)
def test_columns_follow_the_edges_that_they_name(columns, edges, identifiers, by):
    order, clause = match(columns, edges, identifiers)
    assert order == [1, 2, 0]
    assert clause.startswith(f"matched to the edges by {by}")


@pytest.mark.parametrize(
    ("columns", "edges", "identifiers"),
    [
        (None, TOWNS, LINKS),
        (["a", "b", "c"], [(1, 2), (2, 3), (1, 3)], {"link_id": ["1", "2", "3"]}),
        (["0", "1", "2"], TOWNS, {"link_id": ["1", "2", "3"]}),
        (["V1", "V2", "V3"], TOWNS, {"link_id": ["2", "5", "9"]}),
        (["0", "1", "2"], [(1, 2, 0), (2, 1, 0), (1, 2, 1)], {"key": [0, 0, 1]}),
        (["lane 2", "road", "rail"], [(1, 2), (2, 3), (1, 3)], {}),
    ],
)
def test_names_that_plainly_name_no_edge_leave_the_columns_in_place(columns, edges, identifiers):
    order, clause = match(columns, edges, identifiers)
    assert order is None
    assert "by position" in clause


@pytest.mark.parametrize(
    ("columns", "edges", "identifiers", "message"),
    [
        (["Ash-Brich", "Birch-Cove", "Ash-Cove"], TOWNS, {}, "'Ash-Brich' matches none.* is 'Ash-Birch'"),
        (["Ash-Elm", "Birch-Elm", "Cove-Fir"], TOWNS, {}, "'Ash-Elm' matches none.*3 of the 3"),
        (["L1", "L2", "L4"], TOWNS, LINKS, r"'L4' matches none.*'Ash-Cove' \(name Ring Rd, link_id L3\)"),
        (["L7", "L8", "L9"], TOWNS, LINKS, "'L7' matches none"),
        (["L1 am", "L3 pm", "L2 noon"], TOWNS, LINKS, "'L1 am' matches none"),
        (["1", "2", "3"], TOWNS, {"id": [1, 2, 5]}, "'3' matches none"),
        (["71", "93", "82"], TOWNS, {"id": [1, 2, 5]}, "'71' matches none"),
        (["110+1", "110-2", "110-3"], TOWNS, {"id": ["110-1", "110-2", "110-3"]}, "'110\\+1' matches none"),
        (["L1", "L2"], TOWNS, LINKS, "no column for the edge 'Ash-Cove'"),
        (["L1", "L2", "L3", "rain"], TOWNS, LINKS, "'rain' matches none.*Every edge has its column"),
        (["a-b", "a-b"], [("a", "b"), ("b", "a")], {}, "'a-b' has another column.* is 'b-a'"),
        (["a-b-c", "a-b-c"], [("a-b", "c"), ("a", "b-c")], {}, "could be"),
        (["1", "2", "3"], TOWNS, {"id": [1, 2, 3], "link_id": [3, 2, 1]}, "both the 'id' and the 'link_id'"),
        (["V1", "V2", "V3"], TOWNS, {"id": [3, 1, 2]}, "could count the edges or be their 'id'"),
    ],
)
def test_a_header_that_names_edges_and_does_not_match_is_refused(columns, edges, identifiers, message):
    with pytest.raises(fw.errors.InputError, match=f"times.csv: .*{message}"):
        match(columns, edges, identifiers)


def test_a_graphs_attributes_and_keys_identify_its_edges():
    graph = nx.MultiGraph()
    graph.add_edge("a", "b", "tunnel", link_id=7, osmid=[1, 2], name="High St")
    graph.add_edge("a", "b", "bridge", link_id=4, osmid=3)
    trees = fw.sets.SpanningTrees(graph)
    for columns in (["bridge", "tunnel"], [4, 7], ["3", "[1, 2]"], [("b", "a", "bridge"), "High St"]):
        assert match_graph("The scenarios", columns, trees).order == [1, 0]


@pytest.mark.parametrize(
    "columns", [[9, 7, 8], ["9", "7", "8"], pd.MultiIndex.from_tuples([TOWNS[2], *TOWNS[:2]])]
)
def test_a_frame_follows_the_same_rule_as_a_file(columns):
    trees = fw.sets.SpanningTrees(
        [(*edge, {"name": "A1", "link_id": 7 + at}) for at, edge in enumerate(TOWNS)]
    )
    problem = fw.Problem(
        fw.losses.Linear(), trees, pd.DataFrame([[20.5, 3, 4], [19.5, 3, 4]], columns=columns)
    )
    assert problem.losses([1, 1, 0]).tolist() == [7, 7]
    with pytest.raises(fw.errors.InputError, match="'6' matches none"):
        problem.losses([1, 1, 0], pd.DataFrame([[20.5, 3, 4]], columns=[6, 7, 8]))


@pytest.mark.parametrize("seed", range(40))
def test_a_shuffled_header_is_put_back_and_one_with_a_wrong_name_is_refused(seed):
    generator = np.random.default_rng(seed)
    nodes = [[1, 2, 11, 12, 21, 112], ["St. Ives", "Aix-en-P", "Köln", "x", "007", "A 1"]][seed % 2]
    graph = nx.gnm_random_graph(6, 14, seed, directed=True)
    edges = [(nodes[tail], nodes[head]) for tail, head in graph.edges]
    ids = generator.permutation(90)[:14].tolist()
    spell = [
        lambda tail, head, _: f"{tail}-{head}",
        lambda tail, head, _: f"{tail} to {head}".upper(),
        lambda tail, head, _: (str(tail), str(head)),
        lambda tail, head, _: f"minutes_{tail}_{head}",
        lambda tail, head, number: number,
    ][seed % 5]
    shuffle = generator.permutation(14)
    columns = [spell(*edges[edge], ids[edge]) for edge in shuffle]
    assert shuffle[match(columns, edges, {"id": ids}).order].tolist() == list(range(14))
    columns[generator.integers(14)] = spell(nodes[0], 999, 999)
    with pytest.raises(fw.errors.InputError, match=r"999.* matches none"):
        match(columns, edges, {"id": ids})
