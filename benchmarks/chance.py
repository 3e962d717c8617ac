"""Maximise cᵀz over z ≥ 0, Σz ≤ 1 under P[(zᵀξ)² ≤ 1] ≥ 0.9. ξ is normal, so the true risk has a formula."""

import sys

import numpy as np
from common import row, timed
from scipy.optimize import minimize
from scipy.stats import norm

import pyfw_wdro as fw

GAIN, SHARES = np.ones(3), fw.sets.Polytope(np.ones((1, 3)), [1])
DEVIATIONS = 2 * np.sqrt([0.5, 1, 1.5])  # so wide that the constraint binds, and Σz ≤ 1 does not
SQUARE = fw.losses.Custom(
    lambda z, xi: (xi @ z) ** 2 - 1,
    lambda z, xi: 2 * (xi @ z)[:, None] * xi,
    lambda z, xi: 2 * np.outer(xi @ z, z),
    convex=True,
)
WAYS = {
    "Wasserstein (the default)": {"alpha": 0.1},
    "empirical CVaR": {"alpha": 0.1, "ambiguity": None},
    "scenario approach": {"alpha": 0, "ambiguity": None},
    "MMD, bootstrap": {"alpha": 0.1, "ambiguity": fw.MMD(support=(-3 * DEVIATIONS, 3 * DEVIATIONS))},
}


def risk(z):
    return 2 * norm.sf(1 / np.linalg.norm(DEVIATIONS * z))


def decide(rows, options):
    chance = fw.constraints.Chance(SQUARE, rows, **options)
    return fw.solve(fw.Problem(fw.losses.Linear(), SHARES, [-GAIN], constraints=[chance])).decision


limits = [{"type": "ineq", "fun": lambda z: [0.1 - risk(z), 1 - z.sum(), *z]}]
optimum = -minimize(lambda z: -GAIN @ z, np.full(3, 0.2), constraints=limits).fun
row("constraint", "scenarios", "holds", "share of the true optimum", "seconds")
for name, options in WAYS.items():
    for count in (20, 50, 100):
        sets = np.random.default_rng(count).normal(
            0, DEVIATIONS, (int(sys.argv[1]) if sys.argv[1:] else 200, count, 3)
        )
        seconds, found = timed(lambda: np.array([decide(rows, options) for rows in sets]), 1, warm=False)
        row(
            name,
            count,
            f"{np.mean([risk(z) <= 0.1 for z in found]):.1%}",
            f"{(found @ GAIN).mean() / optimum:.1%}",
            seconds / len(sets),
        )
