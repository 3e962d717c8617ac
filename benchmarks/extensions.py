"""Weights, gains, order ∞ and `Moments` against cvxpy models that are reduced by hand, at one size and ten times it."""

import cvxpy as cp
import numpy as np
from common import ENGINES, row, timed

import pyfw_wdro as fw

LEVEL = 0.95
TAIL = fw.losses.MeanCVaR(fw.losses.Linear(), LEVEL)


def market(assets, days):
    """Daily returns with three factors and heavy tails, and weights that halve every quarter of the days."""
    generator = np.random.default_rng(assets + days)
    exposures = generator.normal([1, 0, 0], 0.4, (assets, 3))
    own = generator.standard_t(4, (days, assets)) * generator.uniform(0.5, 2, assets)
    returns = generator.normal(5e-4, 4e-4, assets) + 0.01 * (
        generator.standard_t(4, (days, 3)) @ exposures.T + own
    )
    weights = 0.5 ** (4 * np.arange(days)[::-1] / days)
    return returns, weights / weights.sum()


def mean_cvar(losses, weights):
    threshold = cp.Variable()
    return weights @ losses + threshold + weights @ cp.pos(losses - threshold) / (1 - LEVEL)


def weighted(returns, weights, z):
    return mean_cvar(-returns @ z, weights)


def order_infinity(returns, weights, z):
    return mean_cvar(-returns @ z, weights) + 2 * 0.01 * cp.norm(z)


def moments(returns, weights, z):
    """At `Moments()`, the worst CVaR is the mean plus `sqrt(level / (1 − level))` standard deviations."""
    root = np.linalg.cholesky(np.cov(returns.T, aweights=weights, bias=True))
    return -2 * (weights @ returns) @ z + np.sqrt(LEVEL / (1 - LEVEL)) * cp.norm(root.T @ z)


def with_cvxpy(model, returns, weights, solver):
    z = cp.Variable(returns.shape[1], nonneg=True)
    return -cp.Problem(cp.Minimize(model(returns, weights, z)), [cp.sum(z) == 1]).solve(solver)


def ours(ambiguity, returns, weights, engine):
    feasible = fw.sets.Simplex(returns.shape[1])
    return fw.solve(
        fw.Problem(TAIL, feasible, returns, ambiguity, weights=weights, sense="max"), engine=engine
    )


CASES = {
    "weights alone": (None, weighted, (cp.CLARABEL, cp.HIGHS)),
    "order ∞": (fw.Wasserstein(0.01, order=np.inf, metric="identity"), order_infinity, (cp.CLARABEL,)),
    "Moments": (fw.Moments(), moments, (cp.CLARABEL,)),
}

row("ambiguity", "assets × days", "engine", "ours, ms", "cvxpy, ms", "ratio", "relative difference", "status")
for name, (ambiguity, model, solvers) in CASES.items():
    for assets, days in (50, 1000), (50, 10_000), (500, 1000):
        returns, weights = market(assets, days)
        peer, value = min(timed(lambda: with_cvxpy(model, returns, weights, solver)) for solver in solvers)
        for engine in ENGINES:
            seconds, result = timed(lambda: ours(ambiguity, returns, weights, engine))
            difference = abs(value / result.objective - 1)
            row(
                name,
                f"{assets} × {days}",
                engine,
                1e3 * seconds,
                1e3 * peer,
                peer / seconds,
                difference,
                result.status,
            )
