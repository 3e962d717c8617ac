"""How often the objective at 90% confidence is at or above the true cost: simulated, then on the real splits."""

import sys
from collections import defaultdict

import networkx as nx
import numpy as np
from common import row
from real_sets import splits

import pyfw_wdro as fw


def tree(generator):
    means, spreads = generator.uniform(8, 12, 28), generator.uniform(0.5, 4, 28)
    costs = generator.gamma((means / spreads) ** 2, spreads**2 / means, (40, 28))
    return fw.sets.SpanningTrees(nx.complete_graph(8)), costs, means


def portfolio(generator):
    means = generator.normal(0, 0.2, 10)
    shocks = generator.standard_normal((100, 1)) + generator.standard_normal((100, 10)) * np.linspace(
        0.5, 2, 10
    )
    return fw.sets.Simplex(10), means + shocks, means


def skewed(generator):
    spreads = generator.uniform(0.2, 0.8, 12)
    return fw.sets.ChooseK(12, 3), generator.lognormal(0, spreads, (30, 12)), np.exp(spreads**2 / 2)


def solved(loss, feasible, rows):
    return fw.solve(fw.Problem(loss, feasible, rows, fw.Wasserstein(fw.Confidence(0.9))), engine="embedded")


if "real" not in sys.argv:
    for model in (tree, portfolio, skewed):
        covered, seconds = [], []
        for seed in range(200):
            feasible, rows, means = model(np.random.default_rng(1000 + seed))
            result = solved(fw.losses.Linear(), feasible, rows)
            covered.append(result.objective >= means @ result.decision)
            seconds.append(result.seconds)
        row(model.__name__, rows.shape, f"{np.mean(covered):.1%}", float(np.median(seconds)))
if "simulated" not in sys.argv:
    found = defaultdict(list)
    row(
        "set",
        "problems",
        "objective covers its own measure",
        "covers the mean",
        "no radius reaches 90%",
        "seconds",
    )
    for name, _, loss, feasible, past, future in splits(starts=5):
        result = solved(loss, feasible, past)
        cost = fw.Problem(loss, feasible, future).oracle()(result.decision).value
        covered = result.objective >= np.array([cost, (future @ result.decision).mean()])
        found[name].append((*covered, "No radius" in result.summary(), result.seconds))
    for name, rows in found.items():
        row(name, len(rows), *np.sum(rows, axis=0)[:3].astype(int), np.median(rows, axis=0)[3])
