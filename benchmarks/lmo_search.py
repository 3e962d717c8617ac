"""How far above the proven optimum a solve ends when it has only a callback LMO and attempts no proof.

    python benchmarks/lmo_search.py [--seeds 3] [--only PATTERN]

Each row compares solves without and with the local search, on spanning trees and assignments. The optimum comes from
the library's own sets under `prove=True`. The search was tuned on other instances of the first two losses.
"""

import argparse
import re
import time
from unittest.mock import patch

import networkx as nx
import numpy as np
from common import row

import pyfw_wdro as fw
from pyfw_wdro.algorithms.heuristics.lmo_search import LmoSearch
from pyfw_wdro.models.quadratic_tree import RandomTree

FIRST_SEED = 100
COMMON = {"engine": "embedded", "held_out": False}
MOMENTUM = {"method": "momentum", "batch_size": 5}
PUBLISHED = MOMENTUM | {"estimator": "plain", "multiplier": "joint", "samples": 8}


def trees(nodes):
    return fw.sets.SpanningTrees(nx.complete_graph(nodes))


def correlated_costs(feasible, generator, count=50):
    """Four common factors and a noise of each element's own."""
    size = feasible.dimension
    common = generator.standard_normal((count, 4)) @ generator.uniform(-0.3, 0.6, (4, size))
    noise = (common + generator.standard_normal((count, size))) * generator.uniform(0.1, 1, size)
    return (generator.uniform(1, 3, size) + noise).reshape(count, *feasible.shape)


def linear(feasible, generator):
    return fw.losses.Linear(), correlated_costs(feasible, generator), fw.Wasserstein(3)


def quadratic(feasible, generator):
    size = feasible.dimension
    upper = np.triu(generator.uniform(1, 10, (size, size)))
    model = RandomTree([(0, 0)] * size, upper + np.triu(upper, 1).T, generator.uniform(0.05, 0.6, size))
    return fw.losses.Quadratic(), model.scenarios(model.loads(20, generator)), fw.Wasserstein(1)


def mean_cvar(feasible, generator):
    loss = fw.losses.MeanCVaR(fw.losses.Linear(), 0.9)
    return loss, correlated_costs(feasible, generator), fw.Wasserstein(2)


def max_affine(feasible, generator):
    """The cost, with each unit above a budget counted four times."""
    costs = correlated_costs(feasible, generator).reshape(-1, feasible.dimension)
    budget = costs.mean(axis=0) @ feasible.minimize(costs.mean(axis=0))
    pieces = [fw.losses.Piece(matrix=1), fw.losses.Piece(matrix=4, constant=-3 * budget)]
    return fw.losses.MaxAffine(pieces), costs, fw.Wasserstein(2)


def custom(feasible, generator):
    """The squared cost, from the user's own functions. Its worst case is the square of a mean plus a deviation."""
    costs = correlated_costs(feasible, generator, 20).reshape(-1, feasible.dimension)
    loss = fw.losses.Custom(
        lambda z, batch: (batch @ z.ravel()) ** 2,
        lambda z, batch: (2 * (batch @ z.ravel())[:, None] * batch).reshape(-1, *z.shape),
        lambda z, batch: 2 * (batch @ z.ravel())[:, None] * z.ravel(),
        convex=True,
    )
    return loss, costs, fw.Wasserstein(4)


WIDE = [trees(12), trees(20), fw.sets.Assignments(8), fw.sets.Assignments(14)]
NARROW = [trees(12), fw.sets.Assignments(8)]
# Each loss, the sets on which its optimum is proved in seconds, and the published method as far as the loss takes it.
LOSSES = [
    ("Linear", linear, WIDE, PUBLISHED),
    ("Quadratic", quadratic, NARROW, PUBLISHED | {"max_iterations": 300}),
    ("MeanCVaR", mean_cvar, WIDE, MOMENTUM),
    ("MaxAffine", max_affine, NARROW, PUBLISHED),
    ("Custom", custom, NARROW, PUBLISHED),
]


def from_callback(feasible, loss, scenarios, ambiguity, options):
    """The objective, the number of LMO calls and the CPU seconds."""
    calls = 0

    def lmo(direction):
        nonlocal calls
        calls += 1
        return feasible.minimize(direction)

    problem = fw.Problem(loss, fw.sets.Callback(lmo, feasible.shape), scenarios, ambiguity)
    began = time.process_time()
    result = fw.solve(problem, prove=False, **COMMON, **options)
    return result.objective, calls, time.process_time() - began


def measure(build, feasible, seed, methods):
    """For each method, without the search and with it: the excess over the optimum, the calls and the seconds."""
    loss, scenarios, ambiguity = build(feasible, np.random.default_rng(seed))
    proved = fw.solve(fw.Problem(loss, feasible, scenarios, ambiguity), prove=True, **COMMON)
    # The objective of a Custom loss is an estimate, so its status is never "optimal", but its bound holds.
    assert proved.objective - proved.lower_bound < 1e-4 * proved.objective, proved.summary()
    figures = np.zeros((len(methods), 2, 3))
    for index, options in enumerate(methods):
        with patch.object(LmoSearch, "unsupported", return_value="it is switched off"):
            figures[index, 0] = from_callback(feasible, loss, scenarios, ambiguity, options)
        figures[index, 1] = from_callback(feasible, loss, scenarios, ambiguity, options)
    figures[..., 0] = np.maximum(figures[..., 0] / proved.objective - 1, 0)
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=3, help="instances of each loss on each set")
    parser.add_argument("--only", default="", metavar="PATTERN", help="a regular expression for the losses")
    arguments = parser.parse_args()
    row("loss", "method", "instances", "mean excess", "worst excess", "LMO calls", "CPU, s")
    for name, build, sets, published in LOSSES:
        if not re.search(arguments.only, name):
            continue
        # This compiles the kernels before anything is timed.
        measure(build, trees(4), 0, [published, {}])
        seeds = range(FIRST_SEED, FIRST_SEED + arguments.seeds)
        runs = np.array([measure(build, each, seed, [published, {}]) for each in sets for seed in seeds])
        for method, figures in zip(("published", "default"), runs.swapaxes(0, 1), strict=True):
            (excess, calls, seconds), worst = figures.mean(axis=0).T, figures[..., 0].max(axis=0)
            changes = [(excess, ".2%"), (worst, ".2%"), (calls, ",.0f"), (seconds, ".2f")]
            row(name, method, len(runs), *(f"{a:{form}} → {b:{form}}" for (a, b), form in changes))


if __name__ == "__main__":
    main()
