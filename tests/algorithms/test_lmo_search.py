import itertools

import networkx as nx
import numpy as np
import pytest
from enumerable import all_paths, cube
from support import all_trees, correlated, is_member, shrunk_covariance

import pyfw_wdro as fw
from pyfw_wdro.algorithms.heuristics.lmo_search import LmoSearch
from pyfw_wdro.algorithms.heuristics.secant_costs import SecantCosts, Tangent
from pyfw_wdro.algorithms.options import Options
from pyfw_wdro.planner.driver import solve_once

LINEAR, RADIUS = fw.losses.Linear(), 6
PUBLISHED = {"estimator": "plain", "method": "momentum", "multiplier": "joint", "samples": 4}
# So few iterations leave the work to the search.
QUICK = {"engine": "embedded", "prove": False, "max_iterations": 3}
MATCHINGS = np.eye(6)[list(itertools.permutations(range(6)))].reshape(-1, 36)
TREES = all_trees(nx.complete_graph(6))


class Listed:
    """The LMO of a list of solutions, which keeps its answers."""

    def __init__(self, members):
        self.members, self.answers = members, []

    def __call__(self, direction):
        self.answers.append(self.members[(self.members @ direction).argmin()])
        return self.answers[-1]

    def as_set(self, **declared):
        return fw.sets.Callback(self, self.members.shape[1], **declared)


def robust_costs(members, costs, radius=RADIUS):
    return members @ costs.mean(axis=0) + radius * np.sqrt(
        np.vecdot(members @ shrunk_covariance(costs), members)
    )


def linear_problem(feasible, seed=0):
    costs = correlated(np.random.default_rng(seed), 30, feasible.dimension)
    return fw.Problem(LINEAR, feasible, costs, fw.Wasserstein(RADIUS)), costs


def pair_costs(size, seed):
    return np.random.default_rng(seed).uniform(1, 10, (size, size))


@pytest.fixture
def without_search(monkeypatch):
    def solve(problem, **options):
        with monkeypatch.context() as patch:
            patch.setattr(LmoSearch, "run", lambda *_: None)
            return fw.solve(problem, **options)

    return solve


@pytest.mark.parametrize("members", [TREES, MATCHINGS], ids=["trees", "assignments"])
@pytest.mark.parametrize("declared", [{}, {"binary": True}, {"exact": False}], ids=str)
def test_the_published_method_ends_at_the_enumerated_optimum(members, declared, without_search):
    options, missed = QUICK | PUBLISHED | {"max_iterations": 10}, 0
    for seed in range(3):
        problem, costs = linear_problem(Listed(members).as_set(**declared), seed)
        result, values = fw.solve(problem, **options), robust_costs(members, costs)
        assert np.array_equal(result.decision, members[values.argmin()])
        assert result.objective == pytest.approx(values.min())
        missed += without_search(problem, **options).objective > 1.001 * values.min()
    assert missed


@pytest.mark.parametrize("seed", range(3))
def test_a_quadratic_assignment_is_the_enumerated_optimum(seed):
    matrix = pair_costs(36, seed)
    result = fw.solve(fw.Problem(fw.losses.Quadratic(), fw.sets.Assignments(6), matrix[None]), **QUICK)
    assert result.objective == pytest.approx(np.vecdot(MATCHINGS @ matrix, MATCHINGS).min())


@pytest.mark.parametrize("factor", [2.0**-200, 2.0**200])
def test_the_unit_of_the_costs_changes_no_answer(factor):
    def answers(factor):
        lmo, matrix = Listed(MATCHINGS), factor * pair_costs(36, 0)
        fw.solve(fw.Problem(fw.losses.Quadratic(), lmo.as_set(), matrix[None]), **QUICK)
        return lmo.answers

    assert np.array_equal(answers(factor), answers(1.0))


def test_whole_numbers_in_very_different_units_and_a_forbidding_cost_do_not_mislead_it():
    generator = np.random.default_rng(0)
    units = 10.0 ** generator.integers(-4, 5, 36)
    members, costs = (3 * MATCHINGS - 1) * units, correlated(generator, 30, 36) / units
    costs[:, 7] += 1e6 / units[7]
    problem = fw.Problem(LINEAR, Listed(members).as_set(convex=False), costs, fw.Wasserstein(RADIUS))
    best = members[robust_costs(members, costs).argmin()]
    assert fw.solve(problem, **QUICK).decision == pytest.approx(best)


@pytest.mark.parametrize("seed", range(3))
def test_forbidding_pair_costs_do_not_mislead_it(seed):
    matrix = pair_costs(36, seed)
    matrix[np.random.default_rng(seed).random(36) < 0.3] *= 1e9
    result = fw.solve(fw.Problem(fw.losses.Quadratic(), Listed(MATCHINGS).as_set(), matrix[None]), **QUICK)
    assert result.objective == pytest.approx(np.vecdot(MATCHINGS @ matrix, MATCHINGS).min())


def test_noise_gets_more_out_of_a_heuristic_under_a_linear_objective(without_search):
    def greedy(direction):
        matched, left = np.zeros((6, 6)), direction.reshape(6, 6)
        for _ in range(6):
            row, column = np.unravel_index(left.argmin(), left.shape)
            matched[row, column], left[row], left[:, column] = 1, np.inf, np.inf
        return matched.reshape(-1)

    costs = np.random.default_rng(1).uniform(1, 10, (1, 36))
    problem = fw.Problem(LINEAR, fw.sets.Callback(greedy, 36, binary=True, exact=False), costs)
    result, optimum = fw.solve(problem, engine="embedded"), (MATCHINGS @ costs[0]).min()
    assert result.objective == pytest.approx(optimum)
    assert result.lower_bound is None
    assert without_search(problem, engine="embedded").objective > 1.01 * optimum


def test_a_product_keeps_a_mixture_in_its_convex_part():
    matrix, mixture = pair_costs(36, 0), np.array([0.3, 0.7])

    def objective(x):
        z, miss = x[:36], x[36:] - mixture
        return z @ matrix @ z + 100 * miss @ miss, np.r_[(matrix + matrix.T) @ z, 200 * miss]

    product = fw.sets.Product(fw.sets.Assignments(6), fw.sets.Simplex(2))
    best = MATCHINGS[np.vecdot(MATCHINGS @ matrix, MATCHINGS).argmin()]
    result = fw.minimize(objective, None, product, engine="embedded")
    assert result.decision == pytest.approx(np.r_[best, mixture], abs=1e-3)


@pytest.mark.parametrize("shift", [0, -2], ids=["positive costs", "negative cycles"])
def test_a_relaxed_lmo_still_gives_a_simple_path(shift):
    graph = nx.MultiGraph(nx.grid_2d_graph(3, 4))
    members, costs = all_paths(graph, (0, 0), (2, 3)), correlated(np.random.default_rng(0), 30, 17) + shift
    problem = fw.Problem(LINEAR, fw.sets.Paths(graph, (0, 0), (2, 3)), costs, fw.Wasserstein(1))
    result = fw.solve(problem, **QUICK)
    assert is_member(result.decision, members)
    assert result.objective == pytest.approx(robust_costs(members, costs, 1).min())


def test_noise_never_makes_a_cost_negative_for_a_set_that_refuses_one():
    class Picky(fw.sets.FeasibleSet, fw.sets.protocols.NonnegativeCosts):
        def vertex(self, direction):
            assert direction.min() >= 0
            return MATCHINGS[(MATCHINGS @ direction).argmin()]

        def nearest(self, point):
            return self.vertex(1 - point.clip(0, 1))

    matrix = pair_costs(36, 0)
    result = fw.solve(fw.Problem(fw.losses.Quadratic(), Picky(36, binary=True), matrix[None]), **QUICK)
    assert result.objective == pytest.approx(np.vecdot(MATCHINGS @ matrix, MATCHINGS).min())


def test_a_mip_is_called_only_a_few_more_times(monkeypatch, without_search):
    weights, calls, vertex = np.arange(1.0, 11), [], fw.sets.Knapsack.vertex
    monkeypatch.setattr(fw.sets.Knapsack, "vertex", lambda *given: calls.append(1) or vertex(*given))
    gains = correlated(np.random.default_rng(0), 30, 10)
    problem = fw.Problem(LINEAR, fw.sets.Knapsack(weights, 25), -gains, fw.Wasserstein(2))
    without_search(problem, **QUICK)
    before, result = len(calls), fw.solve(problem, **QUICK)
    assert 0 < len(calls) - 2 * before <= LmoSearch.mip_calls
    assert result.objective == pytest.approx(
        robust_costs(cube(10)[cube(10) @ weights <= 25], -gains, 2).min()
    )


@pytest.mark.parametrize(
    ("ambiguity", "options"),
    [(None, {"prove": False}), (fw.Wasserstein(RADIUS), {})],
    ids=["by the first bound", "by a small tree"],
)
def test_a_quick_proof_pays_for_no_search(ambiguity, options, without_search):
    costs, calls = correlated(np.random.default_rng(0), 30, 36), []
    for solve in (fw.solve, without_search):
        lmo = Listed(MATCHINGS)
        problem = fw.Problem(LINEAR, lmo.as_set(binary=True), costs, ambiguity)
        assert solve(problem, engine="embedded", **options).status == "optimal"
        calls.append(len(lmo.answers))
    assert calls[0] == calls[1]


def test_a_tree_that_outlasts_its_default_effort_pauses_for_the_search(monkeypatch):
    problem, costs = linear_problem(Listed(MATCHINGS).as_set(binary=True))
    calls, run = [], LmoSearch.run
    monkeypatch.setattr(LmoSearch, "run", lambda *given: calls.append(given[2].tree.nodes) or run(*given))
    result = solve_once(problem, Options(engine="embedded", effort=1e-4, prove=True), None, None)
    assert len(calls) == 1
    assert 0 < calls[0] < result.nodes
    assert result.objective == pytest.approx(robust_costs(MATCHINGS, costs).min())


def test_a_seed_fixes_the_calls_and_less_effort_makes_fewer():
    def answers(**options):
        lmo = Listed(MATCHINGS)
        problem = fw.Problem(fw.losses.Quadratic(), lmo.as_set(), pair_costs(36, 0)[None])
        solve_once(problem, Options(**QUICK, **options), None, None)
        return lmo.answers

    assert np.array_equal(answers(seed=1), answers(seed=1))
    assert not np.array_equal(answers(seed=1), answers(seed=2))
    assert len(answers(effort=0.2)) < len(answers()) / 2


def test_ctrl_c_during_the_search_keeps_its_best_answer():
    listed = Listed(MATCHINGS)

    def lmo(direction):
        if len(listed.answers) == 40:
            raise KeyboardInterrupt
        return listed(direction)

    problem, costs = linear_problem(fw.sets.Callback(lmo, 36))
    result = fw.solve(problem, **QUICK)
    assert result.status == "interrupted"
    assert result.objective == pytest.approx(robust_costs(np.array(listed.answers), costs).min())


def test_a_callback_that_stops_the_solve_stops_the_search_too(without_search):
    calls = []
    for solve in (fw.solve, without_search):
        lmo = Listed(MATCHINGS)
        assert (
            solve(linear_problem(lmo.as_set())[0], callback=lambda _: False, **QUICK).status == "interrupted"
        )
        calls.append(len(lmo.answers))
    assert calls[0] == calls[1]


@pytest.mark.julia
def test_a_julia_lmo_gets_the_search(engine):
    birkhoff = fw.bridge.lmo("BirkhoffPolytopeLMO", dimension=(6, 6), convex=False)
    costs = correlated(np.random.default_rng(0), 30, 36)
    problem = fw.Problem(LINEAR, birkhoff, costs.reshape(-1, 6, 6), fw.Wasserstein(RADIUS))
    result = fw.solve(problem, **QUICK | PUBLISHED | {"engine": engine})
    assert result.objective == pytest.approx(robust_costs(MATCHINGS, costs).min())


def test_secant_costs_price_each_jump_of_a_separable_quadratic_despite_an_outlier():
    centres, curvatures, ends = np.array([1.0, -2, 30]), np.array([2.0, -1, 5]), np.array([1.0, 4, 100])

    def tangent(point):
        return Tangent(point, curvatures @ (point - centres) ** 2, 2 * curvatures * (point - centres))

    low, costs = tangent(np.zeros(3)), SecantCosts(np.zeros(3))
    assert np.array_equal(costs.at(low.point, low.gradient), low.gradient)
    outlier = Tangent(ends, 1e9, np.full(3, 1e9))
    for high in (tangent(ends), outlier, tangent(ends)):
        costs.learn_curvature(low, high)
    jumps = [tangent(jump).value - low.value for jump in np.diag(ends)]
    for start in (low, tangent(ends)):
        assert costs.at(start.point, start.gradient) * ends == pytest.approx(jumps)
