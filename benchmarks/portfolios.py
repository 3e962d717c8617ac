"""Order-1 mean-CVaR portfolios against skfolio, and against a cvxpy model reduced by hand."""

import cvxpy as cp
import numpy as np
from common import row, timed
from skfolio.optimization import DistributionallyRobustCVaR

import pyfw_wdro as fw

LEVEL, WEIGHT = 0.95, 1.0


def market(assets, days):
    """Daily returns with five factors and heavy tails."""
    generator = np.random.default_rng(assets + days)
    exposures = generator.normal([1, 0, 0, 0, 0], 0.3, (assets, 5))
    own = generator.standard_t(5, (days, assets)) * generator.uniform(0.5, 1.5, assets)
    drift = generator.normal(4e-4, 3e-4, assets)
    return drift + 0.008 * (generator.standard_t(5, (days, 5)) @ exposures.T + own)


def problem(returns, radius):
    """skfolio's model: the 1-norm between returns, none of which is below −100%."""
    ball = fw.Wasserstein(radius, order=1, norm=1, metric="identity", support=(-np.inf, 1))
    loss = fw.losses.MeanCVaR(fw.losses.Linear(), LEVEL, WEIGHT)
    return fw.Problem(loss, fw.sets.Simplex(returns.shape[1]), -returns, ball)


def with_skfolio(returns, radius):
    model = DistributionallyRobustCVaR(risk_aversion=WEIGHT, cvar_beta=LEVEL, wasserstein_ball_radius=radius)
    return model.fit(returns).problem_values_["objective"]


def by_hand(returns, radius, solver):
    z, threshold, boost = (
        cp.Variable(returns.shape[1], nonneg=True),
        cp.Variable(),
        WEIGHT / (1 - LEVEL),
    )
    tail = WEIGHT * threshold + boost * cp.mean(cp.pos(-returns @ z - threshold))
    objective = -returns.mean(axis=0) @ z + tail + radius * (1 + boost) * cp.max(z)
    return cp.Problem(cp.Minimize(objective), [cp.sum(z) == 1]).solve(solver)


row("assets × days", "radius", "peer", "peer, s", "ours, s", "ratio", "relative difference", "status")
for assets, days in (20, 2000), (100, 1000), (500, 5000):
    returns = market(assets, days)
    for radius in 1e-4, 2e-3, 0.02:
        ours, result = timed(lambda: fw.solve(problem(returns, radius)))
        peers = {f"cvxpy, {solver}": (by_hand, solver) for solver in (cp.CLARABEL, cp.HIGHS)}
        if assets <= 100:
            peers["skfolio"] = (with_skfolio,)
        for name, (peer, *more) in peers.items():
            quick = assets <= 100 and bool(more)
            seconds, value = timed(lambda: peer(returns, radius, *more), 3 if quick else 1, quick)
            difference = abs(value / result.objective - 1)
            row(f"{assets} × {days}", radius, name, seconds, ours, seconds / ours, difference, result.status)
