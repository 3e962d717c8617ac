import tracemalloc

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import pyfw_wdro as fw

LINEAR = fw.losses.Linear()
GRAPH = nx.Graph([("a", "b"), ("a", "c"), ("b", "c")])
COSTS = np.array([[1.0, 9, 2], [2, 8, 3]])


def chosen(scenarios, graph=GRAPH):
    return fw.solve(fw.Problem(LINEAR, fw.sets.SpanningTrees(graph), scenarios), engine="embedded").chosen


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame(COSTS),
        pd.DataFrame(COSTS, columns=["x", "y", "z"]),
        pd.DataFrame(COSTS[:, [1, 2, 0]], columns=["A-C", "c → b", "a_b"]),
        pd.DataFrame(
            COSTS[:, [1, 2, 0]], columns=pd.MultiIndex.from_tuples([("a", "c"), ("c", "b"), ("a", "b")])
        ),
        pd.DataFrame(COSTS).assign(when=pd.date_range("2026-01-01", periods=2)),
        pd.DataFrame(COSTS).assign(Date=["1 May", "2 May"], Year=2026),
        pd.DataFrame(COSTS).astype("Int64"),
        pd.DataFrame(COSTS).astype(str),
    ],
)
def test_a_frames_columns_follow_the_edges_that_they_name(frame):
    assert chosen(frame) == {("a", "b"): 1, ("b", "c"): 1}


def test_attributes_give_the_scenarios_and_the_names():
    graph = nx.MultiGraph()
    for name, cost in (("old", [5, 6]), ("new", [1, 2])):
        graph.add_edge("a", "b", name=name, cost=cost)
    assert chosen("cost", graph) == {"new": 1}
    assert chosen(pd.DataFrame({"NEW": [9], "old": [1]}), graph) == {"old": 1}
    with pytest.raises(fw.errors.InputError, match="Did you mean 'cost'"):
        chosen("costs", graph)
    graph.add_edge("b", "c", cost=[1])
    with pytest.raises(fw.errors.InputError, match=r"edge \('b', 'c', 0\) has 1 number"):
        chosen("cost", graph)


def test_assets_keep_their_names_and_later_frames_are_matched_by_them():
    problem = fw.Problem(LINEAR, fw.sets.Simplex(3), pd.DataFrame(COSTS, columns=["x", "y", "z"]))
    assert fw.solve(problem, engine="embedded").chosen == {"x": 1}
    assert problem.losses([1, 0, 0], pd.DataFrame({"z": [1], "y": [2], "X": [3]})).tolist() == [3]


@pytest.mark.parametrize(
    ("cell", "found"), [(None, "is missing"), ("n/a", "holds 'n/a'"), ("1,5,0", "holds '1,5,0'")]
)
def test_a_bad_cell_is_named_by_its_row_and_column(cell, found):
    frame = pd.DataFrame({"day": ["mon", "tue"], "x": [1, 2], "y": [3, cell], "z": [5, 6]})
    with pytest.raises(fw.errors.InputError, match=f"Row tue, column 'y' {found}"):
        chosen(frame)


@pytest.mark.parametrize(
    "build",
    [
        lambda: fw.Problem(LINEAR, fw.sets.Simplex(3), np.broadcast_to(1.0, (10**12, 3))),
        lambda: fw.Problem(
            LINEAR, fw.sets.Simplex(10**6), np.broadcast_to(1.0, (10**6, 10**6)), fw.Wasserstein(1)
        ),
        lambda: fw.minimize(sum, np.sign, fw.sets.Simplex(10**13)),
    ],
)
def test_what_cannot_fit_is_refused_before_it_is_allocated_or_read(build):
    tracemalloc.start()
    with pytest.raises(fw.errors.InputError, match="GiB of memory"):
        build()
    assert tracemalloc.get_traced_memory()[1] < 10**7
    tracemalloc.stop()


def first_cost_in(later, columns):
    """What a problem with these three `columns` takes for the first one's cost in `later`."""
    problem = fw.Problem(LINEAR, fw.sets.Simplex(3), pd.DataFrame(COSTS, columns=columns))
    return problem.losses([1, 0, 0], later).tolist()


@pytest.mark.parametrize(
    ("columns", "headings"),
    [
        (["$", "+", "-"], ["-", "+", "$ "]),
        ([1.0, 2.0, 3.0], ["3.0", "2.0", "1.0"]),
        (["x1", "b", "c"], ["b", "c", "X1", "x_1"]),
        (["Rate", "b", "c"], ["b", "c", "rate", "Rate %"]),
        (["x_A_", "b", "c"], ["b", "c", "x[A+]"]),
        (["x[A+]", "b", "c"], ["b", "c", "X(A+)", "X(A-)"]),
    ],
)
def test_a_test_table_gives_the_column_that_is_spelt_most_alike(columns, headings):
    assert first_cost_in(pd.DataFrame([range(len(headings))], columns=headings), columns) == [2]


@pytest.mark.parametrize(
    ("name", "other"), [("A+", "A-"), ("x[A]", "x[A-]"), ("C", "C++"), ("Rate", "Rate %"), ("age<5", "age>5")]
)
def test_names_that_differ_in_a_sign_are_not_alike(name, other):
    with pytest.raises(fw.errors.InputError, match="has no column"):
        first_cost_in(pd.DataFrame(COSTS, columns=[other, "b", "d"]), [name, "b", "d"])


def test_a_first_row_is_no_header_once_the_user_has_said_so(tmp_path):
    (tmp_path / "later.csv").write_text("3,2,1\n4,5,6\n")
    assert first_cost_in(fw.read_table(tmp_path / "later.csv", header=False), [1, 2, 3]) == [3, 4]
    assert first_cost_in(fw.read_table(tmp_path / "later.csv"), [1, 2, 3]) == [6]
