import pickle

import cvxpy as cp
import networkx as nx
import numpy as np
import pytest
from enumerable import SETS, budget_trees, product
from hypothesis import given, settings
from scipy.sparse import csr_array
from support import generators, is_member

import pyfw_wdro as fw
from pyfw_wdro.highs.minimizer import Minimizer
from pyfw_wdro.sets.protocols import formulation_of


@pytest.mark.parametrize("build", SETS)
@settings(max_examples=10)
@given(generators)
def test_each_lmo_and_each_description_match_enumeration(build, generator):
    feasible, solutions = build(generator)
    described = [Minimizer(formulation_of(feasible))] if formulation_of(feasible) else []
    for low in (-3, 0):
        direction = generator.integers(low, 4, feasible.dimension) * 10.0 ** generator.integers(-9, 9)
        for minimize in (feasible.minimize, *described):
            for costs in (direction, 0 * direction):
                assert is_member(minimize(costs), solutions)
                assert minimize(costs) @ costs == pytest.approx(
                    (solutions @ costs).min(), abs=1e-9 * np.abs(costs).max()
                )
        assert (
            feasible.vertex(direction) @ direction
            <= (solutions @ direction).min() + 1e-9 * np.abs(direction).max()
        )
    assert is_member(feasible.nearest(generator.random(feasible.dimension)), solutions)


def test_a_negative_arc_is_taken_and_the_route_has_the_users_labels():
    paths = fw.sets.Paths([("s", "t"), ("s", "a"), ("a", "t")], "s", "t")
    assert paths.route(paths.minimize([1, 2, -2])) == ["s", "a", "t"]


def test_a_negative_cycle_gives_a_bound_over_flows_and_a_simple_path(engine):
    paths = fw.sets.Paths([("s", "a"), ("a", "b"), ("b", "a"), ("a", "t")], "s", "t")
    problem = fw.Problem(fw.losses.Linear(), paths, [[1, -5, 1, 1]])
    relaxed, proved = (fw.solve(problem, engine=engine, prove=prove) for prove in (False, None))
    assert (relaxed.objective, relaxed.lottery) == (2, None)
    assert relaxed.history["bound"][-1] == pytest.approx(-2, rel=1e-12)
    assert (proved.status, paths.route(proved.decision)) == ("optimal", ["s", "a", "t"])


@given(generators)
def test_a_long_path_costs_what_networkx_finds(generator):
    graph = nx.DiGraph(list(nx.grid_2d_graph(12, 12).edges))
    costs = generator.standard_normal(graph.number_of_edges())
    nx.set_edge_attributes(graph, dict(zip(graph.edges, costs, strict=True)), "weight")
    found = fw.sets.Paths(graph, (0, 0), (11, 11)).minimize(costs)
    assert found @ costs == pytest.approx(nx.bellman_ford_path_length(graph, (0, 0), (11, 11)))


@given(generators)
def test_a_mixed_integer_polytope_matches_a_conic_solver(generator):
    matrix, direction = generator.standard_normal((4, 5)), generator.standard_normal(5)
    whole, real = cp.Variable(2, integer=True), cp.Variable(3)
    z = cp.hstack([whole, real])
    least = cp.Problem(cp.Minimize(direction @ z), [matrix @ z <= 1, cp.sum(z) == 0, z >= -2, z <= 3]).solve(
        cp.SCIPY
    )
    polytope = fw.sets.Polytope(
        csr_array(matrix), np.ones(4), np.ones((1, 5)), [0], lower=-2, upper=3, integer=[1, 1, 0, 0, 0]
    )
    assert polytope.minimize(direction) @ direction == pytest.approx(least, abs=1e-4)


@pytest.mark.parametrize("norm", [1, 2, 3, np.inf])
def test_a_ball_takes_constraints(norm):
    z, direction = cp.Variable(3), np.array([1.0, -2.0, 0.5])
    least = cp.Problem(cp.Minimize(direction @ z), [cp.norm(z, norm) <= 2, z[1] <= 0.5]).solve(cp.CLARABEL)
    capped = fw.sets.Constrained(
        fw.sets.Ball(3, 2.0, norm=norm), [fw.constraints.Linear([0, 1, 0], upper=0.5)]
    )
    assert capped.minimize(direction) @ direction == pytest.approx(least, abs=1e-6)


@pytest.mark.parametrize("build", [budget_trees, product])
def test_a_used_set_pickles(build):
    feasible, _ = build(np.random.default_rng(0))
    direction = np.random.default_rng(0).standard_normal(feasible.dimension)
    assert (feasible.minimize(direction) == pickle.loads(pickle.dumps(feasible)).minimize(direction)).all()


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda: fw.sets.Polytope([[1, 1]], [-1]), "EmptySetError", "empty"),
        (lambda: fw.sets.Polytope([[1, -1]], [1]), "UnboundedError", "unbounded"),
        (lambda: fw.sets.Polytope([[1, 0]], [1], lower=[0, -np.inf]), "UnboundedError", "unbounded"),
        (
            lambda: fw.sets.Polytope(A_eq=[[2, 2]], b_eq=[1], integer=True).minimize([1, 1]),
            "EmptySetError",
            "empty",
        ),
        (lambda: fw.sets.Polytope([[1, 1]], [1], upper=[1, 1, 1]), "InputError", "agree"),
        (lambda: fw.sets.Polytope([[1, 1]]), "InputError", "b_ub"),
        (lambda: fw.sets.ChooseK(2, 3), "EmptySetError", "empty"),
        (lambda: fw.sets.Paths([("a", "b")], "b", "a"), "EmptySetError", "from node 'b' to node 'a'"),
        (lambda: fw.sets.Paths([("Lyon", "b")], "Lion", "b"), "InputError", "Did you mean 'Lyon'"),
        (lambda: fw.sets.Paths([(1, 2)], 1, 2).avoiding((2, 1)), "InputError", "no edge"),
        (
            lambda: fw.sets.Constrained(fw.sets.Simplex(3), [fw.constraints.Linear(np.eye(3), upper=0.2)]),
            "EmptySetError",
            "empty",
        ),
        (
            lambda: fw.sets.Constrained(fw.sets.Simplex(3), [fw.constraints.Linear([1, 1], upper=1)]),
            "InputError",
            "3 columns",
        ),
        (
            lambda: fw.sets.Constrained(fw.sets.Callback(abs, 2), [fw.constraints.Cardinality(1)]),
            "UnsupportedError",
            "linear description",
        ),
    ],
)
def test_bad_sets_get_their_own_message(build, error, message):
    with pytest.raises(getattr(fw.errors, error), match=message):
        build()
