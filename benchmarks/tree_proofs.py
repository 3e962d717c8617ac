"""Proofs for the small quadratic trees of Cordone and Passeri, against HiGHS on a linearised model."""

import highspy
import numpy as np
from common import DATA, row, timed

import pyfw_wdro as fw
from pyfw_wdro.io.qmst import read_qmst


def ours(edges, matrix):
    problem = fw.Problem(fw.losses.Quadratic(), fw.sets.SpanningTrees(edges), matrix[None])
    return fw.solve(problem, engine="embedded", prove=True)


def with_highs(edges, matrix, tight):
    """One flow from a root makes the tree. `tight` ties the pairs to it with `Σ_f y_ef = (n − 2)·z_e`."""
    nodes, size = sorted({node for edge in edges for node in edge}), len(edges)
    model = highspy.Highs()
    model.silent()
    model.setOptionValue("mip_rel_gap", 1e-6)
    model.setOptionValue("time_limit", 100.0)
    z = [model.addBinary(obj=matrix[e, e]) for e in range(size)]
    flow = [model.addVariable(lb=-len(nodes), ub=len(nodes)) for _ in edges]
    model.addConstr(model.qsum(z) == len(nodes) - 1)
    for e in range(size):
        model.addConstrs([flow[e] <= (len(nodes) - 1) * z[e], -flow[e] <= (len(nodes) - 1) * z[e]])
    for node in nodes[1:]:
        signs = [(head == node) - (tail == node) for tail, head in edges]
        model.addConstr(model.qsum(sign * flow[e] for e, sign in enumerate(signs) if sign) == 1)
    pairs = {}
    for e, f in np.transpose(np.triu_indices(size, 1)):
        y = pairs[e, f] = pairs[f, e] = model.addVariable(obj=matrix[e, f] + matrix[f, e])
        model.addConstrs([y <= z[e], y <= z[f]] if tight else [y >= z[e] + z[f] - 1])
    for e in range(size) if tight else ():
        model.addConstr(model.qsum(pairs[e, f] for f in range(size) if f != e) == (len(nodes) - 2) * z[e])
    model.run()
    return model.getObjectiveValue(), model.getRunTime()


row("instance", "optimum", "nodes", "ours, s", "textbook model, s", "tight model, s", "ratio to the faster")
for path in sorted([*(DATA / "qmstp").glob("n010*"), *(DATA / "qmstp").glob("n015d033*")]):
    edges, matrix = read_qmst(path)
    seconds, result = timed(lambda: ours(edges, matrix))
    values, times = zip(*(with_highs(edges, matrix, tight) for tight in (False, True)), strict=True)
    assert result.status == "optimal"
    assert abs(min(values) / result.objective - 1) < 1e-6
    row(path.name[:20], round(result.objective), result.nodes, seconds, *times, min(times) / seconds)
