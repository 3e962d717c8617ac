"""Robust mean-CVaR paths across grids, against the conic model in cvxpy with SCIP."""

import cvxpy as cp
import networkx as nx
import numpy as np
from common import row, timed

import pyfw_wdro as fw

LEVEL, WEIGHT, COUNT, PEER_LIMIT = 0.9, 1.0, 50, 100


def grid(side, seed):
    """Arcs lead right and down. Each has its own mean and spread, and all feel three common factors."""
    graph, generator = nx.DiGraph(list(nx.grid_2d_graph(side, side).edges)), np.random.default_rng(seed)
    arcs = graph.number_of_edges()
    common = generator.standard_normal((COUNT, 3)) @ generator.normal(0, 0.3, (3, arcs))
    noise = (common + generator.standard_normal((COUNT, arcs))) * generator.uniform(0.1, 0.6, arcs)
    paths = fw.sets.Paths(graph, (0, 0), (side - 1, side - 1))
    return graph, paths, generator.uniform(1, 2, arcs) * np.exp(noise)


def ours(paths, times, radius, **options):
    loss = fw.losses.MeanCVaR(fw.losses.Linear(), LEVEL, WEIGHT)
    return fw.solve(fw.Problem(loss, paths, times, fw.Wasserstein(radius, metric="scaled")), **options)


def with_scip(graph, paths, times, radius):
    z, threshold, boost = cp.Variable(times.shape[1], boolean=True), cp.Variable(), WEIGHT / (1 - LEVEL)
    tail = WEIGHT * threshold + boost * cp.mean(cp.pos(times @ z - threshold))
    spread = np.sqrt(1 + 2 * WEIGHT + WEIGHT * boost) * cp.norm(cp.multiply(times.std(axis=0, ddof=1), z))
    supply = np.array([(node == paths.target) - (node == paths.source) for node in graph])
    model = cp.Problem(
        cp.Minimize(times.mean(axis=0) @ z + tail + radius * spread),
        [nx.incidence_matrix(graph, oriented=True) @ z == supply],
    )
    model.solve(cp.SCIP, scip_params={"limits/time": PEER_LIMIT, "limits/gap": 1e-6})
    return model.value, model.solver_stats.extra_stats["model"].getGap()


if __name__ == "__main__":
    row("grid", "radius", "seed", "SCIP, s", "its gap", "ours, s", "our gap", "ratio", "SCIP's value / ours")
    for side, limit, seeds in (10, None, 3), (20, 10, 1):
        for radius in 1, 3:
            for seed in range(seeds):
                graph, paths, times = grid(side, seed)
                ours(*grid(4, 0)[1:], radius)
                seconds, result = timed(lambda: ours(paths, times, radius, time_limit=limit, prove=True), 1, False)  # noqa: B023
                peer, (value, gap) = timed(lambda: with_scip(graph, paths, times, radius), 1, False)  # noqa: B023
                figures = peer, f"{gap:.2%}", seconds, f"{result.gap:.2%}", peer / seconds
                row(f"{side}×{side}", radius, seed, *figures, f"{value / result.objective:.6f}")
