"""Robust mean-CVaR paths across grids, against the conic model in cvxpy with SCIP."""

import warnings
from itertools import product

import cvxpy as cp
import networkx as nx
import numpy as np
from common import row, timed

import pyfw_wdro as fw

LEVEL, WEIGHT, RADIUS, COUNT, PEER_LIMIT = 0.9, 1.0, 1.0, 50, 100
warnings.filterwarnings("ignore", "Solution may be inaccurate")  # SCIP at its time limit


def grid(side, costs, seed):
    """Two-way streets. "mixed" arcs have their own mean and spread, and common factors; "alike" arcs tie."""
    graph, generator = nx.grid_2d_graph(side, side).to_directed(), np.random.default_rng(seed)
    arcs, paths = graph.number_of_edges(), fw.sets.Paths(graph, (0, 0), (side - 1, side - 1))
    if costs == "alike":
        return graph, paths, generator.lognormal(0, 0.5, (COUNT, arcs))
    common = generator.standard_normal((COUNT, 3)) @ generator.normal(0, 0.3, (3, arcs))
    noise = (common + generator.standard_normal((COUNT, arcs))) * generator.uniform(0.1, 0.6, arcs)
    return graph, paths, generator.uniform(1, 2, arcs) * np.exp(noise)


def ours(paths, times, limit):
    loss = fw.losses.MeanCVaR(fw.losses.Linear(), LEVEL, WEIGHT)
    problem = fw.Problem(loss, paths, times, fw.Wasserstein(RADIUS))
    return problem.fitted.ball.metric, fw.solve(problem, time_limit=limit, prove=True)


def with_scip(graph, paths, times, metric):
    z, threshold, boost = (
        cp.Variable(times.shape[1], boolean=True),
        cp.Variable(),
        WEIGHT / (1 - LEVEL),
    )
    tail = WEIGHT * threshold + boost * cp.mean(cp.pos(times @ z - threshold))
    parts = [cp.multiply(np.sqrt(metric.diagonal), z), *([z @ metric.factor] if metric.factor.size else [])]
    spread = np.sqrt(1 + 2 * WEIGHT + WEIGHT * boost) * cp.norm(cp.hstack(parts))
    supply = np.array([(node == paths.target) - (node == paths.source) for node in graph])
    model = cp.Problem(
        cp.Minimize(times.mean(axis=0) @ z + tail + RADIUS * spread),
        [nx.incidence_matrix(graph, oriented=True) @ z == supply],
    )
    try:
        model.solve(cp.SCIP, scip_params={"limits/time": PEER_LIMIT, "limits/gap": 1e-6})
    except cp.SolverError:  # no path within the limit
        return np.inf, np.inf
    return model.value, model.solver_stats.extra_stats["model"].getGap()


ours(*grid(4, "alike", 0)[1:], None)
row("grid", "costs", "seed", "SCIP, s", "its gap", "ours, s", "our gap", "ratio", "SCIP's value / ours")
for side, limit, seeds in (10, None, (1, 2, 3)), (20, 10, (1, 2)):
    for costs, seed in product(("mixed", "alike"), seeds):
        graph, paths, times = grid(side, costs, seed)
        seconds, (metric, result) = timed(lambda: ours(paths, times, limit), 1, warm=False)
        peer, (value, gap) = timed(lambda: with_scip(graph, paths, times, metric), 1, warm=False)
        figures = peer, f"{gap:.2%}", seconds, f"{result.gap:.2%}", peer / seconds
        row(f"{side}×{side}", costs, seed, *figures, f"{value / result.objective:.6f}")
