from itertools import pairwise

import cvxpy as cp
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from support import dense_metric, published

import pyfw_wdro as fw


def ring():
    graph, generator = nx.wheel_graph(5).to_directed(), np.random.default_rng(0)
    nx.set_edge_attributes(
        graph, dict(zip(graph.edges, generator.uniform(5, 10, 16), strict=True)), "capacity"
    )
    return (
        graph,
        fw.models.Routing(graph, [(1, 3), (2, 4), (0, 1), (4, 2)], paths=3),
        generator.gamma(9, 0.5, (8, 4)),
    )


def abilene():
    folder, graph = published("scenarios", "abilene"), nx.DiGraph()
    for _, tail, head, weight, capacity in np.loadtxt(folder / "Abilene", int, skiprows=2).tolist():
        graph.add_edge(tail, head, weight=weight, capacity=capacity)
    routing = fw.models.Routing(graph, paths=2, weight="weight")
    matrices = np.loadtxt(folder / "AbileneTM", max_rows=288).reshape(-1, 12, 12)[::24] * 8 / 3000
    return graph, routing, matrices[:, *np.transpose(routing.pairs)]


def unit_loads(graph, routing, z):
    """For each link, its load from a unit of each pair's demand."""
    owns = np.array([[(route[0], route[-1]) == pair for route in routing.routes] for pair in routing.pairs])
    for *link, capacity in graph.edges(data="capacity"):
        yield owns * [tuple(link) in pairwise(route) for route in routing.routes] / capacity @ z, owns


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
@pytest.mark.parametrize("build", [ring, abilene])
def test_the_worst_load_matches_a_conic_model(engine, build):
    graph, routing, rows = build()
    z = cp.Variable(len(routing.routes), nonneg=True)
    multiplier, epigraph = cp.Variable(), cp.Variable(len(rows))
    root, constraints = np.sqrt(dense_metric("scaled", rows)), []
    for slope, owns in unit_loads(graph, routing, 100 * z):
        constraints += [
            rows @ slope + cp.quad_over_lin(root @ slope, 4 * multiplier) <= epigraph,
            owns @ z == 1,
        ]
    least = cp.Problem(cp.Minimize(multiplier + cp.mean(epigraph)), constraints).solve(cp.CLARABEL) / 100
    result = fw.solve(routing.problem(rows, fw.Wasserstein(1, metric="scaled")), engine=engine)
    assert (result.status, result.objective) == ("optimal", pytest.approx(least, rel=1e-5))
    assert result.empirical == pytest.approx(routing.loads(result.decision, rows).max(axis=1).mean())
    assert [
        sum(share for _, share in used) for used in routing.shares(result.decision).values()
    ] == pytest.approx([1] * len(routing.pairs))


@pytest.mark.parametrize(("method", "accuracy"), [("auto", 1e-5), ("momentum", 2e-3)])
def test_a_quadratic_congestion_cost_matches_a_semidefinite_model(engine, method, accuracy):
    graph, routing, rows = ring()
    z, multiplier, epigraph = cp.Variable(12, nonneg=True), cp.Variable(), cp.Variable(8)
    slopes, owns = zip(*unit_loads(graph, routing, z), strict=True)
    spread, constraints = cp.vstack(slopes), [owns[0] @ z == 1]
    for row, bound in zip(rows, epigraph, strict=True):  # ‖A(ξ + δ)‖² − λ‖δ‖² ≤ bound for every δ
        both = cp.hstack([spread, (spread @ row)[:, None]])
        constraints.append(
            cp.bmat([[cp.diag(cp.hstack([multiplier] * 4 + [bound])), both.T], [both, np.eye(16)]]) >> 0
        )
    least = cp.Problem(cp.Minimize(multiplier + cp.mean(epigraph)), constraints).solve(cp.CLARABEL)
    loss = routing.congestion(np.square, lambda load: 2 * load, convex=True)
    problem = routing.problem(rows, fw.Wasserstein(1, metric="identity"), loss)
    result = fw.solve(problem, engine=engine, method=method, batch_size=4 if method == "momentum" else None)
    assert result.objective == pytest.approx(least, rel=accuracy)


def test_the_tilted_oracle_finds_the_mode_of_each_link():
    _, routing, rows = ring()
    problem, z = routing.problem(rows, fw.Wasserstein(2)), np.full(12, 1 / 3)
    exact, tilted = problem.oracle("exact")(z), problem.oracle("tilted")(z)
    assert tilted.value == pytest.approx(exact.value, rel=1e-7)
    assert tilted.grad_z == pytest.approx(exact.grad_z, abs=1e-5)


def test_a_cost_that_grows_too_fast_asks_for_a_support():
    _, routing, rows = ring()
    loss = routing.congestion(lambda load: load**4, lambda load: 4 * load**3)
    with pytest.raises(fw.errors.UnboundedError, match="support"):
        fw.solve(routing.problem(rows, fw.Wasserstein(1), loss), engine="embedded")


def test_a_faulty_network_is_named():
    with pytest.raises(fw.errors.InputError, match=r"Link \(0, 1\) needs a 'capacity'"):
        fw.models.Routing(nx.DiGraph([(0, 1)]))
    with pytest.raises(fw.errors.EmptySetError, match="from node 1 to node 0"):
        fw.models.Routing(nx.DiGraph([(0, 1, {"capacity": 1})]))


def test_parallel_links_share_a_demand_in_proportion_to_their_capacities():
    graph = nx.MultiDiGraph([(1, 2, {"capacity": 10}), (1, 2, {"capacity": 30}), (2, 3, {"capacity": 100})])
    routing = fw.models.Routing(graph, [(1, 3)])
    result = fw.solve(routing.problem([[8]]), engine="embedded")
    assert routing.routes == [[1, 2, 3], [1, 2, 3]]
    assert routing.loads(result.decision, [[8]])[0] == pytest.approx([0.2, 0.2, 0.08], abs=1e-5)
    shares = {tuple(links): share for links, share in routing.shares(result.decision, links=True)[1, 3]}
    assert shares == pytest.approx({((1, 2, 0), (2, 3, 0)): 0.25, ((1, 2, 1), (2, 3, 0)): 0.75}, abs=1e-5)


@pytest.mark.parametrize("weight", [None, "length"])
@pytest.mark.parametrize("seed", range(5))
def test_a_multigraphs_routes_are_the_shortest_of_all(seed, weight):
    generator, graph = np.random.default_rng(seed), nx.MultiDiGraph(nx.path_graph(5))
    graph.add_edges_from(generator.integers(5, size=(14, 2)).tolist())
    for link in graph.edges:
        graph.edges[link].update(capacity=1, length=generator.uniform(1, 9))

    def length(links):
        return sum(graph.edges[link].get(weight, 1) for link in links)

    found = fw.models.Routing(graph, [(0, 4)], paths=6, weight=weight).route_links
    every = list(nx.all_simple_edge_paths(graph, 0, 4))
    assert list(map(length, found)) == pytest.approx(sorted(map(length, every))[:6])
    assert len(set(map(tuple, found)) & set(map(tuple, every))) == len(found)


def test_demands_follow_the_pairs_that_their_columns_name():
    _, routing, rows = ring()
    even = np.full(12, 1 / 3)
    frame = pd.DataFrame(rows, columns=["1-3", "2-4", "0-1", "4-2"]).iloc[:, ::-1]
    assert routing.loads(even, frame) == pytest.approx(routing.loads(even, rows))
    assert routing.problem(frame).losses(even) == pytest.approx(routing.problem(rows).losses(even))
    with pytest.raises(fw.errors.InputError, match="'3-1' matches none"):
        routing.problem(frame.rename(columns={"1-3": "3-1"}))


def test_a_labelled_decision_is_never_taken_by_position():
    _, routing, rows = ring()
    shares = pd.Series(np.tile([0.5, 0.3, 0.2], 4))
    assert routing.loads(shares, rows) == pytest.approx(routing.loads(shares.to_numpy(), rows))
    with pytest.raises(fw.errors.InputError, match="has labels"):
        routing.loads(shares.sort_values(), rows)
    with pytest.raises(fw.errors.InputError, match="has labels"):
        routing.shares(shares.sort_values())
