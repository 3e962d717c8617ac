import networkx as nx
import numpy as np
import pytest

import pyfw_wdro as fw

pytestmark = pytest.mark.julia
GRAPH = nx.complete_graph(6)


@pytest.mark.parametrize(
    "trees",
    [fw.bridge.SpanningTrees(GRAPH), fw.sets.Callback(fw.sets.SpanningTrees(GRAPH).minimize, 15)],
    ids=["julia-lmo", "callback"],
)
@pytest.mark.parametrize("method", ["stochastic", "momentum"])
@pytest.mark.parametrize("estimator", ["plain", "tilted", "exact"])
@pytest.mark.parametrize("multiplier", ["eliminated", "joint"])
def test_both_engines_take_the_same_iterates_from_one_seed(trees, method, estimator, multiplier):
    scenarios = np.random.default_rng(0).random((10, 15, 15)) + 3 * np.eye(15)
    problem = fw.Problem(fw.losses.Quadratic(), trees, scenarios, fw.Wasserstein(1, epsilon=0.05))

    def iterates(engine, seed):
        points = []
        options = {"method": method, "estimator": estimator, "multiplier": multiplier, "batch_size": 3}
        result = fw.solve(
            problem,
            engine=engine,
            seed=seed,
            max_iterations=100,
            callback=lambda at: points.append(at.point),
            **options,
        )
        return np.column_stack([points, result.history["multiplier"]])

    through_julia = iterates("julia", 5)
    assert np.abs(through_julia - iterates("embedded", 5)).max() <= 1e-9
    assert np.abs(through_julia - iterates("julia", 6)).max() > 1e-3


def test_a_stochastic_iteration_is_one_call_into_python():
    calls = []
    simplex = fw.bridge.lmo("ProbabilitySimplexLMO", 1.0, dimension=5)
    fw.minimize(
        lambda x: x @ x,
        lambda x: calls.append(1) or 2 * x,
        simplex,
        engine="julia",
        method="momentum",
        max_iterations=40,
    )
    assert len(calls) == 40


def test_auto_takes_julia_once_it_is_running():
    assert fw.bridge.available()
    assert fw.minimize(lambda x: x @ x, lambda x: 2 * x, fw.sets.Simplex(3)).engine == "julia"
