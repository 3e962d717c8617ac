"""A guard against regressions: what each solve chooses, what it finds, and how long it takes.

    python benchmarks/guard.py DATA --save before.json
    python benchmarks/guard.py DATA --against before.json [--only PATTERN] [--once]

The cases are the examples, our side of each benchmark, and one small problem for each feature. They use only
the public interface, so one copy of this script measures any two versions. The exit status is 1 if a case
raises, a choice changes or a figure is worse. Times depend on the machine's load, so they are marked and do
not set the status.
"""

import argparse
import contextlib
import gc
import io
import json
import re
import runpy
import sys
import time
import warnings
from collections import Counter
from functools import cache, partial
from pathlib import Path
from unittest import mock

import common
import networkx as nx
import numpy as np
from common import ROOT, row
from scipy.special import expit

import pyfw_wdro as fw

WORSE, SLOWER = 1e-9, 1.1  # a relative change of a figure, and a ratio of times
BUDGET, MOST_REPEATS = 0.25, 40  # seconds of repeats for a case: more steadies the times and lengthens a pass
CHOICES = ("oracle", "method", "engine", "status", "bound_from", "objective_is_exact", "metric")
LINEAR, QUADRATIC, BALL = fw.losses.Linear(), fw.losses.Quadratic(), fw.Wasserstein(1)
TAIL = fw.losses.MeanCVaR(LINEAR, 0.9)

# Each case is a function that prepares the data, and returns the call to time. That call returns a `Result`,
# a plain number, or a list of them. It is prepared afresh for each repeat, so no repeat gains from a set's
# warm start.
CASES = {}
NEEDS_JULIA = set()
CLEANUP = contextlib.ExitStack()  # closed after each timed call


def case(name, prepare, *arguments, **options):
    """Add a case. Under `engine="auto"` the choice depends on Julia too, so that is skipped without it."""
    CASES[name] = partial(prepare, *arguments, **options)
    if options.get("engine") in ("julia", "auto"):
        NEEDS_JULIA.add(name)


def solving(*arguments, build=fw.Problem, engine="embedded", **options):
    """Building the problem is timed too, since it estimates the metric."""
    return lambda: fw.solve(build(*arguments), engine=engine, **options)


def rng(seed=0):
    return np.random.default_rng(seed)


# The examples.


def example(name, engine="embedded"):
    """Run the script itself, and collect what each of its solves returns."""

    def run():
        results = []

        def recording(function):
            def call(*arguments, **options):
                results.append(function(*arguments, **{"engine": engine} | options))
                return results[-1]

            return call

        with (
            mock.patch.multiple(fw, solve=recording(fw.solve), minimize=recording(fw.minimize)),
            contextlib.redirect_stdout(io.StringIO()),
        ):
            runpy.run_path(str(ROOT / "examples" / f"{name}.py"))
        return results

    return run


def dask_client():
    """The workers are threads of this process, so that its CPU time includes theirs."""
    from distributed import Client, LocalCluster

    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    cluster = CLEANUP.enter_context(LocalCluster(processes=False, protocol="tcp", **settings))
    return CLEANUP.enter_context(Client(cluster))


def federated(level):
    own_rows = runpy.run_path(str(ROOT / "examples" / "federated.py"))["own_rows"]
    shards = fw.Shards(dask_client().map(np.array, [own_rows(client) for client in range(5)]))
    clients = fw.Superquantile(level, groups=shards.owners)
    return solving(fw.losses.Squared(), fw.sets.Space(4), shards, clients, tolerance=1e-3)


seattle = cache(common.seattle)


def seattle_tree(count, radius, engine="embedded", **options):
    graph, times = seattle()
    trees = common.trees_for(engine, graph)
    return solving(LINEAR, trees, times[:count], fw.Wasserstein(radius), engine=engine, **options)


def shifted_accuracy(radius):
    from sklearn.datasets import load_breast_cancer
    from sklearn.model_selection import train_test_split

    X, _, y, _ = train_test_split(*load_breast_cancer(return_X_y=True), test_size=0.5, random_state=0)
    return fitting("LogisticRegression", X, y, radius=radius)


def fitting(estimator, *data, **parameters):
    make = getattr(fw.learn, estimator)
    return lambda: make(options={"engine": "embedded"}, **parameters).fit(*data).result_


for name in ("chance", "commitment", "control", "custom_loss", "facility", "farmer"):
    case(f"examples/{name}", example, name)
for name in ("few_assets", "python_lmo", "routing", "tail_route", "traffic"):
    case(f"examples/{name}", example, name)
for name in ("few_assets", "python_lmo", "tail_route", "traffic"):
    case(f"examples/{name}/auto-engine", example, name, engine="auto")
case("examples/julia_lmo", example, "julia_lmo", engine="julia")
case("examples/federated/erm", federated, 0.0)
case("examples/federated/worst", federated, 0.6)
for radius in (0, 1):
    case(f"examples/seattle_tree/{radius}", seattle_tree, 20, radius)
for radius in (0, 0.1, "auto"):
    case(f"examples/shifted_accuracy/{radius}", shifted_accuracy, radius)


# The benchmarks. Most of them measure on import, or import a peer, so their instances are stated again here.


@cache
def road_data():
    folder = common.DATA / "scenarios" / "road_weekends"
    arcs = np.loadtxt(folder / "graph.csv", int, delimiter=";").tolist()
    pairs = np.loadtxt(folder / "sp-solutions.csv", int, delimiter=",", usecols=(1, 2)).tolist()
    return arcs, pairs, np.loadtxt(folder / "train-weekends.csv", delimiter=",")


def road_path(loss, count, radius, **options):
    arcs, pairs, times = road_data()
    return solving(loss, fw.sets.Paths(arcs, *pairs[0]), times[:count], fw.Wasserstein(radius), **options)


def index_tracking(name, count, radius, **options):
    numbers = np.array((common.DATA / "portfolio" / f"{name}.txt").read_text().split(), float)
    prices = numbers[2:].reshape(-1, 291)[1:].T
    losses = (1 - prices[1:] / prices[:-1])[:count]
    weights = fw.sets.Simplex(losses.shape[1])
    return solving(fw.losses.MeanCVaR(LINEAR), weights, losses, fw.Wasserstein(radius), **options)


case("auto_radius/seattle", seattle_tree, 20, "auto", held_out=False)
case("auto_radius/roads", road_path, LINEAR, 120, "auto", held_out=False)
case("auto_radius/indtrack1", index_tracking, "indtrack1", 52, "auto", held_out=False)
case("auto_radius/indtrack5", index_tracking, "indtrack5", 104, "auto", held_out=False)
case("real_sets/indtrack2", index_tracking, "indtrack2", 104, 1)
case("roads/erm", road_path, fw.losses.MeanCVaR(LINEAR, 0.9, 0), None, 0)
case("roads/tail", road_path, TAIL, None, 0)
case("roads/robust-tail", road_path, TAIL, None, 1)


def momentum_steps(size, count, engine):
    target, feasible = np.full(size, 1 / size), fw.sets.Simplex(size)
    if engine == "julia":
        feasible = fw.bridge.lmo("ProbabilitySimplexLMO", 1.0, dimension=size)
    options = {"engine": engine, "method": "momentum", "max_iterations": count}
    return lambda: fw.minimize(lambda x: 0.0, lambda x: x - target, feasible, **options)


for engine in ("embedded", "julia"):
    case(f"bridge/100/{engine}", momentum_steps, 100, 5000, engine=engine)
    case(f"bridge/10000/{engine}", momentum_steps, 10_000, 1000, engine=engine)

SCALES = 2 * np.sqrt([0.5, 1, 1.5])
AFFINE = fw.losses.MaxAffine([fw.losses.Piece(matrix=1, constant=-1)])
SQUARE = fw.losses.Custom(
    lambda z, xi: (xi @ z) ** 2 - 1,
    lambda z, xi: 2 * (xi @ z)[:, None] * xi,
    lambda z, xi: 2 * np.outer(xi @ z, z),
    convex=True,
)


def under_chance(g, rows, feasible, gains, **settings):
    def build():
        chance = fw.constraints.Chance(g, rows, **settings)
        return fw.Problem(LINEAR, feasible, [-gains], constraints=[chance])

    return solving(build=build)


def chance_shares(g, count, **settings):
    rows, shares = SCALES * rng(count).standard_normal((count, 3)), fw.sets.Polytope(np.ones((1, 3)), [1])
    return under_chance(g, rows, shares, np.ones(3), **settings)


case("chance/affine", chance_shares, AFFINE, 500)
case("chance/square", chance_shares, SQUARE, 100)
case("chance/cvar", chance_shares, SQUARE, 100, ambiguity=None)
case("chance/mmd", chance_shares, SQUARE, 100, ambiguity=fw.MMD(support=(-3 * SCALES, 3 * SCALES)))


def leaky_store(count, ambiguity, sharded=False, **options):
    from cluster import rate, value

    loss = fw.losses.Custom(value, lambda z, b: rate(z, b) * b, lambda z, b: rate(z, b) * z, True)
    rows = rng().gamma(2, [0.4, 0.6, 0.8, 1], (count, 4))
    if sharded:
        dask_client()
    return solving(loss, fw.sets.Simplex(4), fw.Shards(rows) if sharded else rows, ambiguity, **options)


case("cluster/auto", leaky_store, 12, fw.KullbackLeibler("auto"))
case("cluster/sharded-erm", leaky_store, 100, None, sharded=True, max_iterations=1)
case("cluster/sharded-ball", leaky_store, 10, fw.Wasserstein(0.3), sharded=True, max_iterations=0)


def commitment(count, **options):
    system = fw.read_pglib(common.DATA / "unit_commitment" / "rts_gmlc" / "2020-07-06.json")
    demands = [system.noisy_scenarios(0.03, count, seed=1)] if count else []
    return solving(*demands, build=system.problem, **options)


case("commitment/nominal", commitment, 0)


def confident(kind):
    generator = rng(1000)
    if kind == "tree":
        means, spreads = generator.uniform(8, 12, 28), generator.uniform(0.5, 4, 28)
        rows = generator.gamma((means / spreads) ** 2, spreads**2 / means, (40, 28))
        feasible = fw.sets.SpanningTrees(nx.complete_graph(8))
    else:
        feasible = fw.sets.ChooseK(12, 3)
        rows = generator.lognormal(0, generator.uniform(0.2, 0.8, 12), (30, 12))
    return solving(LINEAR, feasible, rows, fw.Wasserstein(fw.Confidence(0.9)))


case("confidence/tree", confident, "tree")
case("confidence/skewed", confident, "skewed")
case("confidence/indtrack1", index_tracking, "indtrack1", 52, fw.Confidence(0.9))


def demo(answer):
    generator, trees = rng(), fw.sets.SpanningTrees(nx.complete_graph(10))
    upper, volatility = np.triu(generator.uniform(1, 10, (45, 45))), generator.uniform(0.05, 0.6, 45)
    level = 0.3**0.5 * generator.standard_normal((20, 1)) + 0.7**0.5 * generator.standard_normal((20, 45))
    loads = np.exp(volatility * level - volatility**2 / 2)
    scenarios = (upper + np.triu(upper, 1).T) * loads[:, :, None] * loads[:, None]
    ambiguity, options = None if answer == "erm" else BALL, {}
    if answer == "published":
        ambiguity = fw.Wasserstein(float(np.sqrt(scenarios.var(axis=0).mean())), metric="identity")
        options = {"estimator": "plain", "method": "momentum", "multiplier": "joint"}
        options |= {"samples": 8, "batch_size": 5, "max_iterations": 300}
    return solving(QUADRATIC, trees, scenarios, ambiguity, prove=False, held_out=False, **options)


for answer in ("erm", "published", "default"):
    case(f"demo_seeds/{answer}", demo, answer)


def sites_of(name):
    sites = fw.read_orlib(common.DATA / "facility_location" / f"{name}.txt")
    return sites, 2 * sites.serving.max()


def facility(name):
    sites, price = sites_of(name)
    demands = sites.noisy_scenarios(0.2, 100, seed=1)
    return solving(demands, None, price, build=sites.problem, tolerance=1e-3, prove=True)


case("facility/cap111", facility, "cap111")


def smps(name, count=None, **options):
    program = fw.read_smps(common.DATA / "smps" / f"{name}.cor")
    return solving(count and program.sample(count), build=program.problem, workers=1, **options)


case("two_stage/gbd", smps, "gbd", 1000)
case("two_stage/storm", smps, "storm", 100)
case("two_stage/sslp_15_45_10", smps, "sslp_15_45_10", tolerance=1e-4, prove=True)


@cache
def learning_data(name):
    from sklearn import datasets
    from sklearn.preprocessing import scale

    X, y = {
        "cancer": partial(datasets.load_breast_cancer, return_X_y=True),
        "diabetes": partial(datasets.load_diabetes, return_X_y=True),
        "classes": partial(
            datasets.make_classification, 10_000, 50, n_informative=20, n_redundant=10, random_state=0
        ),
        "target": partial(
            datasets.make_regression, 10_000, 50, n_informative=20, effective_rank=30, noise=2, random_state=0
        ),
    }[name]()
    return scale(X), 2.0 * y - 1 if name in ("cancer", "classes") else scale(y)


def fit_on(name, estimator, features=None, **parameters):
    X, y = learning_data(name)
    return fitting(estimator, X[:, :features], y, **parameters)


for name in ("cancer", "classes"):
    case(f"learning/{name}", fit_on, name, "LogisticRegression", order=1, metric="identity")
for name in ("diabetes", "target"):
    case(f"learning/{name}", fit_on, name, "LinearRegression", order=2, metric="identity")
case("reweighting/kl", fit_on, "diabetes", "LinearRegression", ambiguity=fw.KullbackLeibler(0.1))
case("reweighting/chi-squared", fit_on, "cancer", "LogisticRegression", 10, ambiguity=fw.ChiSquared(0.2))
case("reweighting/superquantile", fit_on, "diabetes", "LinearRegression", ambiguity=fw.Superquantile(0.5))
case("reweighting/large", fit_on, "classes", "LogisticRegression", ambiguity=fw.ChiSquared(0.2))


def least_squares(signs, rows, support, noise, engine="embedded"):
    generator, truth = rng(rows + support), np.zeros(1000)
    feasible = fw.sets.Ball(1000, norm=1) if len(signs) == 2 else fw.sets.Simplex(1000)
    matrix = generator.standard_normal((rows, 1000))
    weights = generator.dirichlet(np.ones(support)) * generator.choice(signs, support)
    truth[generator.permutation(1000)[:support]] = weights
    right = matrix @ truth + noise * generator.standard_normal(rows)

    def both(x):
        residual = matrix @ x - right
        return residual @ residual / 2, residual @ matrix

    return lambda: fw.minimize(both, None, feasible, engine=engine)


for engine in ("embedded", "julia"):
    case(f"least_squares/ball/{engine}", least_squares, (1, -1), 200, 10, 0.5, engine=engine)
    case(f"least_squares/simplex/{engine}", least_squares, (1,), 500, 50, 0.05, engine=engine)


def cut_short(name, **options):
    """A problem of `limits.py`, stopped by a count in place of the clock so that its work is fixed."""
    problem, _ = runpy.run_path(str(ROOT / "tests" / "endless.py"))[name]()
    return solving(build=lambda: problem, prove=False, **options)


case("limits/quadratic_tree", cut_short, "quadratic_tree", max_iterations=20)
case("limits/tail_of_a_path", cut_short, "tail_of_a_path", max_iterations=20)

LOGISTIC = fw.losses.Custom(
    lambda z, b: np.logaddexp(0, -b @ z),
    lambda z, b: -expit(-b @ z)[:, None] * b,
    lambda z, b: -expit(-b @ z)[:, None] * z,
)


def quadratic_oracle():
    generator, trees = rng(), fw.sets.SpanningTrees(nx.complete_graph(20))
    scenarios = generator.random((20, 190, 190)) * generator.random((20, 1, 1))
    oracle = fw.Problem(QUADRATIC, trees, scenarios, fw.Wasserstein(1, epsilon=0.01)).oracle("exact")
    return lambda: [oracle(np.full(190, 0.1)).value for _ in range(30)][-1]


def logistic_oracle(estimator, samples):
    rows, z = rng().standard_normal((200, 50)), rng(1).standard_normal(50) / 3.5
    ball = fw.Wasserstein(0.5, metric="identity", epsilon=0.001, sigma=0.07)
    oracle = fw.Problem(LOGISTIC, fw.sets.Ball(50, 2.0), rows, ball).oracle(estimator, samples, seed=0)
    return lambda: oracle(z, 1.0).value


def logistic(count, ball, **options):
    return solving(LOGISTIC, fw.sets.Ball(20), rng().standard_normal((count, 20)) + 0.3, ball, **options)


case("oracles/exact", quadratic_oracle)
case("oracles/plain", logistic_oracle, "plain", 1024)
case("oracles/tilted", logistic_oracle, "tilted", 8)
case("oracles/batches", logistic, 10_000, fw.Wasserstein(0.2), batch_size=32, max_iterations=300)


def grid_path(costs, seed, **options):
    graph, generator = nx.grid_2d_graph(10, 10).to_directed(), rng(seed)
    arcs = graph.number_of_edges()
    if costs == "alike":
        times = generator.lognormal(0, 0.5, (50, arcs))
    else:
        shared = generator.standard_normal((50, 3)) @ generator.normal(0, 0.3, (3, arcs))
        noise = (shared + generator.standard_normal((50, arcs))) * generator.uniform(0.1, 0.6, arcs)
        times = generator.uniform(1, 2, arcs) * np.exp(noise)
    return solving(TAIL, fw.sets.Paths(graph, (0, 0), (9, 9)), times, BALL, prove=True, **options)


case("paths/mixed", grid_path, "mixed", 1)
case("paths/alike", grid_path, "alike", 1)
case("paths/mixed/auto-engine", grid_path, "mixed", 1, engine="auto")


def market(assets, days):
    generator = rng(assets + days)
    exposures = generator.normal([1, 0, 0, 0, 0], 0.3, (assets, 5))
    own = generator.standard_t(5, (days, assets)) * generator.uniform(0.5, 1.5, assets)
    drift = generator.normal(4e-4, 3e-4, assets)
    return drift + 0.008 * (generator.standard_t(5, (days, 5)) @ exposures.T + own)


def portfolio(assets, days, radius, **options):
    ball = fw.Wasserstein(radius, order=1, norm=1, metric="identity", support=(-np.inf, 1))
    loss = fw.losses.MeanCVaR(LINEAR)
    return solving(loss, fw.sets.Simplex(assets), -market(assets, days), ball, **options)


case("portfolios/20x2000", portfolio, 20, 2000, 1e-4)
case("portfolios/100x1000", portfolio, 100, 1000, 2e-3)
case("portfolios/500x5000", portfolio, 500, 5000, 0.02)
case("portfolios/20x2000/auto-engine", portfolio, 20, 2000, 1e-4, engine="auto")


@cache
def qmst_instance(name):
    """The edges, and the matrix `ξ` for which a tree costs `zᵀξz`."""
    text = (common.DATA / "qmstp" / f"{name}q001s-3i1.txt").read_text()
    edges = [(int(tail), int(head)) for tail, head in re.findall(r"\((\d+),(\d+)\)", text)]
    place, matrix = {frozenset(edge): at for at, edge in enumerate(edges)}, np.zeros((len(edges),) * 2)
    for key, cost in re.findall(r"\[([\d,]+)\]\s*([-\d.]+)", text):
        ends = list(map(int, key.split(",")))  # of one edge, or of two
        matrix[place[frozenset(ends[:2])], place[frozenset(ends[-2:])]] += float(cost)
    return edges, matrix


def qmst(name, **options):
    edges, matrix = qmst_instance(name)
    return solving(QUADRATIC, fw.sets.SpanningTrees(edges), matrix[None], **options)


case("qmst/20", qmst, "n020d067C010c001Q100")
case("qmst/30", qmst, "n030d033C100c001Q100")
case("qmst/20/julia", qmst, "n020d067C010c001Q100", engine="julia")
case("tree_proofs/10-sparse", qmst, "n010d033C010c001Q100", prove=True)
case("tree_proofs/10-complete", qmst, "n010d100C100c001Q100", prove=True)
case("tree_proofs/15-sparse", qmst, "n015d033C010c001Q100", prove=True)


def badly_scaled(kind):
    """Problems of the kinds that `safety.py` draws: forbidding costs, huge weights and big-M rows."""
    costs, feasible = rng().gamma(4, 1, (6, 4)), fw.sets.ChooseK(4, 2)
    if kind == "forbidding":
        costs[:, 0] = 1e12
    elif kind == "knapsack":
        costs, feasible = -1e-9 * costs, fw.sets.Knapsack([1e10 + 3, 1e10 + 5, 4, 7], 1e10 + 10.5)
    else:
        matrix = [[1, 0, -1e9, 0], [0, 1, 0, -1e9], [-1, -1, 0, 0]]
        feasible = fw.sets.Polytope(matrix, [0, 0, -3], upper=[100, 100, 1, 1], integer=np.arange(4) >= 2)
    return solving(LINEAR, feasible, costs, fw.Wasserstein(0.5), held_out=False)


for kind in ("forbidding", "knapsack", "big-m"):
    case(f"safety/{kind}", badly_scaled, kind)

roads_of = cache(common.roads_of)


def drawn(nominal):
    generator = rng()
    spread = generator.uniform(0.05, 0.6, nominal.shape)
    return nominal * np.exp(spread * generator.normal(0, 1, (20, *nominal.shape)) - spread**2 / 2)


def sioux_falls():
    roads = roads_of("SiouxFalls")
    return solving(roads.scenarios(drawn(roads.free_flow_time)), BALL, "system", build=roads.problem)


def cap63(capacities):
    sites, price = sites_of("cap63")
    build = (sites if capacities else sites.uncapacitated()).problem
    return solving(drawn(sites.demand), BALL, price, build=build, tolerance=1e-4)


def abilene(squared, **options):
    folder, graph = common.DATA / "scenarios" / "abilene", nx.DiGraph()
    for _, tail, head, weight, capacity in np.loadtxt(folder / "Abilene", int, skiprows=2).tolist():
        graph.add_edge(tail, head, weight=weight, capacity=capacity)
    routing = fw.models.Routing(graph, weight="weight")
    slots = np.loadtxt(folder / "AbileneTM", max_rows=3 * 288).reshape(-1, 12, 12)
    rows = rng().permutation(slots[:, *np.transpose(routing.pairs)] * 8 / 3000)[:20]
    loss = routing.congestion(np.square, lambda load: 2 * load, convex=True) if squared else None
    return solving(rows, BALL, loss, build=routing.problem, **options)


case("shifts/sioux-falls", sioux_falls)
case("shifts/cap63", cap63, True)
case("shifts/cap63-uncapacitated", cap63, False)
case("shifts/abilene-worst", abilene, False, tolerance=1e-4)
case("shifts/abilene-squared", abilene, True, method="momentum", batch_size=10, max_iterations=200)


def torch_step(hidden, samples):
    import torch
    from torch import nn

    torch.manual_seed(0)
    layers = [nn.Linear(50, 128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU()] if hidden else []
    model, x = nn.Sequential(*layers, nn.Linear(128 if hidden else 50, 1)), torch.randn(256, 50)
    criterion = fw.learn.robustify(nn.MSELoss(reduction="none"), model, radius=0.5, samples=samples)

    def step():
        value = criterion(x, x[:, :3].sum(dim=1, keepdim=True) / 2).mean()
        value.backward()
        return value.item()

    return step


case("torch_steps/linear", torch_step, False, 10)
case("torch_steps/network", torch_step, True, 10)


def chicago(tolerance, noisy=False, **options):
    roads = roads_of("Chicago-Sketch")
    loss = fw.losses.Traffic(capacity=roads.capacity, power=roads.power, fixed=roads.fixed)
    given = (roads.noisy_scenarios(0.2, 100), BALL) if noisy else (roads.scenarios(),)

    def build():
        return fw.Problem(loss, fw.sets.Flows(roads.links, roads.demand), *given)

    return solving(build=build, tolerance=tolerance, **options)


case("traffic/nominal", chicago, 1e-4)
case("traffic/robust", chicago, 1e-6, noisy=True)
case("traffic/corrective", chicago, 1e-4, method="corrective")


def generated_tree(loss, nodes, count):
    graph, generator, order = nx.complete_graph(nodes), rng(), 2 if loss is QUADRATIC else 1
    scenarios = generator.random((count, *[graph.number_of_edges()] * order))
    scenarios += generator.random(scenarios.shape[1:])
    scenarios *= generator.uniform(0.5, 1.5, (count, *[1] * order))
    return solving(loss, fw.sets.SpanningTrees(graph), scenarios, BALL)


case("trees/seattle", seattle_tree, 100, 1)
case("trees/seattle/julia", seattle_tree, 100, 1, engine="julia")
case("trees/linear", generated_tree, LINEAR, 99, 100)
case("trees/quadratic", generated_tree, QUADRATIC, 20, 20)


# One small problem for each feature.


def small(ambiguity=BALL, loss=LINEAR, feasible=lambda: fw.sets.Simplex(8), constraints=(), **options):
    members = feasible()
    return solving(
        loss, members, rng().gamma(4, 1, (40, members.dimension)), ambiguity, constraints, **options
    )


def regression(loss, ambiguity, **options):
    return solving(loss, fw.sets.Space(11), np.column_stack(learning_data("diabetes")), ambiguity, **options)


def generators(**options):
    units = [
        fw.losses.Generator(name=f"unit {at}", curve=[(20, 900 + 70 * at), (80, 2800 + 50 * at)], min_up=2)
        for at in range(4)
    ]
    system = fw.models.PowerSystem(generators=units, demand=170 - 90 * np.cos(np.arange(8) * np.pi / 4))
    return solving(system.noisy_scenarios(0.05, 5), build=system.problem, **options)


choose = partial(fw.sets.ChooseK, 8, 3)
for method in ("corrective", "momentum", "stochastic", "plain"):
    case(f"method/{method}", small, method=method, max_iterations=300)
    case(f"method/{method}/julia", small, method=method, max_iterations=300, engine="julia")
for method in ("lazy", "away", "pairwise", "blended_pairwise"):
    case(f"method/{method}/julia", small, method=method, max_iterations=300, engine="julia")
case("method/bundle", small, method="bundle")
case("method/blockwise", small, feasible=partial(fw.sets.Splits, [3, 2, 3]), method="blockwise")
case("method/lbfgs", regression, fw.losses.Squared(), fw.Wasserstein(0.1), method="lbfgs")
case("method/lagrangian", generators, method="lagrangian", tolerance=0.01)

for name, ambiguity in {
    "empirical": None,
    "wasserstein": BALL,
    "wasserstein-order-1": fw.Wasserstein(1, order=1),
    "wasserstein-max-norm": fw.Wasserstein(1, norm=np.inf),
    "kl": fw.KullbackLeibler(0.1),
    "chi-squared": fw.ChiSquared(0.2),
    "superquantile": fw.Superquantile(0.8),
    "groups": fw.Superquantile(0.5, np.arange(40) % 5),
    "mmd": fw.MMD(support=(0, 20)),
}.items():
    case(f"ambiguity/{name}/simplex", small, ambiguity)
    case(f"ambiguity/{name}/choose", small, ambiguity, feasible=choose)

NEWSVENDOR = fw.losses.Newsvendor(overage=1, underage=3)
SMOOTHED = fw.Wasserstein(0.2, epsilon=0.01)
box = partial(fw.sets.Box, np.zeros(3), 15)
case("oracle/exact-smoothed", small, SMOOTHED, estimator="exact")
case("oracle/piecewise", small, loss=NEWSVENDOR, feasible=box)
case("oracle/piecewise-tail", small, loss=TAIL)
case("oracle/bounded-support", small, fw.Wasserstein(3, support=(0, 14)))
case("oracle/bounded-support-tail", small, fw.Wasserstein(3, support=(0, 14), metric="scaled"), TAIL)
case("oracle/inner-product", regression, fw.losses.Quantile(0.7), fw.Wasserstein(0.1))
case("oracle/tilted", logistic, 60, fw.Wasserstein(0.2), estimator="tilted")
case("oracle/tilted-sampled", logistic, 60, SMOOTHED, max_iterations=100)
case("oracle/tilted-sampled/julia", logistic, 60, SMOOTHED, max_iterations=100, engine="julia")
case("oracle/plain", logistic, 60, SMOOTHED, estimator="plain", max_iterations=100)
case("oracle/reweighted", logistic, 60, fw.KullbackLeibler(0.1))
case("oracle/mmd", logistic, 60, fw.MMD(0.1, support=(-5, 5)))
case("oracle/empirical", logistic, 60, None)

case("set/assignments", small, feasible=partial(fw.sets.Assignments, 4))
case("set/knapsack", small, loss=NEWSVENDOR, feasible=partial(fw.sets.Knapsack, np.arange(1.0, 7), 9))
case("set/product", small, feasible=lambda: fw.sets.Product(choose(), fw.sets.Simplex(4)))
case("set/cardinality", small, constraints=[fw.constraints.Cardinality(3)])
case("radius/auto", small, fw.Wasserstein("auto"), feasible=choose)
case("radius/auto-chi-squared", small, fw.ChiSquared("auto"))
case("radius/auto-workers", small, fw.Wasserstein("auto"), workers=2)
case("radius/auto/auto-engine", small, fw.Wasserstein("auto"), feasible=choose, engine="auto")
case("radius/held-out", small, held_out=True)
case("options/restarts", logistic, 60, None, restarts=3)
case("options/no-proof", small, feasible=choose, prove=False)


def nearest(feasible, convex, engine="embedded"):
    members, target = feasible(), rng().random(8)
    options = {"convex": convex, "engine": engine}
    return lambda: fw.minimize(
        lambda x: 1 + np.sum((x - target) ** 2), lambda x: 2 * (x - target), members, **options
    )


def chance_knapsack():
    feasible = fw.sets.Knapsack(np.ones(6), 4)
    return under_chance(AFFINE, rng().uniform(0.1, 0.4, (50, 6)), feasible, np.arange(1.0, 7), alpha=0.1)


def sharded():
    dask_client()
    shards = fw.Shards(rng().gamma(4, 1, (40, 8)), parts=2)
    return solving(LINEAR, choose(), shards, BALL)


case("minimize/convex", nearest, partial(fw.sets.Simplex, 8), True)
case("minimize/not-convex", nearest, partial(fw.sets.Simplex, 8), False)
case("minimize/integer", nearest, choose, True)
case("minimize/space", nearest, partial(fw.sets.Space, 8), True)
case("minimize/auto-engine", nearest, partial(fw.sets.Simplex, 8), True, engine="auto")
case("constraint/chance-integer", chance_knapsack)
case("shards/linear", sharded)


def torch_loss():
    import torch

    loss = fw.learn.TorchLoss(lambda z, batch: torch.nn.functional.softplus(-batch @ z), convex=True)
    rows = rng().standard_normal((60, 5)) + 0.3
    return solving(loss, fw.sets.Ball(5), rows, fw.Wasserstein(0.2), tolerance=1e-3)


case("learn/LinearRegression", fit_on, "diabetes", "LinearRegression")
case("learn/lasso", fit_on, "diabetes", "LinearRegression", constraint=lambda n: fw.sets.Ball(n, norm=1))
case("learn/LogisticRegression", fit_on, "cancer", "LogisticRegression", order=2)
case("learn/LinearSVC", fit_on, "cancer", "LinearSVC")
case("learn/QuantileRegression", fit_on, "diabetes", "QuantileRegression", quantile=0.8)
case("learn/Portfolio", lambda: fitting("Portfolio", market(10, 200)))
case("learn/Newsvendor", lambda: fitting("Newsvendor", rng().gamma(4, 1, (60, 3)), overage=1, underage=3))
case("learn/Weber", lambda: fitting("Weber", rng().random((40, 2)), rng(1).uniform(1, 2, 40)))
case("learn/TorchLoss", torch_loss)


# Measuring and comparing.


@cache
def julia_loads():
    try:
        fw.minimize(lambda x: x @ x, lambda x: 2 * x, fw.sets.Simplex(2), engine="julia")
    except fw.errors.BridgeError as error:
        print(f"The cases that need Julia are skipped: {error}", file=sys.stderr)
        return False
    return True


def described(answer):
    if not isinstance(answer, fw.Result):
        return {"value": float(answer)}
    # A result does not name the source of its bound. It tells only whether the search for a proof
    # opened nodes.
    source = None if answer.lower_bound is None else "search" if answer.nodes else "root"
    return {
        "oracle": answer.estimator,
        "method": answer.method,
        "engine": answer.engine,
        "status": str(answer.status),
        "bound_from": source,
        "objective_is_exact": bool(answer.objective_is_exact),
        "metric": answer.metric,
        "radius": None if answer.radius is None else float(answer.radius),
        "objective": float(answer.objective),
        "lower_bound": None if answer.lower_bound is None else float(answer.lower_bound),
        "iterations": int(answer.iterations),
        "nodes": int(answer.nodes),
    }


def one_call(prepare):
    """What the solves returned, the wall seconds, and the CPU seconds."""
    with CLEANUP:
        run = prepare()
        wall, cpu = time.perf_counter(), time.process_time()
        answer = run()
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    return [described(each) for each in (answer if isinstance(answer, list) else [answer])], wall, cpu


def measured(prepare, once):
    """The figures of the first call, which also warms up, and the best times of the repeats."""
    try:
        solves, _, _ = one_call(prepare)
        if once:
            return {"solves": solves}
        # A full collection walks all that torch and Dask have loaded, which takes longer than a small solve.
        gc.collect()
        gc.freeze()
        repeats, started = [], time.perf_counter()
        while len(repeats) < MOST_REPEATS:
            repeats.append(one_call(prepare))
            spent = time.perf_counter() - started
            if spent > BUDGET and (len(repeats) >= 3 or spent > 3 * BUDGET):
                break
    except Exception as error:
        return {"error": f"{type(error).__name__}: {error}"}
    answers, walls, cpus = zip(*repeats, strict=True)
    same = all(each == solves for each in answers)
    return {"solves": solves, "wall": min(walls), "cpu": min(cpus), "repeats": len(walls), "repeatable": same}


def solve_changes(before, after):
    """Pairs of a kind of change and its description."""
    for key in CHOICES:
        if before.get(key) != after.get(key):
            proved = key == "status" and after.get(key) == "optimal"
            yield "better" if proved else "CHANGED", f"{key} {before.get(key)} → {after.get(key)}"
    # The sign is the direction in which a figure is worse. With 0, neither direction is expected.
    for key, sign in {"objective": 1, "lower_bound": -1, "radius": 0, "value": 0}.items():
        old, new = before.get(key), after.get(key)
        if old == new:
            continue
        if old is None or new is None:
            yield "better" if sign and old is None else "WORSE", f"{key} {old} → {new}"
        elif not np.isclose(new, old, rtol=WORSE, atol=0):
            kind = "CHANGED" if not sign else "better" if sign * (new - old) < 0 else "WORSE"
            yield kind, f"{key} {old:.12g} → {new:.12g}"
    for key in ("iterations", "nodes"):
        if before.get(key) != after.get(key):
            yield "effort", f"{key} {before.get(key)} → {after.get(key)}"


def changes(before, after):
    if "error" in after:
        yield "RAISED", after["error"]
    elif before is None or "error" in before:
        yield "new", "no figures to compare with"
    elif len(before["solves"]) != len(after["solves"]):
        yield "CHANGED", f"solves {len(before['solves'])} → {len(after['solves'])}"
    else:
        for at, pair in enumerate(zip(before["solves"], after["solves"], strict=True), 1):
            which = f"solve {at}: " if len(after["solves"]) > 1 else ""
            yield from ((kind, which + text) for kind, text in solve_changes(*pair))
        if ratios := time_ratios(before, after):
            # Other processes inflate the wall time alone. Waiting does too, so a large rise in it
            # still counts.
            wall, cpu = ratios
            if min(wall, cpu) > SLOWER or wall > 2 * SLOWER:
                yield "slower", f"{wall:.2f}x wall, {cpu:.2f}x CPU"


def time_ratios(before, after):
    if before and "cpu" in before and "cpu" in after:
        return after["wall"] / before["wall"], after["cpu"] / before["cpu"]
    return None


def cells(record):
    """The choices and figures of a case's last solve, and the case's times."""
    last = record.get("solves", [{}])[-1]
    choices = ", ".join(str(last[key]) for key in CHOICES[:4] if last.get(key))
    figures = last.get("objective", last.get("value")), last.get("lower_bound")
    times = (f"{1e3 * record[key]:.1f}" if key in record else "" for key in ("wall", "cpu"))
    return choices, *("" if each is None else f"{each:.9g}" for each in figures), *times


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder of public data sets")
    parser.add_argument("--save", type=Path, metavar="FILE", help="write this run as JSON")
    parser.add_argument("--against", type=Path, metavar="FILE", help="compare with a saved run")
    parser.add_argument("--only", default="", metavar="PATTERN", help="a regular expression for the names")
    parser.add_argument("--once", action="store_true", help="no repeats, and so no times")
    given = parser.parse_args()
    names = [name for name in CASES if re.search(given.only, name)]
    if not names:
        parser.error(f"no case matches {given.only!r}")
    if not given.data.is_dir():
        parser.error(f"{given.data} is not a folder")
    common.DATA = given.data
    saved = json.loads(given.against.read_text()) if given.against else {}
    warnings.simplefilter("ignore")

    print(f"Measuring {Path(fw.__file__).parent}")
    row("case", "oracle, method, engine, status", "objective", "bound", "wall, ms", "CPU, ms", "marks")
    records, counts, ratios, marked, started = {}, Counter(), [], [], time.perf_counter()
    for name in names:
        if name in NEEDS_JULIA and not julia_loads():
            counts["skipped without Julia"] += 1
            continue
        record = records[name] = measured(CASES[name], given.once)
        found = list(changes(saved.get(name), record)) if given.against or "error" in record else []
        if not record.get("repeatable", True):
            found.append(("unsteady", "its repeats gave different figures"))
        row(name, *cells(record), "; ".join(f"{kind}: {text}" for kind, text in found))
        kinds = sorted({kind for kind, _ in found})
        counts.update(kinds)
        if {"RAISED", "CHANGED", "WORSE", "slower"} & set(kinds):
            marked.append(f"  {name}: {', '.join(kinds)}")
        if pair := time_ratios(saved.get(name), record):
            ratios.append(pair[1])
    if given.save:
        given.save.write_text(json.dumps(records, indent=1) + "\n")

    print(f"\n{len(records)} cases in {time.perf_counter() - started:.0f} s.", *marked, sep="\n")
    print(", ".join(f"{count} {kind}" for kind, count in counts.items()) or "Nothing is marked.")
    if ratios:
        print(f"CPU time over the saved run's: median {np.median(ratios):.2f}, at most {max(ratios):.2f}.")
    return int(any(counts[kind] for kind in ("RAISED", "CHANGED", "WORSE")))


if __name__ == "__main__":
    sys.exit(main())
