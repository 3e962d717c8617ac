"""Portfolios with a desk's limits and costs, against a cvxpy model reduced by hand and solved by Clarabel.

Both sides are timed from the returns to the weights, in CPU seconds on one thread. The arguments are numbers of assets.
"""

import sys
import time

import cvxpy as cp
import numpy as np
from common import row
from threadpoolctl import threadpool_limits

import pyfw_wdro as fw

DAYS, LEVEL, SECTORS = 1000, 0.95, 5
DESKS = {
    "CVaR alone": {"mean": 0},
    "shorts": {"max_gross": 1.6},
    "turnover": {"max_turnover": 0.3},
    "costs": {"rate": 2e-4},
    "groups": {"max_group": 0.22},
    "all": {"max_gross": 1.6, "max_turnover": 0.8, "rate": 2e-4, "max_group": 0.22, "max_weight": 0.2},
}
BALLS = {
    "order 2": fw.Wasserstein(0.1),
    "order 1, norm 1": fw.Wasserstein(0.002, order=1, norm=1, metric="identity"),
    "Kullback-Leibler": fw.KullbackLeibler(0.05),
}


def market(assets):
    """Daily returns with five factors and heavy tails."""
    generator = np.random.default_rng(assets)
    exposures = generator.normal([1, 0, 0, 0, 0], 0.3, (assets, 5))
    own = generator.standard_t(5, (DAYS, assets)) * generator.uniform(0.5, 1.5, assets)
    drift = generator.normal(4e-4, 3e-4, assets)
    return drift + 0.008 * (generator.standard_t(5, (DAYS, 5)) @ exposures.T + own)


def problem(returns, ball, mean=1, rate=0, **limits):
    count = returns.shape[1]
    current = np.full(count, 1 / count)
    if "max_turnover" in limits:
        limits["current"] = current
    if "max_group" in limits:
        limits["groups"] = np.arange(count) % SECTORS
    loss = fw.losses.TransactionCosts(fw.losses.Linear(), rate, current)
    risk = fw.losses.MeanCVaR if mean else fw.losses.CVaR
    return fw.Problem(risk(loss, LEVEL), fw.models.portfolios(count, **limits), -returns, ball)


def worst_case(returns, ball, root, mean, z):
    """The objective without costs, and the rows that it needs."""
    threshold, boost = cp.Variable(), 1 / (1 - LEVEL)
    if isinstance(ball, fw.KullbackLeibler):
        scale, shift, (losses, highest, terms) = (
            cp.Variable(nonneg=True),
            cp.Variable(),
            cp.Variable((3, DAYS)),
        )
        return threshold + shift + ball.radius * scale, [
            losses == -returns @ z,
            highest >= mean * losses + boost * cp.pos(losses - threshold),
            cp.ExpCone(highest - shift, scale * np.ones(DAYS), terms),
            cp.mean(terms) <= scale,
        ]
    empirical = (
        -mean * returns.mean(axis=0) @ z + threshold + boost * cp.mean(cp.pos(-returns @ z - threshold))
    )
    if ball.order == 2:
        return empirical + ball.radius * np.sqrt(3 * mean + boost) * cp.norm2(root @ z), []
    return empirical + ball.radius * (mean + boost) * cp.norm_inf(z), []


def by_hand(returns, ball, root, mean=1, rate=0, max_weight=1, **limits):
    """`root` is a triangular square root of the metric, which the peer gets for free. NaN if Clarabel fails."""
    count = returns.shape[1]
    z = cp.Variable(count)
    objective, rows = worst_case(returns, ball, root, mean, z)
    turnover = cp.norm1(z - 1 / count)
    if rate:
        objective += (1 + mean) * rate * turnover
    rows += [cp.sum(z) == 1, z <= max_weight]
    rows.append(cp.norm1(z) <= limits["max_gross"] if "max_gross" in limits else z >= 0)
    if "max_turnover" in limits:
        rows.append(turnover <= limits["max_turnover"])
    if "max_group" in limits:
        rows.append(np.eye(SECTORS)[np.arange(count) % SECTORS].T @ z <= limits["max_group"])
    try:
        return cp.Problem(cp.Minimize(objective), rows).solve(cp.CLARABEL, max_threads=1)
    except cp.SolverError:
        return np.nan


def cpu_timed(function, repeats):
    """The least CPU seconds, and the last answer."""
    seconds = []
    for _ in range(repeats):
        started = time.process_time()
        answer = function()
        seconds.append(time.process_time() - started)
    return min(seconds), answer


threadpool_limits(1)
fw.solve(problem(market(10), BALLS["order 2"], **DESKS["all"]))
row("assets", "ball", "desk", "Clarabel, s", "ours, s", "ratio", "relative difference", "method", "status")
for assets in map(int, sys.argv[1:] or (10, 50, 225, 500)):
    returns, repeats = market(assets), 5 if assets <= 50 else 1
    metric = problem(returns, BALLS["order 2"]).fitted.ball.metric
    root = np.linalg.cholesky(np.diag(metric.diagonal) + metric.factor @ metric.factor.T).T
    for ball_name, ball in BALLS.items():
        for name, desk in DESKS.items():
            ours, result = cpu_timed(lambda: fw.solve(problem(returns, ball, **desk)), repeats)
            peer, value = cpu_timed(lambda: by_hand(returns, ball, root, **desk), repeats)
            difference = abs(value / result.objective - 1)
            row(assets, ball_name, name, peer, ours, peer / ours, difference, result.method, result.status)
