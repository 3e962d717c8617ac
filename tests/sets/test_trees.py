import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from support import all_trees, generators, is_member, random_graph

import pyfw_wdro as fw

both_languages = pytest.mark.parametrize(
    "trees",
    [fw.sets.SpanningTrees, pytest.param(fw.bridge.SpanningTrees, marks=pytest.mark.julia)],
    ids=["py", "jl"],
)


@both_languages
@given(generators)
def test_the_tree_is_the_cheapest_of_all(trees, generator):
    graph = random_graph(generator, int(generator.integers(2, 7)), int(generator.integers(6)))
    costs = generator.integers(-3, 4, graph.number_of_edges())
    found, every = trees(graph).minimize(costs), all_trees(graph)
    assert is_member(found, every)
    assert found @ costs == (every @ costs).min()


@both_languages
def test_a_large_tree_costs_what_networkx_finds(trees):
    generator = np.random.default_rng(0)
    graph = random_graph(generator, 300, 3000)
    costs = generator.standard_normal(graph.number_of_edges())
    nx.set_edge_attributes(graph, dict(zip(graph.edges, costs, strict=True)), "weight")
    assert trees(graph).minimize(costs) @ costs == pytest.approx(
        nx.minimum_spanning_tree(graph).size("weight")
    )


@both_languages
@pytest.mark.parametrize("costs", [(0, 1, 1), (1e-12, 1, 1), (-1, 0, 1), (0, 0, 0), (0.0, -0.0, -0.0)])
def test_a_zero_is_an_edge_and_ties_go_to_the_earlier_one(trees, costs):
    assert trees(nx.cycle_graph(3)).minimize(costs).tolist() == [1, 1, 0]


@given(generators)
def test_exchanges_are_exactly_the_trees_one_swap_away(generator):
    graph = random_graph(generator, 6, 5)
    every = all_trees(graph)
    tree = every[generator.integers(len(every))]
    near = every[np.abs(every - tree).sum(axis=1) == 2]
    expected = sorted([int((tree - other).argmax()), int((other - tree).argmax())] for other in near)
    assert sorted(fw.sets.SpanningTrees(graph).exchanges(tree).tolist()) == expected


def test_parallel_edges_loops_and_labels_are_kept():
    graph = nx.MultiGraph([(10, "b"), (10, "b"), ("b", "b"), ("b", 500)])
    trees = fw.sets.SpanningTrees(graph)
    assert trees.selected(trees.minimize([2, 1, -9, 5])) == [(10, "b", 1), ("b", 500, 0)]


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (nx.Graph([("a", "b"), ("c", "d")]), "'a' to node 'c'"),
        (nx.Graph({1: [2], 2: [], 7: []}), "1 to node 7"),
        (nx.empty_graph(2), r"no edges.*\[0, 1\]"),
        (5, "networkx graph"),
    ],
)
def test_a_graph_without_a_tree_is_refused(graph, message):
    with pytest.raises(fw.errors.InputError, match=message):
        fw.sets.SpanningTrees(graph)


@pytest.mark.parametrize(
    ("direction", "message"), [([1, np.nan, 2], "nan at position 1"), ([1, 2], r"shape \(2,\)")]
)
def test_a_bad_direction_is_refused(direction, message):
    with pytest.raises(fw.errors.InputError, match=message):
        fw.sets.SpanningTrees(nx.cycle_graph(3)).minimize(direction)


@pytest.mark.parametrize("trees", [fw.sets.SpanningTrees, fw.bridge.SpanningTrees])
@pytest.mark.parametrize("kind", [nx.DiGraph, nx.MultiDiGraph])
def test_a_directed_graph_is_refused_and_both_remedies_work(trees, kind):
    graph = kind([(0, 1), (1, 0), (2, 1)])
    with pytest.raises(fw.errors.InputError, match=r"to_undirected\(\)"):
        trees(graph)
    assert trees(graph.to_undirected()).dimension == 2
    assert trees(list(graph.edges)).edges == list(graph.edges)
