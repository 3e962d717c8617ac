import itertools

import cvxpy as cp
import networkx as nx
import numpy as np
import pytest
from conic import GEOMETRIES, some_ball, some_loss, worst_case
from enumerable import SETS, all_paths, assignments, budget_trees, choose_k, trees
from hypothesis import given, settings
from hypothesis import strategies as st
from support import correlated, distance_to, generators, is_member, published

import pyfw_wdro as fw
from pyfw_wdro.algorithms.branch_and_bound import tree
from pyfw_wdro.io.qmst import read_qmst
from pyfw_wdro.planner import plan


def check(problem, members, **options):
    """`lower_bound ≤ optimum ≤ objective`, with equality when optimal. The oracle is tested against a conic solver."""
    oracle = problem.oracle()
    optimum, result = min(oracle(member).value for member in members), fw.solve(problem, **options)
    slack = 1e-8 * max(1, abs(optimum))
    assert is_member(result.decision.ravel(), members)
    assert result.objective == pytest.approx(oracle(result.decision).value, abs=slack)
    assert result.lower_bound is None or result.lower_bound <= optimum + slack
    if result.status == "optimal":
        assert result.objective == pytest.approx(optimum, rel=1e-6, abs=slack)
        assert result.lower_bound == pytest.approx(optimum, rel=1e-6, abs=slack)
    return result


@pytest.fixture(params=["helped", "alone"])
def _with_and_without_local_search(request, monkeypatch):
    """Alone, the tree search must find the optimum itself, so a wrong cut-off cannot hide."""
    if request.param == "alone":
        monkeypatch.setattr(plan, "LOCAL_SEARCHES", [])
        monkeypatch.setattr(plan.VisitedVertices, "run", lambda *arguments: None)


@pytest.mark.usefixtures("_with_and_without_local_search")
@pytest.mark.parametrize("build", SETS)
@settings(max_examples=6)
@given(
    generators,
    st.sampled_from(["linear", "cvar-linear", "max"]),
    st.sampled_from([*GEOMETRIES, *[(2, 2, False)] * 8]),
)
def test_convex_problems_are_proved_on_every_set(engine, build, generator, name, geometry):
    feasible, members = build(generator)
    rows = correlated(generator, 8, feasible.dimension) - generator.choice([0, 2])
    problem = fw.Problem(
        some_loss(name, generator, rows.shape[1]), feasible, rows, some_ball(generator, rows, *geometry)
    )
    result = check(problem, members, engine=engine, prove=True)
    assert result.status == "optimal" or abs(result.objective) < 1e-9


@pytest.mark.usefixtures("_with_and_without_local_search")
@pytest.mark.parametrize("build", [trees, choose_k, assignments, budget_trees])
@settings(max_examples=8)
@given(generators, st.booleans(), st.sampled_from([0, 0.5, 3]))
def test_quadratic_problems_are_proved(build, generator, tail, radius):
    feasible, members = build(generator)
    size = feasible.dimension
    matrices = correlated(generator, 6, size**2).reshape(6, size, size) - generator.choice([0, 2])
    loss = fw.losses.MeanCVaR(fw.losses.Quadratic(), 0.7) if tail else fw.losses.Quadratic()
    result = check(
        fw.Problem(loss, feasible, matrices, fw.Wasserstein(radius)), members, engine="embedded", prove=True
    )
    assert result.status == "optimal"


@pytest.mark.parametrize("build", SETS)
@settings(max_examples=4)
@given(generators, st.integers(0, 6))
def test_an_interrupt_at_any_node_keeps_a_member_and_a_valid_bound(build, generator, nodes):
    feasible, members = build(generator)
    rows, expand, stopped = correlated(generator, 8, feasible.dimension), tree.Tree._expand, []

    def interrupted(self, node):
        if self.nodes == nodes:
            stopped.append(True)
            raise KeyboardInterrupt
        return expand(self, node)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tree.Tree, "_expand", interrupted)
        problem = fw.Problem(fw.losses.MeanCVaR(fw.losses.Linear(), 0.8), feasible, rows, fw.Wasserstein(2))
        assert (check(problem, members, engine="embedded").status == "interrupted") == bool(stopped)


@pytest.mark.parametrize("build", SETS)
def test_minimize_proves_a_convex_function_over_members(engine, build):
    generator = np.random.default_rng(1)
    feasible, members = build(generator)
    value, gradient = distance_to(generator.random(feasible.shape))
    result = fw.minimize(value, gradient, feasible, engine=engine, convex=True, prove=True)
    assert result.status == "optimal"
    assert result.objective == pytest.approx(min(value(member.reshape(feasible.shape)) for member in members))


@pytest.mark.parametrize(("order", "norm"), [(1, 1), (2, 2)])
def test_a_capped_portfolio_of_few_assets_matches_the_best_of_all_subsets(engine, order, norm):
    rows, loss = correlated(np.random.default_rng(3), 12, 6) / 10, fw.losses.MeanCVaR(fw.losses.Linear(), 0.8)
    ball, z = fw.Wasserstein(1, order=order, norm=norm, metric="scaled"), cp.Variable(6, nonneg=True)
    subsets = itertools.combinations(range(6), 3)
    least = min(
        worst_case(loss, rows, ball, z, [cp.sum(z) == 1, z <= 0.4, z[list(out)] == 0]) for out in subsets
    )
    constraints = [fw.constraints.Linear(np.eye(6), upper=0.4), fw.constraints.Cardinality(3)]
    result = fw.solve(fw.Problem(loss, fw.sets.Simplex(6), rows, ball, constraints), engine=engine)
    assert (result.status, np.count_nonzero(result.decision)) == ("optimal", 3)
    assert result.objective == pytest.approx(least, rel=1e-6)


def test_the_default_effort_is_bounded_and_says_how_to_ask_for_more():
    matrix = np.random.default_rng(0).random((1, 91, 91))
    problem = fw.Problem(fw.losses.Quadratic(), fw.sets.SpanningTrees(nx.complete_graph(14)), matrix)
    first, longer = fw.solve(problem, engine="embedded"), fw.solve(problem, engine="embedded", time_limit=3)
    assert (first.status, longer.status) == ("iteration_limit", "time_limit")
    assert "prove=True" in first.summary()
    assert 0 < first.lower_bound <= longer.lower_bound < longer.objective


def test_the_lottery_is_a_mixture_of_members_with_the_relaxations_worst_case(engine):
    generator = np.random.default_rng(0)
    feasible, members = trees(generator)
    rows = correlated(generator, 9, feasible.dimension)
    ball, weights = fw.Wasserstein(5, metric="scaled"), cp.Variable(len(members), nonneg=True)
    least = worst_case(fw.losses.Linear(), rows, ball, weights @ members, [cp.sum(weights) == 1])
    result = fw.solve(fw.Problem(fw.losses.Linear(), feasible, rows, ball), engine=engine)
    assert all(is_member(decision, members) for decision in result.lottery.decisions)
    assert result.lottery.probabilities @ result.lottery.decisions == pytest.approx(result.relaxed)
    assert result.lottery.objective == pytest.approx(least, rel=1e-6)
    assert result.lottery.objective < result.objective
    assert (
        fw.solve(
            fw.Problem(fw.losses.MeanCVaR(fw.losses.Linear()), feasible, rows, ball), engine=engine
        ).lottery
        is None
    )


def test_the_small_published_quadratic_trees_are_proved_by_default():
    folder = published("qmstp")
    for path in [*folder.glob("n010*"), *folder.glob("n015d033*")]:
        edges, matrix = read_qmst(path)
        problem = fw.Problem(fw.losses.Quadratic(), fw.sets.SpanningTrees(edges), matrix[None])
        assert fw.solve(problem, engine="embedded").status == "optimal", path.name


@settings(max_examples=10)
@given(generators, st.sampled_from(["linear", "cvar-linear"]), st.booleans())
def test_arcs_are_ruled_out_only_where_they_lose(generator, name, directed):
    graph = nx.MultiGraph(nx.grid_2d_graph(4, 4))
    graph = graph.to_directed() if directed else graph
    paths, members = fw.sets.Paths(graph, (0, 0), (3, 3)), all_paths(graph, (0, 0), (3, 3))
    rows = correlated(generator, 12, paths.dimension) + 1
    costs = np.abs(rows[0])
    truth = np.where(members, (members @ costs)[:, None], np.inf).min(axis=0)
    assert (paths.least_with_each(costs) <= truth + 1e-12).all()
    assert paths.least_with_each(costs).min() == pytest.approx(truth.min())
    problem = fw.Problem(some_loss(name, generator, paths.dimension), paths, rows, fw.Wasserstein(4))
    assert check(problem, members, engine="embedded", prove=True).status == "optimal"
