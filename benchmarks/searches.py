"""Our own tree beside HiGHS on an outer approximation, on each kind of problem between which the planner chooses.

Times are CPU seconds to a gap of 1e-4. A run that reaches the limit shows its gap instead.
"""

import time
from unittest.mock import patch

import networkx as nx
import numpy as np
from common import DATA, row
from threadpoolctl import threadpool_limits

import pyfw_wdro as fw
from pyfw_wdro.algorithms.outer_approximation.method import OuterApproximation

LIMIT, BALL = 10, fw.Wasserstein(1.0)
LINEAR = fw.losses.Linear()
TAIL = fw.losses.MeanCVaR(LINEAR, level=0.9)
generator = np.random.default_rng(0)


def costs(means, count=100):
    """Log-normal around `means`, with half of the variance from three common factors."""
    common = generator.standard_normal((count, 3)) @ generator.standard_normal((3, len(means))) / np.sqrt(3)
    return means * np.exp(0.2 * (generator.standard_normal((count, len(means))) + common))


def drawn(size):
    return costs(generator.uniform(1, 3, size))


def from_miplib(name, ambiguity):
    model = fw.read_model(DATA / "miplib3" / f"{name}.mps.gz")
    return model.problem(costs(np.array(list(model.costs.values())), 50), ambiguity)


def knapsack(loss):
    weights = generator.uniform(1, 3, 80)
    return fw.Problem(loss, fw.sets.Knapsack(weights, 0.3 * weights.sum()), -drawn(80), BALL)


def with_a_budget(feasible, loss):
    weights = generator.uniform(1, 3, feasible.dimension)
    budget = fw.constraints.Linear(weights, upper=1.25 * weights @ feasible.minimize(weights))
    return fw.Problem(loss, feasible, drawn(feasible.dimension), BALL, budget)


def cases():
    for name in ("gt2", "p0548", "flugpl"):
        yield name, from_miplib(name, BALL)
    yield "p0548, Kullback-Leibler", from_miplib("p0548", fw.KullbackLeibler(0.2))
    yield "knapsack of 80", knapsack(LINEAR)
    yield "knapsack of 80, mean-CVaR", knapsack(TAIL)
    yield "15 of 80 with a budget", with_a_budget(fw.sets.ChooseK(80, 15), LINEAR)
    yield "assignment of 14 with a budget, mean-CVaR", with_a_budget(fw.sets.Assignments(14), TAIL)
    paths = fw.sets.Paths(nx.grid_2d_graph(10, 10).to_directed(), (0, 0), (9, 9))
    yield "path on a 10 × 10 grid with a budget, mean-CVaR", with_a_budget(paths, TAIL)
    yield (
        "5 of 30 assets",
        fw.Problem(TAIL, fw.sets.Simplex(30), drawn(30) / 2 + 2, BALL, fw.constraints.Cardinality(5)),
    )
    trees = fw.sets.SpanningTrees(nx.complete_graph(12))
    yield (
        "tree on 12 nodes of degree 2, mean-CVaR",
        fw.Problem(TAIL, trees, drawn(66), BALL, trees.degree_at_most(2)),
    )
    yield "tour of 30", fw.Problem(LINEAR, fw.sets.Tours(nx.complete_graph(30)), drawn(435), BALL)


def measured(problem, reason):
    with patch.object(OuterApproximation, "unsupported", return_value=reason):
        fw.solve(problem, tolerance=1.0, time_limit=1)
        started = time.process_time()
        result = fw.solve(problem, tolerance=1e-4, time_limit=LIMIT)
    return time.process_time() - started if result.status == "optimal" else f"gap {result.gap:.2%}"


row("problem", "our tree", "HiGHS", "the planner takes")
with threadpool_limits(1):
    for name, problem in cases():
        choice = "HiGHS" if "outer approximation" in str(fw.explain(problem)) else "our tree"
        row(name, measured(problem, "it is left out"), measured(problem, None), choice)
