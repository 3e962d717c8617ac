"""A small market, and an independent cvxpy model of a portfolio under a desk's limits and costs."""

import cvxpy as cp
import numpy as np
import pandas as pd

import pyfw_wdro as fw

NAMES = ["oil", "gas", "rail", "ship", "bank", "gold"]
CURRENT = {"gold": 0.1, "oil": 0.6, "rail": 0.3}
SECTORS = {"oil": "fuel", "gas": "fuel", "rail": "freight", "ship": "freight"}
LIMITS = {"max_gross": 1.3, "max_turnover": 1.1, "current": CURRENT, "groups": SECTORS, "max_group": 0.4}
LEVEL, RATE = 0.8, 0.02


def returns(days=60):
    """In percent. The assets follow one factor to different degrees, so that short positions hedge."""
    generator = np.random.default_rng(3)
    factor = generator.normal(0, 1, (days, 1)) * [1.2, 2.5, 0.8, 1.6, 1.0, 0.7]
    return pd.DataFrame(factor + generator.normal(0.1, 0.5, (days, 6)), columns=NAMES)


def in_order(by_name):
    return np.array([by_name.get(name, 0.0) for name in NAMES])


def problem(ambiguity=None, risk=fw.losses.MeanCVaR, rate=RATE, scale=1, weights=None, **limits):
    """The losses are minus the returns, times `scale`."""
    loss = risk(fw.losses.TransactionCosts(fw.losses.Linear(), rate * scale, CURRENT), LEVEL)
    return fw.Problem(loss, fw.models.portfolios(6, **limits), -scale * returns(), ambiguity, weights=weights)


def rows(z, max_weight=1, min_weight=None, max_gross=None, max_turnover=None, max_group=None, **_):
    found = [cp.sum(z) == 1, z <= max_weight]
    if min_weight is not None or max_gross is None:
        found.append(z >= (min_weight or 0))
    if max_gross is not None:
        found.append(cp.norm1(z) <= max_gross)
    if max_turnover is not None:
        found.append(cp.norm1(z - in_order(CURRENT)) <= max_turnover)
    if max_group is not None:
        found += [z[0] + z[1] <= max_group, z[2] + z[3] <= max_group]
    return found


def optimum(worst_mean, mean=1, rate=RATE, weights=None, held=range(6), **limits):
    """`worst_mean(z, pieces, probabilities)` gives the worst mean of the larger of two pieces, and its own rows.

    A piece is `(factor, offset)`, and stands for `factor·ξᵀz + offset`.
    """
    z, threshold, boost = cp.Variable(6), cp.Variable(), 1 / (1 - LEVEL)
    probabilities = np.full(60, 1 / 60) if weights is None else weights / weights.sum()
    value, own = worst_mean(z, [(mean, threshold), (mean + boost, (1 - boost) * threshold)], probabilities)
    costs = (mean + 1) * cp.sum(cp.multiply(rate, cp.abs(z - in_order(CURRENT))))
    unheld = [z[asset] == 0 for asset in range(6) if asset not in held]
    return cp.Problem(cp.Minimize(value + costs), [*rows(z, **limits), *own, *unheld]).solve(cp.CLARABEL)


def _highest(z, pieces):
    return cp.maximum(*(factor * (-returns().to_numpy() @ z) + offset for factor, offset in pieces))


def empirical(z, pieces, probabilities):
    return probabilities @ _highest(z, pieces), []


def wasserstein(radius, order, dual_norm):
    """The dual of Mohajerin Esfahani and Kuhn (2018), under the identity metric."""

    def worst_mean(z, pieces, probabilities):
        size, multiplier = cp.norm(z, dual_norm), cp.Variable(nonneg=True)
        if order == 1:
            return radius * pieces[1][0] * size + probabilities @ _highest(z, pieces), []
        if order == 2:
            square = cp.quad_over_lin(z, 4 * multiplier)
            raised = [(factor, offset + factor**2 * square) for factor, offset in pieces]
            return radius**2 * multiplier + probabilities @ _highest(z, raised), []
        raised = [(factor, offset + factor * radius * size) for factor, offset in pieces]
        return probabilities @ _highest(z, raised), []

    return worst_mean


def bounded(radius, limit):
    """Order and norm 1, where no loss is beyond `±limit`."""

    def worst_mean(z, pieces, probabilities):
        losses, multiplier, highest, own = -returns().to_numpy(), cp.Variable(), cp.Variable(60), []
        for factor, offset in pieces:
            up, down = cp.Variable((60, 6), nonneg=True), cp.Variable((60, 6), nonneg=True)
            room = cp.sum(cp.multiply(up, limit - losses) + cp.multiply(down, limit + losses), axis=1)
            own.append(factor * (losses @ z) + offset + room <= highest)
            own.append(cp.abs(up - down - factor * cp.vstack([z] * 60)) <= multiplier)
        return radius * multiplier + probabilities @ highest, own

    return worst_mean


def kullback_leibler(radius):
    def worst_mean(z, pieces, probabilities):
        scale, shift, terms, highest = (
            cp.Variable(nonneg=True),
            cp.Variable(),
            cp.Variable(60),
            cp.Variable(60),
        )
        cone = cp.ExpCone(highest - shift, scale * np.ones(60), terms)
        return shift + radius * scale, [cone, probabilities @ terms <= scale, highest >= _highest(z, pieces)]

    return worst_mean
