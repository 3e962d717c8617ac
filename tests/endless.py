"""Problems that need well over a minute, one for each place where a solve can spend its time."""

import networkx as nx
import numpy as np
from scipy import sparse

import pyfw_wdro as fw

losses, sets, constraints = fw.losses, fw.sets, fw.constraints
FOR_EVER = {"tolerance": 0.0, "max_iterations": 10**9}


def rng():
    return np.random.default_rng(0)


def multiple_knapsack(loss=None):
    weights = rng().integers(1, 1000, (30, 250))
    costs = -(weights.mean(axis=0) + 500 * rng().random(250)) * rng().gamma(50, 0.02, (20, 250))
    feasible = sets.Knapsack(weights, weights.sum(axis=1) // 4)
    return fw.Problem(loss or losses.Linear(), feasible, costs, fw.Wasserstein(1.0))


def mip_as_lmo():
    return multiple_knapsack(), {"method": "corrective", "prove": True}


def mip_branch_and_bound():
    return multiple_knapsack(), {"prove": True}


def mip_under_a_custom_loss():
    loss = losses.Custom(
        lambda z, x: x @ z, lambda z, x: x, lambda z, x: np.tile(z, (len(x), 1)), convex=True
    )
    return multiple_knapsack(loss), {"prove": True}


def large_linear_program():
    matrix = sparse.random_array((6000, 12_000), density=0.004, random_state=0)
    feasible = sets.Constrained(sets.Box(np.zeros(12_000), 1), [constraints.Linear(matrix, upper=4)])
    return fw.Problem(losses.Linear(), feasible, -rng().random((6, 12_000)), fw.Wasserstein(0.3)), FOR_EVER


def ball_with_rows():
    rows = constraints.Linear(rng().standard_normal((300, 1500)), upper=0.2)
    problem = fw.Problem(losses.Linear(), sets.Ball(1500), rng().normal(0.5, 1, (30, 1500)), None, [rows])
    return problem, FOR_EVER


def kernel_ambiguity():
    costs = rng().gamma(4, 1, (2700, 20)).clip(0, 20)
    return fw.Problem(losses.Linear(), sets.ChooseK(20, 5), costs, fw.MMD(support=(0, 20))), {"prove": True}


def radius_of_a_kernel_set():
    problem = kernel_ambiguity()[0]
    return fw.Problem(problem.loss, problem.feasible, problem.scenarios, fw.MMD("auto", support=(0, 20))), {}


def chance_constraint():
    load = losses.MaxAffine([losses.Piece(matrix=1, constant=-1)])
    chance = constraints.Chance(load, rng().normal(0.1, 1, (3000, 400)), ambiguity=fw.Wasserstein(0.05))
    gains = [-rng().uniform(1, 2, 400)]
    return fw.Problem(losses.Linear(), sets.Box(np.zeros(400), 1), gains, None, [chance]), FOR_EVER


def quadratic_tree():
    costs = rng().uniform(1, 100, (5, 190, 190))
    return fw.Problem(losses.Quadratic(), sets.SpanningTrees(nx.complete_graph(20)), costs), {"prove": True}


def tail_of_a_path():
    graph = nx.grid_2d_graph(60, 60).to_directed()
    times, paths = rng().lognormal(0, 0.5, (50, len(graph.edges))), sets.Paths(graph, (0, 0), (59, 59))
    return fw.Problem(losses.MeanCVaR(losses.Linear(), 0.9), paths, times, fw.Wasserstein(1.0)), {
        "prove": True
    }


def paths_with_negative_cycles():
    graph = nx.grid_2d_graph(25, 25).to_directed()
    gains, paths = rng().normal(-0.2, 1, (8, len(graph.edges))), sets.Paths(graph, (0, 0), (24, 24))
    return fw.Problem(losses.Linear(), paths, gains, fw.Wasserstein(0.5)), {"prove": True}


def large_assignment():
    ranks = np.arange(2000.0)
    costs = np.outer(ranks, ranks).reshape(-1) * rng().uniform(0.99, 1.01, (2, 1))
    return fw.Problem(losses.Linear(), sets.Assignments(2000), costs, fw.Superquantile(0.5)), FOR_EVER


def traffic_flows():
    graph = nx.convert_node_labels_to_integers(nx.grid_2d_graph(70, 70).to_directed())
    zones, links = rng().permutation(4900)[:300].tolist(), len(graph.edges)
    flows = sets.Flows(graph, {(a, b): 1.0 for a in zones for b in zones})
    loss = losses.Custom(lambda z, x: x @ (z + 1e-9 * z**4), lambda z, x: x * (1 + 4e-9 * z**3), convex=True)
    return fw.Problem(loss, flows, rng().uniform(1, 2, (2, links))), FOR_EVER


def facilities_with_capacities():
    sites = fw.models.Facilities(
        opening=np.full(60, 300.0),
        serving=rng().uniform(1, 9, (60, 80)),
        demand=np.full(80, 10.0),
        capacity=70,
    )
    return sites.problem(sites.noisy_scenarios(0.2, 3000), fw.Wasserstein(0.3), 30.0), {"prove": True}


def unit_commitment():
    sizes = rng().uniform(20, 300, 150)
    units = [
        losses.Generator(
            name=f"unit {at}",
            curve=[(0.4 * size, 15 * size + at), (size, 30 * size + 9 * at)],
            min_up=4,
            min_down=3,
            ramp_up=0.2 * size,
            ramp_down=0.2 * size,
        )
        for at, size in enumerate(sizes)
    ]
    system = fw.models.PowerSystem(
        generators=units, demand=sizes.sum() * (0.5 + 0.2 * np.sin(np.arange(48) / 4))
    )
    return system.problem(system.noisy_scenarios(0.03, 30)), {"prove": True}


def logistic_loss():
    def slopes(z, x):
        return -1 / (1 + np.exp(x @ z))[:, None]

    return losses.Custom(
        lambda z, x: np.logaddexp(0, -x @ z),
        lambda z, x: slopes(z, x) * x,
        lambda z, x: slopes(z, x) * z,
        True,
    )


def sampled_oracle():
    rows = rng().normal(0.1, 1, (200_000, 50))
    return fw.Problem(
        logistic_loss(), sets.Ball(50, 3, norm=1), rows, fw.Wasserstein(0.2, metric="identity")
    ), {}


def quasi_newton():
    rows = np.c_[rng().standard_normal((100_000, 100)), rng().integers(20, size=100_000)]
    return fw.Problem(losses.Logistic(20), sets.Space(2020), rows, fw.Wasserstein(0.5)), FOR_EVER


def choice_of_the_radius():
    problem = tail_of_a_path()[0]
    return fw.Problem(problem.loss, problem.feasible, problem.scenarios, fw.Wasserstein("auto")), {
        "prove": True
    }


def by_method(method, engine="embedded"):
    def make():
        costs = rng().normal(0, 1, (4000, 3000))
        problem = fw.Problem(losses.MeanCVaR(losses.Linear()), sets.Simplex(3000), costs, fw.ChiSquared(0.1))
        return problem, FOR_EVER | {"method": method, "engine": engine}

    make.__name__ = f"method_{method}_{engine}"
    return make


def many_scenarios_of_a_kinked_loss():
    loss = losses.Custom(
        lambda z, x: np.maximum(0, 1 - x @ z),
        lambda z, x: -1.0 * (x @ z < 1)[:, None] * x,
        lambda z, x: -1.0 * (x @ z < 1)[:, None] * z,
        convex=True,
    )
    rows = rng().normal(0.1, 1, (400_000, 50))
    return fw.Problem(loss, sets.Ball(50, 5, norm=1), rows, fw.Wasserstein(0.2, metric="identity")), FOR_EVER


IN_OUR_CODE = [
    mip_as_lmo,
    mip_branch_and_bound,
    mip_under_a_custom_loss,
    large_linear_program,
    ball_with_rows,
    kernel_ambiguity,
    radius_of_a_kernel_set,
    chance_constraint,
    quadratic_tree,
    tail_of_a_path,
    paths_with_negative_cycles,
    large_assignment,
    traffic_flows,
    facilities_with_capacities,
    unit_commitment,
    sampled_oracle,
    many_scenarios_of_a_kinked_loss,
    quasi_newton,
    choice_of_the_radius,
]
