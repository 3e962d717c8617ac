import csv

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from support import (
    METRICS,
    all_trees,
    correlated,
    dense_metric,
    generators,
    is_member,
    linear_as_custom,
    published,
    random_graph,
    some_metric,
)

import pyfw_wdro as fw
from pyfw_wdro.io.qmst import read_qmst


def robust_costs(trees, scenarios, metric, radius):
    """The worst case of every tree, from dense matrices."""
    if scenarios.ndim == 2:
        features, rows = trees, scenarios
    elif isinstance(metric, str) and metric != "identity":
        e, f = np.triu_indices(trees.shape[1])
        features, rows = trees[:, e] * trees[:, f], scenarios[:, e, f] + (e != f) * scenarios[:, f, e]
    else:
        features = (trees[:, :, None] * trees[:, None]).reshape(len(trees), -1)
        rows = scenarios.reshape(len(scenarios), -1)
    return features @ rows.mean(axis=0) + radius * np.sqrt(
        np.vecdot(features @ dense_metric(metric, rows), features)
    )


@pytest.mark.parametrize("order", [1, 2], ids=["linear", "quadratic"])
@pytest.mark.parametrize("kind", METRICS)
@settings(max_examples=10)
@given(generators)
def test_the_robust_tree_is_the_enumerated_optimum(engine, order, kind, generator):
    graph = random_graph(generator, 6, 7)
    size, radius = graph.number_of_edges(), generator.choice([0.3, 2.0, 10.0])
    scenarios = correlated(generator, 8, size**order).reshape(8, *[size] * order)
    metric, trees = some_metric(kind, size**order, generator), all_trees(graph)
    loss = fw.losses.Linear() if order == 1 else fw.losses.Quadratic()
    problem = fw.Problem(loss, fw.sets.SpanningTrees(graph), scenarios, fw.Wasserstein(radius, metric=metric))
    result, costs = fw.solve(problem, engine=engine), robust_costs(trees, scenarios, metric, radius)
    assert is_member(result.decision, trees)
    assert result.objective == pytest.approx(costs.min(), rel=1e-10)
    assert result.objective == pytest.approx(costs[(trees == result.decision).all(axis=1)][0], rel=1e-10)
    assert result.lower_bound is None or result.lower_bound <= costs.min() + 1e-10


@settings(max_examples=5)
@given(generators)
def test_a_custom_loss_ends_at_a_tree_that_no_exchange_improves(generator):
    graph = nx.complete_graph(5)
    scenarios, trees = correlated(generator, 8, 10), all_trees(graph)
    problem = fw.Problem(linear_as_custom(), fw.sets.SpanningTrees(graph), scenarios, fw.Wasserstein(4))
    result, costs = fw.solve(problem, engine="embedded"), robust_costs(trees, scenarios, "mahalanobis", 4)
    assert result.objective == pytest.approx(costs[np.abs(trees - result.decision).sum(axis=1) <= 2].min())
    assert not result.objective_is_exact


def test_a_product_rounds_its_tree_and_mixes_its_simplex(engine):
    product = fw.sets.Product(fw.sets.SpanningTrees(nx.cycle_graph(3)), fw.sets.Simplex(2))

    def both(x):
        miss = x - [0.9, 0.8, 0.3, 0, 0]
        miss[3:] = x[3] - 0.7 * x[0], 0
        return miss @ miss, 2 * miss - [1.4 * miss[3], 0, 0, 0, 0]

    assert fw.minimize(both, None, product, engine=engine).decision == pytest.approx(
        [1, 1, 0, 0.7, 0.3], abs=1e-5
    )


def test_published_quadratic_trees_reach_their_reference_values():
    with published("qmstp", "reference.csv").open() as file:
        references = {
            row["instance"]: float(row["value"] or row["recomputed"]) for row in csv.DictReader(file)
        }
    for name, reference in references.items():
        edges, matrix = read_qmst(published("qmstp", f"{name}.txt"))
        trees = fw.sets.SpanningTrees(edges)
        result = fw.solve(fw.Problem(fw.losses.Quadratic(), trees, matrix[None]), engine="embedded")
        assert nx.is_tree(nx.Graph(trees.selected(result.decision)))
        assert result.decision @ matrix @ result.decision == result.objective <= reference, name
