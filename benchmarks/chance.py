"""Maximise Σz over z ≥ 0, Σz ≤ 1 in R³ under P[g(z, ξ) ≤ 0] ≥ 0.95. The argument is the number of data sets.

A decision holds if it breaks the constraint in at most 5% of a large fresh sample. The true optimum is the greatest
Σz that holds, and the share is the mean Σz of the decisions over that optimum.
"""

import sys
import time

import numpy as np
from common import row

import pyfw_wdro as fw

ALPHA, SIZES, DATA_SETS = 0.05, (50, 100, 500), int(sys.argv[1]) if sys.argv[1:] else 200
SHARES = fw.sets.Polytope(np.ones((1, 3)), [1])
SCALES = 2 * np.sqrt([0.5, 1, 1.5])  # so wide that the constraint binds, and Σz ≤ 1 does not
LAWS = {
    "normal": lambda generator, shape: SCALES * generator.standard_normal(shape),
    "log-normal": lambda generator, shape: SCALES * generator.lognormal(size=shape),
    "Student": lambda generator, shape: SCALES * generator.standard_t(3, shape),
}
SQUARE = fw.losses.Custom(
    lambda z, xi: (xi @ z) ** 2 - 1,
    lambda z, xi: 2 * (xi @ z)[:, None] * xi,
    lambda z, xi: 2 * np.outer(xi @ z, z),
    convex=True,
)
# Each constraint, and the function of zᵀξ that it keeps at or below 1.
CONSTRAINTS = {
    "(zᵀξ)² ≤ 1": (SQUARE, np.abs),
    "zᵀξ ≤ 1": (fw.losses.MaxAffine([fw.losses.Piece(matrix=1, constant=-1)]), np.positive),
}
OTHER_WAYS = {
    "empirical CVaR": {"ambiguity": None},
    "scenario approach": {"alpha": 0, "ambiguity": None},
    "MMD, bootstrap": {"ambiguity": fw.MMD(support=(-3 * SCALES, 3 * SCALES))},
}


def decide(g, rows, options):
    chance = fw.constraints.Chance(g, rows, **{"alpha": ALPHA, **options})
    problem = fw.Problem(fw.losses.Linear(), SHARES, [-np.ones(3)], constraints=[chance])
    return fw.solve(problem, engine="embedded").decision


def true_optimum(load, fresh):
    """The load grows in proportion along each ray, so a grid of the rays with Σz = 1 finds the optimum."""
    rays = [
        np.array([first, second, 22 - first - second]) / 22
        for first in range(23)
        for second in range(23 - first)
    ]
    return 1 / min(np.quantile(load(fresh @ ray), 1 - ALPHA) for ray in rays)


def measure(way, options, constraint, law, sizes):
    g, load = CONSTRAINTS[constraint]
    fresh = LAWS[law](np.random.default_rng(0), (500_000, 3))
    optimum = true_optimum(load, fresh)
    for count in sizes:
        data_sets = LAWS[law](np.random.default_rng(count), (DATA_SETS, count, 3))
        started = time.process_time()
        found = np.array([decide(g, rows, options) for rows in data_sets])
        seconds = (time.process_time() - started) / DATA_SETS
        holds = np.mean([np.mean(load(fresh @ z) > 1) <= ALPHA for z in found])
        row(way, constraint, law, count, f"{holds:.1%}", f"{found.sum(axis=1).mean() / optimum:.1%}", seconds)


row("way", "constraint", "data", "scenarios", "holds", "share of the true optimum", "CPU seconds")
for law in LAWS:
    measure("the default", {}, "zᵀξ ≤ 1", law, SIZES)
measure("the default", {}, "(zᵀξ)² ≤ 1", "normal", SIZES)
for way, options in OTHER_WAYS.items():
    measure(way, options, "(zᵀξ)² ≤ 1", "normal", [100])
