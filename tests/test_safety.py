"""A decision is feasible, a bound is safe, and nothing is worse than the obvious answer, at any scale."""

import itertools

import badly_scaled
import enumerable
import networkx as nx
import numpy as np
import pytest
from scipy.optimize import Bounds, LinearConstraint, linprog, milp

import pyfw_wdro as fw

losses, sets, constraints = fw.losses, fw.sets, fw.constraints


@pytest.mark.parametrize("first", range(0, 300, 50))
def test_badly_scaled_problems_are_solved_and_nearly_all_proved(first):
    verdicts = {seed: badly_scaled.judged(seed) for seed in range(first, first + 50)}
    assert {seed: each for seed, each in verdicts.items() if each.faults} == {}
    assert sum(each.convex and not each.proved for each in verdicts.values()) <= 1


@pytest.mark.parametrize("first", [0, 50, 100])
def test_weights_gains_moments_and_order_infinity_keep_the_promises_on_badly_scaled_problems(first):
    verdicts = {seed: badly_scaled.judged(seed, extensions=True) for seed in range(first, first + 50)}
    assert {seed: each for seed, each in verdicts.items() if each.faults} == {}
    assert sum(each.convex and not each.proved for each in verdicts.values()) <= 1


@pytest.mark.parametrize("seed", [105_945, 111_967])
def test_a_descent_to_the_origin_gains_nothing_from_underflow(seed):
    assert badly_scaled.judged(seed).faults == []


@pytest.mark.parametrize(
    "options",
    [
        {"method": "corrective"},
        {"method": "momentum", "max_iterations": 20},
        {"prove": False, "max_iterations": 1},
    ],
    ids=str,
)
def test_badly_scaled_problems_get_no_false_answer_from_a_named_or_stopped_method(engine, options):
    verdicts = {seed: badly_scaled.judged(seed, engine=engine, **options) for seed in range(1000, 1030)}
    assert {seed: each for seed, each in verdicts.items() if each.faults} == {}


@pytest.mark.parametrize(("big", "need", "widest"), [(1e6, 0.05, 100), (1e8, 5, 100), (1e12, 0.05, 1e12)])
def test_a_big_m_row_opens_no_plant_for_free(engine, big, need, widest):
    rows = [[1, 0, -big, 0], [0, 1, 0, -big], [-1, -1, 0, 0]]
    plants = sets.Polytope(rows, [0, 0, -need], upper=[widest, widest, 1, 1], integer=[0, 0, 1, 1])
    result = fw.solve(fw.Problem(losses.Linear(), plants, [[1.0, 2, 100, 10]]), engine=engine)
    assert result.status == "optimal"
    assert result.decision == pytest.approx([0, need, 0, 1], rel=1e-9, abs=0)
    assert plants.minimize([1.0, 2, 100, 10]) == pytest.approx([0, need, 0, 1], rel=1e-9, abs=0)


def test_a_limit_on_the_non_zeros_holds_on_a_wide_box():
    demand = np.random.default_rng(1).uniform(1, 9, (11, 4))
    loss, box = losses.Newsvendor(overage=1, underage=1), sets.Box(np.zeros(4), 1e8)
    result = fw.solve(fw.Problem(loss, box, demand, None, [constraints.Cardinality(2)]))
    savings = demand.mean(axis=0) - np.abs(demand - np.median(demand, axis=0)).mean(axis=0)
    assert (np.count_nonzero(result.decision), result.status) == (2, "optimal")
    assert result.objective == pytest.approx(demand.mean(axis=0).sum() - np.sort(savings)[2:].sum())


@pytest.mark.parametrize("capacity", [10, 1e12 + 10])
def test_a_huge_weight_hides_no_overload(capacity):
    weights = np.array([1e12, 3, 4, 5, 6])
    result = fw.solve(
        fw.Problem(losses.Linear(), sets.Knapsack(weights, capacity), [[-50.0, -3, -4, -5, -7]])
    )
    assert (result.decision.tolist(), result.status) == ([capacity > 10, 0, 1, 0, 1], "optimal")


def test_a_huge_coefficient_on_a_fractional_variable_widens_no_tolerance():
    pinned = sets.Polytope([[1e9, 1]], [5e8 + 1], [[1, 0]], [0.5], upper=[1, 1.4])
    result = fw.solve(fw.Problem(losses.Linear(), pinned, [[0.0, -1]]))
    assert result.decision == pytest.approx([0.5, 1], abs=1e-6)


def test_caps_that_were_typed_to_ten_digits_still_add_up():
    result = fw.solve(fw.Problem(losses.Linear(), fw.models.portfolios(3, 0.3333333333), [[1.0, 2, 3]]))
    assert result.objective == pytest.approx(2)


def test_a_mip_beside_a_bare_lmo_is_solved():
    either = sets.Callback(lambda costs: np.eye(2)[costs.argmin()], 2, binary=True)
    both = sets.Product(sets.Knapsack([1e9, 2, 3], 4), either)
    result = fw.solve(fw.Problem(losses.Linear(), both, [[-9.0, -1, -2, 5, 4]]))
    assert (result.decision.tolist(), result.status) == ([0, 0, 1, 0, 1], "optimal")


def test_a_row_that_is_met_up_to_rounding_is_met():
    result = fw.solve(fw.Problem(losses.Linear(), sets.Knapsack([0.1, 0.2], 0.3), [[-1.0, -1]]))
    assert result.decision.tolist() == [1, 1]


def test_one_dear_plant_neither_hides_small_gains_nor_looks_unbounded():
    plant = sets.Polytope([[1, 1, 0]], [1e10], upper=[np.inf, np.inf, 1])
    result = fw.solve(fw.Problem(losses.Linear(), plant, [[-1e-3, -2e-3, 1e7]]))
    assert (result.status, result.objective) == ("optimal", pytest.approx(-2e7))


@pytest.mark.parametrize("price", [1e8, 1e12])
def test_a_huge_price_of_shortfall_is_as_good_as_a_constraint(price):
    generator = np.random.default_rng(0)
    demand, building, running = generator.uniform(1, 9, (8, 1)), np.array([3.0, 1]), np.array([1.0, 5])
    loss = losses.Recourse(
        first_stage=building,
        cost=[*running, price],
        matrix=[[1, 1, 1], [-1, 0, 0], [0, -1, 0]],
        decision=[[0, 0], [1, 0], [0, 1]],
        scenario=[[1], [0], [0]],
    )
    result = fw.solve(fw.Problem(loss, sets.Box(np.zeros(2), 20), demand))
    served = np.c_[np.zeros((8, 2)), -np.kron(np.eye(8), [1, 1])]
    within = np.c_[-np.tile(np.eye(2), (8, 1)), np.eye(16)]
    costs = np.r_[building, np.tile(running, 8) / 8]
    best = linprog(costs, np.r_[served, within], np.r_[-demand[:, 0], np.zeros(16)]).fun
    assert (result.status, result.objective) == ("optimal", pytest.approx(best, rel=1e-6))
    assert result.lower_bound <= best * (1 + 1e-12)


def test_a_huge_price_of_shortfall_leaves_the_robust_master_bounded():
    demand, cover, costs = (
        np.random.default_rng(0).gamma(3, 3, (8, 1)),
        np.array([2.0, 3]),
        np.array([3.0, 4]),
    )
    recourse = losses.Recourse(first_stage=costs, cost=[1e8], matrix=[[1]], decision=[cover], scenario=[[1]])
    result = fw.solve(
        fw.Problem(recourse, sets.Box(np.zeros(2), 20), demand, fw.Wasserstein(0.3, support=(0, 40)))
    )
    assert result.objective == pytest.approx(40 * 4 / 3, rel=1e-5)  # the whole support is covered
    assert result.lower_bound <= 40 * 4 / 3


@pytest.mark.parametrize("size", [1e-9, 1e9])
def test_a_ball_with_a_row_is_solved_in_any_units(size):
    costs = np.random.default_rng(0).normal(0.5, 1, 12)
    problem = fw.Problem(
        losses.Linear(), sets.Ball(12, size), [costs], None, [constraints.Linear(np.ones(12), 0)]
    )
    result = fw.solve(problem)
    assert (result.status, result.objective) == (
        "optimal",
        pytest.approx(-size * np.linalg.norm(costs - costs.mean()), rel=1e-6),
    )


def test_a_start_just_outside_the_set_is_not_returned():
    capped = sets.Polytope(A_eq=np.ones((1, 3)), b_eq=[1], upper=0.6)
    start = np.array([0.3, 0.3, 0.4 + 3e-8])
    result = fw.minimize(lambda z: (z - start) @ (z - start), lambda z: 2 * (z - start), capped, start=start)
    assert abs(result.decision.sum() - 1) < 1e-12
    assert result.decision == pytest.approx(start, abs=1e-7)


def test_whole_numbers_that_meet_no_row_are_an_empty_set():
    odd = sets.Polytope(A_eq=[[2, 2]], b_eq=[1], lower=-50, upper=50, integer=True)
    with pytest.raises(fw.errors.EmptySetError):
        fw.solve(fw.Problem(losses.Linear(), odd, [[1.0, 2]]))


@pytest.mark.parametrize("ambiguity", [None, fw.Wasserstein(0.5), fw.KullbackLeibler(0.1)])
def test_a_knapsack_in_which_nothing_fits_is_proved_empty_handed(engine, ambiguity):
    gains = -np.random.default_rng(0).uniform(1, 2, (6, 3))
    result = fw.solve(
        fw.Problem(losses.Linear(), sets.Knapsack([2, 3, 4], 1), gains, ambiguity), engine=engine
    )
    assert (result.status, result.objective, result.lower_bound, result.chosen) == ("optimal", 0, 0, {})


@pytest.mark.parametrize("ambiguity", [None, fw.Wasserstein(0.5)])
def test_a_choice_of_nothing_is_proved_under_pair_costs(ambiguity):
    costs = np.random.default_rng(0).normal(size=(6, 4, 4))
    result = fw.solve(fw.Problem(losses.Quadratic(), sets.ChooseK(4, 0), costs, ambiguity), engine="embedded")
    assert (result.status, result.objective, result.chosen) == ("optimal", 0, {})


@pytest.mark.parametrize("options", [{"time_limit": 0.0}, {"prove": False, "max_iterations": 0}], ids=str)
def test_a_solve_without_any_effort_is_no_worse_than_the_lmo_at_the_mean(options):
    generator = np.random.default_rng(0)
    graph = nx.complete_graph(15)
    costs, trees = generator.gamma(4, 1, (20, 105)), sets.SpanningTrees(graph)
    problem = fw.Problem(losses.Linear(), trees, costs, fw.Wasserstein(0.2))
    obvious = problem.oracle()(trees.minimize(costs.mean(axis=0))).value
    assert fw.solve(problem, engine="embedded", **options).objective <= obvious * (1 + 1e-12)


def test_a_mip_that_our_search_cannot_finish_is_no_worse_than_highs_at_the_mean():
    generator = np.random.default_rng(0)
    weights = generator.integers(1, 100, (4, 40))
    gains = -(weights.mean(axis=0) + 50 * generator.random(40)) * generator.gamma(50, 0.02, (20, 40))
    limits = weights.sum(axis=1) // 4
    problem = fw.Problem(losses.Linear(), sets.Knapsack(weights, limits), gains, fw.Wasserstein(0.05))
    at_the_mean = milp(
        gains.mean(axis=0),
        constraints=LinearConstraint(weights, ub=limits),
        bounds=Bounds(0, 1),
        integrality=np.ones(40),
        options={"mip_rel_gap": 0},
    )
    result = fw.solve(problem, engine="embedded", tolerance=0.5)
    assert result.objective <= problem.oracle()(at_the_mean.x.round()).value + 1e-9


class TestHeuristicLmo:
    pairs = list(itertools.combinations(range(7), 2))  # noqa: RUF012

    def tour(self, order):
        used = {tuple(sorted(pair)) for pair in zip(order, [*order[1:], order[0]], strict=True)}
        return np.array([pair in used for pair in self.pairs], float)

    def nearest_neighbour(self, costs):
        order, price = [0], dict(zip(self.pairs, costs, strict=True))
        while left := set(range(7)) - set(order):
            order.append(min(left, key=lambda node: price[tuple(sorted((node, order[-1])))]))
        return self.tour(order)

    def problem(self, seed, **declared):
        costs = np.random.default_rng(seed).gamma(4, 1, (30, 21))
        tours = sets.Callback(self.nearest_neighbour, 21, **declared)
        return fw.Problem(losses.Linear(), tours, costs, fw.Wasserstein(0.5, metric="scaled"))

    @pytest.mark.parametrize("declared", [{"convex": False}, {"binary": True}], ids=str)
    def test_a_declared_one_gives_a_tour_and_no_bound(self, engine, declared):
        result = fw.solve(self.problem(0, exact=False, **declared), engine=engine)
        assert (result.lower_bound, result.status != "optimal") == (None, True)
        assert np.isnan(result.history["bound"]).all()
        assert nx.is_isomorphic(nx.Graph(itertools.compress(self.pairs, result.decision)), nx.cycle_graph(7))

    def test_a_declared_one_earns_none_inside_a_product_or_under_cuts(self):
        tours = sets.Callback(self.nearest_neighbour, 21, binary=True, exact=False)
        costs = np.random.default_rng(0).gamma(4, 1, (30, 24))
        problem = fw.Problem(
            losses.Linear(), sets.Product(tours, sets.ChooseK(3, 1)), costs, fw.Wasserstein(0.5)
        )
        assert [fw.solve(problem, method=name).lower_bound for name in ("corrective", "bundle")] == [
            None,
            None,
        ]

    def test_an_undeclared_one_loses_its_bound_once_an_answer_is_beaten(self, engine):
        caught = 0
        for seed in range(10):
            calls, problem = [], self.problem(seed, binary=True)
            problem.feasible.function = lambda costs, calls=calls: (
                calls.append((costs.copy(), self.nearest_neighbour(costs))) or calls[-1][1]
            )
            result = fw.solve(problem, engine=engine)
            directions, answers = map(np.array, zip(*calls, strict=True))
            scores = directions @ answers.T
            if (scores.diagonal() > scores.min(axis=1) + 1e-6).any():
                caught += 1
                assert (result.lower_bound, result.status != "optimal") == (None, True)
                assert "not exact" in result.summary()
        assert caught >= 5


def test_a_decision_below_the_bound_voids_it():
    result = fw.minimize(lambda z: -z @ z - z[0], lambda z: -2 * z - [1, 0], sets.Box([0, 0], 3), convex=True)
    assert (result.lower_bound, result.status != "optimal") == (None, True)


@pytest.mark.parametrize("method", ["auto", "momentum"])
@pytest.mark.parametrize("own_cost", [0, 4])
def test_a_stationary_start_is_no_answer(engine, method, own_cost):
    generator = np.random.default_rng(0)
    weights, pairs = generator.uniform(1, 5, 8), -generator.uniform(1, 10, (12, 8, 8))
    pairs[:, range(8), range(8)] = own_cost
    members = enumerable.cube(8)[enumerable.cube(8) @ weights <= 10]
    best = np.einsum("mi,ij,mj->m", members, pairs.mean(axis=0), members).min()
    options = {"engine": engine, "method": method, "max_iterations": 20}
    assert fw.solve(
        fw.Problem(losses.Quadratic(), sets.Knapsack(weights, 10), pairs), **options
    ).objective == (pytest.approx(best))
    assert (
        fw.solve(fw.Problem(losses.Quadratic(), sets.Box(np.zeros(8), 1), pairs), **options).objective < best
    )


def test_the_tail_of_a_recourse_is_searched_over_whole_numbers():
    generator = np.random.default_rng(1)
    demand, cover, costs = (
        generator.gamma(3, 3, (12, 1)),
        generator.uniform(0, 4, 4),
        generator.uniform(1, 5, 4),
    )
    recourse = losses.Recourse(first_stage=costs, cost=[4], matrix=[[1]], decision=[cover], scenario=[[1]])
    twin = losses.MaxAffine([losses.Piece(linear=costs), losses.Piece(slope=4, linear=costs - 4 * cover)])
    amounts, ball = sets.Polytope(upper=np.full(4, 3), integer=True), fw.Wasserstein(0.3)
    result = fw.solve(fw.Problem(losses.MeanCVaR(recourse, 0.75), amounts, demand, ball))
    oracle = fw.Problem(losses.MeanCVaR(twin, 0.75), amounts, demand, ball).oracle()
    best = min(oracle(z).value for z in itertools.product(range(4), repeat=4))
    assert oracle(result.decision).value == pytest.approx(best)
    assert result.lower_bound <= best * (1 + 1e-9)
    assert (result.status, result.objective) == ("optimal", pytest.approx(best))
