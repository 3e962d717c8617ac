"""The three estimators: time on zᵀξz, error on a logistic loss, and time an iteration as N grows."""

import networkx as nx
import numpy as np
from common import row, timed
from scipy.special import expit, logsumexp, softmax

import pyfw_wdro as fw
from pyfw_wdro.arrays import blocks

generator = np.random.default_rng(0)
LOGISTIC = fw.losses.Custom(
    lambda z, b: np.logaddexp(0, -b @ z),
    lambda z, b: -expit(-b @ z)[:, None] * b,
    lambda z, b: -expit(-b @ z)[:, None] * z,
)


def quadratic_times(metric):
    trees = fw.sets.SpanningTrees(nx.complete_graph(20))
    scenarios = generator.random((20, 190, 190)) * generator.random((20, 1, 1))
    problem = fw.Problem(
        fw.losses.Quadratic(), trees, scenarios, fw.Wasserstein(1, metric=metric, epsilon=0.01)
    )
    z, exact, plain = np.full(190, 0.1), problem.oracle("exact"), problem.oracle("plain", 100, seed=0)

    def draw():
        for part in blocks(2000, problem.fitted.ball.metric.rank):
            generator.standard_normal((part.stop - part.start, problem.fitted.ball.metric.rank))

    fast, slow, normals = timed(lambda: exact(z), 301)[0], timed(lambda: plain(z), 5)[0], timed(draw, 5)[0]
    row(metric, fast * 1e6, slow * 1e3, round(slow / fast), slow / normals)


def logistic_errors():
    rows, z = generator.standard_normal((200, 50)), generator.standard_normal(50)
    z *= 2 / np.linalg.norm(z)
    # The truth by quadrature: only the move t along z matters, and the others average out.
    t = np.linspace(-3, 3, 60_001)
    margins = (rows @ z)[:, None] + 2 * t
    logs = (np.logaddexp(0, -margins) - t**2) / 0.001 - t**2 / (2 * 0.07**2)
    pulls = -softmax(logs - logsumexp(logs, axis=1, keepdims=True), axis=1) * expit(-margins)
    truth = (pulls.sum(axis=1) @ rows + (pulls @ t).sum() * z / 2) / 200
    robust_part = np.linalg.norm(truth - LOGISTIC.grad_z(z, rows).mean(axis=0))
    ball = fw.Wasserstein(0.5, metric="identity", epsilon=0.001, sigma=0.07)
    problem, errors = fw.Problem(LOGISTIC, fw.sets.Ball(50, 2.0), rows, ball), {}
    for estimator, samples in (("plain", 1024), ("tilted", 8)):
        oracle = problem.oracle(estimator, samples, seed=0)
        errors[estimator] = (
            np.mean([np.linalg.norm(oracle(z, 1.0).grad_z - truth) for _ in range(5)]) / robust_part
        )
        row(estimator, samples, errors[estimator], timed(lambda oracle=oracle: oracle(z, 1.0))[0] * 1e3)
    row("plain / tilted", "", round(errors["plain"] / errors["tilted"]), "")


row("metric", "exact, µs", "plain at S=100, ms", "plain / exact", "plain / its normals")
quadratic_times("identity")
quadratic_times("mahalanobis")
row("estimator", "S", "error / robust part", "ms")
logistic_errors()
row("N", "ms an iteration (tilted, batch of 32, D=20)")
for count in (100, 10_000, 100_000):
    problem = fw.Problem(
        LOGISTIC, fw.sets.Ball(20), generator.standard_normal((count, 20)) + 0.3, fw.Wasserstein(0.2)
    )
    history = fw.solve(problem, engine="embedded", batch_size=32, max_iterations=300).history
    row(count, float(np.median(np.diff(history["seconds"]))) * 1e3)
