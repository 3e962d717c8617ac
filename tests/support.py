"""Independent references, and small problems that several test files use."""

import itertools
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from hypothesis import strategies as st
from scipy.special import expit

import pyfw_wdro as fw

ROOT = Path(__file__).resolve().parents[1]
generators = st.integers(0, 2**32 - 1).map(np.random.default_rng)


def published(*parts):
    """A file of the public benchmark data, which the project does not ship."""
    path = Path(os.environ.get("PYFW_WDRO_DATA", ROOT.parent / "shared" / "data"), *parts)
    if not path.exists():
        pytest.skip("needs the benchmark data; set PYFW_WDRO_DATA")
    return path


def random_graph(generator, nodes, extra):
    """Connected, with parallel edges and self-loops now and then."""
    graph = nx.MultiGraph()
    graph.add_edges_from((node, int(generator.integers(node))) for node in range(1, nodes))
    graph.add_edges_from(generator.integers(nodes, size=(extra, 2)).tolist())
    return graph


def all_trees(graph):
    edges, trees = list(graph.edges), []
    for chosen in itertools.combinations(range(len(edges)), len(graph) - 1):
        candidate = nx.MultiGraph([edges[index][:2] for index in chosen])
        if len(candidate) == len(graph) and nx.is_tree(candidate):
            trees.append(np.isin(np.arange(len(edges)), chosen))
    return np.array(trees, dtype=float)


def is_member(decision, members):
    return bool((members == decision).all(axis=1).any())


def shrunk_covariance(rows):
    """Schäfer and Strimmer's estimator with a diagonal target, entry by entry."""
    count = len(rows)
    covariance = np.atleast_2d(np.cov(rows.T))
    moving = np.ptp(rows, axis=0) > 0
    unit = (rows[:, moving] - rows[:, moving].mean(axis=0)) / rows[:, moving].std(axis=0, ddof=1)
    products = unit[:, :, None] * unit[:, None]
    off = ~np.eye(moving.sum(), dtype=bool)
    variance = count / (count - 1) ** 3 * ((products - products.mean(axis=0)) ** 2).sum(axis=0)
    correlation = products.sum(axis=0) / (count - 1)
    weight = np.clip(variance[off].sum() / (correlation[off] ** 2).sum(), 1 / count, 1) if off.any() else 1
    return (1 - weight) * covariance + weight * np.diag(np.diag(covariance))


def dense_metric(metric, rows):
    if not isinstance(metric, str):
        return np.diag(metric) if np.ndim(metric) == 1 else metric
    if metric == "identity":
        return np.eye(rows.shape[1])
    return np.diag(rows.var(axis=0, ddof=1)) if metric == "scaled" else shrunk_covariance(rows)


def some_metric(kind, size, generator):
    if kind == "vector":
        return generator.uniform(0.2, 3, size)
    root = generator.standard_normal((size, size))
    return root @ root.T / size if kind == "matrix" else kind


METRICS = ["mahalanobis", "scaled", "identity", "vector", "matrix"]


def correlated(generator, count, size):
    common = generator.standard_normal((count, 1)) * generator.uniform(-1, 2, size)
    return generator.uniform(1, 3, size) + (
        common + generator.standard_normal((count, size))
    ) * generator.uniform(0.1, 1, size)


def gradient_of(function, point, step=1e-5):
    return np.array(
        [(function(point + e) - function(point - e)) / (2 * step) for e in step * np.eye(len(point))]
    )


def logistic(slopes=True):
    return fw.losses.Custom(
        lambda z, batch: np.logaddexp(0, -batch @ z),
        lambda z, batch: -expit(-batch @ z)[:, None] * batch,
        (lambda z, batch: -expit(-batch @ z)[:, None] * z) if slopes else None,
        convex=True,
    )


def linear_as_custom(shift=0.0):
    return fw.losses.Custom(
        lambda z, batch: batch @ z + shift,
        lambda z, batch: batch,
        lambda z, batch: np.tile(z, (len(batch), 1)),
        convex=True,
    )


def distance_to(target):
    return lambda x: float(np.sum((x - target) ** 2)), lambda x: 2 * (x - target)


def run_python(code, env=None, cwd=None, timeout=300):
    """The output of a fresh interpreter, which must end well. None in `env` removes a variable."""
    variables = {name: value for name, value in (os.environ | (env or {})).items() if value is not None}
    command = (
        [sys.executable, "-c", textwrap.dedent(code)] if isinstance(code, str) else [sys.executable, code]
    )
    done = subprocess.run(command, env=variables, cwd=cwd, capture_output=True, text=True, timeout=timeout)
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


QMST = """param n := 3 ;
param m := 3 ;
set Edges := (2,3)\t(1,2)\t(1,3) ;
param c := [1,2] 1\t[1,3] 2\t[2,3] 3 ;
param q :=
[1,2,2,3] 10\t[2,3,1,2] 10\t[1,2,1,3] 20\t[1,3,1,2] 20 ;
end;
"""


# Braess's network: the middle link raises everyone's time from 83 to 92.
NET = """<NUMBER OF ZONES> 1
<FIRST THRU NODE> 2
<NUMBER OF LINKS> 5
<END OF METADATA>
~ tail head capacity length time b power speed toll type ;
1 3 1 10 0.000001 10000000 1 0 0 1 ;
1 4 1 10 50 0.02 1 0 0 1 ;
3 2 1 10 50 0.02 1 0 0 1 ;
3 4 1 10 10 0.1 1 0 100 1 ;
4 2 1 10 0.000001 10000000 1 0 0 1;
"""
TRIPS = "<TOTAL OD FLOW> 9.0\n<END OF METADATA>\nOrigin 1\n 1 : 3.0; 2 : 6.0;\nOrigin 2\n 1 : 0.0;\n"
# Site 2 alone is cheapest, at 24, but is too small; site 1 alone costs 34.
SITES = "2 2\n10 10.\n5 4.\n4\n8 16\n2\n16 4\n"
