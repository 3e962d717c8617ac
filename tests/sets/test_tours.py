import itertools
import pickle

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from round_trips import all_tours, graph_with_a_tour, travel_times
from scipy.optimize import linprog
from support import generators, is_member, published

import pyfw_wdro as fw

COSTS = {
    "positive": lambda generator, size: generator.uniform(1, 2, size),
    "signed": lambda generator, size: generator.standard_normal(size),
    "tied": lambda generator, size: generator.integers(0, 2, size).astype(float),
    "forbidding": lambda generator, size: np.where(generator.random(size) < 0.4, 1e9, generator.random(size)),
    "tiny": lambda generator, size: 1e-12 * generator.random(size),
    "skewed": lambda generator, size: generator.lognormal(0, 6, size),
}


@st.composite
def small_graphs(draw):
    generator = draw(generators)
    nodes, directed, density = (
        generator.integers(3, 8),
        generator.random() < 0.5,
        generator.choice([0.3, 0.7, 1]),
    )
    return graph_with_a_tour(generator, nodes, directed, density), generator


@pytest.mark.parametrize("kind", COSTS)
@given(small_graphs())
def test_the_lmo_the_solve_and_the_probes_agree_with_brute_force(kind, case):
    graph, generator = case
    tours, members = fw.sets.Tours(graph), all_tours(graph)
    costs = COSTS[kind](generator, tours.dimension)
    values = members @ costs
    found, result = tours.minimize(costs), fw.solve(fw.Problem(fw.losses.Linear(), tours, [costs]))
    assert is_member(found, members)
    assert is_member(result.decision, members)
    assert costs @ found == pytest.approx(values.min(), rel=1e-9, abs=0)
    assert result.status == "optimal"
    assert result.lower_bound <= values.min() + 1e-14 * abs(values.min())
    assert result.objective == pytest.approx(values.min(), rel=1e-6, abs=0)
    assert (tours.least_with_each(costs) <= np.where(members == 1, values[:, None], np.inf).min(axis=0)).all()


@pytest.mark.parametrize(
    "graph", [nx.complete_graph(6), nx.complete_graph(4, nx.DiGraph)], ids=["edges", "arcs"]
)
def test_checked_accepts_the_tours_and_nothing_else(graph):
    tours, members = fw.sets.Tours(graph), all_tours(graph)
    choices = itertools.combinations(range(tours.dimension), len(graph))
    points = [np.bincount(chosen, minlength=tours.dimension).astype(float) for chosen in choices]
    assert {tuple(each) for each in points if tours.checked(each) is not None} == set(map(tuple, members))
    assert np.array_equal(tours.checked(members[0] + 1e-10), members[0])
    for wrong in 0.9 * members[0] + 0.1 * members[1], 2 * members[0], 0 * members[0], np.nan * members[0]:
        assert tours.checked(wrong) is None


@given(small_graphs())
def test_a_route_follows_the_edges_of_its_tour_from_any_start(case):
    graph, generator = case
    graph = nx.relabel_nodes(graph, lambda node: ("stop", node))
    tours, members = pickle.loads(pickle.dumps(fw.sets.Tours(graph))), all_tours(graph)
    tour = members[generator.integers(len(members))]
    for start in graph:
        route, legs = tours.route(tour, start), tours.legs(tour, start)
        assert (route[0], sorted(route), sorted(legs)) == (
            start,
            sorted(graph),
            np.flatnonzero(tour).tolist(),
        )
        for step, leg in zip(nx.utils.pairwise(route, cyclic=True), legs, strict=True):
            assert tours.edges[leg] in ([step] if graph.is_directed() else [step, step[::-1]])


@pytest.mark.parametrize("directed", [False, True])
def test_the_cuts_end_with_no_light_cut_left_and_reach_held_and_karps_bound(directed):
    graph, times = travel_times(np.random.default_rng(1), 30, 50, directed)
    tours, costs = fw.sets.Tours(graph), times.mean(axis=0)
    formulation, best, cuts, limits = tours.formulation(), tours.minimize(costs), [], []

    def dense(rows):
        matrix = np.zeros((len(rows.upper), tours.dimension))
        matrix[rows.row, rows.column] = rows.value
        return matrix

    degrees = formulation.matrix
    while True:
        relaxed = linprog(costs, cuts or None, limits or None, dense(degrees), degrees.upper, (0, 1))
        if not (broken := formulation.violated_rows(relaxed.x)):
            break
        assert (broken[0].excess(relaxed.x) > 1e-6).all()
        assert broken[0].hold_at(best)
        cuts, limits = [*cuts, *dense(broken[0])], [*limits, *broken[0].upper]
    support = nx.Graph()
    for (tail, head), value in zip(tours.edges, relaxed.x.clip(0), strict=True):
        support.add_edge(
            tail, head, weight=value + support.get_edge_data(tail, head, {"weight": 0})["weight"]
        )
    assert nx.stoer_wagner(support)[0] > 2 - 1e-4
    assert 0.98 * relaxed.fun < tours.least_with_each(costs).min() <= costs @ best


def test_two_triangles_joined_by_three_whole_edges_violate_a_blossom():
    graph = nx.complete_graph(6)
    point = np.array(
        [0.5 if one // 3 == other // 3 else float(other == one + 3) for one, other in graph.edges]
    )
    (rows,) = fw.sets.Tours(graph).formulation().violated_rows(point)
    assert rows.excess(point).min() == 0.5
    assert all(map(rows.hold_at, all_tours(graph)))


@given(small_graphs())
def test_neighbours_are_distinct_tours_in_order_of_cost_and_include_each_2_opt_and_or_opt_move(case):
    graph, generator = case
    tours, members = fw.sets.Tours(graph), all_tours(graph)
    tour, costs = members[generator.integers(len(members))], generator.standard_normal(tours.dimension)
    found = np.array([tour, *tours.neighbours(tour, costs, only_cheaper=False)])
    assert all(is_member(each, members) for each in found)
    assert len(np.unique(found, axis=0)) == len(found)
    assert (np.diff(found[1:] @ costs) > -1e-3).all()
    # On so few nodes, every tour within three edges is one move away.
    assert all(is_member(each, found) for each in members if each @ tour >= len(graph) - 3)
    cheaper = list(tours.neighbours(tour, costs, only_cheaper=True))
    assert all(costs @ each < costs @ tour for each in cheaper)
    if not graph.is_directed():
        two_opt = members[members @ tour == len(graph) - 2]
        assert all(is_member(each, np.array(cheaper)) for each in two_opt if costs @ (each - tour) < -1e-3)


@pytest.mark.parametrize(
    ("graph", "error", "message"),
    [
        (nx.complete_graph(2), fw.errors.InputError, "at least 3 nodes"),
        (nx.empty_graph(1), fw.errors.InputError, "at least 3 nodes"),
        ([(0, 1)], fw.errors.InputError, "at least 3 nodes"),
        ([(0, 1), (1, 2), (2, 0), (1, 1)], fw.errors.InputError, r"self-loops, and edge \(1, 1\)"),
        (nx.MultiGraph([(0, 1), (0, 1), (1, 2), (2, 0)]), fw.errors.InputError, "parallel edges.*Keep one"),
        ([(0, 1), (1, 0), (1, 2), (2, 0)], fw.errors.InputError, "directed=True"),
        (nx.path_graph(4), fw.errors.EmptySetError, "node 0 has fewer than two neighbours"),
        (nx.disjoint_union(*[nx.cycle_graph(3)] * 2), fw.errors.EmptySetError, "from node 0 to node 3"),
        (nx.DiGraph([(0, 1), (1, 2), (0, 2)]), fw.errors.EmptySetError, "to node 0 from node 1"),
        (nx.windmill_graph(2, 3), fw.errors.EmptySetError, "node 0 twice"),
        (nx.petersen_graph(), fw.errors.EmptySetError, "no tour"),
        (nx.grid_2d_graph(15, 15), fw.errors.EmptySetError, "no tour"),
    ],
)
def test_a_graph_that_cannot_be_toured_is_refused_with_the_cause(graph, error, message):
    with pytest.raises(error, match=message):
        fw.sets.Tours(graph)


def test_a_route_needs_a_tour_and_a_known_start():
    tours = fw.sets.Tours(nx.complete_graph(3))
    with pytest.raises(fw.errors.InputError, match="not a tour"):
        tours.route([1, 1, 0])
    with pytest.raises(fw.errors.InputError, match="no node 'x'"):
        tours.route([1, 1, 1], "x")


@pytest.mark.parametrize("name", ["gr17", "bays29", "dantzig42", "eil51", "berlin52", "kroA100"])
def test_a_published_instance_is_proved_at_its_length(name):
    lines = published("tsplib", "reference.csv").read_text().splitlines()
    length = float(dict(line.split(",")[:2] for line in lines)[name])
    graph = fw.read_tsplib(published("tsplib", f"{name}.tsp"))
    tours = fw.sets.Tours(graph)
    result = fw.solve(fw.Problem(fw.losses.Linear(), tours, "weight"))
    route = tours.route(result.decision)
    assert (result.status, result.objective) == ("optimal", length)
    assert nx.path_weight(graph, [*route, route[0]], "weight") == length


@pytest.mark.parametrize("directed", [False, True])
def test_rotations_find_a_tour_of_a_large_sparse_graph(directed):
    generator, grid = np.random.default_rng(0), nx.grid_2d_graph(20, 20)
    graph = grid.to_directed() if directed else grid
    tours = fw.sets.Tours(graph)
    route = tours.route(tours.searched(generator.random(tours.dimension), None, 0.1, generator))
    assert sorted(route) == sorted(graph)
    assert nx.is_path(graph, [*route, route[0]])


@pytest.mark.parametrize("directed", [False, True])
def test_a_cost_of_stopping_at_each_node_does_not_mislead_the_search(directed):
    generator = np.random.default_rng(0)
    graph, times = travel_times(generator, 60, 50, directed)
    tours, lengths, stops = fw.sets.Tours(graph), times.mean(axis=0), generator.uniform(0, 200, 60)
    found = tours.searched(lengths + stops[tours.tails] + stops[tours.heads], None, 3, generator)
    assert lengths @ found <= 1.02 * lengths @ tours.minimize(lengths)
