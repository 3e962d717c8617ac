import networkx as nx
import numpy as np
import pytest

import pyfw_wdro as fw

TREES = fw.sets.SpanningTrees(nx.Graph([("a", "b"), ("a", "c"), ("b", "c")]))


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_missing_cost_names_its_scenario_and_edge(bad):
    rows, matrices = np.ones((6, 3)), np.ones((6, 3, 3))
    rows[4, 1] = matrices[4, 1, 2] = bad
    with pytest.raises(fw.errors.InputError, match=rf"Scenario 4 holds {bad} for edge \('a', 'c'\)"):
        fw.Problem(fw.losses.Linear(), TREES, rows)
    with pytest.raises(fw.errors.InputError, match=r"Scenario 4 .* \('a', 'c'\) with edge \('b', 'c'\)"):
        fw.Problem(fw.losses.Quadratic(), TREES, matrices)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((fw.losses.Linear(), TREES, np.ones((3, 6))), r"shape \(N, 3\)"),
        ((fw.losses.Quadratic(), TREES, np.ones((3, 3))), r"matrix\[None\]"),
        ((fw.losses.Linear(), TREES, np.ones((0, 3))), "at least one"),
        ((fw.losses.Linear(), TREES, [["a", "b", "c"]]), "real numbers"),
        ((fw.losses.Linear(), TREES, np.ones((2, 3), complex)), "real numbers"),
        ((fw.losses.Linear(), TREES, np.ma.masked_equal([[1, 2, 3]], 2)), "masked"),
        ((fw.losses.Linear, TREES, np.ones((2, 3))), r"Linear\(\)"),
        ((fw.losses.Linear(), nx.cycle_graph(3), np.ones((2, 3))), "Expected a set"),
        ((fw.losses.Linear(), TREES, np.ones((2, 3)), 0.5), r"Wasserstein\(radius\)"),
    ],
)
def test_a_bad_problem_is_refused(arguments, message):
    with pytest.raises(fw.errors.InputError, match=message):
        fw.Problem(*arguments)


@pytest.mark.parametrize("convert", [np.ndarray.tolist, np.asfortranarray, np.float32, np.uint8])
def test_any_array_type_gives_the_same_answer(convert):
    matrices = np.random.default_rng(0).integers(100, 250, (6, 3, 3))
    first, second = (
        fw.solve(fw.Problem(fw.losses.Quadratic(), TREES, scenarios, fw.Wasserstein(1)), engine="embedded")
        for scenarios in (matrices.astype(float), convert(matrices))
    )
    assert first.objective == pytest.approx(second.objective, rel=1e-14)
