"""How often `Confidence(0.9)` and the 90% interval cover the later cost: simulated, then on the real splits.

The arguments "simulated" and "real" run one part, and "horizon" states the number of later rows to the real one.
"""

import sys
from collections import defaultdict
from itertools import groupby

import networkx as nx
import numpy as np
from common import row
from real_sets import splits

import pyfw_wdro as fw


def tree(generator):
    means, spreads = generator.uniform(8, 12, 28), generator.uniform(0.5, 4, 28)
    costs = generator.gamma((means / spreads) ** 2, spreads**2 / means, (80, 28))
    return fw.sets.SpanningTrees(nx.complete_graph(8)), costs, means


def portfolio(generator):
    means = generator.normal(0, 0.2, 10)
    shocks = generator.standard_normal((200, 1)) + generator.standard_normal((200, 10)) * np.linspace(
        0.5, 2, 10
    )
    return fw.sets.Simplex(10), means + shocks, means


def skewed(generator):
    spreads = generator.uniform(0.2, 0.8, 12)
    return fw.sets.ChooseK(12, 3), generator.lognormal(0, spreads, (60, 12)), np.exp(spreads**2 / 2)


def solved(loss, feasible, rows, radius):
    return fw.solve(
        fw.Problem(loss, feasible, rows, fw.Wasserstein(radius)),
        engine="embedded",
        prove=False,
        tolerance=1e-3,
    )


def figures(loss, feasible, past, cost_of, horizon=None):
    """Whether Confidence and the interval of the default solve cover, and each one's upper end over the cost."""
    sure = solved(loss, feasible, past, fw.Confidence(0.9, horizon=horizon))
    usual = solved(loss, feasible, past, fw.CrossValidation(horizon=horizon))
    first, second, (low, high) = cost_of(sure.decision), cost_of(usual.decision), usual.interval
    return sure.objective >= first, low <= second <= high, sure.objective / first, high / second, sure.seconds


if "real" not in sys.argv:
    row("kind", "cost", "Confidence covers", "the interval covers")
    for model in (tree, portfolio, skewed):
        found = defaultdict(list)
        for seed in range(300):
            feasible, rows, means = model(np.random.default_rng(1000 + seed))
            past, future = np.split(rows, 2)
            for name, costs in ("true mean", means), ("mean of as many rows again", future.mean(axis=0)):
                found[name].append(figures(fw.losses.Linear(), feasible, past, costs.dot)[:2])
        for name, covered in found.items():
            row(model.__name__, name, *(f"{each:.1%}" for each in np.mean(covered, axis=0)))
if "simulated" not in sys.argv:
    row(
        "set",
        "horizon",
        "problems",
        "Confidence covers",
        "the interval covers",
        "each one's end / cost",
        "",
        "s",
    )
    is_stated = "horizon" in sys.argv
    for name, cases in groupby(splits(), key=lambda case: case[0]):
        rows = []
        for *_, loss, feasible, past, future in cases:
            later = fw.Problem(loss, feasible, future).oracle()
            horizon = len(future) if is_stated else None
            rows.append(figures(loss, feasible, past, lambda z: later(z).value, horizon))
        covered = (f"{each:.0%}" for each in np.mean(rows, axis=0)[:2])
        row(name, "stated" if is_stated else "default", len(rows), *covered, *np.median(rows, axis=0)[2:])
