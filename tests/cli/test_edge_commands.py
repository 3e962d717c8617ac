import json
import sys
from itertools import pairwise, permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pyfw_wdro.cli import main

DAYS = pd.date_range("2024-01-01", periods=6, name="date")
TIMES = np.array([3.0, 4.0, 20.0]) + np.array([[0.5], [-0.5], [0.25], [-0.25], [0.125], [-0.125]])
GMNS = "link_id,from_node_id,to_node_id,directed\nL1,A,B,true\nL2,C,B,false\nL3,A,C,true\n"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(command, edges, times, options="--json"):
        Path("edges.csv").write_text(edges)
        Path("times.csv").write_text(times)
        line = f"pyfw-wdro {command} edges.csv times.csv --radius 0 --engine embedded {options}"
        monkeypatch.setattr(sys, "argv", line.split())
        with pytest.raises(SystemExit) as ended:
            main()
        printed = capsys.readouterr().out
        return ended.value.code or (json.loads(printed) if "--json" in options else printed)

    return run


def wide(*headings, order=(0, 1, 2)):
    return pd.DataFrame(TIMES, DAYS, headings).iloc[:, list(order)].to_csv()


def test_a_path_may_take_a_two_way_row_backwards_and_no_other(run):
    times = wide("L1", "L2", "L3")
    answer = run("path --source A --target C", GMNS, times)
    assert (answer["route"], answer["edge_names"], answer["objective"]) == (["A", "B", "C"], ["L1", "L2"], 7)
    assert "1 two-way and 2 one-way by 'directed'" in answer["reading"]
    assert "No path leads" in run("path --source C --target A", GMNS, times)
    assert run("path --source C --target A --undirected", GMNS, times)["objective"] == 7
    assert run("path --source A --target C --directed", GMNS, times)["objective"] == 20


@pytest.mark.parametrize("first", ["name", "link_id"])
def test_a_repeated_street_name_does_not_hide_the_link_id(run, first):
    links = {"name": ["High St", "High St", "Ring Rd"], "link_id": ["L1", "L2", "L3"]}
    edges = pd.DataFrame(links | {"from": list("ABA"), "to": list("BCC")}).set_index(first).to_csv()
    printed = run("path --source A --target C", edges, wide("L1", "L2", "L3", order=(2, 0, 1)), "")
    assert printed.endswith("A -> B (L1)\n  B -> C (L2)\n")
    assert "matched to the edges by link_id" in " ".join(printed.split())


def test_a_mistyped_node_is_an_error_though_the_columns_are_in_order(run):
    edges, times = "from,to\nAsh,Birhc\nBirch,Cove\nAsh,Cove\n", wide("Ash-Birch", "Birch-Cove", "Ash-Cove")
    message = run("path --source Ash --target Cove", edges, times)
    assert "column 'Ash-Birch' matches none that is left" in message
    assert "'Ash-Birhc'" in message


@pytest.mark.parametrize(
    "edges",
    [
        "link_id,from_node_id,to_node_id,length\n1,1,2,5\n2,2,3,5\n3,1,3,9\n",
        "link_id,a_node,b_node,distance\n1,1,2,5\n2,2,3,5\n3,1,3,9\n",
        "1 2 5.0\n2 3 5.0\n1 3 9.0\n",
        "1 2 {}\n2 3 {}\n1 3 {}\n",
        '<graphml><graph><edge source="1" target="2"/><edge source="2" target="3"/><edge source="1" target="3"/>'
        "</graph></graphml>",
    ],
)
def test_a_header_that_names_no_edge_goes_by_position_and_says_so(run, edges):
    answer = run("tree", edges, wide("a", "b", "c"))
    assert answer["edges"] == [[1, 2], [2, 3]]
    assert "3 edges on 3 nodes" in answer["reading"]
    assert "by position" in answer["reading"]


def test_a_semicolon_inside_a_cell_does_not_split_it(run):
    edges = "from,to,allowed_uses\nA,B,walk;bike\nB,C,walk;bike\nA,C,walk;bike\n"
    assert run("tree", edges, wide("A-B", "B-C", "A-C"))["edges"] == [["A", "B"], ["B", "C"]]


@pytest.mark.parametrize("nodes", [("A", "B", "C"), (11, 12, 13)])
@pytest.mark.parametrize("items", [["from", "to"], ["u", "v", "key"], ["link_id"]])
@pytest.mark.parametrize("is_pivoted", [False, True])
def test_a_long_table_and_its_pivot_follow_the_edges(run, nodes, items, is_pivoted):
    a, b, c = nodes
    tails, heads = [a, b, a], [b, c, c]
    edges = pd.DataFrame(
        {"link_id": [30, 10, 20], "from": tails, "to": heads, "u": tails, "v": heads, "key": 0}
    )
    long = pd.concat(edges[items].assign(date=day, minutes=row) for day, row in zip(DAYS, TIMES, strict=True))
    long = long.sort_values(["date", *items])[["date", *items, "minutes"]]
    pivot = long.pivot(index="date", columns=items, values="minutes")
    times = pivot.to_csv() if is_pivoted else long.to_csv(index=False)
    answer = run(f"path --source {a} --target {c}", edges.to_csv(index=False), times)
    assert (answer["route"], answer["objective"]) == (list(nodes), 7)
    assert "6 rows" in answer["reading"]
    assert "by position" not in answer["reading"]


def test_the_answer_tells_parallel_edges_apart_by_their_keys(run):
    edges, times = "u,v,key\n1,2,0\n1,2,1\n2,3,0\n", wide("1-2-1", "2-3-0", "1-2-0")
    assert run("tree", edges, times)["edges"] == [[1, 2, 1], [2, 3, 0]]
    assert run("path --source 1 --target 3", edges, times, "").endswith("1 -> 2 (key 1)\n  2 -> 3\n")


@pytest.mark.parametrize("seed", range(4))
def test_a_tour_over_one_way_and_two_way_rows_is_that_of_enumeration(run, seed):
    generator = np.random.default_rng(seed)
    pairs = [(0, 1), (1, 2), (2, 3), (3, 4), (4, 0), (0, 2), (3, 0), (1, 3), (4, 1), (2, 4)]
    flags, times = generator.permutation([0, 1] * 5), generator.uniform(1, 9, (6, 10))
    edges = pd.DataFrame(pairs, columns=["from", "to"]).assign(directed=flags).to_csv(index=False)
    arcs = {pair: edge for edge, pair in enumerate(pairs)}
    arcs |= {pair[::-1]: edge for edge, pair in enumerate(pairs) if not flags[edge]}
    tours = [list(pairwise([0, *order, 0])) for order in permutations(range(1, 5))]
    least = min(times[:, [arcs[leg] for leg in legs]].sum() / 6 for legs in tours if arcs.keys() >= set(legs))
    table = pd.DataFrame(times, columns=list("abcdefghij"))
    table.iloc[:, ::-1].to_csv("test.csv", index=False)
    answer = run("tour", edges, table.to_csv(index=False), "--json --test test.csv")
    assert [answer["objective"], answer["test"]["mean"]] == pytest.approx([least, least])
    assert arcs.keys() >= set(pairwise(answer["route"]))
    assert "two arcs, which share its column" in answer["reading"]


@pytest.mark.parametrize(
    "options", ["", "--cvar 0.8", "--maximize", "--maximize --cvar 0.8", "--order 1 --norm 1 --noise 0.2"]
)
def test_one_way_rows_that_rule_out_no_tour_leave_the_worst_case_as_it_is(run, options):
    edges = "from,to,directed\n0,1,1\n1,2,0\n2,3,0\n3,0,0\n0,2,0\n1,3,0\n"
    times = pd.DataFrame(np.random.default_rng(0).gamma(4, 1, (30, 6)), columns=list("abcdef")).to_csv(
        index=False
    )
    mixed, two_way = (
        run("tour", edges, times, f"--json --radius 1 {options} {more}") for more in ("", "--undirected")
    )
    assert (mixed["status"], mixed["objective"]) == ("optimal", pytest.approx(two_way["objective"]))
