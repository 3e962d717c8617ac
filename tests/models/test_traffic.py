import csv
from dataclasses import replace

import cvxpy as cp
import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from scipy.optimize import minimize_scalar
from support import generators, published

import pyfw_wdro as fw
from pyfw_wdro.highs.minimizer import Minimizer
from pyfw_wdro.models.traffic import flows

ARRAYS = ("capacity", "free_flow_time", "b", "power")


def network(name):
    folder = published("tntp", name)
    weights = {"toll_weight": 0.02, "distance_weight": 0.04} if "Chicago" in name else {}
    return fw.read_tntp(*folder.glob("*_net.tntp"), *folder.glob("*_trips.tntp"), **weights)


def town(generator):
    """With a doubled link, a free one, one without congestion, and powers 0 and 2.5."""
    links = [*nx.cycle_graph(6).to_directed().edges, (0, 3), (0, 3), (4, 1), (2, 5)]
    times, b, power = generator.uniform(1, 3, 16), generator.uniform(0.1, 1, 16), np.full(16, 2.0)
    times[0], b[1], power[2], power[12] = 0, 0, 0, 2.5
    demand = {(a, b): generator.uniform(0, 3) for a in range(4) for b in range(6)}
    capacity, fixed = generator.uniform(2, 5, 16), generator.uniform(0, 0.5, 16)
    return fw.models.Roads(
        links=links, capacity=capacity, free_flow_time=times, b=b, power=power, demand=demand, fixed=fixed
    )


def conic(roads, scenarios, radius, system=False, unit=1.0):
    """Flows by origin, counted in `unit`s."""
    nodes = sorted({node for link in roads.links for node in link})
    incidence = np.array([[(head == node) - (tail == node) for tail, head in roads.links] for node in nodes])
    supply = np.array([[roads.demand.get((origin, node), 0) for origin in nodes] for node in nodes]) / unit
    supply -= np.diag(supply.sum(axis=0))
    by_origin, delay = cp.Variable((len(roads.links), len(nodes)), nonneg=True), cp.Variable(len(roads.links))
    x, capacity, constraints = (
        cp.sum(by_origin, axis=1),
        roads.capacity / unit,
        [incidence @ by_origin == supply],
    )
    for link, power in enumerate(roads.power):
        bound = capacity[link] * cp.power(x[link] / capacity[link], power + 1)
        constraints.append(delay[link] >= bound / (1 if system else power + 1))
    features, rows = cp.hstack([x, delay]), scenarios.reshape(len(scenarios), -1)
    spread = cp.norm(cp.multiply(rows.std(axis=0, ddof=1), features))
    objective = rows.mean(axis=0) @ features + radius * spread + cp.sum(cp.multiply(roads.fixed, x))
    return unit * cp.Problem(cp.Minimize(objective), constraints).solve(cp.CLARABEL)


@pytest.mark.parametrize("objective", ["equilibrium", "system"])
@settings(max_examples=4)
@given(generators)
def test_robust_flows_match_a_conic_model(engine, objective, generator):
    roads = town(generator)
    rows = roads.noisy_scenarios(0.3, 12)
    result = fw.solve(roads.problem(rows, fw.Wasserstein(2), objective), engine=engine)
    least = conic(roads, rows, 2, objective == "system")
    assert (result.status, result.engine, result.metric) == ("optimal", engine, "scaled")
    assert result.objective == pytest.approx(least, rel=2e-6)
    assert result.lower_bound <= least * (1 + 1e-7)


def test_robust_sioux_falls_matches_a_conic_model(engine):
    roads = network("SiouxFalls")
    rows = roads.noisy_scenarios(0.2)
    result = fw.solve(roads.problem(rows, fw.Wasserstein(1)), engine=engine)
    assert result.objective == pytest.approx(conic(roads, rows, 1, unit=1e4), rel=1e-5)


def test_every_published_network_reaches_its_reference():
    with published("tntp", "reference.csv").open() as file:
        for line in csv.DictReader(file):
            result, upper = fw.solve(network(line["instance"]).problem()), float(line["recomputed"])
            lower = float(line["check"].split()[-1]) if "lower bound" in line["check"] else upper
            assert result.status == "optimal"
            assert lower * (1 - 1e-7) <= result.objective <= upper * (1 + 1e-7), line["instance"]


def test_a_tail_weighs_the_tolls_too(engine):
    roads = town(np.random.default_rng(0))
    rows, plain = roads.noisy_scenarios(0.3, 10), roads.problem()
    tail = replace(plain, loss=fw.losses.MeanCVaR(plain.loss, 0.8, 2), scenarios=rows)
    result = fw.solve(tail, engine=engine)
    losses = np.sort(tail.losses(result.decision))
    assert result.status == "optimal"
    assert result.objective == pytest.approx(losses.mean() + 2 * losses[-2:].mean())


def test_uncertain_capacities_match_a_grid_search_on_two_links(engine):
    arrays = dict(zip(ARRAYS, np.array([[4, 4], [1, 1.5], [1, 0], [2, 2]], float), strict=True))
    roads = fw.models.Roads(links=[(1, 2), (1, 2)], demand={(1, 2): 6}, **arrays)
    rows, grid = np.column_stack([np.linspace(3, 5, 5), np.full(5, 4)]), np.linspace(2, 5, 30_001)

    def worst(x):
        def dual(multiplier):
            return (
                multiplier * 0.25
                + (x**3 / (3 * grid**2) - multiplier * (grid - rows[:, :1]) ** 2).max(axis=1).mean()
            )

        return x + 1.5 * (6 - x) + minimize_scalar(dual, bounds=(0, 20), options={"xatol": 1e-8}).fun

    ball = fw.Wasserstein(0.5, metric=[1, 0], support=(2, 5))
    result = fw.solve(roads.capacity_problem(rows, ball), engine=engine)
    assert result.objective == pytest.approx(minimize_scalar(worst, bounds=(0, 6)).fun, rel=1e-5)
    assert (result.estimator, result.objective_is_exact) == ("tilted", False)
    with pytest.raises(fw.errors.UnsupportedError, match=r"support.*above 0"):
        roads.capacity_problem(rows, fw.Wasserstein(0.5))


def test_a_metric_that_could_turn_a_time_negative_is_refused():
    roads = town(np.random.default_rng(0))
    rows = roads.noisy_scenarios(0.1, 12) * np.linspace(0.5, 1.5, 12)[:, None, None]
    assert fw.solve(roads.problem(rows, fw.Wasserstein(1, metric="mahalanobis"))).status == "optimal"
    with pytest.raises(fw.errors.UnsupportedError, match="convex only"):
        roads.problem(rows, fw.Wasserstein(5, metric="mahalanobis"))
    never_negative = fw.Wasserstein(5, metric="mahalanobis", support=(0, np.inf))
    assert fw.solve(roads.problem(rows, never_negative)).status == "optimal"
    with pytest.raises(
        fw.errors.InputError, match=r"Scenario 0 holds -.* for the free-flow time of edge \(0, 5\)"
    ):
        roads.problem(-rows)


def test_gradients_are_finite_at_zero_flow():
    found = town(np.random.default_rng(0)).problem().oracle()(np.zeros(16))
    assert found.value == 0
    assert np.isfinite(found.grad_z).all()


@given(generators)
def test_the_lmo_matches_networkx_and_the_description_in_any_number_of_tasks(generator):
    roads, costs = town(generator), generator.integers(0, 4, 16)
    graph = nx.MultiDiGraph(
        [(*link, {"weight": cost}) for link, cost in zip(roads.links, costs, strict=True)]
    )
    least = sum(trips * nx.dijkstra_path_length(graph, *pair) for pair, trips in roads.demand.items())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(flows, "_ARCS_A_TASK", 1)
        threaded = fw.sets.Flows(roads.links, roads.demand)
    for minimize in (roads.flows.minimize, threaded.minimize, Minimizer(roads.flows.formulation())):
        assert minimize(costs) @ costs == pytest.approx(least)


def test_flows_pass_the_check_of_an_lmo_and_refuse_a_negative_cost():
    feasible = town(np.random.default_rng(0)).flows
    fw.check_lmo(feasible)
    with pytest.raises(fw.errors.InputError, match=r"negative cost, but edge \(0, 1\)"):
        feasible.minimize(np.arange(16) - 1)


def test_no_path_passes_through_a_zone():
    links = [(1, 2), (2, 4), (1, 3), (3, 4)]
    assert fw.sets.Flows(links, {(1, 4): 5}).minimize([1, 1, 9, 9]).tolist() == [5, 5, 0, 0]
    closed = fw.sets.Flows(links, {(1, 4): 5, (1, 2): 1, (2, 4): 2, (2, 2): 7, (4, 1): 0}, closed=[1, 2])
    assert closed.minimize([1, 1, 9, 9]).tolist() == [1, 2, 5, 5]


def test_a_limit_on_one_link_is_kept(engine):
    roads = town(np.random.default_rng(0))
    free = fw.solve(roads.problem(), engine=engine)
    cap = fw.constraints.Linear(np.eye(16)[0], upper=free.decision[0] / 2)
    capped = fw.solve(replace(roads.problem(), constraints=[cap]), engine=engine)
    assert capped.status == "optimal"
    assert capped.decision[0] == pytest.approx(free.decision[0] / 2)


@pytest.mark.parametrize(
    ("demand", "message"),
    [({(2, 1): 1}, "from node 2 to node 1"), ({(1, 9): 1}, "to node 9"), ({(1, 2): -1}, "negative")],
)
def test_impossible_demand_names_the_pair(demand, message):
    with pytest.raises(fw.errors.InputError, match=message):
        fw.sets.Flows([(1, 2)], demand)


def test_blockwise_projects_onto_a_product():
    target = np.random.default_rng(0).standard_normal(12)
    feasible = fw.sets.Product(fw.sets.Simplex(4), fw.sets.Splits([2, 3]), fw.sets.Box(np.zeros(3), 1))
    arguments = (lambda x: np.sum((x - target) ** 2), lambda x: 2 * (x - target), feasible)
    x = cp.Variable(12, nonneg=True)
    sums = [cp.sum(x[span]) == 1 for span in (slice(4), slice(4, 6), slice(6, 9))]
    least = cp.Problem(cp.Minimize(cp.sum_squares(x - target)), [*sums, x <= 1]).solve(cp.CLARABEL)
    result = fw.minimize(*arguments, method="blockwise", convex=True)
    assert (result.status, result.objective) == ("optimal", pytest.approx(least, rel=1e-6))
