import networkx as nx
import numpy as np
import pytest

import pyfw_wdro as fw

STREETS = [("s", "a", {"oneway": True}), ("t", "a", {"oneway": False}), ("s", "t", {"oneway": True})]


def mixed_graph(seed):
    """Edges of which about half are two-way, and every simple path from 0 to 5 as a 0/1 row."""
    generator, arcs = np.random.default_rng(seed), nx.MultiDiGraph()
    pairs = [*nx.path_graph(6).edges, *generator.integers(6, size=(10, 2)).tolist()]
    edges = [(tail, head, {"oneway": generator.random() < 0.5}) for tail, head in pairs]
    for index, (tail, head, attributes) in enumerate(edges):
        arcs.add_edge(tail, head, index)
        if not attributes["oneway"]:
            arcs.add_edge(head, tail, index)
    paths = nx.all_simple_edge_paths(arcs, 0, 5)
    return edges, np.array([np.isin(range(15), [index for *_, index in path]) for path in paths], float)


@pytest.mark.parametrize("seed", range(12))
def test_the_cheapest_path_over_one_way_and_two_way_edges_is_that_of_enumeration(seed):
    edges, every = mixed_graph(seed)
    paths = fw.sets.Paths(edges, 0, 5, directed="oneway")
    for lowest in (0, -0.5):
        costs = np.random.default_rng(seed).uniform(lowest, 1, 15)
        assert paths.minimize(costs).tolist() == every[(every @ costs).argmin()].tolist()


@pytest.mark.parametrize("seed", range(4))
def test_the_robust_path_over_them_is_that_of_enumeration(seed):
    edges, every = mixed_graph(seed)
    times = np.random.default_rng(seed).gamma(2, 1, (12, 15))
    paths, ball = fw.sets.Paths(edges, 0, 5, directed="oneway"), fw.Wasserstein(2, metric="identity")
    result = fw.solve(fw.Problem(fw.losses.Linear(), paths, times, ball), engine="embedded", prove=True)
    assert result.objective == pytest.approx(min(every @ times.mean(axis=0) + 2 * every.sum(axis=1) ** 0.5))


def test_only_a_two_way_edge_may_be_avoided_by_its_nodes_in_the_other_order():
    paths = fw.sets.Paths(STREETS, "s", "t", directed="oneway")
    assert fw.sets.Constrained(paths, [paths.avoiding(("a", "t"))]).minimize([1, 1, 9]).tolist() == [0, 0, 1]
    with pytest.raises(fw.errors.InputError, match="no edge"):
        paths.avoiding(("a", "s"))


@pytest.mark.parametrize(
    ("graph", "directed", "message"),
    [
        (STREETS, "one_way", "Did you mean 'oneway'"),
        ([*STREETS, ("a", "b", {"oneway": "no"})], "oneway", "must be True or False, not 'no'"),
        (nx.Graph(STREETS), "oneway", "Pass a DiGraph"),
        (STREETS, [True, False, True], "the name of an edge attribute"),
    ],
)
def test_directions_that_cannot_be_read_are_refused(graph, directed, message):
    with pytest.raises(fw.errors.InputError, match=message):
        fw.sets.Paths(graph, "s", "t", directed=directed)
